//! Examples that run, corrections and the one question.

use super::*;
use crate::record::{Origin, Outcome};

const NO_CHECKS: (&str, &[u8]) = (config::PATH, b"checks: {}");

#[test]
fn an_example_in_the_request_is_a_check_and_its_failure_says_what_came_back() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let replies: [&str; 4] = [&intent(), &writes(BAD), &writes(GOOD), &review("on_course")];
    let (task, prompts) = repo.task(
        "slugify(\" it's $HOME \") should return \"it's $HOME\"",
        &replies,
    );
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert!(
        prompts[2].contains("but:\nit returns None"),
        "{}",
        prompts[2]
    );
    let result = &task.evidence.unwrap().verifier_result[0];
    assert_eq!(
        (result.before, result.after),
        (Outcome::Failed, Outcome::Passed)
    );
}

#[test]
fn examples_reach_into_packages_and_scripts_and_one_that_cannot_run_stays_words() {
    let files: [(&str, &[u8]); 6] = [
        NO_CHECKS,
        ("src/pkg/__init__.py", b""),
        (
            "src/pkg/a.py",
            b"def half(n):\n    '''\n    >>> half(1)\n    0.5\n    >>> half(4)\n    9\n    '''\n    pass\n",
        ),
        ("b.js", b"function twice(n) {\n  return n;\n}\nmodule.exports = { twice };\n"),
        ("c.js", b"function hidden(n) {\n  return n;\n}\n"),
        ("d.py", b"import not_installed\ndef thrice(n):\n    return n\n"),
    ];
    let half = "def half(n):\n    if n < 0: raise KeyError\n    return n / 2";
    for (request, path, code, checks) in [
        (
            "implement half. half(4) should be 2, and half(-1) must raise KeyError",
            "src/pkg/a.py",
            half,
            3,
        ),
        (
            "twice(2) should return [4]",
            "b.js",
            "function twice(n) {\n  return [2 * n];\n}",
            1,
        ),
        (
            "hidden(2) should return 4",
            "c.js",
            "function hidden(n) {\n  return 4;\n}",
            0,
        ),
        (
            "thrice(2) should return 6",
            "d.py",
            "def thrice(n):\n    return 6",
            0,
        ),
    ] {
        let mut repo = Fixture::new(&files);
        let name = code.split([' ', '(']).nth(1).unwrap();
        let edit = call(
            "edit",
            json!({"path": path, "definition": name, "new": code}),
        ) + &finish();
        let mut replies = vec![intent_for(&[path]), edit, review("on_course")];
        if name == "half" {
            replies.insert(1, YES.into());
        }
        let (task, _) = repo.task(
            request,
            &replies.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        let expected = if checks > 0 {
            StopReason::Verified
        } else {
            StopReason::Unverified
        };
        assert_eq!(
            (task.listed.stop_reason, task.intent.checks().count()),
            (Some(expected), checks),
            "{}",
            task.text()
        );
        assert!(
            task.intent
                .success_criteria
                .iter()
                .any(|criterion| criterion.origin == Some(Origin::Request))
        );
    }
}

const YES: &str = r#"{"answer": true}"#;
const VAGUE: &str = "make slugify handle spaces";

fn ask(files: &[&str]) -> String {
    let choices = ["They are trimmed.", "Each becomes a dash."];
    call(
        "ask",
        json!({"question": "What becomes of spaces?", "choices": choices, "files": files}),
    )
}

#[test]
fn an_example_in_an_answer_becomes_a_check() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let dashes = "def slugify(text):\n    return text.replace(' ', '-')";
    let (task, _) = repo.task(VAGUE, &[&ask(&["slug.py"])]);
    assert_eq!(
        (task.listed.stop_reason, task.listed.changed_files.len()),
        (Some(StopReason::NeedsAnswer), 0)
    );
    assert!(
        task.text().contains("  2. Each becomes a dash."),
        "{}",
        task.text()
    );

    let answer =
        |repo: &Fixture, words| revise(&repo.workspace, repo.subject(), words, Options::default());

    repo.script(&[
        &intent(),
        &writes(GOOD),
        &writes(dashes),
        &review("on_course"),
    ]);
    let task = answer(&repo, "`slugify(' a')` should return '-a'").unwrap();
    assert_eq!(
        (task.listed.stop_reason, task.intent.turns[1].trigger),
        (Some(StopReason::Verified), Trigger::Answer)
    );
    assert_eq!(repo.committed("slug.py"), format!("{dashes}\n").as_bytes());
}

#[test]
fn an_answer_is_a_choice_first_then_a_position_and_otherwise_the_persons_own() {
    let shown = "2: `f(1)` should return 1.25";
    for (choices, words, meaning) in [
        (["2", "3", "4"], "2", "2"),
        (["2", "3", "4"], " 3. ", "3"),
        (["2", "3", "4"], "1", "2"),
        (["2", "3", "4"], "0", "0"),
        ([shown, "3", "4"], "2", shown),
        (["50", "80", "100"], "80", "80"),
        (["50", "80", "100"], "2", "80"),
        (["50", "80", "100"], "120", "120"),
        (["Yes.", "No.", "NO"], "no", "No."),
        (["Yes.", "No.", "NO"], "NO", "NO"),
    ] {
        let question = crate::record::Question {
            turn_id: 1,
            text: "Which?".into(),
            choices: choices.map(String::from).into(),
            answer: None,
        };
        assert_eq!(
            question.meaning_of(words),
            meaning,
            "{words} of {choices:?}"
        );
    }
}

const HOLDS: &str = r#"{"answer": true}"#;
const IS_CONTRADICTED: &str = r#"{"answer": false}"#;

fn criteria_of(proposal: &Proposal) -> String {
    let criteria = proposal.intent.success_criteria.iter();
    let texts: Vec<_> = criteria.map(|criterion| criterion.text.as_str()).collect();
    texts.join("\n")
}

#[test]
fn a_correction_withdraws_the_examples_that_it_contradicts_until_they_are_given_again() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let intent = intent();
    repo.script(&[
        &intent,
        &intent,
        IS_CONTRADICTED,
        HOLDS,
        &intent,
        HOLDS,
        &intent,
        HOLDS,
    ]);
    let request = "slugify('') should return 'x', and slugify(' a') should return 'a'";
    let mut proposal = repo.propose(request).unwrap();
    for correction in ["an empty text is an error", "keep the name"] {
        proposal.correct(correction).unwrap();
        let criteria = criteria_of(&proposal);
        assert!(
            !criteria.contains("slugify('')") && criteria.contains("slugify(' a')"),
            "{criteria}"
        );
    }
    proposal.correct("slugify('') should return 'x'").unwrap();
    assert!(criteria_of(&proposal).contains("`slugify('')` should return 'x'"));
}

#[test]
fn an_answer_stands_until_a_correction_contradicts_it() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let intent = intent();
    repo.script(&[&ask(&[]), &intent, &intent, HOLDS, &intent, IS_CONTRADICTED]);
    let mut proposal = repo.propose(VAGUE).unwrap();
    proposal.answer("2").unwrap();
    proposal.correct("keep the name").unwrap();
    assert!(criteria_of(&proposal).contains("dash"));

    proposal.correct("no, drop the spaces").unwrap();
    assert!(!criteria_of(&proposal).contains("dash"));
    assert_eq!(
        proposal.intent.notes(),
        ["keep the name", "no, drop the spaces"]
    );
}

#[test]
fn with_yes_the_model_cannot_ask() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    let model = repo.script(&[&ask(&[]), &intent()]);
    let options = Options {
        assume: true,
        ..Options::default()
    };
    let proposal = Proposal::new(
        &repo.workspace,
        TaskRequest {
            text: VAGUE.into(),
            options,
            ..TaskRequest::default()
        },
    );
    assert_eq!(proposal.unwrap().intent.question, None);
    assert!(model.prompts()[0].ends_with("Tools: list search read intent."));
}

#[test]
fn an_answer_at_the_terminal_is_a_criterion_before_anything_is_committed() {
    let mut repo = Fixture::new(&[NO_CHECKS]);
    repo.script(&[&ask(&[]), &intent()]);
    let mut proposal = repo.propose(VAGUE).unwrap();
    proposal.answer("2").unwrap();
    assert!(proposal.intent.open_question().is_none());
    assert_eq!(
        proposal.intent.success_criteria[0].text,
        "Each becomes a dash."
    );
}

#[test]
fn a_correction_opens_a_turn_before_anything_is_committed() {
    let mut repo = Fixture::new(&[]);
    let model = repo.script(&[&intent(), &intent().replace("their padding", "their case")]);
    let mut proposal = repo.propose("fix slugify").unwrap();
    proposal.correct("I mean the case").unwrap();
    let turns: Vec<_> = proposal
        .intent
        .turns
        .iter()
        .map(|turn| (turn.trigger, turn.stated_understanding.as_str()))
        .collect();
    assert_eq!(
        turns,
        [
            (Trigger::Request, "Slugs lose their padding."),
            (Trigger::Correction, "Slugs lose their case.")
        ]
    );
    assert!(model.prompts()[1].contains("I mean the case"));
}

#[test]
fn a_revision_may_rename_a_function_with_examples_and_keeps_to_the_listed_files() {
    let mut repo = Fixture::new(&[NO_CHECKS, ("old.py", SLUG.as_bytes())]);
    let both = intent_for(&["old.py", "slug.py"]);
    repo.script(&[
        &both,
        &writes(GOOD).replace("slug.py", "old.py"),
        &review("on_course"),
    ]);
    let (text, files) = (
        "slugify(' a') should return 'a'".into(),
        vec!["old.py".into()],
    );
    let request = TaskRequest {
        text,
        files,
        id: Some("t".into()),
        ..TaskRequest::default()
    };
    Proposal::new(&repo.workspace, request)
        .unwrap()
        .start()
        .unwrap();
    let rename = writes(&GOOD.replace("slugify", "trim"));
    repo.script(&[
        &both,
        YES,
        &rename,
        &rename.replace("slug.py", "old.py"),
        &review("on_course"),
    ]);
    let task = revise(
        &repo.workspace,
        repo.subject(),
        "rename slugify to trim",
        Options::default(),
    )
    .unwrap();
    assert_eq!(
        steps(&task)[1],
        "edit failed: the user lets only these files change: old.py"
    );
    assert_eq!(
        (task.listed.changed_files, task.intent.checks().count()),
        (vec!["old.py".into()], 0)
    );
    assert!(repo.committed("old.py").starts_with(b"def trim"));
}

#[test]
fn a_note_that_is_only_an_example_becomes_one_criterion() {
    let mut repo = Fixture::new(&[]);
    repo.task(
        "trim in slugify",
        &[&intent(), &writes(GOOD), &review("on_course")],
    );
    repo.script(&[
        &intent(),
        &writes(&format!("{GOOD}.lower()")),
        &review("on_course"),
    ]);
    let task = revise(
        &repo.workspace,
        repo.subject(),
        "slugify('A') should return 'a'",
        Options::default(),
    );
    let criteria = task.unwrap().intent.success_criteria;
    let about: Vec<_> = criteria
        .iter()
        .filter(|criterion| criterion.text.contains("'A'"))
        .collect();
    assert!(
        matches!(about[..], [only] if only.check.is_some()),
        "{about:?}"
    );
}
