//! Runs the verified attempts against each other, and decides what follows from their differences.

use super::work::Written;
use super::{entry, is_for_all};
use crate::agent::Ruling;
use crate::error::Result;
use crate::finding::{Contrast, Divergence};
use crate::record::{AnswerChoice, ComparedPair, PairResult, Question, WriterComparison};
use crate::report::writers as wording;
use crate::task::run::TaskRun;
use crate::verify;

impl TaskRun<'_> {
    /// Compares the strongest attempt with each of the other verified ones, until there is a question
    /// to ask. One that contradicts the request gives its place to the one that showed that.
    pub(super) fn compare(
        &mut self,
        all: &[Written],
        comparison: &mut WriterComparison,
    ) -> Result<Option<Question>> {
        let verified = entry::verified(comparison);
        let verified: Vec<_> = verified.iter().map(|attempt| attempt.number).collect();
        let Some((&(mut leader), others)) = verified.split_first() else {
            return Ok(None);
        };
        for &other in others {
            // The first writer takes the most obvious reading, and the likeliest choice comes first.
            let numbers = [leader.min(other), leader.max(other)];
            let mut contrast = self.contrast(all, numbers)?;
            let ruling = self.ruling(numbers, &contrast.divergences)?;
            if let Some(open) = ruling.as_ref().and_then(|ruling| ruling.open) {
                // From here on, the first difference is the one that matters.
                contrast.divergences[..=open].rotate_right(1);
            }
            let pair = pair_of(numbers, &contrast, ruling.as_ref());
            let is_open = pair.result == PairResult::Open;
            if pair.ruled_out == Some(leader) {
                leader = other;
            }
            comparison.pairs.push(pair);
            if is_open && self.may_ask() {
                let divergence = &contrast.divergences[0];
                for (attempt, test) in numbers.into_iter().zip(divergence.tests.clone()) {
                    comparison.choices.push(AnswerChoice { attempt, test });
                }
                return Ok(Some(self.question(divergence, ruling)));
            }
        }
        Ok(None)
    }

    fn contrast(&mut self, all: &[Written], numbers: [usize; 2]) -> Result<Contrast> {
        let intent = &self.journal.intent;
        let [Some(first), Some(second)] = numbers.map(|number| all[number - 1].best(intent)) else {
            return Ok(Contrast::default());
        };
        let step = format!("Comparing attempts {} and {}", numbers[0], numbers[1]);
        self.workdir.events().info(step);
        let mut checks = first.assessment.facts.needed(None);
        for check in second.assessment.facts.needed(None) {
            if !checks.contains(&check) {
                checks.push(check);
            }
        }
        let trees = [first.draft.tree, second.draft.tree];
        verify::contrast(&mut self.workdir, trees, &checks)
    }

    /// What the model says of the differences. Without its word, they are for a person to decide.
    fn ruling(&mut self, numbers: [usize; 2], found: &[Divergence]) -> Result<Option<Ruling>> {
        let Some(agent) = &mut self.agent else {
            return Ok(None);
        };
        if found.is_empty() {
            return Ok(None);
        }
        match agent.rule_on(&self.journal.intent, numbers, found) {
            Err(error) if !is_for_all(&error) => {
                let notice = format!("the model could not judge the difference: {error}");
                self.workdir.events().notice(notice);
                Ok(None)
            }
            ruling => ruling,
        }
    }

    fn question(&self, divergence: &Divergence, ruling: Option<Ruling>) -> Question {
        let (text, gists) = match ruling {
            Some(ruling) => (ruling.question, ruling.answers),
            None => (None, [None, None]),
        };
        let choices = [0, 1].map(|side| wording::choice(divergence, side, gists[side].as_deref()));
        Question {
            turn_id: self.journal.intent.turn_id(),
            text: text.unwrap_or_else(|| wording::question(divergence)),
            choices: choices.into(),
            answer: None,
        }
    }
}

/// The record of one comparison.
fn pair_of(numbers: [usize; 2], contrast: &Contrast, ruling: Option<&Ruling>) -> ComparedPair {
    let has_compared = contrast.has_same_code || contrast.same_tests + contrast.same_calls > 0;
    let result = match ruling {
        _ if contrast.divergences.is_empty() && has_compared => PairResult::Agree,
        _ if contrast.divergences.is_empty() => PairResult::Unknown,
        None | Some(Ruling { open: Some(_), .. }) => PairResult::Open,
        Some(Ruling { wrong: Some(_), .. }) => PairResult::Settled,
        Some(_) => PairResult::Immaterial,
    };
    let divergences = contrast.divergences.iter();
    ComparedPair {
        attempts: numbers,
        result,
        same_tests: contrast.same_tests,
        same_calls: contrast.same_calls,
        skipped_tests: contrast.skipped_tests,
        differences: divergences
            .map(|divergence| wording::difference(divergence, numbers))
            .collect(),
        ruled_out: ruling.and_then(|ruling| ruling.wrong),
        ruling: ruling.and_then(|ruling| ruling.reason.clone()),
    }
}
