//! Plans a round's candidates. They differ in how they ask, and not only in their seed, since a
//! small model that sees wrong code mostly copies it.

use super::part::{Function, Part};
use crate::agent::request::Words;
use crate::config::Generation;
use crate::record::Approach;

/// A round's candidates come in batches of so many, each with every approach that applies.
const BATCH: usize = 12;
/// The bytes of code that a batch's candidates may come to. A long part gets fewer of them.
const BATCH_BYTES: usize = 4800;
/// The first batch has at least so many, since they cost little more than one.
pub const WAVE: usize = 4;
/// A longer function does too much that its documentation does not say.
const AFRESH_LINES: usize = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub approach: Approach,
    /// With [`Approach::Afresh`] and [`Approach::Line`], how many lines of the old code come first.
    pub kept: usize,
    pub draw: Draw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    Greedy,
    /// As the policy sets it.
    Sampled,
    /// Further from the likeliest, once that has been tried.
    Wide,
}

impl Draw {
    pub fn apply(self, settings: Generation) -> Generation {
        match self {
            Self::Greedy => Generation { do_sample: false, ..settings },
            Self::Sampled => settings,
            Self::Wide => Generation {
                temperature: settings.temperature * 1.15,
                top_p: 1.0 - (1.0 - settings.top_p) / 4.0,
                ..settings
            },
        }
    }
}

pub struct Round<'a> {
    pub parts: &'a [&'a Part],
    pub words: &'a Words,
    pub most: usize,
    pub is_first: bool,
    /// There is an attempt to repair.
    pub has_feedback: bool,
    pub may_sample: bool,
    /// The request and the failure, where a check fails and the model can continue given code.
    pub symptoms: Option<&'a str>,
}

/// The likeliest first. Those that share a prompt follow one another.
pub fn plans(round: &Round) -> Vec<Plan> {
    // Blind samples are worth most before there is a failure to learn from.
    let most = if round.is_first { round.most } else { (round.most / 3).max(BATCH).min(round.most) };
    let batches = (0..most.div_ceil(BATCH)).map(|n| round.batch(n, (most - n * BATCH).min(BATCH)));
    let mut seen = Vec::new();
    // Without sampling, one prompt has one reply.
    let is_new = |plan: &Plan| {
        let is_new = round.may_sample || !seen.contains(&(plan.approach, plan.kept));
        seen.push((plan.approach, plan.kept));
        is_new
    };
    batches.flatten().filter(is_new).collect()
}

fn plan(approach: Approach, draw: Draw) -> Plan {
    Plan { approach, kept: 0, draw }
}

impl Round<'_> {
    fn batch(&self, number: usize, most: usize) -> Vec<Plan> {
        let function = match self.parts {
            [one] if !self.words.changes_interface() => one.function.as_ref(),
            _ => None,
        };
        let whole = || self.parts.iter().map(|part| part.excerpt.text.len()).sum();
        let affordable = BATCH_BYTES / function.map_or_else(whole, |f| f.body.concat().len()).max(1);
        // Further samples of a long part are mostly copies of it.
        let count = if affordable > WAVE { affordable } else { WAVE * usize::from(number == 0) }.min(most);
        let is_stub = function.is_some_and(|f| f.is_stub());
        let in_place = match function {
            Some(f) if is_stub || !f.docstring.is_empty() => Approach::Body,
            _ => Approach::Rewrite,
        };
        let opens = self.is_first && number == 0;

        let mut plans = Vec::new();
        if number > 0 {
            plans.extend(vec![plan(in_place, Draw::Wide); count / 3]);
        } else if self.has_feedback {
            plans.push(plan(Approach::Repair, Draw::Greedy));
            plans.extend(vec![plan(Approach::Repair, Draw::Wide); (count / 3).max(2) - 1]);
        } else if opens {
            // Only a whole rewrite can keep a docstring true to a change of behaviour.
            let first = if is_stub || self.words.follows_docs() { in_place } else { Approach::Rewrite };
            plans.extend([
                plan(first, Draw::Greedy),
                plan(in_place, Draw::Sampled),
                plan(in_place, Draw::Wide),
            ]);
        }
        let opening = plans.len().min(count);
        let written = function.filter(|_| !is_stub);
        match written.filter(|f| f.is_documented && f.body.len() <= AFRESH_LINES && count > WAVE) {
            Some(function) => {
                plans.extend(opens.then_some(plan(Approach::Afresh, Draw::Greedy)));
                let sixths = [2, 0, 4, 0, 3, 0, 1, 0, 5, 0].into_iter().cycle();
                let afresh = |sixths: usize| Plan {
                    kept: function.body.len() * sixths / 6,
                    ..plan(Approach::Afresh, Draw::Wide)
                };
                plans.extend(sixths.skip(7 * (number + usize::from(!self.is_first))).map(afresh).take(count));
            }
            None => plans.extend(vec![plan(in_place, Draw::Wide); count]),
        }
        plans.truncate(count);
        // A line costs a tenth of a function, so these come on top.
        let lines = written.map(|function| self.lines(function, number, most * 2 / 3));
        plans.splice(opening..opening, lines.into_iter().flatten());
        plans
    }

    /// Each batch goes on down the list of suspects, and then samples them again from its top.
    fn lines(&self, function: &Function, batch: usize, most: usize) -> Vec<Plan> {
        let suspects = self.symptoms.map(|symptoms| function.suspects(symptoms)).unwrap_or_default();
        let line = |(turn, &kept): (usize, &usize)| {
            let draw = if self.is_first && turn < suspects.len() { Draw::Greedy } else { Draw::Wide };
            Plan { kept, ..plan(Approach::Line, draw) }
        };
        let most = if batch == 0 { most.min(suspects.len()) } else { most };
        let turns = suspects.iter().cycle().enumerate().skip(batch * BATCH * 2 / 3);
        let mut plans: Vec<_> = turns.take(most).map(line).collect();
        plans.sort_by_key(|plan| plan.kept);
        plans
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::scope::File;

    /// The first and a later round's plans for a documented function with so many lines.
    fn planned(lines: usize, most: usize) -> [Vec<Plan>; 2] {
        let body: String = (0..lines).map(|n| format!("    total = total + weigh(items, {n})\n")).collect();
        let (source, words) = (format!("def f(items):\n    '''Sums.'''\n{body}"), Words::new("fix f", &[]));
        let part = Part::new("m.py", &File::new("m.py", &source, &words), 0..lines + 2);
        [true, false].map(|is_first| {
            let (parts, symptoms) = (&[&part], Some("fix f"));
            plans(&Round {
                parts,
                words: &words,
                most,
                is_first,
                has_feedback: !is_first,
                may_sample: true,
                symptoms,
            })
        })
    }

    fn whole(plans: &[Plan]) -> usize {
        plans.iter().filter(|plan| plan.approach != Approach::Line).count()
    }

    #[test]
    fn a_higher_limit_adds_candidates_after_the_same_first_ones_and_mostly_to_the_first_round() {
        let ([few, _], [many, later]) = (planned(5, 12), planned(5, 36));
        assert_eq!([whole(&few), whole(&many), whole(&later)], [12, 36, 12]);
        assert_eq!(many[..few.len()], few);
        assert!(many[few.len()..].iter().all(|plan| plan.draw == Draw::Wide));
        assert_eq!(planned(5, 2).map(|plans| whole(&plans)), [2, 2]);
    }

    #[test]
    fn a_long_function_gets_further_lines_and_no_further_rewrites() {
        let [first, _] = planned(40, 36);
        let lines = first.iter().filter(|plan| plan.approach == Approach::Line).map(|plan| plan.kept);
        assert_eq!((whole(&first), lines.collect::<std::collections::HashSet<_>>().len()), (WAVE, 24));
    }
}
