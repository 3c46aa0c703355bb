//! Where a model server is: a provider's short name, or a URL.

use crate::error::{Error, Result};

/// The environment variable that holds the key for a server that is named by its URL.
pub const URL_KEY: &str = "GIT_AGENT_API_KEY";

/// The HTTP API in which a server is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// OpenAI's chat completions, which most servers copy.
    Chat,
    /// OpenAI's own, without which its newer models cannot both reason and call tools.
    Responses,
    /// Anthropic's own, which alone has its prompt cache.
    Messages,
    /// Ollama's own, which alone can set the context's size.
    Ollama,
}

/// A service or a server program that `--model` knows by name, as in `openai:MODEL`.
#[derive(Debug, PartialEq)]
pub struct Provider {
    pub name: &'static str,
    pub protocol: Protocol,
    /// The base URL at which it is found by default.
    url: &'static str,
    /// The variable that names another address, and the path that is added to it.
    pub url_variable: Option<(&'static str, &'static str)>,
    /// The environment variables that may hold its key. The first that is set is used.
    pub key_variables: &'static [&'static str],
}

/// Every provider that has a short name.
pub const PROVIDERS: [Provider; 8] = [
    Provider {
        name: "openai",
        protocol: Protocol::Responses,
        url: "https://api.openai.com/v1",
        url_variable: Some(("OPENAI_BASE_URL", "")),
        key_variables: &["OPENAI_API_KEY"],
    },
    Provider {
        name: "anthropic",
        protocol: Protocol::Messages,
        url: "https://api.anthropic.com/v1",
        url_variable: Some(("ANTHROPIC_BASE_URL", "/v1")),
        key_variables: &["ANTHROPIC_API_KEY"],
    },
    Provider {
        name: "gemini",
        protocol: Protocol::Chat,
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable: Some(("GOOGLE_GEMINI_BASE_URL", "/v1beta/openai")),
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
    Provider {
        name: "openrouter",
        protocol: Protocol::Chat,
        url: "https://openrouter.ai/api/v1",
        url_variable: Some(("OPENROUTER_BASE_URL", "")),
        key_variables: &["OPENROUTER_API_KEY"],
    },
    Provider {
        name: "ollama",
        protocol: Protocol::Ollama,
        url: "http://127.0.0.1:11434/v1",
        url_variable: Some(("OLLAMA_HOST", "/v1")),
        key_variables: &[],
    },
    Provider {
        name: "lmstudio",
        protocol: Protocol::Chat,
        url: "http://127.0.0.1:1234/v1",
        url_variable: None,
        key_variables: &["LM_API_TOKEN"],
    },
    Provider {
        name: "vllm",
        protocol: Protocol::Chat,
        url: "http://127.0.0.1:8000/v1",
        url_variable: None,
        key_variables: &["VLLM_API_KEY"],
    },
    Provider {
        name: "llama-server",
        protocol: Protocol::Chat,
        url: "http://127.0.0.1:8080/v1",
        url_variable: None,
        key_variables: &["LLAMA_API_KEY"],
    },
];

impl Provider {
    /// Whether this is a company's service, and not a program that users run themselves.
    pub fn is_hosted(&self) -> bool {
        self.url.starts_with("https:")
    }
}

/// Every environment variable that holds a server's key or address.
pub fn variables() -> impl Iterator<Item = &'static str> {
    let mut names = Vec::new();
    for provider in &PROVIDERS {
        names.extend(provider.key_variables);
        if let Some((name, _)) = provider.url_variable {
            names.push(name);
        }
    }
    names.push(URL_KEY);
    names.into_iter()
}

/// A model server, and perhaps one of its models, as a `--model` value names them.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// The URL that a path such as `/models` is added to.
    pub base: String,
    /// The host's name, with its port.
    pub host: String,
    pub model: Option<String>,
    pub provider: Option<&'static Provider>,
    /// Whether the user wrote a URL, and not a provider's short name.
    is_url: bool,
}

impl Address {
    /// Reads `provider:model`, a provider alone, or `URL#model`. `None` for anything else.
    pub fn parse(value: &str) -> Result<Option<Self>> {
        let (name, model) = value.split_once(':').unwrap_or((value, ""));
        let provider = PROVIDERS
            .iter()
            .find(|provider| provider.name.eq_ignore_ascii_case(name));
        let (mut address, model) = match provider {
            Some(provider) => {
                let address = Self {
                    provider: Some(provider),
                    is_url: false,
                    ..Self::of_url(provider.url)?
                };
                (address, model)
            }
            None if value.contains("://") => {
                let (url, model) = value.split_once('#').unwrap_or((value, ""));
                (Self::of_url(url)?, model)
            }
            None => return Ok(None),
        };
        if !model.trim().is_empty() {
            address.model = Some(model.trim().to_owned());
        }
        Ok(Some(address))
    }

    /// Reads a server's URL. An error never repeats `url`, which may hold a password.
    fn of_url(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        if url.contains(['@', '?']) {
            return Err(
                Error::input("a model server's URL may hold no password and no query")
                    .hint(format!("put the key in the {URL_KEY} variable")),
            );
        }
        let is_host = !host.is_empty()
            && host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        if !["http", "https"].contains(&scheme)
            || !is_host
            || !path.chars().all(|c| c.is_ascii_graphic())
        {
            return Err(Error::input("that is not the URL of a model server").hint(
                "write it as http://HOST:PORT/v1, and add #MODEL if the server has several",
            ));
        }
        // Users often paste the URL of the chat route in place of the base URL.
        let path = path
            .trim_end_matches('/')
            .trim_end_matches("chat/completions")
            .trim_end_matches('/');
        let path = if path.is_empty() { "v1" } else { path };
        let base = format!("{scheme}://{host}/{path}");
        // Only the exact URL counts, so that a provider's key never goes to a look-alike host.
        let provider = PROVIDERS
            .iter()
            .find(|provider| provider.is_hosted() && provider.url == base);
        Ok(Self {
            base,
            host: host.into(),
            model: None,
            provider,
            is_url: true,
        })
    }

    /// Applies the variable, such as `OPENAI_BASE_URL`, by which a provider's own clients are sent
    /// elsewhere. A URL that the user wrote out stays as it is.
    pub fn relocated(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let url_variable = self
            .named_provider()
            .and_then(|provider| provider.url_variable);
        let Some((name, path)) = url_variable else {
            return Ok(self.clone());
        };
        let Some(value) = variable(name) else {
            return Ok(self.clone());
        };
        let root = value.trim_end_matches('/').trim_end_matches(path);
        let root = if name == "OLLAMA_HOST" {
            ollama_url(root)
        } else {
            root.into()
        };
        let Self { base, host, .. } = Self::of_url(&(root + path)).map_err(|error| {
            Error::input(format!("{name} cannot be used: {error}")).hint("correct it, or unset it")
        })?;
        Ok(Self {
            base,
            host,
            ..self.clone()
        })
    }

    /// The provider, if the user named it by its short name.
    fn named_provider(&self) -> Option<&'static Provider> {
        if self.is_url { None } else { self.provider }
    }

    /// The variables that may hold this server's key. No other key is ever sent to it.
    pub fn key_variables(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.is_url {
            names.push(URL_KEY);
        }
        if let Some(provider) = self.provider {
            names.extend(provider.key_variables);
        }
        names
    }

    /// Whether the server belongs to the provider with this short name.
    pub fn is(&self, provider: &str) -> bool {
        self.provider.is_some_and(|own| own.name == provider)
    }

    /// Whether the server is a company's service.
    pub fn is_hosted(&self) -> bool {
        self.provider.is_some_and(Provider::is_hosted)
    }

    /// The `--model` value for one of this server's models.
    pub fn naming(&self, model: &str) -> String {
        match self.named_provider() {
            Some(provider) => format!("{}:{model}", provider.name),
            None => format!("{}#{model}", self.base),
        }
    }

    /// Whether the server runs on this machine.
    pub fn is_loopback(&self) -> bool {
        // An IPv6 address stands in brackets, since it has colons of its own.
        let name = match self.host.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => self.host.split(':').next(),
        };
        let name = name.unwrap_or_default();
        match name.parse::<std::net::IpAddr>() {
            Ok(ip) => ip.is_loopback() || ip.is_unspecified(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        }
    }
}

/// Completes a value of `OLLAMA_HOST`, which may lack the scheme, the host or the port.
fn ollama_url(value: &str) -> String {
    if value.contains("://") {
        return value.into();
    }
    match value.rsplit_once(':') {
        Some(("", port)) => format!("http://127.0.0.1:{port}"),
        // A colon inside brackets belongs to an IPv6 address, and starts no port.
        Some((_, port)) if !port.ends_with(']') => format!("http://{value}"),
        _ => format!("http://{value}:11434"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(value: &str) -> Address {
        Address::parse(value).unwrap().unwrap()
    }

    #[test]
    fn a_url_names_a_server_and_never_carries_a_secret() {
        for url in [
            "http://a:1",
            "http://a:1/v1/",
            "http://a:1/v1/chat/completions#m",
        ] {
            assert_eq!(parse(url).base, "http://a:1/v1");
        }
        assert_eq!(parse("https://a/x/v2#qwen3:4b").model.unwrap(), "qwen3:4b");
        for url in ["http://me:hunter2@a/v1", "http://a/v1?key=hunter2"] {
            assert!(!Address::parse(url).unwrap_err().message.contains("hunter2"));
        }
        let is_own = |host| parse(&format!("http://{host}")).is_loopback();
        assert!(is_own("localhost:1") && is_own("127.0.0.2") && is_own("[::1]:80"));
        assert!(
            !is_own("localhost.example.com")
                && !is_own("127.0.0.1.example.com")
                && !is_own("10.0.0.1")
        );
    }

    #[test]
    fn a_key_belongs_to_one_provider() {
        assert_eq!(
            parse("openrouter:openai/gpt").key_variables(),
            ["OPENROUTER_API_KEY"]
        );
        assert_eq!(
            parse("https://api.openai.com/v1#m").key_variables(),
            [URL_KEY, "OPENAI_API_KEY"]
        );
        assert_eq!(
            parse("https://api.openai.com.example/v1#m").key_variables(),
            [URL_KEY]
        );
        assert_eq!(Address::parse("openai/gpt-oss-20b").unwrap(), None);
    }

    #[test]
    fn ollamas_host_is_read_in_each_of_its_forms() {
        let named = parse("ollama:qwen3:8b");
        assert_eq!(named.model.as_deref(), Some("qwen3:8b"));
        for (value, host) in [
            ("box", "box:11434"),
            (":9", "127.0.0.1:9"),
            ("[::1]", "[::1]:11434"),
            ("https://a/", "a"),
        ] {
            assert_eq!(named.relocated(|_| Some(value.into())).unwrap().host, host);
        }
    }
}
