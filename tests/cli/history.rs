//! `replay` and `why`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn two_turns() -> Sandbox {
    let repo = Sandbox::new();
    repo.task("t", "echo BROKEN >> src/names.py", &["--rounds", "1"])
        .exits(1);
    repo.agent(&[
        "revise",
        "t",
        "mend it",
        "--with",
        "echo 'names = [1]' > src/names.py",
    ])
    .exits(0);
    repo
}

fn squash(repo: &Sandbox, branch: &str) {
    repo.git(&["merge", "--squash", branch]);
    repo.git(&["commit", "-m", "Squashed"]);
    repo.git(&["branch", "-D", branch]);
}

fn plain_clone(repo: &Sandbox) -> Sandbox {
    repo.git(&["clone", "--no-local", ".", "../clone"]);
    repo.at("clone")
}

#[test]
fn replay_shows_the_turns_in_order_and_runs_each_at_its_commit() {
    let repo = two_turns();
    let text = repo.agent(&["replay", "t", "--patch"]).exits(0).stdout;
    let mut rest = text.as_str();
    for part in [
        "Turn 1",
        "Understanding: tidy up",
        "Edit: src/names.py +1 -0",
        "+BROKEN",
        "failed after",
        "Turn 2",
    ]
    .into_iter()
    .chain([
        "Trigger: revision: mend it",
        "Edit: src/names.py +1 -2",
        "-BROKEN",
        "Stopped: verified",
        "2 rounds",
    ]) {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part} in its place in\n{text}"))
            .1;
    }

    let replay = repo
        .agent(&["replay", "t", "--run", "--json"])
        .exits(0)
        .json();
    let again = |turn: usize| &replay["turns"][turn]["runs"][0]["rerun"]["checks"][0]["after"];
    assert_eq!(
        (again(0), again(1), &replay["holds"]),
        (&json!("failed"), &json!("passed"), &json!(true))
    );
    let task = &repo.agent(&["list", "--json"]).json()[0];
    assert_eq!(
        (&task["state"], &task["stop_reason"]),
        (&json!("replayed"), &json!("verified"))
    );
    assert_eq!(
        repo.agent(&["verify", "t", "--check", "true", "--json"])
            .json()["state"],
        "stopped"
    );
}

#[test]
fn replay_finds_out_evidence_that_was_made_up() {
    let repo = Sandbox::new();
    repo.task("t", "echo BROKEN >> src/names.py", &["--rounds", "1"])
        .exits(1);
    let path = ".git-agent/tasks/t/evidence.yaml";
    let forged = repo
        .git(&["show", &format!("agent/t:{path}")])
        .replace("after: failed", "after: passed");
    repo.commit_on("agent/t", &[(path, &forged)]);
    repo.agent(&["replay", "t", "--run"])
        .exits(1)
        .says("NOT as recorded")
        .says("The evidence does not hold");
    repo.task("queued", "true", &["--queue"]).exits(0);
    repo.agent(&["replay", "queued", "--run"])
        .exits(2)
        .says("recorded no check");
}

#[test]
fn after_a_squash_a_plain_clone_still_has_every_turn_and_runs_the_last() {
    for moved in [false, true] {
        let repo = two_turns();
        if moved {
            repo.commit(&[("README.md", "moved\n")]);
        }
        squash(&repo, "agent/t");
        let replay = plain_clone(&repo)
            .agent(&["replay", "t", "--run", "--json"])
            .exits(0)
            .json();
        let run = |turn: usize| &replay["turns"][turn]["runs"][0];
        assert_eq!(
            (&run(0)["stop_reason"], &run(0)["rerun"]),
            (&json!("checks_failed"), &Value::Null)
        );
        assert_eq!(run(1)["rerun"]["exact"], !moved);
    }
}

#[test]
fn replay_never_runs_the_setup_of_the_branch() {
    let repo = Sandbox::new();
    repo.commit_on(
        "agent/t",
        &[
            (crate::sandbox::POLICY, "setup: touch $HOME/ran"),
            ("src/a.py", ""),
        ],
    );
    repo.agent(&["verify", "agent/t"]);
    repo.agent(&["replay", "agent/t", "--run"]).exits(0);
    assert!(!repo.home.join("ran").exists());
}

fn tasks_of(repo: &Sandbox, place: &str) -> Vec<Value> {
    let why = repo.agent(&["why", place, "--json"]).exits(0).json();
    why["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["id"].clone())
        .collect()
}

#[test]
fn why_leads_to_the_request_evidence_and_approver_however_the_task_landed() {
    for way in ["merge", "squash", "rebase"] {
        let repo = Sandbox::with_reviewers();
        repo.task(
            "t",
            "echo 'limit = 3' >> src/auth.py",
            &["--criterion", "three tries"],
        )
        .exits(0);
        repo.approve("t", "bob", &[]).exits(0);
        repo.commit(&[("README.md", "moved\n")]);
        match way {
            "merge" => drop(repo.agent(&["merge", "t"]).exits(0)),
            "squash" => squash(&repo, "agent/t"),
            _ => drop(repo.git(&["cherry-pick", "main..agent/t"])),
        }
        repo.git(&["mv", "src/auth.py", "src/登 录.py"]);
        repo.commit(&[]);
        repo.commit(&[("src/登 录.py", "# new\nallow = False\nlimit = 3\n")]);

        let clone = plain_clone(&repo).at("clone/src");
        let ran = clone
            .agent(&["why", "登 录.py:3"])
            .exits(0)
            .says("Request: tidy up")
            .says("- three tries");
        ran.says("Verified:\n- test:")
            .says("approved by bob@example.com")
            .says("with a listed key");
        assert!(
            tasks_of(&clone, "登 录.py:1").is_empty() && tasks_of(&clone, "登 录.py:2").is_empty(),
            "{way}"
        );
    }
}

#[test]
fn why_knows_a_persons_own_commits_after_a_rebase_and_no_later_ones() {
    let repo = Sandbox::new();
    repo.commit_on("mine", &[("src/names.py", "names = []\nmine = 1\n")]);
    let id = repo.agent(&["verify", "mine", "--json"]).exits(0).json()["id"].clone();
    repo.commit(&[("README.md", "moved\n")]);
    repo.git(&["cherry-pick", "main..mine"]);
    repo.commit(&[("src/names.py", "names = []\nmine = 1\nlater = 1\n")]);
    repo.write(
        "src/names.py",
        "draft = 1\nnames = []\nmine = 1\nlater = 1\n",
    );

    let why = repo
        .agent(&["why", "src/names.py", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (
            &why["tasks"][0]["id"],
            &why["tasks"][0]["lines"][0]["first"]
        ),
        (&id, &json!(3))
    );
    assert_eq!(why["others"].as_array().unwrap().len(), 3);
    repo.agent(&["why", "src/names.py:1"])
        .exits(0)
        .says("not committed");
}

#[test]
fn why_explains_what_it_cannot_answer() {
    let repo = two_turns();
    repo.agent(&["merge", "t"]).exits(0);
    repo.agent(&["why", "src/names.py:9"])
        .exits(2)
        .says("has only 1 line");
    repo.agent(&["why", "src/names.py:x"])
        .exits(2)
        .says("no line number");
    repo.agent(&["why", "nosuch.py"]).exits(2).says("nosuch.py");
    repo.agent(&["why", "../outside"])
        .exits(2)
        .says("outside the repository");
    repo.git(&["clone", "--no-local", "--depth=1", ".", "../shallow"]);
    repo.at("shallow")
        .agent(&["why", "src/names.py:1"])
        .exits(4)
        .says("--unshallow");
}

#[test]
fn why_follows_a_backport_and_credits_no_task_for_a_formatter() {
    let repo = Sandbox::new();
    repo.git(&["branch", "release"]);
    repo.task("t", "echo 'x = 1' >> src/names.py", &[]).exits(0);
    repo.agent(&["merge", "t"]).exits(0);
    let evidence = ".git-agent/tasks/t/evidence.yaml";
    repo.commit(&[
        ("src/names.py", "names = [ ]\nx = 1\n"),
        (evidence, &(repo.read(evidence) + "\n")),
    ]);
    assert!(tasks_of(&repo, "src/names.py:1").is_empty());

    repo.git(&["switch", "release"]);
    repo.git(&["mv", "src/names.py", "src/old.py"]);
    repo.commit(&[]);
    repo.git(&["cherry-pick", "agent/t^"]);
    assert_eq!(tasks_of(&plain_clone(&repo), "src/old.py:2:5"), ["t"]);
}
