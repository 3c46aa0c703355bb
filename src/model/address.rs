//! Where a model server is: a provider's short name, or a URL.

use crate::error::{Error, Result};

/// Holds the key for a server that is named by its URL.
pub const URL_KEY: &str = "GIT_AGENT_API_KEY";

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

#[derive(Debug, PartialEq)]
pub struct Provider {
    pub name: &'static str,
    pub protocol: Protocol,
    url: &'static str,
    /// The variable that names another address, and the path that is added to it.
    pub url_variable: Option<(&'static str, &'static str)>,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
}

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
    pub fn is_hosted(&self) -> bool {
        self.url.starts_with("https:")
    }
}

/// Every variable that bears on a server.
pub fn variables() -> impl Iterator<Item = &'static str> {
    let of = |provider: &'static Provider| {
        provider
            .key_variables
            .iter()
            .copied()
            .chain(provider.url_variable.map(|(name, _)| name))
    };
    PROVIDERS.iter().flat_map(of).chain([URL_KEY])
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// What a path such as `/models` is added to.
    pub base: String,
    /// With its port.
    pub host: String,
    pub model: Option<String>,
    pub provider: Option<&'static Provider>,
    is_url: bool,
}

impl Address {
    /// Reads `provider:model`, a provider alone, or `URL#model`. `None` for anything else.
    pub fn parse(value: &str) -> Result<Option<Self>> {
        let (name, model) = value.split_once(':').unwrap_or((value, ""));
        let (mut address, model) = match PROVIDERS
            .iter()
            .find(|provider| provider.name.eq_ignore_ascii_case(name))
        {
            Some(provider) => (
                Self {
                    provider: Some(provider),
                    is_url: false,
                    ..Self::of_url(provider.url)?
                },
                model,
            ),
            None if value.contains("://") => {
                let (url, model) = value.split_once('#').unwrap_or((value, ""));
                (Self::of_url(url)?, model)
            }
            None => return Ok(None),
        };
        address.model = Some(model.trim().to_owned()).filter(|model| !model.is_empty());
        Ok(Some(address))
    }

    /// An error never repeats `url`, which may hold a password.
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
        let path = path
            .trim_end_matches('/')
            .trim_end_matches("chat/completions")
            .trim_end_matches('/');
        let base = format!(
            "{scheme}://{host}/{}",
            if path.is_empty() { "v1" } else { path }
        );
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

    /// A short name goes where its provider's own clients would.
    pub fn relocated(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let named = self
            .provider
            .filter(|_| !self.is_url)
            .and_then(|provider| provider.url_variable);
        let Some((name, path, url)) =
            named.and_then(|(name, path)| Some((name, path, variable(name)?)))
        else {
            return Ok(self.clone());
        };
        let url = url.trim_end_matches('/').trim_end_matches(path);
        // OLLAMA_HOST may lack the scheme, the host or the port.
        let url = match url.rsplit_once(':') {
            _ if url.contains("://") || name != "OLLAMA_HOST" => url.into(),
            Some(("", port)) => format!("http://127.0.0.1:{port}"),
            Some((_, port)) if !port.ends_with(']') => format!("http://{url}"),
            _ => format!("http://{url}:11434"),
        };
        let Self { base, host, .. } = Self::of_url(&(url + path)).map_err(|error| {
            Error::input(format!("{name} cannot be used: {error}")).hint("correct it, or unset it")
        })?;
        Ok(Self {
            base,
            host,
            ..self.clone()
        })
    }

    /// The variables that may hold this server's key. No other key is ever sent to it.
    pub fn key_variables(&self) -> Vec<&'static str> {
        let own = self
            .provider
            .into_iter()
            .flat_map(|provider| provider.key_variables)
            .copied();
        self.is_url
            .then_some(URL_KEY)
            .into_iter()
            .chain(own)
            .collect()
    }

    pub fn is(&self, provider: &str) -> bool {
        self.provider.is_some_and(|own| own.name == provider)
    }

    pub fn is_hosted(&self) -> bool {
        self.provider.is_some_and(Provider::is_hosted)
    }

    /// The `--model` value for one of this server's models.
    pub fn naming(&self, model: &str) -> String {
        match self.provider.filter(|_| !self.is_url) {
            Some(provider) => format!("{}:{model}", provider.name),
            None => format!("{}#{model}", self.base),
        }
    }

    pub fn is_loopback(&self) -> bool {
        let name = match self.host.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => self.host.split(':').next(),
        };
        let is_own = |name: &str| {
            name.parse()
                .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified())
        };
        name.is_some_and(|name| name.eq_ignore_ascii_case("localhost") || is_own(name))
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
