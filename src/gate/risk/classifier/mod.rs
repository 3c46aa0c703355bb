//! The built-in rules for a file's tier. They are data in `rules.yaml`; this is their order.

mod change;
mod phrases;
mod rules;
mod sensitive;
#[cfg(test)]
mod tests;

use change::CodeChange;
use phrases::Phrases;
use rules::{PathParts, RULES, Rule};
use sensitive::Hints;

use super::Contents;
use crate::lang::blocks;
use crate::record::Tier;
use crate::text;

/// Why no rule may lower this path below L4, if none may.
pub fn pinned(path: &str) -> Option<String> {
    let lower_case = path.to_lowercase();
    let parts = PathParts::new(&lower_case, Vec::new());
    first_match(&RULES.pinned, &parts, &[]).map(|(_, reason)| reason)
}

/// A changed file's tier by the built-in rules, and the reason.
pub fn classify(path: &str, contents: &Contents) -> (Tier, String) {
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
    by_contents(&parts, &hints, before.as_deref(), after.as_deref())
}

fn by_contents(
    parts: &PathParts,
    hints: &Hints,
    before: Option<&[u8]>,
    after: Option<&[u8]>,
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
    let change = CodeChange::new(before, after);
    if let Some(reason) = change.touched_guard() {
        return (Tier::L4, reason);
    }
    if let Some(rating) = as_copy {
        return rating;
    }
    if let Some(reason) = hints.certain().or_else(|| change.sensitive_code(hints)) {
        return (Tier::L4, reason);
    }
    first_match(&RULES.components, parts, &sides)
        .or_else(|| first_match(&RULES.contracts, parts, &sides))
        .unwrap_or_else(|| (Tier::L2, "logic".into()))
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
