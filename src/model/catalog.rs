//! The models that have a short name, and what a `--model` value means.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Alias {
    pub name: &'static str,
    pub repo: &'static str,
    /// `None` for a safetensors repository.
    pub file: Option<&'static str>,
    pub download: &'static str,
}

/// The default, then its stand-ins in the order in which they are tried.
pub const ALIASES: [Alias; 5] = [
    Alias {
        name: "qwen3-4b",
        repo: "unsloth/Qwen3-4B-Instruct-2507-GGUF",
        file: Some("Qwen3-4B-Instruct-2507-Q4_K_M.gguf"),
        download: "2.5 GB",
    },
    Alias {
        name: "qwen2.5-coder-1.5b",
        repo: "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF",
        file: Some("qwen2.5-coder-1.5b-instruct-q4_k_m.gguf"),
        download: "1.1 GB",
    },
    Alias {
        name: "qwen2.5-coder-7b",
        repo: "Qwen/Qwen2.5-Coder-7B-Instruct-GGUF",
        file: Some("qwen2.5-coder-7b-instruct-q4_k_m.gguf"),
        download: "4.7 GB",
    },
    Alias { name: "smollm3-3b", repo: "HuggingFaceTB/SmolLM3-3B", file: None, download: "6.2 GB" },
    Alias {
        name: "smollm2-1.7b",
        repo: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        file: None,
        download: "3.4 GB",
    },
];

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The user named none, so a stand-in is allowed.
    Default,
    Hub {
        repo: String,
        file: Option<String>,
    },
    /// A GGUF file or a model folder.
    Path(PathBuf),
    Server(Address),
}

/// An OpenAI-compatible server, given as `http://host:port/v1#model`.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// What `/chat/completions` is added to.
    pub base: String,
    /// With its port.
    pub host: String,
    pub model: Option<String>,
}

impl Address {
    /// An error never repeats `value`, which may hold a password.
    fn parse(value: &str) -> Result<Self> {
        let (url, model) = value.split_once('#').unwrap_or((value, ""));
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        if url.contains(['@', '?']) {
            return Err(Error::input("a model server's URL may hold no password and no query")
                .hint("put the key in the GIT_AGENT_API_KEY variable"));
        }
        let is_host =
            !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
        if !["http", "https"].contains(&scheme) || !is_host || !path.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::input("that is not the URL of a model server")
                .hint("write it as http://HOST:PORT/v1, and add #MODEL if the server has several"));
        }
        let path = path.trim_end_matches('/').trim_end_matches("chat/completions").trim_end_matches('/');
        let base = format!("{scheme}://{host}/{}", if path.is_empty() { "v1" } else { path });
        Ok(Self { base, host: host.into(), model: Some(model.into()).filter(|_| !model.is_empty()) })
    }

    #[cfg(any(test, feature = "model"))]
    pub fn is_loopback(&self) -> bool {
        let name = match self.host.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => self.host.split(':').next(),
        };
        let is_own = |name: &str| {
            name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified())
        };
        name.is_some_and(|name| name.eq_ignore_ascii_case("localhost") || is_own(name))
    }
}

impl Choice {
    /// Reads a `--model` value; `none` gives `None`. Paths are relative to `folder`.
    pub fn parse(value: &str, folder: &Path) -> Result<Option<Self>> {
        if value == "none" {
            return Ok(None);
        }
        if value == "default" {
            return Ok(Some(Self::Default));
        }
        if let Some(alias) = ALIASES.iter().find(|alias| alias.name == value) {
            return Ok(Some(alias.into()));
        }
        if value.contains("://") {
            return Ok(Some(Self::Server(Address::parse(value)?)));
        }
        let path = folder.join(value);
        if !value.is_empty() && path.exists() {
            return Ok(Some(Self::Path(path)));
        }
        let (repo, file) = match value.split_once(':') {
            Some((repo, file)) => (repo, Some(file)),
            None => (value, None),
        };
        let is_repo = repo.split('/').count() == 2 && !repo.ends_with(".gguf");
        if is_repo && is_hub_path(repo) && file.is_none_or(is_hub_path) {
            let (repo, file) = (repo.into(), file.map(Into::into));
            return Ok(Some(Self::Hub { repo, file }));
        }
        let names = ALIASES.map(|alias| alias.name).join(", ");
        Err(Error::input(format!("there is no model, file or folder called `{value}`")).hint(format!(
            "give a Hugging Face id (owner/name), a GGUF file, a model folder, a server's URL, `none`, or one of {names}"
        )))
    }
}

impl From<&Alias> for Choice {
    fn from(alias: &Alias) -> Self {
        let (repo, file) = (alias.repo.into(), alias.file.map(Into::into));
        Self::Hub { repo, file }
    }
}

/// Whether `path` is safe both in a URL and below a cache folder.
pub fn is_hub_path(path: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    path.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_an_alias_a_path_a_hub_id_or_an_error() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let parse = |value| Choice::parse(value, folder);
        assert_eq!(parse("none").unwrap(), None);
        assert_eq!(parse("qwen3-4b").unwrap(), Some((&ALIASES[0]).into()));
        assert_eq!(parse("src/model").unwrap(), Some(Choice::Path(folder.join("src/model"))));
        let hub = Choice::Hub { repo: "a/b".into(), file: Some("c.gguf".into()) };
        assert_eq!(parse("a/b:c.gguf").unwrap(), Some(hub));
        for bad in ["", "qwen", "models/gone.gguf", "../gone", "a/b:../c", "ftp://a", "http://", "http://a b"]
        {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_url_names_a_server_and_never_carries_a_secret() {
        for url in ["http://a:1", "http://a:1/v1/", "http://a:1/v1/chat/completions#m"] {
            assert_eq!(Address::parse(url).unwrap().base, "http://a:1/v1");
        }
        assert_eq!(Address::parse("https://a/x/v2#qwen3:4b").unwrap().model.unwrap(), "qwen3:4b");
        for url in ["http://me:hunter2@a/v1", "http://a/v1?key=hunter2"] {
            assert!(!Address::parse(url).unwrap_err().message.contains("hunter2"));
        }
        let is_own = |host| Address::parse(&format!("http://{host}")).unwrap().is_loopback();
        assert!(is_own("localhost:1") && is_own("127.0.0.2") && is_own("[::1]:80"));
        assert!(!is_own("localhost.example.com") && !is_own("127.0.0.1.example.com") && !is_own("10.0.0.1"));
    }
}
