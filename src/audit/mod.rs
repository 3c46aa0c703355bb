//! Gathers from git the facts that the gate judges. It never reaches a model.

mod attest;
mod names;
mod records;
mod reverts;
mod rule_change;
mod subject;
mod target;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use attest::authors;
pub use reverts::beyond_revert;
#[cfg(feature = "web")]
pub use reverts::landing;
pub use subject::Subject;
pub use target::{Target, commit, is_protected, main_branch};

use crate::error::{Error, Result};
use crate::gate::risk::FileRisk;
use crate::gate::{self, Attested, Facts, File, Verdict, risk};
use crate::git::{Change, Commit, Entry, Links, Oid, Repo};
use crate::record::{Intent, REVIEWERS, Statement, TaskId, Tier};
use crate::text::one_line;
use records::{Records, Stored};
use rule_change::RuleChange;

pub fn judge(repo: &Repo, subject: &Subject) -> Result<Verdict> {
    Ok(gate::judge(&branch_facts(repo, subject)?))
}

/// The facts of all that a branch has done since it parted from its target.
pub fn branch_facts(repo: &Repo, subject: &Subject) -> Result<Facts> {
    facts(repo, subject, subject.fork(repo)?, subject.tip)
}

/// The facts of the change from the commit `from` to the tree `to`.
pub fn facts(repo: &Repo, subject: &Subject, from: Oid, to: Oid) -> Result<Facts> {
    let target = &subject.target;
    let (changes, diverged) = changes_to_target(repo, subject, from, to)?;
    let history = repo.commits(subject.tip, &[from, target.tip])?;
    let mut records = Records::read(repo, changes, to, target.tip)?;
    records.recall(repo, &history, target.tip)?;
    // A rejection that was fetched blocks, even if the local branch has gone another way.
    let own_branch = subject
        .branch
        .as_deref()
        .map_or(Ok(true), |branch| is_protected(repo, branch).map(|is| !is))?;
    if let Some((_, fetched)) = subject
        .branch
        .as_deref()
        .and_then(|branch| repo.upstream(branch))
        .filter(|_| own_branch)
    {
        records.recall(
            repo,
            &repo.commits(fetched, &[subject.tip, target.tip])?,
            target.tip,
        )?;
    }

    // A task's intent raises every file of its own branch, and elsewhere the files that it named.
    let newest = gate::newest(&records.tasks)
        .map(|task| task.intent.id.clone())
        .filter(|_| own_branch);
    let own = subject
        .task
        .clone()
        .or_else(|| TaskId::from_branch(subject.branch.as_deref()?))
        .or(newest);
    let links = repo.links(&[target.tip, to])?;
    let files = repo.map(&records.code, |repo, change| {
        let floors = records
            .floors
            .iter()
            .filter(|(id, (_, files))| Some(*id) == own.as_ref() || files.contains(&change.path));
        let floor = floors.map(|(_, (tier, _))| *tier).max().unwrap_or_default();
        let risk = rate(repo, target, change, &links, floor)?;
        Ok(File {
            change: change.into(),
            risk,
            diverged: diverged.contains(&change.path),
        })
    })?;

    let rules = RuleChange::of(repo, subject, to, &files)?;
    let (founding, files): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| rules.founds(&file.change.path));
    let Records {
        tasks,
        statements,
        mut damaged,
        raised,
        requesters,
        ..
    } = records;
    damaged.extend(rules.unusable);
    let mut statements = attest::attest(
        repo,
        target.rules_commit(),
        statements,
        &requesters,
        &history,
    )?;
    for attested in &mut statements {
        attested.has_landed = attest::has_landed(repo, target.tip, &attested.statement)?;
    }
    let checked = files.iter().filter(|file| file.matters_to_checks());
    let project_checks = target
        .projects
        .checks_for(checked.map(|file| &file.change.path));
    let mut facts = Facts {
        subject: subject.word(),
        base_option: subject.base_option(repo)?,
        has_branch: subject.branch.is_some(),
        is_checkout: false,
        target: target.name.clone(),
        files,
        founding: founding.into_iter().map(|file| file.risk).collect(),
        mends_policy: rules.mends_policy,
        rules: target.policy.review.clone(),
        old_failures: target.policy.tests.old_failures,
        has_reviewers: repo.read(target.rules_commit(), REVIEWERS)?.is_some(),
        project_checks,
        tree: repo.fingerprint(to)?,
        statements,
        tasks,
        damaged,
        fresh: None,
        trusts_claims: true,
    };
    raised.iter().for_each(|raise| facts.raise(raise));
    Ok(facts)
}

/// A changed file's tier by the target's rules. `floor` is that of the intent behind it.
pub fn rate(
    repo: &Repo,
    target: &Target,
    change: &Change,
    links: &Links,
    floor: Tier,
) -> Result<FileRisk> {
    let sides = || [change.before, change.after].into_iter().flatten();
    let contents = || {
        let read = |side: Option<Entry>| {
            side.filter(|entry| entry.is_file())
                .map(|entry| repo.blob(entry.id))
                .transpose()
        };
        Ok([read(change.before)?, read(change.after)?])
    };
    let is_submodule = sides().any(Entry::is_submodule);
    let rate =
        |path: &str| risk::rate::<Error>(path, is_submodule, contents, &target.policy.risk, floor);
    let own = rate(&change.path)?;
    if let Some(reason) = risk::added_credential(&change.path, &contents()?) {
        return Ok(FileRisk {
            tier: Tier::L4,
            reason,
            ..own
        });
    }
    for alias in links
        .aliases(&change.path)
        .iter()
        .filter(|_| own.tier < Tier::L4)
    {
        if let FileRisk {
            tier: tier @ Tier::L4,
            reason,
            ..
        } = rate(alias)?
        {
            return Ok(FileRisk {
                tier,
                reason: format!("a link makes it {}: {reason}", one_line(alias)),
                ..own
            });
        }
    }
    Ok(own)
}

/// The commit that a task's own change starts from: the recorded one, unless the branch has since
/// been rebased or has merged its target.
pub fn own_base(repo: &Repo, subject: &Subject, intent: &Intent) -> Result<Oid> {
    let fork = subject.fork(repo)?;
    let recorded = crate::git::id(&intent.base)
        .filter(|&base| repo.reaches(subject.tip, base) && repo.reaches(base, fork));
    Ok(recorded.unwrap_or(fork))
}

/// The tier of a change to `files` as they are in `commit`. Without any, logic is assumed.
pub fn expected_tier(
    repo: &Repo,
    target: &Target,
    commit: Oid,
    files: &[String],
    floor: Tier,
) -> Tier {
    let rate = |path: &String| {
        risk::rate(
            path,
            false,
            || repo.read(commit, path).map(|bytes| [None, bytes]),
            &target.policy.risk,
            floor,
        )
    };
    files
        .iter()
        .flat_map(rate)
        .map(|file| file.tier)
        .max()
        .unwrap_or(Tier::L2.max(floor))
}

/// What the change would do to the target, and the paths that the target has changed as well.
fn changes_to_target(
    repo: &Repo,
    subject: &Subject,
    from: Oid,
    to: Oid,
) -> Result<(Vec<Change>, HashSet<String>)> {
    let target = subject.target.tip;
    let meanwhile: HashMap<_, _> = repo
        .changes(from, target)?
        .into_iter()
        .map(|change| (change.path, change.after))
        .collect();
    let mut changes = repo.changes(from, to)?;
    // What the target already has, as after a squash of an earlier task, does nothing to it.
    changes.retain(|change| meanwhile.get(&change.path) != Some(&change.after));
    let may_be_renamed = changes.iter().any(|change| {
        meanwhile
            .get(&change.path)
            .is_some_and(|theirs| theirs.and(change.after).is_none())
    });
    let mut diverged: HashSet<_> = meanwhile.into_keys().collect();
    // Then a merge can change files that the branch never touched. Trying it is slow, so it is
    // done in these two cases alone.
    if from != target
        && to == subject.tip
        && (may_be_renamed || repo.has_several_merge_bases(target, to))
    {
        for merged in code_changes(repo, target, repo.merged_tree(target, to)?)? {
            match changes.iter().find(|change| change.path == merged.path) {
                Some(change) if *change == merged => continue,
                Some(_) => {}
                None => changes.push(merged.clone()),
            }
            diverged.insert(merged.path);
        }
    }
    Ok((changes, diverged))
}

/// The changes from one tree to another, task records aside.
pub fn code_changes(repo: &Repo, from: Oid, to: Oid) -> Result<Vec<Change>> {
    let mut changes = repo.changes(from, to)?;
    changes.retain(|change| records::part_of(change).is_none());
    Ok(changes)
}

/// How the gate would count `statement`, were it stored on the branch with this signature.
pub fn attest_new(
    repo: &Repo,
    subject: &Subject,
    statement: Statement,
    bytes: &[u8],
    signature: Option<Vec<u8>>,
) -> Result<Attested> {
    let (history, mut records) = (
        repo.commits(subject.tip, &[subject.target.tip])?,
        Records::default(),
    );
    records.recall(repo, &history, subject.target.tip)?;
    let stored = Stored {
        statement,
        path: String::new(),
        id: Oid::ZERO_SHA1,
        bytes: bytes.into(),
        signature,
    };
    Ok(attest::attest(
        repo,
        subject.target.rules_commit(),
        vec![stored],
        &records.requesters,
        &history,
    )?
    .remove(0))
}

/// The statements on a task in `tree` that can be read, oldest first. Their signatures are checked
/// against the reviewers of the commit `rules`.
pub fn statements(repo: &Repo, tree: Oid, id: &TaskId, rules: Oid) -> Result<Vec<Attested>> {
    let folder = format!("{}/reviews", id.folder());
    let mut stored = Vec::new();
    for name in repo
        .names(tree, &folder)?
        .into_iter()
        .filter(|name| name.ends_with(".yaml"))
    {
        let path = format!("{folder}/{name}");
        let blob = repo.entry(tree, &path)?;
        stored.extend(blob.and_then(|blob| Stored::read(repo, tree, &path, id, blob.id).ok()));
    }
    attest::attest(repo, rules, stored, &BTreeSet::new(), &[])
}

/// The commits of `tip` that `base` lacks and that change more than records, merges aside.
pub fn code_commits(repo: &Repo, tip: Oid, base: Oid) -> Result<Vec<Commit>> {
    let mut commits = Vec::new();
    for commit in repo.commits(tip, &[base])? {
        if let [parent] = commit.parents[..]
            && !code_changes(repo, parent, commit.id)?.is_empty()
        {
            commits.push(commit);
        }
    }
    Ok(commits)
}
