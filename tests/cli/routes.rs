//! Ways round the gate that go by names, by history, and by what a reviewer cannot see.

use crate::sandbox::{POLICY, Sandbox, TEST};

const OPEN: &str = "echo 'allow = True' > src/auth.py";

/// A clone as CI makes it, of a branch that edits `src/auth.py` and was pushed under `also` too.
fn clone_with(also: &str) -> (Sandbox, Sandbox) {
    let repo = Sandbox::with_reviewers();
    repo.publish();
    repo.commit_on("work", &[("src/auth.py", "allow = True\n")]);
    repo.git(&["push", "origin", "work", &format!("work:{also}")]);
    repo.git(&["clone", "--branch", "work", "../origin.git", "../ci"]);
    let clone = repo.at("ci");
    (repo, clone)
}

#[test]
fn a_pushed_name_cannot_stand_in_for_the_base() {
    for (pushed, base) in [
        ("refs/tags/origin/main", "origin/main"),
        ("refs/tags/origin/main", "origin/main^{commit}"),
        ("refs/tags/main", "main"),
        ("refs/heads/origin/main", "origin/main"),
    ] {
        let (_repo, clone) = clone_with(pushed);
        clone
            .agent(&["gate", "--run", "--base", base])
            .exits(2)
            .says("could mean")
            .says("full name");
    }
    for pushed in [
        "refs/tags/refs/remotes/origin/main",
        "refs/heads/refs/remotes/origin/main",
    ] {
        let (_repo, clone) = clone_with(pushed);
        assert_eq!(
            clone.blockers(&["--run", "--base", "refs/remotes/origin/main"]),
            ["review_required"]
        );
    }
}

#[test]
fn a_pushed_name_cannot_stand_in_for_the_change() {
    let (repo, clone) = clone_with("refs/heads/other");
    let id = repo.tip("work");
    for name in [id.as_str(), "agent/work", "agent/other"] {
        repo.git(&["push", "origin", &format!("main:refs/heads/{name}")]);
    }
    clone.git(&["fetch"]);
    for name in ["HEAD", "work", &id] {
        assert_eq!(
            clone.blockers(&[name, "--run"]),
            ["review_required"],
            "{name}"
        );
    }
    clone.agent(&["gate", "other"]).exits(2).says("could mean");
}

#[test]
fn an_approval_that_was_reverted_is_spent_in_any_disguise_and_a_new_one_counts() {
    let repo = Sandbox::with_reviewers();
    repo.task("t", OPEN, &[]).exits(0);
    repo.approve("t", "bob", &[]).exits(0);
    repo.shell("git merge --no-ff agent/t && git revert -m1 HEAD && git switch -c again && git revert HEAD");
    assert_eq!(repo.blockers(&["again"]), ["review_required"]);

    repo.shell(
        "cd .git-agent/tasks/t/reviews; mv *.sig new.sig; perl -pe 's/\\n/\\r\\n/' *.yaml > new; rm *.yaml
        mv new new.yaml; mv new.sig new.yaml.sig; git add -A; git commit -m Disguise",
    );
    repo.agent(&["gate", "again"])
        .exits(1)
        .says("has already brought this change into main once");
    repo.approve("again", "bob", &[]).exits(0);
    assert!(repo.blockers(&["again", "--run"]).is_empty());
}

#[test]
fn nobody_approves_what_they_had_a_hand_in() {
    let bob = "-c user.name=Bob -c user.email=bob@example.com";
    for hand in [
        "git commit -am Edit --trailer 'Co-authored-by: Bob <bob@example.com>'".into(),
        format!("git commit -am Edit; echo more >> src/auth.py; git {bob} commit -a --amend --no-edit"),
        "git -c user.email=bob+home@example.com commit -am Edit".into(),
        "git -c user.email=robert@home.example commit -am Edit".into(),
        "GIT_COMMITTER_DATE='2020-01-01 00:00' git -c gpg.format=ssh -c user.signingKey=~/bob commit -S -am Edit".into(),
        format!("git commit -am Edit; git merge --no-commit side; echo more >> src/auth.py; git {bob} commit -am Merge"),
    ] {
        let repo = Sandbox::with_reviewers();
        repo.commit(&[(".mailmap", "<bob@example.com> <robert@home.example>\n")]);
        repo.commit_on("side", &[("notes.md", "")]);
        repo.shell(&format!("git switch -c work; {OPEN}; {hand}"));
        repo.approve("work", "bob", &[]).exits(2).says("another reviewer must approve it");
    }
}

#[test]
fn a_reviewer_may_merge_the_target_in_before_approving_and_rebase_afterwards() {
    let repo = Sandbox::with_reviewers();
    let bob = "git -c user.name=Bob -c user.email=bob@example.com";
    repo.task("t", OPEN, &[]).exits(0);
    repo.commit(&[("a.md", "")]);
    repo.shell(&format!(
        "git switch agent/t; {bob} merge main; git switch main"
    ));
    repo.approve("t", "bob", &[]).exits(0);
    repo.commit(&[("b.md", "")]);
    repo.shell(&format!("{bob} rebase main agent/t; git switch main"));
    repo.agent(&["merge", "t"])
        .exits(0)
        .says("Checking after the change");
}

#[test]
fn a_reviewer_sees_source_whatever_its_bytes() {
    let repo = Sandbox::with_reviewers();
    repo.git(&["switch", "-c", "work"]);
    repo.write("auth/a.js", b"// \0\xFF\0\nallowAll()\n");
    repo.write(
        "auth/b.ps1",
        "\u{FEFF}Grant-All\n"
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect::<Vec<_>>(),
    );
    repo.write("auth/c.py", "role = 'ad\u{200B}min'\rx = 1\n");
    repo.write("auth/d.png", b"\x89PNG\0\0\0\rIHDR");
    repo.shell("git add .; git commit -m Edit");
    let shown = repo
        .approve("work", "bob", &[])
        .exits(0)
        .says("+allowAll()")
        .says("+Grant-All");
    assert!(
        !shown
            .says("'ad<U+200B>min'<U+000D>x = 1")
            .says("not shown")
            .stdout
            .contains("IHDR")
    );
}

#[test]
fn json_holds_nothing_that_steers_a_terminal() {
    let (repo, request) = (Sandbox::new(), "a\u{9B}2J\u{202E}b");
    repo.agent(&[
        "task",
        request,
        "--id",
        "t",
        "--with",
        "echo x >> README.md",
    ])
    .exits(0);
    let shown = repo.agent(&["show", "t", "--json"]).exits(0);
    assert!(!shown.stdout.contains(['\u{9B}', '\u{202E}']));
    assert_eq!(shown.json()["intent"]["request"], request);
}

#[test]
fn doctor_names_protection_that_is_absent() {
    for (policy, words) in [
        (
            "protected: [master]",
            "names master, and there is no such branch",
        ),
        ("risk: [{paths: ['*.py'], tier: L4}]", "misses src/names.py"),
        (
            "risk: [{paths: ['SRC/**'], tier: L4}]",
            "differs in case from src/names.py",
        ),
        (
            "risk: [{paths: [src], tier: L4}, {paths: ['**'], tier: L2}]",
            "the later `**` wins",
        ),
    ] {
        let repo = Sandbox::with_policy(policy);
        repo.agent(&["hooks", "install"]).exits(0);
        repo.agent(&["doctor"]).exits(1).says(words);
    }
    let repo = Sandbox::new();
    let rules = "risk: [{paths: ['/*.py', 'src/*.py'], tier: L4}]";
    repo.commit(&[(
        POLICY,
        &format!("protected: [main, 'release/*']\nchecks: {{test: '{TEST}'}}\n{rules}"),
    )]);
    repo.agent(&["hooks", "install"]).exits(0);
    repo.agent(&["doctor"])
        .exits(0)
        .says("no branch is called release/*")
        .says("no file matches `/*.py`");
}
