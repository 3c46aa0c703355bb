//! What the checks say before an edit, and a quick look at each candidate.

use super::admission::{Candidate, is_mendable};
use super::bench::Verifier;
use super::conclusion::Attempt;
use super::turn::Turn;
use crate::agent::{FileRanking, NewTest};
use crate::checks::{self, Run};
use crate::error::Result;
use crate::git::Oid;
use crate::record::{Check, CheckKind, Failure, Intent, Outcome};
use crate::text;

/// A check that takes longer is not run on a candidate that has already failed another.
const QUICK_SECONDS: f64 = 2.0;

/// How things stand before the edit.
#[derive(Clone, Default)]
pub struct Start {
    /// The useful lines of the first check that fails.
    pub failure: String,
    /// All that the failing checks say.
    pub clues: String,
    /// The project has tests, and none of them asks for this change.
    lacks_test: bool,
}

/// An example is named by its words, and not by its command.
fn describe(intent: &Intent, check: &Check, run: &Run) -> String {
    let lines = match run.outcome {
        Outcome::TimedOut => "it does not finish".into(),
        _ => checks::useful_lines(&run.output),
    };
    match intent.example(check) {
        Some(example) => format!("{}, but:\n{}", example.text, lines.replace("AssertionError: it ", "it ")),
        None => format!("`{}` fails:\n{lines}", text::one_line(&check.command)),
    }
}

impl Verifier<'_> {
    /// Runs `checks` at `tip`, examples first, since their failure says the most in the fewest words.
    pub fn start(&mut self, tip: Oid, intent: &Intent, mut checks: Vec<Check>) -> Result<Start> {
        checks.sort_by_key(|check| intent.example(check).is_none());
        let (mut start, mut tests) = (Start::default(), Vec::new());
        for check in &checks {
            self.before(check)?;
            let run = self.after(tip, check)?;
            tests.extend((check.name == CheckKind::Test).then_some(run.outcome));
            if run.outcome.is_failure() && check.name.is_about_the_task() {
                if start.failure.is_empty() {
                    start.failure = format!("At present {}", describe(intent, check, &run));
                }
                start.clues += &format!("{}\n", checks::strip_noise(&run.output));
            }
        }
        Ok(Start { lacks_test: tests == [Outcome::Passed], ..start })
    }

    /// `None` where the test cannot be placed.
    pub fn tree_with_test(&mut self, tree: Oid, test: &NewTest) -> Result<Option<Oid>> {
        let file = self
            .read(tree, std::slice::from_ref(&test.path))?
            .pop()
            .and_then(|(_, file)| test.add_to(&file?));
        file.map(|file| self.tree_with(tree, &[(test.path.clone(), file)])).transpose()
    }
}

impl Turn<'_> {
    /// Has the model write tests, and keeps those that fail before the change.
    pub fn invent_tests(&mut self, start: &Start) -> Result<Vec<NewTest>> {
        let (tip, intent) = (self.subject.tip, &self.intent);
        let check = self.subject.target.checks.iter().find(|check| check.name == CheckKind::Test);
        let wanted = start.lacks_test && self.options.model_writes();
        let (Some(agent), Some(check), true) = (&mut self.agent, check, wanted) else {
            return Ok(Vec::new());
        };
        let survey =
            FileRanking::new(&self.workspace.repo, tip, &intent.request, &intent.notes(), &start.clues)?;
        let mut failing = Vec::new();
        for test in agent.invent_tests(&survey, intent)? {
            let Some(tree) = self.bench.tree_with_test(tip, &test)? else { continue };
            if self.bench.run(tree, check, "Running the new test, which should fail")?.failed_in_tests() {
                failing.push(test);
            }
        }
        Ok(failing)
    }

    /// Runs the quickest checks first, and leaves out the slow ones once one has failed.
    pub fn screen(&mut self, tree: Oid) -> Result<Candidate> {
        let mut attempt = self.unchecked(tree)?;
        let mut timed = Vec::new();
        for check in self.facts(tree)?.needed(Some(&self.intent)) {
            timed.push((self.intent.example(&check).is_none(), self.bench.before(&check)?.seconds, check));
        }
        timed.sort_by_key(|(is_other, seconds, _)| (*seconds > QUICK_SECONDS, *is_other));
        let mut skipped = 0;
        for (_, seconds, check) in timed {
            let mut failed = attempt.results.iter().filter(|result| is_mendable(result));
            if failed.any(|result| seconds > QUICK_SECONDS || result.after == Outcome::TimedOut) {
                skipped += 1;
            } else {
                attempt.results.extend(self.bench.compare(tree, &[check])?);
            }
        }
        if !attempt.results.iter().any(is_mendable) {
            attempt = self.check(tree)?;
        }
        self.assess(attempt, skipped)
    }

    pub fn assess(&mut self, attempt: Attempt, skipped: usize) -> Result<Candidate> {
        let mut failures = Vec::new();
        for result in attempt.results.iter().filter(|result| is_mendable(result)) {
            let (before, after) =
                (self.bench.before(&result.check)?, self.bench.after(attempt.tree, &result.check)?);
            let failure = checks::classify(result.check.name, after.outcome, &after.output, &before.output);
            failures.push((failure, describe(&self.intent, &result.check, &after)));
        }
        let failed = attempt.results.iter().filter(|result| result.has_failed());
        Ok(Candidate {
            failed_checks: failed.filter(|result| self.intent.example(&result.check).is_none()).count(),
            failure: failures.into_iter().rev().max_by_key(|(failure, _): &(Failure, _)| *failure),
            attempt,
            skipped,
            number: 0,
            approach: None,
            replies: Vec::new(),
            invented: None,
        })
    }
}
