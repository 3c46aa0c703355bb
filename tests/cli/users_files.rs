//! A file of the user's that git-agent edits is replaced whole, and keeps what they put there.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::sandbox::{POLICY, Sandbox, finish};

const SETTINGS: &str = ".claude/settings.json";
const INIT: [&str; 5] = ["init", "--agents", "claude", "--no-trial", "--no-hooks"];

/// A repository that is laid out as husky leaves it.
fn with_husky() -> Sandbox {
    let repo = Sandbox::new();
    repo.write(".husky/_/h", "");
    repo.git(&["config", "core.hooksPath", ".husky/_"]);
    repo
}

fn with_stop_hook(command: &str) -> Sandbox {
    let repo = Sandbox::new();
    let entry = json!({"type": "command", "command": command});
    repo.write(
        SETTINGS,
        json!({"hooks": {"Stop": [{"hooks": [entry]}]}}).to_string(),
    );
    repo
}

/// Runs git-agent where no file can grow beyond a few hundred bytes, as on a full disk.
fn fails_on_a_full_disk(repo: &Sandbox, arguments: &str) {
    let script = format!("trap '' XFSZ; ulimit -f 1; git agent {arguments}");
    let ran = finish(repo.command("sh").args(["-c", &script])).says("could not write");
    assert_ne!(ran.code, 0);
}

#[test]
fn a_full_disk_leaves_settings_and_scripts_as_they_were() {
    let repo = with_husky();
    let settings = json!({"notes": "x".repeat(4000)}).to_string();
    let script = "make test\n".repeat(400);
    repo.write(SETTINGS, &settings);
    repo.write(".husky/pre-push", &script);
    let status = repo.git(&["status", "--porcelain", "-uall"]);

    fails_on_a_full_disk(&repo, &INIT.join(" "));
    fails_on_a_full_disk(&repo, "hooks install");

    assert_eq!(repo.read(SETTINGS), settings);
    assert_eq!(repo.read(".husky/pre-push"), script);
    assert_eq!(repo.git(&["status", "--porcelain", "-uall"]), status);
}

#[test]
fn a_full_disk_leaves_the_users_own_hook_in_force() {
    let repo = Sandbox::new();
    let hook = ".git/hooks/reference-transaction";
    repo.script(hook, "true");
    let script = "trap '' XFSZ; ulimit -f 0; git agent hooks install";
    finish(repo.command("sh").args(["-c", script])).says("could not write");
    assert_eq!(repo.read(hook), "#!/bin/sh\ntrue\n");
}

#[test]
fn symlinks_and_modes_survive_an_install_and_an_uninstall() {
    let repo = with_husky();
    repo.shell(
        "mkdir .claude shared; echo {} > shared/settings; : > shared/push; chmod 640 shared/*
         ln -s ../shared/settings .claude/settings.json; ln -s ../shared/push .husky/pre-push",
    );
    let holds_ours = |expected: bool| {
        for link in [SETTINGS, ".husky/pre-push"] {
            let path = repo.root.join(link);
            assert!(path.is_symlink(), "{link}");
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
            assert_eq!(repo.read(link).contains("git-agent"), expected, "{link}");
        }
    };
    repo.agent(&INIT).exits(0);
    repo.agent(&["hooks", "install"]).exits(0);
    holds_ours(true);
    repo.agent(&["hooks", "uninstall"]).exits(0);
    holds_ours(false);
}

#[test]
fn what_the_user_added_to_an_agents_command_stays() {
    let command = "make format && git-agent hooks agent claude stop";
    let repo = with_stop_hook(command);
    let stop_hooks = || {
        let settings: serde_json::Value = serde_json::from_str(&repo.read(SETTINGS)).unwrap();
        settings["hooks"]["Stop"].clone()
    };
    let before = stop_hooks();

    repo.agent(&INIT).exits(0);
    assert_eq!(stop_hooks(), before);
    repo.agent(&["hooks", "uninstall"]).exits(0);
    assert_eq!(stop_hooks()[0]["hooks"][0]["command"], "make format");
}

#[test]
fn uninstall_changes_nothing_if_our_call_is_inside_the_users_command() {
    let repo = with_stop_hook("git-agent hooks agent claude stop | tee log");
    repo.agent(&["hooks", "install"]).exits(0);
    let before = repo.read(SETTINGS);

    repo.agent(&["hooks", "uninstall"]).exits(2).says("tee log");
    assert_eq!(repo.read(SETTINGS), before);
    assert!(repo.root.join(".git/hooks/pre-push").exists());
}

#[test]
fn lines_added_to_our_script_stay() {
    let repo = Sandbox::new();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.shell("echo 'make lint' >> .git/hooks/pre-push");
    let edited = repo.read(".git/hooks/pre-push");

    repo.agent(&["hooks", "install"]).exits(0);
    repo.agent(&["hooks", "uninstall"])
        .exits(2)
        .says("make lint");
    assert_eq!(repo.read(".git/hooks/pre-push"), edited);
}

#[test]
fn lines_added_between_our_markers_stay() {
    let repo = with_husky();
    let script = ".husky/pre-push";
    repo.write(script, "#!/bin/sh");
    repo.agent(&["hooks", "install"]).exits(0);
    let end = "# git-agent: end";
    let edited = repo.read(script).replace(end, &format!("make lint\n{end}"));
    repo.write(script, &edited);

    repo.agent(&["hooks", "install"]).exits(0);
    assert_eq!(repo.read(script), edited);
    repo.agent(&["hooks", "uninstall"]).exits(0);
    assert_eq!(repo.read(script), "#!/bin/sh\nmake lint\n");
}

#[test]
fn a_pipe_in_the_place_of_a_settings_file_is_named() {
    for (path, arguments) in [
        (SETTINGS, &INIT[..]),
        (POLICY, &INIT[..]),
        (".husky/pre-push", &["hooks", "install"][..]),
        (".worktreeinclude", &["task", "tidy", "--with", "true"][..]),
    ] {
        let repo = with_husky();
        repo.shell(&format!("mkdir .claude; rm -f {path}; mkfifo {path}"));
        let ran = repo.agent(arguments).says(path).says("named pipe");
        assert_ne!(ran.code, 0);
    }
}
