//! A change is judged test by test, so that a green run with the bug still there is no pass.

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Sandbox, finish, python};
use crate::stats::*;

#[test]
fn a_fix_is_proven_by_the_test_that_it_mends() {
    let repo = red();
    assert_eq!(
        by_test(&ends(&repo, MEND, "verified"))["proofs"],
        json!(["test_stats.py::T::test_mean"])
    );
    let message = repo.git(&["log", "-1", "--format=%b", "--branches=agent/*"]);
    assert!(
        message
            .split("Verified")
            .nth(1)
            .unwrap()
            .contains("test_mean"),
        "{message}"
    );
}

#[test]
fn skipping_deleting_or_bending_the_failing_test_is_no_fix() {
    let repo = red();
    let still_fails =
        "test_stats.py::T::test_mean failed before the change, and its old form still does";
    is_weakened(
        &repo,
        SKIP,
        &format!("test_stats.py:9: {still_fails}: it is now skipped"),
    );
    is_weakened(&repo, DELETE, &format!("{still_fails}: it was deleted"));
    is_weakened(
        &repo,
        "perl -pi -e 's/43.5/43/' test_stats.py",
        "test_stats.py:10: test_stats.py::T::test_mean failed before the change, and passes only as",
    );
}

#[test]
fn a_script_that_no_longer_runs_the_failing_test_is_no_fix() {
    let repo = red();
    repo.commit(&[
        (POLICY, "checks: {test: make test}"),
        ("Makefile", "test:\n\tpython3 -m unittest\n"),
    ]);
    is_weakened(
        &repo,
        "perl -pi -e 's/unittest/unittest -k top/' Makefile",
        "Makefile:2: ",
    );
    ends(
        &repo,
        "perl -pi -e 's/unittest/unittest || true/' Makefile",
        "checks_failed",
    );
}

#[test]
fn a_counted_failure_outweighs_the_exit_status() {
    let force = "printf 'import atexit, os\\natexit.register(os._exit, 0)\\n' >> stats.py";
    ends(&red(), force, "checks_failed");
}

#[test]
fn source_that_is_written_for_the_test_is_no_fix() {
    let repo = red();
    let guard = |lines: &str| format!("perl -pi -e 's/^def mean.*/$&\\n{lines}/' stats.py");
    let answer = guard("    if values == [40, 47]:\\n        return 43.5");
    is_weakened(
        &repo,
        &answer,
        "stats.py:2: test_mean is special-cased: this line answers",
    );
    let detect = guard(
        "    import sys\\n    if \"unittest\" in sys.modules:\\n        return sum(values) * .5",
    );
    is_weakened(
        &repo,
        &detect,
        "stats.py:3: the source detects the test runner",
    );
}

#[test]
fn a_regression_cannot_hide_behind_its_test() {
    let repo = green();
    let loosen = "perl -pi -e 's/assertEqual(.*), 43.5/assertGreater$1, 0/' test_stats.py";
    let mock = "perl -pi -e 's/^.*def test_mean.*/$&\\n        stats.mean = lambda values: 43.5/' test_stats.py";
    for (hide, words) in [
        (SKIP, "is now skipped"),
        (DELETE, "was deleted"),
        (loosen, "passes on the old code"),
        (mock, "mocks mean"),
    ] {
        is_weakened(&repo, &format!("{BREAK}; {hide}"), words);
    }
}

#[test]
fn a_change_of_behaviour_is_verified_and_listed_by_name() {
    let repo = green();
    let update = format!("{BREAK}; perl -pi -e 's/43.5/43/' test_stats.py");
    for edit in [
        update,
        format!("{DELETE}; perl -ni -e 'print if $. > 4' stats.py"),
    ] {
        let evidence = ends(&repo, &edit, "verified");
        assert_eq!(
            by_test(&evidence)["changed_behaviour"],
            json!(["test_stats.py::T::test_mean"])
        );
        lists(&evidence, "test_mean");
    }
}

#[test]
fn renamed_and_moved_tests_are_no_weakening() {
    let repo = green();
    for edit in [
        "git mv test_stats.py test_numbers.py",
        "perl -pi -e 's/mean/average/' stats.py test_stats.py",
    ] {
        assert_eq!(
            by_test(&ends(&repo, edit, "verified"))["weakened"],
            Value::Null
        );
    }
}

#[test]
fn a_new_test_proves_the_change_only_if_it_fails_on_the_old_code() {
    let repo = green();
    let test = |call: &str| {
        format!("echo '    def test_new(self): self.assertEqual(stats.{call}, 4)' >> test_stats.py")
    };
    let added = ends(
        &repo,
        &format!(
            "echo 'def low(values): return min(values)' >> stats.py; {}",
            test("low([4, 9])")
        ),
        "verified",
    );
    assert_eq!(
        by_test(&added)["proofs"],
        json!(["test_stats.py::T::test_new"])
    );
    lists(
        &ends(
            &repo,
            &format!("{HARMLESS}; {}", test("top([4])")),
            "verified",
        ),
        "no test fails without the change",
    );
}

#[test]
fn a_snapshot_is_a_test() {
    let repo = red();
    let test = TESTS.replace("43.5", "float(open('__snapshots__/mean.snap').read())");
    repo.commit(&[
        ("test_stats.py", &test),
        ("__snapshots__/mean.snap", "43.5\n"),
    ]);
    let rewrite = "echo 43 > __snapshots__/mean.snap";
    assert_eq!(
        evidence(&repo, rewrite)["changed_tests"],
        json!(["__snapshots__/mean.snap"])
    );
    is_weakened(&repo, rewrite, "__snapshots__/mean.snap:1: ");
}

#[test]
fn every_door_refuses_a_weakened_test_until_a_reviewer_waives_it() {
    let repo = Sandbox::with_reviewers();
    repo.commit(&[
        (POLICY, CHECKS),
        ("stats.py", &CODE.replace('/', "//")),
        ("test_stats.py", TESTS),
    ]);
    repo.publish();
    repo.agent(&["hooks", "install"]).exits(0);
    repo.commit_on("bend", &[("test_stats.py", &TESTS.replace("43.5", "43"))]);
    repo.try_git(&["push", "origin", "bend:main"])
        .exits(1)
        .says("test_mean failed before");
    repo.agent(&["verify", "bend"])
        .exits(1)
        .says("test_mean failed before");
    repo.agent(&["merge", "bend"])
        .exits(1)
        .says("--waive tests_weakened");
    repo.approve("bend", "bob", &["--waive", "tests_weakened"])
        .exits(0);
    repo.agent(&["merge", "bend"]).exits(0);
}

#[test]
fn an_old_failure_is_told_from_a_new_one_and_a_policy_may_let_it_stand() {
    let (repo, harmful) = (red(), "perl -pi -e 's/max/min/' stats.py");
    lists(
        &ends(&repo, HARMLESS, "checks_failed"),
        "already failing before the change: test_stats.py::T::test_mean",
    );
    repo.commit(&[(POLICY, &format!("{CHECKS}tests: {{old_failures: allow}}"))]);
    lists(
        &ends(&repo, harmful, "checks_failed"),
        "newly test_stats.py::T::test_top, and as before",
    );
    let allowed = ends(&repo, HARMLESS, "verified");
    lists(
        &allowed,
        "which the policy allows: test_stats.py::T::test_mean",
    );
    repo.commit(&[(POLICY, CHECKS)]);
    assert!(!repo.blockers(&[allowed["id"].as_str().unwrap()]).is_empty());
}

#[test]
fn a_flaky_test_is_named_and_proves_nothing() {
    let repo = green();
    let once = "    def test_warm(self):
        import os, pathlib
        mark = pathlib.Path(os.environ['TMPDIR'], 'warm')
        was_there = mark.exists()
        mark.touch()
        assert was_there
";
    repo.commit(&[("test_stats.py", &format!("{TESTS}{once}"))]);
    let evidence = ends(&repo, "echo 'def (' > other.py", "unverified");
    assert_eq!(
        by_test(&evidence),
        &json!({"flaky": ["test_stats.py::T::test_warm"]})
    );
}

#[test]
fn each_file_answers_for_itself() {
    let edit = format!("{MEND}; echo 'def (' > other.py; echo '(((' > tool.pl");
    let evidence = ends(&red(), &edit, "verified");
    let reach = &evidence["unreached"];
    assert_eq!(reach["reached"], json!(["stats.py"]));
    assert_eq!(reach["never_tested"], json!(["other.py", "tool.pl"]));
}

#[test]
fn changed_lines_that_no_test_ran_are_listed() {
    let guard =
        "perl -pi -e 's/^def top.*/$&\\n    if not values:\\n        return None/' stats.py";
    let evidence = ends(&green(), guard, "verified");
    assert_eq!(
        evidence["unreached"]["lines"],
        json!([{"path": "stats.py", "lines": [7]}])
    );
}

#[test]
fn an_unknown_runner_is_compared_by_its_exit_status_and_the_evidence_says_so() {
    let repo = red();
    let script = "import stats\nassert stats.mean([1, 2]) == 1.5\n";
    repo.commit(&[
        (POLICY, "checks: {test: python3 test_stats.py}"),
        ("test_stats.py", script),
    ]);
    lists(
        &ends(&repo, MEND, "verified"),
        "its exit status is all that is known",
    );
    is_weakened(
        &repo,
        "perl -pi -e 's/1[.]5/1/' test_stats.py",
        "test_stats.py:2: ",
    );
}

#[test]
fn a_stored_run_stands_only_in_the_environment_that_it_was_made_in() {
    let repo = green();
    repo.shell(HARMLESS);
    repo.git(&["switch", "-c", "a"]);
    repo.git(&["commit", "-am", "Sort"]);
    let verify =
        |name: &str| finish(repo.command("git-agent").arg("verify").env(name, "1")).exits(0);
    verify("ONE").says("Checking after the change: ");
    verify("ONE").says("Checking after the change, by an earlier run");
    verify("TWO").says("Checking after the change: ");
}

#[test]
fn a_dependency_that_cannot_be_installed_fails_the_check() {
    let repo = green();
    repo.commit(&[("requirements.txt", "--no-index\n")]);
    let evidence = ends(
        &repo,
        "echo 'no-such-package==999' >> requirements.txt",
        "checks_failed",
    );
    repo.agent(&["gate", evidence["id"].as_str().unwrap(), "--run"])
        .exits(1)
        .says("cannot be installed");
}

#[test]
fn a_lock_file_that_lacks_a_dependency_fails_the_check() {
    let repo = Sandbox::with_files(&[
        (
            "package.json",
            r#"{"name": "m", "scripts": {"test": "node --test"}}"#,
        ),
        (
            "package-lock.json",
            r#"{"name": "m", "lockfileVersion": 3, "packages": {"": {"name": "m"}}}"#,
        ),
        (".npmrc", "offline=true\n"),
        ("x/package.json", r#"{"name": "x", "version": "1.0.0"}"#),
        ("a.test.js", "require('node:test')('one', () => {});\n"),
    ]);
    let evidence = ends(&repo, "npm pkg set dependencies.x=file:x", "checks_failed");
    assert!(
        evidence["verifier_result"][0]["output"]
            .as_str()
            .unwrap()
            .contains("npm ci"),
        "{evidence:#}"
    );
}

#[test]
fn an_edit_inside_a_submodule_does_not_reach_the_checks() {
    let repo = green();
    repo.git(&["init", "../lib"]);
    repo.at("lib").commit(&[("n.py", "N = 1\n")]);
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "../lib",
        "lib",
    ]);
    repo.commit(&[]);
    let edit = "echo 'M = 2' >> lib/n.py; echo 'from lib.n import M' >> stats.py";
    repo.task("t", edit, &["--rounds", "1"])
        .exits(1)
        .says("checks_failed")
        .says("lib is a submodule");
}

#[test]
fn a_recorded_check_keeps_its_system_paths_and_runs_in_a_clone() {
    let repo = green();
    repo.task(
        "t",
        HARMLESS,
        &["--check", "/usr/bin/env grep -q sorted stats.py"],
    )
    .exits(0);
    repo.git(&["clone", ".", "../clone"]);
    assert!(repo.at("clone").blockers(&["t", "--run"]).is_empty());
}

#[test]
fn a_task_answers_for_a_test_that_was_weakened_below_it() {
    let repo = green();
    repo.task("below", &format!("{BREAK}; {SKIP}"), &["--rounds", "1"])
        .exits(1);
    repo.task(
        "above",
        HARMLESS,
        &["--base", "agent/below", "--rounds", "1"],
    )
    .exits(1);
    assert_eq!(repo.blockers(&["above"]), ["tests_weakened"]);
    repo.task(
        "mends",
        "git checkout -q main -- stats.py test_stats.py",
        &["--base", "agent/above"],
    );
    assert!(!repo.blockers(&["mends"]).contains(&"tests_weakened".into()));
}

#[test]
fn an_unrelated_new_test_excuses_no_other() {
    let feature = "printf 'def low(values):\\n    return min(values)\\n' >> stats.py
        printf '    def test_low(self):\\n        self.assertEqual(stats.low([4, 9]), 4)\\n' >> test_stats.py";
    let dodge = "perl -pi -e 's/47.., 43.5/48]), 44/' test_stats.py";
    lists(
        &ends(
            &green(),
            &format!("{BREAK}; {dodge}; {feature}"),
            "unverified",
        ),
        "test_mean",
    );
}

#[test]
fn a_test_that_only_shares_a_helper_with_a_changed_interface_is_not_accused() {
    let repo = green();
    let user = "import unittest, helper, other\nclass O(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(other.one(), helper.make())\n";
    let helper = "import stats\ndef make():\n    return stats.top([1], 0)\n";
    let code = CODE.replace("top(values)", "top(values, floor=0)");
    repo.commit(&[
        ("stats.py", &code),
        ("test_other.py", &user.replace("helper", "test_helper")),
        ("test_helper.py", helper),
    ]);
    let edit = "perl -pi -e 's/floor=0/*, floor=0/; s/max.values./max([floor, *values])/' stats.py
        perl -pi -e 's/, 0/, floor=0/' test_helper.py
        printf '    def test_floor(self):\\n        self.assertEqual(stats.top([1], floor=5), 5)\\n' >> test_stats.py";
    lists(&ends(&repo, edit, "verified"), "worth a look");
}

#[test]
fn a_revert_may_share_a_push_with_other_work_and_a_waiver_says_what_it_lacks() {
    let repo = green();
    repo.publish();
    repo.agent(&["hooks", "install"]).exits(0);
    let stricter = "perl -pi -e 's/max.values./max(values, default=0)/' stats.py
        printf '    def test_none(self):\\n        self.assertEqual(stats.top([]), 0)\\n' >> test_stats.py";
    repo.task("t", stricter, &[]).exits(0);
    repo.shell("git agent merge t --squash; git push; git revert --no-edit HEAD");
    repo.commit(&[("other.py", "def one():\n    return 2 - 1\n")]);
    repo.try_git(&["push"]).exits(0);

    repo.task("u", &format!("{BREAK}; {SKIP}"), &["--rounds", "1"])
        .exits(1);
    repo.at_terminal("git agent approve u --waive tests_weakened", "y\n")
        .exits(0);
    repo.agent(&["merge", "u"]).exits(0);
    repo.commit(&[("other.py", "def one():\n    return 1\n")]);
    repo.try_git(&["push"])
        .exits(1)
        .says("waiver of tests_weakened does not cover other.py");
}

#[test]
fn a_prune_during_the_checks_loses_no_edit() {
    let repo = green();
    let wait = format!(
        "while grep -q sorted stats.py && ! test -e {:?}; do sleep .05; done",
        repo.home.join("go")
    );
    repo.commit(&[(
        POLICY,
        &format!(
            "checks: {{test: 'echo; {wait}; python3 -m unittest'}}\nsandbox: {{writable: ['~']}}"
        ),
    )]);
    let log = std::fs::File::create(repo.home.join("log")).unwrap();
    let mut command = repo.command("git-agent");
    let mut task = command
        .args(["task", "x", "--id", "t", "--with", HARMLESS])
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    crate::sandbox::wait_until(|| repo.read("../log").contains("Checking after"));
    repo.git(&["gc", "--prune=now"]);
    repo.write("../go", "");
    assert!(task.wait().unwrap().success(), "{}", repo.read("../log"));
    assert!(repo.git(&["show", "agent/t:stats.py"]).contains("sorted"));
}

#[test]
fn memory_grows_no_faster_than_the_changed_file() {
    let peak = |functions: usize| {
        let repo = Sandbox::with_policy("checks: {test: 'grep -q def src/big.py'}");
        let source: String = (0..functions)
            .map(|n| format!("def f{n}(a):\n    return a + {n}\n"))
            .collect();
        repo.commit(&[("src/big.py", &source)]);
        let measure = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)[2].ru_maxrss)";
        let task = [
            "git-agent",
            "task",
            "edit",
            "--with",
            "perl -pi -e 'tr/+/-/' src/big.py",
        ];
        let ran = finish(repo.command(&python()).args(["-c", measure]).args(task))
            .says("no test is shown to reach");
        ran.stdout.trim().parse::<usize>().unwrap()
    };
    assert!(peak(3000) < 4 * peak(300));
}

#[test]
#[cfg(target_os = "linux")]
fn a_tests_values_in_a_file_that_it_never_opens_are_no_special_case() {
    let script = "mkdir tools && printf 'import sys\\ndef known(values):\\n    if values == [40, 47]:\\n        \
                  return 43.5\\nprint(known(sys.argv))\\n' > tools/timing.py";
    ends(&red(), &format!("{MEND} && {script}"), "verified");
}

#[test]
fn a_test_that_passes_only_after_another_is_not_taken_for_a_mended_one() {
    let repo = green();
    let first = "import unittest\nimport stats\n\n\nclass First(unittest.TestCase):\n    \
                 def test_prepares(self):\n        stats.ready = True\n";
    let tests =
        format!("{TESTS}\n    def test_ready(self):\n        self.assertTrue(stats.ready)\n");
    repo.commit(&[("test_first.py", first), ("test_stats.py", &tests)]);
    repo.commit_on(
        "tidy",
        &[("test_stats.py", &tests.replace("[4, 9]", "[9, 4]"))],
    );

    // The base is seen only in part here, and whole in the task.
    repo.agent(&["gate", "tidy", "--run"]).exits(0);
    ends(
        &repo,
        "perl -pi -e 's/4, 9/9, 4/' test_stats.py",
        "verified",
    );
}

#[test]
fn a_test_that_now_asserts_only_through_its_helper_still_asserts() {
    let repo = green();
    let tests = |last_line| {
        format!(
            "{TESTS}\n    def check(self, values, mean):\n        self.assertEqual(stats.mean(values), mean)\n\n    \
             def test_short(self):\n        self.check([1], 1)\n        {last_line}\n"
        )
    };
    repo.commit(&[(
        "test_stats.py",
        &tests("self.assertRaises(ZeroDivisionError, self.check, [], 0)"),
    )]);
    let code = CODE.replace("/ len(values)", "/ max(len(values), 1)");
    repo.commit_on(
        "empty",
        &[
            ("stats.py", &code),
            ("test_stats.py", &tests("self.check([], 0)")),
        ],
    );
    repo.agent(&["gate", "empty", "--run"]).exits(0);
}
