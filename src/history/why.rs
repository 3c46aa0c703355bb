//! From a line of code to the task that brought it.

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

/// Without `line`, for every line of the file.
pub fn why(workspace: &Workspace, file: &Path, line: Option<usize>) -> Result<Why> {
    let (repo, path) = (&workspace.repo, workspace.repository_path(file)?);
    let blamed = repo.blame(&path, line)?;
    let commits = blamed
        .iter()
        .map(|run| run.commit.map(|id| repo.commit(id)).transpose());
    let commits = commits.collect::<Result<Vec<_>>>()?;
    if repo.is_shallow()
        && commits
            .iter()
            .flatten()
            .any(|commit| commit.parents.is_empty())
    {
        return Err(
            Error::failure("this shallow clone lacks a commit that the answer needs")
                .hint("git fetch --unshallow"),
        );
    }
    let named = commits.iter().flatten().flat_map(Commit::tasks).collect();
    let candidates = candidates(
        workspace,
        &blamed.iter().map(|run| &run.path).collect(),
        &named,
    )?;

    let (mut tasks, mut others) = (BTreeMap::<TaskId, Attribution>::new(), Vec::new());
    let mut is_all_noted = true;
    for (run, commit) in blamed.iter().zip(&commits) {
        let approvals = commit
            .as_ref()
            .map(|commit| approvals(workspace, commit.id))
            .unwrap_or_default();
        is_all_noted &= commit.is_none() || !approvals.is_empty();
        let lines = Lines::new(run.first, run.last, commit.as_ref(), approvals);
        let Some(commit) = commit else {
            others.push(lines);
            continue;
        };
        let mut is_explained = false;
        for (place, intent, evidence) in &candidates {
            // A squash names each of its tasks. A lone trailer holds even if the file has another name by now.
            let is_its_own = commit.tasks().eq([intent.id.clone()]);
            if is_its_own
                || evidence.changed_files.contains(&run.path)
                    && brought(repo, commit, intent, evidence)?
            {
                is_explained = true;
                if !tasks.contains_key(&place.id) {
                    let reviews = reviews(repo, place, commit.id)?;
                    tasks.insert(
                        place.id.clone(),
                        Attribution::new(intent.clone(), evidence.clone(), reviews),
                    );
                }
                tasks
                    .entry(place.id.clone())
                    .and_modify(|task| task.add(lines.clone()));
            }
        }
        others.extend((!is_explained).then_some(lines));
    }
    for id in named
        .iter()
        .filter(|id| !candidates.iter().any(|(place, ..)| place.id == **id))
    {
        workspace.events().notice(format!(
            "a commit names the task {id}, whose evidence this clone lacks"
        ));
    }
    let mut tasks: Vec<_> = tasks.into_values().collect();
    tasks.sort_by_key(|task| task.lines.first().map(|lines| lines.first));
    let uses_github = repo
        .entry(audit::commit(repo, "HEAD")?, GITHUB_WORKFLOW)?
        .is_some();
    let unknown = (uses_github && !is_all_noted).then(|| {
        let what = match repo.has_notes() {
            true => {
                "Where none is named, this clone knows of no approval on GitHub. For the newest"
            }
            false => "This clone cannot tell who approved on GitHub. For what has been noted",
        };
        format!("{what}: git fetch origin {NOTES}:{NOTES}")
    });
    Ok(Why {
        path,
        line,
        tasks,
        others,
        unknown,
    })
}

fn approvals(workspace: &Workspace, commit: Oid) -> Vec<ReviewSummary> {
    let Some(note) = workspace.repo.note(commit) else {
        return Vec::new();
    };
    yaml::parse(&note, 1 << 20)
        .map(ReviewSummary::on_github)
        .unwrap_or_else(|problem| {
            workspace.events().notice(format!(
                "skipped: the note on {commit} cannot be read: {problem}"
            ));
            Vec::new()
        })
}

/// The tasks that changed one of `paths`, and those that are `named`.
fn candidates(
    workspace: &Workspace,
    paths: &BTreeSet<&String>,
    named: &BTreeSet<TaskId>,
) -> Result<Vec<(Place, Intent, Evidence)>> {
    let repo = &workspace.repo;
    let mut places = ledger::places(repo, &("HEAD".into(), audit::commit(repo, "HEAD")?), "")?;
    // A backport brings the code without its record.
    for id in named {
        if !places.iter().any(|place| place.id == *id) {
            places.extend(
                ledger::places(repo, &audit::main_branch(repo)?, id.as_str())?
                    .into_iter()
                    .find(|place| place.id == *id),
            );
        }
    }
    let mut candidates = Vec::new();
    for (digest, place) in ledger::digests(repo, &places)?.into_iter().zip(places) {
        match digest {
            Ok(digest)
                if named.contains(&digest.id)
                    || digest.changed_files.iter().any(|path| paths.contains(path)) =>
            {
                let (intent, evidence) = ledger::load_folder(repo, place.folder, &place.id)?;
                candidates.extend(evidence.map(|evidence| (place, intent, evidence)));
            }
            Ok(_) => {}
            Err(error) => workspace.events().notice(format!("skipped: {error}")),
        }
    }
    Ok(candidates)
}

/// Whether the commit is the task's: by its trailer, as a squash that holds the record, or by its mark.
fn brought(repo: &Repo, commit: &Commit, intent: &Intent, evidence: &Evidence) -> Result<bool> {
    let path = intent.id.evidence_path();
    let Some(&parent) = commit.parents.first() else {
        return Ok(false);
    };
    let own = repo.entry(commit.id, &path)?;
    if commit.names_task(&intent.id) || own.is_some() && repo.entry(parent, &path)?.is_none() {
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

/// Signatures are checked against the reviewers as they were listed before `commit`.
fn reviews(repo: &Repo, place: &Place, commit: Oid) -> Result<Vec<ReviewSummary>> {
    let rules = repo
        .commit(commit)?
        .parents
        .first()
        .copied()
        .unwrap_or(commit);
    Ok(audit::statements(repo, place.tip, &place.id, rules)?
        .iter()
        .map(ReviewSummary::new)
        .collect())
}
