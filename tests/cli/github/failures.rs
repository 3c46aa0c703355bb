use super::stand_in::Fault;
use super::{AUTH, Project, has};
use crate::sandbox::POLICY;

const FIX: (&str, &str) = ("src/names.py", "names = [1]\n");

fn down() -> Fault {
    Fault::Refuse(503, &[])
}

#[test]
fn a_failure_that_lasts_takes_a_success_away_and_one_that_passes_is_waited_out() {
    let project = Project::new();
    project
        .repo
        .git(&["config", "--global", "agent.githubTimeout", "3"]);
    let number = project.open("ada", "fix", &[FIX]);
    let (run, ended) = project.run_checks(number, "pull_request");
    let exhausted = &[
        ("x-ratelimit-remaining", "0"),
        ("x-ratelimit-reset", "99999999999"),
    ];
    let cases = [
        (
            vec![Fault::Refuse(403, &[("retry-after", "1")]), down()],
            0,
            "Allowed",
        ),
        (vec![down(), down(), down()], 4, "with 503"),
        (vec![Fault::Hang], 0, "Allowed"),
        (
            vec![Fault::Refuse(403, exhausted)],
            4,
            "the rate limit ends in",
        ),
    ];
    for (faults, code, words) in cases {
        project.github.hub().faults = faults
            .into_iter()
            .map(|fault| ("GET", "/reviews", fault))
            .collect();
        project
            .job(run, ended.clone(), &["report"], &[])
            .exits(code)
            .says(words);
        assert_eq!(
            project.status(number),
            if code == 0 { "success" } else { "error" }
        );
        project.the_comment(number);
    }
}

#[test]
fn a_lost_answer_makes_no_second_comment_or_pull_request() {
    let project = Project::new();
    project.github.hub().faults = vec![
        ("POST", "/pulls", Fault::Lose),
        ("POST", "gate-1", Fault::Lose),
        ("POST", "reply-1", Fault::Lose),
    ];
    project.say_with(
        1,
        "ada",
        "/agent task add x",
        &["--with", "echo x >> src/names.py"],
    );
    assert_eq!(
        (project.ours(2, "").len(), project.status(2)),
        (1, "success".into())
    );
    assert_eq!(project.github.hub().pulls.len(), 1);
}

#[test]
fn without_its_comment_a_status_is_no_success() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[FIX]);
    project.github.hub().faults = vec![("POST", "gate-1", down())];
    project.check(number).exits(4);
    assert!(project.status(number) == "error" && project.ours(number, "").is_empty());
}

#[test]
fn a_report_that_failed_after_its_reply_posts_the_verdict_when_it_runs_again() {
    let project = Project::new();
    let (event, run) = (
        project.comment(1, "ada", "/agent task add x"),
        std::cell::Cell::new(0),
    );
    project.github.hub().faults = vec![("POST", "gate-1", down())];
    project
        .deliver(&event, &["--with", "echo x >> src/names.py"], |own| {
            run.set(own)
        })
        .exits(4);
    assert_eq!(project.status(2), "error");
    project.job(run.get(), event, &["report"], &[]).exits(0);
    assert_eq!(
        (project.status(2), project.ours(1, "").len()),
        ("success".into(), 1)
    );
}

#[test]
fn a_push_in_mid_run_leaves_the_status_pending() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[FIX]);
    let (old, repo) = (project.head(number), project.repo.at("my project"));
    repo.commit_on("fix", &[AUTH]);
    project.github.hub().faults = vec![(
        "POST",
        "gate-1",
        Fault::Meanwhile(Box::new(move || drop(repo.git(&["push", "origin", "fix"])))),
    )];
    project.check(number).exits(0);
    assert_eq!(
        [project.status_of(&old), project.status(number)],
        ["pending", "none"]
    );
}

#[test]
fn runs_at_the_same_time_lose_neither_the_checks_nor_the_review() {
    let project = Project::new();
    let number = project.open("eve", "auth", &[AUTH]);
    project.add_review(number, "bob", "APPROVED");
    let runs = ["pull_request", "pull_request_review", "pull_request_review"]
        .map(|cause| project.run_checks(number, cause));
    std::thread::scope(|scope| {
        for (run, ended) in &runs {
            scope.spawn(|| project.job(*run, ended.clone(), &["report"], &[]).exits(0));
        }
    });
    assert_eq!(project.status(number), "success");
    project.the_comment(number);
}

#[test]
fn a_broken_policy_a_wrong_account_and_a_wrong_event_are_explained() {
    let project = Project::new();
    let number = project.open("ada", "fix", &[FIX]);
    let (run, ended) = project.run_checks(number, "pull_request");
    project
        .job(run, ended.clone(), &["report", "--login", "app[bot]"], &[])
        .exits(2)
        .says("--login 'github-actions[bot]'");
    assert!(project.ours(number, "").is_empty());
    project
        .job(run, ("push", ended.1.clone()), &["report"], &[])
        .exits(2)
        .says("cannot handle this push event");
    project
        .job(run, ended, &["report"], &[("GITHUB_TOKEN", "old")])
        .exits(4)
        .says("wrong or has expired");

    project.repo.commit(&[(POLICY, "cheks: {}")]);
    project.repo.git(&["push"]);
    project.check(number).exits(2);
    assert_eq!(project.status(number), "error");
    has(
        &project.the_comment(number),
        &["cannot judge", "did you mean"],
    );
}
