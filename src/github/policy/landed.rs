//! Notes on a merged pull request's commits who approved it, so that a clone can tell.

use std::collections::btree_map::{BTreeMap, Entry};

use crate::error::Result;
use crate::gate::{Facts, Reviews};
use crate::git::Oid;
use crate::github::Job;
use crate::github::api::Pull;
use crate::github::comments::thread::Thread;
use crate::record::{FORMAT, PullApproval, PullApprovals};
use crate::yaml;

/// Each costs a call. A merge queue lands fewer at once.
const MOST_COMMITS: usize = 100;
/// No pull request or issue has this number.
const TURN: u64 = 0;

/// The approvals on GitHub that count, and that are about any file as it is now.
pub fn approved(pull: &Pull, facts: &Facts) -> Option<PullApprovals> {
    let mut counting = Reviews::of(facts).approvals;
    counting.retain(|it| {
        it.on_github
            && facts
                .files
                .iter()
                .any(|file| it.statement.files.contains(&file.change))
    });
    let approvals = counting.iter().map(|it| PullApproval {
        reviewer: it.reviewer().into(),
        created_at: it.statement.created_at,
        waives: it.statement.waives.clone(),
    });
    (!counting.is_empty()).then(|| PullApprovals {
        format: FORMAT,
        pull_request: pull.number,
        head: pull.head.sha.clone(),
        approvals: approvals.collect(),
    })
}

/// For what a push has added to `branch`.
pub fn note_approvals(job: &Job, branch: &str, before: Oid, after: Oid) -> Result<()> {
    let repo = &job.workspace.repo;
    let (mut notes, mut known, mut tip) = (Vec::new(), BTreeMap::new(), after);
    for _ in 0..MOST_COMMITS {
        let parent = repo.commit(tip)?.parents.first().copied();
        let Some(parent) = parent.filter(|_| !repo.reaches(before, tip)) else {
            break;
        };
        let mut pulls = job.api.pulls_with(&tip.to_string())?.into_iter();
        if let Some(pull) =
            pulls.find(|pull| pull.merged_at.is_some() && pull.base.branch == branch)
        {
            if let Entry::Vacant(place) = known.entry(pull.number) {
                let approved = Thread::load(job, pull.number)?.memory().approved;
                let approved = approved.filter(|approved| approved.head == pull.head.sha);
                place.insert(approved.as_ref().map(yaml::write).transpose()?);
            }
            if let Some(note) = &known[&pull.number] {
                notes.extend(
                    repo.commits(tip, &[parent])?
                        .iter()
                        .map(|commit| (commit.id, note.clone())),
                );
            }
        }
        tip = parent;
    }
    if notes.is_empty() {
        Ok(())
    } else {
        job.in_turn(TURN, || repo.publish_notes(&job.access, &notes))
    }
}
