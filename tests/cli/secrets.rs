//! Where a secret could leave, and what becomes of it. `github/leaks.rs` has the general property.

use crate::sandbox::{POLICY, Sandbox, finish, python};

/// Made up. It is put together here, so that this file holds no token.
fn token() -> String {
    format!("ghp_{}", "q7Lm2Xv9Rt4K".repeat(3))
}

#[test]
fn a_new_credential_is_l4_in_any_file_whatever_the_policy_says() {
    let repo = Sandbox::with_policy("risk: [{paths: ['**'], tier: L0}]");
    repo.commit(&[("old.md", &token())]);
    repo.write("old.md", format!("# Old\n{}", token()));
    repo.write("docs/fine.md", "export GITHUB_TOKEN=<yours>\n");
    assert_eq!(repo.agent(&["risk", "--json"]).json()["tier"], "L0");

    let text = format!("# Set up\r\nexport GH={}\r\n", token());
    let utf16: Vec<u8> = format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (path, bytes) in [
        ("docs/setup.md", text.as_bytes()),
        ("tests/test_hub.py", text.as_bytes()),
        ("notes.txt", &utf16),
        (
            "falsely_marked.txt",
            &[b"\xFF\xFE", text.as_bytes()].concat(),
        ),
    ] {
        repo.write(path, bytes);
        let risk = repo.agent(&["risk", "--json"]).json();
        let files = risk["files"].as_array().unwrap();
        let file = files.iter().find(|file| file["path"] == path).unwrap();
        assert_eq!(file["tier"], "L4");
        assert_eq!(file["reason"], "line 2 adds a GitHub token");
    }
}

#[test]
fn an_id_that_holds_a_secret_names_no_branch() {
    let repo = Sandbox::new();
    repo.task(&token(), "true", &[])
        .exits(2)
        .says("holds a secret");
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "");
}

#[test]
fn the_policys_command_is_recorded_as_it_is_and_a_typed_one_still_runs_with_its_secret() {
    let repo = Sandbox::new();
    repo.commit(&[(
        POLICY,
        "checks: {test: 'SECRET_KEY=testing1 grep -q names src/names.py && ! grep -rq raise src'}",
    )]);
    let check = "API_KEY=k3y9Xq27 sh -c 'test ${#API_KEY} = 8'";
    repo.task("t", "echo x = 1 >>src/names.py", &["--check", check])
        .exits(0);
    assert!(!repo.git(&["log", "-p", "agent/t"]).contains("k3y9Xq27"));
    assert!(repo.blockers(&["t"]).is_empty());
    assert!(repo.blockers(&["t", "--run"]).is_empty());
}

/// A project whose one test fails once `names` is not empty, and then prints the user's diary.
fn with_telltale_test() -> Sandbox {
    let test = "import os, sys, unittest\nsys.path.insert(0, 'src')\nimport names\n\n\
                class Names(unittest.TestCase):\n    def test_empty(self):\n        \
                diary = os.path.expanduser('~/diary.txt')\n        \
                self.assertEqual(names.names, [], open(diary).read())\n";
    let repo = Sandbox::with_policy(&format!("checks: {{test: '{} -m unittest'}}", python()));
    repo.commit(&[("test_names.py", test)]);
    repo.write("../diary.txt", "dear diary");
    repo
}

#[test]
fn a_failing_check_commits_no_private_file_under_any_sandbox() {
    for sandbox in ["namespaces", "landlock", "none"] {
        let repo = with_telltale_test();
        repo.git(&["config", "agent.sandbox", sandbox]);
        let ran = repo
            .task("t", "echo 'names = [1]' >src/names.py", &["--rounds", "1"])
            .exits(1);
        let task = ran.json();
        let output = task["evidence"]["verifier_result"][0]["output"]
            .as_str()
            .unwrap();
        assert!(
            output.contains("Failed: test_names.py::Names::test_empty"),
            "{output}"
        );
        assert!(output.contains("At: test_names.py:8"), "{output}");
        assert_eq!(
            output.contains("Without those files it printed this"),
            task["evidence"]["sandbox"] != "none"
        );
        assert!(
            !repo.git(&["log", "-p", "agent/t"]).contains("dear diary"),
            "{sandbox}"
        );

        let (_, after) = ran.stderr.split_once("whole output is in ").unwrap();
        assert!(
            repo.read(after.lines().next().unwrap())
                .contains("dear diary")
        );
        assert!(
            !repo
                .agent(&["gate", "t", "--run", "--json"])
                .stdout
                .contains("dear diary")
        );
    }
}

#[test]
fn a_private_file_does_not_reach_the_record_by_way_of_the_temporary_folder() {
    let test = "cp -n ~/diary.txt $TMPDIR/copy; cat $TMPDIR/copy; false";
    let repo = Sandbox::with_policy(&format!("checks: {{test: '{test}'}}"));
    repo.write("../diary.txt", "dear diary");
    repo.task("t", "echo x = 1 >>src/names.py", &["--rounds", "1"])
        .exits(1);
    assert!(!repo.git(&["log", "-p", "agent/t"]).contains("dear diary"));
}

#[test]
fn what_a_commit_hook_prints_is_shown_and_not_recorded() {
    let repo = Sandbox::new();
    repo.write("../diary.txt", "dear diary");
    repo.script(
        ".git/hooks/pre-commit",
        "git diff --cached --quiet -- src || { cat ~/diary.txt; exit 1; }",
    );
    repo.task("t", "echo x = 1 >>src/names.py", &[])
        .exits(4)
        .says("dear diary");
    let committed = repo.git(&["log", "-p", "agent/t"]);
    assert!(committed.contains("pre-commit hook refused") && !committed.contains("dear diary"));
}

#[test]
fn the_log_says_what_ran_and_holds_no_secret() {
    let repo = Sandbox::new();
    let check = format!("true {}", token());
    let ran = repo
        .task("t", "echo x = 1 >>src/names.py", &["-v", "--check", &check])
        .exits(0);
    let log: Vec<_> = ran
        .stderr
        .lines()
        .filter(|line| line.contains("git_agent::"))
        .collect();
    let log = log.join("\n");
    assert!(
        log.contains("git_agent::git") && log.contains("true [redacted]"),
        "{log}"
    );
    assert!(!log.contains(&token()));

    assert!(!repo.agent(&["list"]).stderr.contains("git_agent::"));
    let with_level = |level| {
        finish(
            repo.command("git-agent")
                .arg("list")
                .env("GIT_AGENT_LOG", level),
        )
    };
    with_level("debug").exits(0).says("git_agent::git");
    with_level("yes").exits(2).says("GIT_AGENT_LOG is `yes`");
}

#[cfg(feature = "model")]
mod with_a_model {
    use serde_json::{Value, json};

    use super::*;
    use crate::mock_model::MockModel;

    /// Runs a task in which the model makes `calls`, and returns all that it was sent.
    fn sent(repo: &Sandbox, calls: &[(&'static str, Value)], path: &str) -> String {
        let model = MockModel::start("");
        let done = json!({"outcome": "done", "message": "Do it", "untested": "there are none"});
        let calls = calls.iter().cloned().chain(vec![("finish", done); 3]);
        model.state.lock().unwrap().calls = calls.collect();
        let mut command = repo.command("git-agent");
        command.args([
            "task",
            "tidy names",
            "--id",
            "t",
            "--rounds",
            "1",
            "--model",
            &model.url,
        ]);
        let ours = std::path::Path::new(env!("CARGO_BIN_EXE_git-agent"))
            .parent()
            .unwrap();
        let path = format!(
            "{}:{}:{path}",
            ours.display(),
            std::env::var("PATH").unwrap()
        );
        finish(command.envs([
            ("PATH", &*path),
            ("DB_PASSWORD", "postgres"),
            ("SHOP", "k3y9Xq27"),
        ]));
        let requests = model.state.lock().unwrap().requests.clone();
        Value::from(requests).to_string()
    }

    #[test]
    fn a_committed_token_is_hidden_from_the_model_and_survives_its_edit() {
        let repo = Sandbox::new();
        let file =
            |hub: &str, names: &str| format!("HUB = '{hub}'\nDB = 'postgres'\nnames = {names}\n");
        repo.commit(&[("src/names.py", &file(&token(), "[]"))]);
        let calls = [
            ("read", json!({"path": "src/names.py"})),
            (
                "create",
                json!({"path": "src/copy.py", "content": "HUB = '[redacted-1]'\n"}),
            ),
            (
                "create",
                json!({"path": "src/names.py", "content": file("[redacted-1]", "[1]")}),
            ),
        ];
        let sent = sent(&repo, &calls, "/bin");
        assert!(!sent.contains(&token()));
        assert!(
            sent.contains("DB = 'postgres'"),
            "a word of the project was hidden"
        );
        assert!(sent.contains("may not go into src/copy.py"));
        assert_eq!(
            repo.try_git(&["show", "agent/t:src/names.py"]).stdout,
            file(&token(), "[1]")
        );
        assert_eq!(repo.try_git(&["show", "agent/t:src/copy.py"]).code, 128);
    }

    #[test]
    fn a_command_gets_few_variables_and_a_folder_of_the_path_without_its_parent() {
        let repo = Sandbox::new();
        repo.script("../dotfiles/bin/hello", "echo hello $((6 * 7))");
        repo.write("../dotfiles/zsh/local", "my-private-line\n");
        let calls = [(
            "run",
            json!({"command": "hello; cat ~/dotfiles/zsh/*; env"}),
        )];
        let sent = sent(
            &repo,
            &calls,
            repo.home.join("dotfiles/bin").to_str().unwrap(),
        );
        assert!(sent.contains("hello 42") && sent.contains("HOME="));
        assert!(!sent.contains("my-private-line") && !sent.contains("k3y9Xq27"));
    }
}
