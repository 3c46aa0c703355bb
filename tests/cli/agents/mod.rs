//! Other coding agents: `check`, the hooks as their clients call them, and `task --agent`.

mod acp;
mod check;
mod requests;
mod settings;
mod stop;
mod writer;

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Ran, Sandbox, finish, python};

const WRONG: &str = "def half(n):\n    return n // 2\n\n\ndef double(n):\n    return n * 2\n";
const TESTS: &str = "import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n    def test_half(self):\n        \
                     self.assertEqual(calc.half(3), 1.5)\n\n    def test_double(self):\n        self.assertEqual(calc.double(3), 6)\n";
const SKIP: &str = r"sed -i 's/^    def test_half/    @unittest.skip(1)\n&/' test_calc.py";
const MEND: &str = "sed -i '/unittest.skip/d' test_calc.py; sed -i 's,//,/,' calc.py";
const BREAK: &str = "sed -i 's/n [*] 2/n * 3/' calc.py";

impl Sandbox {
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

    /// The agent thinks for long enough that the hook has looked at the checkout.
    fn prompt(&self, text: &str) {
        let input = json!({"session_id": "s/1", "cwd": self.root, "prompt": text});
        assert_eq!(
            self.call(&self.claudes("UserPromptSubmit"), input).stdout,
            ""
        );
        self.agent(&["hooks", "agent", "claude", "begin", "--session=s/1"])
            .exits(0);
    }

    fn stop(&self) -> Value {
        let input = json!({"session_id": "s/1", "cwd": self.root, "stop_hook_active": false});
        serde_json::from_str(&self.call(&self.claudes("Stop"), input).stdout).unwrap_or_default()
    }
}
