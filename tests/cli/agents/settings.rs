use serde_json::json;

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
    for event in ["UserPromptSubmit", "Stop"] {
        assert_eq!(repo.call(&repo.claudes(event), json!([1])).stdout, "");
        assert_eq!(
            repo.at("")
                .call(&repo.claudes(event), json!({"prompt": "hello"}))
                .stdout,
            ""
        );
    }
}
