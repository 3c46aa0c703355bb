//! A task's id, which is safe as a ref name, a folder name and a shell word.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::TASKS;

const BRANCH_PREFIX: &str = "agent/";
const MAX_BYTES: usize = 64;
/// Words that say nothing about a task, and are left out of its id.
const FILLERS: [&str; 9] = ["a", "an", "the", "in", "to", "of", "so", "that", "please"];

/// The name of a task, such as `trim-names-3fa9c1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(String);

impl TaskId {
    /// Makes an id from the request's first ASCII words and a random suffix.
    pub fn generate(request: &str) -> Self {
        Self::with_suffix(request, format_args!("{:06x}", fastrand::u32(..1 << 24)))
    }

    /// Makes an id that is always the same for the same request and number.
    pub fn numbered(request: &str, number: u64) -> Self {
        Self::with_suffix(request, number)
    }

    /// Joins up to four words of the request, and then `suffix`.
    fn with_suffix(request: &str, suffix: impl fmt::Display) -> Self {
        // The id names a branch, which is pushed.
        let request = crate::secrets::clean(request).to_ascii_lowercase();
        let words: Vec<_> = request
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty() && !FILLERS.contains(word))
            .take(4)
            .collect();
        let mut slug = if words.is_empty() {
            "task".into()
        } else {
            words.join("-")
        };
        // This leaves room for the suffix within `MAX_BYTES`. The slug is ASCII, so the cut cannot
        // split a character.
        slug.truncate(32);
        Self(format!("{}-{suffix}", slug.trim_end_matches('-')))
    }

    /// Reads the id from a branch's name, if that is `agent/ID`.
    pub fn from_branch(branch: &str) -> Option<Self> {
        let id = branch.strip_prefix(BRANCH_PREFIX)?;
        Self::try_from(id.to_owned()).ok()
    }

    /// Returns the id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Names the branch that a task with this id gets.
    pub fn branch(&self) -> String {
        format!("{BRANCH_PREFIX}{self}")
    }

    /// Returns the path of the folder with the task's records.
    pub fn folder(&self) -> String {
        format!("{TASKS}/{self}")
    }

    /// Returns the path of the task's intent.
    pub fn intent_path(&self) -> String {
        format!("{TASKS}/{self}/intent.yaml")
    }

    /// Returns the path of the task's evidence.
    pub fn evidence_path(&self) -> String {
        format!("{TASKS}/{self}/evidence.yaml")
    }
}

impl TryFrom<String> for TaskId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        // A leading dash would pass for an option, and a leading dot would hide the folder.
        let starts_plainly = id.starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_plain = id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let is_refused_by_git = id.contains("..") || id.ends_with('.') || id.ends_with(".lock");
        if id.len() > MAX_BYTES || !starts_plainly || !is_plain || is_refused_by_git {
            return Err(format!(
                "{id:?} is no task id: use up to {MAX_BYTES} letters, digits, `-`, `_` and inner dots, starting with a letter or digit"
            ));
        }
        Ok(Self(id))
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_request_gives_a_valid_id() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [
            "让函数处理空字符串",
            "..",
            "/",
            " ",
            "-",
            "@{",
            "\n",
            ".lock",
            "Fix",
            "a",
            "🙂",
            "x1",
        ];
        for _ in 0..500 {
            let request: String = (0..random.usize(..200))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            let id = TaskId::generate(&request);
            assert_eq!(TaskId::from_branch(&id.branch()), Some(id));
        }
    }
}
