//! Work that is not done is never called verified.

use super::*;

fn without_model() -> Options {
    Options {
        model: Some("none".into()),
        ..Options::default()
    }
}

fn assert_unfinished(task: &Summary, reason: &str) {
    assert_eq!(
        task.listed.stop_reason,
        Some(StopReason::Unfinished),
        "{}",
        task.text()
    );
    assert!(codes(task).contains(&Code::Unfinished));
    assert!(
        task.text().contains(&format!("\nNot done: {reason}")),
        "{}",
        task.text()
    );
}

#[test]
fn a_task_that_the_model_gave_up_on_is_unfinished_until_a_review_finds_it_on_course() {
    let mut repo = Fixture::new(&[]);
    let stuck = call(
        "finish",
        json!({"outcome": "stuck", "message": "the docs are elsewhere"}),
    );
    let (task, _) = repo.task("trim in slugify", &[&intent(), &(edit(GOOD) + &stuck)]);
    assert_unfinished(&task, "the model gave up: the docs are elsewhere");
    assert!(
        task.text()
            .contains("\nSo far: 1 file changed on agent/t, with 1 of 1 check passing\n")
    );
    assert_unfinished(
        &verify(&repo.workspace, repo.subject(), without_model()).unwrap(),
        "the model gave up",
    );

    repo.script(&[&review("on_course")]);
    assert!(
        verify(&repo.workspace, repo.subject(), Options::default())
            .unwrap()
            .gate
            .allowed()
    );
}

#[test]
fn a_model_that_repeats_itself_or_only_talks_is_stopped() {
    for reply in [
        call("list", json!({})),
        "All done!".into(),
        format!("{{\"name\": \"edit{CUT_OFF}"),
    ] {
        let mut repo = Fixture::new(&[]);
        let (task, prompts) = repo.task(
            "trim in slugify",
            &[&[intent().as_str()], &[reply.as_str(); 9][..]].concat(),
        );
        assert_unfinished(&task, "the model kept repeating itself");
        assert!(prompts.len() <= 9);
        let fresh_starts = steps(&task).iter().filter(|step| *step == "start afresh");
        assert_eq!(fresh_starts.count(), 1);
    }
}

#[test]
fn a_review_that_asks_for_more_holds_back_a_change_with_an_unproven_criterion() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task(
        "trim in slugify",
        &[
            &intent(),
            &writes(GOOD),
            &review("needs_work"),
            &finish(),
            &finish(),
        ],
    );
    assert_unfinished(&task, "the review asks for more: Noted.");
    assert_unfinished(
        &verify(&repo.workspace, repo.subject(), without_model()).unwrap(),
        "the review asks",
    );
}

#[test]
fn a_revision_that_was_never_written_is_unfinished_also_after_verify() {
    let mut repo = Fixture::new(&[]);
    repo.task(
        "trim in slugify",
        &[&intent(), &writes(GOOD), &review("on_course")],
    );
    let idle = Options {
        with: Some("true".into()),
        ..without_model()
    };
    let task = revise(&repo.workspace, repo.subject(), "lower-case too", idle).unwrap();
    assert_unfinished(&task, "the revision was never written");
    assert_unfinished(
        &verify(&repo.workspace, repo.subject(), without_model()).unwrap(),
        "the revision was never",
    );
}

#[test]
fn a_model_that_fails_midway_leaves_its_work_and_an_error_record() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task("trim in slugify", &[&intent(), &edit(GOOD)]);
    assert!(task.error.is_some() && task.listed.stop_reason == Some(StopReason::Error));
    assert_eq!(
        (codes(&task), task.listed.changed_files),
        (vec![Code::Unfinished], vec!["slug.py".into()])
    );
    let log = repo
        .workspace
        .repo
        .root()
        .join(".git/git-agent/tasks/t/log.jsonl");
    assert_eq!(fs::read_to_string(log).unwrap().lines().count(), 2);
}

#[test]
fn a_token_limit_stops_a_task_with_its_work_which_run_takes_up_and_costs_add_up() {
    let mut repo = Fixture::new(&[]);
    // Only the code is long enough to pass the limit.
    let model = repo.script(&[
        &intent(),
        &edit(&format!("{GOOD}  # {}", "x".repeat(16_000))),
    ]);
    let options = Options {
        max_tokens: Some(4000),
        ..Options::default()
    };
    let request = TaskRequest {
        text: "trim in slugify".into(),
        id: Some("t".into()),
        options,
        ..TaskRequest::default()
    };
    let task = Proposal::new(&repo.workspace, request)
        .unwrap()
        .start()
        .unwrap();
    assert_eq!(
        (task.listed.stop_reason, model.prompts().len()),
        (Some(StopReason::Budget), 2)
    );
    assert!(
        task.error.is_none() && task.text().contains("Next: git agent run t"),
        "{}",
        task.text()
    );

    let model = repo.script(&[&writes(GOOD), &review("on_course")]);
    let more = Options {
        max_tokens: Some(100_000),
        ..Options::default()
    };
    let done = resume(&repo.workspace, &repo.subject(), &more).unwrap();
    assert!(model.prompts()[0].contains("The change so far"));
    assert_eq!(
        done.listed.stop_reason,
        Some(StopReason::Verified),
        "{}",
        done.text()
    );
    assert_eq!(
        done.listed.cost.tokens(),
        task.listed.cost.tokens() + done.evidence.unwrap().cost.tokens()
    );
}

#[test]
fn a_review_that_is_cut_off_does_not_lift_the_one_before() {
    let mut repo = Fixture::new(&[]);
    let idle = create("notes.txt", "x") + &finish();
    let replies = [
        &intent(),
        &writes(GOOD),
        &review("needs_work"),
        &idle,
        CUT_OFF,
        &finish(),
        &finish(),
    ];
    assert_unfinished(
        &repo.task("trim in slugify", &replies).0,
        "the review asks for more",
    );
}

#[test]
fn work_that_was_complete_when_it_was_cut_short_only_needs_the_models_word() {
    let mut repo = Fixture::new(&[]);
    repo.task("trim in slugify", &[&intent(), &edit(GOOD)]);
    repo.script(&[&finish(), &finish(), &review("on_course")]);
    let task = resume(&repo.workspace, &repo.subject(), &Options::default()).unwrap();
    assert_eq!(
        task.listed.stop_reason,
        Some(StopReason::Verified),
        "{}",
        task.text()
    );
}

#[test]
fn code_that_was_given_up_stays_unfinished_when_its_evidence_is_lost() {
    let mut repo = Fixture::new(&[]);
    let stuck = call("finish", json!({"outcome": "stuck", "message": "no idea"}));
    repo.task("trim in slugify", &[&intent(), &(edit(GOOD) + &stuck)]);
    let mut git = std::process::Command::new("git");
    git.args(["branch", "--force", "agent/t", "agent/t~"])
        .current_dir(repo.workspace.repo.root());
    assert!(git.status().unwrap().success());
    assert_unfinished(
        &verify(&repo.workspace, repo.subject(), without_model()).unwrap(),
        "the run stopped while",
    );
}

#[test]
fn a_later_round_that_is_cut_short_and_does_worse_is_kept_as_a_patch() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task(
        "trim in slugify",
        &[&intent(), &writes(GOOD), &review("needs_work"), &edit(BAD)],
    );
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
    assert!(task.text().contains(".patch"), "{}", task.text());
}
