//! Recognises auth, secret and payment code by the words of its path and its contents.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use super::blocks;
use super::phrases::Phrases;
use super::rules::{RULES, Threshold};

/// How surely a word in a path shows that the file is about a topic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Possible,
    Likely,
    Certain,
}

/// What a phrase in code is a sign of. A number is a place in the list of topics.
#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    /// The phrase alone shows that the code is about this topic.
    Mark(usize),
    /// The phrase belongs to this topic, and several such together show it.
    Term(usize),
    /// An access check, or the refusal that follows one.
    Check,
    /// An exemption from an access check.
    Exemption,
    /// A security setting.
    Defence,
    /// The name of a secret.
    Secret,
    /// The user to whom some data belongs.
    Owner,
    /// A query or a filter.
    Condition,
}

/// A finder for the phrases of several lists, each of which has a label.
fn labelled<Label: Copy>(lists: Vec<(&'static String, Label)>) -> Phrases<Label> {
    let mut phrases = Vec::new();
    for (list, label) in lists {
        phrases.extend(list.split_whitespace().map(|phrase| (phrase, label)));
    }
    Phrases::new(phrases)
}

/// The phrases that bear on a topic when they are in a path.
static IN_PATHS: LazyLock<Phrases<(usize, Strength)>> = LazyLock::new(|| {
    let mut lists = Vec::new();
    for (index, topic) in RULES.topics.iter().enumerate() {
        lists.push((&topic.certain, (index, Strength::Certain)));
        lists.push((&topic.likely, (index, Strength::Likely)));
        lists.push((&topic.possible, (index, Strength::Possible)));
    }
    labelled(lists)
});

/// The phrases that are signals when they are in code.
static IN_CODE: LazyLock<Phrases<Signal>> = LazyLock::new(|| {
    let mut lists = Vec::new();
    for (index, topic) in RULES.topics.iter().enumerate() {
        lists.push((&topic.marks, Signal::Mark(index)));
        lists.push((&topic.terms, Signal::Term(index)));
    }
    let guards = &RULES.guards;
    lists.extend([
        (&guards.checks, Signal::Check),
        (&guards.exemptions, Signal::Exemption),
        (&guards.defences, Signal::Defence),
        (&guards.secrets, Signal::Secret),
        (&guards.owners, Signal::Owner),
        (&guards.conditions, Signal::Condition),
    ]);
    labelled(lists)
});

/// The first phrase in `code` that gives this signal.
pub fn phrase_in(code: &str, signal: Signal) -> Option<&'static str> {
    CodeLine::read(code.as_bytes())?.phrase_of(signal)
}

/// The phrases that show in which sense a path uses a word, each labelled with that word.
static SENSES: LazyLock<Phrases<&str>> = LazyLock::new(|| {
    let senses = RULES.topics.iter().flat_map(|topic| &topic.senses);
    labelled(senses.map(|(word, list)| (list, word.as_str())).collect())
});

/// The phrases of a path that bear on a topic, the strongest first.
pub struct Hints(Vec<Hint>);

/// One phrase in a path that bears on a topic.
struct Hint {
    topic: usize,
    strength: Strength,
    phrase: &'static str,
}

impl Hints {
    /// Finds the hints in a path, or in the name of a definition.
    pub fn of(path: &str) -> Self {
        let product = product_name(path).unwrap_or_default();
        let mut hints = Vec::new();
        IN_PATHS.find(path.as_bytes(), |phrase, (topic, strength), place| {
            let strength = if product.contains(&place.start) {
                Strength::Possible
            } else {
                strength
            };
            hints.push(Hint {
                topic,
                strength,
                phrase,
            });
        });
        // `certain` and `Passage::sensitive` look only at the first hint, so it must be the
        // strongest.
        hints.sort_by_key(|hint| Reverse(hint.strength));
        Self(hints)
    }

    /// The reason, if the path alone makes the file sensitive.
    pub fn certain(&self) -> Option<String> {
        let hint = self
            .0
            .first()
            .filter(|hint| hint.strength == Strength::Certain)?;
        Some(format!(
            "{} (its path has `{}`)",
            RULES.topics[hint.topic].name, hint.phrase
        ))
    }

    fn about(&self, topic: usize) -> impl Iterator<Item = &Hint> {
        self.0.iter().filter(move |hint| hint.topic == topic)
    }
}

/// Where `org/acme/billing` lies in `src/main/java/org/acme/billing/util/Dates.java`. Every file of
/// a JVM project shares that prefix, so it says little about any one of them.
fn product_name(path: &str) -> Option<Range<usize>> {
    let roots = ["/java/", "/kotlin/", "/scala/", "/groovy/", "/resources/"];
    let start = roots
        .iter()
        .find_map(|root| Some(path.find(root)? + root.len()))?;
    let parts: Vec<_> = path[start..].split('/').collect();
    let is_domain = ["com", "org", "net", "io"].contains(&parts[0]);
    (is_domain && parts.len() > 4).then(|| start..start + parts[..3].join("/").len())
}

/// A line that is neither blank nor a comment to its end.
pub struct CodeLine<'a> {
    /// The line with its indentation.
    pub text: &'a [u8],
    /// Whether it is in a block comment. Such a line stays, since a comment can switch code off.
    is_comment: bool,
    signals: Vec<(Signal, &'static str)>,
}

impl<'a> CodeLine<'a> {
    /// The lines of `code`, whichever line ends it has.
    pub fn all(code: &'a [u8]) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', code).chain([code.len()]) {
            lines.extend(Self::read(code[start..end].trim_ascii_end()));
            start = end + 1;
        }
        lines
    }

    fn read(text: &'a [u8]) -> Option<Self> {
        let trimmed = text.trim_ascii_start();
        if trimmed.is_empty() || is_line_comment(trimmed) {
            return None;
        }
        let is_comment = is_in_block_comment(trimmed);
        let mut signals = Vec::new();
        if !is_comment {
            IN_CODE.find(trimmed, |phrase, signal, _| signals.push((signal, phrase)));
        }
        Some(Self {
            text,
            is_comment,
            signals,
        })
    }

    fn phrases_of(&self, signal: Signal) -> impl Iterator<Item = &'static str> {
        self.signals
            .iter()
            .filter(move |(own, _)| *own == signal)
            .map(|(_, phrase)| *phrase)
    }

    /// The first phrase on the line that gives this signal.
    pub fn phrase_of(&self, signal: Signal) -> Option<&'static str> {
        self.phrases_of(signal).next()
    }

    /// Keeps the line from counting towards any topic's terms.
    pub fn forget_terms(&mut self) {
        self.signals
            .retain(|(signal, _)| !matches!(signal, Signal::Term(_)));
    }

    /// Whether the line has the mark of any topic.
    pub fn is_mark(&self) -> bool {
        let mut signals = self.signals.iter();
        signals.any(|(signal, _)| matches!(signal, Signal::Mark(_)))
    }

    /// Whether the line opens an `if` or the like.
    pub fn is_condition(&self) -> bool {
        // It may be the second word, as in `} else if`.
        let mut opening = blocks::words(self.text).take(2);
        opening.any(|word| matches!(word, b"if" | b"elif" | b"elsif" | b"unless"))
    }

    /// Whether the line only imports a name.
    pub fn is_import(&self) -> bool {
        ["import ", "from ", "use ", "using "]
            .iter()
            .any(|start| self.text.trim_ascii_start().starts_with(start.as_bytes()))
    }

    /// The phrase, if the line selects or compares by who the user is.
    pub fn owner(&self) -> Option<&'static str> {
        let phrase = self.phrase_of(Signal::Owner)?;
        let compares = [b"==", b"!="]
            .iter()
            .any(|sign| memchr::memmem::find(self.text, *sign).is_some());
        (compares || self.phrase_of(Signal::Condition).is_some()).then_some(phrase)
    }
}

/// Whether a line is a comment to its end. `#` and `--` need a space after them, or `#[test]` and
/// `--count` would be comments.
fn is_line_comment(line: &[u8]) -> bool {
    matches!(
        line,
        [b'/', b'/', ..] | [b'#'] | [b'#', b' ' | b'\t', ..] | [b'-', b'-', b' ', ..]
    )
}

fn is_in_block_comment(line: &[u8]) -> bool {
    match line {
        [b'*', b' ' | b'\t', ..] => true,
        // Code may follow a comment that closes on the same line.
        [b'/', b'*', ..] => {
            memchr::memmem::find(line, b"*/").is_none_or(|end| end + 2 == line.len())
        }
        _ => false,
    }
}

/// Some lines that are judged together: a whole file, or one of its definitions.
pub struct Passage<'a>(pub &'a [CodeLine<'a>]);

impl Passage<'_> {
    /// Why this file is sensitive, if it is, given what its path hints at.
    pub fn sensitive(&self, path: &Hints) -> Option<String> {
        self.first_topic(|topic| {
            // The more the path says, the less the code has to.
            let enough = match path.about(topic).next().map(|hint| hint.strength) {
                Some(Strength::Certain | Strength::Likely) => &RULES.enough.likely,
                Some(Strength::Possible) => &RULES.enough.possible,
                None => &RULES.enough.otherwise,
            };
            self.enough_terms(topic, path, enough)
                .or_else(|| self.sense(topic, path))
        })
    }

    /// Why this definition is sensitive, if it is. Its name speaks for it as a path does for a
    /// file.
    pub fn sensitive_definition(
        &self,
        name: &Hints,
        path: &Hints,
        is_file_sensitive: bool,
    ) -> Option<String> {
        let enough = if is_file_sensitive {
            &RULES.enough.in_sensitive_file
        } else {
            &RULES.enough.definition
        };
        self.first_topic(|topic| {
            let mut hints = name.about(topic);
            if let Some(hint) = hints.find(|hint| hint.strength == Strength::Certain) {
                return Some(format!("a changed definition's name has `{}`", hint.phrase));
            }
            self.enough_terms(topic, path, enough)
                .or_else(|| self.sense(topic, path))
        })
    }

    /// Why this code is sensitive by a topic's mark alone, if it is.
    pub fn marked(&self) -> Option<String> {
        self.first_topic(|_| None)
    }

    /// The first topic whose mark is here or for which `other_sign` finds one, with that sign.
    fn first_topic(&self, other_sign: impl Fn(usize) -> Option<String>) -> Option<String> {
        RULES.topics.iter().enumerate().find_map(|(index, topic)| {
            let mut lines = self.0.iter();
            let sign = match lines.find_map(|line| line.phrase_of(Signal::Mark(index))) {
                Some(mark) => format!("its code has `{mark}`"),
                None => other_sign(index)?,
            };
            Some(format!("{} ({sign})", topic.name))
        })
    }

    fn code(&self) -> impl Iterator<Item = &CodeLine<'_>> {
        self.0.iter().filter(|line| !line.is_comment)
    }

    /// The sign, if enough different terms of the topic are on enough of the lines.
    fn enough_terms(&self, topic: usize, path: &Hints, enough: &Threshold) -> Option<String> {
        let mut terms = Vec::new();
        let mut lines_with_terms = 0;
        for line in self.0 {
            let mut has_term = false;
            for term in line.phrases_of(Signal::Term(topic)) {
                // Code repeats its own path, in package and class names, and that confirms nothing.
                if path.about(topic).any(|hint| hint.phrase == term) {
                    continue;
                }
                has_term = true;
                if !terms.contains(&term) {
                    terms.push(term);
                }
            }
            lines_with_terms += usize::from(has_term);
        }
        if terms.len() < enough.terms
            || lines_with_terms * 100 < self.code().count() * enough.percent
        {
            return None;
        }
        // The terms have been counted, and the reason needs only a few as examples.
        terms.truncate(3);
        let in_code = format!("its code has `{}`", terms.join("`, `"));
        Some(match path.about(topic).next() {
            Some(hint) => format!("its path has `{}` and {in_code}", hint.phrase),
            None => in_code,
        })
    }

    /// Finds what tells a shop's checkout from git's. These words are too common to look for
    /// always.
    fn sense(&self, topic: usize, path: &Hints) -> Option<String> {
        for hint in path.about(topic) {
            let word = hint.phrase;
            if hint.strength == Strength::Likely
                && RULES.topics[topic].senses.contains_key(word)
                && let Some(phrase) = self.code().find_map(|line| sense_of(word, line))
            {
                return Some(format!("its path has `{word}` and its code has `{phrase}`"));
            }
        }
        None
    }
}

/// The first phrase on `line` that shows the sensitive sense of `word`.
fn sense_of(word: &str, line: &CodeLine) -> Option<&'static str> {
    let mut first = None;
    SENSES.find(line.text, |phrase, label, _| {
        if label == word {
            first.get_or_insert(phrase);
        }
    });
    first
}
