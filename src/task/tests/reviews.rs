//! The self-review and the deep review.

use super::*;

#[test]
fn off_intent_stands_until_a_revision_is_reviewed_as_on_course() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task(
        "trim in slugify",
        &[&intent(), &writes(GOOD), &review("off_intent")],
    );
    assert_eq!(
        (task.listed.stop_reason, task.gate.blockers()[0].code()),
        (Some(StopReason::OffIntent), Code::OffIntent)
    );

    let without_model = Options {
        model: Some("none".into()),
        ..Options::default()
    };
    assert!(
        !verify(&repo.workspace, repo.subject(), without_model)
            .unwrap()
            .gate
            .allowed()
    );

    let model = repo.script(&[
        &intent(),
        &writes(&format!("{GOOD}.lower()")),
        &review("on_course"),
    ]);
    assert!(
        revise(
            &repo.workspace,
            repo.subject(),
            "lower-case too",
            Options::default()
        )
        .unwrap()
        .gate
        .allowed()
    );
    assert!(model.prompts()[1].contains("lower-case too") && model.prompts()[1].contains(GOOD));
}

#[test]
fn a_review_names_the_files_that_it_did_not_read() {
    let mut repo = Fixture::new(&[]);
    repo.script(&[&intent(), &review("on_course")]);
    let with = Some("echo strip >> slug.py; seq 50000 > big.py; printf '\\0' > logo.png".into());
    let request = TaskRequest {
        text: "trim".into(),
        options: Options {
            with,
            ..Options::default()
        },
        ..TaskRequest::default()
    };
    let evidence = Proposal::new(&repo.workspace, request)
        .unwrap()
        .start()
        .unwrap()
        .evidence
        .unwrap();
    assert!(
        evidence
            .uncovered
            .contains(&"the review did not read big.py, logo.png".to_owned())
    );
}

fn report(arguments: Value) -> String {
    json!({"name": "report", "arguments": arguments}).to_string()
}

fn flawed(findings: Value) -> String {
    report(json!({"effect": "It differs.", "verdict": "flawed", "findings": findings}))
}

const SOUND: &str = r#"{"name": "report", "arguments": {"effect": "It differs.", "verdict": "sound", "findings": []}}"#;

fn with_command(repo: &mut Fixture, command: &str, replies: &[&str]) -> (Summary, Vec<String>) {
    let model = repo.script(&[&[intent().as_str(), &review("on_course")], replies].concat());
    let options = Options {
        with: Some(format!("echo strip >> slug.py; {command}")),
        ..Options::default()
    };
    let request = TaskRequest {
        text: "trim".into(),
        id: Some("t".into()),
        options,
        ..TaskRequest::default()
    };
    (
        Proposal::new(&repo.workspace, request)
            .unwrap()
            .start()
            .unwrap(),
        model.prompts(),
    )
}

#[test]
fn a_deep_review_has_three_separate_passes_approves_nothing_and_follows_its_blobs() {
    let mut repo = Fixture::new(&[("auth.py", b"a = 1\nb = 2\n")]);
    let found = flawed(
        json!([{"problem": "Too lax.", "path": "auth.py", "line": 3}, {"problem": "Slow.", "path": "auth.py", "line": 1}]),
    );
    let checked = report(
        json!({"checks": [{"number": 2, "verdict": "mistaken"}, {"number": 1, "verdict": "repeated"}]}),
    );
    let (task, prompts) = with_command(
        &mut repo,
        "echo 'c = 3' >> auth.py",
        &[&found, SOUND, SOUND, &checked],
    );
    assert!(prompts[5].contains("2. auth.py, line 1: Slow.") && !task.text().contains("Slow."));
    for (prompt, pass) in
        prompts[2..]
            .iter()
            .zip(["security only", "architecture only", "business logic only"])
    {
        assert!(
            prompt.contains(pass) && prompt.contains("   3 +c = 3") && !prompt.contains("Too lax")
        );
    }
    assert_eq!(codes(&task), [Code::NoChecks, Code::ReviewRequired]);
    assert!(task.text().contains("- auth.py:3 (security): Too lax."));

    let with = |command: &str| Options {
        with: Some(command.into()),
        model: Some("none".into()),
        ..Options::default()
    };
    let task = revise(
        &repo.workspace,
        repo.subject(),
        "more",
        with("echo more >> slug.py"),
    )
    .unwrap();
    assert_eq!(codes(&task), [Code::NoChecks, Code::ReviewRequired]);
    assert_eq!(
        task.evidence.unwrap().deep_review.unwrap().findings.len(),
        1
    );

    let task = revise(
        &repo.workspace,
        repo.subject(),
        "more",
        with("echo more >> auth.py"),
    )
    .unwrap();
    assert_eq!(
        codes(&task),
        [
            Code::NoChecks,
            Code::DeepReviewMissing,
            Code::ReviewRequired
        ]
    );

    repo.script(&[&review("on_course"), SOUND, SOUND, SOUND]);
    let task = verify(
        &repo.workspace,
        repo.subject(),
        Options {
            model: Some("default".into()),
            ..Options::default()
        },
    )
    .unwrap();
    assert_eq!(codes(&task), [Code::NoChecks, Code::ReviewRequired]);
    assert!(
        task.evidence
            .unwrap()
            .deep_review
            .unwrap()
            .findings
            .is_empty()
    );
}

#[test]
fn a_deep_review_can_follow_callers_keeps_oddly_placed_findings_and_fails_closed() {
    let files: &[(&str, &[u8])] = &[
        ("auth.py", b"a = 1\n"),
        ("caller.py", b"from auth import a\n"),
    ];
    let search = r#"{"name": "search", "arguments": {"pattern": "import a"}}"#;
    let odd = flawed(json!([
        {"problem": "Weak cryptography.", "place": "`auth.py` line 2"},
        {"problem": "It breaks.", "path": "caller.py", "line": 1},
        "Anyone gets in.",
    ]));
    let replies = [search, &odd, SOUND, SOUND];
    let (task, prompts) = with_command(
        &mut Fixture::new(files),
        "echo 'c = 3' >> auth.py",
        &replies,
    );
    assert!(
        prompts[3].contains("from auth import a") && !prompts[4].contains("from auth import a")
    );
    let found = task.evidence.unwrap().deep_review.unwrap().findings;
    assert_eq!(
        Vec::from_iter(found.iter().map(|finding| format!(
            "{} {}",
            finding.place(),
            finding.message
        ))),
        [
            "auth.py:2 Weak cryptography.",
            "auth.py It breaks. (at caller.py 1)",
            "auth.py Anyone gets in."
        ]
    );

    let unclear = [
        &format!("{SOUND}\n{odd}"),
        &flawed(json!([])),
        &report(json!({"verdict": "sound"})),
        SOUND,
        SOUND,
    ];
    let (task, prompts) = with_command(
        &mut Fixture::new(files),
        "echo 'c = 3' >> auth.py",
        &unclear,
    );
    assert!(
        codes(&task).contains(&Code::DeepReviewMissing) && prompts[4].contains("list the findings")
    );
}

#[test]
fn a_deep_review_that_is_stuck_searching_is_asked_for_its_report() {
    let search = r#"{"name": "search", "arguments": {"pattern": "nothing"}}"#;
    let replies = [search, search, search, search, SOUND, SOUND, SOUND];
    let (task, _) = with_command(
        &mut Fixture::new(&[("auth.py", b"a = 1\n")]),
        "echo 'c = 3' >> auth.py",
        &replies,
    );
    assert!(!codes(&task).contains(&Code::DeepReviewMissing));
}

#[test]
fn a_review_in_another_shape_goes_back_with_the_reason() {
    let mut repo = Fixture::new(&[]);
    let fenced = format!("Sure:\n```json\n{}\n```", review("off_intent"));
    let (task, prompts) = repo.task(
        "trim",
        &[
            &intent(),
            &writes(GOOD),
            r#"{"review_result": "wrong"}"#,
            &fenced,
        ],
    );
    assert!(
        task.listed.stop_reason == Some(StopReason::OffIntent)
            && prompts[3].contains("unknown variant")
    );
}

#[test]
fn a_large_change_is_deep_reviewed_in_parts_and_what_was_not_read_still_blocks() {
    let mut repo = Fixture::new(&[]);
    let command = "mkdir auth; seq 1000 > auth/long.py; seq 90000 > auth/huge.py; printf '\\0' > auth/key.p12";
    let (task, prompts) = with_command(&mut repo, command, &[SOUND; 6]);
    assert!(
        prompts[2].contains("   1 +1\n")
            && prompts[5].contains("1000 +1000\n")
            && prompts.len() == 8
    );
    assert!(
        crate::report::blocker_message(&task.gate.blockers()[1])
            .ends_with("auth/huge.py, auth/key.p12"),
        "{:?}",
        task.gate
    );
    let evidence = task.evidence.unwrap();
    assert_eq!(evidence.deep_review.unwrap().files[0].path, "auth/long.py");
    assert!(
        evidence
            .uncovered
            .iter()
            .any(|line| line.starts_with("the deep review did not read auth/huge.py"))
    );
}

#[test]
fn where_the_policy_lets_it_a_review_raises_a_tier_for_good() {
    let mut raising: Value = serde_json::from_str(&review("on_course")).unwrap();
    raising["sensitive"] = json!([{"path": "slug.py", "reason": "Slugs are secret links."}]);
    for (may_raise, expected) in [(false, &[][..]), (true, &[Code::ReviewRequired])] {
        let policy = format!("{POLICY}\nreview: {{deep: false, model_raises_tier: {may_raise}}}");
        let mut repo = Fixture::new(&[(config::PATH, policy.as_bytes())]);
        let (task, _) = repo.task(
            "trim",
            &[
                &intent(),
                &writes(GOOD),
                &raising.to_string(),
                SOUND,
                SOUND,
                SOUND,
            ],
        );
        assert_eq!(codes(&task), expected);
        assert_eq!(
            task.text()
                .contains("the model's review: Slugs are secret links."),
            may_raise
        );

        repo.script(&[&review("on_course")]);
        let named = Options {
            model: Some("default".into()),
            ..Options::default()
        };
        assert_eq!(
            codes(&verify(&repo.workspace, repo.subject(), named).unwrap()),
            expected
        );
    }
}

#[test]
fn a_large_model_reviews_once_with_the_code_beside_it_and_without_deleted_bodies() {
    let old = format!("def check(user):\n{}", "    user.step()\n".repeat(50));
    let mut repo = Fixture::new(&[("auth/old.py", old.as_bytes())]);
    let found = flawed(json!([{"problem": "Lax.", "path": "auth/old.py", "topic": "security"}]));
    let checked = report(json!({"checks": [{"number": 1, "verdict": "real"}]}));
    let model = repo.script(&[&intent(), &review("on_course"), &found, &checked]);
    repo.workspace.machine.scripted.as_mut().unwrap().context = 128_000;
    let request = TaskRequest {
        text: "trim".into(),
        options: Options {
            with: Some("echo strip >> slug.py; echo x > notes.md; rm auth/old.py".into()),
            ..Options::default()
        },
        ..TaskRequest::default()
    };
    let task = Proposal::new(&repo.workspace, request)
        .unwrap()
        .start()
        .unwrap();
    let prompts = model.prompts();
    assert_eq!(prompts.len(), 4);
    for shown in [
        "-def check(user):",
        "[50 deleted lines not shown]",
        "+strip",
        "not shown: notes.md",
        "for security:",
        "for business logic:",
    ] {
        assert!(prompts[2].contains(shown), "{shown}");
    }
    assert!(task.text().contains("auth/old.py (security): Lax."));
}
