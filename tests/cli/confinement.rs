//! What a check can and cannot do. Every target is a file or a listener that the test made.

use std::net::TcpListener;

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
    let found: Vec<_> = ["namespaces+landlock", "namespaces", "landlock", "sandbox-exec"]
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
    let results =
        evidence["verifier_result"].as_array().unwrap().iter().filter(|result| result["name"] == "criterion");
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
            "test \"$PLAIN$WANTED_KEY\" = 11",
        ];
        let refused = [
            "touch ~/escaped",
            "echo x >> ~/my*/README.md",
            "ln -s ~ home; touch home/escaped",
            "git config core.pager escaped",
            "grep private ~/.ssh/id_ed25519",
            "grep private ~/.netrc",
            "grep private ~/my*/src/.env.local",
            "test -n \"$GITHUB_TOKEN$DATABASE_URL\"",
            "grep -s GITHUB_TOKE[N]= /proc/[0-9]*/environ",
        ];
        let (evidence, passed) = attempt(&repo, mechanism, &[&allowed[..], &refused].concat());
        assert_eq!(passed, [&[true; 3][..], &[false; 9]].concat(), "{mechanism}: {evidence:#}");
        assert_eq!(evidence["sandbox"], mechanism);
        assert!(!repo.home.join("escaped").exists() && repo.read("README.md") == "# Names\n");
    }
}

#[test]
fn a_check_has_a_loopback_of_its_own_unless_the_policy_opens_the_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let outside = format!(
        "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {}))'",
        listener.local_addr().unwrap().port()
    );
    let own = "python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", 0)); socket.create_connection(s.getsockname())'";
    for mechanism in mechanisms().into_iter().filter(|name| *name != "sandbox-exec") {
        for (policy, is_open) in [("", mechanism == "landlock"), ("sandbox: {network: true}", true)] {
            let (evidence, passed) = attempt(&Sandbox::with_policy(policy), mechanism, &[own, &outside]);
            assert_eq!(passed, [true, is_open], "{mechanism}");
            assert_eq!(evidence["uncovered"].to_string().contains("could use the network"), is_open);
        }
    }
}

#[test]
fn the_time_limit_ends_even_a_process_that_left_its_group() {
    for mechanism in mechanisms().into_iter().filter(|name| name.starts_with("namespaces")) {
        let seconds = format!("600.{}", std::process::id());
        let repo = Sandbox::with_policy("limits: {check_seconds: 1}");
        let (evidence, _) = attempt(&repo, mechanism, &[&format!("setsid sleep {seconds} & sleep 600")]);
        assert_eq!(evidence["verifier_result"][0]["after"], "timed_out");
        let processes = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
        assert!(!processes.into_iter().any(|line| line == format!("sleep\0{seconds}\0").as_bytes()));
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
    assert!(evidence["sandbox"] == "none" && evidence["uncovered"].to_string().contains("without a sandbox"));
}

#[test]
fn setup_and_with_are_the_users_own() {
    let repo = Sandbox::with_policy("setup: touch ~/setup-$MY_TOKEN");
    let mut task = repo.command("git-agent");
    finish(
        task.args(["task", "x", "--with", &format!("touch ~/with-$MY_TOKEN; {EDIT}")]).env("MY_TOKEN", "t"),
    )
    .exits(0);
    assert!(repo.home.join("setup-t").exists() && repo.home.join("with-t").exists());
}

#[test]
fn gits_settings_are_hidden_when_they_hold_a_token() {
    let repo = Sandbox::new();
    repo.git(&["config", "http.extraheader", "AUTHORIZATION: basic private"]);
    assert_eq!(attempt(&repo, mechanisms()[0], &["grep private ~/my*/.git/config"]).1, [false]);
}
