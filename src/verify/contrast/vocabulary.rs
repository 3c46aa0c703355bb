//! The names and the wording that one attempt chose, and the other has no reason to share. Pure.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;
use crate::verify::change::ClassifiedChange;
use crate::verify::judge::{SourceNames, words};

/// What one attempt's source has, and the other's lacks.
pub struct OwnVocabulary {
    names: BTreeSet<String>,
    /// Its string literals, and each two words that stand together in one. A message is mostly
    /// filled in or quoted in part, so that only such a pair of words is found again.
    phrases: BTreeSet<String>,
}

impl OwnVocabulary {
    /// `change` leads to the attempt from the base, and `from_other` from the other attempt.
    pub fn of(change: &ClassifiedChange, from_other: &ClassifiedChange) -> Self {
        let mut names = SourceNames::of(from_other).introduced;
        // Two writers may give different helpers the same name.
        let since_base = SourceNames::of(change).introduced;
        names.extend(since_base.into_iter().filter(|name| is_private(name)));

        let mut phrases = BTreeSet::new();
        for file in from_other.programs() {
            for (_, line) in file.added(&file.new_code()) {
                phrases.extend(literals(line).flat_map(phrases_of));
            }
        }
        for file in from_other.programs() {
            let others_code = file.old_code();
            phrases.retain(|phrase| !others_code.contains(phrase));
        }
        Self { names, phrases }
    }

    /// Whether some code or a value has one of its names.
    pub fn is_named_in(&self, text: &str) -> bool {
        words(text).any(|word| self.names.contains(word))
    }

    /// Whether a string in some code or in a value has its wording.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        literals(text).any(|literal| self.phrases.iter().any(|it| literal.contains(it)))
    }
}

/// The insides of the strings in a text. A value may have been cut short before its closing quote.
fn literals(text: &str) -> impl Iterator<Item = &str> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`[^`\n]*`?"#));
    let found = STRING.find_iter(text);
    found.map(|literal| literal.as_str().trim_matches(['"', '\'', '`']))
}

fn phrases_of(literal: &str) -> Vec<String> {
    let mut phrases = Vec::new();
    // A shorter one is a separator or a unit, which is behaviour.
    if literal.chars().filter(|c| c.is_alphabetic()).count() > 3 {
        phrases.push(literal.to_owned());
    }
    let parts: Vec<_> = literal.split(' ').collect();
    for pair in parts.windows(2) {
        let second = pair[1].trim_end_matches([':', ',', '.']);
        if is_word(pair[0]) && is_word(second) {
            phrases.push(format!("{} {second}", pair[0]));
        }
    }
    phrases
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(char::is_alphabetic)
}

/// A function's own name, without its file and its class.
pub fn short_name(name: &str) -> &str {
    name.rsplit(['.', ':']).next().unwrap_or(name)
}

/// Whether a name is marked as no part of an interface. Python's `__len__` is part of one.
pub fn is_private(name: &str) -> bool {
    name.starts_with(['_', '#']) && !name.ends_with("__")
}
