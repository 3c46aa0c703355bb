//! A file that both the request and the intent name is changed, excused, or leaves the task unfinished.

use super::*;

const REQUEST: &str = "trim in slugify, in slug.py and in the README";
const README: &str = "# Slugs\n\nSpaces are kept.\n";
const CANDIDATE: &str = "    return text.strip()\n";

fn with_readme() -> Fixture {
    Fixture::new(&[("README.md", README.as_bytes())])
}

fn both() -> String {
    intent_for(&["slug.py", "README.md"])
}

fn finish_because(reason: &str) -> String {
    let fields = json!({"outcome": "done", "message": "Trim slugs", "unchanged": reason});
    call("finish", fields)
}

/// Runs the task with a model that writes candidates first.
fn with_candidates(repo: &mut Fixture, replies: &[&str]) -> Summary {
    let mut model = Scripted::new(&[&[both().as_str(), CANDIDATE], replies].concat());
    model.continues = true;
    repo.workspace.machine.scripted = Some(model);
    repo.propose(REQUEST).unwrap().start().unwrap()
}

#[test]
fn the_model_is_sent_back_to_the_file() {
    let readme = create("README.md", "Spaces go.\n") + &finish();
    let (task, prompts) = with_readme().task(
        REQUEST,
        &[&both(), &writes(GOOD), &readme, &review("on_course")],
    );
    assert!(prompts[2].contains("the task names README.md, which you have not changed"));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert_eq!(task.listed.changed_files, ["README.md", "slug.py"]);
}

#[test]
fn a_reason_is_asked_for_and_recorded() {
    let excused = finish_because("it says nothing of padding");
    let first = edit(GOOD) + &excused;
    let (task, _) = with_readme().task(REQUEST, &[&both(), &first, &excused, &review("on_course")]);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    let remark = "the request names README.md, which the model did not change. It says: it says nothing of padding";
    assert!(task.evidence.unwrap().uncovered.contains(&remark.into()));
}

#[test]
fn without_a_reason_the_task_is_unfinished_and_a_good_review_does_not_lift_that() {
    let mut repo = with_readme();
    let (task, _) = repo.task(REQUEST, &[&both(), &writes(GOOD), &finish_because("N/A")]);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Unfinished));
    assert_eq!(codes(&task), [Code::Unfinished]);
    assert!(task.text().contains("the request names README.md"));

    repo.script(&[&review("on_course")]);
    let again = verify(&repo.workspace, repo.subject(), Options::default()).unwrap();
    assert_eq!(again.listed.stop_reason, Some(StopReason::Unfinished));

    let readme = create("README.md", "Spaces go.\n") + &finish();
    repo.script(&[&both(), &readme, &review("on_course")]);
    let revised = revise(&repo.workspace, repo.subject(), "go on", Options::default()).unwrap();
    assert_eq!(revised.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_file_that_only_the_request_or_only_the_intent_names_may_stay() {
    for (request, intent) in [(REQUEST, intent()), ("trim in slugify", both())] {
        let (task, _) =
            with_readme().task(request, &[&intent, &writes(GOOD), &review("on_course")]);
        assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    }
}

#[test]
fn after_a_candidate_the_document_is_written_and_a_copy_or_a_part_of_it_is_not_taken() {
    let mut repo = with_readme();
    let replies = [
        README,
        "Spaces go.",
        "# Slugs\n\nSpaces go.",
        r#"{"message": "Trim slugs"}"#,
        &review("on_course"),
    ];
    let task = with_candidates(&mut repo, &replies);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert_eq!(repo.committed("README.md"), b"# Slugs\n\nSpaces go.\n");
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
}

#[test]
fn after_a_candidate_a_document_with_a_fence_is_left_to_the_tools() {
    let mut repo = Fixture::new(&[("README.md", b"```\nslugify(' a')\n```\n")]);
    let task = with_candidates(&mut repo, &[&finish(), &finish()]);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Unfinished));
    assert_eq!(task.listed.changed_files, ["slug.py"]);
    assert!(task.text().contains("the request names README.md"));
}
