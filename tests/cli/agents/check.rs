use super::{BREAK, MEND, SKIP};
use crate::sandbox::Sandbox;

#[test]
fn uncommitted_work_on_the_protected_branch_is_judged_and_left_as_it_is() {
    let repo = Sandbox::with_failing_test();
    repo.shell(&format!(
        "{SKIP}; git add test_calc.py; echo note > notes.md"
    ));
    let state = || {
        let seen = [
            ["status", "--porcelain"],
            ["for-each-ref", "--"],
            ["worktree", "list"],
        ];
        (
            std::fs::read(repo.root.join(".git/index")).unwrap(),
            seen.map(|args| repo.git(&args)),
        )
    };
    repo.git(&["status"]);
    let before = state().1;

    let index = state().0;
    let ran = repo
        .agent(&["check"])
        .exits(1)
        .says("test_calc.py:7")
        .says("fix: make the code pass the test as it was");
    assert!(
        ran.stdout.lines().count() + ran.stderr.lines().count() < 10,
        "{ran:?}"
    );
    assert_eq!(state(), (index, before));

    repo.shell(MEND);
    repo.agent(&["check"]).exits(0).says("Allowed at L2");
}

#[test]
fn a_failure_comes_with_its_test_its_line_and_its_error() {
    let repo = Sandbox::with_failing_test();
    repo.shell(&format!("{MEND}; git commit -qam Mend; {BREAK}"));
    repo.agent(&["check"])
        .exits(1)
        .says("test_double")
        .says("(test_calc.py:11)")
        .says("9 != 6");
}

#[test]
fn untracked_code_counts_and_litter_does_not() {
    let repo = Sandbox::with_failing_test();
    repo.shell(
        "mkdir -p node_modules/auth; echo x > node_modules/auth/login.js; git init -q vendor",
    );
    repo.agent(&["check"]).exits(0).says("Allowed at L0");

    repo.shell(&format!("{MEND}; echo 'def login(): pass' > auth.py"));
    repo.agent(&["check"])
        .exits(1)
        .says("a person must review auth.py")
        .says("commit on a branch first");
}

#[test]
fn its_json_is_the_gates_for_the_same_work() {
    let repo = Sandbox::with_failing_test();
    repo.shell(&format!("git switch -qc work; {SKIP}"));
    let mut checked = repo.agent(&["check", "--json"]).exits(1).json();
    repo.shell("git commit -qam Skip");
    let gated = repo.agent(&["gate", "--run", "--json"]).exits(1).json();
    for key in ["fix", "alternative"] {
        checked["blockers"][0][key] = gated["blockers"][0][key].clone();
    }
    assert_eq!(
        (&checked["blockers"], &checked["tier"]),
        (&gated["blockers"], &gated["tier"])
    );
}
