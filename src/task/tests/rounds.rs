//! Retries, and what the model is told in them.

use super::*;
use crate::record::{Failure, RetryDecision};

fn decisions(task: &Summary) -> Vec<(Option<Failure>, RetryDecision)> {
    task.evidence
        .as_ref()
        .unwrap()
        .rounds
        .iter()
        .map(|round| (round.failure, round.decision))
        .collect()
}

#[test]
fn a_failure_is_fed_back_and_every_later_prompt_has_the_criteria_and_the_guide() {
    let mut repo = Fixture::new(&[("AGENTS.md", b"Never use tabs.")]);
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&intent(), &writes(BAD), &writes(GOOD), &review("on_course")],
    );

    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert!(task.intent.assumptions.is_empty());
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
    assert!(
        prompts
            .iter()
            .all(|prompt| prompt.contains("Never use tabs."))
    );
    assert!(
        prompts[1..]
            .iter()
            .all(|prompt| prompt.contains("1. a padded slug comes back bare"))
    );
    assert!(
        prompts[2]
            .split_once("not done yet")
            .unwrap()
            .1
            .contains("\nno strip here")
    );
    assert!(
        prompts[2].starts_with(prompts[1].split_once("Tools: ").unwrap().0),
        "the prefix stays"
    );
    assert!(prompts[3].contains("+    return text.strip()"));
    let evidence = task.evidence.unwrap();
    assert_eq!(
        (evidence.cost.rounds, evidence.model.as_deref()),
        (2, Some("scripted"))
    );
}

#[test]
fn rounds_are_bounded_and_the_best_attempt_is_kept() {
    let mut repo = Fixture::new(&[]);
    let worse = writes(&BAD.replace("None", "1"));
    let (task, _) = repo.task(
        "trim in slugify",
        &[
            &intent(),
            &writes(GOOD),
            &review("needs_work"),
            &writes(BAD),
            &worse,
        ],
    );
    assert_eq!(
        decisions(&task).last(),
        Some(&(None, RetryDecision::OutOfRounds))
    );
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
}

#[test]
fn a_round_without_progress_is_the_last() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task(
        "trim in slugify",
        &[&intent(), &writes(BAD), &finish(), &finish()],
    );
    let failure = Some(Failure::Assertion);
    assert_eq!(
        decisions(&task),
        [
            (failure, RetryDecision::Retry),
            (failure, RetryDecision::NoProgress)
        ]
    );
    assert_eq!(
        (task.listed.stop_reason, task.gate.allowed()),
        (Some(StopReason::ChecksFailed), false)
    );
}

#[test]
fn no_retry_is_admitted_in_a_broken_environment() {
    let mut repo = Fixture::new(&[(
        config::PATH,
        b"checks: {test: 'echo Connection refused; false'}",
    )]);
    let (task, _) = repo.task("trim in slugify", &[&intent(), &writes(GOOD)]);
    assert_eq!(
        decisions(&task),
        [(Some(Failure::Environment), RetryDecision::Environment)]
    );
}

#[test]
fn a_full_context_drops_old_output_and_keeps_the_request_and_the_intent() {
    let long: String = (0..400)
        .map(|number| format!("line {number} of the notes\n"))
        .collect();
    let mut repo = Fixture::new(&[("notes.txt", long.as_bytes())]);
    let read = |number: usize| {
        call(
            "read",
            json!({"path": "notes.txt", "start": 1 + 50 * number, "end": 50 + 50 * number}),
        )
    };
    let replies: Vec<_> = [intent()]
        .into_iter()
        .chain((0..8).map(read))
        .chain([writes(GOOD), review("on_course")])
        .collect();
    let model = repo.script(&replies.iter().map(String::as_str).collect::<Vec<_>>());
    repo.workspace.machine.scripted.as_mut().unwrap().context = 2000;
    let task = repo.propose("trim in slugify").unwrap().start().unwrap();
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    let last = &model.prompts()[9];
    assert!(
        last.contains("was dropped") && !last.contains("line 0 of") && last.contains("line 399 of")
    );
    assert!(
        last.contains("Task: trim in slugify") && last.contains("1. a padded slug comes back bare")
    );
}

#[test]
fn the_evidence_says_where_code_was_sent_also_after_a_turn_without_a_model() {
    let mut repo = Fixture::new(&[]);
    let remote = Scripted::new(&[&intent(), &writes(GOOD), &review("on_course")]);
    repo.workspace.machine.scripted.insert(remote).host = Some("models.example.com");
    let task = repo.propose("trim in slugify").unwrap().start().unwrap();
    assert!(
        task.text()
            .contains("Code left this machine for:\n- models.example.com")
    );
    let again = verify(&repo.workspace, repo.subject(), Options::default()).unwrap();
    assert_eq!(again.evidence.unwrap().code_sent_to, ["models.example.com"]);
}
