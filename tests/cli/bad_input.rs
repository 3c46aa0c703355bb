use crate::sandbox::{Sandbox, finish};

const EDIT: &str = "echo x >> src/names.py";

#[track_caller]
fn refuses(repo: &Sandbox, args: &[&str], code: i32, words: &str) {
    let ran = repo
        .agent(&[&["task", "--json"], args].concat())
        .exits(code)
        .says(words);
    assert!(ran.json()["error"]["message"].is_string());
    assert_eq!(repo.try_git(&["branch", "--list", "agent/*"]).stdout, "");
    assert!(repo.try_git(&["worktree", "list"]).stdout.lines().count() <= 1);
}

#[test]
fn a_folder_that_is_not_ready_is_named() {
    let repo = Sandbox::bare_folder();
    refuses(&repo, &["x"], 2, "not a git repository");
    refuses(
        &repo,
        &["x", "-C", "nowhere"],
        2,
        "there is no folder nowhere",
    );
    repo.git(&["init"]);
    refuses(&repo, &["x"], 2, "no commits");
    repo.commit(&[]);
    repo.git(&["config", "--global", "--unset", "user.email"]);
    refuses(&repo, &["x", "--manual"], 2, "user.email");
}

#[test]
fn a_request_that_cannot_work_is_refused_before_any_branch() {
    let repo = Sandbox::new();
    repo.write("loose.py", "");
    refuses(&repo, &[" \n"], 2, "the request is empty");
    refuses(&repo, &[&"x".repeat(70_000)], 2, "the limit is 65536");
    refuses(&repo, &["x", "--check", ""], 2, "the check is empty");
    refuses(&repo, &["x"], 2, "nothing writes the code");
    refuses(&repo, &["x", "--id", "../x"], 2, "no task id");
    refuses(
        &repo,
        &["x", "--base", "nosuch"],
        2,
        "no branch or commit called `nosuch`",
    );
    refuses(&repo, &["x", "--model", "qwen"], 2, "qwen3-4b");
    refuses(&repo, &["x", "../outside.py"], 2, "outside the repository");
    refuses(&repo, &["x", ".git/config"], 2, "may not write");
    refuses(&repo, &["x", ".git-agent/config.yaml"], 2, "may not write");
    refuses(&repo, &["x", "src"], 2, "a folder");
    refuses(&repo, &["x", "loose.py"], 2, "not committed");
}

#[test]
fn a_broken_or_misspelt_policy_is_named() {
    refuses(
        &Sandbox::with_policy("limits: {}\nchekcs: {}\n"),
        &["x", "--with", EDIT],
        2,
        "did you mean `checks`?",
    );
    refuses(
        &Sandbox::with_policy("checks: [\n"),
        &["x", "--with", EDIT],
        2,
        ".git-agent/config.yaml on main",
    );
}

#[test]
fn a_failing_setup_or_hook_leaves_no_branch() {
    refuses(
        &Sandbox::with_policy("setup: exit 3\n"),
        &["x", "--with", EDIT],
        4,
        "status 3",
    );
    let repo = Sandbox::new();
    repo.script(".git/hooks/pre-commit", "echo 'not today'; exit 1");
    refuses(&repo, &["x", "--with", EDIT], 4, "not today");
}

#[test]
fn a_taken_id_leaves_its_task_alone() {
    let repo = Sandbox::new();
    repo.task("t", EDIT, &[]).exits(0);
    let tip = repo.tip("agent/t");
    repo.task("t", EDIT, &[]).exits(2).says("exists already");
    assert_eq!(repo.tip("agent/t"), tip);
}

#[cfg(feature = "model")]
#[test]
fn a_truncated_model_and_a_missing_network_are_named() {
    let repo = Sandbox::new();
    repo.write(
        "../cut.gguf",
        &include_bytes!("../fixtures/models/qwen3/model.gguf")[..100_000],
    );
    refuses(&repo, &["x", "--model", "../cut.gguf"], 4, "truncated");
    refuses(&repo, &["x", "--model", "qwen3-4b"], 4, "HF_HUB_OFFLINE");

    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = repo.command("git-agent");
    command
        .args(["task", "x", "--model", "qwen3-4b"])
        .env_remove("HF_HUB_OFFLINE")
        .env("HF_ENDPOINT", format!("http://{closed}"));
    finish(&mut command)
        .exits(4)
        .says("could not reach the hub");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let repo = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        finish(
            repo.command("git-agent")
                .args(["model", "list"])
                .stdout(writer)
        )
        .exits(0)
        .stderr,
        ""
    );
}
