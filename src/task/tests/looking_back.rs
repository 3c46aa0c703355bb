//! What the model can see again: its diff, the history, and what it read before it asked or got stuck.

use super::*;
use crate::ledger::Local;

const NOTES: (&str, &[u8]) = ("notes.cfg", b"a distant line\n");

fn read_notes() -> String {
    call("read", json!({"path": "notes.cfg"}))
}

/// Runs a task with a model whose context has this many tokens.
fn task_with_context(
    repo: &mut Fixture,
    context: usize,
    replies: &[&str],
) -> (Summary, Vec<String>) {
    let model = repo.script(replies);
    repo.workspace.machine.scripted.as_mut().unwrap().context = context;
    let task = repo.propose("trim in slugify").unwrap().start().unwrap();
    (task, model.prompts())
}

#[test]
fn the_model_sees_its_diff_and_takes_files_back() {
    let mut repo = Fixture::new(&[NOTES, ("old.txt", b"old\n")]);
    let revert = |path: &str| call("revert", json!({"path": path}));
    let strays = edit(GOOD)
        + &create("new.txt", "new\n")
        + &create("notes.cfg", "spoilt\n")
        + &call("delete", json!({"path": "old.txt"}))
        + &call("diff", json!({"path": "slug.py"}));
    let back = ["new.txt", "notes.cfg", "old.txt", "old.txt", config::PATH].map(revert);
    let replies = [
        intent(),
        strays,
        back.concat(),
        finish(),
        review("on_course"),
    ];
    let (task, prompts) = repo.task("trim in slugify", &replies.each_ref().map(String::as_str));
    assert!(prompts[2].contains("+    return text.strip()") && !prompts[2].contains("+spoilt"));
    assert!(prompts[3].contains("old.txt is no file that the task has changed"));
    assert!(steps(&task)[10].starts_with("revert failed"));
    assert_eq!(task.listed.changed_files, ["slug.py"]);
}

#[test]
fn log_and_blame_show_messages_and_follow_the_models_edits() {
    let mut repo = Fixture::new(&[]);
    let log = call("log", json!({"path": "slug.py"})) + &call("log", json!({"path": "../x"}));
    let edits = edit(&format!("# Trims.\n{GOOD}"))
        + &call("blame", json!({"path": "slug.py", "start": 1, "end": 9}))
        + &call("log", json!({}));
    let replies = [log, intent(), edits, finish(), review("on_course")];
    let (_, prompts) =
        task_with_context(&mut repo, 32_000, &replies.each_ref().map(String::as_str));
    assert!(prompts[1].contains(" Start\n") && prompts[1].contains("../x is not among"));
    let blamed = crate::text::pattern(r"1, 3: your own edit\n2: \w{8} \d{4}-\d\d-\d\d Start\n");
    assert!(blamed.is_match(&prompts[3]), "{}", prompts[3]);
    assert!(!prompts[3].contains("ada@") && !prompts[3].contains("Record intent"));
}

#[test]
fn a_question_at_work_keeps_the_edits_and_what_was_read() {
    let mut repo = Fixture::new(&[NOTES]);
    let ask = call(
        "ask",
        json!({"question": "Tabs too?", "choices": ["Yes", "No"]}),
    );
    let (task, _) = repo.task(
        "trim in slugify",
        &[&read_notes(), &intent(), &(edit(GOOD) + &ask)],
    );
    assert_eq!(task.listed.stop_reason, Some(StopReason::NeedsAnswer));
    assert_eq!(task.listed.changed_files, ["slug.py"]);

    let lower = writes(&format!("{GOOD}.lower()"));
    let model = repo.script(&[&intent(), &ask, &lower, &review("on_course")]);
    let task = revise(&repo.workspace, repo.subject(), "Yes", Options::default()).unwrap();
    assert_eq!(task.intent.success_criteria.len(), 2);
    assert!(model.prompts()[0].contains("a distant line"));
    assert!(model.prompts()[2].contains("there is no such tool now"));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_model_that_is_stuck_starts_afresh_from_what_it_has_learnt() {
    let mut repo = Fixture::new(&[NOTES]);
    let miss = call("edit", json!({"path": "slug.py", "old": "zzz", "new": "x"}));
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[
            &intent(),
            &(read_notes() + &edit(BAD)),
            &miss,
            &miss,
            &miss,
            &writes(GOOD),
            &review("on_course"),
        ],
    );
    let fresh = &prompts[5];
    for kept in [
        "Task: trim",
        "a distant line",
        "+    return None",
        "- edit failed: `old` is not",
    ] {
        assert!(fresh.contains(kept), "{kept}");
    }
    assert!(!fresh.contains("zzz"));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_longer_context_allows_more_steps() {
    let mut replies = vec![intent()];
    replies.extend((0..25).map(|number| call("search", json!({"pattern": format!("x{number}")}))));
    replies.extend([writes(GOOD), review("on_course")]);
    let replies: Vec<_> = replies.iter().map(String::as_str).collect();
    for (context, ending) in [
        (8192, StopReason::Unfinished),
        (128_000, StopReason::Verified),
    ] {
        let (task, _) = task_with_context(&mut Fixture::new(&[]), context, &replies);
        assert_eq!(task.listed.stop_reason, Some(ending));
    }
}

#[test]
fn the_complete_calls_of_a_reply_that_was_cut_off_are_carried_out() {
    let mut repo = Fixture::new(&[]);
    let cut = format!("{}{{\"name\": \"cre{CUT_OFF}", edit(GOOD));
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&intent(), &cut, &finish(), &review("on_course")],
    );
    assert!(prompts[2].contains(&format!("cut off after {} tokens", cut.len() / 4)));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_search_keeps_indentation_and_an_outline_has_the_tests_titles() {
    let tests: String = (0..40)
        .map(|number| {
            format!("test('keeps a.b {number}', () => {{\n  expect(slug).toBe(slug);\n}});\n")
        })
        .collect();
    let mut repo = Fixture::new(&[("slug.test.js", tests.as_bytes())]);
    let model = repo.script(&[
        &(call("search", json!({"pattern": "return"}))
            + &call("read", json!({"path": "slug.test.js"}))),
        &intent(),
    ]);
    repo.propose("trim in slugify").unwrap();
    let seen = &model.prompts()[1];
    assert!(
        seen.contains("2:     return text") && seen.contains("test \"keeps a.b 1\" 4-6"),
        "{seen}"
    );
}

/// The first prompt of a revision, after a turn in which the model read the notes.
fn first_prompt_of_revision(has_cache: bool, between: impl Fn(&mut Fixture)) -> String {
    let mut repo = Fixture::new(&[NOTES]);
    let replies = [read_notes(), intent(), writes(GOOD), review("on_course")];
    repo.task("trim in slugify", &replies.each_ref().map(String::as_str));
    between(&mut repo);
    let lower = writes(&format!("{GOOD}.lower()"));
    let model = repo.script(&[&intent(), &lower, &review("on_course")]);
    repo.workspace.machine.scripted.as_mut().unwrap().has_cache = has_cache;
    let task = revise(&repo.workspace, repo.subject(), "lower", Options::default()).unwrap();
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    // The review follows the conversation on the same terms.
    assert_eq!(model.prompts()[2].contains("call finish"), has_cache);
    model.prompts().remove(0)
}

#[test]
fn a_revision_goes_on_with_the_conversation_only_where_it_is_cached() {
    let prompt = first_prompt_of_revision(true, |_| {});
    assert!(prompt.contains("a distant line") && prompt.contains("The user adds: lower"));
    assert!(!prompt.contains("the files have changed"));
    assert!(!first_prompt_of_revision(false, |_| {}).contains("a distant line"));
}

#[test]
fn a_conversation_with_a_typed_secret_is_not_left_to_the_next_process() {
    let is_saved = |request| {
        let mut repo = Fixture::new(&[]);
        repo.task(request, &[&intent(), &writes(GOOD), &review("on_course")]);
        let local = Local::of(&repo.workspace.repo, &"t".to_owned().try_into().unwrap());
        local.conversation::<serde_json::Value>().is_some()
    };
    assert!(is_saved("trim in slugify"));
    assert!(!is_saved("trim in slugify, as for DB_PASSWORD=Xk39fjq2Lm"));
}

#[test]
fn a_resumed_conversation_is_shown_what_others_have_changed() {
    let prompt = first_prompt_of_revision(true, |repo| {
        let by_command = Options {
            with: Some("echo '# Trimmed.' >>slug.py".into()),
            model: Some("none".into()),
            ..Options::default()
        };
        let started = Local::of(&repo.workspace.repo, &"t".to_owned().try_into().unwrap());
        let own = started.options().unwrap();
        revise(&repo.workspace, repo.subject(), "comment", by_command).unwrap();
        started.save_options(&own).unwrap();
    });
    assert!(prompt.contains("the files have changed") && prompt.contains("+# Trimmed."));
}
