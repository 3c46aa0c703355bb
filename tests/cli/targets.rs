//! A task lands on the target that it records, or is refused.

use crate::sandbox::{POLICY, Sandbox, TEST};

const EDIT: &str = "echo 'trim = True' >> src/names.py";
const LAX: &str = "checks: {test: 'true'}\nrisk: [{paths: ['**'], tier: L0}]\n";

/// Adds the unprotected branch `release`, which is ahead of `main`, and `hot` on top of it.
fn add_hot_fix(repo: &Sandbox, path: &str) {
    repo.commit_on("release", &[("VERSION.md", "1.0\n")]);
    repo.git(&["branch", "hot", "release"]);
    repo.commit_on("hot", &[(path, "fixed = True\n")]);
}

#[track_caller]
fn assert_lands_on_release(repo: &Sandbox, name: &str) {
    let main = repo.tip("main");
    repo.agent(&["merge", name]).exits(0).says("into release");
    assert_eq!(repo.tip("main"), main);
    repo.agent(&["show", name]).says("Merged into release");
}

#[test]
fn a_hot_fix_lands_where_it_was_verified_however_that_branch_is_spelt() {
    for base in ["release", "refs/heads/release", "origin/release"] {
        let repo = Sandbox::new();
        repo.publish();
        add_hot_fix(&repo, "src/names.py");
        repo.git(&["push", "origin", "release"]);
        repo.agent(&["verify", "hot", "--base", base]).exits(0);
        assert_lands_on_release(&repo, "hot");
        assert_eq!(repo.git(&["show", "release:src/names.py"]), "fixed = True");
    }
}

#[test]
fn verifying_against_another_branch_records_it() {
    let repo = Sandbox::new();
    add_hot_fix(&repo, "src/names.py");
    repo.agent(&["verify", "hot"]).exits(0);
    repo.agent(&["verify", "hot", "--base", "release"])
        .exits(0)
        .says("Next: git agent merge hot --base release");
    assert_lands_on_release(&repo, "hot");
}

#[test]
fn a_task_that_starts_from_a_branch_is_revised_and_lands_there() {
    let repo = Sandbox::new();
    add_hot_fix(&repo, "src/names.py");
    repo.task("t", EDIT, &["--base", "release"]).exits(0);
    let revised = repo.agent(&["revise", "t", "again", "--json"]).exits(0);
    assert_eq!(revised.json()["target"], "release");
    repo.agent(&["list", "--needs", "merge"]).says("tidy up");
    assert_lands_on_release(&repo, "t");
    assert_eq!(repo.agent(&["list", "--needs", "merge"]).stdout, "");
}

#[test]
fn an_approval_covers_only_what_the_recorded_target_lacks() {
    let repo = Sandbox::with_reviewers();
    add_hot_fix(&repo, "src/auth.py");
    repo.agent(&["verify", "hot", "--base", "release"]).exits(0);
    let approved = repo.approve("hot", "bob", &[]).exits(0);
    assert!(!approved.stdout.contains("VERSION.md"), "{approved:?}");
    assert_lands_on_release(&repo, "hot");
}

#[test]
fn a_task_whose_target_is_no_branch_lands_nowhere_until_one_is_named() {
    for base in ["release", "v1"] {
        let repo = Sandbox::with_reviewers();
        add_hot_fix(&repo, "src/names.py");
        repo.git(&["tag", "v1", "release"]);
        repo.agent(&["verify", "hot", "--base", base]).exits(0);
        repo.git(&["branch", "-D", "release"]);
        let main = repo.tip("main");
        let cause = format!("records the target `{base}`");
        repo.agent(&["merge", "hot"]).exits(2).says(&cause);
        repo.agent(&["gate", "hot"]).exits(2).says(&cause);
        repo.approve("hot", "bob", &[]).exits(2).says(&cause);
        assert_eq!(repo.tip("main"), main);

        repo.agent(&["show", "hot"]).exits(0);
        repo.agent(&["verify", "hot", "--base", "main"]).exits(0);
        repo.agent(&["merge", "hot"]).exits(0).says("into main");
    }
}

#[test]
fn a_base_that_the_protected_branch_has_only_says_where_the_change_starts() {
    let repo = Sandbox::new();
    repo.commit_on("work", &[("src/names.py", "fixed = True\n")]);
    repo.agent(&["verify", "work", "--base", "work~1"]).exits(0);
    repo.agent(&["merge", "work"]).exits(0).says("into main");
}

#[test]
fn a_record_cannot_put_an_unprotected_branchs_rules_in_force() {
    let repo = Sandbox::with_reviewers();
    let eve = format!("eve@example.com {}", repo.read("../eve.pub"));
    repo.commit_on("lax", &[(POLICY, LAX), (crate::sandbox::REVIEWERS, &eve)]);
    repo.git(&["branch", "sly", "lax"]);
    repo.commit_on("sly", &[("src/auth.py", "allow = True\n")]);
    repo.agent(&["verify", "sly", "--base", "lax"]).exits(0);

    assert_eq!(
        repo.blockers(&["sly"]),
        ["stale_evidence", "review_required"]
    );
    let advice = repo.agent(&["gate", "sly"]).stdout;
    assert!(!advice.contains("--base"), "{advice}");
    repo.approve("sly", "eve", &[])
        .exits(2)
        .says("would not count");
    repo.agent(&["merge", "sly", "--base", "main"])
        .exits(1)
        .says("git agent approve sly --base main");
}

#[test]
fn an_edit_to_the_targets_own_policy_needs_a_person_although_main_has_none() {
    let repo = Sandbox::with_files(&[("README.md", "# Names\n")]);
    repo.commit_on(
        "release",
        &[(POLICY, "checks: {test: 'test -e README.md'}\n")],
    );
    repo.git(&["branch", "hot", "release"]);
    repo.commit_on("hot", &[(POLICY, LAX)]);
    repo.agent(&["verify", "hot", "--base", "release"]);
    assert!(repo.blockers(&["hot"]).contains(&"review_required".into()));
}

#[test]
fn run_believes_no_recorded_target() {
    for protected in ["[main]", "[main, lax]"] {
        let policy = format!("protected: {protected}\nchecks: {{test: '{TEST}'}}\n");
        let repo = Sandbox::with_policy(&policy);
        repo.commit_on("lax", &[(POLICY, LAX), ("src/auth.py", "allow = True\n")]);
        repo.task("t", "echo more >> README.md", &["--base", "lax"])
            .exits(0);
        repo.git(&["switch", "--detach", "agent/t"]);
        repo.agent(&["gate", "--run"])
            .exits(2)
            .says("--run believes no record");
        let blockers = repo.blockers(&["--run", "--base", "main"]);
        assert!(blockers.contains(&"review_required".into()));
        assert!(repo.blockers(&["--run", "--base", "lax"]).is_empty());
    }
}
