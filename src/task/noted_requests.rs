//! Makes a branch's intent of what the user asked another coding agent for.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::risk;
use crate::git::Repo;
use crate::ledger::NotedRequest;
use crate::record::{Intent, Trigger};
use crate::text;

/// The requests that were made on the branch, or on the way to it.
pub fn noted_requests(repo: &Repo, subject: &Subject) -> Result<Vec<NotedRequest>> {
    let fork = subject.fork(repo)?;
    let mut found = Vec::new();
    for request in NotedRequest::all(repo) {
        let belongs = match &request.branch {
            Some(name) if !audit::is_protected(repo, name)? => request.branch == subject.branch,
            // People often ask first and branch afterwards. Such a request counts if it was made at a
            // commit that the branch starts from or has.
            _ => repo
                .commit_with_id(&request.head)
                .is_some_and(|head| repo.reaches(head, fork) && repo.reaches(subject.tip, head)),
        };
        if belongs {
            found.push(request);
        }
    }
    Ok(found)
}

/// Adds `requests` to the intent. The first stands in for a request that was only made up from the
/// commits' subjects, and the others become notes.
pub(super) fn add_to_intent(intent: &mut Intent, requests: &[NotedRequest], requester: &str) {
    for request in requests {
        intent.tier = intent.tier.max(risk::request_tier(&request.text));
        let has_request = intent
            .turns
            .iter()
            .any(|turn| turn.trigger == Trigger::Request);
        if has_request {
            intent.add_turn(Trigger::Verify, Some(request.text.clone()));
        } else {
            let made_up = &intent.understanding;
            intent
                .success_criteria
                .retain(|criterion| criterion.text != *made_up);
            intent.request.clone_from(&request.text);
            intent.requester = requester.into();
            intent.understanding = text::shorten(&request.text, 300);
            intent.add_turn(Trigger::Request, None);
        }
    }
}
