//! A task's id, which is safe as a ref name, a folder name and a shell word.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::TASKS;

const BRANCH_PREFIX: &str = "agent/";
const MAX_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(String);

impl TaskId {
    /// A slug from the request's ASCII words, and a random suffix.
    pub fn generate(request: &str) -> Self {
        Self::with_suffix(request, format_args!("{:06x}", fastrand::u32(..1 << 24)))
    }

    /// The same for the same words and number.
    pub fn numbered(request: &str, number: u64) -> Self {
        Self::with_suffix(request, number)
    }

    fn with_suffix(request: &str, suffix: impl fmt::Display) -> Self {
        const FILLERS: [&str; 9] = ["a", "an", "the", "in", "to", "of", "so", "that", "please"];
        // The id names a branch, which is pushed.
        let lower = crate::secrets::clean(request).to_ascii_lowercase();
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words
            .filter(|w| !w.is_empty() && !FILLERS.contains(w))
            .take(4)
            .collect();
        let mut slug = if words.is_empty() {
            "task".into()
        } else {
            words.join("-")
        };
        slug.truncate(32);
        Self(format!("{}-{suffix}", slug.trim_end_matches('-')))
    }

    pub fn from_branch(branch: &str) -> Option<Self> {
        branch
            .strip_prefix(BRANCH_PREFIX)?
            .to_owned()
            .try_into()
            .ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn branch(&self) -> String {
        format!("{BRANCH_PREFIX}{self}")
    }

    pub fn folder(&self) -> String {
        format!("{TASKS}/{self}")
    }

    pub fn intent_path(&self) -> String {
        format!("{TASKS}/{self}/intent.yaml")
    }

    pub fn evidence_path(&self) -> String {
        format!("{TASKS}/{self}/evidence.yaml")
    }
}

impl TryFrom<String> for TaskId {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let valid = id.len() <= MAX_BYTES
            && id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !(id.contains("..") || id.ends_with('.') || id.ends_with(".lock"));
        match valid {
            true => Ok(Self(id)),
            false => Err(format!(
                "{id:?} is no task id: use up to {MAX_BYTES} letters, digits, `-`, `_` and inner dots, starting with a letter or digit"
            )),
        }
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
