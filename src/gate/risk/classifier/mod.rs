//! The built-in rules for a file's tier. They are data in `rules.yaml`; this is their order.

mod access;
mod callees;
mod change;
mod comparison;
mod excerpt;
mod phrases;
mod rules;
mod sensitive;
mod structure;
mod survey;
#[cfg(test)]
mod tests;
mod version;

use change::CodeChange;
use phrases::Phrases;
use rules::{PathParts, RULES, Rule};
use sensitive::Hints;
pub use survey::access_code;

use super::Contents;
use crate::lang::{Parsed, blocks};
use crate::record::Tier;
use crate::text;

/// What the rules may know of the project around a changed file.
pub struct Project<'a> {
    /// The functions that the policy names as deciding who may do what.
    pub access_functions: &'a [String],
    pub files: &'a dyn ProjectFiles,
}

/// The project's other files, in which a changed call is followed to its definition.
pub trait ProjectFiles {
    /// The content of the file at `path`, if there is one.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The paths of what is in the same folder as `path`.
    fn beside(&self, path: &str) -> Vec<String>;
}

impl Project<'_> {
    fn is_access_function(&self, word: &[u8]) -> bool {
        is_among(word, self.access_functions)
    }
}

/// Whether `word` names one of these functions. `Access.allowed?` is named by `allowed`.
fn is_among(word: &[u8], functions: &[String]) -> bool {
    let mut functions = functions.iter();
    functions.any(|function| blocks::words(function.as_bytes()).last() == Some(word))
}

/// Why no rule may lower this path below L4, if none may.
pub fn pinned(path: &str) -> Option<String> {
    let lower_case = path.to_lowercase();
    let parts = PathParts::new(&lower_case, Vec::new());
    first_match(&RULES.pinned, &parts, &[]).map(|(_, reason)| reason)
}

/// A changed file's tier by the built-in rules, and the reason.
pub fn classify(path: &str, contents: &Contents, project: &Project) -> (Tier, String) {
    let lower_case = path.to_lowercase();
    let parts = PathParts::new(&lower_case, text::words(path));
    if let Some(rating) = first_match(&RULES.settled, &parts, &[]) {
        return rating;
    }
    let hints = Hints::of(path);
    // The wording of a login page is still only wording, which its contents will show.
    let may_be_copy = RULES.copy.iter().any(|rule| rule.selects(&parts));
    if !may_be_copy && let Some(reason) = hints.certain() {
        return (Tier::L4, reason);
    }
    // Tests are settled before any contents are read, so only its path can make a test L4.
    if let Some(rating) = first_match(&RULES.tests, &parts, &[]) {
        return rating;
    }
    let before = contents[0].as_deref().map(super::searchable);
    let after = contents[1].as_deref().map(super::searchable);
    by_contents(
        path,
        &parts,
        &hints,
        [before.as_deref(), after.as_deref()],
        project,
    )
}

fn by_contents(
    path: &str,
    parts: &PathParts,
    hints: &Hints,
    [before, after]: [Option<&[u8]>; 2],
    project: &Project,
) -> (Tier, String) {
    let sides: Vec<_> = before.into_iter().chain(after).collect();
    if let Some(rating) = first_match(&RULES.secrets, parts, &sides) {
        return rating;
    }
    let as_copy = first_match(&RULES.copy, parts, &sides);
    // A template can hold an access check, but prose only describes one.
    if let Some((Tier::L0, reason)) = as_copy {
        return (Tier::L0, reason);
    }
    let change = CodeChange::new(path, before, after);
    let mut reason = change
        .touched_guard(project)
        .or_else(|| change.escaping_turned_off(parts));
    if as_copy.is_none() {
        reason = reason
            .or_else(|| hints.certain())
            .or_else(|| change.sensitive_code(hints));
    }
    // This parses both versions in full, so it is asked only when it could spare a review.
    if let Some(reason) = reason
        && (hints.certain().is_some() || !does_the_same(path, &sides))
    {
        return (Tier::L4, reason);
    }
    if let Some(rating) = as_copy {
        return rating;
    }
    first_match(&RULES.components, parts, &sides)
        .or_else(|| first_match(&RULES.contracts, parts, &sides))
        .unwrap_or_else(|| (Tier::L2, "logic".into()))
}

/// Whether an edit changes only layout, comments and the wording of messages.
fn does_the_same(path: &str, sides: &[&[u8]]) -> bool {
    let [before, after] = sides else {
        return false;
    };
    essence(path, before).is_some_and(|old| Some(old) == essence(path, after))
}

fn essence(path: &str, code: &[u8]) -> Option<String> {
    if code.len() > excerpt::MOST_BYTES_PARSED {
        return None;
    }
    let parsed = Parsed::new(path, std::str::from_utf8(code).ok()?)?;
    parsed.error().is_none().then(|| parsed.essence())
}

fn first_match(rules: &[Rule], parts: &PathParts, sides: &[&[u8]]) -> Option<(Tier, String)> {
    rules.iter().find_map(|rule| rule.apply(parts, sides))
}

/// The tier that a request's words show, in English or Chinese.
pub fn request_tier(request: &str) -> Tier {
    let rules = &RULES.requests;
    let mut english = Vec::new();
    let mut found = Vec::new();
    for (list, tier) in [
        (&rules.harmless, Tier::L0),
        (&rules.contracts, Tier::L3),
        (&rules.sensitive, Tier::L4),
    ] {
        for phrase in list.split_whitespace() {
            if phrase.is_ascii() {
                english.push((phrase, tier));
                continue;
            }
            // Chinese has no spaces, so a phrase counts wherever it stands.
            for (start, _) in request.match_indices(phrase) {
                found.push((tier, start..start + phrase.len()));
            }
        }
    }
    Phrases::new(english).find(request.as_bytes(), |_, tier, place| {
        found.push((tier, place));
    });
    // A sensitive word does not count inside a harmless phrase.
    let (harmless, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(tier, _)| *tier == Tier::L0);
    others
        .into_iter()
        .filter(|(_, place)| !harmless.iter().any(|(_, span)| span.contains(&place.start)))
        .map(|(tier, _)| tier)
        .max()
        .unwrap_or(Tier::L0)
}
