//! Reads from git what the risk rules need to give a file its tier.

use super::Target;
use crate::error::Result;
use crate::gate::risk::{self, Contents, FileRisk, Project, ProjectFiles};
use crate::git::{Change, Entry, Links, Oid, Repo};
use crate::record::Tier;
use crate::text::one_line;

/// A larger file is generated, and is not searched for a definition.
const LARGEST_FILE: usize = 1 << 19;

/// The files of the target, in which a changed call is followed to its definition. The change
/// cannot alter them, and what it does to a definition is rated in that definition's own file.
struct TargetFiles<'a> {
    repo: &'a Repo,
    target: &'a Target,
}

impl TargetFiles<'_> {
    fn project(&self) -> Project<'_> {
        Project {
            access_functions: &self.target.policy.access_functions,
            files: self,
        }
    }
}

impl ProjectFiles for TargetFiles<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let entry = self.repo.entry(self.target.tip, path).ok()??;
        self.repo.small_blob(entry.id, LARGEST_FILE)
    }

    fn beside(&self, path: &str) -> Vec<String> {
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let names = self.repo.names(self.target.tip, folder).unwrap_or_default();
        names.iter().map(|name| format!("{folder}{name}")).collect()
    }
}

/// A changed file's tier by the target's rules. `floor` is that of the intent behind it.
pub fn rate(
    repo: &Repo,
    target: &Target,
    change: &Change,
    links: &Links,
    floor: Tier,
) -> Result<FileRisk> {
    let contents = [read(repo, change.before)?, read(repo, change.after)?];
    if let Some(reason) = risk::added_credential(&change.path, &contents) {
        return Ok(FileRisk::new(&change.path, Tier::L4, reason));
    }
    let mut sides = [change.before, change.after].into_iter().flatten();
    let is_submodule = sides.any(Entry::is_submodule);
    let rules = &target.policy.risk;
    let files = TargetFiles { repo, target };
    let project = files.project();
    let own = risk::rate(
        &change.path,
        is_submodule,
        &contents,
        rules,
        &project,
        floor,
    );
    if own.tier == Tier::L4 {
        return Ok(own);
    }
    // A link can put a file with a harmless name in a sensitive place.
    for alias in links.aliases(&change.path) {
        let linked = risk::rate(&alias, is_submodule, &contents, rules, &project, floor);
        if linked.tier == Tier::L4 {
            let reason = format!("a link makes it {}: {}", one_line(&alias), linked.reason);
            return Ok(FileRisk::new(&change.path, Tier::L4, reason));
        }
    }
    Ok(own)
}

/// The content of a plain file. A link, a submodule and an absent file have none.
fn read(repo: &Repo, entry: Option<Entry>) -> Result<Option<Vec<u8>>> {
    match entry {
        Some(entry) if entry.is_file() => repo.blob(entry.id).map(Some),
        _ => Ok(None),
    }
}

/// The tier of a change to `files` as they are in `commit`. Without any, logic is assumed.
pub fn expected_tier(
    repo: &Repo,
    target: &Target,
    commit: Oid,
    files: &[String],
    floor: Tier,
) -> Tier {
    let others = TargetFiles { repo, target };
    let project = others.project();
    let tiers = files.iter().map(|path| {
        // This is only a forecast, so a file that cannot be read is rated by its path.
        let contents: Contents = [None, repo.read(commit, path).unwrap_or_default()];
        risk::rate(path, false, &contents, &target.policy.risk, &project, floor).tier
    });
    tiers.max().unwrap_or(Tier::L2.max(floor))
}
