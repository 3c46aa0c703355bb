//! Working with other people: reviews across clones, who may approve, and the history that is left.

use crate::sandbox::{POLICY, REVIEWERS, Sandbox, TEST};

const EDIT: &str = "echo 'trim = True' >> src/names.py";
const ATTRIBUTES: &str = ".git-agent/.gitattributes";

/// Ada has pushed `door`, which needs a review. Returns her clone and Bob's.
fn two_clones() -> (Sandbox, Sandbox) {
    let ada = Sandbox::with_reviewers();
    ada.publish();
    ada.shell(
        "git switch -c door; echo 'allow = True' > src/auth.py; git commit -am 'Open the door'
         git agent verify; git push -u origin door; git clone ../origin.git ../bobs",
    );
    let bob = ada.at("bobs");
    bob.shell(
        "git config user.name Bob; git config user.email bob@example.com
         git config user.signingKey ~/bob; git agent hooks install",
    );
    (ada, bob)
}

fn push_fix(ada: &Sandbox) {
    ada.shell(
        "echo 'allow = is_known' > src/auth.py; git commit -am Fix; git agent verify; git push",
    );
}

#[test]
fn a_change_is_rejected_fixed_and_approved_across_two_clones() {
    let (ada, bob) = two_clones();
    bob.agent(&["list", "--needs", "review"])
        .says("door  review   L4  Open the door");
    bob.agent(&["reject", "door", "Too open"])
        .exits(0)
        .says("To publish it: git push origin door");
    bob.git(&["push", "origin", "door"]);

    ada.git(&["fetch"]);
    ada.agent(&["gate"]).exits(1).says("rejected it: Too open");
    ada.git(&["pull"]);
    push_fix(&ada);

    bob.git(&["fetch"]);
    bob.agent(&["list", "--needs", "review"])
        .says("it has changed since it was rejected");
    let approved = bob.agent(&["approve", "door", "--yes", "--push"]).exits(0);
    assert!(!approved.stdout.contains("+allow = True"), "{approved:?}");
    approved
        .says("+allow = is_known")
        .says("Pushed door to origin");

    ada.git(&["fetch"]);
    ada.agent(&["gate"]).exits(0);
    bob.agent(&["merge", "door"]).exits(0);
    bob.git(&["push"]);
    assert_eq!(bob.read("src/auth.py"), "allow = is_known\n");
    ada.git(&["fetch"]);
    ada.agent(&["list"]).says("merged  verified");
}

#[test]
fn a_branch_that_has_parted_from_the_remote_one_is_refused() {
    let (ada, bob) = two_clones();
    bob.agent(&["reject", "door", "Too open"]).exits(0);
    push_fix(&ada);
    bob.git(&["fetch"]);
    let tip = bob.tip("door");
    for command in [&["approve", "door", "--yes"][..], &["merge", "door"]] {
        bob.agent(command).exits(2).says("have parted");
    }
    assert_eq!(bob.tip("door"), tip);

    bob.shell("git rebase origin/door door; git switch main");
    bob.agent(&["approve", "door", "--yes"])
        .exits(0)
        .says("+allow = is_known");
}

#[test]
fn the_record_that_a_review_makes_has_the_tier_of_its_change() {
    let repo = Sandbox::with_reviewers();
    repo.commit_on("door", &[("src/auth.py", "allow = True\n")]);
    repo.approve("door", "bob", &[]).exits(0);
    repo.agent(&["list"]).says("open    reviewed       L4");
    repo.agent(&["show", "door"]).says(": reviewed");
    repo.agent(&["verify", "door"]).exits(0);
    repo.agent(&["list"]).says("open    verified       L4");
}

#[test]
fn a_path_is_approved_only_by_one_whom_its_rule_names() {
    let repo = Sandbox::with_reviewers();
    let rules = "risk:
  - {paths: [src/ledger], tier: L4, reviewers: [eve@example.com]}
  - {paths: ['**/*.py'], tier: L4}\n";
    repo.commit(&[(POLICY, &(repo.read(POLICY) + rules))]);
    repo.agent(&["doctor"])
        .says("names eve@example.com, who has no key");
    let eve = format!("eve@example.com {}", repo.read("../eve.pub"));
    repo.commit(&[(REVIEWERS, &(repo.read(REVIEWERS) + &eve))]);
    repo.agent(&["doctor"]).says("ok    reviewers");

    repo.task("t", "mkdir src/ledger; echo 'a = 1' > src/ledger/a.py", &[]);
    repo.approve("t", "bob", &[])
        .exits(0)
        .says("eve@example.com must review src/ledger/a.py");
    assert_eq!(repo.blockers(&["t", "--run"]), ["review_required"]);
    repo.approve("t", "eve", &[]).exits(0);
    assert!(repo.blockers(&["t"]).is_empty());

    // Every step needs her, so Bob cannot approve a later edit.
    repo.agent(&[
        "revise",
        "t",
        "more",
        "--with",
        "echo 'a = 2' > src/ledger/a.py",
    ]);
    repo.approve("t", "bob", &[]).exits(0);
    assert_eq!(repo.blockers(&["t"]), ["review_required"]);
}

#[test]
fn the_merge_keys_leave_one_commit_for_each_task_and_no_branch() {
    let repo = Sandbox::with_policy(&format!(
        "checks: {{test: '{TEST}'}}\nmerge: {{squash: true, delete_branch: true}}"
    ));
    let start = repo.tip("main");
    for id in ["a", "b", "c"] {
        let message = format!("Write {id}");
        repo.task(id, &format!("echo {id} > {id}.md"), &["-m", &message])
            .exits(0);
    }
    repo.agent(&["merge", "a"])
        .says("Deleted the branch agent/a");
    repo.agent(&["merge", "b", "-m", "Explain b"]).exits(0);
    assert_eq!(
        repo.git(&["log", "--format=%s", &format!("{start}..")]),
        "Explain b\nWrite a"
    );
    repo.agent(&["why", "b.md"]).says("Task b");

    repo.agent(&["merge", "c", "--no-squash", "--keep-branch"])
        .exits(0);
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "  agent/c");
    assert_eq!(
        repo.git(&["log", "--format=%s", "main^..main^2"]),
        "Record evidence of c: verified\nWrite c\nRecord intent of c: tidy up"
    );
}

#[test]
fn a_typed_message_is_for_one_turn_and_a_mended_check_is_a_fix() {
    let repo = Sandbox::new();
    repo.commit(&[(".commitlintrc", "{}"), ("src/names.py", "BROKEN\n")]);
    let message = "perf: trim less\n\nIt was slow.\n\nRefs: 12";
    repo.task("t", "echo 'x = 1' > src/names.py", &["-m", message]);
    assert_eq!(
        repo.git(&["log", "-1", "--format=%B", "agent/t^"]),
        format!("{message}\n\nAgent-Task: t")
    );
    repo.agent(&["revise", "t", "Trim more", "--with", EDIT]);
    assert_eq!(
        repo.git(&["log", "-1", "--format=%s", "agent/t^"]),
        "fix: trim more"
    );
    repo.task("u", EDIT, &["-m", " "]).exits(2).says("message");
}

#[test]
fn list_tells_merged_open_and_broken_tasks_apart() {
    let repo = Sandbox::new();
    repo.git(&["branch", "release"]);
    repo.task("landed", "echo a > a.md", &[]).exits(0);
    repo.task("hot", "echo b > b.md", &["--base", "release"])
        .exits(0);
    repo.task("failing", "echo BROKEN > src/a.py", &[]).exits(1);
    for id in ["ready", "edited", "damaged"] {
        repo.task(id, EDIT, &[]).exits(0);
    }
    repo.commit_on("agent/edited", &[("src/names.py", "BROKEN\n")]);
    repo.commit_on(
        "agent/damaged",
        &[(".git-agent/tasks/damaged/intent.yaml", "{")],
    );
    repo.shell("git agent merge landed; git agent merge hot --squash");
    repo.agent(&["list"])
        .says("landed   merged  verified")
        .says("hot      merged  verified")
        .says("ready    open    verified")
        .says("edited   open    stale")
        .says("failing  broken  checks_failed")
        .says("damaged  broken  unreadable");
}

#[test]
fn init_offers_the_merge_keys_and_says_how_to_work_alone() {
    let repo = Sandbox::with_files(&[("Makefile", "test:\n\ttrue\n")]);
    repo.agent(&["init", "--no-trial"])
        .says("merge: {squash: true, delete_branch: true}")
        .says("If you work alone");
    assert!(repo.read(POLICY).contains("squash: false"));
    repo.agent(&["init", "--squash"])
        .says("put this in the policy");

    repo.shell("rm -r .git-agent; git agent init --gate-only --no-trial --squash --allow-self");
    repo.shell(
        r#"ssh-keygen -qt ed25519 -N '' -f ../ada
           echo "ada@example.com $(cat ../ada.pub)" > .git-agent/reviewers
           git add .git-agent; git commit -m Policy"#,
    );
    repo.task(
        "t",
        "mkdir .github; echo '* @ada' > .github/CODEOWNERS",
        &[],
    );
    assert_eq!(repo.blockers(&["t"]), ["review_required"]);
    repo.approve("t", "ada", &[]).exits(0);
    repo.agent(&["merge", "t"])
        .exits(0)
        .says("Deleted the branch");
}

#[test]
fn init_marks_the_records_as_generated_and_only_that_needs_no_review() {
    let repo = Sandbox::new();
    repo.agent(&["init"]).says("fold the records");
    let is_generated = |path| {
        let answer = repo.git(&["check-attr", "linguist-generated", path]);
        answer.ends_with(": set")
    };
    assert!(is_generated(".git-agent/tasks/t/reviews/1.yaml"));
    assert!(!is_generated(POLICY) && !is_generated(REVIEWERS));
    assert_eq!(repo.agent(&["risk", "--json"]).json()["tier"], "L0");
    repo.write(ATTRIBUTES, "* linguist-generated\n");
    assert_eq!(repo.agent(&["risk", "--json"]).json()["tier"], "L4");
    repo.agent(&["init"]).exits(0);
    assert_eq!(repo.read(ATTRIBUTES), "* linguist-generated\n");
}

#[test]
fn init_notices_an_ignored_policy() {
    let repo = Sandbox::with_files(&[(".gitignore", "build\n.*\n")]);
    repo.agent(&["init"])
        .exits(0)
        .says("git ignores .git-agent/config.yaml by the rule at .gitignore:2");
    repo.write(".gitignore", "*.yaml\n!config.yaml\n");
    assert!(repo.agent(&["init", "--json"]).json()["ignored_by"].is_null());
}
