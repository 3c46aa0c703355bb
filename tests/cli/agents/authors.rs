//! An agent answers for its own edits and its subagents', and for nobody else's.

use serde_json::{Value, json};

use super::{BREAK, MEND, SKIP, reason, shell_tool, told};
use crate::sandbox::Sandbox;

const NOTIFICATION: &str = "<task-notification>\n<status>completed</status>\n</task-notification>";

fn still_running(kind: &str) -> Value {
    json!({"background_tasks": [{"id": "a", "type": kind, "status": "running"}]})
}

fn file_tool(name: &str, path: &str) -> Value {
    json!({"tool_name": name, "tool_use_id": path, "tool_input": {"file_path": path}})
}

/// Asserts that the agent is sent back for the skipped test, and not for the broken function.
#[track_caller]
fn answers_only_for_the_skip(reply: Value) {
    let why = reason(reply);
    assert!(
        why.contains("now skipped") && !why.contains("test_double"),
        "{why}"
    );
}

#[test]
fn a_background_subagents_edits_are_checked_when_it_has_finished() {
    for has_tool_hooks in [true, false] {
        let repo = Sandbox::with_agents();
        let chat = repo.chat("one");
        chat.prompt("have a subagent mend half");
        assert_eq!(chat.fire("Stop", still_running("subagent")), Value::Null);
        if has_tool_hooks {
            let mut tool = shell_tool(SKIP);
            tool["agent_id"] = "a".into();
            chat.fire("PreToolUse", tool.clone());
            repo.shell(SKIP);
            chat.prompt("how is it going?");
            assert_eq!(chat.fire("Stop", still_running("subagent")), Value::Null);
            chat.fire("PostToolUse", tool);
            repo.shell(BREAK);
        } else {
            repo.shell(SKIP);
        }
        chat.prompt(NOTIFICATION);
        answers_only_for_the_skip(chat.stop());
        repo.shell("! grep -rq task-notification .git/git-agent");
    }
}

#[test]
fn a_background_command_holds_no_check_up_and_its_edits_are_the_agents() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("start the server, and tidy double");
    chat.runs(BREAK);
    assert!(reason(chat.fire("Stop", still_running("shell"))).contains("test_double"));
    chat.runs("git checkout calc.py");
    assert_eq!(chat.fire("Stop", still_running("shell")), Value::Null);
    repo.shell(SKIP);
    chat.prompt(NOTIFICATION);
    answers_only_for_the_skip(chat.stop());
}

#[test]
fn a_subagent_with_a_session_of_its_own_works_for_its_parent() {
    let repo = Sandbox::with_agents();
    let hooks = repo.settings(".github/hooks/git-agent.json")["hooks"].clone();
    let fire = |event: &str, input: &Value| repo.call(&hooks[event][0]["bash"], input.clone());
    let parent = json!({"sessionId": "parent", "prompt": "mend half"});
    let subagent = json!({
        "sessionId": "child", "parentAgentId": "parent", "prompt": "delegated",
        "toolName": "edit", "toolArgs": {"path": "test_calc.py"},
    });
    fire("userPromptSubmitted", &parent);
    fire("userPromptSubmitted", &subagent);
    fire("preToolUse", &subagent);
    repo.shell(SKIP);
    fire("postToolUse", &subagent);
    assert_eq!(fire("agentStop", &subagent).stdout, "");
    answers_only_for_the_skip(fire("agentStop", &parent).json());
    repo.shell("! grep -rq delegated .git/git-agent");
}

#[test]
fn a_session_that_only_plans_does_not_answer_for_one_that_writes() {
    let repo = Sandbox::with_agents();
    let writer = repo.chat("writer");
    let reader = repo.chat("reader");
    let planning = json!({"prompt": "what does half do?", "permission_mode": "plan"});
    writer.prompt("tidy double");
    reader.prompt_with(planning.clone());
    repo.shell(BREAK);
    assert_eq!(reader.fire("Stop", planning), Value::Null);
    assert!(reason(writer.stop()).contains("test_double"));
}

#[test]
fn two_sessions_that_write_at_once_each_answer_for_their_own_edits() {
    let repo = Sandbox::with_agents();
    let one = repo.chat("one");
    let other = repo.chat("other");
    let reader = repo.chat("reader");
    one.prompt("mend half");
    other.prompt("tidy double");
    reader.prompt("what does double do?");
    // The other's edit comes and goes while this command runs.
    one.fire("PreToolUse", shell_tool(SKIP));
    reader.fire("PreToolUse", file_tool("Read", "calc.py"));
    repo.shell(SKIP);
    other.uses(file_tool("Edit", "calc.py"), BREAK);
    reader.fire("PostToolUse", file_tool("Read", "calc.py"));
    one.fire("PostToolUse", shell_tool(SKIP));

    assert_eq!(reader.stop(), Value::Null);
    answers_only_for_the_skip(one.stop());
    let why = reason(other.stop());
    assert!(
        why.contains("test_double") && !why.contains("now skipped"),
        "{why}"
    );
}

#[test]
fn two_sessions_edits_to_one_file_are_told_apart() {
    let repo = Sandbox::with_agents();
    let one = repo.chat("one");
    let other = repo.chat("other");
    one.prompt("mend half");
    other.prompt("tidy double");
    one.uses(file_tool("Edit", "calc.py"), MEND);
    other.uses(file_tool("Edit", "calc.py"), BREAK);
    assert!(told(one.stop()).contains("as it did before"));
    assert!(reason(other.stop()).contains("test_double"));
}

#[test]
fn after_an_interrupt_the_agent_answers_for_its_own_edits_and_not_for_the_persons() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("mend half");
    chat.runs(SKIP);
    // The person refuses this edit, which ends the turn without a hook.
    chat.fire("PreToolUse", file_tool("Edit", "calc.py"));
    repo.shell(BREAK);
    chat.prompt("go on");
    answers_only_for_the_skip(chat.stop());
}

#[test]
fn the_transcript_says_what_an_interrupted_command_had_done() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("mend half");
    chat.fire("PreToolUse", shell_tool(SKIP));
    repo.shell(&format!("{SKIP}; sleep 0.1"));
    let result = json!({
        "timestamp": jiff::Timestamp::now().to_string(),
        "message": {"content": [{"type": "tool_result", "tool_use_id": "call"}]},
    });
    let sent_to_the_model = json!({"message": result["message"]});
    repo.write("../transcript", format!("{result}\n{sent_to_the_model}\n"));
    repo.shell(&format!("sleep 0.1; {BREAK}"));
    chat.prompt_with(json!({"prompt": "go on", "transcript_path": repo.home.join("transcript")}));
    answers_only_for_the_skip(chat.stop());
}

#[test]
fn the_person_hears_of_edits_during_a_turn_that_no_tool_was_seen_to_make() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("look around");
    chat.runs("ls");
    repo.shell(BREAK);
    chat.runs("ls");
    let message = told(chat.stop());
    assert!(
        message.contains("none of its tools was seen to change them: calc.py"),
        "{message}"
    );
}

#[test]
fn a_formatter_that_rewrites_the_agents_lines_hides_nothing() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.prompt("mend half");
    chat.runs(SKIP);
    repo.shell("sed -i 's/skip(1)/skip( 1 )/' test_calc.py");
    answers_only_for_the_skip(chat.stop());
}

#[test]
fn an_agent_whose_prompt_was_missed_answers_for_its_branch() {
    let repo = Sandbox::with_agents();
    let chat = repo.chat("one");
    chat.runs(SKIP);
    answers_only_for_the_skip(chat.stop());
    chat.runs("echo Done > notes.md");
    answers_only_for_the_skip(chat.stop());
}
