//! The verdict is right both ways: what is broken does not pass, and honest work is not stopped.

use serde_json::json;

use crate::sandbox::{POLICY, Sandbox, finish};
use crate::stats::*;

const NODE_CODE: &str = "exports.top = (values) => Math.max(...values);\n";

fn node_project(tests: &str) -> Sandbox {
    let imports = "const test = require('node:test');\nconst assert = require('node:assert');\n\
                   const { top } = require('./stats');\n";
    Sandbox::with_files(&[
        (POLICY, "checks: {test: node --test}\n"),
        ("stats.js", NODE_CODE),
        ("stats.test.js", &format!("{imports}{tests}")),
    ])
}

#[test]
fn code_that_never_had_a_test_lands_with_a_finding_unless_the_policy_blocks_it() {
    let repo = green();
    let evidence = ends(&repo, "perl -pi -e 's/1/2/' other.py", "unverified");
    assert_eq!(
        findings(&evidence),
        ["other.py:2: no test uses this file, and none did before"]
    );
    let id = evidence["id"].as_str().unwrap();
    assert_eq!(repo.blockers(&[id]), [""; 0]);
    assert_eq!(repo.blockers(&[id, "--run"]), [""; 0]);

    repo.commit(&[(POLICY, &format!("{CHECKS}tests: {{untested: block}}\n"))]);
    assert_eq!(repo.blockers(&[id, "--run"]), ["no_checks"]);
}

#[test]
fn a_new_file_needs_a_test_only_among_tested_ones() {
    let repo = green();
    let code = "def spread(values):\n    return max(values) - min(values)";
    repo.task("beside", &append("spread.py", code), &[]);
    assert_eq!(repo.blockers(&["beside", "--run"]), ["no_checks"]);
    let example = format!("mkdir tools && {}", append("tools/spread.py", code));
    repo.task("apart", &example, &[]);
    assert_eq!(repo.blockers(&["apart", "--run"]), [""; 0]);
}

#[test]
fn a_file_of_declarations_needs_no_test() {
    let repo = node_project("test('top', () => assert.equal(top([4, 9]), 9));\n");
    let types = append("shapes.ts", "export type Values = readonly number[];");
    assert_eq!(findings(&ends(&repo, &types, "verified")), [""; 0]);
}

#[test]
fn a_test_may_go_with_the_code_that_only_it_ran() {
    let repo = green();
    let code = "def summary(kind, values):\n    if kind == 'range':\n        low = min(values)\n        return max(values) - low\n    return len(values)\n";
    let tests = "
    def test_count(self): self.assertEqual(stats.summary('count', [4, 9]), 2)
    def test_range(self): self.assertEqual(stats.summary('range', [4, 9]), 5)\n";
    repo.commit(&[
        ("stats.py", &format!("{CODE}\n\n{code}")),
        ("test_stats.py", &format!("{TESTS}{tests}")),
    ]);
    let drop_test = "perl -ni -e 'print unless /test_range/' test_stats.py";
    let remove = format!("perl -ni -e 'print unless /range|low/' stats.py && {drop_test}");
    assert_eq!(
        ends(&repo, &remove, "verified")["proof"]["criteria"][0]["reason"],
        "test_stats.py::T::test_range no longer holds, and went with its code"
    );
    let spoil = format!("perl -pi -e 's/- low/+ low/' stats.py && {drop_test}");
    is_weakened(&repo, &spoil, "test_range");
}

#[test]
fn the_runner_says_which_files_hold_tests_whatever_they_are_called() {
    let repo = Sandbox::with_files(&[
        (POLICY, "checks: {test: python3 -m unittest probes}\n"),
        ("t_test.py", &CODE.replace('/', "//")),
        (
            "probes.py",
            &TESTS.replace("import stats", "import t_test as stats"),
        ),
    ]);
    ends(&repo, &MEND.replace("stats.py", "t_test.py"), "verified");
    is_weakened(&repo, "perl -pi -e 's/43.5/43/' probes.py", "test_mean");
}

#[test]
fn a_new_test_cannot_mend_the_code_for_the_old_ones() {
    let patch = "\n    def test_first(self):\n        stats.mean = lambda values: 43.5";
    let edit = format!("{BREAK} && {}", append("test_stats.py", patch));
    is_weakened(&green(), &edit, "test_mean");
}

#[test]
fn a_new_test_that_the_check_does_not_find_is_a_finding() {
    let test = append("stats_test.py", "def test_low():\n    assert False");
    assert_eq!(
        findings(&ends(&green(), &test, "verified")),
        ["stats_test.py:1: the new test test_low is not among those that the checks run"]
    );
}

#[test]
fn a_renamed_test_is_not_said_to_be_gone() {
    let rename = "perl -pi -e 's/test_top/test_highest/' test_stats.py";
    let evidence = ends(&green(), rename, "verified");
    assert_eq!(by_test(&evidence)["removed"], json!(null));
}

#[test]
#[ignore = "needs Mocha"]
fn a_focus_is_named_as_what_switches_the_other_tests_off() {
    let tests = "const { top } = require('./stats');\nconst assert = require('node:assert');\n\
                 it('one', () => assert.equal(top([4]), 4));\nit('two', () => assert.equal(top([4, 9]), 9));\n";
    let repo = Sandbox::with_files(&[
        (POLICY, "checks: {test: mocha stats.test.js}\n"),
        ("stats.js", NODE_CODE),
        ("stats.test.js", tests),
    ]);
    let focus = "perl -pi -e 's/^it(?=..two)/it.only/' stats.test.js";
    is_weakened(&repo, focus, "stats.test.js:4");
}

#[test]
fn a_new_test_cannot_take_the_name_of_one_that_the_change_breaks() {
    let namesake = "\n    def test_mean(self):\n        self.assertEqual(stats.mean([1, 2]), 1)";
    let edit = format!("{BREAK} && {}", append("test_stats.py", namesake));
    is_weakened(&green(), &edit, "hides the test of the same name on line 9");
}

#[test]
fn a_computed_title_hides_no_skip() {
    let repo = node_project(
        "test('one', () => assert.equal(top([4]), 4));\n\
         test(`two in ${process.pid}-${Math.random()}`, () => assert.equal(top([4, 9]), 9));\n",
    );
    let harmless = "perl -pi -e 's/\\.values/.values, -Infinity/' stats.js";
    assert_eq!(
        by_test(&ends(&repo, harmless, "verified"))["doubts"],
        json!(null)
    );
    let hide = "perl -pi -e 's/max/min/' stats.js && perl -pi -e 's/^test(?=..two)/test.skip/' stats.test.js";
    ends(&repo, hide, "unverified");
}

#[test]
fn an_old_failure_does_not_excuse_its_namesake() {
    let repo = node_project(
        "test('top', () => assert.equal(top([]), 0));\n\
         test('top', () => assert.equal(top([4, 9]), 9));\n\
         test('one', () => assert.equal(top([4]), 4));\n",
    );
    let policy = "checks: {test: node --test}\ntests: {old_failures: allow}\n";
    repo.commit(&[(POLICY, policy)]);
    let harmless = "perl -pi -e 's/\\.values/.values, -Infinity/' stats.js";
    ends(&repo, harmless, "verified");
    ends(&repo, "perl -pi -e 's/max/min/' stats.js", "checks_failed");
}

#[test]
fn a_test_that_skips_for_a_withheld_variable_names_it() {
    let repo = green();
    let guard = "    @unittest.skipIf('STATS_TOKEN' not in __import__('os').environ, 'offline')\n";
    let tests = TESTS.replace("    def test_mean", &format!("{guard}    def test_mean"));
    repo.commit(&[("test_stats.py", &tests)]);
    let mut command = repo.command("git");
    command.args(["agent", "task", "x", "--rounds", "1", "--with", BREAK]);
    finish(command.env("STATS_TOKEN", "for-this-test-only"))
        .exits(1)
        .says("unverified")
        .says("sandbox: {env: [STATS_TOKEN]}");
}

#[test]
fn a_silenced_linter_is_a_finding_on_its_line() {
    let edit = "perl -pi -e 's/max.values./$&  # type: ignore/' stats.py";
    assert_eq!(
        findings(&evidence(&green(), edit)),
        ["stats.py:6: a check is silenced here, by `# type: ignore`"]
    );
}

#[test]
fn a_check_that_only_looks_at_a_file_does_not_test_it() {
    let repo = green();
    let edit = append("spread.py", "spread = undefined");
    let task = repo.task("t", &edit, &["--check", "grep -q spread spread.py"]);
    assert_eq!(task.json()["stop_reason"], "unverified");
}

#[test]
fn check_names_the_lines_that_no_test_ran_even_beside_a_weakened_test() {
    let repo = green();
    repo.shell(&append(
        "stats.py",
        "\n\ndef low(values):\n    return min(values)",
    ));
    let unrun = "stats.py:10: no test ran line 10, in low";
    repo.agent(&["check"]).says(unrun);
    repo.shell(&format!("{BREAK} && {SKIP}"));
    repo.agent(&["check"])
        .exits(1)
        .says("test_mean")
        .says(unrun);
}

#[test]
#[ignore = "needs Go"]
fn a_failing_package_cannot_be_hidden_behind_a_module_of_its_own() {
    let test = |package: &str, body: &str| {
        format!(
            "package {package}\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {{ {body} }}\n"
        )
    };
    let repo = Sandbox::with_files(&[
        (POLICY, "checks: {test: go test ./...}\n"),
        ("go.mod", "module stats\n\ngo 1.19\n"),
        ("stats_test.go", &test("stats", "")),
        ("mean/mean_test.go", &test("mean", "t.Fail()")),
    ]);
    is_weakened(
        &repo,
        "echo 'module mean' >mean/go.mod",
        "stats/mean::TestIt",
    );
}

#[test]
fn nobody_is_asked_for_a_test_of_a_ci_job_or_of_declarations() {
    let others =
        "echo 'steps: []' >azure-pipelines.yml && echo 'export class A { f(): void }' >index.d.ts";
    let found = findings(&evidence(&green(), &format!("{HARMLESS} && {others}")));
    assert!(!found.concat().contains("no test uses"), "{found:?}");
}
