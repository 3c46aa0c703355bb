//! Gives each criterion its standing, by checking what is claimed for it.

use std::collections::BTreeSet;

use super::Suite;
use super::diff::test_texts;
use crate::finding::Ground;
use crate::lang;
use crate::record::{CheckResult, Claim, Claimant, Criterion, CriterionResult, TestPlace};
use crate::runner::{ResultsByTest, Status, TestId};
use crate::verify::observations::Observations;
use crate::verify::submission::Submission;
use crate::verify::trials::Trials;
use crate::{report, text};

/// How many tests are recorded for one criterion.
const MOST_TESTS: usize = 10;

/// The standing of each of the task's criteria, in their order.
pub fn standings(
    submission: &Submission,
    trials: &Trials,
    results: &[CheckResult],
    catchers: &BTreeSet<TestId>,
    seen: &Observations,
) -> Vec<CriterionResult> {
    let Some(intent) = submission.intent else {
        return Vec::new();
    };
    let judge = CriteriaJudge {
        submission,
        suites: &trials.suites,
        results,
        catchers,
        seen,
    };
    let criteria = &intent.success_criteria;
    let requests = [
        intent.understanding.clone(),
        text::one_line(&intent.request),
    ];
    criteria
        .iter()
        .map(|criterion| judge.standing_of(criterion, requests.contains(&criterion.text)))
        .collect()
}

/// The tests that each name in a claim means. A name is a test's own, its full one, or its file's.
pub fn claimed_tests(claim: &Claim, tests: &ResultsByTest) -> Vec<Vec<TestId>> {
    let wholes = tests.wholes();
    let mut all = Vec::new();
    for name in &claim.tests {
        let named = wholes.iter().filter(|(id, _)| is_called(id, name));
        all.push(named.map(|(id, _)| id.clone()).collect());
    }
    all
}

fn is_called(id: &TestId, name: &str) -> bool {
    let name = name.trim().trim_matches('`');
    // People join a test's file, suites and title in many ways.
    let own = parts(&id.to_string());
    let mut asked = parts(name);
    if id.group == name || !id.title.is_empty() && id.title == name {
        return true;
    }
    let Some(last) = asked.pop() else {
        return false;
    };
    let is_title = own.last() == Some(&last) || name.ends_with(&format!(".{}", id.title));
    // A package's tests are reported without the file that a claim may name.
    asked.retain(|part| lang::is_file_of_tests(&id.group) || !lang::is_program(part));
    is_title
        && asked
            .iter()
            .all(|part| own.iter().any(|own| own.ends_with(part.as_str())))
}

fn parts(name: &str) -> Vec<String> {
    let joined = name.replace(" > ", "::").replace(" › ", "::");
    joined
        .split("::")
        .map(|part| part.trim().to_owned())
        .collect()
}

struct CriteriaJudge<'a, 's> {
    submission: &'a Submission<'s>,
    suites: &'a [Suite],
    results: &'a [CheckResult],
    catchers: &'a BTreeSet<TestId>,
    seen: &'a Observations,
}

impl CriteriaJudge<'_, '_> {
    fn standing_of(&self, criterion: &Criterion, is_the_request: bool) -> CriterionResult {
        let mut claims = self.submission.claims.iter();
        let claim = claims.rfind(|claim| claim.criterion == criterion.text);
        let mut tests = Vec::new();
        let mut tied_by = claim.map(|claim| claim.by);
        let ground = if criterion.check.is_some() {
            tied_by = Some(Claimant::Intent);
            Ground::of_check(criterion, self.results)
        } else if let Some(claim) = claim {
            self.ground_of_claim(claim, &mut tests)
        } else if is_the_request {
            tests = self.proofs();
            tied_by = (!tests.is_empty()).then_some(Claimant::Verifier);
            self.ground_of_request(&tests)
        } else {
            Ground::Untied
        };
        CriterionResult {
            text: criterion.text.clone(),
            standing: ground.standing(),
            reason: report::criteria::reason(&ground),
            tests: self.places(&tests, claim),
            command: criterion
                .check
                .clone()
                .or(claim.and_then(|claim| claim.command.clone())),
            tied_by,
        }
    }

    fn ground_of_claim(&self, claim: &Claim, tests: &mut Vec<TestId>) -> Ground {
        if let Some(command) = &claim.command {
            return match self.seen.commands.get(command) {
                None => Ground::CommandNotRun,
                Some(trial) if !trial.passes => Ground::CommandFails,
                Some(trial) if trial.passes_when_broken => Ground::CommandIgnoresChange,
                Some(trial) if trial.passed_before => Ground::CommandKept,
                Some(_) => Ground::CommandNeedsChange,
            };
        }
        if claim.tests.is_empty() {
            return Ground::LeftToReviewer;
        }
        if self.results.iter().any(CheckResult::is_weakened) {
            return Ground::Weakened;
        }
        let all: ResultsByTest = self
            .suites
            .iter()
            .flat_map(|suite| suite.tests.iter())
            .map(|(id, status)| (id.clone(), status))
            .collect();
        for (name, named) in claim.tests.iter().zip(claimed_tests(claim, &all)) {
            if named.is_empty() && self.names_no_tests() {
                tests.clear();
                return Ground::TestsUnnamed;
            }
            let has_pass = named.iter().any(|id| all.get(id) == Some(Status::Passed));
            if !has_pass
                || named
                    .iter()
                    .any(|id| all.get(id).is_some_and(Status::is_failure))
            {
                tests.clear();
                return Ground::NoPassingTest(name.clone());
            }
            tests.extend(
                named
                    .into_iter()
                    .filter(|id| all.get(id) == Some(Status::Passed)),
            );
        }
        let proofs = self.proofs();
        tests.sort_by_key(|id| !proofs.contains(id));
        let first = &tests[0];
        if proofs.contains(first) {
            return self.ground_of_proof(first);
        }
        // A test that passes on the old code, be it under a new name, shows no change.
        if tests.iter().all(|id| {
            self.suites
                .iter()
                .any(|suite| suite.passed_before.contains(id))
        }) {
            return Ground::TestKept(first.to_string());
        }
        match tests.iter().find(|id| self.catchers.contains(id)) {
            Some(catcher) => Ground::CatchesMutant(catcher.to_string()),
            None => Ground::NoticesNothing(first.to_string()),
        }
    }

    /// Whether the exit status is all that is known of every check that runs tests.
    fn names_no_tests(&self) -> bool {
        !self.suites.is_empty() && self.suites.iter().all(|suite| !suite.has_names)
    }

    /// The request stands as proven by any proof. That nothing was seen to change does not keep it,
    /// since it may well have asked for a change.
    fn ground_of_request(&self, proofs: &[TestId]) -> Ground {
        if let Some(first) = proofs.first() {
            return self.ground_of_proof(first);
        }
        if self
            .results
            .iter()
            .any(|result| result.shows_a_fix() && result.by_test.exit_status_only)
        {
            return Ground::CommandNeedsChange;
        }
        let mut outdated = self
            .results
            .iter()
            .flat_map(|it| &it.by_test.changed_behaviour);
        let is_gone = |name: &&String| {
            let mut tests = self.suites.iter().flat_map(|suite| suite.tests.iter());
            tests.all(|(id, _)| id.to_string() != **name)
        };
        let mut only_lacked_a_name = self.suites.iter().flat_map(|suite| &suite.lacked_a_name);
        if let Some(test) = outdated.find(is_gone) {
            Ground::WentWithItsCode(test.clone())
        } else if let Some(test) = only_lacked_a_name.next() {
            Ground::NoticesNothing(test.to_string())
        } else if self.submission.sources.is_empty() {
            Ground::LeftToReviewer
        } else {
            Ground::NoTestNeedsChange
        }
    }

    fn ground_of_proof(&self, id: &TestId) -> Ground {
        if self
            .suites
            .iter()
            .any(|suite| suite.lacked_a_name.contains(id))
        {
            Ground::CatchesMutant(id.to_string())
        } else {
            Ground::FailsWithout(id.to_string())
        }
    }

    /// The tests that fail without the change, for more than a missing name.
    fn proofs(&self) -> Vec<TestId> {
        let mut proofs = Vec::new();
        for suite in self.suites.iter().filter(|suite| suite.has_names) {
            let real = suite
                .proofs
                .iter()
                .filter(|id| !suite.lacked_a_name.contains(id) || self.catchers.contains(id));
            proofs.extend(real.cloned());
        }
        proofs
    }

    /// Where the tests are. A claim that could not be checked keeps its names, for a later run.
    fn places(&self, tests: &[TestId], claim: Option<&Claim>) -> Vec<TestPlace> {
        if let Some(claim) = claim
            && tests.is_empty()
        {
            let named = claim.tests.iter().map(|name| TestPlace {
                name: name.clone(),
                ..TestPlace::default()
            });
            return named.take(MOST_TESTS).collect();
        }
        tests
            .iter()
            .take(MOST_TESTS)
            .map(|id| self.place_of(id))
            .collect()
    }

    fn place_of(&self, id: &TestId) -> TestPlace {
        let mut place = TestPlace {
            name: id.to_string(),
            ..TestPlace::default()
        };
        if let Some(test) = self.submission.diff().current(id) {
            place.path = test.file.path().into();
            place.line = test.lines.start + 1;
        } else if lang::is_file_of_tests(&id.group) {
            let tests = test_texts(&id.group, &self.submission.files.new_text(&id.group));
            let test = tests.iter().find(|test| test.title == id.title);
            place.path.clone_from(&id.group);
            place.line = test.map_or(0, |test| test.lines.start + 1);
        }
        place
    }
}
