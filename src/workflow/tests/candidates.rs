//! Choosing among candidates, and admitting a retry.

use super::*;
use crate::record::{Failure, RetryDecision};

fn with_policy(checks: &str, limits: &str) -> Fixture {
    Fixture::new(&[(config::PATH, format!("checks: {{{checks}}}\nlimits: {{{limits}}}").as_bytes())])
}

fn returning(value: &str) -> String {
    format!("def slugify(text):\n    return {value}")
}

fn decisions(task: &Summary) -> Vec<(Option<Failure>, RetryDecision)> {
    task.evidence.as_ref().unwrap().rounds.iter().map(|round| (round.failure, round.decision)).collect()
}

#[test]
fn duplicates_and_code_that_does_not_parse_are_not_tried_and_the_first_proven_ends_the_search() {
    let mut repo = with_policy("test: grep strip slug.py", "candidates: 9");
    let commented = BAD.replace("    return", "    # Nothing.\n    return");
    let replies = [
        &reading(&["slug.py"], &[]),
        BAD,
        SLUG,
        &commented,
        &returning("text.strip("),
        GOOD,
        &review("on_course"),
    ];
    let (task, prompts) = repo.task("trim in slugify", &replies);
    let round = &task.evidence.as_ref().unwrap().rounds[0];
    assert_eq!((round.candidates, round.duplicates, round.refused, round.kept), (5, 2, 1, Some(5)));
    assert_eq!((task.listed.stop_reason, prompts.len()), (Some(StopReason::Verified), 7));
}

#[test]
fn among_equal_failures_the_smaller_diff_is_kept_and_a_round_without_progress_is_the_last() {
    let mut repo = with_policy("test: grep strip slug.py", "candidates: 2, rounds: 9");
    let long = "def slugify(text):\n    a = 1\n    return a";
    let replies =
        [&reading(&["slug.py"], &[]), long, BAD, &review("on_course"), &returning("1"), &returning("2")];
    let (task, _) = repo.task("trim in slugify", &replies);
    let failure = Some(Failure::Assertion);
    assert_eq!(decisions(&task), [(failure, RetryDecision::Retry), (failure, RetryDecision::NoProgress)]);
    assert_eq!(repo.committed("slug.py"), format!("{BAD}\n").as_bytes());
}

#[test]
fn no_retry_is_admitted_in_a_wrong_direction_or_a_broken_environment() {
    for (test, verdict, expected) in [
        ("false", "off_intent", (Some(Failure::Assertion), RetryDecision::OffIntent)),
        (
            "echo Connection refused; false",
            "on_course",
            (Some(Failure::Environment), RetryDecision::Environment),
        ),
    ] {
        let mut repo = with_policy(&format!("test: '{test}'"), "candidates: 1");
        let (task, _) = repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), GOOD, &review(verdict)]);
        assert_eq!(
            (task.listed.stop_reason, decisions(&task)),
            (Some(StopReason::ChecksFailed), vec![expected])
        );
    }
}

#[test]
fn a_revision_that_does_worse_leaves_the_code_as_it_was() {
    let mut repo = Fixture::new(&[]);
    repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), GOOD, &review("on_course")]);
    repo.script(&[&reading(&["slug.py"], &[]), BAD, &review("on_course"), BAD]);
    let task = revise(&repo.workspace, repo.subject(), "lower-case too", Options::default()).unwrap();
    assert_eq!(task.listed.stop_reason, Some(StopReason::NoChange));
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
    assert!(task.text().contains("did worse") && task.text().contains(".patch"));
}

#[test]
fn a_documented_function_is_also_written_without_a_look_at_its_wrong_body() {
    let source = b"def slugify(text):\n    \"\"\"Trims.\"\"\"\n    return 'wrong'\n";
    let policy = b"checks: {test: grep strip slug.py}";
    let mut repo = Fixture::new(&[("slug.py", source), (config::PATH, policy)]);
    let (_, prompts) =
        repo.task("fix slugify", &[&reading(&["slug.py"], &[]), BAD, BAD, BAD, GOOD, &review("on_course")]);
    assert!(
        prompts[3].contains("'wrong'") && !prompts[4].contains("'wrong'") && prompts[4].contains("Trims.")
    );
    assert_eq!(
        repo.committed("slug.py"),
        b"def slugify(text):\n    \"\"\"Trims.\"\"\"\n    return text.strip()\n"
    );
}

#[test]
fn a_suspect_line_is_written_again_and_the_lines_after_it_stay() {
    let source = "def slugify(text):\n    short = text\n    low = short.lower()\n    return low\n";
    let mut repo = Fixture::new(&[
        ("slug.py", source.as_bytes()),
        (config::PATH, b"checks: {test: grep strip slug.py}\nlimits: {candidates: 2}"),
    ]);
    let script = Scripted::new(&[
        &reading(&["slug.py"], &[]),
        source,
        source,
        "    low = short.strip()\n",
        &review("on_course"),
    ]);
    repo.workspace.machine.scripted.insert(script).continues = true;
    let task = repo.propose("slugify must trim, and not lower").unwrap().start().unwrap();
    assert_eq!(task.evidence.unwrap().rounds[0].approach, Some(crate::record::Approach::Line));
    assert_eq!(repo.committed("slug.py"), source.replace("lower", "strip").as_bytes());
}
