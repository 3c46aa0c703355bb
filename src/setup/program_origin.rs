//! Where a CI job gets git-agent: from a release, or by building its source.

use crate::error::{Error, Result};
use crate::git;

/// The address of a release or of a source. Both are empty where none is known.
pub struct ProgramOrigin {
    /// The address of the folder that has this version's programs.
    pub release: String,
    /// The commit from which the program is built, as `URL@COMMIT`.
    pub source: String,
    /// Whether the user has named a release or a source, as opposed to leaving the default.
    pub is_named: bool,
}

impl ProgramOrigin {
    /// Checks the options `--release` and `--source`.
    pub fn new(release: Option<&str>, source: Option<&str>) -> Result<Self> {
        let is_named = release.is_some() || source.is_some();
        // A released program knows its own address.
        let release = if is_named {
            release
        } else {
            option_env!("GIT_AGENT_RELEASE")
        };
        if let Some(url) = release
            && !(has_scheme(url) && is_plain(url))
        {
            return Err(Error::input(format!("`{url}` is no release's address"))
                .hint("write it as https://github.com/OWNER/NAME/releases/download/TAG"));
        }
        if source.is_some_and(|source| !is_pinned(source)) {
            return Err(Error::input(
                "--source needs a repository's https address, without a password, and a full commit id",
            )
            .hint("write it as https://HOST/OWNER/NAME@COMMIT; `git rev-parse HEAD` there gives the id"));
        }
        Ok(Self {
            release: release.unwrap_or_default().trim_end_matches('/').into(),
            source: source.unwrap_or_default().into(),
            is_named,
        })
    }

    /// Whether a job can get the program at all.
    pub fn is_known(&self) -> bool {
        !self.release.is_empty() || !self.source.is_empty()
    }
}

/// Whether a word means itself to YAML, to an expression of Actions and to a shell.
pub fn is_plain(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_ascii_alphanumeric() || ":/._-~%+#".contains(c))
}

/// Whether `url` is of a kind that nobody on the network can answer in the server's place.
fn has_scheme(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("file:///")
}

/// Whether `source` is a repository's address and a full commit id, as `URL@COMMIT`.
fn is_pinned(source: &str) -> bool {
    let Some((url, commit)) = source.rsplit_once('@') else {
        return false;
    };
    has_scheme(url) && is_plain(url) && git::id(commit).is_some()
}
