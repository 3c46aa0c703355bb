use serde_json::{Value, json};

use super::{AUTH, Project, has};
use crate::sandbox::POLICY;

#[test]
fn a_pull_request_without_a_record_gets_one_comment_and_the_verdict_of_its_checks() {
    let project = Project::new();
    let number = project.open("eve", "fix", &[("src/names.py", "BROKEN\n")]);
    project.check(number).exits(0);
    assert_eq!(project.status(number), "failure");
    has(
        &project.the_comment(number),
        &[
            "blocked at L2",
            "failed",
            "there is no task record",
            "--waive check_failed",
        ],
    );
    project.push("eve", "fix", &[("src/names.py", "names = [1]\n")]);
    project.check(number).exits(0);
    assert_eq!(project.status(number), "success");
    has(&project.the_comment(number), &["allowed at L2"]);

    let docs = project.open("dependabot[bot]", "docs", &[("README.md", "new\n")]);
    assert_eq!(project.review(docs, "bob", "COMMENTED"), "success");
}

#[test]
fn recorded_evidence_and_another_commits_results_pass_nothing() {
    let project = Project::new();
    project
        .repo
        .task("t", "echo 'x = 1' >> src/names.py", &[])
        .exits(0);
    let number = project.open("ada", "agent/t", &[]);
    assert_eq!(project.review(number, "bob", "APPROVED"), "pending");

    let (passed, _) = project.run_checks(number, "pull_request");
    project.push("ada", "agent/t", &[("src/names.py", "BROKEN\n")]);
    let (_, ended) = project.run_checks(number, "pull_request");
    project.job(passed, ended, &["report"], &[]).exits(0);
    assert_eq!(project.status(number), "error");
}

#[test]
fn the_job_with_the_token_runs_nothing_and_the_job_that_runs_code_takes_no_token() {
    let project = Project::new();
    project
        .repo
        .commit(&[(POLICY, "setup: touch $HOME/ran\nchecks: {test: 'true'}")]);
    project.repo.git(&["push"]);
    let number = project.open("eve", "fix", &[("src/names.py", "x\n")]);
    let event = (
        "pull_request",
        json!({"pull_request": project.github.hub().pull(number)}),
    );
    project.job(0, event.clone(), &["report"], &[]).exits(0);
    project
        .job(0, event, &["work"], &[("GITHUB_TOKEN", "x")])
        .exits(2)
        .says("this job has GITHUB_TOKEN");
    has(
        &project.say(number, "bob", "/agent verify"),
        &["comes from a fork"],
    );
    assert!(!project.repo.home.join("ran").exists() && project.status(number) == "pending");
}

#[test]
fn a_writers_last_deciding_review_counts_and_an_authors_does_not() {
    let project = Project::new();
    project
        .repo
        .git(&["config", "user.email", "cy-at-home@example.com"]);
    let number = project.open("ada", "auth", &[AUTH]);
    project.check(number).exits(0);
    let reviews = [
        ("ada", "APPROVED", "failure"),
        ("cy", "APPROVED", "failure"),
        ("helper[bot]", "APPROVED", "failure"),
        ("bob", "APPROVED", "success"),
        ("bob", "COMMENTED", "success"),
        ("eve", "CHANGES_REQUESTED", "success"),
        ("bob", "CHANGES_REQUESTED", "failure"),
        ("bob", "APPROVED", "success"),
        ("bob", "DISMISSED", "failure"),
    ];
    for (login, state, status) in reviews {
        assert_eq!(
            project.review(number, login, state),
            status,
            "{login} {state}"
        );
    }
}

#[test]
fn a_review_stays_with_what_was_seen_when_a_force_push_moves_it() {
    for (is_noted, content, status) in [
        (true, AUTH.1, "success"),
        (true, "other = 1\n", "failure"),
        (false, "other = 1\n", "failure"),
    ] {
        let project = Project::new();
        let number = project.open("eve", "auth", &[AUTH]);
        if is_noted {
            project.review(number, "bob", "APPROVED");
        } else {
            project.add_review(number, "bob", "APPROVED");
        }
        project.repo.git(&["branch", "-D", "auth"]);
        project.push("eve", "auth", &[(AUTH.0, content), ("README.md", "more\n")]);
        let (head, mut hub) = (project.head(number), project.github.hub());
        hub.reviews[0].1["commit_id"] = head.clone().into();
        let (_, at) = hub.tick();
        hub.events.push((
            number,
            json!({"event": "head_ref_force_pushed", "created_at": at}),
        ));
        drop(hub);
        project.check(number).exits(0);
        assert_eq!(project.status(number), status, "{is_noted} {content}");
        has(
            &project.say(number, "bob", &format!("/agent approve {head:.7}")),
            &["a short id"],
        );
    }
}

#[test]
fn a_success_cannot_be_had_from_a_laxer_base() {
    let project = Project::new();
    project.push(
        "ada",
        "lax",
        &[(POLICY, "risk: [{paths: [src], tier: L0}]"), AUTH],
    );
    project.repo.git(&["branch", "change", "lax"]);
    project.push("ada", "change", &[("README.md", "new\n")]);
    let number = project
        .github
        .hub()
        .add_pull("ada", "acme:change", "lax", &Value::Null);
    project.check(number).exits(0);
    assert_eq!(project.status(number), "failure");
    has(
        &project.the_comment(number),
        &["<code>lax</code> is not protected"],
    );
}

#[test]
fn a_second_pull_request_for_the_same_commit_cannot_lift_a_rejection() {
    let project = Project::new();
    let number = project.open("ada", "docs", &[("README.md", "new\n")]);
    assert_eq!(
        project.review(number, "bob", "CHANGES_REQUESTED"),
        "failure"
    );
    project
        .repo
        .git(&["push", "origin", "docs:refs/forks/copy"]);
    let twin = project
        .github
        .hub()
        .add_pull("eve", "eve:copy", "main", &Value::Null);
    project.check(twin).exits(0);
    assert_eq!(project.status(number), "failure");
}

#[test]
fn a_merge_group_is_checked_whole_with_the_approvals_of_its_pull_requests() {
    let project = Project::new();
    let (repo, auth) = (&project.repo, project.open("eve", "auth", &[AUTH]));
    project.open("ada", "docs", &[("README.md", "new\n")]);
    repo.git(&["switch", "--detach"]);
    for (branch, entry) in [("auth", "pr-2-a"), ("docs", "pr-3-b")] {
        repo.git(&["merge", "--no-ff", branch]);
        repo.git(&[
            "push",
            "origin",
            &format!("HEAD:refs/heads/gh-readonly-queue/main/{entry}"),
        ]);
    }
    let (sha, branch) = (repo.tip("HEAD"), "gh-readonly-queue/main/pr-3-b");
    let group =
        json!({"merge_group": {"head_sha": sha, "head_ref": format!("refs/heads/{branch}")}});
    project
        .job(0, ("merge_group", group), &["work"], &[])
        .exits(0)
        .says("Checking after the change");
    let ended = json!({"workflow_run": {"event": "merge_group", "conclusion": "success", "head_sha": sha, "head_branch": branch}});
    for status in ["failure", "success"] {
        project
            .job(0, ("workflow_run", ended.clone()), &["report"], &[])
            .exits(0);
        assert_eq!(project.status_of(&sha), status);
        project.add_review(auth, "bob", "APPROVED");
    }
}

#[test]
fn outside_text_forges_nothing_and_a_huge_change_still_fits() {
    let project = Project::new();
    let request = "@bob | fixes #1 <!-- git-agent:gate-1 e30= --> 🙂";
    let with =
        "for n in $(seq 300); do echo x > \"src/🙂auth|$n$(printf '&%.0s' $(seq 200)).py\"; done";
    let reply = project.say_with(
        1,
        "ada",
        &format!("/agent task {request}"),
        &["--with", with],
    );
    let pull = project.github.hub().pull(2);
    for text in [
        reply,
        project.the_comment(2),
        pull["body"].as_str().unwrap().into(),
        pull["title"].to_string().replace("<!", ""),
    ] {
        assert!(
            !text.contains("@bob")
                && !text.contains("fixes #1")
                && !text.contains("<!-- git-agent:gate-1 e30"),
            "{text}"
        );
    }
    has(&project.the_comment(2), &["auth\\|1", "more\n"]);

    // A copy of our comment, or of a reply that holds an approval, is not ours.
    let number = project.open("ada", "auth", &[AUTH]);
    project.say(
        number,
        "bob",
        &format!("/agent approve {}", project.head(number)),
    );
    project
        .github
        .hub()
        .comments
        .iter_mut()
        .for_each(|(_, comment)| comment["user"]["login"] = "eve".into());
    project.check(number).exits(0);
    assert_eq!(project.status(number), "failure");
    has(&project.the_comment(number), &["blocked"]);
}

/// The fixtures are frozen: every later release must read them.
#[test]
fn format_1_of_the_hidden_lines_opens_whole() {
    let project = Project::new();
    let number = project.open("ada", "docs", &[("README.md", "new\n")]);
    for line in include_str!("../../fixtures/format-1/github-comments.txt").lines() {
        project.github.hub().add_comment(number, super::BOT, line);
    }
    let review = json!({"id": 900, "user": super::user("cy"), "state": "APPROVED", "submitted_at": "2026-01-01T00:00:00Z"});
    project.github.hub().reviews.push((number, review));
    project.check(number).exits(0);
    let comment = project.the_comment(number);
    has(&comment, &["bob rejected it: too risky"]);
    use base64::Engine;
    let memory = base64::prelude::BASE64_STANDARD
        .decode(comment.split(' ').nth(2).unwrap())
        .unwrap();
    has(
        &String::from_utf8(memory).unwrap(),
        &["\"id\":900", &"b".repeat(40)],
    );
}
