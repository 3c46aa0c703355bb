use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Sandbox, TEST, finish, wait_until};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

fn spawn(repo: &Sandbox, args: &[&str]) -> Child {
    repo.command("git-agent")
        .args(args)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn state(repo: &Sandbox, id: &str) -> Value {
    let task = repo.agent(&["show", id, "--json"]).json();
    json!([task["state"], task["stop_reason"]])
}

#[test]
fn the_queue_is_worked_through_in_order_and_each_transition_has_its_reason() {
    let repo = Sandbox::new();
    for id in ["c", "a", "b"] {
        let with = format!("echo {id} >> $HOME/order; {EDIT}");
        let more = [
            "--queue",
            "--criterion",
            "it trims",
            "--constraint",
            "no regex",
            "--check",
            "grep trim src/*",
        ];
        assert_eq!(
            repo.task(id, &with, &more).exits(0).json()["state"],
            "queued"
        );
    }
    assert!(!repo.home.join("order").exists());
    assert_eq!(
        repo.agent(&["run", "--json"])
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(repo.read("../order"), "c\na\nb\n");
    repo.agent(&["run"]).exits(0).says("Nothing is queued");

    let intent = &repo.agent(&["show", "a", "--json"]).json()["intent"];
    let transitions = intent["transitions"].as_array().unwrap();
    let states: Vec<_> = transitions
        .iter()
        .map(|transition| &transition["state"])
        .collect();
    assert_eq!(states, ["queued", "admitted", "running", "stopped"]);
    assert_eq!(
        (&transitions[2]["reason"], &transitions[3]["reason"]),
        (&json!("a command writes the code"), &json!("verified"))
    );
    let criteria: Vec<_> = intent["success_criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|c| &c["text"])
        .collect();
    assert_eq!(criteria, ["it trims", "`grep trim src/*` passes"]);
    assert_eq!(intent["business_constraints"], json!(["no regex"]));

    let tip = repo.tip("agent/a");
    repo.agent(&["run", "a"])
        .exits(0)
        .says("nothing to continue");
    assert_eq!(repo.tip("agent/a"), tip);
}

#[test]
fn a_failing_task_does_not_hold_up_the_queue_and_a_fetched_one_is_not_run() {
    let repo = Sandbox::with_policy(&format!(
        "setup: test -e $HOME/ready\nchecks: {{test: '{TEST}'}}"
    ));
    repo.task("t", EDIT, &["--queue"]).exits(0);
    repo.git(&["clone", ".", "../clone"]);
    repo.at("clone")
        .agent(&["run"])
        .exits(0)
        .says("Nothing is queued");

    repo.agent(&["run"]).exits(4).says("the policy's setup");
    assert_eq!(state(&repo, "t"), json!(["stopped", "error"]));
    repo.write("../ready", "");
    repo.task("bad", "exit 3", &["--queue"]).exits(0);
    repo.task("good", EDIT, &["--queue"]).exits(0);
    repo.agent(&["run"]).exits(4).says("good: verified");
    repo.agent(&["run", "t"]).exits(0);
}

#[cfg(feature = "model")]
#[test]
fn the_queue_loads_its_model_once_and_stays_if_that_fails() {
    let repo = Sandbox::new();
    for id in ["a", "b"] {
        repo.task(id, EDIT, &["--queue", "--no-review", "--yes"])
            .exits(0);
    }
    repo.agent(&["run", "--model", "nobody/nothing"]).exits(4);
    assert_eq!(state(&repo, "b"), json!(["queued", null]));
    let model = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/models/qwen3/model.gguf"
    );
    let ran = repo
        .agent(&["run", "--model", model])
        .says("a: verified")
        .says("b: verified");
    assert_eq!(ran.stderr.matches("Loading ").count(), 1, "{}", ran.stderr);
}

#[test]
fn tasks_run_side_by_side_and_no_queued_one_runs_twice() {
    let repo = Sandbox::new();
    // Each waits until all three have begun.
    let meet = format!(
        "echo >> $HOME/begun; until [ $(wc -l < $HOME/begun) -ge 3 ]; do sleep 0.05; done; {EDIT}"
    );
    for id in ["a", "b", "c", "d", "e"] {
        repo.task(id, &meet, &["--queue"]).exits(0);
    }
    let runners = [(); 3].map(|()| spawn(&repo, &["run"]));
    assert!(
        runners
            .map(|mut runner| runner.wait().unwrap().success())
            .iter()
            .all(|&done| done)
    );
    assert_eq!(repo.read("../begun").len(), 5);
    assert_eq!(repo.agent(&["list"]).stdout.matches("verified").count(), 5);
    assert!(repo.has_only_its_checkout());
}

#[test]
fn stop_ends_one_task_and_the_queue_goes_on_while_ctrl_c_ends_both() {
    let repo = Sandbox::new();
    let slow =
        |id: &str| format!("test -e $HOME/{id} || {{ echo $$ > $HOME/{id}; sleep 600; }}; {EDIT}");
    for id in ["a", "b", "c"] {
        repo.task(id, &slow(id), &["--queue"]).exits(0);
    }
    repo.agent(&["stop", "a"]).exits(2).says("not running");
    let mut runner = spawn(&repo, &["run"]);
    wait_until(|| repo.home.join("a").exists());
    assert_eq!(state(&repo, "a"), json!(["running", null]));
    repo.agent(&["drop", "a"]).exits(4).says("git agent stop a");
    repo.agent(&["stop", "a"])
        .exits(0)
        .says("a: interrupted")
        .says("Next: git agent run a");
    assert!(!repo.is_alive(repo.read("../a").trim()));

    wait_until(|| repo.home.join("b").exists());
    finish(
        repo.command("sh")
            .args(["-c", &format!("kill -INT {}", runner.id())]),
    )
    .exits(0);
    assert_eq!(runner.wait().unwrap().code(), Some(4));
    assert_eq!(
        [state(&repo, "b"), state(&repo, "c")],
        [json!(["stopped", "interrupted"]), json!(["queued", null])]
    );
    repo.agent(&["run", "a"]).exits(0);
}

#[test]
fn a_time_limit_stops_a_task_with_its_best_attempt_and_run_goes_on_from_there() {
    let repo = Sandbox::new();
    let with = "if [ -e $HOME/go ]; then echo 'x = 1' > src/names.py; elif grep -q BROKEN src/*; \
                then sleep 600; else echo BROKEN >> src/names.py; fi";
    let task = repo
        .task("t", with, &["--max-seconds", "4"])
        .exits(1)
        .json();
    assert_eq!(
        (&task["stop_reason"], &task["changed_files"]),
        (&json!("budget"), &json!(["src/names.py"]))
    );
    repo.agent(&["show", "t"])
        .says("the limit of 4 seconds is reached");
    repo.write("../go", "");
    assert_eq!(
        repo.agent(&["run", "t", "--json", "--max-seconds", "600"])
            .exits(0)
            .json()["cost"]["rounds"],
        3
    );

    repo.task("zero", EDIT, &["--max-tokens", "0"])
        .exits(2)
        .says("at least 1");
    repo.commit(&[(POLICY, "limits: {seconds: 1}")]);
    assert_eq!(
        repo.task("policy", "sleep 600", &[]).exits(1).json()["stop_reason"],
        "budget"
    );
}

#[test]
fn drop_prints_the_way_back_and_takes_nothing_that_is_not_committed() {
    let repo = Sandbox::new();
    let task = repo
        .agent(&["task", "trim", "--manual", "--id", "t", "--json"])
        .exits(0)
        .json();
    let worktree = repo.at(task["worktree"].as_str().unwrap());
    repo.git(&["config", "status.showUntrackedFiles", "no"]);
    worktree.write("src/new.py", "");
    repo.agent(&["drop", "t"]).exits(2).says("not committed");
    worktree.commit(&[("src/new.py", "")]);
    let dropped = repo.agent(&["drop", "t", "--json"]).exits(0).json();
    assert!(repo.has_only_its_checkout() && repo.agent(&["list"]).stdout.is_empty());
    finish(
        repo.command("sh")
            .args(["-c", dropped["restore"].as_str().unwrap()]),
    )
    .exits(0);
    repo.agent(&["run", "t"]).exits(0).says("src/new.py");

    repo.git(&["switch", "agent/t"]);
    repo.agent(&["drop"]).exits(2).says("is checked out");
    repo.git(&["switch", "main"]);
    repo.commit_on("mine", &[("src/mine.py", "")]);
    repo.agent(&["verify", "mine"]).exits(0);
    repo.agent(&["drop", "mine"])
        .exits(2)
        .says("git branch -D mine");
}

#[test]
fn drop_removes_a_detached_worktree_unless_it_has_work_of_its_own() {
    let repo = Sandbox::new();
    let detached = |id: &str| {
        let task = repo
            .agent(&["task", "trim", "--manual", "--id", id, "--json"])
            .exits(0)
            .json();
        let worktree = repo.at(task["worktree"].as_str().unwrap());
        worktree.git(&["switch", "--detach"]);
        worktree
    };
    detached("t");
    repo.agent(&["drop", "t"]).exits(0);
    assert!(repo.has_only_its_checkout());

    let worktree = detached("u");
    worktree.commit(&[("src/new.py", "mine")]);
    repo.agent(&["drop", "u"])
        .exits(0)
        .says("holds other work, and stays");
    assert_eq!(worktree.read("src/new.py"), "mine");

    let worktree = detached("left");
    worktree.commit(&[("src/new.py", "only in its reflog")]);
    worktree.git(&["switch", "--detach", "HEAD~"]);
    repo.agent(&["drop", "left"])
        .exits(0)
        .says("holds other work, and stays");

    let worktree = detached("paused");
    worktree.write("src/names.py", "stashed");
    worktree.git(&[
        "-c",
        "sequence.editor=echo break >",
        "rebase",
        "--autostash",
        "--interactive",
        "HEAD",
    ]);
    repo.agent(&["drop", "paused"])
        .exits(0)
        .says("holds other work, and stays");
    worktree.git(&["rebase", "--abort"]);
    assert_eq!(worktree.read("src/names.py"), "stashed");
}

#[test]
fn run_names_a_damaged_record_once() {
    let repo = Sandbox::new();
    repo.commit(&[(".git-agent/tasks/broken/intent.yaml", "format: [")]);
    for id in ["a", "b"] {
        repo.task(id, EDIT, &["--queue"]).exits(0);
    }
    assert_eq!(
        repo.agent(&["run"])
            .exits(0)
            .stderr
            .matches("skipped: ")
            .count(),
        1
    );
}

#[test]
fn idle_caches_old_logs_and_merged_worktrees_go_and_open_work_stays() {
    let repo = Sandbox::new();
    let shell = |script: &str| {
        finish(repo.command("sh").args(["-ec", script]))
            .exits(0)
            .stdout
    };
    repo.task("open", EDIT, &[]).exits(0);
    repo.task("merged", EDIT, &[]).exits(0);
    repo.agent(&["merge", "merged"]).exits(0);
    for id in ["landed", "unfinished"] {
        repo.agent(&["task", "trim", "--manual", "--id", id])
            .exits(0);
    }
    repo.git(&["merge", "agent/landed"]);
    for name in ["old", "recent"] {
        repo.write(
            &format!("../.cache/git-agent/worktrees/{name}/0/cache/build"),
            "",
        );
        repo.write(&format!("../.cache/git-agent/worktrees/{name}/0/lock"), "");
    }
    shell("find .git/git-agent ../.cache/git-agent/worktrees/old -exec touch -t 202001010000 {} +");

    repo.task("next", "touch src/b.py", &[]).exits(0);
    assert_eq!(shell("ls .git/git-agent/tasks"), "next\nopen\nunfinished\n");
    let (caches, worktrees) = (
        shell("ls ../.cache/git-agent/worktrees"),
        repo.git(&["worktree", "list"]),
    );
    assert!(caches.contains("recent") && !caches.contains("old"));
    assert!(worktrees.contains("agent/unfinished") && !worktrees.contains("agent/landed"));
}

#[test]
fn a_revision_that_never_wrote_is_not_taken_for_done() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    let with =
        "test -e $HOME/again || { touch $HOME/again; kill -9 $PPID; sleep 600; }; touch src/two.py";
    repo.agent(&["revise", "t", "add two", "--with", with]);
    assert_eq!(repo.blockers(&["t"]), ["stale_evidence"]);
    repo.commit(&[("src/other.py", "")]);
    repo.git(&["switch", "agent/t"]);
    repo.git(&["merge", "main"]);
    repo.agent(&["run", "t"]).exits(0).says("src/two.py");
}

#[test]
fn a_dropped_task_stays_dropped_and_a_fetched_one_takes_a_writer() {
    let repo = Sandbox::new();
    repo.publish();
    repo.task("t", EDIT, &["--queue"]).exits(0);
    repo.git(&["push", "origin", "agent/t"]);
    repo.agent(&["drop", "t"])
        .exits(0)
        .says("origin/agent/t stays");
    repo.agent(&["run"]).exits(0).says("Nothing is queued");

    repo.git(&["clone", "../origin.git", "../clone"]);
    let clone = repo.at("clone");
    clone.agent(&["run", "t"]).exits(2).says("--with CMD");
    assert_eq!(state(&clone, "t"), json!(["queued", null]));
    clone.agent(&["run", "t", "--with", EDIT]).exits(0);
}

#[test]
fn among_many_records_the_checkout_is_still_read_whatever_the_pathspec_style() {
    let repo = Sandbox::new();
    (0..=300).for_each(|number| repo.write(&format!(".git-agent/tasks/t{number}/note"), ""));
    repo.write("src/draft.py", "");
    let task = [
        "--literal-pathspecs",
        "agent",
        "task",
        "trim",
        "--queue",
        "--with",
        EDIT,
    ];
    repo.try_git(&task)
        .exits(0)
        .says("cannot see it: src/draft.py");
}
