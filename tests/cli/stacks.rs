//! A task that is stacked on another carries only its own change.

use crate::sandbox::Sandbox;

/// `child` deletes one file of `parent`, edits another and adds a third.
fn stack() -> Sandbox {
    let repo = Sandbox::with_reviewers();
    repo.task(
        "parent",
        "echo a > KEPT.md; echo b > DRAFT.md",
        &["-m", "Draft"],
    )
    .exits(0);
    let edit = "rm DRAFT.md; echo edited > KEPT.md; echo c > FINAL.md";
    let child = repo.task("child", edit, &["--base", "agent/parent", "-m", "Finish"]);
    assert_eq!(child.exits(0).json()["intent"]["parent"], "parent");
    repo
}

#[test]
fn a_child_lands_its_own_change_however_its_parent_did() {
    for landing in [
        "git agent merge parent",
        "git agent merge parent --squash --delete-branch",
        "git commit --allow-empty -m Other; git cherry-pick main..agent/parent",
        "git agent revise parent more --with 'echo d > MORE.md'; git agent merge parent --squash",
    ] {
        let repo = stack();
        repo.shell(landing);
        repo.agent(&["list", "--needs", "merge"]).says("child");
        repo.agent(&["merge", "child"])
            .exits(0)
            .says("Merged child");
        assert_eq!(repo.read("KEPT.md"), "edited\n", "{landing}");
        assert!(!repo.root.join("DRAFT.md").exists(), "{landing}");
        let subjects = repo.git(&["log", "--format=%s"]);
        assert_eq!(subjects.matches("Draft").count(), 1, "{subjects}");
        assert_eq!(subjects.matches("Finish").count(), 1, "{subjects}");
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
        repo.agent(&["merge", "child"]).says("already has");
    }
}

#[test]
fn keeping_a_childs_commits_takes_the_rebase_that_is_named() {
    let repo = stack();
    let rebase = format!("git rebase --onto main {:.12}", repo.tip("agent/parent"));
    repo.agent(&["merge", "parent", "--squash"]).exits(0);
    repo.agent(&["gate", "child", "--run"]).says(&rebase);
    repo.agent(&["merge", "child", "--no-squash"])
        .exits(2)
        .says(&rebase);
    repo.shell(&format!("{rebase} agent/child; git switch main"));
    repo.agent(&["merge", "child", "--no-squash"]).exits(0);
    assert_eq!(repo.tip("main"), repo.tip("agent/child"));
}

#[test]
fn a_child_that_conflicts_with_its_parents_revision_changes_nothing() {
    let repo = stack();
    repo.shell(
        "git agent revise parent x --with 'echo z > KEPT.md'; git agent merge parent --squash",
    );
    let tip = repo.tip("main");
    repo.agent(&["list", "--needs", "blocked"])
        .says("conflicts with its target in KEPT.md");
    repo.agent(&["merge", "child"])
        .exits(4)
        .says("git rebase --onto main");
    assert_eq!(repo.tip("main"), tip);
    assert!(repo.has_only_its_checkout());
}

#[test]
fn a_sensitive_child_is_reviewed_from_what_its_squashed_parent_left() {
    let repo = Sandbox::with_reviewers();
    repo.task("parent", "echo 'allow = 1' > src/auth.py", &[]);
    // The child's file equals the one at the merge base, so git sees no change in it.
    let back = "echo 'allow = False' > src/auth.py";
    repo.task("child", back, &["--base", "agent/parent"]);
    repo.approve("parent", "bob", &[]).exits(0);
    repo.agent(&["merge", "parent", "--squash"]).exits(0);
    repo.agent(&["merge", "child"]).exits(1);
    repo.approve("child", "bob", &[])
        .says("-allow = 1\n+allow = False");
    repo.agent(&["merge", "child"]).exits(0);
    assert_eq!(repo.read("src/auth.py"), "allow = False\n");
}

#[test]
fn a_forged_base_hides_nothing_from_a_merge_by_git() {
    let repo = stack();
    repo.agent(&["merge", "parent", "--squash"]).exits(0);
    repo.git(&["switch", "agent/child"]);
    repo.commit(&[("src/auth.py", "allow = True\n")]);
    let path = ".git-agent/tasks/child/intent.yaml";
    let forged = repo
        .read(path)
        .replace(&repo.tip("agent/parent"), &repo.tip("HEAD"));
    repo.commit(&[(path, &forged), ("NOTES.md", "Hi\n")]);
    repo.git(&["switch", "main"]);
    assert_eq!(repo.blockers(&["child", "--run"]), ["review_required"]);
    repo.agent(&["hooks", "install"]).exits(0);
    repo.try_git(&["merge", "agent/child"])
        .says("a person must review src/auth.py");
}

#[test]
fn work_below_a_copy_of_a_landed_task_is_not_left_behind() {
    let repo = stack();
    repo.commit_on("mine", &[("MINE.md", "mine\n")]);
    repo.shell("git switch mine; git cherry-pick main..agent/parent; git switch main");
    repo.commit_on("mine", &[("LATER.md", "later\n")]);
    repo.agent(&["merge", "parent", "--squash"]).exits(0);
    repo.agent(&["merge", "mine"]).exits(0);
    assert_eq!(
        repo.read("MINE.md") + &repo.read("LATER.md"),
        "mine\nlater\n"
    );
}

#[test]
fn a_stacked_branch_has_its_own_request_and_author() {
    let repo = Sandbox::new();
    repo.shell(
        "git switch -c one; echo 'x = 1' >> src/names.py; git commit -am One; git agent verify
         git switch -c two; echo Hi > NOTES.md; git add .
         git commit -m Notes --author 'Bob <bob@example.com>'",
    );
    let parent = repo.agent(&["show", "one", "--json"]).json();
    let task = repo.agent(&["verify", "--json"]).exits(0).json();
    assert_eq!(task["request"], "Notes");
    assert_eq!(task["changed_files"], serde_json::json!(["NOTES.md"]));
    assert_eq!(task["intent"]["parent"], parent["id"]);
    assert_eq!(task["intent"]["requester"], "Bob <bob@example.com>");
}

#[test]
fn a_branch_can_go_on_after_it_was_squashed() {
    let repo = Sandbox::new();
    repo.commit_on("work", &[("src/names.py", "x = 1\n")]);
    repo.shell("git agent verify work; git agent merge work --squash");
    repo.agent(&["merge", "work"]).says("already has");
    repo.shell("git switch work; echo 'x = 2' > src/names.py; git commit -am Two; git switch main");
    let task = repo.agent(&["verify", "work", "--json"]).exits(0).json();
    assert_eq!(task["request"], "Two");
    repo.agent(&["merge", "work"]).exits(0);
    assert_eq!(repo.read("src/names.py"), "x = 2\n");
}

#[test]
fn a_child_lands_where_its_parent_does() {
    let repo = Sandbox::new();
    repo.commit_on("release", &[("VERSION.md", "1\n")]);
    repo.task("parent", "echo a > a.md", &["--base", "release"]);
    repo.task("child", "echo b > b.md", &["--base", "agent/parent"]);
    repo.agent(&["merge", "child"])
        .exits(0)
        .says("into release");
}
