use serde_json::{Value, json};

use crate::sandbox::{IMPORTS_TRIM, Sandbox, finish};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

fn evidence(policy: &str, more: &[&str]) -> Value {
    Sandbox::with_policy(policy).task("t", EDIT, more).json()["evidence"].take()
}

fn is_uncovered(evidence: &Value, words: &str) -> bool {
    evidence["uncovered"]
        .as_array()
        .unwrap()
        .iter()
        .any(|line| line.as_str().unwrap().contains(words))
}

#[test]
fn logic_that_no_test_ran_on_is_unverified() {
    assert_eq!(
        evidence("checks: {lint: 'true'}", &[])["stop_reason"],
        "unverified"
    );
    assert_eq!(
        evidence("checks: {test: 'echo Ran 0 tests in 0.0s'}", &[])["stop_reason"],
        "unverified"
    );
}

#[test]
fn a_criterions_check_is_a_test_only_if_the_change_made_it_pass() {
    assert_eq!(
        evidence("", &["--check", "true"])["stop_reason"],
        "unverified"
    );
    assert_eq!(
        evidence("", &["--check", IMPORTS_TRIM])["stop_reason"],
        "verified"
    );
    assert_eq!(
        evidence("checks: {test: 'true'}", &["--check", "false"])["stop_reason"],
        "checks_failed"
    );
}

#[test]
fn docs_need_no_check() {
    let task = Sandbox::with_policy("checks: {test: 'false'}")
        .task("t", "echo more >> README.md", &[])
        .exits(0)
        .json();
    assert_eq!(
        (&task["tier"], &task["gate"]["allowed"]),
        (&json!("L0"), &json!(true))
    );
}

#[test]
fn a_check_past_its_time_limit_has_failed() {
    let evidence = evidence(
        "checks: {test: 'if grep trim src/*; then sleep 600; fi'}\nlimits: {check_seconds: 1, rounds: 1}",
        &[],
    );
    assert_eq!(
        (
            &evidence["stop_reason"],
            &evidence["verifier_result"][0]["after"]
        ),
        (&json!("checks_failed"), &json!("timed_out"))
    );
}

#[test]
fn a_linter_that_was_already_red_is_reported_and_not_retried() {
    let evidence = evidence("checks: {lint: 'false', test: 'true'}", &[]);
    assert!(is_uncovered(&evidence, "already failing") && evidence["cost"]["rounds"] == 1);
}

#[test]
fn a_check_that_undoes_the_edit_has_not_passed_it() {
    let evidence = evidence(
        "checks: {lint: 'echo \"names = []\" > src/names.py', test: 'grep trim src/*'}",
        &["--rounds", "1"],
    );
    let results = &evidence["verifier_result"];
    assert_eq!(
        (&results[0]["after"], &results[1]["after"]),
        (&json!("failed"), &json!("passed"))
    );
}

#[test]
fn checks_see_what_setup_made_and_no_records_and_their_litter_is_not_committed() {
    let policy = "setup: touch deps\nchecks: {test: 'touch litter; test -e deps && test ! -e .git-agent/tasks && git diff --exit-code && ! grep raise src/*'}";
    let evidence = evidence(policy, &[]);
    assert_eq!(
        (&evidence["stop_reason"], &evidence["changed_files"]),
        (&json!("verified"), &json!(["src/names.py"]))
    );
}

#[test]
fn records_hold_no_secret_and_no_local_path() {
    let repo = Sandbox::with_policy(
        "checks: {test: 'pwd; echo $HOME/x $DEPLOY_TOKEN; false'}\nsandbox: {env: [DEPLOY_TOKEN]}",
    );
    repo.script("../check", "grep trim src/names.py");
    let check = repo.home.join("check");
    let mut command = repo.command("git-agent");
    command
        .args([
            "task",
            "use swordfish99",
            "--id",
            "t",
            "--with",
            EDIT,
            "--check",
        ])
        .arg(check)
        .env("DEPLOY_TOKEN", "swordfish99");
    finish(&mut command).exits(1);
    let history = repo.git(&["log", "-p", "main..agent/t"]);
    assert!(history.contains("output: ~/x\n"), "{history}");
    assert!(history.contains("request: use [redacted]"), "{history}");
    assert!(
        !history.contains("swordfish") && !history.contains(repo.home.to_str().unwrap()),
        "{history}"
    );
    assert_eq!(
        repo.agent(&["verify", "t", "--json"]).json()["evidence"]["verifier_result"][1]["after"],
        "passed"
    );
}

#[test]
fn checks_are_detected_from_the_committed_project() {
    let detected = |files: &[(&str, &str)]| {
        let repo = Sandbox::with_files(files);
        for tool in ["cargo", "pnpm", "python3", "go", "make"] {
            repo.script(&format!("../bin/{tool}"), "true");
        }
        let mut command = repo.command("git-agent");
        let path = format!(
            "{}/bin:{}:{}",
            repo.home.display(),
            env!("CARGO_BIN_EXE_git-agent").trim_end_matches("/git-agent"),
            env!("PATH")
        );
        let task = finish(
            command
                .args(["task", "x", "--json", "--with", "echo x > x.c"])
                .env("PATH", path),
        )
        .json();
        let results = task["evidence"]["verifier_result"]
            .as_array()
            .unwrap()
            .clone();
        results
            .iter()
            .map(|result| result["command"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        detected(&[("Cargo.toml", "")]),
        ["cargo check --workspace", "cargo test --workspace"]
    );
    let package = r#"{"scripts": {"lint": "eslint .", "test": "jest"}}"#;
    assert_eq!(
        detected(&[("package.json", package), ("pnpm-lock.yaml", "")]),
        ["pnpm run lint", "pnpm test"]
    );
    assert_eq!(
        detected(&[("tests/test_a.py", "class A(TestCase): pass")]),
        ["python3 -m unittest discover -s tests"]
    );
    assert_eq!(
        detected(&[("test_a.py", "def test_a(): pass"), ("src/a.py", "")]),
        ["python3 -m pytest"]
    );
    assert_eq!(
        detected(&[("go.mod", "")]),
        ["go vet ./...", "go test ./..."]
    );
    assert_eq!(
        detected(&[("Makefile", "lint := x\ntest: build\n")]),
        ["make test"]
    );
    assert!(detected(&[("test_a.py", "assert True")]).is_empty());
}

#[test]
fn checks_do_not_see_a_file_that_cannot_be_committed() {
    let repo = Sandbox::with_files(&[(".gitignore", "lib/\n")]);
    let ran = repo.task(
        "t",
        "mkdir lib; touch lib/util.py main.py",
        &["--check", "test -e lib/util.py"],
    );
    assert_eq!(
        ran.exits(1)
            .says("neither committed nor checked: lib/")
            .json()["stop_reason"],
        "checks_failed"
    );
}
