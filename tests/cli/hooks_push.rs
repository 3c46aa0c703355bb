use crate::sandbox::{POLICY, Sandbox, finish};

fn published() -> Sandbox {
    let repo = Sandbox::with_reviewers();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.publish();
    repo
}

#[test]
fn the_first_push_passes_with_a_notice() {
    let repo = Sandbox::with_reviewers();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.git(&["init", "--bare", "../origin.git"]);
    repo.try_git(&["push", "../origin.git", "main"])
        .exits(0)
        .says("first push");
}

#[test]
fn checks_run_on_the_spot_only_where_no_evidence_counts() {
    let repo = published();
    repo.commit(&[("README.md", "docs\n")]);
    assert!(!repo.try_git(&["push"]).exits(0).stderr.contains("Checking"));
    repo.task("t", "echo x >> src/names.py", &[]).exits(0);
    repo.agent(&["merge", "t"]).exits(0);
    assert!(!repo.try_git(&["push"]).exits(0).stderr.contains("Checking"));

    repo.commit(&[("src/names.py", "BROKEN\n")]);
    repo.write("src/names.py", "fixed, and not committed\n");
    repo.try_git(&["push"]).exits(1).says("failed");
    repo.git(&["commit", "-am", "Fix"]);
    repo.try_git(&["push"]).exits(0).says("Checking");
}

#[test]
fn commits_made_straight_on_main_can_be_approved_and_verified_against_upstream() {
    let repo = published();
    repo.commit(&[("src/auth.py", "mine\n")]);
    repo.try_git(&["push"])
        .exits(1)
        .says("fix: git agent approve main");
    repo.approve("main", "bob", &[]).exits(0);
    repo.agent(&["verify"]).exits(0).says("Next: git push");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    repo.git(&["push"]);

    repo.commit(&[("src/auth.py", "again\n")]);
    repo.approve("main", "bob", &[]).exits(0);
    repo.git(&["push"]);
}

#[test]
fn the_remote_ref_decides_and_every_line_is_judged() {
    let repo = published();
    repo.commit_on("docs", &[("README.md", "x\n")]);
    repo.git(&["switch", "-c", "auth"]);
    repo.commit(&[("src/auth.py", "x\n")]);
    for refs in [
        &["HEAD:main"][..],
        &["docs", "auth:main"],
        &["auth^{/Change things}:refs/heads/main"],
    ] {
        repo.try_git(&[&["push", "origin"], refs].concat())
            .exits(1)
            .says("a person must review src/auth.py");
    }
    repo.git(&["branch", "-M", "main"]);
    repo.try_git(&["push", "origin", "main"]).exits(1);
}

#[test]
fn a_local_commit_cannot_lift_the_protection_and_a_forced_rewind_is_judged() {
    let repo = published();
    repo.try_git(&["push", "--force", "origin", "main^:main"])
        .exits(1)
        .says("src/auth.py");
    repo.commit(&[(POLICY, "protected: [other]\n")]);
    repo.try_git(&["push"]).exits(1).says("config.yaml");
}

#[test]
fn other_branches_tags_deletions_and_empty_pushes_pass() {
    let repo = published();
    repo.task("t", "echo x > src/auth.py", &[]).exits(0);
    repo.try_git(&["push", "origin", "agent/t"])
        .exits(0)
        .says("Blocked at L4");
    repo.git(&["tag", "-am", "One", "v1", "agent/t"]);
    for refs in ["v1", ":agent/t", "main"] {
        assert!(
            !repo
                .try_git(&["push", "origin", refs])
                .exits(0)
                .stderr
                .contains("Blocked")
        );
    }
}

#[test]
fn a_remote_tip_that_is_unknown_here_blocks_with_the_fix() {
    let repo = published();
    repo.git(&["clone", "../origin.git", "../colleague"]);
    repo.at("colleague").commit(&[("README.md", "theirs\n")]);
    repo.at("colleague").git(&["push"]);
    repo.commit(&[("a.md", "")]);
    repo.try_git(&["push", "--force"])
        .exits(1)
        .says("fix: git pull");
}

#[test]
fn the_hooks_work_without_the_program_on_the_path() {
    let repo = published();
    repo.commit(&[("src/auth.py", "x\n")]);
    finish(repo.command("git").arg("push").env("PATH", "/usr/bin:/bin"))
        .exits(1)
        .says("a person must review");
}

#[test]
fn tracking_a_review_branch_does_not_make_its_commits_accepted() {
    let repo = published();
    repo.commit(&[("src/auth.py", "x\n")]);
    repo.git(&["push", "-u", "origin", "main:review-me"]);
    repo.try_git(&["push", "origin", "main"]).exits(1);
}
