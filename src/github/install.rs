//! Writes the workflows and their action into a repository.

use std::fs;
use std::path::PathBuf;

use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::git::Repo;

const FILES: [(&str, &str); 3] = [
    (".github/workflows/git-agent.yml", include_str!("../../.github/templates/git-agent.yml")),
    (".github/workflows/git-agent-checks.yml", include_str!("../../.github/templates/git-agent-checks.yml")),
    (".github/actions/git-agent/action.yml", include_str!("../../.github/templates/action.yml")),
];

/// `release` is the address of the folder that has this version's programs; a released program
/// knows its own. Returns the files that it wrote. One that exists is left alone.
pub fn install(repo: &Repo, release: Option<&str>, events: &Events) -> Result<Vec<PathBuf>> {
    let release = release.or(option_env!("GIT_AGENT_RELEASE")).map(|url| url.trim_end_matches('/'));
    let is_plain = |url: &str| {
        url.starts_with("https://")
            && url.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-~%+".contains(c))
    };
    if let Some(url) = release.filter(|url| !is_plain(url)) {
        return Err(Error::input(format!("`{url}` is no release's address"))
            .hint("write it as https://github.com/OWNER/NAME/releases/download/TAG"));
    }
    let mut written = Vec::new();
    for (name, template) in FILES {
        let (path, text) =
            (repo.root().join(name), template.replace("RELEASE-URL", release.unwrap_or_default()));
        if let Ok(old) = fs::read(&path) {
            if old != text.as_bytes() {
                events.notice(format!(
                    "{name} differs from this version's, and is kept; delete it to have it written again"
                ));
            }
            continue;
        }
        let write = |()| fs::write(&path, text);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(write)
            .context(format!("write {name}"))?;
        if release.is_none() && template.contains("RELEASE-URL") {
            events.notice(format!(
                "this git-agent was built from source and knows of no release: set `release` in {name}"
            ));
        }
        written.push(path);
    }
    Ok(written)
}
