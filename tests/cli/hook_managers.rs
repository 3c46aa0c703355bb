//! The hooks beside the real husky, lefthook, pre-commit and Git LFS. `.ci/run` installs those and
//! runs these tests; `cargo test` leaves them out.

use crate::sandbox::{Sandbox, finish};

fn shell(repo: &Sandbox, command: &str) {
    finish(repo.command("sh").args(["-c", command])).exits(0);
}

/// `manage` sets up a manager whose own pre-push touches `~/theirs`. It is run before or after
/// git-agent's installation, and again later, as a package install would.
fn coexists(files: &[(&str, &str)], manage: &str, ours_first: bool) {
    let repo = Sandbox::with_reviewers();
    repo.commit(files);
    repo.publish();
    if !ours_first {
        shell(&repo, manage);
    }
    repo.agent(&["hooks", "install"]).exits(0);
    shell(&repo, manage);
    repo.agent(&["doctor"]).exits(0);

    repo.commit_on("auth", &[("src/auth.py", "x\n")]);
    assert_ne!(
        repo.try_git(&["merge", "auth"])
            .says("a person must review")
            .code,
        0
    );
    repo.try_git(&["push", "origin", "auth:main"])
        .exits(1)
        .says("a person must review");
    let theirs_runs = |content: &str| {
        shell(&repo, "rm -f ~/theirs");
        repo.commit(&[("README.md", content)]);
        repo.git(&["push"]);
        assert!(repo.home.join("theirs").exists());
    };
    theirs_runs("with the gate\n");

    repo.agent(&["hooks", "uninstall"]).exits(0);
    theirs_runs("without the gate\n");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    shell(
        &repo,
        "! grep -rs 'git-agent' .git/hooks* .git/info .husky .lefthook* lefthook*",
    );
}

#[test]
#[ignore = "needs husky"]
fn husky() {
    coexists(
        &[(
            ".husky/pre-push",
            "grep -q refs/heads/main && touch ~/theirs\n",
        )],
        "husky",
        false,
    );
}

#[test]
#[ignore = "needs lefthook"]
fn lefthook() {
    for ours_first in [false, true] {
        coexists(
            &[(
                "lefthook.yml",
                "pre-push:\n  commands:\n    own:\n      run: touch ~/theirs\n",
            )],
            "lefthook install",
            ours_first,
        );
    }
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit() {
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: own, name: own, entry: sh -c 'touch ~/theirs', language: system, stages: [pre-push]}\n";
    for ours_first in [false, true] {
        coexists(
            &[(".pre-commit-config.yaml", config)],
            "pre-commit install -t pre-push",
            ours_first,
        );
    }
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_users_can_add_the_hook_by_url() {
    let source = Sandbox::with_files(&[(
        ".pre-commit-hooks.yaml",
        include_str!("../../.pre-commit-hooks.yaml"),
    )]);
    let repo = Sandbox::with_reviewers();
    let config = format!(
        "repos:\n- repo: {}\n  rev: {}\n  hooks: [{{id: git-agent-gate}}]\n",
        source.root.display(),
        source.tip("HEAD")
    );
    repo.commit(&[(".pre-commit-config.yaml", &config)]);
    repo.publish();
    shell(&repo, "pre-commit install -t pre-push");
    repo.commit(&[("README.md", "x\n")]);
    repo.git(&["push"]);
    repo.commit(&[("src/auth.py", "x\n")]);
    repo.try_git(&["push"])
        .exits(1)
        .says("a person must review");
}

#[test]
#[ignore = "needs Git LFS"]
fn git_lfs_still_uploads() {
    for ours_first in [false, true] {
        let repo = Sandbox::new();
        repo.commit(&[(".gitattributes", "*.png filter=lfs -text\n")]);
        repo.publish();
        shell(
            &repo,
            if ours_first {
                "git agent hooks install && git lfs install --skip-repo"
            } else {
                "git lfs install && git agent hooks install"
            },
        );
        repo.task("t", "echo picture > logo.png", &[]).exits(0);
        repo.agent(&["merge", "t"]).exits(0);
        repo.git(&["push"]);
        assert!(
            repo.git(&["cat-file", "blob", "main:logo.png"])
                .contains("oid sha256:")
        );
        repo.git(&["clone", "../origin.git", "../clone"]);
        assert_eq!(repo.at("clone").read("logo.png"), "picture\n");
    }
}
