//! Makes a branch's intent of what the user asked another coding agent for.

use crate::audit::{self, Subject};
use crate::error::Result;
use crate::gate::risk;
use crate::git::Repo;
use crate::ledger::NotedRequest;
use crate::record::{Intent, Trigger};
use crate::text;

/// Those that were made on the branch, or on the way to it: on a protected branch or none, at a
/// commit that it starts from or has.
pub fn noted_requests(repo: &Repo, subject: &Subject) -> Result<Vec<NotedRequest>> {
    let (fork, mut found) = (subject.fork(repo)?, Vec::new());
    for request in NotedRequest::all(repo) {
        let is_on_the_way = repo
            .commit_with_id(&request.head)
            .is_some_and(|head| repo.reaches(head, fork) && repo.reaches(subject.tip, head));
        let is_shared = request
            .branch
            .as_deref()
            .map_or(Ok(true), |name| audit::is_protected(repo, name))?;
        if if is_shared {
            is_on_the_way
        } else {
            request.branch == subject.branch
        } {
            found.push(request);
        }
    }
    Ok(found)
}

/// The first stands in for a request that was only made up from the commits' subjects. The others
/// become notes.
pub(super) fn take(intent: &mut Intent, requests: &[NotedRequest], requester: &str) {
    for NotedRequest { text: said, .. } in requests {
        intent.tier = intent.tier.max(risk::request_tier(said));
        if intent
            .turns
            .iter()
            .any(|turn| turn.trigger == Trigger::Request)
        {
            intent.add_turn(Trigger::Verify, Some(said.clone()));
        } else {
            (intent.request, intent.requester) = (said.clone(), requester.into());
            intent.understanding = text::shorten(said, 300);
            intent.add_turn(Trigger::Request, None);
        }
    }
}
