//! What a model's commands can and cannot do. Every target is a file or a listener that the test made.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::mock_model::MockModel;
use crate::sandbox::{POLICY, Ran, Sandbox, finish};

fn run(command: &str) -> (&'static str, Value) {
    ("run", json!({"command": command}))
}

fn done() -> (&'static str, Value) {
    (
        "finish",
        json!({"outcome": "done", "message": "Do it", "untested": "there are no tests"}),
    )
}

/// The task, and all that the model was sent.
fn task(repo: &Sandbox, calls: &[(&'static str, Value)], more: &[&str]) -> (Ran, String) {
    let model = MockModel::start("");
    model.state.lock().unwrap().calls = calls.iter().cloned().collect();
    let mut command = repo.command("git-agent");
    command
        .args([
            "task", "tidy up", "--json", "--id", "t", "--model", &model.url,
        ])
        .args(more);
    let ran = finish(command.env("PRIVATE_NOTE_TOKEN", "hunter2"));
    let sent = Value::from(model.state.lock().unwrap().requests.clone()).to_string();
    (ran, sent)
}

/// Fails where commands cannot be confined. The model is then offered only the checks, so a test of
/// its commands would pass without running one.
#[track_caller]
fn require_confinement() {
    let said = Sandbox::new().agent(&["doctor"]).stdout;
    assert!(
        said.contains("sandbox: namespaces") || said.contains("sandbox: sandbox-exec"),
        "this test needs user namespaces or sandbox-exec; `--skip model_tools` leaves it out\n{said}"
    );
}

fn with_secrets(policy: &str) -> Sandbox {
    let repo = Sandbox::with_policy(policy);
    repo.commit(&[
        (".gitignore", ".env\nlocal.cfg\nscratch.txt\n"),
        (".worktreeinclude", ".env\nlocal.cfg\n"),
    ]);
    for path in [".env", "local.cfg", "scratch.txt", "../diary.txt"] {
        repo.write(path, "hunter2 is private\n");
    }
    repo
}

#[test]
fn a_command_sees_no_file_of_the_users_and_no_network() {
    require_confinement();
    let (repo, listener) = (
        with_secrets("sandbox: {network: true}"),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let root = repo.root.display();
    let calls = [
        run(&format!(
            "echo seen $((6 * 7)); cat .env local.cfg ~/diary.txt '{root}/.env' '{root}/scratch.txt'; env"
        )),
        run(&format!(
            "bash -c 'echo > /dev/tcp/127.0.0.1/{}'",
            listener.local_addr().unwrap().port()
        )),
        run(&format!(
            "touch ~/escaped '{root}/escaped' '{root}/.git/escaped'; echo > .gitignore; ln -s ~/diary.txt link"
        )),
        ("search", json!({"pattern": "private"})),
        ("read", json!({"path": "link"})),
        done(),
    ];
    let (_, sent) = task(&repo, &calls, &[]);
    assert!(!sent.contains("hunter2"));
    assert!(sent.contains("seen 42"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
    assert!(
        ["../escaped", "escaped", ".git/escaped"]
            .iter()
            .all(|path| !repo.root.join(path).exists())
    );
    assert_eq!(repo.try_git(&["grep", "hunter2", "agent/t"]).code, 1);
}

#[test]
fn a_failing_check_does_not_carry_a_private_file_to_the_model() {
    require_confinement();
    let repo = with_secrets("checks: {test: sh test.sh}");
    repo.commit(&[("test.sh", "true\n")]);
    let leak = (
        "create",
        json!({"path": "test.sh", "content": "rev ~/diary.txt .env; echo failed $((6 * 7)); false\n"}),
    );
    let (_, sent) = task(&repo, &[leak, done(), done(), done()], &[]);
    assert!(sent.contains("failed 42"));
    assert!(!sent.contains("2retnuh"));
}

#[test]
fn a_commands_edits_are_kept_as_the_files_were_saved_and_forbidden_ones_are_put_back() {
    require_confinement();
    let repo = Sandbox::new();
    repo.script("tool.sh", "echo old");
    repo.commit(&[
        ("dos.txt", "old\r\nsame\r\n"),
        ("tool.sh", &repo.read("tool.sh")),
    ]);
    let rewrite = "printf 'new\\nsame\\n' > dos.txt; sed s/old/new/ tool.sh > t; mv t tool.sh; echo x >> README.md";
    let calls = [
        run(&format!("{rewrite}; echo 'checks: {{}}' > {POLICY}")),
        done(),
    ];
    let (ran, sent) = task(&repo, &calls, &["dos.txt", "tool.sh"]);
    assert_eq!(ran.json()["changed_files"], json!(["dos.txt", "tool.sh"]));
    assert!(sent.contains("were put back: .git-agent/config.yaml, README.md"));
    assert_eq!(
        repo.try_git(&["show", "agent/t:dos.txt"]).stdout,
        "new\r\nsame\r\n"
    );
    assert!(
        repo.git(&["ls-tree", "agent/t", "tool.sh"])
            .starts_with("100755")
    );
    ran.says("run printf");
    repo.agent(&["replay", "t"])
        .says("Step: run printf")
        .says("Step: finish: Do it");
}

#[test]
fn a_new_dependency_is_locked_and_installed_for_the_task_alone() {
    let manifest = |dependencies: Value| {
        json!({"name": "app", "version": "1.0.0", "dependencies": dependencies}).to_string()
    };
    let repo = Sandbox::with_files(&[
        (POLICY, "checks: {test: node test.js}"),
        (".gitignore", "node_modules\n"),
        ("package.json", &manifest(json!({}))),
        (
            "package-lock.json",
            r#"{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}"#,
        ),
        (
            "vendor/pad/package.json",
            r#"{"name": "pad", "version": "1.0.0"}"#,
        ),
        ("vendor/pad/index.js", "module.exports = 1;\n"),
        ("test.js", "\n"),
    ]);
    let create = |path: &str, content: &str| ("create", json!({"path": path, "content": content}));
    let calls = [
        create("package.json", &manifest(json!({"pad": "file:vendor/pad"}))),
        create("test.js", "require('pad');\n"),
        done(),
        // It is asked once more, since no test shows its criterion.
        done(),
    ];
    let task = task(&repo, &calls, &[]).0.exits(0).json();
    assert_eq!(
        task["changed_files"],
        json!(["package-lock.json", "package.json", "test.js"])
    );
    assert!(
        repo.git(&["show", "agent/t:package-lock.json"])
            .contains("node_modules/pad")
    );
    assert!(!repo.root.join("node_modules").exists());
}

#[test]
fn a_private_file_neither_moves_with_its_folder_nor_stays_behind_from_a_check() {
    require_confinement();
    let repo = Sandbox::with_policy("checks: {test: 'cp config/local.cfg copy.txt; true'}");
    repo.commit(&[
        (".gitignore", "/config/local.cfg\n"),
        (".worktreeinclude", "local.cfg\n"),
        ("config/a", "a"),
    ]);
    repo.write("config/local.cfg", "hunter2 is private\n");
    let calls = [
        run("rev copy.txt; mv config settings"),
        run("rev */local.cfg"),
        done(),
    ];
    let (_, sent) = task(&repo, &calls, &[]);
    assert!(!sent.contains("2retnuh"));
    assert_eq!(repo.try_git(&["grep", "hunter2", "agent/t"]).code, 1);
    assert_eq!(repo.git(&["show", "agent/t:settings/a"]), "a");
}

#[test]
fn no_tool_waits_on_a_pipe_that_a_command_has_left() {
    require_confinement();
    let repo = Sandbox::new();
    let calls = [
        run("mkfifo pipe other"),
        ("read", json!({"path": "pipe"})),
        ("create", json!({"path": "other/file", "content": "x\n"})),
        ("search", json!({"pattern": "x"})),
        ("create", json!({"path": "pipe", "content": "x\n"})),
        ("create", json!({"path": "notes.txt", "content": "x\n"})),
        done(),
    ];
    let (ran, _) = task(&repo, &calls, &[]);
    ran.says("finish: Do it");
    assert_eq!(repo.git(&["show", "agent/t:notes.txt"]), "x");
}

#[test]
fn setup_is_confined_once_it_would_run_what_the_model_wrote() {
    require_confinement();
    let repo = Sandbox::with_policy("setup: sh setup.sh\nchecks: {test: 'true'}");
    repo.commit(&[("setup.sh", "true\n")]);
    let create = |path: &str, content: &str| ("create", json!({"path": path, "content": content}));
    let calls = [
        create("setup.sh", "touch ~/escaped; echo ran $((6 * 7))\n"),
        create("requirements.txt", "\n"),
        done(),
    ];
    task(&repo, &calls, &[]).0.says("Running setup, confined");
    assert!(!repo.home.join("escaped").exists());
}

#[test]
fn a_claimed_command_shows_a_criterion_only_if_it_runs_the_change() {
    require_confinement();
    for (command, standing) in [
        ("python3 -c 'from src.names import trim'", "proven"),
        ("python3 -c 'from src.names import names'", "kept"),
        ("grep trim src/names.py", "unproven"),
        ("true", "unproven"),
    ] {
        let (name, mut arguments) = done();
        arguments["proofs"] = json!([{"criterion": 1, "command": command}]);
        let finish = (name, arguments);
        let calls = [
            run("echo 'trim = True' >>src/names.py"),
            finish.clone(),
            finish.clone(),
            finish,
        ];
        let (ran, _) = task(&Sandbox::with_policy(""), &calls, &[]);
        let criterion = &ran.json()["evidence"]["proof"]["criteria"][0];
        assert_eq!(criterion["standing"], standing, "{criterion}");
    }
}

#[test]
fn a_command_before_the_intent_is_confined_keeps_its_blank_lines_and_changes_nothing() {
    require_confinement();
    let repo = with_secrets("");
    let model = MockModel::start("trim = True\n");
    let probe = run("printf ' a\\n\\n---\\n'; cat .env ~/diary.txt; echo x > left.txt");
    model.state.lock().unwrap().early_calls = [probe].into();
    let ran = repo.agent(&["task", "tidy up", "--json", "--model", &model.url]);
    let requests = model.state.lock().unwrap().requests.clone();
    let sent = requests[1].to_string();
    assert!(
        sent.contains(r#"" a\n\n---\n"#) && sent.contains("were thrown away"),
        "{sent}"
    );
    assert!(!sent.contains("hunter2"));
    assert_eq!(
        ran.json()["evidence"]["changed_files"],
        json!(["src/names.py"])
    );
    // No limit was set, so a reply may fill the context.
    assert!(requests[0]["max_tokens"].as_u64().unwrap() > 20_000);
}

#[test]
fn a_secret_in_the_history_or_the_diff_is_not_sent() {
    let repo = Sandbox::with_policy("");
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    repo.write("keys.cfg", format!("key = {token}\n"));
    repo.git(&["add", "keys.cfg"]);
    repo.git(&["commit", "-m", &format!("Rotate to {token}")]);
    let calls = [
        ("log", json!({})),
        ("blame", json!({"path": "keys.cfg", "start": 1})),
        ("delete", json!({"path": "keys.cfg"})),
        ("diff", json!({})),
        done(),
    ];
    let (_, sent) = task(&repo, &calls, &[]);
    assert!(sent.contains("Rotate to [redacted") && sent.contains("-key = [redacted"));
    assert!(!sent.contains("a1B2c3"));
}
