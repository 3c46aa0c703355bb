//! Gives each changed file a tier, with a reason that a person can argue with.

mod classifier;

use std::borrow::Cow;

use serde::Serialize;

pub use classifier::{Project, ProjectFiles, access_code, request_tier};

use crate::config::RiskRule;
use crate::record::{HOME, Tier};
use crate::{secrets, text};

/// One changed file's tier, and why it has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileRisk {
    pub path: String,
    pub tier: Tier,
    pub reason: String,
}

impl FileRisk {
    pub fn new(path: &str, tier: Tier, reason: String) -> Self {
        Self {
            path: path.into(),
            tier,
            reason,
        }
    }
}

/// The tier of a whole change, which is the highest of its files'.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Risk {
    pub tier: Tier,
    pub files: Vec<FileRisk>,
}

impl FromIterator<FileRisk> for Risk {
    fn from_iter<I: IntoIterator<Item = FileRisk>>(files: I) -> Self {
        let files: Vec<_> = files.into_iter().collect();
        Self {
            tier: files.iter().map(|file| file.tier).max().unwrap_or_default(),
            files,
        }
    }
}

/// A file before and after a change. A side that is absent, a link or a submodule is `None`.
pub type Contents = [Option<Vec<u8>>; 2];

/// Why no rule may lower this path below L4, if none may.
pub fn pinned(path: &str) -> Option<String> {
    // On a disk that ignores case, `.Git-Agent` is the same folder.
    if path.split('/').next()?.eq_ignore_ascii_case(HOME) {
        return Some("the gate's own policy or records".into());
    }
    classifier::pinned(path)
}

/// A file's bytes with the ASCII of any UTF-16 made readable. Windows tools still write source that
/// way. It is not decoded, since a UTF-16 mark before plain code would then hide that code.
fn searchable(bytes: &[u8]) -> Cow<'_, [u8]> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] | [0xFE, 0xFF, rest @ ..] => {
            rest.iter().copied().filter(|&byte| byte != 0).collect()
        }
        _ => bytes.into(),
    }
}

/// Says where a change adds a credential. That is L4 in any file, and no rule lowers it.
pub fn added_credential(path: &str, [before, after]: &Contents) -> Option<String> {
    let after = searchable(after.as_ref()?);
    // A file that was there before had this name already, so the change does not add it.
    if before.is_none() && secrets::added_credential("", path).is_some() {
        return Some("a credential in its name".into());
    }
    let before = searchable(before.as_deref().unwrap_or_default());
    let found = secrets::added_credential(&text::decode(&before), &text::decode(&after))?;
    Some(format!("line {} adds {}", found.line, found.name))
}

/// Rates a changed file by the policy's `rules`, or else by the built-in ones. `floor` is the tier
/// of the intent behind the change.
pub fn rate(
    path: &str,
    is_submodule: bool,
    contents: &Contents,
    rules: &[RiskRule],
    project: &Project,
    floor: Tier,
) -> FileRisk {
    // This comes before the policy's rules, so that none of them can lower a pinned path.
    if let Some(reason) = pinned(path) {
        return FileRisk::new(path, Tier::L4, reason);
    }
    let (tier, reason) =
        by_policy(path, rules).unwrap_or_else(|| by_default(path, is_submodule, contents, project));
    // Docs about a sensitive change are still only docs.
    if tier == Tier::L0 || tier >= floor {
        return FileRisk::new(path, tier, reason);
    }
    let reason = format!("the task's intent is {floor}; by itself it is {tier}: {reason}");
    FileRisk::new(path, floor, reason)
}

/// The tier that the policy gives a path, and the reason. The last rule that matches decides, as in
/// `.gitignore`.
fn by_policy(path: &str, rules: &[RiskRule]) -> Option<(Tier, String)> {
    rules.iter().rev().find_map(|rule| {
        let pattern = rule.paths.matching(path)?;
        Some((rule.tier, format!("the policy's rule for `{pattern}`")))
    })
}

fn by_default(
    path: &str,
    is_submodule: bool,
    contents: &Contents,
    project: &Project,
) -> (Tier, String) {
    let (tier, reason) = classifier::classify(path, contents, project);
    if is_submodule && tier < Tier::L4 {
        (Tier::L3, "dependencies (a submodule)".into())
    } else {
        (tier, reason)
    }
}
