use serde_json::json;

use crate::sandbox::{POLICY, REVIEWERS, Sandbox};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

/// The fixtures are frozen: every later release must open them whole.
#[test]
fn format_1_opens_whole() {
    let repo = Sandbox::with_policy(include_str!("../fixtures/format-1/config.yaml"));
    let records = [
        ("intent", include_str!("../fixtures/format-1/intent.yaml")),
        (
            "evidence",
            include_str!("../fixtures/format-1/evidence.yaml"),
        ),
    ];
    for (name, text) in records {
        repo.commit_on(
            "agent/trim",
            &[(&format!(".git-agent/tasks/trim/{name}.yaml"), text)],
        );
    }
    let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
    for (name, text) in records {
        assert_contains(&task[name], &serde_yaml::from_str(text).unwrap());
    }
    repo.commit_on("ledger", &[("src/ledger/a.py", "")]);
    assert_eq!(
        repo.agent(&["risk", "ledger", "--json"]).json()["tier"],
        "L4"
    );

    repo.commit(&[(POLICY, "")]);
    repo.write(
        ".git/git-agent/tasks/trim/options.yaml",
        include_str!("../fixtures/format-1/options.yaml"),
    );
    repo.agent(&["revise", "trim", "again"])
        .says("Running echo stored >> src/names.py");

    let options = ".git/git-agent/tasks/trim/options.yaml";
    repo.write(
        options,
        include_str!("../fixtures/format-1/options-files.yaml"),
    );
    repo.agent(&["revise", "trim", "again"])
        .says("Running echo listed");
    assert!(repo.read(options).contains("files:\n- src/names.py"));
}

#[test]
fn format_1_reviews_open_whole_and_their_signature_still_counts() {
    let reviewers = include_str!("../fixtures/format-1/reviewers");
    let repo = Sandbox::with_files(&[
        (POLICY, "sandbox: {network: true, env: [API_KEY]}"),
        (REVIEWERS, reviewers),
    ]);
    let evidence = include_str!("../fixtures/format-1/evidence-full.yaml");
    let intent = include_str!("../fixtures/format-1/intent.yaml")
        .replace("  check: grep", "  # check: grep");
    repo.commit_on(
        "agent/trim",
        &[
            ("src/auth.py", "x\n"),
            (".git-agent/tasks/trim/intent.yaml", &intent),
            (".git-agent/tasks/trim/evidence.yaml", evidence),
            (
                ".git-agent/tasks/trim/reviews/1.yaml",
                include_str!("../fixtures/format-1/statement.yaml"),
            ),
            (
                ".git-agent/tasks/trim/reviews/1.yaml.sig",
                include_str!("../fixtures/format-1/statement.yaml.sig"),
            ),
        ],
    );
    assert_contains(
        &repo.agent(&["show", "trim", "--json"]).json()["evidence"],
        &serde_yaml::from_str(evidence).unwrap(),
    );
    repo.agent(&["gate", "trim", "--run"])
        .exits(0)
        .says("bob@example.com waived no_checks");
}

#[test]
fn format_1_questions_rounds_steps_and_results_by_test_open_whole() {
    let intent = include_str!("../fixtures/format-1/intent-question.yaml");
    for evidence in [
        include_str!("../fixtures/format-1/evidence-rounds.yaml"),
        include_str!("../fixtures/format-1/evidence-steps.yaml"),
        include_str!("../fixtures/format-1/evidence-by-test.yaml"),
        include_str!("../fixtures/format-1/evidence-projects.yaml"),
        include_str!("../fixtures/format-1/evidence-proof.yaml"),
    ] {
        let repo = Sandbox::with_policy(
            "limits: {candidates: 4, steps: 9}\ntests: {old_failures: allow, untested: block, unproven: block}",
        );
        repo.commit_on(
            "agent/trim",
            &[
                (".git-agent/tasks/trim/intent.yaml", intent),
                (".git-agent/tasks/trim/evidence.yaml", evidence),
            ],
        );
        let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
        assert_contains(&task["intent"], &serde_yaml::from_str(intent).unwrap());
        assert_contains(&task["evidence"], &serde_yaml::from_str(evidence).unwrap());
    }
}

#[test]
fn format_1_projects_and_sandbox_rules_open_whole() {
    let policy = include_str!("../fixtures/format-1/config-projects.yaml");
    let repo = Sandbox::with_files(&[(POLICY, policy), ("api/a", ""), ("web/a", "")]);
    repo.agent(&["doctor"])
        .says("ok    policy")
        .says("web, which depends on api")
        .says("port 5432");
}

#[test]
fn format_1_access_functions_open_whole() {
    let policy = include_str!("../fixtures/format-1/config-access.yaml");
    let repo = Sandbox::with_files(&[(POLICY, policy), ("a.py", "vet(1)\n")]);
    repo.write("a.py", "show(1)\n");
    repo.agent(&["risk"]).says("access function `vet`");
}

#[test]
fn format_1_stacks_named_reviewers_waived_findings_and_messages_open_whole() {
    let repo = Sandbox::with_policy(include_str!("../fixtures/format-1/config-teams.yaml"));
    let intent = include_str!("../fixtures/format-1/intent-stacked.yaml");
    repo.commit_on(
        "agent/trim",
        &[
            ("billing/tax.py", "x\n"),
            (".git-agent/tasks/trim/intent.yaml", intent),
            (
                ".git-agent/tasks/trim/reviews/1.yaml",
                include_str!("../fixtures/format-1/statement-findings.yaml"),
            ),
        ],
    );
    let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
    assert_contains(&task["intent"], &serde_yaml::from_str(intent).unwrap());
    repo.agent(&["list"]).says("reviewed       L4");
    repo.agent(&["gate", "trim"])
        .says("one of carol@example.com, carol must review billing/tax.py")
        .says("waiver of deep_review_missing was for another finding");

    repo.write(
        ".git/git-agent/tasks/trim/options.yaml",
        include_str!("../fixtures/format-1/options-message.yaml"),
    );
    repo.agent(&["run", "trim"]);
    let subjects = repo.git(&["log", "--format=%s", "agent/trim"]);
    assert!(subjects.contains("A stored message"), "{subjects}");
}

fn assert_contains(read: &serde_json::Value, stored: &serde_json::Value) {
    match stored {
        serde_json::Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| assert_contains(&read[key], value)),
        serde_json::Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| assert_contains(&read[at], item)),
        value => assert_eq!(read, value),
    }
}

#[test]
fn a_newer_or_damaged_record_is_named_skipped_and_blocks() {
    let repo = Sandbox::new();
    for id in ["good", "newer", "damaged"] {
        repo.task(id, EDIT, &[]).exits(0);
    }
    repo.commit_on(
        "agent/newer",
        &[(".git-agent/tasks/newer/evidence.yaml", "format: 2\n")],
    );
    repo.commit_on(
        "agent/damaged",
        &[(".git-agent/tasks/damaged/intent.yaml", "{")],
    );

    let listing = repo
        .agent(&["list", "--json"])
        .exits(0)
        .says("has format 2")
        .says("intent.yaml is damaged")
        .json();
    assert_eq!(listing.as_array().unwrap().len(), 1);
    repo.agent(&["show", "newer"])
        .exits(2)
        .says("upgrade git-agent");
    assert!(repo.blockers(&["newer"]).contains(&"no_evidence".into()));
}

#[test]
fn the_tree_fingerprint_is_gits_id_for_the_tree_without_records() {
    for repo in [Sandbox::new(), Sandbox::with_files(&[("src/names.py", "")])] {
        let task = repo.task("t", EDIT, &[]).json();
        repo.git(&["switch", "agent/t"]);
        repo.git(&["rm", "-r", ".git-agent/tasks"]);
        assert_eq!(task["evidence"]["tree"], repo.git(&["write-tree"]));
    }
}

#[test]
fn tasks_are_found_by_prefix_in_a_plain_clone_and_after_their_branch_is_gone() {
    let repo = Sandbox::new();
    repo.task("trim-one", EDIT, &[]).exits(0);
    repo.task("trim-two", "touch src/two.py", &[]).exits(0);
    repo.agent(&["merge", "trim-o"]).exits(0);
    repo.git(&["branch", "-d", "agent/trim-one"]);
    repo.git(&["clone", ".", "../clone"]);

    let clone = repo.at("clone");
    clone
        .agent(&["show", "trim"])
        .exits(2)
        .says("trim-one, trim-two");
    clone
        .agent(&["show", "nosuch"])
        .exits(2)
        .says("git agent list");
    let merged = clone.agent(&["show", "trim-o", "--json"]).exits(0).json();
    assert_eq!(
        (&merged["merged"], &merged["changed_files"]),
        (&json!(true), &json!(["src/names.py"]))
    );
    assert!(clone.blockers(&["trim-t"]).is_empty());
    assert_eq!(
        repo.at("")
            .agent(&["list", "-C", "clone"])
            .stdout
            .lines()
            .count(),
        2
    );
}

#[test]
fn format_1_transitions_earlier_runs_and_budgets_open_whole() {
    let repo = Sandbox::with_policy("limits: {tokens: 5000, seconds: 600}");
    let intent = include_str!("../fixtures/format-1/intent-transitions.yaml");
    let evidence = include_str!("../fixtures/format-1/evidence-runs.yaml");
    repo.commit_on(
        "agent/trim",
        &[
            (".git-agent/tasks/trim/intent.yaml", intent),
            (".git-agent/tasks/trim/evidence.yaml", evidence),
        ],
    );
    let options = include_str!("../fixtures/format-1/options-budget.yaml");
    repo.write(".git/git-agent/tasks/trim/options.yaml", options);
    repo.write(
        ".git/git-agent/tasks/trim/replays.yaml",
        include_str!("../fixtures/format-1/replays.yaml"),
    );
    let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
    assert_contains(&task["intent"], &serde_yaml::from_str(intent).unwrap());
    assert_contains(&task["evidence"], &serde_yaml::from_str(evidence).unwrap());
    assert_eq!(task["state"], "replayed");

    repo.agent(&["revise", "trim", "again"]);
    let saved = serde_yaml::from_str(&repo.read(".git/git-agent/tasks/trim/options.yaml")).unwrap();
    assert_contains(&saved, &serde_yaml::from_str(options).unwrap());
}

#[test]
fn format_1_options_with_only_some_generation_settings_open_whole() {
    let repo = Sandbox::new();
    repo.task("trim", "echo 'x = 1' >> src/names.py", &[]);
    let path = ".git/git-agent/tasks/trim/options.yaml";
    let options = include_str!("../fixtures/format-1/options-generation.yaml");
    repo.write(path, options);
    repo.agent(&["revise", "trim", "again"]).exits(0);
    let saved = serde_yaml::from_str(&repo.read(path)).unwrap();
    assert_contains(&saved, &serde_yaml::from_str(options).unwrap());
}

#[test]
fn format_1_writers_tokens_of_steps_and_noted_requests_open_whole() {
    let repo = Sandbox::new();
    let intent = include_str!("../fixtures/format-1/intent-transitions.yaml");
    let evidence = include_str!("../fixtures/format-1/evidence-writer.yaml");
    repo.commit_on(
        "agent/trim",
        &[
            (".git-agent/tasks/trim/intent.yaml", intent),
            (".git-agent/tasks/trim/evidence.yaml", evidence),
        ],
    );
    let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
    assert_contains(&task["evidence"], &serde_yaml::from_str(evidence).unwrap());
    repo.agent(&["replay", "trim"])
        .says("Step: read src/names.py (40 tokens read, 900 reused)\n");

    let options = include_str!("../fixtures/format-1/options-agent.yaml");
    repo.write(".git/git-agent/tasks/trim/options.yaml", options);
    repo.agent(&["revise", "trim", "again"]).says("codex");

    repo.commit_on("halves", &[("notes.md", "Halves.\n")]);
    repo.write(
        ".git/git-agent/requests/one.yaml",
        include_str!("../fixtures/format-1/request.yaml"),
    );
    let task = repo
        .agent(&["verify", "halves", "--take-requests", "--json"])
        .json();
    assert_eq!(task["intent"]["request"], "halve odd numbers exactly");
}

#[test]
fn format_1_several_writers_open_whole() {
    let repo = Sandbox::new();
    let intent = include_str!("../fixtures/format-1/intent-transitions.yaml");
    let evidence = include_str!("../fixtures/format-1/evidence-comparison.yaml");
    repo.commit_on(
        "agent/trim",
        &[
            (".git-agent/tasks/trim/intent.yaml", intent),
            (".git-agent/tasks/trim/evidence.yaml", evidence),
        ],
    );
    let task = repo.agent(&["show", "trim", "--json"]).exits(0).json();
    assert_contains(&task["evidence"], &serde_yaml::from_str(evidence).unwrap());

    for (options, sign) in [
        (
            include_str!("../fixtures/format-1/options-writers.yaml"),
            "[2] Running : second",
        ),
        (
            include_str!("../fixtures/format-1/options-repeated-writer.yaml"),
            "Writer 3 of 3",
        ),
    ] {
        repo.write(".git/git-agent/tasks/trim/options.yaml", options);
        repo.agent(&["revise", "trim", "again"]).says(sign);
    }
    let options = include_str!("../fixtures/format-1/options-more-agents.yaml");
    repo.write(".git/git-agent/tasks/trim/options.yaml", options);
    repo.script("../bin/codex", "true");
    repo.script("../bin/gemini", "true");
    repo.shell(
        "PATH=$HOME/bin:$PATH git agent revise trim again 2>&1 | grep 'Writer 2 of 2 is .*emini'",
    );
}
