use crate::sandbox::Sandbox;

const EDIT: &str = "echo 'trim = True' >> src/names.py";

#[test]
fn a_merge_moves_main_and_its_checkout_and_keeps_other_uncommitted_work() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    repo.write("README.md", "mine\n");
    repo.agent(&["merge", "t"]).exits(0).says("Merged t into main");
    assert_eq!(repo.tip("main"), repo.tip("agent/t"));
    assert_eq!(repo.git(&["status", "--porcelain"]), " M README.md");
    repo.agent(&["merge", "t"]).exits(0).says("already has");
    repo.agent(&["revise", "t", "more"]).exits(2).says("already merged");
}

#[test]
fn a_blocked_conflicting_or_obstructed_merge_changes_nothing() {
    let repo = Sandbox::new();
    repo.task("failed", "echo BROKEN > src/a.py", &[]).exits(1);
    repo.task("auth", "echo x > src/auth.py", &[]).exits(0);
    repo.task("clash", EDIT, &[]).exits(0);
    repo.task("in-the-way", "echo theirs > src/b.py", &[]).exits(0);
    repo.commit(&[("src/names.py", "rewritten\n")]);
    repo.write("src/b.py", "mine\n");
    let tip = repo.tip("main");

    repo.agent(&["merge", "failed"]).exits(1);
    repo.agent(&["merge", "auth"]).exits(1);
    repo.agent(&["merge", "clash"]).exits(4).says("conflicts with main in src/names.py");
    repo.agent(&["merge", "in-the-way"]).exits(4).says("src/b.py");

    assert_eq!(repo.tip("main"), tip);
    assert_eq!(
        (repo.git(&["status", "--porcelain"]), repo.read("src/b.py")),
        ("?? src/b.py".into(), "mine\n".into())
    );
    assert!(repo.has_only_its_checkout());
}

#[test]
fn two_changes_that_pass_alone_are_checked_together() {
    let repo = Sandbox::with_policy(
        "checks: {test: '! { test -e src/a.py && test -e src/b.py; } && ! grep -r raise src'}",
    );
    for name in ["a", "b", "c"] {
        repo.task(name, &format!("touch src/{name}.py"), &[]).exits(0);
    }
    repo.agent(&["merge", "a"]).exits(0);
    assert_eq!(
        repo.agent(&["merge", "b", "--json"]).exits(1).json()["gate"]["blockers"][0]["code"],
        "check_failed"
    );
    repo.agent(&["merge", "c"]).exits(0);
    assert_eq!((repo.tip("main^1"), repo.tip("main^2")), (repo.tip("agent/a"), repo.tip("agent/c")));
    assert_eq!(repo.git(&["ls-tree", "--name-only", "main:.git-agent/tasks"]), "a\nc");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_branch_that_is_being_rebased_is_not_moved() {
    let repo = Sandbox::new();
    repo.commit(&[("a.md", "")]);
    repo.task("t", EDIT, &[]).exits(0);
    repo.try_git(&["rebase", "--exec", "false", "HEAD^"]);
    repo.agent(&["merge", "t"]).exits(4).says("being rebased");
    repo.git(&["rebase", "--continue"]);
}

#[test]
fn a_second_protected_branch_is_named_in_the_fix_and_gets_the_merge() {
    let repo = Sandbox::with_policy(&format!(
        "protected: [main, 'release/*']\nchecks: {{test: '{}'}}",
        crate::sandbox::TEST
    ));
    repo.git(&["branch", "release/1"]);
    repo.commit_on("backport", &[("src/names.py", "fixed\n")]);
    repo.agent(&["gate", "backport", "--base", "release/1"])
        .exits(1)
        .says("fix: git agent verify backport --base release/1");
    repo.agent(&["verify", "backport", "--base", "release/1"]).exits(0);
    repo.agent(&["merge", "backport"]).exits(0).says("into release/1");
}
