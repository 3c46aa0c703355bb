//! The built-in rules for a file's tier. They are data in `rules.yaml`; this is their order.

mod change;
mod phrases;
mod rules;
mod sensitive;
#[cfg(test)]
mod tests;

use change::Change;
use phrases::Phrases;
use rules::{File, RULES, Rule};
use sensitive::Hints;

use super::Contents;
use crate::lang::blocks;
use crate::record::Tier;
use crate::text;

/// Why no rule may lower this path below L4.
pub fn pinned(path: &str) -> Option<String> {
    let lower_case = path.to_lowercase();
    first(&RULES.pinned, &File::new(&lower_case, Vec::new()), &[]).map(|(_, reason)| reason)
}

/// `contents` is called only if the path does not settle the matter.
pub fn classify<E>(
    path: &str,
    contents: impl FnOnce() -> Result<Contents, E>,
) -> Result<(Tier, String), E> {
    let lower_case = path.to_lowercase();
    let file = File::new(&lower_case, text::words(path));
    if let Some(rating) = first(&RULES.settled, &file, &[]) {
        return Ok(rating);
    }
    let hints = Hints::of(path);
    let by_path = hints.certain().map(|reason| (Tier::L4, reason));
    let may_be_copy = RULES.copy.iter().any(|rule| rule.selects(&file));
    if let Some(rating) = by_path
        .clone()
        .filter(|_| !may_be_copy)
        .or_else(|| first(&RULES.tests, &file, &[]))
    {
        return Ok(rating);
    }

    let contents = contents()?.map(|side| side.map(narrowed));
    let contents = contents.each_ref().map(Option::as_deref);
    let (sides, change): (Vec<_>, _) = (
        contents.into_iter().flatten().collect(),
        Change::new(contents),
    );
    let by_code = || Some((Tier::L4, change.of_code(&hints)?));
    let copy = first(&RULES.copy, &file, &sides);
    Ok(first(&RULES.secrets, &file, &sides)
        // A template can hold an access check, but prose only describes one.
        .or_else(|| copy.clone().filter(|(tier, _)| *tier == Tier::L0))
        .or_else(|| Some((Tier::L4, change.of_guards()?)))
        .or(copy)
        .or(by_path)
        .or_else(by_code)
        .or_else(|| first(&RULES.components, &file, &sides))
        .or_else(|| first(&RULES.contracts, &file, &sides))
        .unwrap_or_else(|| (Tier::L2, "logic".into())))
}

fn first(rules: &[Rule], file: &File, sides: &[&[u8]]) -> Option<(Tier, String)> {
    rules.iter().find_map(|rule| rule.apply(file, sides))
}

/// Makes the ASCII in UTF-16 text readable. Windows tools still write source that way.
fn narrowed(mut side: Vec<u8>) -> Vec<u8> {
    if matches!(side[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        side.retain(|&byte| byte != 0);
    }
    side
}

/// The tier that a request's words show, in English or Chinese.
pub fn request_tier(request: &str) -> Tier {
    let rules = &RULES.requests;
    let lists = [
        (&rules.harmless, Tier::L0),
        (&rules.contracts, Tier::L3),
        (&rules.sensitive, Tier::L4),
    ];
    let phrases = lists
        .iter()
        .flat_map(|&(list, tier)| list.split_whitespace().map(move |phrase| (phrase, tier)));
    let (english, chinese): (Vec<_>, Vec<_>) = phrases.partition(|(phrase, _)| phrase.is_ascii());

    let mut found = Vec::new();
    Phrases::new(english).find(request.as_bytes(), |_, tier, place| {
        found.push((tier, place))
    });
    for (phrase, tier) in chinese {
        found.extend(
            request
                .match_indices(phrase)
                .map(|(at, _)| (tier, at..at + phrase.len())),
        );
    }
    let harmless: Vec<_> = found
        .iter()
        .filter(|(tier, _)| *tier == Tier::L0)
        .map(|(_, place)| place)
        .collect();
    let counted = found
        .iter()
        .filter(|(_, place)| !harmless.iter().any(|span| span.contains(&place.start)));
    counted.map(|&(tier, _)| tier).max().unwrap_or(Tier::L0)
}
