use super::*;
use crate::record::{PairResult, WinReason};

#[test]
fn the_writers_of_a_model_in_this_process_take_turns_and_do_not_see_each_others_work() {
    let mut repo = Fixture::new(&[]);
    let longer = "def slugify(text):\n    bare = text.strip()\n    return bare";
    let on_course = review("on_course");
    let model = repo.script(&[
        &intent(),
        &writes(longer),
        &on_course,
        &writes(GOOD),
        &on_course,
    ]);
    let request = TaskRequest {
        text: "trim in slugify".into(),
        id: Some("t".into()),
        options: Options {
            writers: Some(2),
            rounds: Some(1),
            ..Options::default()
        },
        ..TaskRequest::default()
    };
    let task = Proposal::new(&repo.workspace, request)
        .unwrap()
        .start()
        .unwrap();

    let prompts = model.prompts();
    assert!(
        prompts[1].contains("You are writer 1 of 2"),
        "{}",
        prompts[1]
    );
    assert!(!prompts[1].contains("next most reasonable"));
    assert!(
        prompts[3].contains("next most reasonable"),
        "{}",
        prompts[3]
    );
    assert!(!prompts[3].contains("bare = "));
    let comparison = task.evidence.unwrap().comparison.unwrap();
    assert_eq!(comparison.pairs[0].result, PairResult::Unknown);
    assert_eq!(comparison.winner.unwrap().reason, WinReason::Mutants);
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
}
