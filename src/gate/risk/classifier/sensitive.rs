//! Recognises auth, secret and payment code by the words of its path and its contents.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use super::phrases::Phrases;
use super::rules::RULES;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Possible,
    Likely,
    Certain,
}

/// The numbers are places in the list of topics.
#[derive(Clone, Copy, PartialEq)]
enum Signal {
    Mark(usize),
    Term(usize),
    Check,
    Exemption,
}

fn labelled<Label: Copy>(lists: impl Iterator<Item = (&'static String, Label)>) -> Phrases<Label> {
    Phrases::new(lists.flat_map(|(list, label)| list.split_whitespace().map(move |phrase| (phrase, label))))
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
    let topics =
        topics.flat_map(|(at, topic)| [(&topic.marks, Signal::Mark(at)), (&topic.terms, Signal::Term(at))]);
    labelled(
        topics.chain([(&RULES.guards.checks, Signal::Check), (&RULES.guards.exemptions, Signal::Exemption)]),
    )
});

/// Labelled with the word of a path whose sense they show.
static SENSES: LazyLock<Phrases<&str>> = LazyLock::new(|| {
    labelled(RULES.topics.iter().flat_map(|topic| &topic.senses).map(|(word, list)| (list, word.as_str())))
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
            let strength = if product.contains(&place.start) { Strength::Possible } else { strength };
            hints.push(Hint { topic, strength, phrase });
        });
        hints.sort_by_key(|hint| Reverse(hint.strength));
        Self(hints)
    }

    /// The reason, if the path alone makes the file sensitive.
    pub fn certain(&self) -> Option<String> {
        let hint = self.0.first().filter(|hint| hint.strength == Strength::Certain)?;
        Some(format!("{} (its path has `{}`)", RULES.topics[hint.topic].name, hint.phrase))
    }

    fn about(&self, topic: usize) -> impl Iterator<Item = &Hint> {
        self.0.iter().filter(move |hint| hint.topic == topic)
    }
}

/// Where `org/acme/billing` lies in `src/main/java/org/acme/billing/util/Dates.java`. Every file of
/// a JVM project shares that prefix, so it says little about any one of them.
fn product_name(path: &str) -> Option<Range<usize>> {
    let roots = ["/java/", "/kotlin/", "/scala/", "/groovy/", "/resources/"];
    let start = roots.iter().find_map(|root| Some(path.find(root)? + root.len()))?;
    let parts: Vec<_> = path[start..].split('/').collect();
    let is_domain = ["com", "org", "net", "io"].contains(&parts[0]);
    (is_domain && parts.len() > 4).then(|| start..start + parts[..3].join("/").len())
}

/// What one side of a change says, outside its comment lines.
pub struct Reading<'a> {
    code: &'a [u8],
    lines: usize,
    /// Each signal, with the number and the text of its line.
    found: Vec<(Signal, &'static str, usize, &'a [u8])>,
}

impl<'a> Reading<'a> {
    pub fn of(code: &'a [u8]) -> Self {
        let (mut lines, mut found) = (0, Vec::new());
        for line in code_lines(code) {
            lines += 1;
            IN_CODE.find(line, |phrase, signal, _| found.push((signal, phrase, lines, line)));
        }
        Self { code, lines, found }
    }

    /// The reason, if this code is sensitive, given what its path hints at.
    pub fn sensitive(&self, hints: &Hints) -> Option<String> {
        RULES.topics.iter().enumerate().find_map(|(at, topic)| {
            let mark = self.with(Signal::Mark(at)).next().map(|(mark, ..)| format!("its code has `{mark}`"));
            let sign = mark.or_else(|| self.enough_terms(at, hints)).or_else(|| self.sense(at, hints))?;
            Some(format!("{} ({sign})", topic.name))
        })
    }

    fn enough_terms(&self, topic: usize, hints: &Hints) -> Option<String> {
        let (mut terms, mut lines) = (Vec::new(), Vec::new());
        // Code repeats its own path, in package and class names, and that confirms nothing.
        let is_new = |term| hints.about(topic).all(|hint| hint.phrase != term);
        for (term, number, _) in self.with(Signal::Term(topic)).filter(|&(term, ..)| is_new(term)) {
            if !terms.contains(&term) {
                terms.push(term);
            }
            lines.push(number);
        }
        lines.dedup();
        let hint = hints.about(topic).next();
        let enough = match hint.map(|hint| hint.strength) {
            Some(Strength::Certain | Strength::Likely) => &RULES.enough.likely,
            Some(Strength::Possible) => &RULES.enough.possible,
            None => &RULES.enough.otherwise,
        };
        if terms.len() < enough.terms || lines.len() * 100 < self.lines * enough.percent {
            return None;
        }
        let path = hint.map(|hint| format!("its path has `{}` and ", hint.phrase)).unwrap_or_default();
        Some(format!("{path}its code has `{}`", terms[..terms.len().min(3)].join("`, `")))
    }

    /// Finds what tells a shop's checkout from git's. These words are too common to look for always.
    fn sense(&self, topic: usize, hints: &Hints) -> Option<String> {
        hints.about(topic).filter(|hint| hint.strength == Strength::Likely).find_map(|hint| {
            let mut sense = None;
            RULES.topics[topic].senses.get(hint.phrase)?;
            code_lines(self.code).find_map(|line| {
                SENSES
                    .find(line, |phrase, word, _| sense = sense.or((word == hint.phrase).then_some(phrase)));
                Some(format!("its path has `{}` and its code has `{}`", hint.phrase, sense?))
            })
        })
    }

    fn with(&self, signal: Signal) -> impl Iterator<Item = (&'static str, usize, &'a [u8])> {
        let found = self.found.iter().filter(move |found| found.0 == signal);
        found.map(|&(_, phrase, number, line)| (phrase, number, line))
    }

    /// A phrase on a line that `other` lacks, or has fewer times.
    fn lacking_in(&self, other: &Self, signal: Signal) -> Option<&'static str> {
        let (ours, theirs) = (self.sorted_lines(signal), other.sorted_lines(signal));
        let mut theirs = theirs.iter();
        ours.iter().find(|(line, _)| !theirs.any(|(other, _)| other == line)).map(|&(_, phrase)| phrase)
    }

    fn sorted_lines(&self, signal: Signal) -> Vec<(&'a [u8], &'static str)> {
        let mut found: Vec<_> = self.with(signal).collect();
        found.dedup_by_key(|(_, number, _)| *number);
        let mut lines: Vec<_> = found.into_iter().map(|(phrase, _, line)| (line, phrase)).collect();
        lines.sort_unstable();
        lines
    }
}

/// Code that only uses an access check is ordinary, until a change touches the check.
pub fn weakened(readings: &[Reading]) -> Option<String> {
    let [before, after] = readings else { return None };
    if let Some(check) = before.lacking_in(after, Signal::Check) {
        return Some(format!("an access check is removed or changed (`{check}`)"));
    }
    Some(format!("an exemption from a check is added (`{}`)", after.lacking_in(before, Signal::Exemption)?))
}

fn code_lines(code: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', code).chain([code.len()]);
    let lines = ends.map(move |end| code[std::mem::replace(&mut start, end + 1)..end].trim_ascii());
    lines.filter(|line| !line.is_empty() && !is_comment(line))
}

fn is_comment(line: &[u8]) -> bool {
    match line {
        [b'/', b'/', ..] | [b'#' | b'*', b' ' | b'\t', ..] | [b'-', b'-', b' ', ..] => true,
        [b'/', b'*', ..] => memchr::memmem::find(line, b"*/").is_none_or(|end| end + 2 == line.len()),
        _ => false,
    }
}
