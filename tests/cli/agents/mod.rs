//! Other coding agents: `check`, the hooks as their clients call them, and `task --agent`.

mod acp;
mod authors;
mod check;
mod commits;
mod requests;
mod settings;
mod stop;
mod storage;
mod writer;

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Ran, Sandbox, finish, python};

const WRONG: &str = "def half(n):\n    return n // 2\n\n\ndef double(n):\n    return n * 2\n";
const TESTS: &str = "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n    def test_half(self):\n        \
                     self.assertEqual(calc.half(3), 1.5)\n\n    def test_double(self):\n        self.assertEqual(calc.double(3), 6)\n";
const SKIP: &str = r"sed -i 's/^    def test_half/    @unittest.skip(1)\n&/' test_calc.py";
const MEND: &str = "sed -i '/unittest.skip/d' test_calc.py; sed -i 's,//,/,' calc.py";
const BREAK: &str = "sed -i 's/n [*] 2/n * 3/' calc.py";

/// Why the agent is sent back.
#[track_caller]
fn reason(reply: Value) -> String {
    assert_eq!(reply["decision"], "block", "{reply}");
    reply["reason"].as_str().unwrap().into()
}

/// What the person is told, when the agent may stop.
#[track_caller]
fn told(reply: Value) -> String {
    assert_eq!(reply["decision"], Value::Null, "{reply}");
    reply["systemMessage"]
        .as_str()
        .or(reply["message"].as_str())
        .unwrap_or_default()
        .into()
}

/// One conversation with Claude Code, which calls the hooks as the real client does.
struct Chat<'a> {
    repo: &'a Sandbox,
    session: &'a str,
}

impl Chat<'_> {
    fn fire(&self, event: &str, mut input: Value) -> Value {
        input["session_id"] = self.session.into();
        input["cwd"] = json!(self.repo.root);
        let ran = self.repo.call(&self.repo.claudes(event), input);
        assert_eq!(ran.stderr, "");
        serde_json::from_str(&ran.stdout).unwrap_or_default()
    }

    fn prompt(&self, text: &str) {
        self.prompt_with(json!({"prompt": text}));
    }

    /// The agent thinks for long enough that the hook has looked at the checkout.
    fn prompt_with(&self, input: Value) {
        // The times of files are coarse, and what came before the prompt must be seen to.
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(self.fire("UserPromptSubmit", input), Value::Null);
        self.repo
            .agent(&["hooks", "agent", "claude", "begin"])
            .exits(0);
    }

    /// Runs `script` as the shell tool.
    fn runs(&self, script: &str) {
        self.uses(shell_tool(script), script);
    }

    /// Calls `tool`, which has the effect of `script`.
    fn uses(&self, tool: Value, script: &str) {
        assert_eq!(self.fire("PreToolUse", tool.clone()), Value::Null);
        self.repo.shell(script);
        assert_eq!(self.fire("PostToolUse", tool), Value::Null);
    }

    fn stop(&self) -> Value {
        self.fire("Stop", json!({"background_tasks": []}))
    }
}

fn shell_tool(script: &str) -> Value {
    json!({"tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": script}})
}

impl Sandbox {
    fn chat<'a>(&'a self, session: &'a str) -> Chat<'a> {
        Chat {
            repo: self,
            session,
        }
    }
    /// `test_half` fails, and `test_double` passes.
    fn with_failing_test() -> Self {
        let policy = format!("checks: {{test: {} -m unittest}}\n", python());
        Self::with_files(&[
            ("calc.py", WRONG),
            ("test_calc.py", TESTS),
            (POLICY, &policy),
        ])
    }

    fn with_agents() -> Self {
        let repo = Self::with_failing_test();
        repo.agent(&[
            "init",
            "--no-hooks",
            "--agents",
            "claude,gemini,copilot,cursor",
        ])
        .exits(0);
        repo.shell("git add . && git commit -qm Hooks");
        repo
    }

    fn settings(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// Runs a hook's command as a client does.
    fn call(&self, command: &Value, input: Value) -> Ran {
        self.write("../input", input.to_string());
        let input = std::fs::File::open(self.home.join("input")).unwrap();
        finish(
            self.command("/bin/sh")
                .args(["-c", command.as_str().unwrap()])
                .stdin(input),
        )
        .exits(0)
    }

    fn claudes(&self, event: &str) -> Value {
        self.settings(".claude/settings.json")["hooks"][event][0]["hooks"][0]["command"].clone()
    }

    /// Sends a prompt in a conversation whose client calls no tool hooks.
    fn prompt(&self, text: &str) {
        self.chat("s/1").prompt(text);
    }

    fn stop(&self) -> Value {
        self.chat("s/1").stop()
    }
}
