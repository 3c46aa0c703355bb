//! Recognises auth, secret and payment code by the words of its path and its contents.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use super::blocks;
use super::phrases::Phrases;
use super::rules::{Guards, RULES, Threshold};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Possible,
    Likely,
    Certain,
}

/// The numbers are places in the list of topics.
#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Mark(usize),
    Term(usize),
    Check,
    Exemption,
    Defence,
    Secret,
    Owner,
    Condition,
}

fn labelled<Label: Copy>(lists: impl Iterator<Item = (&'static String, Label)>) -> Phrases<Label> {
    Phrases::new(
        lists.flat_map(|(list, label)| list.split_whitespace().map(move |phrase| (phrase, label))),
    )
}

static IN_PATHS: LazyLock<Phrases<(usize, Strength)>> = LazyLock::new(|| {
    labelled(RULES.topics.iter().enumerate().flat_map(|(at, topic)| {
        [
            (&topic.certain, (at, Strength::Certain)),
            (&topic.likely, (at, Strength::Likely)),
            (&topic.possible, (at, Strength::Possible)),
        ]
    }))
});

static IN_CODE: LazyLock<Phrases<Signal>> = LazyLock::new(|| {
    let topics = RULES.topics.iter().enumerate();
    let topics = topics.flat_map(|(at, topic)| {
        [
            (&topic.marks, Signal::Mark(at)),
            (&topic.terms, Signal::Term(at)),
        ]
    });
    let Guards {
        checks,
        exemptions,
        defences,
        secrets,
        owners,
        conditions,
    } = &RULES.guards;
    labelled(topics.chain([
        (checks, Signal::Check),
        (exemptions, Signal::Exemption),
        (defences, Signal::Defence),
        (secrets, Signal::Secret),
        (owners, Signal::Owner),
        (conditions, Signal::Condition),
    ]))
});

/// Labelled with the word of a path whose sense they show.
static SENSES: LazyLock<Phrases<&str>> = LazyLock::new(|| {
    labelled(
        RULES
            .topics
            .iter()
            .flat_map(|topic| &topic.senses)
            .map(|(word, list)| (list, word.as_str())),
    )
});

/// The phrases of a path that bear on a topic, the strongest first.
pub struct Hints(Vec<Hint>);

struct Hint {
    topic: usize,
    strength: Strength,
    phrase: &'static str,
}

impl Hints {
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
pub struct Line<'a> {
    /// With its indentation.
    pub text: &'a [u8],
    /// A line of a block comment has none. It stays, since the comment's marks can switch code off.
    signals: Option<Vec<(Signal, &'static str)>>,
}

impl<'a> Line<'a> {
    pub fn all(code: &'a [u8]) -> Vec<Self> {
        let mut start = 0;
        let ends = memchr::memchr2_iter(b'\n', b'\r', code).chain([code.len()]);
        let texts =
            ends.map(|end| code[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end());
        let read = |text: &'a [u8]| match text.trim_ascii_start() {
            [] | [b'/', b'/', ..] | [b'#'] | [b'#', b' ' | b'\t', ..] | [b'-', b'-', b' ', ..] => {
                None
            }
            line if is_comment(line) => Some(Self {
                text,
                signals: None,
            }),
            line => {
                let mut signals = Vec::new();
                IN_CODE.find(line, |phrase, signal, _| signals.push((signal, phrase)));
                Some(Self {
                    text,
                    signals: Some(signals),
                })
            }
        };
        texts.filter_map(read).collect()
    }

    fn with(&self, signal: Signal) -> impl Iterator<Item = &'static str> {
        self.signals
            .iter()
            .flatten()
            .filter(move |(own, _)| *own == signal)
            .map(|(_, phrase)| *phrase)
    }

    pub fn has(&self, signal: Signal) -> Option<&'static str> {
        self.with(signal).next()
    }

    pub fn is_mark(&self) -> bool {
        self.signals
            .iter()
            .flatten()
            .any(|(signal, _)| matches!(signal, Signal::Mark(_)))
    }

    pub fn is_condition(&self) -> bool {
        blocks::words(self.text)
            .take(2)
            .any(|word| [&b"if"[..], b"elif", b"elsif", b"unless"].contains(&word))
    }

    pub fn is_import(&self) -> bool {
        ["import ", "from ", "use ", "using "]
            .iter()
            .any(|start| self.text.trim_ascii_start().starts_with(start.as_bytes()))
    }

    /// The phrase, if the line selects or compares by who the user is.
    pub fn owner(&self) -> Option<&'static str> {
        let compares = ["==", "!="]
            .iter()
            .any(|sign| memchr::memmem::find(self.text, sign.as_bytes()).is_some());
        self.has(Signal::Owner)
            .filter(|_| compares || self.has(Signal::Condition).is_some())
    }
}

/// What a file or one of its definitions says.
pub struct Reading<'a>(pub &'a [Line<'a>]);

impl Reading<'_> {
    /// The reason, if this code is sensitive, given what its path hints at.
    pub fn sensitive(&self, hints: &Hints) -> Option<String> {
        self.by_topic(|topic| {
            let enough = match hints.about(topic).next().map(|hint| hint.strength) {
                Some(Strength::Certain | Strength::Likely) => &RULES.enough.likely,
                Some(Strength::Possible) => &RULES.enough.possible,
                None => &RULES.enough.otherwise,
            };
            self.enough_terms(topic, hints, enough)
                .or_else(|| self.sense(topic, hints))
        })
    }

    /// The same for one definition, whose name speaks for it as a path does for a file.
    pub fn sensitive_definition(
        &self,
        name: &Hints,
        path: &Hints,
        is_file_sensitive: bool,
    ) -> Option<String> {
        self.by_topic(|topic| {
            let certain = name
                .about(topic)
                .find(|hint| hint.strength == Strength::Certain);
            let enough = if is_file_sensitive {
                &RULES.enough.in_sensitive_file
            } else {
                &RULES.enough.definition
            };
            (certain.map(|hint| format!("a changed definition's name has `{}`", hint.phrase)))
                .or_else(|| self.enough_terms(topic, path, enough))
                .or_else(|| self.sense(topic, path))
        })
    }

    pub fn marked(&self) -> Option<String> {
        self.by_topic(|_| None)
    }

    fn by_topic(&self, sign: impl Fn(usize) -> Option<String>) -> Option<String> {
        RULES.topics.iter().enumerate().find_map(|(at, topic)| {
            let mark = self.0.iter().find_map(|line| line.has(Signal::Mark(at)));
            let sign = mark
                .map(|mark| format!("its code has `{mark}`"))
                .or_else(|| sign(at))?;
            Some(format!("{} ({sign})", topic.name))
        })
    }

    fn code(&self) -> impl Iterator<Item = &Line<'_>> {
        self.0.iter().filter(|line| line.signals.is_some())
    }

    fn enough_terms(&self, topic: usize, hints: &Hints, enough: &Threshold) -> Option<String> {
        let (mut terms, mut lines) = (Vec::new(), 0);
        // Code repeats its own path, in package and class names, and that confirms nothing.
        let is_new = |term: &&str| hints.about(topic).all(|hint| hint.phrase != *term);
        for line in self.0 {
            lines += usize::from(line.with(Signal::Term(topic)).any(|term| is_new(&term)));
            for term in line.with(Signal::Term(topic)).filter(is_new) {
                terms.extend((!terms.contains(&term)).then_some(term));
            }
        }
        if terms.len() < enough.terms || lines * 100 < self.code().count() * enough.percent {
            return None;
        }
        let path = hints
            .about(topic)
            .next()
            .map(|hint| format!("its path has `{}` and ", hint.phrase));
        Some(format!(
            "{}its code has `{}`",
            path.unwrap_or_default(),
            terms[..terms.len().min(3)].join("`, `")
        ))
    }

    /// Finds what tells a shop's checkout from git's. These words are too common to look for always.
    fn sense(&self, topic: usize, hints: &Hints) -> Option<String> {
        hints
            .about(topic)
            .filter(|hint| hint.strength == Strength::Likely)
            .find_map(|hint| {
                let mut sense = None;
                RULES.topics[topic].senses.get(hint.phrase)?;
                self.code().find_map(|line| {
                    SENSES.find(line.text, |phrase, word, _| {
                        sense = sense.or((word == hint.phrase).then_some(phrase))
                    });
                    Some(format!(
                        "its path has `{}` and its code has `{}`",
                        hint.phrase, sense?
                    ))
                })
            })
    }
}

/// Of a block comment.
fn is_comment(line: &[u8]) -> bool {
    match line {
        [b'*', b' ' | b'\t', ..] => true,
        [b'/', b'*', ..] => {
            memchr::memmem::find(line, b"*/").is_none_or(|end| end + 2 == line.len())
        }
        _ => false,
    }
}
