use serde_json::json;

use super::{BREAK, SKIP};
use crate::sandbox::{Sandbox, finish};

const ALL: &str = "claude,codex,gemini,copilot,cursor";

#[test]
fn the_hooks_go_in_beside_the_users_settings_once_and_come_out_without_a_trace() {
    let repo = Sandbox::new();
    let claude = "{\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}\n\t\t]\n\t}\n}\n";
    let gemini = "\u{FEFF}{\r\n  // Dark is best.\r\n  \"theme\": \"dark\"\r\n}\r\n";
    repo.commit(&[
        (".claude/settings.json", claude),
        (".gemini/settings.json", gemini),
    ]);

    repo.agent(&["init", "--agents", ALL])
        .exits(0)
        .says("Wrote .agents/skills/git-agent/SKILL.md");
    assert_eq!(
        repo.settings(".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"],
        "say done"
    );
    let edited = repo.read(".gemini/settings.json");
    assert!(
        edited.contains("// Dark is best.") && edited.contains("\"timeout\": 600000\r\n"),
        "{edited}"
    );
    let ran = repo.agent(&["doctor"]).exits(0);
    assert_eq!(
        ran.stdout.matches("ran, and reached git-agent").count(),
        5,
        "{ran:?}"
    );

    repo.git(&["add", "."]);
    repo.agent(&["init", "--agents", ALL]).exits(0);
    assert_eq!(repo.git(&["diff"]), "");
    repo.git(&["reset"]);

    repo.agent(&["hooks", "uninstall"]).exits(0);
    assert_eq!(
        repo.git(&["diff"]) + &repo.git(&["status", "--porcelain"]),
        ""
    );
    assert!(!repo.root.join(".agents").exists());
}

#[test]
fn settings_that_cannot_be_used_are_named_and_nothing_is_written() {
    let repo = Sandbox::new();
    repo.agent(&["init", "--agents", "claude,clod"])
        .exits(2)
        .says("`clod` is no agent");
    repo.agent(&["init", "--agents", "opencode"])
        .exits(2)
        .says("task --agent opencode");
    for broken in [
        "{\"hooks\": ",
        "[]",
        "{\"a\": 1 \"b\": 2}",
        "{\"hooks\": {\"Stop\": 1}}",
    ] {
        repo.write(".codex/hooks.json", broken);
        repo.agent(&["init", "--agents", "claude,codex"])
            .exits(2)
            .says(".codex/hooks.json");
        assert_eq!(repo.read(".codex/hooks.json"), broken);
    }
    repo.shell("mkdir ../dotfiles; ln -s ../dotfiles .gemini");
    repo.agent(&["init", "--agents", "claude,gemini"])
        .exits(2)
        .says("leads out of the repository");
    assert!(!repo.root.join(".claude").exists());
}

#[test]
fn a_comment_in_an_empty_list_and_notes_in_the_skill_are_kept() {
    let (repo, skill) = (Sandbox::new(), ".claude/skills/git-agent/SKILL.md");
    repo.write(
        ".claude/settings.json",
        "{\"hooks\": {\"Stop\": [\n// off for now\n]}}\n",
    );
    repo.agent(&["init", "--agents", "claude"]).exits(0);
    repo.shell(&format!("echo 'Our notes.' >> {skill}"));
    repo.agent(&["init", "--agents", "claude"]).exits(0);
    repo.agent(&["hooks", "uninstall"]).exits(0);
    assert!(
        repo.read(".claude/settings.json").contains("off for now")
            && repo.read(skill).contains("Our notes.")
    );
}

#[test]
fn doctor_finds_hooks_that_would_not_fire() {
    let repo = Sandbox::with_agents();
    repo.write(".claude/settings.local.json", "{\"disableAllHooks\": true}");
    repo.write(
        ".cursor/hooks.json",
        repo.read(".cursor/hooks.json")
            .replace("command -v", "touch ran; command -v"),
    );
    repo.write(
        ".gemini/settings.json",
        repo.read(".gemini/settings.json")
            .replace("agent gemini stop", "agent gemini"),
    );
    repo.agent(&["doctor"])
        .exits(1)
        .says("turns all hooks off")
        .says("what you added to them was not tried")
        .says("init --agents gemini");
    assert!(!repo.root.join("ran").exists());
}

#[test]
fn cursors_hooks_get_the_input_that_it_appends_to_their_commands() {
    let repo = Sandbox::with_agents();
    let hooks = repo.settings(".cursor/hooks.json")["hooks"].clone();
    let fire = |event: &str, mut input: serde_json::Value| {
        input["conversation_id"] = "one".into();
        input["cwd"] = "".into();
        input["workspace_roots"] = json!([repo.root]);
        let command = hooks[event][0]["command"].as_str().unwrap();
        let script = format!("cd /; {command} <<'EOF'\n\u{FEFF}{input}\nEOF");
        repo.call(&script.into(), json!({})).json()
    };
    fire("beforeSubmitPrompt", json!({"prompt": "mend half"}));
    repo.agent(&["hooks", "agent", "cursor", "begin"]).exits(0);
    repo.shell(&format!(
        "grep -rq 'mend half' .git/git-agent/requests && {SKIP}"
    ));

    // The person interrupts it, and breaks something else.
    assert_eq!(
        fire("stop", json!({"status": "aborted"})),
        json!({"continue": true})
    );
    repo.shell(&format!("{BREAK}; sleep 0.1"));
    fire("beforeSubmitPrompt", json!({"prompt": "go on"}));
    let reply = fire("stop", json!({"status": "completed"}));
    let reason = reply["followup_message"].as_str().unwrap();
    assert!(
        reason.contains("test_half") && !reason.contains("test_double"),
        "{reason}"
    );
}

#[test]
fn doctor_finds_a_command_that_cursors_input_would_miss_and_init_mends_its_own() {
    let repo = Sandbox::with_agents();
    let file = ".cursor/hooks.json";
    let sound = repo.read(file);
    repo.write(
        file,
        sound
            .replace("\"{ command", "\"command")
            .replace("true; }\"", "true\""),
    );
    repo.agent(&["doctor"])
        .exits(1)
        .says("the beforeSubmitPrompt hook in .cursor/hooks.json does not get its input")
        .says("git agent init --agents cursor");
    repo.agent(&["init", "--no-hooks", "--agents", "cursor"])
        .exits(0);
    assert_eq!(repo.read(file), sound);

    repo.write(file, sound.replace("true; }\"", "true; }; say done\""));
    repo.agent(&["doctor"])
        .exits(1)
        .says("put its whole command in braces");
}

#[test]
fn settings_without_tool_hooks_work_and_init_completes_them() {
    let repo = Sandbox::new();
    let entry = |event| {
        let command = format!(
            "command -v git-agent >/dev/null && git-agent hooks agent claude {event} || true"
        );
        json!([{"hooks": [{"type": "command", "command": command}]}])
    };
    let file = ".claude/settings.json";
    let settings = json!({"hooks": {"UserPromptSubmit": entry("prompt"), "Stop": entry("stop")}});
    repo.agent(&["init"]).exits(0);
    repo.write(file, settings.to_string());
    repo.agent(&["doctor"])
        .exits(0)
        .says("To tell the agent's edits from your own");
    repo.agent(&["init", "--agents", "claude"]).exits(0);
    let hooks = repo.settings(file)["hooks"].clone();
    for event in [
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "Stop",
    ] {
        assert_eq!(hooks[event].as_array().unwrap().len(), 1, "{event}");
    }
}

#[test]
fn a_teammate_without_git_agent_gets_one_notice_and_no_block() {
    let repo = Sandbox::with_agents();
    repo.shell("mkdir ../bin; ln -s \"$(command -v git)\" \"$(command -v mkdir)\" ../bin");
    let call = |event| {
        let mut hook = repo.command("/bin/sh");
        let ran = finish(
            hook.env("PATH", repo.home.join("bin"))
                .args(["-c", repo.claudes(event).as_str().unwrap()]),
        );
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
        ran.stdout
    };
    assert_eq!(call("UserPromptSubmit"), "");
    assert!(call("Stop").starts_with("{\"systemMessage\":\"This repository"));
    assert_eq!(call("Stop"), "");
}

#[test]
fn a_hook_outside_a_repository_or_with_odd_input_is_silent() {
    let repo = Sandbox::with_agents();
    for event in ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] {
        assert_eq!(repo.call(&repo.claudes(event), json!([1])).stdout, "");
        assert_eq!(
            repo.at("")
                .call(&repo.claudes(event), json!({"prompt": "hello"}))
                .stdout,
            ""
        );
    }
}
