//! The names and paths that a request and its failing checks mention. They suggest where to look,
//! and permit or forbid nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// The text of a request and of its failing checks, to be searched for names and paths.
pub struct Mentions {
    /// A request with the notes that followed it.
    text: String,
    /// What the failing checks say.
    clues: String,
}

impl Mentions {
    /// Takes a request and the notes that followed it.
    pub fn new(request: &str, notes: &[&str]) -> Self {
        Self {
            text: [&[request], notes].concat().join("\n"),
            clues: String::new(),
        }
    }

    /// Adds the output of the checks that fail.
    pub fn with_clues(self, clues: &str) -> Self {
        Self {
            clues: crate::text::abridge(clues, 8000).into(),
            ..self
        }
    }

    /// The functions that the failing checks call, pass through or are named after.
    pub fn clue_names(&self) -> Vec<&str> {
        // A name before a parenthesis, or else one in a stack frame or at the end of a test's name.
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?-u)\b(?:[Tt]est_?)?([A-Za-z_]\w{2,})\(|(?:, in |\bat |\b[Tt]est_?)([A-Za-z_]\w{2,})",
            )
        });
        let mut names = Vec::new();
        for (_, [name]) in NAME.captures_iter(&self.clues).map(|found| found.extract()) {
            if !names.contains(&name) && !self.names(name) {
                names.push(name);
            }
        }
        names
    }

    /// Whether `name` is written as code, and so is not just a word of the sentence.
    pub fn stresses(&self, name: &str) -> bool {
        let is_spelt_so = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
        let marked = [
            format!("{name}("),
            format!("`{name}"),
            format!(".{name}"),
            format!("::{name}"),
        ];
        self.names(name) && (is_spelt_so || marked.iter().any(|mark| self.text.contains(mark)))
    }

    /// The request's words that could be names in the code, in order and without repeats.
    pub fn identifiers(&self) -> Vec<&str> {
        const COMMON: &str = "add all also and any are bug but can change code does each file fix for from function has \
            have implement into its make method must new not only please return returns should than that the their them \
            then this use what when where which with";
        let mut found = Vec::new();
        for word in self.words() {
            let common = COMMON
                .split(' ')
                .any(|common| common.eq_ignore_ascii_case(word));
            if word.len() >= 3 && !common && !found.contains(&word) {
                found.push(word);
            }
        }
        found
    }

    /// The request's runs of ASCII letters, digits and underscores.
    fn words(&self) -> impl Iterator<Item = &str> {
        // Other letters end a word too, since Chinese puts no space around a name.
        self.text
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
    }

    /// Whether the request has this identifier as a whole word.
    pub fn names(&self, identifier: &str) -> bool {
        self.words().any(|word| word == identifier)
    }

    /// Whether the path, or its file name, stands in the request as a whole.
    pub fn names_path(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        if name.contains('.') || name.starts_with(char::is_uppercase) {
            return self.has_whole_path(path) || self.has_whole_path(name);
        }
        // A name such as `build` could be any word, and counts only with its folder.
        name != path && self.has_whole_path(path)
    }

    /// Whether `path` stands in the request, and not just as a part of a longer one.
    fn has_whole_path(&self, path: &str) -> bool {
        self.text.match_indices(path).any(|(at, _)| {
            let before = self.text[..at].trim_end_matches("./");
            let after = &self.text[at + path.len()..];
            !before.ends_with(continues_path) && !after.starts_with(continues_path)
        })
    }

    /// Whether the failing checks name the file, as a traceback does.
    pub fn traces(&self, path: &str) -> bool {
        // A traceback's paths may be absolute, so a slash may come before this one.
        self.clues.match_indices(path).any(|(at, _)| {
            !self.clues[..at].ends_with(|c: char| c.is_alphanumeric() || "_-".contains(c))
        })
    }
}

/// Whether a character next to a path makes it a longer one. A dot may just end the sentence.
fn continues_path(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-/".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_named_only_as_a_whole() {
        let words = Mentions::new(
            "让 test_slug.py 通过, in ./src/a b.py. Use Node.js",
            &["see docs/new.md."],
        );
        assert!(words.names_path("tests/test_slug.py") && words.names_path("src/a b.py"));
        assert!(!words.names_path("slug.py") && !words.names_path("in"));
    }
}
