//! The status stays true when the base moves or changes.

use serde_json::json;

use super::stand_in::Fault;
use super::{AUTH, Project, has};
use crate::sandbox::POLICY;

const NAMES: (&str, &str) = ("src/names.py", "names = [1]\n");

fn passing(project: &Project, branch: &str, file: (&str, &str)) -> u64 {
    let number = project.open("ada", branch, &[file]);
    project.check(number).exits(0);
    assert_eq!(project.review(number, "bob", "APPROVED"), "success");
    number
}

#[test]
fn only_the_pull_requests_that_a_push_could_alter_are_judged_again() {
    let project = Project::new();
    let (auth, names) = (
        passing(&project, "auth", AUTH),
        passing(&project, "names", NAMES),
    );
    project
        .repo
        .commit(&[("src/auth.py", "import os\nallow = False\n")]);
    let judged = project.push_main().json();
    assert_eq!(judged["statuses"].as_array().unwrap().len(), 1);
    assert_eq!(
        [auth, names].map(|number| project.status(number)),
        ["failure", "success"]
    );
    has(&project.the_comment(auth), &["bring the branch up to date"]);
}

#[test]
fn a_new_policy_needs_new_checks_and_the_push_runs_none() {
    let project = Project::new();
    let number = passing(&project, "names", NAMES);
    let (old_run, old_end) = project.run_checks(number, "pull_request");
    project.repo.commit(&[(
        POLICY,
        "setup: touch $HOME/ran\nchecks: {test: '! grep -q 1 src/names.py'}",
    )]);
    project.push_main().says("the checks must run again");
    assert!(project.status(number) == "pending" && !project.repo.home.join("ran").exists());
    project
        .job(old_run, old_end, &["report"], &[])
        .exits(0)
        .says("close and reopen");
    assert_eq!(project.status(number), "pending");
    project.check(number).exits(0);
    assert_eq!(project.status(number), "failure");
}

#[test]
fn results_do_not_outlive_the_base_that_they_were_compared_with() {
    let project = Project::new();
    project.repo.commit(&[("src/more.py", "more = 1\n")]);
    project.push_main();
    let number = passing(&project, "names", NAMES);
    project.repo.git(&["reset", "--hard", "HEAD~"]);
    project.push_main().says("close and reopen");
    assert_eq!(project.status(number), "pending");
}

#[test]
fn a_pull_request_that_cannot_be_judged_does_not_spare_the_others() {
    let project = Project::new();
    let numbers = [
        passing(&project, "auth", AUTH),
        passing(&project, "names", NAMES),
    ];
    let before = project.repo.tip("main");
    project.repo.commit(&[(POLICY, "checks: {test: 'true'}")]);
    project.repo.git(&["push"]);
    project.github.hub().faults = vec![("GET", "pulls/2", Fault::Refuse(422, &[]))];
    let push =
        json!({"ref": "refs/heads/main", "before": before, "after": project.repo.tip("main")});
    project.job(0, ("push", push), &["report"], &[]).exits(4);
    assert_eq!(numbers.map(|number| project.status(number)), ["pending"; 2]);
    has(&project.the_comment(numbers[1]), &["The base has changed"]);
}

#[test]
fn one_branch_into_two_bases_passes_once_it_is_checked_against_each() {
    let project = Project::new();
    let policy = project.repo.read(POLICY) + "protected: [main, stable]\n";
    project.repo.commit(&[(POLICY, &policy)]);
    project.repo.git(&["push"]);
    project.push(
        "ada",
        "stable",
        &[(POLICY, &(policy + "limits: {rounds: 1}\n"))],
    );
    let number = project.open("ada", "names", &[NAMES]);
    let twin = project
        .github
        .hub()
        .add_pull("ada", "acme:names", "stable", &json!(null));
    for (number, status) in [(number, "pending"), (twin, "success"), (number, "success")] {
        project.check(number).exits(0);
        assert_eq!(project.status(number), status);
    }
}

#[test]
fn a_base_that_github_changed_by_itself_unsettles_an_earlier_review() {
    let project = Project::new();
    let number = project.open("ada", "auth", &[AUTH]);
    project.add_review(number, "bob", "APPROVED");
    let (_, at) = project.github.hub().tick();
    project.github.hub().events.push((
        number,
        json!({"event": "automatic_base_change_succeeded", "created_at": at}),
    ));
    project.check(number).exits(0);
    has(
        &project.the_comment(number),
        &["blocked", "what they saw is not known"],
    );
}
