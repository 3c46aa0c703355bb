//! Whole screens of the main commands, on a small real project.
//!
//! After a deliberate change of wording, run these tests with `INSTA_UPDATE=always`, and read the
//! difference in `snapshots/`.

use std::fs::File;

use serde_json::json;

use crate::sandbox::{POLICY, Sandbox, finish, python};

const CALC: &str = "\
def half(n):
    return n // 2


def double(n):
    return n * 2
";

const TESTS: &str = "\
import unittest

import calc


class Calc(unittest.TestCase):
    def test_half(self):
        self.assertEqual(calc.half(3), 1.5)

    def test_double(self):
        self.assertEqual(calc.double(3), 6)
";

const AUTH: &str = "\
def may_enter(user):
    return user == 'ada'
";

const AUTH_TESTS: &str = "\
import unittest

import auth


class Auth(unittest.TestCase):
    def test_ada_may_enter(self):
        self.assertTrue(auth.may_enter('ada'))
";

/// The edits that writers make. Each is a script in the repository, so that commands stay short.
const EDITS: [(&str, &str); 6] = [
    ("fix", "s,//,/, calc.py"),
    ("break", "s/[*]/+2*/ calc.py"),
    ("swap", "'s/n [*] 2/2 * n/' calc.py"),
    ("admit", "\"s/== 'ada'/in ('ada', 'bob')/\" auth.py"),
    ("retitle", "s/Calc/Calculator/ README.md"),
    (
        "skip",
        "'s/^    def test_half/    @unittest.skip(\"later\")\\\n&/' test_calc.py",
    ),
];

/// What differs between two runs or two machines, and what stands in its place.
const VARYING: [(&str, &str); 12] = [
    (r"[^\s`\x22]*python[\d.]* -m", "python -m"),
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?Z?)?", "[time]"),
    (r"\b[0-9a-f]{40,64}\b", "[id]"),
    (r"\b[0-9a-f]{10}\b", "[id]"),
    (r"\b\d+(\.\d+)? ?s\b", "[n] s"),
    (r#"(seconds"): [\d.]+"#, "$1: [n]"),
    (r#"("sandbox"): ".*""#, "$1: [mechanism]"),
    (r#"("commit_marks"): \[[^\]]*\]"#, "$1: [marks]"),
    // Python 3.11 added the method's name here, and marks under the failing expression.
    (r"\((test_\w+\.\w+)\.test_\w+\)", "($1)"),
    (r"(?m)^[ |]*[~^]+\n", ""),
    (r"\\n[ |]*[~^]+", ""),
    (r"(?m) +$", ""),
];

/// A repository, and all that was typed and shown in it so far.
struct Session {
    repo: Sandbox,
    shown: String,
}

impl Session {
    /// A project in which `test_half` fails, and the other tests pass.
    fn with_failing_test() -> Self {
        Self::with_calc(CALC)
    }

    /// A project whose tests all pass.
    fn with_passing_tests() -> Self {
        Self::with_calc(&CALC.replace("//", "/"))
    }

    fn with_calc(calc: &str) -> Self {
        let policy = format!("checks: {{test: {} -m unittest}}\n", python());
        let repo = Sandbox::bare_folder();
        repo.git(&["init"]);
        for (name, edit) in EDITS {
            let (script, file) = edit.rsplit_once(' ').unwrap();
            // `sed -i` is spelt differently on macOS.
            let body = format!("sed {script} {file} >new && mv new {file}");
            repo.script(&format!("edits/{name}"), &body);
        }
        repo.git(&["add", "edits"]);
        repo.commit(&[
            ("calc.py", calc),
            ("test_calc.py", TESTS),
            ("auth.py", AUTH),
            ("test_auth.py", AUTH_TESTS),
            ("README.md", "# Calc\n"),
            (POLICY, &policy),
        ]);
        Self {
            repo,
            shown: String::new(),
        }
    }

    /// Lists Bob as a reviewer. His key is `../bob`.
    fn add_reviewer(&self) {
        self.repo.shell(
            "ssh-keygen -q -t ed25519 -N '' -f ../bob
             echo bob@example.com $(cat ../bob.pub) >.git-agent/reviewers
             git add . && git commit -qm 'List the reviewers'",
        );
    }

    /// Runs a shell command, and keeps its screen: standard error, standard output and the status.
    fn show(&mut self, command: &str) {
        let ran = finish(self.repo.command("sh").args(["-c", command]));
        self.shown += &format!("$ {command}\n");
        for line in ran.stderr.lines() {
            self.shown += &format!("! {line}\n");
        }
        self.shown += &format!("{}exit: {}\n\n", ran.stdout, ran.code);
    }

    /// Calls one of Claude Code's hooks as the client does, and keeps the reply's fields.
    fn call_hook(&mut self, event: &str) {
        let settings: serde_json::Value =
            serde_json::from_str(&self.repo.read(".claude/settings.json")).unwrap();
        let command = settings["hooks"][event][0]["hooks"][0]["command"]
            .as_str()
            .unwrap();
        let input = json!({"session_id": "s", "cwd": self.repo.root, "prompt": "Mend half"});
        self.repo.write("../input", input.to_string());
        let input = File::open(self.repo.home.join("input")).unwrap();
        let ran = finish(self.repo.command("sh").args(["-c", command]).stdin(input));
        self.shown += &format!("$ the {event} hook\n");
        if !ran.stdout.is_empty() {
            for (field, value) in ran.json().as_object().unwrap() {
                let text = value.as_str().map_or(value.to_string(), String::from);
                self.shown += &format!("{field}: {text}\n");
            }
        }
        self.shown += &format!("exit: {}\n\n", ran.code);
    }

    /// Compares all that was shown with the snapshot called `name`.
    #[track_caller]
    fn matches(self, name: &str) {
        let shown = self.shown.replace(self.repo.home.to_str().unwrap(), "~");
        let mut settings = insta::Settings::clone_current();
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        for (pattern, replacement) in VARYING {
            settings.add_filter(pattern, replacement);
        }
        settings.bind(|| insta::assert_snapshot!(name, shown));
    }
}

#[test]
fn a_task_is_verified_merged_and_explained() {
    let mut session = Session::with_failing_test();
    session.show("git agent task 'Halve exactly' --id half --with edits/fix");
    session.show("git agent show half");
    session.show("git agent list");
    session.show("git agent risk half");
    session.show("git agent gate half");
    session.show("git agent gate half --run");
    session.show("git agent merge half");
    session.show("git agent merge half");
    session.show("git agent why calc.py");
    session.show("git agent replay half --patch --run");
    session.matches("verified");
}

#[test]
fn a_task_fails_its_checks_and_is_revised() {
    let mut session = Session::with_passing_tests();
    session.show("git agent task 'Tidy double' --id tidy --rounds 1 --with edits/break");
    session.show("git agent gate tidy");
    session.show("git agent gate tidy --run");
    session.show("git agent merge tidy");
    session.show(
        "git agent revise tidy 'Only swap them' --with 'git show main:calc.py >calc.py; edits/swap'",
    );
    session.show("git agent replay tidy");
    session.matches("checks_failed");
}

#[test]
fn a_task_skips_the_failing_test() {
    let mut session = Session::with_failing_test();
    session.show("git agent task 'Make the tests pass' --id skip --rounds 1 --with edits/skip");
    session.show("git agent gate skip --run");
    session.matches("weakened");
}

#[test]
fn a_task_adds_code_that_no_test_reaches() {
    let mut session = Session::with_passing_tests();
    session.show(
        "git agent task 'Add a limit' --id limit --rounds 1 --with 'echo MOST = 3 >limits.py'",
    );
    session.show("git agent gate limit --run");
    session.matches("unreached");
}

#[test]
fn an_ordinary_branch_is_verified_and_goes_stale() {
    let mut session = Session::with_passing_tests();
    session
        .repo
        .shell("git switch -qc swap && edits/swap && git commit -qam 'Swap the factors'");
    session.show("git agent gate");
    session.show("git agent gate $(git rev-parse HEAD)");
    session.show("git agent verify");
    session
        .repo
        .shell("edits/retitle && git commit -qam Retitle");
    session.show("git agent gate");
    session.show("git agent risk");
    session.repo.git(&["switch", "main"]);
    session.show("git agent merge swap --squash");
    session.show("git agent gate nothing");
    session.shown = without_generated_id(&session.shown);
    session.matches("ordinary_branch");
}

/// The id that `verify` makes up for the branch `swap` ends in random letters.
fn without_generated_id(shown: &str) -> String {
    let generated = regex::Regex::new(r"\bswap-\w+").unwrap();
    generated.replace_all(shown, "swap-[random]").into()
}

#[test]
fn uncommitted_work_is_checked() {
    let mut session = Session::with_failing_test();
    session.show("edits/skip && git agent check");
    session.show("git checkout -q . && edits/fix && git agent check");
    session.show("echo MOST = 3 >limits.py && git agent check");
    session.show("rm limits.py && edits/break && git agent check");
    session.show("git checkout -q . && edits/fix && edits/admit && git agent check");
    session.matches("check");
}

#[test]
fn a_sensitive_change_is_rejected_approved_and_merged() {
    let mut session = Session::with_passing_tests();
    session.add_reviewer();
    session.show("git agent task 'Let Bob in' --id bob --with edits/admit");
    session.show("git agent reject bob 'Ask first' --key ../bob");
    // Reviews of the same second have no order.
    session.repo.shell("sleep 1");
    session.show("git agent approve bob --yes --key ../bob --waive deep_review_missing");
    session.show("git agent merge bob");
    session.show("git agent why auth.py:2");
    session.matches("reviewed");
}

#[test]
fn an_approval_does_not_outlast_what_it_covered() {
    let mut session = Session::with_passing_tests();
    session.add_reviewer();
    session.repo.shell(
        "git agent task 'Let Bob in' --id bob --with edits/admit
         git agent approve bob --yes --key ../bob --waive deep_review_missing
         git switch -q agent/bob && echo '# Later' >>auth.py && git commit -qam Later
         git switch -q main",
    );
    session.show("git agent gate bob");
    let edited = format!("# Who may enter\n{AUTH}");
    session.repo.commit(&[("auth.py", &edited)]);
    session.show("git agent gate bob --run");
    session.matches("void_approval");
}

#[test]
fn the_stop_hook_sends_the_agent_back_and_tells_the_person() {
    let mut session = Session::with_passing_tests();
    session
        .repo
        .shell("git agent init --no-hooks --agents claude && git add . && git commit -qm Hooks");
    session.call_hook("UserPromptSubmit");
    // The hook above looks at the checkout in the background. This waits until it has.
    session.repo.shell("git agent hooks agent claude begin");
    session.show("edits/break && edits/admit");
    session.call_hook("Stop");
    session.call_hook("Stop");
    session.matches("stop_hook");
}

#[test]
fn a_task_and_its_verdict_as_json() {
    let mut session = Session::with_failing_test();
    session.show("git agent task 'Halve exactly' --id half --with edits/fix --json 2>/dev/null");
    session.repo.commit_on("login", &[("auth.py", "")]);
    session.show("git agent gate half --json");
    session.show("git agent gate login --json");
    session.matches("json");
}
