use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::sandbox::{Sandbox, finish};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

#[test]
fn a_merge_moves_main_and_its_checkout_and_keeps_other_uncommitted_work() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    repo.write("README.md", "mine\n");
    repo.agent(&["merge", "t"])
        .exits(0)
        .says("Merged t into main");
    assert_eq!(repo.tip("main"), repo.tip("agent/t"));
    assert_eq!(repo.git(&["status", "--porcelain"]), " M README.md");
    repo.agent(&["merge", "t"]).exits(0).says("already has");
    repo.agent(&["revise", "t", "more"])
        .exits(2)
        .says("already merged");
}

#[test]
fn a_blocked_conflicting_or_obstructed_merge_changes_nothing() {
    let repo = Sandbox::new();
    repo.task("failed", "echo BROKEN > src/a.py", &[]).exits(1);
    repo.task("auth", "echo x > src/auth.py", &[]).exits(0);
    repo.task("clash", EDIT, &[]).exits(0);
    repo.task("in-the-way", "echo theirs > src/b.py", &[])
        .exits(0);
    repo.commit(&[("src/names.py", "rewritten\n")]);
    repo.write("src/b.py", "mine\n");
    let tip = repo.tip("main");

    repo.agent(&["merge", "failed"]).exits(1);
    repo.agent(&["merge", "auth"]).exits(1);
    repo.agent(&["merge", "clash"])
        .exits(4)
        .says("conflicts with main in src/names.py");
    repo.agent(&["merge", "in-the-way"])
        .exits(4)
        .says("src/b.py");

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
        repo.task(name, &format!("touch src/{name}.py"), &[])
            .exits(0);
    }
    repo.agent(&["merge", "a"]).exits(0);
    assert_eq!(
        repo.agent(&["merge", "b", "--json"]).exits(1).json()["gate"]["blockers"][0]["code"],
        "check_failed"
    );
    repo.agent(&["merge", "c"]).exits(0);
    assert_eq!(
        (repo.tip("main^1"), repo.tip("main^2")),
        (repo.tip("agent/a"), repo.tip("agent/c"))
    );
    assert_eq!(
        repo.git(&["ls-tree", "--name-only", "main:.git-agent/tasks"]),
        "a\nc"
    );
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
    repo.agent(&["verify", "backport", "--base", "release/1"])
        .exits(0);
    repo.agent(&["merge", "backport"])
        .exits(0)
        .says("into release/1");
}

#[test]
fn a_squash_is_one_commit_that_why_still_explains() {
    let repo = Sandbox::with_reviewers();
    repo.agent(&[
        "task",
        "open the door",
        "--id",
        "t",
        "--with",
        "echo 'allow = True' > src/auth.py",
    ])
    .exits(0);
    repo.approve("t", "bob", &[]).exits(0);
    let start = repo.tip("main");
    repo.try_git(&[
        "-c",
        "user.email=bob@example.com",
        "agent",
        "merge",
        "t",
        "--squash",
    ])
    .exits(0);
    assert_eq!(repo.git(&["log", "--format=%P", "-1"]), start);
    let message = "Open the door\n\nAgent-Task: t\nCo-authored-by: Ada <ada@example.com>";
    assert_eq!(repo.git(&["log", "--format=%B", "-1"]), message);
    assert!(
        repo.blockers(&["main", "--base", &start, "--run"])
            .is_empty()
    );
    repo.agent(&["why", "src/auth.py:1"])
        .exits(0)
        .says("open the door");
    repo.agent(&["merge", "t", "--squash"])
        .exits(0)
        .says("already has");
}

#[test]
fn stale_evidence_is_replaced_by_a_run_that_is_no_easier() {
    let repo = Sandbox::with_policy("checks: {test: '! grep -e BROKEN -e raise src/names.py'}");
    for (id, path, text, code) in [
        ("a", "src/names.py", "BROKEN\n", "check_failed"),
        ("b", "src/unused.py", "x = 1\n", "no_checks"),
    ] {
        repo.task(id, EDIT, &[]).exits(0);
        repo.commit_on(&format!("agent/{id}"), &[(path, text)]);
        assert_eq!(
            repo.agent(&["merge", id, "--json"]).exits(1).json()["gate"]["blockers"][0]["code"],
            code
        );
    }
}

#[test]
fn reverting_a_routine_task_with_its_test_needs_no_reviewer_and_a_sensitive_one_does() {
    let tests = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_two(self): self.assertEqual(calc.half(4), 2)\n";
    let repo = Sandbox::with_policy("checks: {test: python3 -B -m unittest}");
    repo.commit(&[
        ("calc.py", "def half(n):\n    return n // 2\n"),
        ("test_calc.py", tests),
    ]);
    let test = "echo '    def test_odd(self): self.assertEqual(calc.half(3), 1.5)' >> test_calc.py";
    repo.task("t", &format!("perl -pi -e 's|//|/|' calc.py; {test}"), &[])
        .exits(0);
    repo.shell(
        "git merge --no-ff agent/t; git switch -c undo; git revert -m1 HEAD; git switch main",
    );
    repo.agent(&["gate", "undo", "--run"])
        .exits(0)
        .says("has changed: test_calc.py::T::test_odd");

    repo.shell(
        "git switch -c hide; git rm -r .git-agent/tasks; git commit -m Hide; git switch main",
    );
    assert!(repo.blockers(&["hide"]).contains(&"review_required".into()));
    repo.agent(&[
        "task",
        "fix the login",
        "--id",
        "s",
        "--with",
        "echo 'x = 1' >> calc.py",
    ]);
    repo.shell("git merge --no-ff agent/s; git switch -c undo-s; git revert -m1 HEAD");
    assert!(repo.blockers(&[]).contains(&"review_required".into()));
}

#[test]
fn an_ignored_file_is_not_overwritten() {
    let repo = Sandbox::new();
    repo.task("t", "echo theirs > notes.md", &[]).exits(0);
    repo.write(".git/info/exclude", "notes.md\n");
    repo.write("notes.md", "mine\n");
    repo.agent(&["merge", "t"]).exits(4).says("notes.md");
    assert_eq!(repo.read("notes.md"), "mine\n");
}

/// A merge that adds, edits and deletes, beside work of the user's. `signal` comes as main moves.
fn struck_by(signal: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.commit(&[("old.md", "old\n"), ("mine.md", "")]);
    repo.task(
        "t",
        "mkdir new; echo a > new/a.md; rm old.md; echo b >> README.md",
        &[],
    )
    .exits(0);
    repo.write("mine.md", "mine\n");
    let hook = ".git/hooks/reference-transaction";
    repo.script(
        hook,
        &format!("grep -q heads/main && rm {hook} && kill -{signal} 0; true"),
    );
    assert_ne!(
        finish(
            repo.command("git-agent")
                .args(["merge", "t"])
                .process_group(0)
        )
        .code,
        0
    );
    assert_ne!(repo.tip("main"), repo.tip("agent/t"));
    repo
}

#[test]
fn an_interrupted_merge_is_undone_and_can_be_run_again() {
    let repo = struck_by("TERM");
    assert_eq!(repo.git(&["status", "--porcelain"]), " M mine.md");
    assert!(!repo.root.join("new").exists());
    repo.agent(&["merge", "t"]).exits(0);
}

#[test]
fn a_killed_merge_is_finished_by_the_next_and_a_later_edit_is_kept() {
    let repo = struck_by("KILL");
    repo.write("new/a.md", "my edit\n");
    repo.agent(&["merge", "t"]).exits(0);
    assert_eq!(
        repo.git(&["status", "--porcelain"]),
        " M mine.md\n M new/a.md"
    );
    assert_eq!(repo.read("new/a.md"), "my edit\n");
}

#[test]
fn a_merge_that_cannot_write_is_undone() {
    let repo = Sandbox::new();
    repo.task("t", "echo a > A.md; seq 40000 >> README.md", &[])
        .exits(0);
    finish(
        repo.command("sh")
            .args(["-c", "trap '' XFSZ; ulimit -f 100; git-agent merge t"]),
    )
    .exits(4);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    repo.agent(&["merge", "t"]).exits(0);
}

#[test]
fn merges_side_by_side_take_turns() {
    let (repo, ids) = (Sandbox::new(), ["a", "b", "c"]);
    for id in ids {
        repo.task(id, &format!("echo {id} > {id}.md"), &[]).exits(0);
    }
    let start = |id| {
        repo.command("git-agent")
            .args(["merge", id])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    for merge in ids.map(start) {
        assert!(merge.unwrap().wait().unwrap().success());
    }
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(
        ids.map(|id| repo.read(&format!("{id}.md"))).concat(),
        "a\nb\nc\n"
    );
}
