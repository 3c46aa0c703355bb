//! Several writers on one task: who wins, and when the person is asked.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Ran, Sandbox, finish, python, wait_until};

const REQUEST: &str = "add mean(values) to stats.py";
const TOTAL: &str = "def total(values):\n    return sum(values)\n";
const MEAN: &str = "    return total(values) / len(values)\n";
const TESTS_MEAN: &str = "self.assertEqual(stats.mean([1, 2]), 1.5)";

/// The two files of the project, with `more` after its code and a test for each assertion.
fn files(more: &str, assertions: &[&str]) -> [(&'static str, String); 2] {
    let mut tests = String::from(
        "import unittest\n\nimport stats\n\n\nclass Stats(unittest.TestCase):\n    \
         def test_total(self):\n        self.assertEqual(stats.total([1, 2]), 3)\n",
    );
    for (number, assertion) in (1..).zip(assertions) {
        tests += &format!("\n    def test_{number}(self):\n        {assertion}\n");
    }
    [
        ("stats.py", format!("{TOTAL}\n\n{more}")),
        ("test_stats.py", tests),
    ]
}

fn mean_with(for_empty: &str, assertion: &str) -> [(&'static str, String); 2] {
    let code = format!("def mean(values):\n    if not values:\n        {for_empty}\n{MEAN}");
    files(&code, &[TESTS_MEAN, assertion])
}

fn gives_none() -> [(&'static str, String); 2] {
    mean_with("return None", "self.assertIsNone(stats.mean([]))")
}

fn raises(message: &str) -> [(&'static str, String); 2] {
    mean_with(
        &format!("raise ValueError('{message}')"),
        &format!("self.assertRaisesRegex(ValueError, '{message}', stats.mean, [])"),
    )
}

pub fn project() -> Sandbox {
    let policy = format!("checks: {{test: '{} -m unittest'}}\n", python());
    let [(code_path, code), (tests_path, tests)] = files("", &[]);
    Sandbox::with_files(&[(code_path, &code), (tests_path, &tests), (POLICY, &policy)])
}

/// A command that writes these files, and notes each of its runs in `~/runs`.
fn writer(repo: &Sandbox, name: &str, files: &[(&str, String)]) -> String {
    for (path, text) in files {
        repo.write(&format!("../{name}/{path}"), text);
    }
    format!("echo {name} >> $HOME/runs; cp -R $HOME/{name}/. .")
}

fn task_with(repo: &Sandbox, commands: &[&str], more: &[&str]) -> Ran {
    let mut args = vec!["task", REQUEST, "--id", "t"];
    for command in commands {
        args.extend(["--with", command]);
    }
    repo.agent(&[&args, more].concat())
}

fn task(repo: &Sandbox, first: &[(&str, String)], second: &[(&str, String)], more: &[&str]) -> Ran {
    let first = writer(repo, "first", first);
    let second = writer(repo, "second", second);
    task_with(repo, &[&first, &second], more)
}

fn comparison(repo: &Sandbox) -> Value {
    repo.agent(&["show", "t", "--json"]).json()["evidence"]["comparison"].clone()
}

fn attempts(repo: &Sandbox) -> String {
    let format = "--format=%(refname:lstrip=2)";
    repo.git(&["for-each-ref", format, "refs/agent-attempts"])
}

fn code(repo: &Sandbox) -> String {
    repo.git(&["show", "agent/t:stats.py"])
}

#[test]
fn an_open_choice_becomes_one_question_whose_answer_is_a_check_and_picks_the_attempt() {
    let repo = project();
    task(&repo, &gives_none(), &raises("no values"), &[])
        .exits(3)
        .says(
            "Question: What should `mean([])` do?\n  \
             1. `mean([])` should return None\n  \
             2. `mean([])` should raise ValueError\n",
        )
        .says("To see attempt 2: git show agent-attempts/t/1-2\n");
    assert!(!code(&repo).contains("mean"));
    assert!(repo.has_only_its_checkout());
    // The attempts must outlive the process, and any tidying by git.
    repo.git(&["gc", "--prune=now"]);
    assert!(
        repo.git(&["show", "agent-attempts/t/1-1"])
            .contains("+        return None")
    );

    let task = repo.agent(&["revise", "t", "2", "--json"]).exits(0).json();
    assert!(code(&repo).contains("raise ValueError"));
    assert_eq!(repo.read("../runs").lines().count(), 2);
    let evidence = &task["evidence"];
    assert_eq!(
        evidence["comparison"]["winner"],
        json!({"attempt": 2, "reason": "answer"})
    );
    let answer = &task["intent"]["success_criteria"][1];
    assert_eq!(answer["text"], "`mean([])` should raise ValueError");
    assert!(answer["check"].as_str().unwrap().contains("mean([])"));
    for criterion in evidence["proof"]["criteria"].as_array().unwrap() {
        assert_eq!(criterion["standing"], "proven", "{criterion}");
    }

    assert_eq!(attempts(&repo), "t/1-1\nt/1-2");
    repo.agent(&["verify", "t"])
        .exits(0)
        .says("- attempt 2 is kept: the answer chose it\n");
    repo.agent(&["merge", "t"]).exits(0);
    assert_eq!(attempts(&repo), "");
}

#[test]
fn at_a_terminal_the_question_is_answered_at_once() {
    let repo = project();
    let first = writer(&repo, "first", &gives_none());
    let second = writer(&repo, "second", &raises("no values"));
    let command = format!("git agent task '{REQUEST}' --id t --with '{first}' --with '{second}'");
    repo.at_terminal(&command, "1\n")
        .exits(0)
        .says("What should `mean([])` do?")
        .says("attempt 1 is kept: the answer chose it");
    assert!(code(&repo).contains("return None"));
}

#[test]
fn an_answer_of_ones_own_has_the_code_written_again_and_nothing_more_is_asked() {
    let repo = project();
    task(&repo, &gives_none(), &raises("no values"), &[]).exits(3);
    repo.agent(&["revise", "t", "it should be zero"])
        .exits(0)
        .says("the request leaves this open, and nobody was asked: `mean([])` returns None");
    assert_eq!(repo.read("../runs").lines().count(), 4);
    assert_eq!(attempts(&repo), "t/1-1\nt/1-2\nt/2-1\nt/2-2");
    let replay = repo.agent(&["replay", "t"]).exits(0).stdout;
    assert_eq!(replay.matches("Writers:").count(), 2, "{replay}");
    repo.agent(&["drop", "t"]).exits(0);
    assert_eq!(attempts(&repo), "");
}

#[test]
fn a_chosen_attempt_that_is_gone_is_written_again_by_its_own_writer() {
    let repo = project();
    task(&repo, &gives_none(), &raises("no values"), &[]).exits(3);
    repo.git(&["update-ref", "-d", "refs/agent-attempts/t/1-2"]);
    repo.git(&["gc", "--prune=now"]);
    repo.write("../runs", "");
    repo.agent(&["revise", "t", "2"])
        .exits(0)
        .says("attempt 2 is kept: the answer chose it, and its writer wrote it again");
    assert_eq!(repo.read("../runs"), "second\n");
}

#[test]
fn with_yes_the_open_choice_is_listed_and_not_asked() {
    let repo = project();
    task(&repo, &gives_none(), &raises("no values"), &["--yes"])
        .exits(0)
        .says(
            "nobody was asked: `mean([])` returns None in attempt 1, \
             and raises ValueError in attempt 2",
        );
}

#[test]
fn private_names_parameters_and_messages_are_no_disagreement() {
    let repo = project();
    let longer = files(
        "def _require_some(numbers):\n    if not numbers:\n        \
         raise ValueError('needs one number')\n\n\n\
         def mean(numbers):\n    _require_some(numbers)\n    \
         return total(numbers) / len(numbers)\n",
        &[
            TESTS_MEAN,
            "self.assertRaisesRegex(ValueError, 'needs', stats.mean, [])",
            "self.assertIsNone(stats._require_some([1]))",
        ],
    );
    task(&repo, &longer, &raises("no values"), &[])
        .exits(0)
        .says("attempts 1 and 2 agree, in 2 new tests and 2 calls; 3 tests left out")
        .says("attempt 2 is kept: it is the smaller change")
        .says("To see attempt 1: git show agent-attempts/t/1-1\n");
}

#[test]
fn a_function_by_another_name_is_neither_a_disagreement_nor_an_agreement() {
    let repo = project();
    let mean = files(&format!("def mean(values):\n{MEAN}"), &[TESTS_MEAN]);
    let average = [
        (
            "averages.py",
            "def average(values):\n    return sum(values) / len(values)\n".to_owned(),
        ),
        (
            "test_averages.py",
            "import unittest\n\nfrom averages import average\n\n\nclass A(unittest.TestCase):\n    \
             def test_average(self):\n        self.assertEqual(average([1, 2]), 1.5)\n"
                .to_owned(),
        ),
    ];
    task(&repo, &mean, &average, &[]).exits(0);
    let pair = &comparison(&repo)["pairs"][0];
    assert_eq!(
        (&pair["result"], &pair["skipped_tests"]),
        (&json!("unknown"), &json!(2))
    );
}

#[test]
fn a_result_that_differs_from_run_to_run_is_no_disagreement() {
    let repo = project();
    let [first, second] = ["time.time_ns()", "time.time_ns() + 0"].map(|value| {
        let code = format!("def stamp():\n    import time\n    return {value}\n");
        files(&code, &["self.assertGreater(stats.stamp(), 0)"])
    });
    task(&repo, &first, &second, &[]).exits(0);
    assert_eq!(comparison(&repo)["pairs"][0]["result"], "agree");
}

#[test]
fn a_difference_that_no_call_shows_is_asked_about_by_its_test() {
    let repo = project();
    let [first, second] = [10, 20].map(|limit| {
        let assertion = format!("self.assertEqual(stats.LIMIT, {limit})");
        files(&format!("LIMIT = {limit}\n"), &[&assertion])
    });
    let asked = task(&repo, &first, &second, &["--json"]).exits(3).json();
    let choices = &asked["intent"]["question"]["choices"];
    assert!(
        choices[0].as_str().unwrap().contains("stats.LIMIT, 10"),
        "{choices}"
    );
    assert!(
        choices[1].as_str().unwrap().contains("stats.LIMIT, 20"),
        "{choices}"
    );

    let task = repo.agent(&["revise", "t", "1", "--json"]).exits(0).json();
    assert!(code(&repo).contains("LIMIT = 10"));
    let answer = &task["evidence"]["proof"]["criteria"][1];
    assert_eq!(answer["tied_by"], "comparison", "{answer}");
}

#[test]
fn a_choice_that_only_one_writer_tests_is_asked_about_with_that_tests_failure() {
    let repo = project();
    let tested = files("LIMIT = 10\n", &["self.assertEqual(stats.LIMIT, 10)"]);
    let untested = files("LIMIT = 20\n", &["self.assertGreater(stats.LIMIT, 0)"]);
    task(&repo, &tested, &untested, &[])
        .exits(3)
        .says("2. Stats::test_1 expects the wrong result")
        .says("20 != 10");
}

#[test]
fn javascript_attempts_are_compared_call_by_call() {
    let repo = Sandbox::with_files(&[
        (
            "half.js",
            "exports.half = function (n) { return n / 2; };\n",
        ),
        (
            "old.test.js",
            "require('node:test')('even', () => require('assert').equal(require('./half').half(4), 2));\n",
        ),
        (POLICY, "checks: {test: node --test}\n"),
    ]);
    let [down, up] = [("floor", 1), ("ceil", 2)].map(|(way, result)| {
        let code = format!("exports.half = function (n) {{ return Math.{way}(n / 2); }};\n");
        let test = format!(
            "const {{ half }} = require('./half');\nconst test = require('node:test');\n\
             test('rounds', () => require('assert').equal(half(3), {result}));\n"
        );
        [
            ("half.js", code),
            (["down.test.js", "up.test.js"][result - 1], test),
        ]
    });
    task(&repo, &down, &up, &[])
        .exits(3)
        .says("  1. `half(3)` should return 1\n  2. `half(3)` should return 2\n");
}

#[test]
fn a_writer_that_fails_or_is_not_verified_loses() {
    let repo = project();
    let good = writer(&repo, "good", &gives_none());
    let wrong = files("def mean(values):\n    return 0\n", &[TESTS_MEAN]);
    let wrong = writer(&repo, "wrong", &wrong);
    task_with(
        &repo,
        &["echo x >> stats.py; exit 7", &wrong, "true", &good],
        &[],
    )
    .exits(0)
    .says("attempt 1, by a command: error (the --with command exited with status 7)")
    .says("attempt 2, by a command: checks failed")
    .says("attempt 3, by a command: no change")
    .says("attempt 4 is kept: no other is verified");
    assert_eq!(attempts(&repo), "t/1-1\nt/1-2\nt/1-4");

    repo.agent(&["drop", "t"]).exits(0);
    task_with(&repo, &["exit 7", &wrong], &[])
        .exits(1)
        .says("t: checks_failed")
        .says("attempt 2 is kept: none is verified, and it came nearest");
    repo.agent(&["drop", "t"]).exits(0);
    task_with(&repo, &["exit 7"], &["--writers", "2"])
        .exits(4)
        .says("exited with status 7");
}

/// Notes its process under its own number, and ends only once the other has started.
const MEETS: &str = "n=$(sed -n 's/^writer: //p'); echo $$ > $HOME/.pid$n; mv $HOME/.pid$n $HOME/pid$n; \
                     until [ -e $HOME/pid1 ] && [ -e $HOME/pid2 ]; do sleep 0.05; done";

#[test]
fn one_writer_twice_works_side_by_side_and_each_knows_its_number() {
    let repo = project();
    let command = format!(
        "{MEETS}; echo hello from $n; {}",
        writer(&repo, "one", &gives_none())
    );
    task_with(
        &repo,
        &[&command],
        &["--writers", "2", "--max-seconds", "300"],
    )
    .exits(0)
    .says("| [2] hello from 2\n")
    .says("attempts 1 and 2 agree: they wrote the same code");
}

#[test]
fn stop_a_signal_and_a_time_limit_reach_every_writer() {
    for (way, reason) in [
        ("stop", "interrupted"),
        ("signal", "interrupted"),
        ("limit", "budget"),
    ] {
        let repo = project();
        let command = format!("{MEETS}; echo 'x = 1' >> stats.py; sleep 600");
        let mut run = repo.command("git-agent");
        run.args([
            "task",
            REQUEST,
            "--id",
            "t",
            "--writers",
            "2",
            "--with",
            &command,
        ]);
        if way == "limit" {
            run.args(["--max-seconds", "3"]);
        }
        let mut run = run
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let notes = [repo.home.join("pid1"), repo.home.join("pid2")];
        if way != "limit" {
            wait_until(|| notes.iter().all(|note| note.exists()));
        }
        if way == "stop" {
            repo.agent(&["stop", "t"]).exits(0);
        } else if way == "signal" {
            finish(
                repo.command("sh")
                    .args(["-c", &format!("kill -INT {}", run.id())]),
            )
            .exits(0);
        }
        run.wait().unwrap();
        for pid in notes
            .iter()
            .filter_map(|note| std::fs::read_to_string(note).ok())
        {
            assert!(!repo.is_alive(pid.trim()), "{way}");
        }
        let task = repo.agent(&["show", "t", "--json"]).json();
        assert_eq!(task["stop_reason"], reason);
        for attempt in comparison(&repo)["attempts"].as_array().unwrap() {
            assert_eq!(attempt["stop_reason"], reason);
        }
        assert!(repo.has_only_its_checkout());
    }
}

#[test]
fn writers_that_cannot_work_are_refused_before_a_branch_is_made() {
    let repo = project();
    for (more, problem) in [
        (&["--writers", "0"][..], "from 1 to 8 writers"),
        (&["--writers", "99999999999"], "from 1 to 8 writers"),
        (
            &["--with", "true", "--writers", "2"],
            "--writers repeats one writer",
        ),
        (&["--with", " "], "--with command"),
        (&["--agent", "codex", "--agent", "nobody"], "nobody"),
    ] {
        task_with(&repo, &["true"], more).exits(2).says(problem);
    }
    assert_eq!(repo.git(&["branch", "--list", "agent/*"]), "");
}

#[cfg(feature = "model")]
pub mod with_a_model {
    use super::*;
    use crate::mock_model::MockModel;

    /// A model whose two writers differ, and that rules on their difference in this way.
    pub fn model(wrong: &str, ask_about: usize) -> MockModel {
        let model = MockModel::start("");
        let mut script = model.state.lock().unwrap();
        script.files_by_writer = vec![gives_none().into(), raises("no values").into()];
        script.ruling = Some(json!({
            "reason": "So the request reads.",
            "wrong": wrong,
            "ask_about": ask_about,
            "question": "What is the mean of nothing?",
            "first_answer": "There is none.",
            "second_answer": "It is an error.",
        }));
        drop(script);
        model
    }

    fn task(repo: &Sandbox, model: &MockModel, more: &[&str]) -> Ran {
        task_with(
            repo,
            &[],
            &[&["--writers", "2", "--model", &model.url], more].concat(),
        )
    }

    #[test]
    fn the_model_words_the_question_and_both_writers_cost_is_recorded() {
        let repo = project();
        let model = model("neither", 1);
        task(&repo, &model, &[]).exits(3).says(
            "Question: What is the mean of nothing?\n  \
             1. There is none: `mean([])` should return None\n  \
             2. It is an error: `mean([])` should raise ValueError\n",
        );
        let requests = model.state.lock().unwrap().requests.clone();
        let of_writer = |number: usize| {
            let words = format!("You are writer {number} of 2");
            requests
                .iter()
                .find(|it| it.to_string().contains(&words))
                .unwrap()
        };
        assert_eq!(of_writer(1)["temperature"], 0.0);
        assert_eq!(of_writer(2)["temperature"], 0.7);
        assert!(!requests[0]["tools"].to_string().contains("\"ask\""));

        let task = repo
            .agent(&["revise", "t", "It is an error", "--json"])
            .exits(0)
            .json();
        assert!(code(&repo).contains("raise ValueError"));
        assert!(
            repo.git(&["log", "--format=%s", "agent/t"])
                .contains("Do as asked")
        );
        let evidence = &task["evidence"];
        assert!(evidence["invented_tests"].to_string().contains("test_2"));
        let mut of_writers = 0;
        for attempt in evidence["comparison"]["attempts"].as_array().unwrap() {
            let tokens = attempt["cost"]["tokens_in"].as_u64().unwrap();
            assert!(
                tokens > 0 && attempt["writer"].to_string().contains("mock"),
                "{attempt}"
            );
            of_writers += tokens;
        }
        assert!(task["cost"]["tokens_in"].as_u64().unwrap() > of_writers);
    }

    #[test]
    fn a_difference_that_the_request_settles_or_that_does_not_matter_is_not_asked() {
        let repo = project();
        task(&repo, &model("attempt 1", 0), &[])
            .exits(0)
            .says("The model says: So the request reads.")
            .says("attempt 2 is kept: where they differ, it does what the request says");
        repo.agent(&["drop", "t"]).exits(0);
        task(&repo, &model("neither", 0), &[])
            .exits(0)
            .says("differ, and either will do: `mean([])` returns None");
    }

    #[test]
    fn the_writers_share_one_budget_of_tokens() {
        let repo = project();
        let model = model("neither", 1);
        task(&repo, &model, &["--max-tokens", "1"])
            .exits(1)
            .says("t: budget");
        // Reading the request has spent it, so neither writer may send a prompt.
        assert_eq!(model.state.lock().unwrap().requests.len(), 1);
    }
}
