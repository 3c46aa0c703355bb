//! An approval covers the same bytes on another protected branch, once.

use crate::sandbox::{POLICY, REVIEWERS, Sandbox};

const OPEN: (&str, &str) = ("src/auth.py", "allow = True\n");

/// `release` is protected, and the task `t` is approved for `main`.
fn approved() -> Sandbox {
    let repo = Sandbox::with_reviewers();
    let policy = repo.read(POLICY) + "protected: [main, release]\n";
    repo.commit(&[(POLICY, &policy)]);
    repo.git(&["branch", "release"]);
    repo.task("t", "echo 'allow = True' > src/auth.py", &[]);
    repo.approve("t", "bob", &[]).exits(0);
    repo
}

/// Commits `file` on a new branch from `release`, and returns the blockers there.
fn backport(repo: &Sandbox, branch: &str, file: (&str, &str)) -> Vec<String> {
    repo.git(&["branch", branch, "release"]);
    repo.commit_on(branch, &[file]);
    repo.blockers(&[branch, "--base", "release", "--run"])
}

#[test]
fn the_same_bytes_land_on_the_release_once() {
    let repo = approved();
    repo.publish();
    repo.shell("git push origin release; git agent hooks install");
    assert_eq!(backport(&repo, "early", OPEN), ["review_required"]);
    repo.agent(&["merge", "t", "--squash"]).exits(0);
    assert!(backport(&repo, "back", OPEN).is_empty());
    repo.shell(
        "git agent verify back --base release; git agent merge back; git push origin release",
    );

    repo.commit_on("release", &[("src/auth.py", "allow = False\n")]);
    assert_eq!(backport(&repo, "again", OPEN), ["review_required"]);
    repo.agent(&["gate", "again", "--base", "release"])
        .says("already brought this change into release once");
}

#[test]
fn other_bytes_before_or_after_need_their_own_approval() {
    let repo = approved();
    repo.agent(&["merge", "t"]).exits(0);
    let other = ("src/auth.py", "allow = 1\n");
    assert_eq!(backport(&repo, "after", other), ["review_required"]);
    repo.commit_on("release", &[other]);
    assert_eq!(backport(&repo, "before", OPEN), ["review_required"]);
}

#[test]
fn several_approved_steps_go_back_together() {
    let repo = approved();
    repo.agent(&["merge", "t"]).exits(0);
    repo.task("u", "echo 'allow = 2' > src/auth.py", &[]);
    repo.approve("u", "bob", &[]).exits(0);
    repo.agent(&["merge", "u"]).exits(0);
    assert!(backport(&repo, "both", ("src/auth.py", "allow = 2\n")).is_empty());
}

#[test]
fn the_releases_own_reviewers_decide() {
    let repo = approved();
    repo.agent(&["merge", "t"]).exits(0);
    let eve = format!("eve@example.com {}", repo.read("../eve.pub"));
    repo.commit_on("release", &[(REVIEWERS, &eve)]);
    assert_eq!(backport(&repo, "back", OPEN), ["review_required"]);
}

#[test]
fn an_approval_that_was_taken_back_covers_nothing() {
    let repo = approved();
    repo.agent(&["reject", "t", "Too open", "--key", "../bob"])
        .exits(0);
    repo.agent(&[
        "revise",
        "t",
        "x",
        "--with",
        "echo 'allow = 2' > src/auth.py",
    ]);
    repo.approve("t", "bob", &[]).exits(0);
    repo.agent(&["merge", "t"]).exits(0);
    assert_eq!(backport(&repo, "first", OPEN), ["review_required"]);
    assert!(backport(&repo, "second", ("src/auth.py", "allow = 2\n")).is_empty());
}
