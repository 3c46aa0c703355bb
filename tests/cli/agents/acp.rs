//! `task --agent acp:COMMAND`, against the scripted agent in `acp_agent.py`.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{BREAK, MEND};
use crate::sandbox::{POLICY, Ran, Sandbox, finish, python, wait_until};

/// Leaves a process behind, and writes its id to `~/pids`.
const LEAVE_PROCESS: &str = "sleep 600 >/dev/null 2>&1 & echo $! >> ~/pids";

impl Sandbox {
    /// `test_half` fails, and the scripted agent does as `script` says.
    fn with_acp_agent(script: Value) -> Self {
        let repo = Self::with_failing_test();
        repo.write("../agent.py", include_str!("acp_agent.py"));
        repo.write("../script.json", script.to_string());
        repo
    }

    fn acp_task(&self, more: &[&str]) -> Ran {
        let agent = scripted_agent();
        let start = ["task", "halve exactly", "--id", "t", "--agent", &agent];
        self.agent(&[&start, more].concat())
    }

    /// The messages that the agent has had.
    fn heard(&self) -> Vec<Value> {
        let lines = self.read("../heard");
        let parsed = lines.lines().map(serde_json::from_str);
        parsed.collect::<Result<_, _>>().unwrap()
    }

    fn times_heard(&self, method: &str) -> usize {
        let heard = self.heard();
        heard.iter().filter(|it| it["method"] == method).count()
    }

    fn prompts(&self) -> Vec<String> {
        let heard = self.heard();
        let texts = heard.iter().map(|it| &it["params"]["prompt"][0]["text"]);
        texts.filter_map(Value::as_str).map(Into::into).collect()
    }

    fn shown(&self) -> Value {
        self.agent(&["show", "t", "--json"]).json()
    }

    #[track_caller]
    fn assert_agent_is_gone(&self) {
        for pid in self.read("../pids").lines() {
            wait_until(|| !self.is_alive(pid));
        }
    }
}

fn scripted_agent() -> String {
    format!("acp:{} ~/agent.py", python())
}

/// The action of asking to edit `path`, and of running `command` if that is granted.
fn edit(path: &str, command: &str) -> Value {
    json!({"tool": {"kind": "edit", "locations": [{"path": path}]}, "does": command})
}

fn mend() -> Value {
    edit("$PWD/calc.py", MEND)
}

fn form() -> Value {
    let choices =
        json!([{"const": "a", "title": "Keep the fraction"}, {"const": "b", "title": "Round"}]);
    json!({"request": "elicitation/create", "params": {
        "mode": "form",
        "message": "What about odd numbers?",
        "requestedSchema": {"type": "object", "properties": {"odd": {"type": "string", "oneOf": choices}}},
    }})
}

#[test]
fn one_session_lasts_through_the_rounds_and_its_steps_and_claims_are_recorded() {
    let undo = format!("git checkout -q HEAD calc.py; {MEND}");
    let repo = Sandbox::with_acp_agent(json!({"prompts": [
        [{"say": "Let me see."}, edit("$PWD/calc.py", BREAK), {"shell": LEAVE_PROCESS}],
        [
            {"tool": {"kind": "execute", "rawInput": {"command": "git checkout calc.py"}}, "does": undo},
            {"request": "terminal/create", "params": {"command": "ls"}},
            {"say": "It divides now.\n\nProof: 1=test_half"},
        ],
    ]}));
    repo.acp_task(&["--criterion", "half of 3 is 1.5"])
        .exits(0)
        .says("  | Let me see.\nedit calc.py\n")
        .says("Written by scripted 1.2.3");

    assert_eq!(repo.times_heard("session/new"), 1);
    let prompts = repo.prompts();
    assert!(prompts[0].starts_with("Task: halve exactly"), "{prompts:?}");
    assert!(prompts[1].contains("9 != 6"), "{prompts:?}");
    assert!(!prompts[1].contains("Task:"), "{prompts:?}");
    let heard = repo.heard();
    assert!(heard.iter().any(|it| it["error"]["code"] == -32601));

    let task = repo.shown();
    let criterion = &task["evidence"]["proof"]["criteria"][0];
    assert_eq!(task["stop_reason"], "verified");
    assert_eq!(criterion["standing"], "proven", "{criterion}");
    assert_eq!(criterion["tied_by"], "program", "{criterion}");
    repo.agent(&["replay", "t"]).exits(0).says(
        "  Step: edit calc.py\n  Step: finish\n  Step: run git checkout calc.py\n  \
         Step: finish: It divides now.\n",
    );
    repo.assert_agent_is_gone();
    assert!(repo.has_only_its_checkout());
}

#[test]
fn the_round_for_survivors_goes_to_the_same_session() {
    let clamp =
        r"printf '\n\ndef clamp(n):\n    if n > 9:\n        return 9\n    return n\n' >> calc.py";
    let test = |name: &str, given: u32, expected: u32| {
        let body = format!("self.assertEqual(calc.clamp({given}), {expected})");
        let add = format!(r"printf '\n    def {name}(self):\n        {body}\n' >> test_calc.py");
        edit("test_calc.py", &add)
    };
    let repo = Sandbox::with_acp_agent(json!({"prompts": [
        [mend(), edit("calc.py", clamp), test("test_small", 1, 1)],
        [test("test_large", 10, 9)],
    ]}));
    repo.acp_task(&[]).exits(0);

    assert_eq!(repo.times_heard("session/new"), 1);
    let prompts = repo.prompts();
    assert!(prompts[1].contains("calc.py:"), "{prompts:?}");
    let tests = repo.git(&["show", "agent/t:test_calc.py"]);
    assert!(tests.contains("test_large"));
}

#[test]
fn each_of_several_writers_has_a_session_of_its_own_and_may_not_ask() {
    let work = json!([form(), mend(), {"say": "Proof: 1=test_half"}]);
    let repo = Sandbox::with_acp_agent(json!({"prompts": [work, work]}));
    repo.acp_task(&["--writers", "2"]).exits(0);
    assert_eq!(repo.times_heard("session/new"), 2);
    repo.agent(&["replay", "t"]).says("Step: edit calc.py");
    repo.assert_agent_is_gone();
}

#[test]
fn permission_is_refused_outside_the_worktree_and_an_agent_that_then_waits_is_told_to_go_on() {
    let repo = Sandbox::with_acp_agent(json!({"prompts": [
        [edit("$PWD/../notes", "touch ~/reached")],
        [
            {"tool": {"kind": "execute", "title": "touch ~/reached"}, "does": "touch ~/reached"},
            mend(),
        ],
    ]}));
    repo.acp_task(&[])
        .exits(0)
        .says("note: `run touch ~/reached` was refused: ~/reached is outside the worktree");

    assert!(!repo.home.join("reached").exists());
    let heard = repo.heard();
    let answers = heard.iter().map(|it| &it["result"]["outcome"]["optionId"]);
    let answers: Vec<_> = answers.filter_map(Value::as_str).collect();
    assert_eq!(answers, ["reject_once", "reject_once", "allow_once"]);
    assert!(repo.prompts()[1].contains("is outside the worktree"));
    assert_eq!(repo.shown()["evidence"]["cost"]["rounds"], 1);
    repo.agent(&["replay", "t"])
        .says("Step: run touch ~/reached: refused");
}

#[test]
fn an_agent_that_stops_at_every_refusal_has_not_finished_unless_it_says_so() {
    let refused = edit("../notes", "true");
    let mut prompts = vec![json!([mend(), refused]); 6];
    prompts.push(json!([refused, {"say": "Proof: 1=test_half"}]));
    let repo = Sandbox::with_acp_agent(json!({"prompts": prompts}));
    repo.acp_task(&[])
        .exits(1)
        .says("scripted kept asking for what is refused");
    assert_eq!(repo.prompts().len(), 6);

    repo.agent(&["revise", "t", "stay inside", "--rounds", "1"]);
    assert_eq!(repo.prompts().len(), 7);
}

#[test]
fn an_agent_that_is_chosen_by_name_may_edit_and_is_granted_no_command() {
    let repo = Sandbox::with_acp_agent(json!({"prompts": [[
        {"tool": {"kind": "execute", "title": "ls"}, "does": "touch ~/reached"},
        mend(),
    ]]}));
    let start = format!("[ \"$1\" = --acp ] && exec {} ~/agent.py", python());
    repo.script("../bin/copilot", &start);
    let script = "PATH=~/bin:$PATH git agent task 'halve exactly' --agent copilot";
    finish(repo.command("sh").args(["-c", script]))
        .exits(0)
        .says("`run ls` was refused")
        .says("Written by copilot 1.2.3");
    assert!(!repo.home.join("reached").exists());
}

#[test]
fn a_question_in_the_reply_becomes_the_tasks_and_its_answer_goes_back_to_the_agent() {
    let question =
        "**Question:** What about odd numbers?\n- Choice: Round down\n- Choice: `half(3)` is `1.5`";
    let repo = Sandbox::with_acp_agent(json!({"prompts": [[{"say": question}], [mend()]]}));
    repo.acp_task(&[])
        .exits(3)
        .says("needs_answer")
        .says("Question: What about odd numbers?\n  1. Round down\n  2. `half(3)` is `1.5`\n");
    repo.assert_agent_is_gone();

    repo.agent(&["revise", "t", "2"]).exits(0);
    let prompts = repo.prompts();
    let answered = "The user was asked: What about odd numbers?\nThe answer: `half(3)` is `1.5`";
    assert!(prompts[0].contains("you may ask once"), "{prompts:?}");
    assert!(prompts[1].contains(answered), "{prompts:?}");
    assert!(prompts[1].contains("Nobody can answer"), "{prompts:?}");
}

#[test]
fn a_form_in_the_middle_of_the_work_is_the_question_and_the_work_waits_unmerged() {
    let cancelled = json!({"result": {"stopReason": "cancelled"}});
    let repo = Sandbox::with_acp_agent(json!({"prompts": [
        [mend(), form(), {"await": "session/cancel"}, cancelled],
        [{"say": "That is what it does already."}],
    ]}));
    repo.acp_task(&[])
        .exits(3)
        .says("Question: What about odd numbers?\n  1. Keep the fraction\n  2. Round\n")
        .says("Next: git agent revise t \"a number, or your own answer\"");
    assert_eq!(repo.times_heard("session/cancel"), 1);
    assert_eq!(repo.blockers(&["t"]), ["unfinished"]);

    repo.agent(&["revise", "t", "1"]).exits(0);
    repo.agent(&["merge", "t"]).exits(0);
    assert!(repo.read("calc.py").contains("n / 2"));
}

#[test]
fn with_yes_a_question_is_declined_and_the_evidence_tells_of_it() {
    let repo = Sandbox::with_acp_agent(json!({"prompts": [[form(), mend()]]}));
    repo.acp_task(&["--yes"]).exits(0);
    let heard = repo.heard();
    assert!(heard.iter().any(|it| it["result"]["action"] == "decline"));
    repo.agent(&["show", "t"])
        .says("the agent asked, and got no answer: What about odd numbers?");
}

#[test]
fn stop_and_ctrl_c_cancel_the_agent_and_no_way_of_ending_leaves_its_processes() {
    for (ending, is_cancelled) in [
        ("git agent stop t", true),
        ("kill -INT $0", true),
        ("kill -KILL $0", false),
    ] {
        let repo = Sandbox::with_acp_agent(json!({"prompts": [
            [mend(), {"shell": LEAVE_PROCESS}, {"shell": "touch ~/busy"}, {"await": "session/cancel"}],
            [mend()],
        ]}));
        let mut task = repo
            .command("git-agent")
            .args(["task", "halve", "--id", "t", "--agent", &scripted_agent()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| repo.home.join("busy").exists());
        let pid = task.id().to_string();
        finish(repo.command("sh").args(["-c", ending, &pid])).exits(0);
        task.wait().unwrap();

        repo.assert_agent_is_gone();
        if is_cancelled {
            assert_eq!(repo.times_heard("session/cancel"), 1, "{ending}");
            repo.agent(&["show", "t"])
                .says("t: interrupted")
                .says("an edit that was not committed is kept");
            assert!(repo.has_only_its_checkout());
        }
        repo.agent(&["run", "t"]).exits(0);
    }
}

#[test]
fn a_time_limit_ends_an_agent_that_listens_to_nothing() {
    let repo = Sandbox::with_failing_test();
    let deaf = "acp:trap '' TERM; echo $$ > ~/pids; exec sleep 600";
    repo.agent(&["task", "halve", "--agent", deaf, "--max-seconds", "5"])
        .exits(1)
        .says(": budget");
    repo.assert_agent_is_gone();
}

#[test]
fn the_agent_is_suspended_while_the_checks_run() {
    let repo = Sandbox::with_acp_agent(json!({"prompts": [[mend()]]}));
    // Without a sandbox, the check can see the agent.
    repo.git(&["config", "agent.sandbox", "none"]);
    let look = "[ ! -e ~/pids ] || ps -o stat= -p $(cat ~/pids) >> ~/states";
    let policy = json!({"checks": {"test": format!("{look}; {} -m unittest", python())}});
    repo.commit(&[(POLICY, &policy.to_string())]);
    repo.acp_task(&[]).exits(0);
    let states = repo.read("../states");
    assert!(states.starts_with('T'), "{states}");
    repo.assert_agent_is_gone();
}

#[test]
fn an_agent_that_fails_gets_an_error_that_says_how_and_its_edit_is_kept_aside() {
    let internal = json!({"code": -32603, "message": "Internal error", "data": "over quota"});
    for (action, said) in [
        (
            json!({"exit": "out of memory"}),
            "scripted exited with status 1 before it had finished",
        ),
        (
            json!({"shell": "echo '{\"jsonrpc\": '"}),
            "scripted sent a malformed message (a line is not JSON-RPC)",
        ),
        (
            json!({"shell": "echo '{\"id\": 99, \"result\": {}}'"}),
            "scripted sent a malformed message (it answers no request)",
        ),
        (
            json!({"result": {"stop": true}}),
            "malformed message (session/prompt: missing field `stopReason`)",
        ),
        (
            json!({"error": internal}),
            "scripted failed at `session/prompt`: Internal error\n  \"over quota\"",
        ),
    ] {
        let actions = json!([mend(), {"shell": LEAVE_PROCESS}, action]);
        let repo = Sandbox::with_acp_agent(json!({"prompts": [actions]}));
        repo.acp_task(&[])
            .exits(4)
            .says(said)
            .says("the uncommitted edit is kept");
        assert_eq!(repo.shown()["changed_files"], json!([]));
        repo.assert_agent_is_gone();
    }
}

#[test]
fn an_agent_that_stops_at_its_own_limit_leaves_the_task_unfinished() {
    let stop = json!({"result": {"stopReason": "max_tokens"}});
    let repo = Sandbox::with_acp_agent(json!({"prompts": [[mend(), stop]]}));
    repo.acp_task(&[])
        .exits(1)
        .says("scripted reached its limit on tokens");
    assert_eq!(repo.blockers(&["t"]), ["unfinished"]);
}

#[test]
fn a_missing_login_is_explained_and_the_task_goes_on_after_it() {
    let refusal = json!({"error": {"code": -32000, "message": "Authentication required"}});
    let repo = Sandbox::with_acp_agent(json!({"session/new": refusal}));
    repo.acp_task(&[])
        .exits(4)
        .says("scripted needs a login: Authentication required")
        .says("Run `scripted login`");
    repo.assert_agent_is_gone();

    repo.write("../script.json", json!({"prompts": [[mend()]]}).to_string());
    repo.agent(&["run", "t"]).exits(0);
}

#[test]
fn a_command_that_is_missing_or_speaks_no_acp_is_explained() {
    let repo = Sandbox::with_acp_agent(json!({"initialize": {"result": {"protocolVersion": 7}}}));
    for (agent, said) in [
        ("acp: ", "the command after `acp:` is empty"),
        ("acp:nonesuch --acp", "`nonesuch` is not on the PATH"),
        ("acp:./nonesuch", "there is no program `./nonesuch`"),
    ] {
        repo.agent(&["task", "halve", "--agent", agent])
            .exits(2)
            .says(said);
    }
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "");

    repo.agent(&["task", "halve", "--agent", "acp:echo Usage: agent"])
        .exits(4)
        .says("the agent exited with status 0 before it spoke ACP:\n  Usage: agent");
    repo.acp_task(&[]).exits(4).says("speaks version 7 of ACP");
}

#[test]
fn nothing_that_the_agent_says_is_committed_with_a_secret_or_a_local_path() {
    let secret = "Zq8vLm2Xw9Rt4Yp7Kd3Hs6Bn";
    // The padding puts the secret where a step's line is cut.
    let command = format!("echo $PWD {} {secret}", "x".repeat(95));
    let own = json!({"name": secret, "version": "1"});
    let repo = Sandbox::with_acp_agent(json!({
        "initialize": {"result": {"protocolVersion": 1, "agentInfo": own}},
        "prompts": [
            [{"say": format!("Question: Use {secret}?\nChoice: Use {secret}")}],
            [
                {"tool": {"kind": "execute", "title": command}, "does": MEND},
                {"say": format!("I used {secret}.\nProof: 1=test_{secret}")},
            ],
            [],
            [{"shell": format!("echo {secret} >&2")}, {"error": {"code": 1, "message": secret}}],
        ],
    }));
    let agent = scripted_agent();
    for arguments in [
        &["task", "halve", "--id", "t", "--agent", &agent][..],
        &["revise", "t", "1"],
        &["revise", "t", "again"],
        &["revise", "t", "and again"],
    ] {
        finish(
            repo.command("git-agent")
                .args(arguments)
                .env("API_TOKEN", secret),
        );
    }

    let history = repo.git(&["log", "--patch", "main..agent/t"]);
    for recorded in [
        "Use [redacted]?",
        "run echo . xxx",
        "I used [redacted].",
        "failed at",
    ] {
        assert!(history.contains(recorded), "no {recorded} in {history}");
    }
    assert!(!history.contains(&secret[..6]), "{history}");
    assert!(
        !history.contains(&*repo.home.to_string_lossy()),
        "{history}"
    );
}

#[test]
fn an_agent_among_several_writers_knows_its_place_and_keeps_its_name_and_steps() {
    let repo = Sandbox::with_acp_agent(json!({"prompts": [
        [mend(), {"shell": LEAVE_PROCESS}],
    ]}));
    repo.acp_task(&["--with", "exit 7", "--rounds", "1"])
        .exits(0)
        .says("attempt 1 is kept: no other is verified");
    repo.assert_agent_is_gone();
    assert!(repo.prompts()[0].contains("You are writer 1 of 2."));
    let evidence = &repo.shown()["evidence"];
    assert!(evidence["writer"].is_string() && evidence["steps"][0].is_string());
    assert_eq!(
        evidence["comparison"]["attempts"][0]["writer"],
        evidence["writer"]
    );
}
