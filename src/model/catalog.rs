//! The models that have a short name, and what a `--model` value means.

use std::path::{Path, PathBuf};

use super::address::{Address, PROVIDERS};
use crate::error::{Error, Result};

/// A short name for a model on the Hugging Face hub.
#[derive(Debug, PartialEq)]
pub struct Alias {
    pub name: &'static str,
    pub repo: &'static str,
    /// A GGUF file's name, or a quantization such as `Q4_K_M`. `None` for a safetensors repository.
    pub file: Option<&'static str>,
    /// The size of the download, as `model list` shows it.
    pub download: &'static str,
}

/// The default, then its stand-ins in the order in which they are tried.
pub const DEFAULTS: [Alias; 6] = [
    Alias {
        name: "qwen3.5-4b",
        repo: "unsloth/Qwen3.5-4B-GGUF",
        file: Some("Q4_K_M"),
        download: "2.9 GB",
    },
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
    Alias {
        name: "smollm3-3b",
        repo: "HuggingFaceTB/SmolLM3-3B",
        file: None,
        download: "6.2 GB",
    },
    Alias {
        name: "smollm2-1.7b",
        repo: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        file: None,
        download: "3.4 GB",
    },
];

/// The models that are used only when they are named, each with the gigabytes of memory from which
/// it is recommended.
const LARGER: [(u64, Alias); 3] = [
    (
        14,
        Alias {
            name: "qwen3.5-9b",
            repo: "unsloth/Qwen3.5-9B-GGUF",
            file: Some("Q4_K_M"),
            download: "6.0 GB",
        },
    ),
    (
        28,
        Alias {
            name: "qwen3-coder-30b",
            repo: "unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF",
            file: Some("Q4_K_M"),
            download: " 19 GB",
        },
    ),
    (
        32,
        Alias {
            name: "qwen3.6-35b",
            repo: "unsloth/Qwen3.6-35B-A3B-GGUF",
            file: Some("Q4_K_M"),
            download: " 22 GB",
        },
    ),
];

/// Every model that has a short name.
pub fn aliases() -> impl Iterator<Item = &'static Alias> {
    DEFAULTS.iter().chain(LARGER.iter().map(|(_, alias)| alias))
}

/// The best model beyond the default that suits this many bytes of memory.
#[cfg(feature = "model")]
pub fn recommended(memory: u64) -> Option<&'static Alias> {
    LARGER
        .iter()
        .rfind(|(gigabytes, _)| gigabytes * 1_000_000_000 <= memory)
        .map(|(_, alias)| alias)
}

/// What a `--model` value names.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The user named none, so a stand-in is allowed.
    Default,
    /// A repository on the Hugging Face hub.
    Hub {
        repo: String,
        /// A GGUF file's name, or a quantization such as `Q4_K_M`.
        file: Option<String>,
    },
    /// A GGUF file or a model folder.
    Path(PathBuf),
    /// A model behind an HTTP API.
    Server(Address),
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
        if let Some(alias) = aliases().find(|alias| alias.name == value) {
            return Ok(Some(alias.into()));
        }
        let path = folder.join(value);
        // A folder that is called as a provider is, such as `ollama`, wins over the provider.
        if let Some(address) = Address::parse(value)?
            && (value.contains(':') || !path.exists())
        {
            return Ok(Some(Self::Server(address)));
        }
        if !value.is_empty() && path.exists() {
            return Ok(Some(Self::Path(path)));
        }
        let (repo, file) = match value.split_once(':') {
            Some((repo, file)) => (repo, Some(file)),
            None => (value, None),
        };
        // A mistyped path such as `models/gone.gguf` looks like `owner/name` too.
        let is_repo = repo.split('/').count() == 2 && !repo.ends_with(".gguf");
        if is_repo && is_hub_path(repo) && file.is_none_or(is_hub_path) {
            return Ok(Some(Self::Hub {
                repo: repo.into(),
                file: file.map(Into::into),
            }));
        }
        let names = aliases()
            .map(|alias| alias.name)
            .collect::<Vec<_>>()
            .join(", ");
        let providers = PROVIDERS.map(|provider| provider.name).join(", ");
        let message = format!("there is no model, file or folder called `{value}`");
        let hint = format!(
            "give a Hugging Face id (owner/name), a GGUF file, a model folder, a server's URL, \
             `none`, one of {names}, or PROVIDER:MODEL for {providers}"
        );
        Err(Error::input(message).hint(hint))
    }
}

impl From<&Alias> for Choice {
    fn from(alias: &Alias) -> Self {
        Self::Hub {
            repo: alias.repo.into(),
            file: alias.file.map(Into::into),
        }
    }
}

/// Whether `path` is safe both in a URL and below a cache folder.
pub fn is_hub_path(path: &str) -> bool {
    path.split('/').all(|part| {
        let is_plain = part
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        is_plain && !part.is_empty() && !part.starts_with('.')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(feature = "model")]
    fn more_memory_earns_a_larger_model() {
        let names = [4, 8, 16, 32].map(|gib| recommended(gib << 30).map(|alias| alias.name));
        assert_eq!(names, [None, None, Some("qwen3.5-9b"), Some("qwen3.6-35b")]);
    }

    #[test]
    fn a_value_is_an_alias_a_path_a_hub_id_or_an_error() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let parse = |value| Choice::parse(value, folder);
        assert_eq!(parse("none").unwrap(), None);
        assert_eq!(parse("qwen3.5-4b").unwrap(), Some((&DEFAULTS[0]).into()));
        assert_eq!(
            parse("src/model").unwrap(),
            Some(Choice::Path(folder.join("src/model")))
        );
        let hub = Choice::Hub {
            repo: "a/b".into(),
            file: Some("c.gguf".into()),
        };
        assert_eq!(parse("a/b:c.gguf").unwrap(), Some(hub));
        for bad in [
            "",
            "qwen",
            "models/gone.gguf",
            "../gone",
            "a/b:../c",
            "ftp://a",
            "http://",
            "http://a b",
        ] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
