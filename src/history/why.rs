//! From a line of code to the task that brought it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::config::GITHUB_WORKFLOW;
use crate::error::{Error, Result};
use crate::git::{Commit, NOTES, Oid, Repo};
use crate::ledger::{self, Place};
use crate::record::{Evidence, Intent, TaskId};
use crate::report::{Attribution, Lines, ReviewSummary, Why};
use crate::workspace::Workspace;
use crate::{audit, yaml};

/// The most bytes of a note that are read. Anyone who can push can write one.
const NOTE_BYTES: usize = 1 << 20;

/// A task that may have brought some of the lines.
struct Suspect {
    place: Place,
    intent: Intent,
    evidence: Evidence,
}

impl Suspect {
    /// Whether this task brought what `commit` did to the file that was then called `path`.
    fn explains(&self, repo: &Repo, commit: &Commit, path: &String) -> Result<bool> {
        // A squash names each of its tasks. A lone trailer holds even if the file has another name.
        if commit.tasks().eq([self.intent.id.clone()]) {
            return Ok(true);
        }
        Ok(self.evidence.changed_files.contains(path)
            && brought(repo, commit, &self.intent, &self.evidence)?)
    }

    /// Its records, for lines that `commit` brought.
    fn attribution(&self, repo: &Repo, commit: &Commit) -> Result<Attribution> {
        // Signatures are checked against the reviewers as they were listed at the time.
        let rules = commit.parents.first().copied().unwrap_or(commit.id);
        let statements = audit::statements(repo, self.place.tip, &self.place.id, rules)?;
        Ok(Attribution::new(
            self.intent.clone(),
            self.evidence.clone(),
            statements.iter().map(ReviewSummary::new).collect(),
        ))
    }
}

/// Finds the tasks behind one line of a file, or without `line` behind all of them.
pub fn why(workspace: &Workspace, file: &Path, line: Option<usize>) -> Result<Why> {
    let repo = &workspace.repo;
    let path = workspace.repository_path(file)?;
    let blamed = repo.blame(&path, line)?;
    let mut commits = Vec::new();
    for run in &blamed {
        commits.push(run.commit.map(|id| whole_commit(repo, id)).transpose()?);
    }
    let named = commits.iter().flatten().flat_map(Commit::tasks).collect();
    // Blame gives the path that the file had in each commit, which finds the tasks from before a
    // rename.
    let paths = blamed.iter().map(|run| &run.path).collect();
    let suspects = suspects(workspace, &paths, &named)?;

    let mut tasks = BTreeMap::<TaskId, Attribution>::new();
    let mut others = Vec::new();
    let mut is_all_noted = true;
    for (run, commit) in blamed.iter().zip(&commits) {
        let Some(commit) = commit else {
            others.push(Lines::new(run.first, run.last, None, Vec::new()));
            continue;
        };
        let approvals = approvals_on_github(workspace, commit.id);
        is_all_noted &= !approvals.is_empty();
        let lines = Lines::new(run.first, run.last, Some(commit), approvals);
        let mut is_explained = false;
        for suspect in &suspects {
            if !suspect.explains(repo, commit, &run.path)? {
                continue;
            }
            is_explained = true;
            let task = match tasks.entry(suspect.place.id.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(suspect.attribution(repo, commit)?),
            };
            task.add(lines.clone());
        }
        if !is_explained {
            others.push(lines);
        }
    }
    let mut tasks: Vec<_> = tasks.into_values().collect();
    tasks.sort_by_key(|task| task.lines.first().map(|lines| lines.first));
    let unknown = if is_all_noted {
        None
    } else {
        missing_notes(repo)?
    };
    Ok(Why {
        path,
        line,
        tasks,
        others,
        unknown,
    })
}

/// Reads a commit. Fails for the oldest commit of a shallow clone, which git blames for all that
/// came before it.
fn whole_commit(repo: &Repo, id: Oid) -> Result<Commit> {
    let commit = repo.commit(id)?;
    if commit.parents.is_empty() && repo.is_shallow() {
        let message = "this shallow clone lacks a commit that the answer needs";
        return Err(Error::failure(message).hint("git fetch --unshallow"));
    }
    Ok(commit)
}

/// What to say of lines without a noted approval, if the repository is one that notes them.
fn missing_notes(repo: &Repo) -> Result<Option<String>> {
    let head = audit::commit(repo, "HEAD")?;
    if repo.entry(head, GITHUB_WORKFLOW)?.is_none() {
        return Ok(None);
    }
    let what = if repo.has_notes() {
        "Where none is named, this clone knows of no approval on GitHub. For the newest"
    } else {
        "This clone cannot tell who approved on GitHub. For what has been noted"
    };
    Ok(Some(format!("{what}: git fetch origin {NOTES}:{NOTES}")))
}

/// The approvals that the workflow noted on a commit.
fn approvals_on_github(workspace: &Workspace, commit: Oid) -> Vec<ReviewSummary> {
    let Some(note) = workspace.repo.note(commit) else {
        return Vec::new();
    };
    match yaml::parse(&note, NOTE_BYTES) {
        Ok(noted) => ReviewSummary::on_github(noted),
        Err(problem) => {
            let notice = format!("skipped: the note on {commit} cannot be read: {problem}");
            workspace.events().notice(notice);
            Vec::new()
        }
    }
}

/// The tasks that changed one of `paths`, and those that are `named` by a commit.
fn suspects(
    workspace: &Workspace,
    paths: &BTreeSet<&String>,
    named: &BTreeSet<TaskId>,
) -> Result<Vec<Suspect>> {
    let repo = &workspace.repo;
    let places = places(repo, named)?;
    let mut suspects = Vec::new();
    for (digest, place) in ledger::digests(repo, &places)?.into_iter().zip(places) {
        let digest = match digest {
            Ok(digest) => digest,
            Err(error) => {
                workspace.events().notice(format!("skipped: {error}"));
                continue;
            }
        };
        let changed_it = digest.changed_files.iter().any(|path| paths.contains(path));
        if (changed_it || named.contains(&digest.id))
            && let (intent, Some(evidence)) = ledger::load_folder(repo, place.folder, &place.id)?
        {
            suspects.push(Suspect {
                place,
                intent,
                evidence,
            });
        }
    }
    for id in named {
        if !suspects.iter().any(|suspect| suspect.place.id == *id) {
            let notice = format!("a commit names the task {id}, whose evidence this clone lacks");
            workspace.events().notice(notice);
        }
    }
    Ok(suspects)
}

/// Where each task is that the checkout knows of, or that is `named`.
fn places(repo: &Repo, named: &BTreeSet<TaskId>) -> Result<Vec<Place>> {
    let head = ("HEAD".into(), audit::commit(repo, "HEAD")?);
    let mut places = ledger::places(repo, &head, "")?;
    // A backport brings the code without its record.
    for id in named {
        if !places.iter().any(|place| place.id == *id) {
            let on_main = ledger::places(repo, &audit::main_branch(repo)?, id.as_str())?;
            places.extend(on_main.into_iter().find(|place| place.id == *id));
        }
    }
    Ok(places)
}

/// Whether the commit is the task's: by its trailer, as a squash that holds the record, or by its
/// mark.
fn brought(repo: &Repo, commit: &Commit, intent: &Intent, evidence: &Evidence) -> Result<bool> {
    let path = intent.id.evidence_path();
    let Some(&parent) = commit.parents.first() else {
        return Ok(false);
    };
    let own = repo.entry(commit.id, &path)?;
    let adds_record = own.is_some() && repo.entry(parent, &path)?.is_none();
    if commit.names_task(&intent.id) || adds_record {
        return Ok(true);
    }
    if !evidence.commit_marks.contains(&commit.mark()) {
        return Ok(false);
    }
    // A script's commits can share a second with those just before the task or after its evidence.
    let base = evidence.base.as_deref().and_then(crate::git::id);
    let is_later = own.is_some()
        && ledger::load(repo, commit.id, &intent.id)
            .is_ok_and(|(_, then)| then.as_ref() == Some(evidence));
    Ok(!is_later && !base.is_some_and(|base| repo.reaches(base, commit.id)))
}
