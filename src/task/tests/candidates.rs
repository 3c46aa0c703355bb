//! One function, written several times by a model that runs in the process.

use super::*;
use crate::record::Approach;

const MESSAGE: &str = r#"{"message": "Trim slugs"}"#;

fn sampled(source: &str, candidates: u32, replies: &[&str]) -> (Fixture, Summary, Vec<String>) {
    let policy =
        format!("checks: {{test: grep strip slug.py}}\nlimits: {{candidates: {candidates}}}");
    let mut repo = Fixture::new(&[
        ("slug.py", source.as_bytes()),
        (config::PATH, policy.as_bytes()),
    ]);
    let model = repo
        .workspace
        .machine
        .scripted
        .insert(Scripted::new(&[&[intent().as_str()], replies].concat()));
    model.continues = true;
    let model = model.clone();
    let task = repo.propose("trim in slugify").unwrap().start().unwrap();
    (repo, task, model.prompts())
}

#[test]
fn duplicates_and_code_that_does_not_parse_are_not_tried_and_the_first_that_passes_is_kept() {
    let (none, good) = ("    return None\n", "    return text.strip()\n");
    let replies = [
        none,
        none,
        "    return text.strip(\n",
        good,
        none,
        MESSAGE,
        &review("on_course"),
    ];
    let (repo, task, _) = sampled(SLUG, 9, &replies);
    let round = &task.evidence.as_ref().unwrap().rounds[0];
    assert_eq!(
        (
            round.candidates,
            round.duplicates,
            round.refused,
            round.kept
        ),
        (4, 1, 1, Some(4))
    );
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
}

#[test]
fn a_documented_function_is_also_written_without_a_look_at_its_wrong_body() {
    let source = "def slugify(text):\n    \"\"\"Trims.\"\"\"\n    return 'wrong'\n";
    let replies = [
        "    return None\n",
        "    return text.strip()\n",
        MESSAGE,
        &review("on_course"),
    ];
    let (repo, task, prompts) = sampled(source, 2, &replies);
    assert!(prompts[1].contains("'wrong'") && !prompts[2].contains("'wrong'"));
    assert_eq!(
        task.evidence.unwrap().rounds[0].approach,
        Some(Approach::Afresh)
    );
    assert_eq!(
        repo.committed("slug.py"),
        source.replace("'wrong'", "text.strip()").as_bytes()
    );
}

#[test]
fn when_no_candidate_passes_the_model_gets_its_tools() {
    let (_, task, _) = sampled(
        SLUG,
        1,
        &["    return None\n", &writes(GOOD), &review("on_course")],
    );
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert_eq!(
        task.evidence.unwrap().rounds[0].approach,
        Some(Approach::Tools)
    );
}
