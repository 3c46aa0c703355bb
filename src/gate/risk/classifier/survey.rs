//! Finds the access checks in a file as it stands, where the other modules look at a change.

use super::access;
use super::blocks::{self, Block};
use super::excerpt::clauses_of;
use super::sensitive::{Signal, phrase_in};
use super::version::Version;
use crate::text;

/// A definition that has to do with who is asking.
pub struct AccessCode {
    pub name: String,
    /// Its lines, without comments.
    pub code: String,
    /// Whether it seems to exist in order to check access, and does not merely use a check.
    pub is_check: bool,
}

/// Each definition in a file that checks access, filters by who is asking, handles passwords or
/// payments, or names one of the policy's `access_functions`.
pub fn access_code(path: &str, code: &[u8], access_functions: &[String]) -> Vec<AccessCode> {
    let version = Version::of(code);
    let parsed = clauses_of(path, &version, |_| true).unwrap_or_default();
    let mut found = Vec::new();
    for block in &version.blocks {
        let own = parsed.iter().filter(|(it, _)| it.lines == block.lines);
        let clauses: Vec<_> = own.map(|(_, clause)| clause).collect();
        let name = text::decode(version.name(block));
        let is_check =
            access::checks_access(&name, &clauses) || phrase_in(&name, Signal::Check).is_some();
        let mut queries = clauses.iter().filter_map(|it| access::as_query(it));
        if is_check
            || !access::guards(&clauses).is_empty()
            || queries.any(|query| !access::filters(query).is_empty())
            || has_telling_line(&version, block, access_functions)
        {
            let lines = version.lines[block.lines.clone()].iter();
            let lines: Vec<_> = lines.map(|line| text::decode(line.text)).collect();
            found.push(AccessCode {
                name: name.into(),
                code: lines.join("\n"),
                is_check,
            });
        }
    }
    found
}

/// Whether a block shows it by its words, which is all that a language without a grammar has.
fn has_telling_line(version: &Version, block: &Block, access_functions: &[String]) -> bool {
    let lines = version.lines[block.lines.clone()].iter();
    lines.filter(|line| !line.is_import()).any(|line| {
        let mut words = blocks::words(line.text);
        line.phrase_of(Signal::Check).is_some()
            || line.phrase_of(Signal::Exemption).is_some()
            || line.is_mark()
            || line.owner().is_some()
            || words.any(|word| super::is_among(word, access_functions))
    })
}
