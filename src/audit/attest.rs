//! Establishes who signed each statement, who had a hand in what it covers, and whether it is spent.

use std::collections::{BTreeSet, HashMap};

use super::Subject;
use super::records::{Records, StoredStatement, record_file};
use crate::error::{Error, Result};
use crate::gate::{Attested, RatedFile, name_and_email};
use crate::git::{Change, Commit, Oid, Repo};
use crate::ledger;
use crate::record::{Decision, FileChange, REVIEWERS, Statement, TaskId};
use crate::signing::{self, Reviewers};

/// Everyone who wrote or committed code on the branch.
pub fn authors(repo: &Repo, tip: Oid, target: Oid) -> Result<BTreeSet<String>> {
    let mut authors = BTreeSet::new();
    for commit in repo.commits(tip, &[target])? {
        let changes = repo.own_changes(&commit)?;
        if changes.iter().any(|change| record_file(change).is_none()) {
            authors.extend(commit.writers());
            // Whoever amends a commit shows only as its committer.
            authors.insert(commit.committer.clone());
        }
    }
    Ok(authors)
}

/// The statements on a task in `tree` that can be read, oldest first. Their signatures are checked
/// against the reviewers of the commit `rules`.
pub fn statements(repo: &Repo, tree: Oid, id: &TaskId, rules: Oid) -> Result<Vec<Attested>> {
    let folder = format!("{}/reviews", id.folder());
    let mut readable = Vec::new();
    for name in repo.names(tree, &folder)? {
        let path = format!("{folder}/{name}");
        if name.ends_with(".yaml")
            && let Some(entry) = repo.entry(tree, &path)?
            && let Ok(stored) = StoredStatement::read(repo, tree, &path, id, entry.id)
        {
            readable.push(stored);
        }
    }
    attest(repo, rules, readable, &BTreeSet::new(), &[])
}

/// How the gate would count `statement`, were it stored on the branch with this signature.
pub fn attest_new(
    repo: &Repo,
    subject: &Subject,
    statement: Statement,
    bytes: &[u8],
    signature: Option<Vec<u8>>,
) -> Result<Attested> {
    let target = &subject.target;
    let history = repo.commits(subject.tip, &[target.tip, subject.fork(repo)?])?;
    let mut records = Records::default();
    records.recall(repo, &history, target.tip)?;
    let stored = StoredStatement {
        statement,
        path: String::new(),
        blob: Oid::ZERO_SHA1,
        bytes: bytes.into(),
        signature,
    };
    let rules = target.rules_commit();
    let mut attested = attest(repo, rules, vec![stored], &records.requesters, &history)?;
    Ok(attested.remove(0))
}

/// Finds the signer and the authors for each statement. `rules` is the commit whose reviewers
/// count, and `history` holds the commits of the change.
pub(super) fn attest(
    repo: &Repo,
    rules: Oid,
    statements: Vec<StoredStatement>,
    requesters: &BTreeSet<(TaskId, String)>,
    history: &[Commit],
) -> Result<Vec<Attested>> {
    if statements.is_empty() {
        return Ok(Vec::new());
    }
    let list = repo.read(rules, REVIEWERS)?;
    let reviewers = list.as_deref().map(Reviewers::new).transpose()?;
    // Without reviewers nobody's identity is checked, so the slow walk would tell nothing.
    let steps = match reviewers {
        Some(_) => steps_by_path(repo, history)?,
        None => StepsByPath::new(),
    };
    let mailmap = repo.mailmap(rules)?;
    let mut all = Vec::new();
    for stored in statements {
        let signer = match (&reviewers, &stored.signature) {
            (Some(reviewers), Some(signature)) => reviewers.signer(&stored.bytes, signature)?,
            _ => Vec::new(),
        };
        let mut authors = authors_of(repo, &stored, &signer, &steps);
        for (task, requester) in requesters {
            if *task == stored.statement.task {
                authors.insert(requester.clone());
            }
        }
        add_mapped_signer(&mut authors, &signer, |person| {
            let (name, email) = name_and_email(person);
            mailmap(name, email)
        });
        all.push(Attested {
            id: stored.blob.to_string(),
            statement: stored.statement,
            signer,
            authors: Vec::from_iter(authors),
            has_landed: false,
            merged_files: Vec::new(),
            on_github: false,
        });
    }
    Ok(all)
}

/// Everyone who wrote what a statement covers, by its own account and by the commits'.
fn authors_of(
    repo: &Repo,
    stored: &StoredStatement,
    signer: &[String],
    steps: &StepsByPath,
) -> BTreeSet<String> {
    let statement = &stored.statement;
    let mut authors: BTreeSet<_> = statement.authors.iter().cloned().collect();
    let review_key = stored.signature.as_deref().and_then(signing::key_of);
    for commit in writing_commits(stored, steps) {
        authors.extend(commit.writers());
        // A rebase after the review changes nothing that it covers. Its time is rounded.
        if commit.committed_at + 1 >= statement.created_at.as_second() {
            continue;
        }
        authors.insert(commit.committer.clone());
        // One key is one person, whatever name the commit gives.
        if review_key.is_some()
            && let Some(signature) = repo.signature(commit.id)
            && signing::key_of(&signature) == review_key
        {
            authors.extend(signer.iter().cloned());
        }
    }
    authors
}

/// Adds each of the signer's names that has the same canonical address as one of the authors.
fn add_mapped_signer(
    authors: &mut BTreeSet<String>,
    signer: &[String],
    address_of: impl Fn(&str) -> Option<String>,
) {
    let addresses: BTreeSet<_> = authors.iter().filter_map(|it| address_of(it)).collect();
    for name in signer {
        if address_of(name).is_some_and(|address| addresses.contains(&address)) {
            authors.insert(name.clone());
        }
    }
}

/// Whether the history of `target` holds this approval, as it does after a revert.
pub(super) fn has_landed(repo: &Repo, target: Oid, statement: &Statement) -> Result<bool> {
    let base = statement.base.as_deref();
    let known_base = base.and_then(|base| repo.commit_with_id(base));
    if statement.decision != Decision::Approve || known_base == Some(target) {
        return Ok(false);
    }
    if repo.is_shallow() && base.is_some() && known_base.is_none() {
        let message = "this shallow clone lacks the commit that an approval was given against";
        return Err(Error::failure(message).hint("git fetch --unshallow"));
    }
    let folder = format!("{}/reviews", statement.task.folder());
    for commit in repo.all_commits_changing(target, known_base, &folder)? {
        for name in repo.names(commit, &folder)? {
            let path = format!("{folder}/{name}");
            let bytes = repo.read(commit, &path)?.unwrap_or_default();
            // What it says is compared, since its name and line ends can change under the signature.
            if ledger::parse::<Statement>(&name, &bytes).is_ok_and(|old| old == *statement) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Those of `files` that are just what a clean merge makes of a waiver's own step, where the target
/// has changed the same file since.
pub(super) fn merged_files(
    repo: &Repo,
    statement: &Statement,
    files: &[RatedFile],
) -> Vec<FileChange> {
    let mut merged = Vec::new();
    if statement.findings.is_empty() {
        return merged;
    }
    let steps: HashMap<_, _> = statement.files.iter().map(|it| (&it.path, it)).collect();
    for file in files {
        let Some(&step) = steps.get(&file.change.path) else {
            continue;
        };
        let then = Change::from(step);
        let now = Change::from(&file.change);
        if then.before != now.before
            && let (Some(old), Some(changed), Some(new)) = (then.before, then.after, now.before)
            && now.after.is_some()
            && repo.rebased(old, changed, new) == now.after
        {
            merged.push(file.change.clone());
        }
    }
    merged
}

/// What one commit did to one file.
struct FileStep<'a> {
    change: FileChange,
    commit: &'a Commit,
}

/// The steps of each file, children first.
type StepsByPath<'a> = HashMap<String, Vec<FileStep<'a>>>;

fn steps_by_path<'a>(repo: &Repo, history: &'a [Commit]) -> Result<StepsByPath<'a>> {
    let mut steps = StepsByPath::new();
    for commit in history {
        for change in repo.own_changes(commit)? {
            let change = FileChange::from(&change);
            let of_path = steps.entry(change.path.clone()).or_default();
            of_path.push(FileStep { change, commit });
        }
    }
    Ok(steps)
}

/// The commits that lead from each covered file's old state to its new one.
fn writing_commits<'a>(stored: &StoredStatement, steps: &StepsByPath<'a>) -> Vec<&'a Commit> {
    let mut commits = HashMap::new();
    for file in &stored.statement.files {
        // The walk goes back from the approved state, and stops at the one that it started from.
        let mut states = vec![&file.after];
        for step in steps.get(&file.path).into_iter().flatten() {
            if !states.contains(&&step.change.after) {
                continue;
            }
            if step.change.before != file.before {
                states.push(&step.change.before);
            }
            commits.insert(step.commit.id, step.commit);
        }
    }
    // A squash holds the statement too, and its author is whoever merged.
    for step in steps.get(&stored.path).into_iter().flatten() {
        commits.remove(&step.commit.id);
    }
    commits.into_values().collect()
}
