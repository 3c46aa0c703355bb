//! A task is ended at each of its steps, and must go on from there.

use std::os::unix::process::CommandExt;

use crate::sandbox::{Ran, Sandbox, finish, wait_until};

const EDIT: &str = "echo 'trim = True' >> src/names.py";

/// Puts a `git` first on the PATH that runs `fault` at the step whose number is in `../at`. The
/// steps are the moments before and after each call that stores something, or with
/// `GIT_AGENT_TEST_EVERY_CALL` those of every call, and the task's own command and checks.
fn with_fault(fault: &str) -> Sandbox {
    let repo = Sandbox::with_policy("checks: {test: 'step; grep -q trim src/names.py'}");
    repo.git(&["config", "agent.sandbox", "none"]);
    let git = finish(repo.command("sh").args(["-c", "command -v git"])).stdout;
    let calls = match std::env::var_os("GIT_AGENT_TEST_EVERY_CALL") {
        Some(_) => "*",
        None => "*' worktree add '*|*' commit '*|*' update-ref '*",
    };
    let home = repo.home.display();
    repo.script(
        "../bin/step",
        &format!(
            "cd {home}; read -r n < count; read -r at < at; n=$((n + 1)); echo $n > count\n\
             if [ $n = $at ]; then read -r agent < agent; : > struck; {fault}; fi"
        ),
    );
    let body = format!(
        "case \" $* \" in {calls}) step;; *) exec GIT \"$@\";; esac\nGIT \"$@\"; s=$?; step; exit $s"
    );
    repo.script(
        "../bin/git",
        &body.replace("GIT ", &format!("{} ", git.trim())),
    );
    repo
}

/// Runs git-agent in a process group of its own. Step 0 never comes.
fn agent_until(repo: &Sandbox, step: u32, args: &[&str]) -> Ran {
    repo.write("../count", "0\n");
    repo.write("../at", format!("{step}\n"));
    let start = "echo $$ > ../agent; trap '' XFSZ; PATH=$HOME/bin:$PATH exec git-agent \"$@\"";
    finish(
        repo.command("sh")
            .args(["-c", start, "sh"])
            .args(args)
            .process_group(0),
    )
}

/// `begin` starts the task with this id, to be struck at this step.
fn survives_at_every_step(repo: &Sandbox, begin: impl Fn(&str, u32)) {
    for step in 1.. {
        let id = format!("t{step}");
        begin(&id, step);
        if std::fs::remove_file(repo.home.join("struck")).is_err() {
            assert!(step > 12, "only {step} steps were found");
            break;
        }
        let listed = repo.agent(&["list", "--json"]).exits(0).json();
        assert!(
            listed
                .as_array()
                .unwrap()
                .iter()
                .all(|task| task["state"] != "running"),
            "step {step}"
        );
        if listed
            .as_array()
            .unwrap()
            .iter()
            .any(|task| task["id"] == id)
        {
            agent_until(repo, 0, &["run", &id]).exits(0);
            assert_eq!(
                repo.git(&["show", &format!("agent/{id}:src/names.py")]),
                "names = []\ntrim = True"
            );
        }
        let fsck = repo
            .try_git(&["fsck", "--strict", "--no-dangling"])
            .exits(0);
        assert_eq!(fsck.stdout + &fsck.stderr, "", "step {step}");
    }
    assert!(repo.has_only_its_checkout() && repo.git(&["status", "--porcelain"]).is_empty());
}

#[test]
fn after_kill_9_at_any_step_a_task_is_not_running_and_goes_on() {
    let repo = with_fault("kill -9 -$agent; kill -9 0");
    let with = format!("{EDIT}; step");
    survives_at_every_step(&repo, |id, step| {
        drop(agent_until(
            &repo,
            step,
            &["task", "trim", "--id", id, "--with", &with],
        ))
    });
}

/// A file size limit of zero makes every write fail, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn after_a_full_disk_at_any_step_a_queued_task_goes_on() {
    let repo = with_fault("prlimit --pid $agent --fsize=0");
    let with = format!("{EDIT}; step");
    survives_at_every_step(&repo, |id, step| {
        repo.agent(&["task", "trim", "--queue", "--id", id, "--with", &with])
            .exits(0);
        let ran = agent_until(&repo, step, &["run"]);
        assert!([0, 4].contains(&ran.code), "step {step}: {ran:?}");
    });
}

#[test]
fn a_killed_task_leaves_no_process_or_folder_and_its_death_is_recorded() {
    let repo = Sandbox::new();
    let with = format!(
        "if [ -e $HOME/pid ]; then {EDIT}; else sleep 600 & echo $! > $HOME/pid; kill -9 $PPID; wait; fi"
    );
    repo.task("t", &with, &[]);
    wait_until(|| !repo.is_alive(repo.read("../pid").trim()));
    let link = "readlink $HOME/.cache/git-agent/worktrees/*/0/temporary";
    let temporary = finish(repo.command("sh").args(["-c", link]))
        .exits(0)
        .stdout;
    repo.agent(&["show", "t"])
        .says("t: admitted")
        .says("Next: git agent run t");

    // So does a git that was killed while it moved the branch.
    repo.write(".git/refs/heads/agent/t.lock", "");
    repo.agent(&["run"]).exits(0).says("t: verified");
    assert!(!std::path::Path::new(temporary.trim()).exists());
    repo.agent(&["replay", "t"])
        .says("stopped   its process ended without a record");
}

#[test]
fn a_worktree_that_was_killed_while_it_was_added_is_cleared() {
    let repo = Sandbox::new();
    repo.task("killed", "kill -9 $PPID", &[]);
    repo.write(".git/worktrees/tree/commondir", "");
    repo.write(".git/worktrees/tree/locked", "initializing");
    repo.task("next", EDIT, &[]).exits(0);
    repo.git(&["fsck"]);
    assert!(repo.has_only_its_checkout());
}
