use crate::sandbox::{POLICY, Sandbox};

const AUTH: &str = "echo 'allow = True' > src/auth.py";

fn hooked() -> Sandbox {
    let repo = Sandbox::with_reviewers();
    repo.agent(&["hooks", "install"]).exits(0);
    repo
}

/// This pins the order of git's ref transactions, which git does not promise.
#[test]
fn every_kind_of_merge_is_stopped_before_it_touches_a_file() {
    let repo = hooked();
    repo.task("t", AUTH, &[]).exits(0);
    repo.write("README.md", "mine\n");
    let state = || {
        (
            repo.tip("main"),
            repo.git(&["status", "--porcelain"]),
            repo.git(&["stash", "list"]),
            repo.read("src/auth.py"),
        )
    };
    let before = state();
    for command in [
        "merge",
        "merge --no-ff",
        "merge --squash",
        "merge --no-ff --no-verify",
        "merge --autostash",
        "pull --no-rebase .",
    ] {
        let ran = repo.try_git(&command.split(' ').chain(["agent/t"]).collect::<Vec<_>>());
        assert_ne!(
            ran.says("fix: git agent approve t")
                .says("Nothing was changed")
                .code,
            0,
            "{command}"
        );
        assert_eq!(state(), before, "{command}");
    }
    assert!(!repo.root.join(".git/MERGE_HEAD").exists());
}

#[test]
fn what_passes_the_gate_merges_in_every_way() {
    let repo = hooked();
    for (id, way) in [("a", "--ff-only"), ("b", "--no-ff"), ("c", "--squash")] {
        repo.task(id, &format!("echo {id} >> src/auth.py"), &[])
            .exits(0);
        repo.approve(id, "bob", &[]).exits(0);
        if id != "a" {
            repo.commit(&[(&format!("src/{id}.py"), "main moves on\n")]);
        }
        repo.git(&["merge", way, &format!("agent/{id}")]);
    }
    repo.git(&["commit", "--no-edit"]);
    assert_eq!(repo.read("src/auth.py"), "allow = False\na\nb\nc\n");
}

#[test]
fn an_unverified_task_and_a_persons_auth_branch_are_stopped_and_other_branches_are_not() {
    let repo = hooked();
    repo.task("t", "echo BROKEN > src/names.py", &[]).exits(1);
    repo.git(&["branch", "-m", "agent/t", "renamed"]);
    repo.commit_on("auth", &[("src/auth.py", "x\n")]);
    repo.commit_on("plain", &[("src/other.py", "x\n")]);
    assert_ne!(repo.try_git(&["merge", "renamed"]).says("failed").code, 0);
    assert_ne!(
        repo.try_git(&["merge", "plain", "auth"])
            .says("git agent verify auth")
            .code,
        0
    );
    repo.git(&["merge", "plain"]);
    repo.git(&["switch", "-c", "unprotected"]);
    repo.git(&["merge", "auth"]);
}

#[test]
fn the_branch_ref_is_the_backstop_and_its_advice_restores_the_files() {
    let repo = hooked();
    repo.commit_on("auth", &[("src/auth.py", "x\n")]);
    repo.commit(&[("src/other.py", "x\n")]);
    let tip = repo.tip("main");
    repo.write("new.txt", "mine\n");
    for command in [
        ["cherry-pick", "--no-edit", "auth"],
        ["reset", "--hard", "auth"],
    ] {
        let ran = repo.try_git(&command);
        let advice = ran
            .stderr
            .lines()
            .find_map(|line| line.trim().strip_prefix("git read-tree"))
            .unwrap_or_else(|| panic!("{ran:?}"));
        repo.git(
            &["read-tree"]
                .into_iter()
                .chain(advice.split_whitespace())
                .collect::<Vec<_>>(),
        );
        repo.git(&["cherry-pick", "--quit"]);
        assert_eq!(
            (repo.tip("main"), repo.git(&["status", "--porcelain"])),
            (tip.clone(), "?? new.txt".into())
        );
    }
    repo.try_git(&["rebase", "auth"]).says("git rebase --abort");
    repo.git(&["rebase", "--abort"]);
    repo.git(&["switch", "auth"]);
    for command in [
        &["branch", "-f", "main"][..],
        &["update-ref", "refs/heads/main", "auth"],
        &["fetch", ".", "+auth:main"],
    ] {
        assert_ne!(repo.try_git(command).code, 0);
        assert_eq!(repo.tip("main"), tip);
    }
}

#[test]
fn auth_code_that_is_slipped_into_a_merge_commit_is_caught_late() {
    let repo = hooked();
    repo.commit_on("plain", &[("src/plain.py", "x\n")]);
    repo.git(&["merge", "--no-ff", "--no-commit", "plain"]);
    repo.write("src/auth.py", "x\n");
    assert_ne!(
        repo.try_git(&["commit", "-am", "Merge"])
            .says("a person must review src/auth.py")
            .code,
        0
    );
}

#[test]
fn ordinary_work_on_the_protected_branch_is_left_alone() {
    let repo = hooked();
    repo.publish();
    repo.git(&["clone", "../origin.git", "../colleague"]);
    let colleague = repo.at("colleague");
    let upstream_moves = |content: &str| {
        colleague.commit(&[("src/payments.py", content)]);
        colleague.git(&["push"]);
    };
    upstream_moves("1\n");
    repo.git(&["pull"]);
    repo.commit(&[("src/auth.py", "mine\n")]);
    repo.git(&["commit", "--amend", "-m", "Amended"]);
    upstream_moves("2\n");
    repo.git(&["pull", "--rebase"]);
    upstream_moves("3\n");
    repo.git(&["pull", "--no-rebase"]);
    for command in [
        "revert --no-edit HEAD^",
        "reset --hard HEAD^",
        "pack-refs --all",
        "gc",
        "reset --hard origin/main",
        "switch -c side",
    ] {
        assert!(
            !repo
                .try_git(&command.split(' ').collect::<Vec<_>>())
                .exits(0)
                .stderr
                .contains("git-agent")
        );
    }
    upstream_moves("4\n");
    repo.git(&["fetch", "origin", "main:main"]);

    upstream_moves("5\n");
    repo.git(&["pull", "origin", "main"]);
    repo.commit(&[("src/other.py", "on top of upstream\n")]);
    repo.git(&["switch", "main"]);
    repo.git(&["merge", "side"]);

    repo.commit(&[(POLICY, "broken: [")]);
    repo.commit(&[("src/other.py", "still possible\n")]);
}

#[test]
fn only_the_protected_branchs_own_upstream_is_exempt() {
    let repo = hooked();
    repo.publish();
    repo.commit_on("auth", &[("src/auth.py", "x\n")]);
    repo.git(&["push", "origin", "auth"]);
    repo.git(&["branch", "-D", "auth"]);
    assert_ne!(
        repo.try_git(&["pull", "origin", "auth"])
            .says("git agent approve auth")
            .code,
        0
    );
}

#[test]
fn the_program_starts_only_for_local_branches_and_never_for_an_unknown_state() {
    let repo = hooked();
    repo.publish();
    repo.git(&["switch", "-c", "side"]);
    for number in 0..5 {
        repo.commit(&[(&format!("{number}.md"), "x")]);
        repo.at("origin.git")
            .git(&["branch", &format!("b{number}"), "main"]);
    }
    repo.script("../bin/git-agent", "echo >> ~/starts");
    let starts = |command: &str| {
        repo.write("../starts", "");
        let command = format!("PATH=~/bin:$PATH; {command}");
        crate::sandbox::finish(repo.command("sh").args(["-c", &command])).exits(0);
        repo.read("../starts").len()
    };
    assert_eq!(starts("git fetch"), 0);
    assert!(starts("git rebase --force-rebase main") <= 3);
    assert_eq!(
        starts("echo 0 1 refs/heads/main | .git/hooks/reference-transaction something-new"),
        0
    );
}
