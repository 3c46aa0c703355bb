use crate::sandbox::{POLICY, Sandbox};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

#[test]
fn a_commit_after_the_checks_makes_the_evidence_stale() {
    let repo = Sandbox::new();
    repo.task("trim-names", EDIT, &[]).exits(0);
    repo.commit_on("agent/trim-names", &[("src/names.py", "changed = True\n")]);
    let expected = "Blocked at L2 (logic)\n  the code changed after its checks ran\n  fix: git agent verify trim-names\n";
    assert_eq!(repo.agent(&["gate", "trim"]).exits(1).stdout, expected);
    repo.agent(&["verify", "trim-names"]).exits(0);
    assert!(repo.blockers(&["agent/trim-names"]).is_empty());
}

#[test]
fn failed_evidence_blocks_and_run_believes_no_record() {
    let repo = Sandbox::new();
    repo.task("t", "echo BROKEN > src/names.py", &[]).exits(1);
    assert_eq!(repo.blockers(&["t"]), ["check_failed"]);

    let path = ".git-agent/tasks/t/evidence.yaml";
    let forged = repo
        .git(&["show", &format!("agent/t:{path}")])
        .replace("after: failed", "after: passed");
    repo.commit_on("agent/t", &[(path, &forged)]);
    assert_eq!(repo.blockers(&["t", "--run"]), ["check_failed"]);
}

#[test]
fn run_needs_no_evidence() {
    let repo = Sandbox::new();
    repo.commit_on("plain", &[("src/names.py", "fine\n")]);
    assert!(repo.blockers(&["plain", "--run"]).is_empty());
}

#[test]
fn auth_and_payment_code_changed_in_passing_needs_a_person() {
    let repo = Sandbox::new();
    for (id, path) in [("a", "src/login.py"), ("b", "src/payments/charge.py")] {
        let task = repo
            .task(id, &format!("mkdir -p src/payments; echo x > {path}"), &[])
            .exits(0)
            .json();
        assert_eq!(task["tier"], "L4");
        assert!(repo.blockers(&[id]).contains(&"review_required".into()));
    }
    assert_eq!(
        repo.task("c", "touch src/author.py src/tokenizer.py", &[])
            .exits(0)
            .json()["tier"],
        "L2"
    );
}

#[test]
fn a_branch_cannot_bring_its_own_rules() {
    let repo = Sandbox::new();
    repo.commit_on(
        "sly",
        &[
            (
                POLICY,
                "checks: {test: 'true'}\nrisk: [{paths: ['**'], tier: L0}]",
            ),
            ("src/names.py", "BROKEN"),
        ],
    );
    let blockers = repo.blockers(&["sly", "--run"]);
    assert!(
        blockers.contains(&"check_failed".into()) && blockers.contains(&"review_required".into())
    );
}

#[test]
fn evidence_must_cover_the_checks_that_the_target_needs_now() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    repo.commit(&[(POLICY, "checks: {test: 'echo another'}")]);
    assert_eq!(repo.blockers(&["t"]), ["stale_evidence"]);
}

#[test]
fn a_merge_that_would_change_auth_code_in_passing_is_blocked() {
    let repo = Sandbox::new();
    let text = "a = 1\nb = 2\nc = 3\nd = 4\n";
    repo.commit(&[("src/plain.py", text)]);
    repo.commit_on("edit", &[("src/plain.py", &format!("{text}e = 5\n"))]);
    repo.git(&["mv", "src/plain.py", "src/login.py"]);
    repo.commit(&[]);
    repo.agent(&["gate", "edit"])
        .exits(1)
        .says("main has changed src/login.py too");

    // With two merge bases, a branch that changes only docs can undo a fix.
    let repo = Sandbox::with_files(&[("src/auth.py", "open\n")]);
    repo.git(&["branch", "sly"]);
    repo.commit(&[("src/auth.py", "closed\n")]);
    let fix = repo.tip("main");
    repo.commit_on("sly", &[("a.md", "")]);
    repo.git(&["merge", "sly"]);
    repo.git(&["switch", "sly"]);
    repo.git(&["merge", "-s", "ours", &fix]);
    assert!(repo.blockers(&[]).contains(&"review_required".into()));
}

#[test]
fn a_failing_criterion_does_not_land_under_another_task() {
    let repo = Sandbox::new();
    repo.task("a", EDIT, &["--check", "test -e src/needed.py"])
        .exits(1);
    repo.task("b", "touch src/other.py", &["--base", "agent/a"])
        .exits(1);
    assert_eq!(repo.blockers(&["b", "--run"]), ["check_failed"]);
    repo.task("c", "touch src/needed.py", &["--base", "agent/a"])
        .exits(0);
}

#[test]
fn a_detached_checkout_gets_the_same_tier_as_its_branch() {
    let repo = Sandbox::new();
    repo.agent(&[
        "task",
        "change the login check",
        "--id",
        "t",
        "--with",
        EDIT,
    ])
    .exits(0);
    repo.commit_on("agent/t", &[("src/more.py", "x\n")]);
    repo.git(&["switch", "--detach", "agent/t"]);
    repo.git(&["branch", "-D", "agent/t"]);
    repo.agent(&["gate"])
        .exits(1)
        .says("review src/more.py, src/names.py")
        .says("git branch NAME");
}
