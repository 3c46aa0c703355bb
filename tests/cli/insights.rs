use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Each run is its turn and whether a check passed. It costs 100 and 10 tokens, 1.5 and 0.5 s.
fn records(
    id: &str,
    day: &str,
    triggers: &[&str],
    runs: &[(u32, bool)],
    end: (&str, &str),
) -> Vec<(String, String)> {
    let turn = |(trigger, number): (&&str, u32)| json!({"turn_id": number, "stated_understanding": "u", "trigger": trigger, "created_at": format!("{day}T12:00:00Z")});
    let asked = triggers.iter().position(|trigger| *trigger == "answer");
    let intent = json!({
        "format": 1, "id": id, "requester": "Ada", "request": id, "understanding": "u",
        "turns": triggers.iter().zip(1..).map(turn).collect::<Vec<_>>(),
        "question": asked.map(|turn| json!({"turn_id": turn, "text": "?", "choices": [], "answer": "a"})),
    });
    let run = |&(turn, passed): &(u32, bool)| {
        let check = json!({"name": "test", "command": "t", "before": "failed", "after": if passed { "passed" } else { "failed" }});
        let criterion = |standing| json!({"text": "c", "standing": standing, "reason": "r"});
        let standings = if passed {
            ["proven", "kept"]
        } else {
            ["proven", "unproven"]
        };
        json!({
            "proof": {"criteria": standings.map(criterion)},
            "format": 1, "turn_id": turn, "captured_intent": "u", "verifier_result": [check], "stop_reason": end.0,
            "tier": end.1, "tree": "", "edit": [], "rounds": [],
            "cost": {"tokens_in": 100, "tokens_out": 10, "model_seconds": 1.5, "check_seconds": 0.5, "rounds": 1},
        })
    };
    let mut runs: Vec<_> = runs.iter().map(run).collect();
    let mut evidence = runs.pop().unwrap();
    evidence["earlier"] = runs.into();
    let file = |(name, record): (&str, Value)| {
        (
            format!(".git-agent/tasks/{id}/{name}.yaml"),
            record.to_string(),
        )
    };
    [("intent", intent), ("evidence", evidence)]
        .map(file)
        .into()
}

fn commit(repo: &Sandbox, files: &[(String, String)]) {
    for (path, text) in files {
        repo.write(path, text);
    }
    repo.git(&["add", "."]);
    repo.commit(&[]);
}

fn known_history() -> Sandbox {
    let repo = Sandbox::new();
    let all = [
        records(
            "plain",
            "2026-01-05",
            &["request"],
            &[(1, true)],
            ("verified", "L2"),
        ),
        records(
            "corrected",
            "2026-01-06",
            &["request", "correction"],
            &[(2, true)],
            ("verified", "L4"),
        ),
        records(
            "revised",
            "2026-01-20",
            &["request", "revision"],
            &[(1, false), (2, false), (2, true)],
            ("verified", "L2"),
        ),
        records(
            "asked",
            "2026-03-02",
            &["request", "correction", "answer"],
            &[(2, false), (3, false)],
            ("budget", "L2"),
        ),
        records(
            "persons",
            "2026-03-03",
            &["verify"],
            &[(1, true)],
            ("verified", "L1"),
        ),
    ];
    commit(&repo, &all.concat());
    repo
}

#[test]
fn each_figure_is_right_on_a_history_whose_answer_is_known() {
    let all = known_history()
        .agent(&["insights", "--json"])
        .exits(0)
        .json();
    let expected = json!({
        "tasks": 5,
        "intent_correction": {"count": 3, "of": 4, "rate": 0.75},
        "corrected_before_code": 2,
        "revised_after_code": 1,
        "questions": {"count": 1, "of": 4, "rate": 0.25},
        "question_turns": {"2": 1},
        "verification_coverage": {"count": 4, "of": 7, "rate": 4.0 / 7.0},
        "criteria_proven": {"count": 5, "of": 10, "rate": 0.5},
        "criteria_kept": {"count": 4, "of": 10, "rate": 0.4},
        "states": {"stopped": 5},
        "stop_reasons": {"verified": 4, "budget": 1},
        "tiers": {"L1": 1, "L2": 3, "L4": 1},
        "cost": {"tokens_in": 800, "tokens_out": 80, "model_seconds": 12.0, "check_seconds": 4.0, "rounds": 8},
        "period": "week",
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&all[key], value, "{key}"));
    let weeks = all["over_time"].as_array().unwrap();
    assert_eq!(
        weeks.iter().map(|week| &week["tasks"]).collect::<Vec<_>>(),
        [2, 0, 1, 0, 0, 0, 0, 0, 2]
    );
    assert_eq!(
        (&weeks[0]["intent_correction"]["rate"], &weeks[2]["start"]),
        (&json!(0.5), &json!("2026-01-19"))
    );
}

#[test]
fn since_takes_a_date_or_a_length_of_time_and_the_terminal_gets_charts() {
    let repo = known_history();
    let tasks = |since| {
        repo.agent(&["insights", "--json", "--since", since])
            .exits(0)
            .json()["tasks"]
            .clone()
    };
    let forms = [
        "2026-01-20",
        "2026-03-03T12:00:00Z",
        "90 years ago",
        "90.years.ago",
        "1s",
        "2999-01-01",
    ];
    assert_eq!(forms.map(tasks), [3, 1, 5, 5, 0, 0]);
    repo.agent(&["insights", "--since", "soon"])
        .exits(2)
        .says("2 weeks ago");
    repo.agent(&["insights"])
        .says("██████████████████░░░░░░  75%  3 of 4 tasks")
        .says("50%  5 of 10 criteria")
        .says("█·▅·····█  0 to 2");
    Sandbox::new().agent(&["insights"]).exits(0).says("0 tasks");
}

#[test]
fn the_cache_follows_the_records_and_a_damaged_record_is_named_every_time() {
    let repo = Sandbox::new();
    let task = |id: &str, stop| records(id, "2026-01-05", &["request"], &[(1, true)], (stop, "L2"));
    commit(
        &repo,
        &(0..60)
            .flat_map(|n| task(&format!("t{n}"), "verified"))
            .collect::<Vec<_>>(),
    );
    repo.commit(&[(".git-agent/tasks/t0/evidence.yaml", "format: 2")]);
    let reasons = || {
        repo.agent(&["insights", "--json"])
            .exits(0)
            .says("t0/evidence.yaml has format 2")
            .json()["stop_reasons"]
            .clone()
    };
    assert_eq!(reasons(), json!({"verified": 59}));
    assert!(repo.read(".git/git-agent/digests-2.json").contains("t59"));
    commit(&repo, &task("t1", "error"));
    assert_eq!(reasons(), json!({"verified": 58, "error": 1}));
    repo.write(".git/git-agent/digests-2.json", "{\"cut");
    assert_eq!(reasons(), json!({"verified": 58, "error": 1}));
}
