//! One round: candidates are written, duplicates dropped and the others checked, until one passes.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Instant;

use super::admission::Candidate;
use super::screen::Start;
use super::turn::Turn;
use crate::agent::{Brief, Edit, NewTest, Previous};
use crate::error::{Error, Result};
use crate::git::Oid;
use crate::record::{self, Failure, StopReason};

/// How many working candidates may fail the invented tests before those are given up.
const DOUBTED: u32 = 3;

/// What the rounds of one turn share.
pub struct Search {
    pub start: Start,
    /// Each fails before the change.
    pub tests: Vec<NewTest>,
    /// The best of the rounds that have ended.
    pub best: Option<Candidate>,
    /// What the next round is told.
    pub feedback: Option<Previous>,
    /// The tree that a command goes on from.
    latest: Option<Oid>,
    seen: HashSet<String>,
}

#[derive(Default)]
pub struct Tally {
    pub candidates: u32,
    pub duplicates: u32,
    pub refused: u32,
    doubted: u32,
    pub best: Option<Candidate>,
    /// The first refusal.
    pub refusal: Option<Previous>,
}

/// Equal for edits that differ only in blank lines and comments.
fn essence(files: &[(String, Vec<u8>)]) -> String {
    let of_file = |(path, bytes): &(String, Vec<u8>)| {
        let is_code = crate::paths::program_language(path).is_some();
        let is_comment =
            |line: &str| is_code && ["# ", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
        let text = String::from_utf8_lossy(bytes);
        let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_comment(line));
        lines.collect::<Vec<_>>().join("\n")
    };
    files.iter().map(of_file).collect::<Vec<_>>().join("\0")
}

impl Search {
    pub fn new(start: Start, tests: Vec<NewTest>) -> Self {
        Self { start, tests, best: None, feedback: None, latest: None, seen: HashSet::new() }
    }

    /// `tally` keeps what was found, also when this fails.
    pub fn round(&mut self, turn: &mut Turn, tally: &mut Tally) -> Result<()> {
        match turn.options.with.clone() {
            Some(command) => self.with_command(turn, &command, tally),
            None => self.with_model(turn, tally),
        }
    }

    fn with_command(&mut self, turn: &mut Turn, command: &str, tally: &mut Tally) -> Result<()> {
        let problem = self.feedback.as_ref().map(|feedback| feedback.problem.as_str());
        let tree = turn.write_with(command, self.latest, problem)?;
        tally.candidates = 1;
        if turn.is_at_tip(tree)? || !self.seen.insert(tree.to_string()) {
            turn.workspace.events().info("  nothing new");
            tally.duplicates = 1;
        } else {
            self.latest = Some(tree);
            let attempt = turn.check(tree)?;
            tally.best = Some(Candidate { number: 1, ..turn.assess(attempt, 0)? });
        }
        Ok(())
    }

    /// Every candidate starts from the tip, so none builds on the damage of another.
    fn with_model(&mut self, turn: &mut Turn, tally: &mut Tally) -> Result<()> {
        let (intent, files) = (turn.intent.clone(), turn.bench.read(turn.subject.tip, &turn.intent.files)?);
        let (Start { failure, clues, .. }, previous) = (self.start.clone(), self.feedback.take());
        let brief = Brief {
            intent: &intent,
            files: &files,
            failure: &failure,
            clues: &clues,
            previous: previous.as_ref(),
            is_first_round: turn.rounds == 1,
            most: turn.subject.target.policy.limits.candidates,
        };
        let mut agent = turn.agent.take().ok_or_else(|| Error::input("no model is loaded"))?;
        let mut checking = std::time::Duration::ZERO;
        let written = agent.edit(&brief, &mut |edit| {
            let began = Instant::now();
            let is_enough = self.consider(turn, edit, tally)?;
            checking += began.elapsed();
            // A round's candidates together get the time of one check.
            Ok(if is_enough || checking > turn.bench.shell.limit {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        });
        turn.agent = Some(agent);
        written
    }

    /// Returns whether further candidates would be of no use.
    fn consider(
        &mut self,
        turn: &mut Turn,
        Edit { approach, replies, files }: Edit,
        tally: &mut Tally,
    ) -> Result<bool> {
        tally.candidates += 1;
        let (number, events) = (tally.candidates, turn.workspace.events());
        let files = match files {
            Ok(files) => files,
            Err(problem) => {
                events.info(format!("Candidate {number}: {problem}"));
                tally.refused += 1;
                tally.refusal.get_or_insert(Previous { replies, problem });
                return Ok(false);
            }
        };
        let tree = turn.bench.tree_with(turn.subject.tip, &files)?;
        if turn.is_at_tip(tree)? || !self.seen.insert(essence(&files)) {
            events.info(format!("Candidate {number}: nothing new"));
            tally.duplicates += 1;
            return Ok(false);
        }
        events.step(format!("Trying candidate {number}"));
        let mut candidate = turn.screen(tree)?;
        let mut is_enough =
            candidate.failure.as_ref().is_none_or(|(failure, _)| *failure == Failure::Environment);
        match &candidate.failure {
            Some((failure, _)) => events.info(format!("Candidate {number} fails: {}", record::word(failure))),
            None if self.tests.is_empty() => {}
            None => match self.with_invented_test(turn, tree)? {
                Some(tested) => candidate = tested,
                None => {
                    events.info(format!("Candidate {number} passes the checks, and fails the invented test"));
                    tally.doubted += 1;
                    is_enough = tally.doubted >= DOUBTED;
                }
            },
        }
        let candidate = Candidate { number, approach: Some(approach), replies, ..candidate };
        if candidate.beats(tally.best.as_ref(), false) {
            tally.best = Some(candidate);
        }
        Ok(is_enough)
    }

    /// The change together with the first invented test that it passes.
    fn with_invented_test(&self, turn: &mut Turn, tree: Oid) -> Result<Option<Candidate>> {
        for test in &self.tests {
            let Some(tested) = turn.bench.tree_with_test(tree, test)? else { continue };
            let candidate = turn.screen(tested)?;
            if candidate.attempt.stop_reason() == StopReason::Verified {
                return Ok(Some(Candidate {
                    invented: Some(format!("{}: {}", test.path, test.name)),
                    ..candidate
                }));
            }
        }
        Ok(None)
    }
}
