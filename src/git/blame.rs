//! Which commit last changed each line.

use git2::Oid;

use super::Repo;
use crate::error::{Error, Result};

/// A run of lines from one commit.
pub struct Blamed {
    /// `None` for lines that are not committed.
    pub commit: Option<Oid>,
    /// The file's path in that commit.
    pub path: String,
    pub first: usize,
    pub last: usize,
}

impl Repo {
    /// Numbered as the checkout has the file, so that they match an editor's.
    pub fn blame(&self, path: &str, line: Option<usize>) -> Result<Vec<Blamed>> {
        let range = line.map(|line| format!("-L{line},{line}"));
        let blame = self
            .git()
            .args(["-c", "core.quotePath=false", "blame", "--incremental"])
            .args(range);
        let output = blame.args(["--", path]).text().map_err(|error| {
            Error::input(error.message.replace("git blame failed: fatal: ", ""))
                .hint("name a committed file, and a line that it has")
        })?;
        let (mut all, mut header) = (Vec::new(), None);
        for line in output.lines() {
            match line.strip_prefix("filename ") {
                Some(name) => all.extend(header.take().and_then(|header| run(header, name))),
                None => drop(header.get_or_insert(line)),
            }
        }
        all.sort_by_key(|blamed| blamed.first);
        Ok(all)
    }
}

fn run(header: &str, name: &str) -> Option<Blamed> {
    let [commit, _, first, count] = header.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (first, count): (usize, usize) = (first.parse().ok()?, count.parse().ok()?);
    Some(Blamed {
        commit: super::id(commit).filter(|id| !id.is_zero()),
        // With `core.quotePath` off, git quotes a name as JSON would.
        path: name
            .starts_with('"')
            .then(|| serde_json::from_str(name).ok())
            .flatten()
            .unwrap_or(name.into()),
        first,
        last: first + count - 1,
    })
}
