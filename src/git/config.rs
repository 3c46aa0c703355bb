//! Git's settings. The binary reads them, since libgit2 misses some kinds of `includeIf`.

use std::path::{Path, PathBuf};

use super::Repo;
use super::command::Git;
use crate::error::{Error, Result};

impl Repo {
    /// A setting's value, unless it is absent or empty.
    pub fn config(&self, key: &str) -> Option<String> {
        config(&self.root, key)
    }

    /// A setting that names a file, with `~` expanded.
    pub fn config_path(&self, key: &str) -> Option<PathBuf> {
        let command = self.git().args(["config", "--type=path", "--get", key]);
        command.text().ok().map(PathBuf::from)
    }

    /// Changes a setting for this repository alone.
    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["config", "--local", key, value]).run()
    }

    /// The author of new commits, as `Name <email>`.
    pub fn identity(&self) -> Result<String> {
        // A commit needs a committer too, who can be set apart from the author.
        let committer = self.git().person("GIT_COMMITTER_IDENT");
        let author = self.git().person("GIT_AUTHOR_IDENT");
        committer.and(author).map_err(|_| {
            Error::input("git does not know who you are, so it cannot commit").hint(
                "git config --global user.name \"Your Name\" && \
                 git config --global user.email you@example.com",
            )
        })
    }
}

impl Git {
    /// A setting that is true or false, unless it is absent.
    pub fn flag(self, key: &str) -> Option<bool> {
        let value = self.args(["config", "--type=bool", key]).text().ok()?;
        Some(value == "true")
    }

    /// The `Name <email>` in a variable such as `GIT_AUTHOR_IDENT`, without the time after it.
    pub fn person(self, variable: &str) -> Result<String> {
        let mut ident = self.args(["var", variable]).text()?;
        if let Some(end) = ident.rfind('>') {
            ident.truncate(end + 1);
        }
        Ok(ident)
    }
}

/// A setting as git sees it from `folder`, which need not be in a repository.
pub fn config(folder: &Path, key: &str) -> Option<String> {
    let value = Git::at(folder).args(["config", "--get", key]).text().ok();
    value.filter(|value| !value.is_empty())
}

/// Whether `color.agent` or `color.ui` allows colour on a terminal.
pub fn wants_colour(folder: &Path) -> bool {
    Git::at(folder)
        .args(["config", "--get-colorbool", "color.agent", "true"])
        .text()
        .is_ok_and(|answer| answer == "true")
}

/// The pager that git itself would use, unless `pager.agent` is false.
pub fn pager(folder: &Path) -> Option<String> {
    if Git::at(folder).flag("pager.agent") == Some(false) {
        return None;
    }
    let pager = Git::at(folder).args(["var", "GIT_PAGER"]).text().ok();
    // To git, both of these mean that there is none.
    pager.filter(|pager| !pager.is_empty() && pager != "cat")
}
