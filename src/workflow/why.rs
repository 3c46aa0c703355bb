//! From a line of code to the task that brought it.

use std::collections::BTreeMap;
use std::path::Path;

use super::Workspace;
use crate::audit;
use crate::error::{Error, Result};
use crate::git::{Commit, Oid, Repo};
use crate::ledger::{self, Place};
use crate::record::{Evidence, Intent, TaskId};
use crate::report::{Attribution, Lines, Opined, Why};

/// Without `line`, for every line of the file.
pub fn why(workspace: &Workspace, file: &Path, line: Option<usize>) -> Result<Why> {
    let (repo, path) = (&workspace.repo, workspace.repository_path(file)?);
    let blamed = repo.blame(&path, line)?;
    let head = audit::commit(repo, "HEAD")?;
    let places = ledger::places(repo, &("HEAD".into(), head), "")?;
    let mut candidates = Vec::new();
    for (digest, place) in ledger::digests(repo, &places)?.into_iter().zip(&places) {
        match digest {
            Ok(digest) if blamed.iter().any(|run| digest.changed_files.contains(&run.path)) => {
                let (intent, evidence) = ledger::load_folder(repo, place.folder, &place.id)?;
                candidates.extend(evidence.map(|evidence| (place, intent, evidence)));
            }
            Ok(_) => {}
            Err(error) => workspace.events().notice(format!("skipped: {error}")),
        }
    }

    let (mut tasks, mut others) = (BTreeMap::<TaskId, Attribution>::new(), Vec::new());
    for run in blamed {
        let commit = run.commit.map(|id| repo.commit(id)).transpose()?;
        if line.is_some()
            && repo.is_shallow()
            && commit.as_ref().is_some_and(|commit| commit.parents.is_empty())
        {
            return Err(Error::failure("this shallow clone lacks the commit that last changed the line")
                .hint("git fetch --unshallow"));
        }
        let lines = Lines::new(run.first, run.last, commit.as_ref());
        let mut is_explained = false;
        for (place, intent, evidence) in &candidates {
            let Some(commit) = commit.as_ref().filter(|_| evidence.changed_files.contains(&run.path)) else {
                continue;
            };
            if brought(repo, commit, intent, evidence)? {
                is_explained = true;
                if !tasks.contains_key(&place.id) {
                    let reviews = reviews(repo, place, commit.id)?;
                    tasks.insert(
                        place.id.clone(),
                        Attribution::new(intent.clone(), evidence.clone(), reviews),
                    );
                }
                tasks.entry(place.id.clone()).and_modify(|task| task.lines.push(lines.clone()));
            }
        }
        others.extend((!is_explained).then_some(lines));
    }
    let mut tasks: Vec<_> = tasks.into_values().collect();
    tasks.sort_by_key(|task| task.lines.first().map(|lines| lines.first));
    Ok(Why { path, line, tasks, others })
}

/// Whether the commit is the task's: by its trailer, as a squash that holds the record, or by its mark.
fn brought(repo: &Repo, commit: &Commit, intent: &Intent, evidence: &Evidence) -> Result<bool> {
    let path = intent.id.evidence_path();
    let Some(&parent) = commit.parents.first() else { return Ok(false) };
    let own = repo.entry(commit.id, &path)?;
    if commit.names_task(&intent.id) || own.is_some() && own != repo.entry(parent, &path)? {
        return Ok(true);
    }
    if !evidence.commit_marks.contains(&commit.mark()) {
        return Ok(false);
    }
    // A script's commits can share a second with those just before the task or after its evidence.
    let base = evidence.base.as_ref().and_then(|base| base.parse().ok());
    let is_later = own.is_some()
        && ledger::load(repo, commit.id, &intent.id).is_ok_and(|(_, then)| then.as_ref() == Some(evidence));
    Ok(!is_later && !base.is_some_and(|base| repo.reaches(base, commit.id)))
}

/// Signatures are checked against the reviewers as they were listed before `commit`.
fn reviews(repo: &Repo, place: &Place, commit: Oid) -> Result<Vec<Opined>> {
    let rules = repo.commit(commit)?.parents.first().copied().unwrap_or(commit);
    Ok(audit::statements(repo, place.tip, &place.id, rules)?.iter().map(Opined::new).collect())
}
