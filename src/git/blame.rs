//! Which commit last changed each line.

use super::{Oid, Repo};
use crate::error::{Error, Result};

/// A run of lines from one commit.
pub struct Blamed {
    /// The commit, which is `None` for lines that are not committed.
    pub commit: Option<Oid>,
    /// The file's path in that commit.
    pub path: String,
    /// The number of the first line, counted from 1.
    pub first: usize,
    /// The number of the last line.
    pub last: usize,
}

impl Repo {
    /// Blames a file, or one line of it. Lines are numbered as the checkout has the file, so that
    /// they match an editor's.
    pub fn blame(&self, path: &str, line: Option<usize>) -> Result<Vec<Blamed>> {
        self.blame_version(None, path, line)
    }

    /// Blames a file as `commit` has it.
    pub fn blame_at(&self, commit: Oid, path: &str) -> Result<Vec<Blamed>> {
        self.blame_version(Some(commit), path, None)
    }

    fn blame_version(
        &self,
        commit: Option<Oid>,
        path: &str,
        line: Option<usize>,
    ) -> Result<Vec<Blamed>> {
        let output = self
            .git()
            .setting("core.quotePath=false")
            .args(["blame", "--incremental"])
            .args(line.map(|line| format!("-L{line},{line}")))
            .args(commit.map(|commit| commit.to_string()))
            .args(["--", path])
            .text()
            .map_err(|error| {
                Error::input(error.message.replace("git blame failed: fatal: ", ""))
                    .hint("name a committed file, and a line that it has")
            })?;
        let mut runs = Vec::new();
        // Each record starts with a header and ends with its file name.
        let mut lines = output.lines();
        while let Some(header) = lines.next() {
            if let Some(name) = lines.find_map(|line| line.strip_prefix("filename ")) {
                runs.extend(parse_record(header, name));
            }
        }
        runs.sort_by_key(|blamed| blamed.first);
        Ok(runs)
    }
}

fn parse_record(header: &str, name: &str) -> Option<Blamed> {
    let fields: Vec<&str> = header.split(' ').collect();
    let [commit, _line_then, line_now, count] = fields[..] else {
        return None;
    };
    let first: usize = line_now.parse().ok()?;
    let count: usize = count.parse().ok()?;
    Some(Blamed {
        commit: super::id(commit).filter(|id| !id.is_zero()),
        // With `core.quotePath` off, git quotes an odd name as JSON would, and any other not at all.
        path: serde_json::from_str(name).unwrap_or_else(|_| name.into()),
        first,
        last: first + count - 1,
    })
}
