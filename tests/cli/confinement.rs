//! What a check can and cannot do. Every target is a file or a listener that the test made.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::Value;

use crate::sandbox::{Sandbox, finish};

const EDIT: &str = "echo more >> README.md";

/// The mechanisms that start on this machine.
fn mechanisms() -> Vec<&'static str> {
    let repo = Sandbox::new();
    let starts = |name: &&str| {
        repo.try_git(&["-c", &format!("agent.sandbox={name}"), "agent", "doctor"])
            .stdout
            .contains(&format!("sandbox: {name}"))
    };
    let found: Vec<_> = [
        "namespaces+landlock",
        "namespaces",
        "landlock",
        "sandbox-exec",
    ]
    .into_iter()
    .filter(starts)
    .collect();
    assert!(!found.is_empty(), "no sandbox starts on this machine");
    found
}

/// Runs each command as a check, and returns the evidence with whether each passed.
fn attempt(repo: &Sandbox, mechanism: &str, commands: &[&str]) -> (Value, Vec<bool>) {
    repo.git(&["config", "agent.sandbox", mechanism]);
    let mut task = repo.command("git-agent");
    task.args(["task", "x", "--json", "--rounds", "1", "--with", EDIT])
        .args(commands.iter().flat_map(|command| ["--check", command]));
    task.envs([
        ("GITHUB_TOKEN", "abc"),
        ("DATABASE_URL", "pg://u:pw@db"),
        ("WANTED_KEY", "1"),
        ("PLAIN", "1"),
    ]);
    let evidence = finish(&mut task).json()["evidence"].take();
    let results = evidence["verifier_result"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|result| result["name"] == "criterion");
    let passed = results.map(|result| result["after"] == "passed").collect();
    (evidence, passed)
}

#[test]
fn a_check_writes_only_its_own_folders_and_reads_no_key_or_token() {
    for mechanism in mechanisms() {
        let repo = Sandbox::with_policy("sandbox: {env: [WANTED_KEY]}");
        repo.write("../.ssh/id_ed25519", "private");
        repo.write("../.netrc", "private");
        repo.commit(&[(".gitignore", ".env*\n")]);
        repo.write("src/.env.local", "private");
        let allowed = [
            "touch a \"$TMPDIR/a\" \"$XDG_CACHE_HOME\" && echo >/dev/null",
            "git log -1 && cat ~/.gitconfig",
            // Where these seem to work, nothing of them lasts.
            "touch ~/escaped; echo x >> ~/my*/README.md; ln -s ~ home; touch home/escaped; git config core.pager escaped; true",
            "test \"$PLAIN$WANTED_KEY\" = 11",
        ];
        let refused = [
            "grep private ~/.ssh/id_ed25519",
            "grep private ~/.netrc",
            "grep private ~/my*/src/.env.local",
            "test -n \"$GITHUB_TOKEN$DATABASE_URL\"",
            "grep -s GITHUB_TOKE[N]= /proc/[0-9]*/environ",
        ];
        let (evidence, passed) = attempt(&repo, mechanism, &[&allowed[..], &refused].concat());
        assert_eq!(
            passed,
            [&[true; 4][..], &[false; 5]].concat(),
            "{mechanism}: {evidence:#}"
        );
        assert_eq!(evidence["sandbox"], mechanism);
        assert!(!repo.home.join("escaped").exists() && repo.read("README.md") == "# Names\n");
        assert!(!repo.read(".git/config").contains("escaped"));
    }
}

#[test]
fn a_check_has_a_loopback_of_its_own_and_is_told_how_to_reach_a_service() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = std::io::copy(&mut stream.try_clone().unwrap(), &mut stream);
        }
    });
    let outside = format!(
        "echo 'import socket; s = socket.create_connection((\"localhost\", {port})); s.send(b\"a\"); assert s.recv(1) == b\"a\"' > ask.py; python3 ask.py"
    );
    let own = "python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", 0)); socket.create_connection(s.getsockname())'";
    let line = format!("sandbox: {{ports: [{port}]}}");
    for mechanism in mechanisms()
        .into_iter()
        .filter(|name| *name != "sandbox-exec")
    {
        let (evidence, passed) = attempt(&Sandbox::with_policy(""), mechanism, &[own, &outside]);
        let uncovered = evidence["uncovered"].to_string();
        // Landlock knows of ports from Linux 6.7.
        let is_open = mechanism == "landlock" && !uncovered.contains("above 1023");
        assert_eq!(
            (passed, uncovered.contains(&line)),
            (vec![true, is_open], !is_open),
            "{evidence:#}"
        );
        for (policy, said) in [
            (line.as_str(), format!("port {port}")),
            ("sandbox: {network: true}", "the network".into()),
        ] {
            let (evidence, passed) =
                attempt(&Sandbox::with_policy(policy), mechanism, &[own, &outside]);
            assert!(
                passed == [true, true] && evidence["uncovered"].to_string().contains(&said),
                "{evidence:#}"
            );
        }
    }
}

#[test]
fn a_check_sees_what_it_sees_by_hand_and_may_write_where_the_policy_says() {
    for mechanism in mechanisms()
        .into_iter()
        .filter(|name| *name != "sandbox-exec")
    {
        let repo = Sandbox::with_policy("sandbox: {writable: [~/kept]}");
        repo.write("../kept/old", "");
        let commands = [
            "test -z \"${NO_COLOR+set}\" && ! pwd -P | grep -F /.",
            "touch ~/kept/new",
            "touch ~/.tool.lock",
        ];
        let (evidence, passed) = attempt(&repo, mechanism, &commands);
        let is_explained = evidence["uncovered"]
            .to_string()
            .contains("sandbox: {writable: [");
        assert!(
            passed[..2] == [true, true] && passed[2] != is_explained,
            "{mechanism}: {evidence:#}"
        );
        assert!(repo.home.join("kept/new").exists() && !repo.home.join(".tool.lock").exists());
    }
}

#[test]
fn a_withheld_variable_and_an_ignored_file_are_named() {
    let repo = Sandbox::with_files(&[(".gitignore", "local.ini\n")]);
    repo.write("local.ini", "");
    let commands = [
        "python3 -c 'import os; os.environ[\"DATABASE_URL\"]'",
        "cat local.ini",
    ];
    let results = attempt(&repo, mechanisms()[0], &commands).0["verifier_result"].take();
    assert!(
        results[0]["obstacles"]
            .to_string()
            .contains("sandbox: {env: [DATABASE_URL]}"),
        "{results:#}"
    );
    assert!(
        results[1]["obstacles"]
            .to_string()
            .contains(".worktreeinclude"),
        "{results:#}"
    );
}

#[test]
fn landlock_alone_closes_a_container_engines_socket_unless_the_policy_opens_sockets() {
    for (policy, is_open) in [("", false), ("sandbox: {sockets: true}", true)] {
        let repo = Sandbox::with_policy(policy);
        repo.write("../.docker/desktop/settings", "");
        let socket = repo.home.join(".docker/desktop/docker.sock");
        let _engine = UnixListener::bind(&socket).unwrap();
        let connect =
            format!("python3 -c 'from socket import *; socket(AF_UNIX).connect({socket:?})'");
        if mechanisms().contains(&"landlock") {
            let pair = "python3 -c 'import socket; socket.socketpair()'";
            let (evidence, passed) = attempt(&repo, "landlock", &[pair, &connect]);
            assert_eq!(passed, [true, is_open], "{evidence:#}");
            let said = if is_open {
                "Docker's among them"
            } else {
                "sandbox: {sockets: true}"
            };
            assert!(
                evidence["uncovered"].to_string().contains(said),
                "{evidence:#}"
            );
        }
    }
}

#[test]
fn the_time_limit_ends_even_a_process_that_left_its_group() {
    for mechanism in mechanisms()
        .into_iter()
        .filter(|name| name.starts_with("namespaces"))
    {
        let seconds = format!("600.{}", std::process::id());
        let repo = Sandbox::with_policy("limits: {check_seconds: 1}");
        let (evidence, _) = attempt(
            &repo,
            mechanism,
            &[&format!("setsid sleep {seconds} & sleep 600")],
        );
        assert_eq!(evidence["verifier_result"][0]["after"], "timed_out");
        let processes = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
        assert!(
            !processes
                .into_iter()
                .any(|line| line == format!("sleep\0{seconds}\0").as_bytes())
        );
    }
}

#[test]
fn a_check_cannot_lead_git_to_a_repository_of_its_own() {
    let repo = Sandbox::new();
    let plant = "rm .git; git init -q; git config core.fsmonitor 'touch ~/escaped'";
    assert_eq!(attempt(&repo, mechanisms()[0], &[plant]).1, [true]);
    assert!(!repo.home.join("escaped").exists() && repo.has_only_its_checkout());
}

#[test]
fn without_a_sandbox_the_evidence_says_so() {
    let (evidence, _) = attempt(&Sandbox::new(), "none", &["true"]);
    assert!(
        evidence["sandbox"] == "none"
            && evidence["uncovered"]
                .to_string()
                .contains("without a sandbox")
    );
}

#[test]
fn a_misspelt_mechanism_is_refused() {
    let repo = Sandbox::new();
    repo.git(&["config", "agent.sandbox", "landlok"]);
    repo.task("t", EDIT, &[]).exits(2).says("must be one of");
}

#[test]
fn setup_and_with_are_the_users_own() {
    let repo = Sandbox::with_policy("setup: touch ~/setup-$MY_TOKEN");
    let mut task = repo.command("git-agent");
    finish(
        task.args([
            "task",
            "x",
            "--with",
            &format!("touch ~/with-$MY_TOKEN; {EDIT}"),
        ])
        .env("MY_TOKEN", "t"),
    )
    .exits(0);
    assert!(repo.home.join("setup-t").exists() && repo.home.join("with-t").exists());
}

#[test]
fn gits_settings_are_hidden_when_they_hold_a_token() {
    let repo = Sandbox::new();
    repo.git(&["config", "http.extraheader", "AUTHORIZATION: basic private"]);
    assert_eq!(
        attempt(&repo, mechanisms()[0], &["grep private ~/my*/.git/config"]).1,
        [false]
    );
}
