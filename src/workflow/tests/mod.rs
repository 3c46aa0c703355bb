//! The pipeline with a scripted model, in real repositories.

mod candidates;
mod criteria;
mod places;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use super::*;
use crate::audit::Subject;
use crate::model::scripted::{CUT_OFF, Scripted};
use crate::record::{Code, ReviewResult, StopReason, Trigger};
use crate::report::Summary;

const SLUG: &str = "def slugify(text):\n    return text\n";
const GOOD: &str = "def slugify(text):\n    return text.strip()";
const BAD: &str = "def slugify(text):\n    return None";
const POLICY: &str =
    "checks: {test: 'grep strip slug.py || { echo no strip here; false; }'}\nlimits: {candidates: 1}";

struct Fixture {
    workspace: Workspace,
    _folder: tempfile::TempDir,
}

fn reading(files: &[&str], new_files: &[&str]) -> String {
    let reading = json!({
        "understanding": "Slugs lose their padding.", "assumptions": ["None"], "constraints": [],
        "success_criteria": ["a padded slug comes back bare"], "files": files, "new_files": new_files,
    });
    reading.to_string()
}

fn review(result: &str) -> String {
    json!({"notes": "Noted.", "review_result": result, "next_step": "Go on.", "recommend_continue": result != "on_course"}).to_string()
}

impl Fixture {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("repo");
        for (path, bytes) in
            [&[("slug.py", SLUG.as_bytes()), (config::PATH, POLICY.as_bytes())], files].concat()
        {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), bytes).unwrap();
        }
        fs::set_permissions(root.join("slug.py"), fs::Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(folder.path(), root.join("outside")).unwrap();
        let config = [
            ("user.name", "Ada"),
            ("user.email", "ada@example.com"),
            ("commit.gpgSign", "false"),
            ("core.hooksPath", "/dev/null"),
            ("core.autocrlf", "false"),
            ("agent.model", "qwen3-4b"),
        ];
        Repo::create(&root, &config, "Start").unwrap();
        let machine = Machine {
            cache: folder.path().join("cache"),
            ..crate::cli::environment::machine(Events::silent())
        };
        Self { workspace: Workspace::open(&root, machine).unwrap(), _folder: folder }
    }

    fn script(&mut self, replies: &[&str]) -> Scripted {
        self.workspace.machine.scripted.insert(Scripted::new(replies)).clone()
    }

    fn propose(&self, text: &str) -> Result<Proposal<'_>> {
        Proposal::new(
            &self.workspace,
            Request { text: text.into(), id: Some("t".into()), ..Request::default() },
        )
    }

    fn task(&mut self, text: &str, replies: &[&str]) -> (Summary, Vec<String>) {
        let model = self.script(replies);
        (self.propose(text).unwrap().start().unwrap(), model.prompts())
    }

    fn subject(&self) -> Subject {
        Subject::find(&self.workspace.repo, Some("t"), None).unwrap()
    }

    fn committed(&self, path: &str) -> Vec<u8> {
        self.workspace.repo.read(self.subject().tip, path).unwrap().unwrap()
    }
}

#[test]
fn a_failure_is_fed_back_and_every_later_prompt_has_the_criteria_and_the_guide() {
    let mut repo = Fixture::new(&[("AGENTS.md", b"Never use tabs.")]);
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&reading(&["slug.py"], &[]), BAD, &review("on_course"), GOOD, &review("on_course")],
    );

    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
    assert!(task.intent.assumptions.is_empty());
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
    assert!(prompts.iter().all(|prompt| prompt.contains("Never use tabs.")));
    assert!(prompts[1..].iter().all(|prompt| prompt.contains("- a padded slug comes back bare")));
    assert!(prompts[3].contains(BAD) && prompts[3].contains("no strip here"));
    assert!(prompts[4].contains("+    return text.strip()"));
    let evidence = task.evidence.unwrap();
    assert_eq!((evidence.cost.rounds, evidence.model.as_deref()), (2, Some("scripted")));
}

#[test]
fn rounds_are_bounded_and_the_best_attempt_is_kept() {
    let mut repo = Fixture::new(&[]);
    let replies = [&reading(&["slug.py"], &[]), GOOD, &review("needs_work"), BAD];
    let (task, prompts) = repo.task("trim in slugify", &replies);
    assert_eq!((task.listed.stop_reason, prompts.len()), (Some(StopReason::Verified), 4));
    assert_eq!(task.evidence.unwrap().review.unwrap().review_result, ReviewResult::NeedsWork);
    assert_eq!(repo.committed("slug.py"), format!("{GOOD}\n").as_bytes());
}

#[test]
fn a_review_cannot_pass_a_failing_check() {
    let mut repo = Fixture::new(&[]);
    let (task, _) =
        repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), BAD, &review("on_course"), BAD]);
    assert_eq!(task.listed.stop_reason, Some(StopReason::ChecksFailed));
    assert!(!task.gate.allowed());
}

#[test]
fn off_intent_stands_until_a_revision_is_reviewed_as_on_course() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), GOOD, &review("off_intent")]);
    assert_eq!(
        (task.listed.stop_reason, task.gate.blockers[0].code),
        (Some(StopReason::OffIntent), Code::OffIntent)
    );

    let without_model = Options { model: Some("none".into()), ..Options::default() };
    assert!(!verify(&repo.workspace, repo.subject(), without_model).unwrap().gate.allowed());

    let model = repo.script(&[&reading(&["slug.py"], &[]), &format!("{GOOD}.lower()"), &review("on_course")]);
    assert!(
        revise(&repo.workspace, repo.subject(), "lower-case too", Options::default()).unwrap().gate.allowed()
    );
    assert!(model.prompts()[1].contains("lower-case too") && model.prompts()[1].contains(GOOD));
}

#[test]
fn one_bad_reply_keeps_every_file_of_the_edit_from_being_written() {
    let mut repo = Fixture::new(&[("title.py", b"def title():\n    return 1\n")]);
    let bad = [
        format!("def title():\n    return{CUT_OFF}"),
        "def title():\n    # rest of the code unchanged".into(),
    ];
    let replies = [&reading(&["slug.py", "title.py"], &[]), GOOD, &bad[0], GOOD, &bad[1]];
    let (task, _) = repo.task("trim in slugify and title", &replies);
    assert_eq!(task.listed.stop_reason, Some(StopReason::NoChange));
    assert!(task.evidence.unwrap().uncovered[0].contains("cut off at the token limit"));
}

#[test]
fn a_file_keeps_its_encoding_line_ends_tabs_and_mode() {
    let mut repo = Fixture::new(&[(
        "slug.py",
        b"# caf\xE9 cr\xE8me br\xFBl\xE9e\r\n\r\ndef slugify(text):\r\n\treturn text",
    )]);
    repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), GOOD, &review("on_course")]);
    assert_eq!(
        repo.committed("slug.py"),
        b"# caf\xE9 cr\xE8me br\xFBl\xE9e\r\n\r\ndef slugify(text):\r\n\treturn text.strip()"
    );
    assert_eq!(repo.workspace.repo.entry(repo.subject().tip, "slug.py").unwrap().unwrap().mode, 0o100_755);
}

#[test]
fn a_new_file_comes_from_the_request_and_never_from_the_replys_prose() {
    let mut repo = Fixture::new(&[]);
    let replies = [&reading(&["slug.py"], &[]), "# file: ../evil.py\nWIDTH = 8", GOOD, &review("on_course")];
    let (task, prompts) = repo.task("创建 lib/limits.py，并让 slugify 去掉空格", &replies);
    assert_eq!(task.listed.changed_files, ["lib/limits.py", "slug.py"]);
    assert!(prompts[2].contains("WIDTH = 8"));
}

#[test]
fn tests_build_scripts_and_paths_outside_are_dropped_with_a_reason() {
    let mut repo =
        Fixture::new(&[("test_slug.py", b"slugify"), ("Makefile", b"slugify"), ("README.md", b"slugify")]);
    repo.script(&[&reading(
        &["test_slug.py", "Makefile", "README.md"],
        &["a/../../x.py", ".git/x.py", "conftest.py"],
    )]);
    let proposal = repo.propose("add what slugify needs for test_slug.py to pass").unwrap();
    assert_eq!(proposal.intent.files, ["slug.py"]);
    assert_eq!(proposal.trace.decisions.iter().filter(|d| d.field == "files" && !d.kept).count(), 6);
}

#[test]
fn nothing_is_written_through_a_link_or_into_an_ignored_file() {
    for (path, words) in [("outside/x.py", "through a link"), ("local/x.py", "git ignores")] {
        let mut repo = Fixture::new(&[(".gitignore", b"local/\n")]);
        repo.script(&[&reading(&[], &[path])]);
        let error = repo.propose(&format!("create {path}, empty")).unwrap().start().unwrap_err();
        assert!(error.message.contains(words), "{error}");
        assert!(repo.workspace.repo.branch_tip("agent/t").is_none());
    }
}

#[test]
fn of_a_large_file_only_the_named_or_chosen_function_is_shown_and_changed() {
    let filler = |range: std::ops::Range<u32>| {
        range.map(|n| format!("def other_{n}():\n    return {n}\n\n\n")).collect::<String>()
    };
    let file = |function: &str| format!("{}{function}\n\n{}", filler(0..500), filler(500..1000));
    let choice = json!({"part": "line 2001: def slugify(text):"}).to_string();
    for (request, choice) in [("trim in slugify", None), ("trim the text in slug.py", Some(choice.as_str()))]
    {
        let mut repo = Fixture::new(&[("slug.py", file(SLUG).as_bytes())]);
        let (reading, review) = (reading(&["slug.py"], &[]), review("on_course"));
        let replies: Vec<_> =
            [Some(reading.as_str()), choice, Some(GOOD), Some(&review)].into_iter().flatten().collect();
        let (_, prompts) = repo.task(request, &replies);
        assert_eq!(repo.committed("slug.py"), file(&format!("{GOOD}\n")).as_bytes());
        assert!(prompts.iter().all(|prompt| prompt.len() < 2000));
    }
}

#[test]
fn a_correction_opens_a_turn_before_anything_is_committed() {
    let mut repo = Fixture::new(&[]);
    let second = reading(&["slug.py"], &[]).replace("their padding", "their case");
    let model = repo.script(&[&reading(&["slug.py"], &[]), &second]);
    let mut proposal = repo.propose("fix slugify").unwrap();
    proposal.correct("I mean the case").unwrap();
    let turns: Vec<_> =
        proposal.intent.turns.iter().map(|turn| (turn.trigger, turn.stated_understanding.as_str())).collect();
    assert_eq!(
        turns,
        [(Trigger::Request, "Slugs lose their padding."), (Trigger::Correction, "Slugs lose their case.")]
    );
    assert!(model.prompts()[1].contains("I mean the case"));
}

#[test]
fn a_review_names_the_files_that_it_did_not_read() {
    let mut repo = Fixture::new(&[]);
    repo.script(&[&reading(&[], &[]), &review("on_course")]);
    let with = Some("echo strip >> slug.py; seq 50000 > big.py; printf '\\0' > logo.png".into());
    let request = Request {
        text: "trim".into(),
        options: Options { with, ..Options::default() },
        ..Request::default()
    };
    let evidence = Proposal::new(&repo.workspace, request).unwrap().start().unwrap().evidence.unwrap();
    assert!(evidence.uncovered.contains(&"the review did not read big.py, logo.png".to_owned()));
}

#[test]
fn a_model_that_fails_midway_leaves_its_best_attempt_and_an_error_record() {
    let mut repo = Fixture::new(&[]);
    let (task, _) = repo.task("trim in slugify", &[&reading(&["slug.py"], &[]), BAD]);
    assert!(task.error.is_some() && task.listed.stop_reason == Some(StopReason::Error));
    assert_eq!(task.listed.changed_files, ["slug.py"]);
    let root = repo.workspace.repo.root();
    assert_eq!(fs::read_to_string(root.join(".git/git-agent/tasks/t/log.jsonl")).unwrap().lines().count(), 2);
    assert!(Command::new("git").arg("fsck").current_dir(root).output().unwrap().status.success());
}

#[test]
fn the_evidence_says_where_code_was_sent_also_after_a_turn_without_a_model() {
    let mut repo = Fixture::new(&[]);
    let remote = Scripted::new(&[&reading(&["slug.py"], &[]), GOOD, &review("on_course")]);
    repo.workspace.machine.scripted.insert(remote).host = Some("models.example.com");
    let task = repo.propose("trim in slugify").unwrap().start().unwrap();
    assert!(task.text().contains("Code left this machine for:\n- models.example.com"));
    let again = verify(&repo.workspace, repo.subject(), Options::default()).unwrap();
    assert_eq!(again.evidence.unwrap().code_sent_to, ["models.example.com"]);
}

fn finding(place: &str) -> String {
    json!({"effect": "It differs.", "verdict": "flawed", "findings": [{"problem": "Too lax.", "place": place}, {"problem": "Weak cryptography.", "place": place}]}).to_string()
}

const SOUND: &str = r#"{"effect": "It differs.", "verdict": "sound", "findings": []}"#;

fn with_command(repo: &mut Fixture, command: &str, replies: &[&str]) -> (Summary, Vec<String>) {
    let model = repo.script(&[&[reading(&[], &[]).as_str(), &review("on_course")], replies].concat());
    let options = Options { with: Some(format!("echo strip >> slug.py; {command}")), ..Options::default() };
    let request = Request { text: "trim".into(), id: Some("t".into()), options, ..Request::default() };
    (Proposal::new(&repo.workspace, request).unwrap().start().unwrap(), model.prompts())
}

fn codes(task: &Summary) -> Vec<Code> {
    task.gate.blockers.iter().map(|blocker| blocker.code).collect()
}

#[test]
fn a_deep_review_has_three_separate_passes_approves_nothing_and_follows_its_blobs() {
    let mut repo = Fixture::new(&[("auth.py", b"a = 1\nb = 2\n")]);
    let (task, prompts) =
        with_command(&mut repo, "echo 'c = 3' >> auth.py", &[&finding("auth.py:3"), SOUND, SOUND]);
    for (prompt, pass) in
        prompts[2..].iter().zip(["security only", "architecture only", "business logic only"])
    {
        assert!(prompt.contains(pass) && prompt.contains("   3 +c = 3") && !prompt.contains("Too lax"));
    }
    assert_eq!(codes(&task), [Code::ReviewRequired]);
    assert!(task.text().contains("- auth.py:3 (security): Too lax."));

    let with = |command: &str| Options {
        with: Some(command.into()),
        model: Some("none".into()),
        ..Options::default()
    };
    let task = revise(&repo.workspace, repo.subject(), "more", with("echo more >> slug.py")).unwrap();
    assert_eq!(codes(&task), [Code::ReviewRequired]);
    assert_eq!(task.evidence.unwrap().deep_review.unwrap().findings.len(), 1);

    let task = revise(&repo.workspace, repo.subject(), "more", with("echo more >> auth.py")).unwrap();
    assert_eq!(codes(&task), [Code::DeepReviewMissing, Code::ReviewRequired]);

    repo.script(&[&review("on_course"), SOUND, SOUND, SOUND]);
    let task = verify(
        &repo.workspace,
        repo.subject(),
        Options { model: Some("default".into()), ..Options::default() },
    )
    .unwrap();
    assert_eq!(codes(&task), [Code::ReviewRequired]);
    assert!(task.evidence.unwrap().deep_review.unwrap().findings.is_empty());
}

#[test]
fn a_large_change_is_deep_reviewed_in_parts_and_what_was_not_read_still_blocks() {
    let mut repo = Fixture::new(&[]);
    let command =
        "mkdir auth; seq 1000 > auth/long.py; seq 90000 > auth/huge.py; printf '\\0' > auth/key.p12";
    let (task, prompts) = with_command(&mut repo, command, &[SOUND; 6]);
    assert!(prompts[2].contains("   1 +1\n") && prompts[5].contains("1000 +1000\n") && prompts.len() == 8);
    assert!(task.gate.blockers[0].message.ends_with("auth/huge.py, auth/key.p12"), "{:?}", task.gate);
    let evidence = task.evidence.unwrap();
    assert_eq!(evidence.deep_review.unwrap().files[0].path, "auth/long.py");
    assert!(
        evidence.uncovered.iter().any(|line| line.starts_with("the deep review did not read auth/huge.py"))
    );
}

#[test]
fn a_token_limit_stops_a_task_with_its_best_attempt_and_costs_add_up_over_runs() {
    let mut repo = Fixture::new(&[]);
    // Only the code is long enough to pass the limit, so the review is the first thing that is refused.
    let long = format!("{BAD}  # {}", "x".repeat(8000));
    let model = repo.script(&[&reading(&["slug.py"], &[]), &long]);
    let options = Options { max_tokens: Some(2000), ..Options::default() };
    let request =
        Request { text: "trim in slugify".into(), id: Some("t".into()), options, ..Request::default() };
    let task = Proposal::new(&repo.workspace, request).unwrap().start().unwrap();
    assert_eq!((task.listed.stop_reason, model.prompts().len()), (Some(StopReason::Budget), 2));
    assert!(task.error.is_none() && task.listed.changed_files == ["slug.py"]);

    repo.script(&[GOOD, &review("on_course")]);
    let more = Options { max_tokens: Some(100_000), ..Options::default() };
    let done = resume(&repo.workspace, &repo.subject(), &more).unwrap();
    assert_eq!(done.listed.stop_reason, Some(StopReason::Verified));
    assert_eq!(done.listed.cost.tokens(), task.listed.cost.tokens() + done.evidence.unwrap().cost.tokens());
}
