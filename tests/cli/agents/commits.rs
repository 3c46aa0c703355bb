//! An agent answers for the commits that it makes, and not for those that it brings in.

use serde_json::Value;

use super::{BREAK, SKIP, reason};
use crate::sandbox::Sandbox;

/// A teammate breaks `double` and pushes, after the prompt and under the user's own name.
fn teammate_pushes(repo: &Sandbox) {
    repo.shell(&format!(
        "git clone -q ../origin.git ../mate && cd ../mate && {BREAK} && git commit -qam Theirs && git push -q"
    ));
}

fn with_origin() -> Sandbox {
    let repo = Sandbox::with_agents();
    repo.shell(
        "git init -q --bare -b main ../origin.git && git remote add origin ../origin.git && git push -qu origin main",
    );
    repo
}

#[track_caller]
fn answers_only_for_the_skip(reply: Value, script: &str) {
    let why = reason(reply);
    assert!(
        why.contains("now skipped") && !why.contains("test_double"),
        "{script}: {why}"
    );
}

#[test]
fn its_own_commit_is_checked_and_a_pulled_one_is_not_however_they_meet() {
    let own = format!("{SKIP} && GIT_COMMITTER_DATE=2020-01-01T00:00 git commit -qam Own");
    for script in [
        format!("git pull -q && {own}"),
        format!("git pull -q && {own} && git push -q"),
        format!("{own} && git pull -q --rebase"),
        format!("{own} && git pull -q --no-rebase --no-edit ../origin.git main"),
        format!("git fetch -q && git switch -qc work origin/main && {own}"),
    ] {
        let repo = with_origin();
        let chat = repo.chat("one");
        chat.prompt("bring us up to date, and mend half");
        teammate_pushes(&repo);
        chat.runs(&script);
        answers_only_for_the_skip(chat.stop(), &script);
    }
}

#[test]
fn a_pushed_commit_stays_the_agents_when_someone_builds_on_it() {
    let repo = with_origin();
    repo.prompt("mend half");
    repo.shell(&format!("{SKIP} && git commit -qam Own && git push -q"));
    teammate_pushes(&repo);
    repo.git(&["pull"]);
    answers_only_for_the_skip(repo.stop(), "");
}

#[test]
fn the_persons_commits_stay_theirs_when_the_agent_rewrites_or_merges_them() {
    for script in [
        "git commit -qa --amend --no-edit",
        "git reset -q --soft HEAD~ && git commit -qam Both",
        "git commit -qam Own && git rebase -q other",
        "git switch -q other && git merge -q --no-edit theirs",
    ] {
        let repo = Sandbox::with_agents();
        repo.shell(&format!(
            "git switch -qc other && echo Other > notes.md && git add . && git commit -qm Other && \
             git switch -qc theirs main && {BREAK} && git commit -qam Theirs"
        ));
        let chat = repo.chat("one");
        chat.prompt("mend half");
        chat.runs(&format!("{SKIP} && {script}"));
        answers_only_for_the_skip(chat.stop(), script);
    }
}

#[test]
fn a_merge_that_stops_half_way_brings_no_blame() {
    for end in ["git commit -q --no-edit", "git merge --abort"] {
        let repo = with_origin();
        let chat = repo.chat("one");
        chat.prompt("merge their work");
        teammate_pushes(&repo);
        chat.runs("git pull -q --no-rebase --no-ff --no-commit");
        chat.runs(end);
        assert_eq!(chat.stop(), Value::Null, "{end}");
    }
}

#[test]
fn what_a_subagent_commits_in_its_own_worktree_is_the_agents_once_it_is_merged() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("have a subagent mend half");
    repo.shell(&format!(
        "git worktree add -q ../aside && cd ../aside && {SKIP} && git commit -qam Skip"
    ));
    chat.runs("git merge -q aside");
    answers_only_for_the_skip(chat.stop(), "");
}

#[test]
fn a_look_at_another_branch_loses_none_of_the_agents_work() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("mend half");
    chat.runs(&format!(
        "git switch -qc work && {SKIP} && git commit -qam Skip"
    ));
    chat.runs("git switch -q main");
    chat.runs("git switch -q work");
    answers_only_for_the_skip(chat.stop(), "");
}
