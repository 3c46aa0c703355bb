//! Gives each changed file a tier, with a reason that a person can argue with.

mod classifier;

use serde::Serialize;

pub use classifier::request_tier;

use crate::config::RiskRule;
use crate::record::{HOME, Tier};
use crate::{secrets, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileRisk {
    pub path: String,
    pub tier: Tier,
    pub reason: String,
}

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

/// Why no rule may lower this path below L4.
pub fn pinned(path: &str) -> Option<String> {
    let is_ours = path
        .split('/')
        .next()
        .is_some_and(|top| top.eq_ignore_ascii_case(HOME));
    is_ours
        .then(|| "the gate's own policy or records".into())
        .or_else(|| classifier::pinned(path))
}

/// Says where a change adds a credential. That is L4 in any file, and no rule lowers it.
pub fn added_credential(path: &str, [before, after]: &Contents) -> Option<String> {
    let after = text::decode(after.as_ref()?);
    if before.is_none() && secrets::added_credential("", path).is_some() {
        return Some("a credential in its name".into());
    }
    let before = text::decode(before.as_deref().unwrap_or_default());
    let found = secrets::added_credential(&before, &after)?;
    Some(format!("line {} adds {}", found.line, found.name))
}

/// `contents` is called only if the path does not settle the matter. `floor` is the tier of the
/// intent behind the change.
pub fn rate<E>(
    path: &str,
    is_submodule: bool,
    contents: impl FnOnce() -> Result<Contents, E>,
    rules: &[RiskRule],
    floor: Tier,
) -> Result<FileRisk, E> {
    let rated = |tier, reason: String| {
        Ok(FileRisk {
            path: path.into(),
            tier,
            reason,
        })
    };
    if let Some(reason) = pinned(path) {
        return rated(Tier::L4, reason);
    }
    let rule = rules
        .iter()
        .rev()
        .find_map(|rule| Some((rule.tier, rule.paths.matching(path)?)));
    let (tier, reason) = match rule {
        Some((tier, pattern)) => (tier, format!("the policy's rule for `{pattern}`")),
        None => match classifier::classify(path, contents)? {
            (tier, _) if is_submodule && tier < Tier::L4 => {
                (Tier::L3, "dependencies (a submodule)".into())
            }
            rating => rating,
        },
    };
    match tier != Tier::L0 && floor > tier {
        true => rated(
            floor,
            format!("the task's intent is {floor}; by itself it is {tier}: {reason}"),
        ),
        false => rated(tier, reason),
    }
}
