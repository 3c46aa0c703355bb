use serde_json::json;

use crate::sandbox::{IMPORTS_TRIM, Sandbox};

#[test]
fn a_person_writes_a_manual_task_then_verifies_and_merges_it() {
    let repo = Sandbox::new();
    let task = repo
        .agent(&["task", "trim names", "--manual", "--id", "t", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&task["state"], &task["stop_reason"]),
        (&json!("admitted"), &json!(null))
    );
    let worktree = repo.at(task["worktree"].as_str().unwrap());
    assert_eq!(
        worktree.git(&["status", "--porcelain", "--branch"]),
        "## agent/t"
    );

    worktree.write("src/names.py", "trim = True\n");
    worktree
        .agent(&["verify"])
        .exits(2)
        .says("commit your work");
    worktree.git(&["commit", "-am", "Trim"]);
    assert_eq!(
        worktree.agent(&["verify", "--json"]).exits(0).json()["stop_reason"],
        "verified"
    );
    assert_eq!(worktree.git(&["status", "--porcelain"]), "");

    repo.agent(&["merge", "t"]).exits(0);
    assert_eq!(repo.read("src/names.py"), "trim = True\n");
    assert!(repo.has_only_its_checkout());
}

#[test]
fn an_ordinary_branch_gets_one_record_and_keeps_its_uncommitted_work() {
    let repo = Sandbox::new();
    repo.git(&["switch", "-c", "feature/trim"]);
    repo.commit(&[("src/names.py", "trim = True\n")]);
    repo.write("README.md", "staged\n");
    repo.git(&["add", "README.md"]);
    repo.write("src/names.py", "BROKEN, and not committed\n");
    assert_eq!(repo.blockers(&[]), ["no_evidence"]);

    let first = repo.agent(&["verify", "--json"]).exits(0).json();
    assert_eq!(
        (&first["branch"], &first["request"]),
        (&json!("feature/trim"), &json!("Change things"))
    );
    assert_eq!(
        repo.git(&["status", "--porcelain"]),
        "M  README.md\n M src/names.py"
    );
    assert_eq!(
        repo.agent(&["verify", "--json"]).exits(0).json()["id"],
        first["id"]
    );
    assert_eq!(
        repo.agent(&["list", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn verify_can_add_the_check_that_a_change_lacks() {
    let repo = Sandbox::with_policy("");
    repo.task("t", "echo trim = 1 >> src/names.py", &[])
        .exits(1);
    assert_eq!(repo.blockers(&["t"]), ["no_checks"]);
    repo.agent(&["verify", "t", "--check", IMPORTS_TRIM])
        .exits(0);
    assert!(repo.blockers(&["t"]).is_empty());
}

#[test]
fn a_rebased_task_counts_only_its_own_files() {
    let repo = Sandbox::new();
    repo.task("t", "echo trim >> src/names.py", &[]).exits(0);
    repo.commit(&[("src/other.py", "x\n")]);
    repo.git(&["rebase", "main", "agent/t"]);
    assert_eq!(
        repo.agent(&["verify", "--json"]).exits(0).json()["evidence"]["changed_files"],
        json!(["src/names.py"])
    );
}

#[test]
fn a_merge_keeps_a_manual_worktree_that_holds_ignored_files() {
    let repo = Sandbox::with_files(&[(".gitignore", ".env\n")]);
    let task = repo
        .agent(&["task", "docs", "--manual", "--id", "t", "--json"])
        .json();
    let worktree = repo.at(task["worktree"].as_str().unwrap());
    worktree.write(".env", "mine");
    worktree.commit(&[("README.md", "x")]);
    repo.agent(&["merge", "t"]).exits(0).says("so it stays");
    assert_eq!(worktree.read(".env"), "mine");
}

#[test]
fn verifying_again_commits_only_what_it_learns() {
    let repo = Sandbox::with_policy("checks: {test: '! grep -r raise src && test ! -e ~/down'}");
    repo.git(&["config", "agent.sandbox", "none"]);
    repo.task("t", "echo 'x = 1' >> src/names.py", &[]).exits(0);
    let tip = repo.tip("agent/t");
    repo.agent(&["verify", "t"])
        .exits(0)
        .says("nothing is committed");
    assert_eq!(repo.tip("agent/t"), tip);
    repo.write("../down", "");
    repo.agent(&["verify", "t"]).exits(1);
    assert_eq!(repo.tip("agent/t^"), tip);
}

#[test]
fn a_check_that_repeats_the_policys_keeps_its_local_path() {
    let test = "test ! -e /home/ada/down && ! grep -r raise src";
    let repo = Sandbox::with_policy(&format!("checks: {{test: '{test}'}}"));
    repo.task("t", "echo 'x = 1' >> src/names.py", &["--check", test])
        .exits(0);
    assert!(repo.blockers(&["t"]).is_empty());
}

#[test]
fn an_approved_branch_without_evidence_is_told_to_verify() {
    let repo = Sandbox::with_reviewers();
    repo.commit_on("work", &[("src/auth.py", "allow = True\n")]);
    repo.approve("work", "bob", &[]).exits(0);
    repo.agent(&["show", "work"])
        .says("Next: git agent verify ");
}
