//! Passing tests count only as far as they would notice wrong code.

use serde_json::{Value, json};

use crate::sandbox::{POLICY, Sandbox};
use crate::stats::*;

const PASSES: &str = "\n\ndef passes(score):\n    return score >= 50";
const FAR_FROM_THE_BOUND: &str = "
    def test_passes(self):
        self.assertEqual([stats.passes(10), stats.passes(90)], [False, True])";
const AT_THE_BOUND: &str = "
    def test_bound(self):
        self.assertEqual([stats.passes(49), stats.passes(50)], [False, True])";
const GUARD: &str =
    r"perl -pi -e 's/^(?=    return sum)/    if not values:\n        return None\n/' stats.py";
const TEST_OF_GUARD: &str =
    "\n    def test_empty(self):\n        self.assertIsNone(stats.mean([]))";

fn with_tests(edit: &str, tests: &str) -> String {
    format!("{edit} && {}", append("test_stats.py", tests))
}

fn weakly_tested() -> String {
    with_tests(&append("stats.py", PASSES), FAR_FROM_THE_BOUND)
}

fn criterion(evidence: &Value) -> &Value {
    &evidence["proof"]["criteria"][0]
}

#[test]
fn a_right_change_is_proven_and_has_no_finding() {
    let evidence = ends(&green(), &with_tests(GUARD, TEST_OF_GUARD), "verified");
    assert_eq!(findings(&evidence), [""; 0]);
    assert_eq!(criterion(&evidence)["standing"], "proven");
    assert_eq!(
        criterion(&evidence)["tests"],
        json!([{"name": "test_stats.py::T::test_empty", "path": "test_stats.py", "line": 12}])
    );
    let proof = &evidence["proof"];
    assert_eq!(proof["mutants"]["caught"], proof["mutants"]["tried"]);
    assert_ne!(proof["mutants"]["caught"], 0);
    assert_eq!(
        proof["behaviour"][0]["examples"],
        json!(["mean([]) raised ZeroDivisionError, and now gives None"])
    );
}

#[test]
fn a_bound_that_no_test_touches_is_named_at_every_door() {
    let repo = green();
    let survivor = "stats.py:10: with `>` in place of `>=`, no test fails";
    let evidence = ends(&repo, &weakly_tested(), "verified");
    assert_eq!(findings(&evidence), [survivor]);
    let id = evidence["id"].as_str().unwrap();
    let message = repo.git(&["log", "-1", "--format=%b", &format!("agent/{id}")]);
    assert!(message.contains(survivor), "{message}");
    repo.agent(&["gate", id]).exits(0).says(survivor);

    repo.shell(&weakly_tested());
    repo.agent(&["check"]).exits(0).says(survivor);
    repo.shell(&append("test_stats.py", AT_THE_BOUND));
    assert!(!repo.agent(&["check"]).exits(0).stdout.contains("stats.py:"));
}

#[test]
fn a_policy_can_block_on_a_survivor() {
    let repo = green();
    repo.commit(&[(POLICY, &format!("{CHECKS}tests: {{unproven: block}}\n"))]);
    repo.task("weak", &weakly_tested(), &["--rounds", "1"]);
    repo.agent(&["gate", "weak"])
        .exits(1)
        .says("in place of `>=`");
    repo.agent(&["gate", "weak", "--run"])
        .exits(1)
        .says("in place of `>=`");
    repo.task("strong", &with_tests(&weakly_tested(), AT_THE_BOUND), &[]);
    assert_eq!(repo.blockers(&["strong", "--run"]), [""; 0]);
}

#[test]
fn a_second_change_beside_the_first_is_one_that_no_test_needs() {
    let slipped_in = "perl -pi -e 's/len.values./len(set(values))/' stats.py";
    let edit = with_tests(&format!("{GUARD} && {slipped_in}"), TEST_OF_GUARD);
    assert_eq!(
        findings(&ends(&green(), &edit, "verified")),
        ["stats.py:4: with this edit taken back, no test fails"]
    );
}

#[test]
fn a_refactor_is_shown_by_its_calls_unless_a_result_differs() {
    let repo = green();
    let careless = "\n    def test_words(self):\n        stats.top(['9', '10'])\n";
    repo.commit(&[("test_stats.py", &format!("{TESTS}{careless}"))]);

    let same = ends(&repo, HARMLESS, "verified");
    // The request may have asked for a change, which nothing here shows.
    assert_eq!(criterion(&same)["standing"], "unproven");
    assert_eq!(same["proof"]["behaviour"][0]["same"], 2);
    assert_eq!(findings(&same), [""; 0]);

    let edit = "perl -pi -e 's/max.values./max(values, key=int)/' stats.py";
    let other = ends(&repo, edit, "verified");
    assert_eq!(
        findings(&other),
        ["stats.py:6: top(['9', '10']) gave '9', and now gives '10', and no test asserts that"]
    );
}

#[test]
fn a_result_that_differs_in_each_run_is_no_difference() {
    let repo = green();
    let code =
        format!("{CODE}\n\ndef token(size):\n    return __import__('os').urandom(size).hex()\n");
    let test = "\n    def test_token(self):\n        self.assertEqual(len(stats.token(8)), 16)\n";
    repo.commit(&[
        ("stats.py", &code),
        ("test_stats.py", &format!("{TESTS}{test}")),
    ]);
    let edit = "perl -pi -e 's/urandom.size./urandom(int(size))/' stats.py";
    assert_eq!(findings(&ends(&repo, edit, "verified")), [""; 0]);
}

#[test]
fn a_test_that_is_tidied_until_it_catches_less_is_named() {
    let repo = green();
    let loosen = r"perl -pi -e 's/assertEqual\((stats.mean.*), 43.5/assertTrue($1/' test_stats.py";
    let found = findings(&evidence(&repo, loosen));
    assert!(
        found[0].starts_with("test_stats.py:10: test_stats.py::T::test_mean used to fail with"),
        "{found:?}"
    );
    let reword = r"perl -pi -e 's/40, 47/47, 40/' test_stats.py";
    assert_eq!(findings(&ends(&repo, reword, "verified")), [""; 0]);
}

#[test]
fn a_test_that_only_calls_a_new_function_proves_nothing() {
    let call = "\n    def test_passes(self):\n        stats.passes(10)";
    let edit = with_tests(&append("stats.py", PASSES), call);
    let evidence = ends(&green(), &edit, "verified");
    assert_eq!(by_test(&evidence)["proofs"], Value::Null);
    assert_eq!(criterion(&evidence)["standing"], "unproven");
}

#[test]
fn a_mutant_that_loops_is_stopped_and_counts_as_caught() {
    let code = "\n\ndef halvings(n):\n    steps = 0\n    while n > 1:\n        n //= 2\n        steps += 1\n    return steps";
    let test = "\n    def test_halvings(self):\n        self.assertEqual([stats.halvings(n) for n in (1, 2, 9)], [0, 1, 3])";
    let edit = with_tests(&append("stats.py", code), test);
    let evidence = ends(&green(), &edit, "verified");
    assert_eq!(findings(&evidence), [""; 0]);
    assert_eq!(criterion(&evidence)["standing"], "proven");
}

#[test]
fn a_writers_claim_is_checked_and_not_believed() {
    let repo = green();
    let edit = with_tests(GUARD, TEST_OF_GUARD);
    let renamed = format!("{GUARD} && perl -pi -e 's/test_mean/test_empty/' test_stats.py");
    for (edit, test, standing) in [
        (&edit, "test_empty", "proven"),
        (&edit, "test_top", "kept"),
        (&edit, "test_absent", "unproven"),
        (&renamed, "test_empty", "kept"),
    ] {
        let evidence = evidence(&repo, &format!("{edit} && echo 'Proof: 1={test}'"));
        assert_eq!(criterion(&evidence)["standing"], standing, "{evidence:#}");
        assert_eq!(criterion(&evidence)["tied_by"], "program");
    }
}

#[test]
fn a_person_ties_a_test_to_a_criterion_and_a_later_run_checks_it_again() {
    let repo = green();
    repo.git(&["switch", "-c", "guard"]);
    repo.shell(&with_tests(GUARD, TEST_OF_GUARD));
    repo.git(&["commit", "-am", "Allow an empty list"]);
    let verify = |more: &[&str]| repo.agent(&[&["verify", "--json"], more].concat());
    verify(&["--proof", "2=test_empty"]).exits(2);
    verify(&["--proof", "1=test_empty"]).exits(0);
    repo.commit(&[("other.py", "def one():\n    return +1\n")]);
    let evidence = &verify(&[]).json()["evidence"];
    assert_eq!(criterion(evidence)["standing"], "proven");
    assert_eq!(criterion(evidence)["tied_by"], "person");
}

/// A task for an agent that runs `first`, and in any later round `later`. Its prompts are kept.
fn task_for_agent(repo: &Sandbox, first: &str, later: &str) -> Value {
    let prompts = repo.home.join("prompts");
    let script = format!(
        "test \"$1\" = --version && exit\nif test -e '{0}'; then {later}; else {first}; fi\n{{ echo \"$@\"; cat; echo END; }} >>'{0}'",
        prompts.display()
    );
    repo.script("../bin/claude", &script);
    let path = format!("PATH='{}/bin':$PATH", repo.home.display());
    repo.shell(&format!(
        "{path} git agent task 'pass at 50' --id t --agent claude"
    ));
    repo.agent(&["show", "t", "--json"]).json()["evidence"].take()
}

#[test]
fn a_survivor_goes_back_to_the_writer_once() {
    let repo = green();
    let evidence = task_for_agent(
        &repo,
        &weakly_tested(),
        &append("test_stats.py", AT_THE_BOUND),
    );
    assert!(repo.read("../prompts").contains("in place of `>=`"));
    assert_eq!(findings(&evidence), [""; 0]);

    let repo = green();
    let evidence = task_for_agent(&repo, &weakly_tested(), "true");
    assert_eq!(repo.read("../prompts").matches("END").count(), 2);
    assert_eq!(evidence["stop_reason"], "verified");
    assert_eq!(findings(&evidence).len(), 1);
}

#[test]
fn a_test_that_the_checks_cannot_name_is_not_said_to_be_missing() {
    let repo = Sandbox::new();
    repo.commit_on(
        "trim",
        &[("src/names.py", "def trim(name):\n    return name.strip()\n")],
    );
    repo.agent(&["verify", "trim", "--proof", "1=test_trim"])
        .says("the checks do not report tests by name, so only a command can show it");
}

#[test]
fn a_test_of_a_new_function_is_proven_although_no_mutant_fell_to_that_function() {
    let repo = green();
    let mut code = repo.read("stats.py");
    for number in 1..=9 {
        code += &format!("\n\ndef over_{number}(score):\n    return score > {number}\n");
    }
    let tests = repo.read("test_stats.py")
        + "\n    def test_last(self):\n        self.assertTrue(stats.over_9(20))\n\n    \
        def test_others(self):\n        stats.over_1(0)\n        [getattr(stats, f'over_{n}')(0) for n in range(2, 9)]\n";
    repo.commit_on("limits", &[("stats.py", &code), ("test_stats.py", &tests)]);
    repo.agent(&["verify", "limits", "--proof", "1=test_last"])
        .says("test_last fails on a mutant of the change");
    repo.agent(&["verify", "limits", "--proof", "1=test_others"])
        .says("test_others fails on the old code only for a missing name, and caught no mutant");
}
