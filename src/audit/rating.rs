//! Reads from git what the risk rules need to give a file its tier.

use super::Target;
use crate::error::Result;
use crate::gate::risk::{self, Contents, FileRisk, Project, ProjectFiles};
use crate::git::{Change, Entry, Links, Oid, Repo};
use crate::record::{ATTRIBUTES, RECORDS_ARE_GENERATED, Tier};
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
    // This one line only folds the records on a host, so `init` can add it at any time.
    if change.path == ATTRIBUTES
        && change.before.is_none()
        && contents[1].as_deref() == Some(RECORDS_ARE_GENERATED.as_bytes())
    {
        let reason = "it marks the records as generated".into();
        return Ok(FileRisk::new(&change.path, Tier::L0, reason));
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

/// The people of whom one must approve a file if it is L4. With none, any reviewer may.
pub(super) fn required_reviewers(target: &Target, path: &str, links: &Links) -> Vec<String> {
    let policy = &target.policy;
    if policy.risk.iter().all(|rule| rule.reviewers.is_empty()) {
        return Vec::new();
    }
    let mut names = vec![path.to_owned()];
    names.extend(links.aliases(path));
    let reviewers = names.iter().find_map(|name| policy.reviewers_of(name));
    reviewers.unwrap_or_default().to_vec()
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
