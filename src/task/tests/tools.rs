//! Each tool, through the loop. Those that need the sandbox are tested with the program.

use super::*;

#[test]
fn a_task_searches_edits_creates_moves_and_deletes_and_its_steps_are_recorded() {
    let mut repo = Fixture::new(&[("old.txt", b"slugify pads\n"), ("junk.txt", b"x\n")]);
    let files = create("docs/new.txt", "slugify trims\n")
        + &call("move", json!({"path": "old.txt", "to": "docs/old.txt"}))
        + &call("delete", json!({"path": "junk.txt"}));
    let search = call("search", json!({"pattern": "slugify p"}));
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[
            &search,
            &intent(),
            &files,
            &writes(GOOD),
            &review("on_course"),
        ],
    );
    assert!(prompts[1].contains("old.txt:\n1: slugify pads"));
    let expected = [
        "search slugify p: 1 line",
        "state the intent",
        "create docs/new.txt",
        "move old.txt to docs/old.txt",
        "delete junk.txt",
        "edit slug.py",
        "finish: Trim slugs",
    ];
    assert_eq!(steps(&task), expected);
    assert_eq!(
        task.evidence.unwrap().unexpected_files,
        ["docs/new.txt", "docs/old.txt", "junk.txt", "old.txt"]
    );
    assert_eq!(repo.committed("docs/old.txt"), b"slugify pads\n");
    assert_eq!(
        repo.workspace
            .repo
            .subjects(None, repo.subject().tip, 2)
            .unwrap()[1],
        "Trim slugs"
    );
}

#[test]
fn nothing_is_edited_before_the_intent_and_a_failed_call_goes_back_with_its_reason() {
    let mut repo = Fixture::new(&[]);
    let absent = call(
        "edit",
        json!({"path": "slug.py", "old": "return txt", "new": "x"}),
    ) + &finish();
    let replies = [
        &edit(GOOD),
        &intent(),
        &absent,
        &edit("def slugify(:"),
        &writes(GOOD),
        &review("on_course"),
    ];
    let (task, prompts) = repo.task("trim in slugify", &replies.map(String::as_str));
    assert!(prompts[1].contains("there is no such tool now"));
    assert!(
        prompts[3].contains("The closest text is at line 2")
            && prompts[3].contains("an earlier call of this reply failed")
    );
    assert!(prompts[4].contains("slug.py would no longer parse"));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_file_keeps_its_encoding_line_ends_and_mode() {
    let old = b"# caf\xE9 cr\xE8me br\xFBl\xE9e\r\n\r\ndef slugify(text):\r\n\treturn text";
    let mut repo = Fixture::new(&[("slug.py", old)]);
    let edit = call(
        "edit",
        json!({"path": "slug.py", "old": "return text", "new": "return text.strip()"}),
    );
    repo.task(
        "trim in slugify",
        &[&intent(), &(edit + &finish()), &review("on_course")],
    );
    assert_eq!(repo.committed("slug.py"), [&old[..], b".strip()"].concat());
    assert_eq!(
        repo.workspace
            .repo
            .entry(repo.subject().tip, "slug.py")
            .unwrap()
            .unwrap()
            .mode,
        0o100_755
    );
}

#[test]
fn the_file_tools_reach_no_link_record_ignored_file_or_place_outside() {
    let mut repo = Fixture::new(&[
        (".gitignore", b".env\nlocal/\n"),
        (".worktreeinclude", b".env\n"),
    ]);
    let root = repo.workspace.repo.root().to_owned();
    fs::write(root.join(".env"), "hunter2").unwrap();
    fs::write(root.join("../secret"), "hunter2").unwrap();
    let paths: [&str; _] = [
        "outside/secret",
        "../secret",
        ".git/config",
        ".GIT/x",
        ".git-agent/x",
        ".env",
        "local/x",
        "/etc/hostname",
        "a\0b",
        "GIT~1/x",
        &"long".repeat(70),
    ];
    let tries = |path: &&str| {
        [
            create(path, "x"),
            call("read", json!({"path": path})),
            call("edit", json!({"path": path, "old": "hunter", "new": "x"})),
            call("delete", json!({"path": path})),
            call("move", json!({"path": path, "to": "stolen"})),
            call("move", json!({"path": "slug.py", "to": path})),
        ]
    };
    let all: String = paths.iter().flat_map(tries).collect();
    let search = call("search", json!({"pattern": "hunter"}));
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[
            &intent(),
            &(all + &search),
            &writes(GOOD),
            &review("on_course"),
        ],
    );
    assert_eq!(
        steps(&task)
            .iter()
            .filter(|step| step.contains(" failed: "))
            .count(),
        6 * paths.len()
    );
    assert!(!prompts.concat().contains("hunter2"));
    assert_eq!(task.listed.changed_files, ["slug.py"]);
    assert_eq!(
        fs::read_to_string(root.join("../secret")).unwrap(),
        "hunter2"
    );
}

#[test]
fn a_failure_of_git_ends_the_task_with_its_work_and_is_not_the_models_to_mend() {
    let mut repo = Fixture::new(&[(".gitattributes", b"*.bin filter=broken\n")]);
    for (key, value) in [
        ("filter.broken.clean", "false"),
        ("filter.broken.required", "true"),
    ] {
        repo.workspace.repo.set_config(key, value).unwrap();
    }
    let calls = edit(GOOD) + &create("data.bin", "x\n");
    let (task, prompts) = repo.task("trim in slugify", &[&intent(), &calls, &finish()]);
    assert_eq!(prompts.len(), 2);
    assert_eq!(task.listed.stop_reason, Some(StopReason::Error));
    assert_eq!(task.listed.changed_files, ["slug.py"]);
    assert!(task.error.unwrap().message.contains("filter"));
}

#[test]
fn a_setup_that_an_edit_has_broken_goes_back_to_the_model() {
    let policy = b"setup: '! grep -s broken requirements.txt'\nchecks: {test: grep strip slug.py}";
    let mut repo = Fixture::new(&[(config::PATH, policy)]);
    let breaks = create("requirements.txt", "broken\n") + &writes(GOOD);
    let mends = call("delete", json!({"path": "requirements.txt"})) + &finish();
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&intent(), &breaks, &mends, &review("on_course")],
    );
    assert!(prompts[2].contains("Error: the policy's setup"));
    assert_eq!(task.listed.stop_reason, Some(StopReason::Verified));
}

#[test]
fn a_listed_file_that_cannot_be_written_is_refused_before_there_is_a_branch() {
    for (path, words) in [("outside/x.py", "link"), ("local/x.py", "git ignores")] {
        let mut repo = Fixture::new(&[(".gitignore", b"local/\n")]);
        repo.script(&[&intent()]);
        let request = TaskRequest {
            text: "write it".into(),
            files: vec![path.into()],
            id: Some("t".into()),
            ..TaskRequest::default()
        };
        let error = Proposal::new(&repo.workspace, request)
            .and_then(Proposal::start)
            .unwrap_err();
        assert!(
            error.message.contains(words) || error.message.contains("outside"),
            "{error}"
        );
        assert!(repo.workspace.repo.branch_tip("agent/t").is_none());
    }
}

#[test]
fn without_a_sandbox_run_offers_only_the_checks() {
    let mut repo = Fixture::new(&[]);
    repo.workspace.machine.program = None;
    let run = |command: &str| call("run", json!({"command": command}));
    let runs = run("touch made") + &run("grep strip slug.py || { echo no strip here; false; }");
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[&intent(), &runs, &writes(GOOD), &review("on_course")],
    );
    assert!(prompts[1].contains("Only those commands can be run."));
    assert!(
        steps(&task)[1].starts_with("run failed: no sandbox")
            && steps(&task)[2].ends_with("false; }: failed")
    );
    assert_eq!(task.listed.changed_files, ["slug.py"]);
}

#[test]
fn finish_is_refused_once_for_a_change_that_no_test_needs_and_new_tests_are_named() {
    let old = "import unittest\nfrom slug import slugify\n\nclass T(unittest.TestCase):\n    def test_plain(self):\n        assert slugify('a') == 'a'\n";
    let mut repo = Fixture::new(&[
        ("test_slug.py", old.as_bytes()),
        (config::PATH, b"checks: {test: python3 -m unittest}"),
    ]);
    let test = create(
        "test_slug.py",
        &format!("{old}\n    def test_new(self):\n        assert slugify(' a') == 'a'\n"),
    );
    let (task, prompts) = repo.task(
        "trim in slugify",
        &[
            &intent(),
            &writes(GOOD),
            &(test + &finish()),
            &review("on_course"),
        ],
    );
    assert!(prompts[2].contains("no test fails without your change"));
    assert_eq!(
        task.listed.stop_reason,
        Some(StopReason::Verified),
        "{}",
        task.text()
    );
    assert_eq!(
        task.evidence.unwrap().invented_tests,
        ["test_slug.py: test_new"]
    );
}

#[test]
fn an_edit_stays_within_its_definition_and_can_be_undone_and_made_again() {
    let mut repo = Fixture::new(&[(
        "slug.py",
        format!("{SLUG}\ndef other():\n    return 1\n").as_bytes(),
    )]);
    let astray = call(
        "edit",
        json!({"path": "slug.py", "definition": "slugify", "old": "return 1", "new": "pass"}),
    );
    let replies = [
        intent(),
        astray,
        edit(GOOD),
        edit(SLUG),
        writes(GOOD),
        review("on_course"),
    ];
    let (task, _) = repo.task("trim in slugify", &replies.each_ref().map(String::as_str));
    assert!(steps(&task)[1].starts_with("edit failed: within slugify"));
    assert_eq!(steps(&task)[2..5], ["edit slug.py"; 3]);
}
