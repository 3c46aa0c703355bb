//! Plans a round's candidates. They differ in how they ask, and not only in their seed, since a
//! small model that sees wrong code mostly copies it.

use super::part::Part;
use crate::agent::request::Words;
use crate::config::Generation;
use crate::record::Approach;

/// The bytes of code that a round's candidates may come to. A long part gets fewer of them.
const ROUND_BYTES: usize = 4800;
/// A round has at least so many, since they cost little more than one.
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
pub fn plans(Round { parts, words, most, is_first, has_feedback, may_sample, symptoms }: Round) -> Vec<Plan> {
    let function = match parts {
        [one] if !words.changes_interface() => one.function.as_ref(),
        _ => None,
    };
    let size =
        function.map_or(parts.iter().map(|part| part.excerpt.text.len()).sum(), |f| f.body.concat().len());
    let count = (ROUND_BYTES / size.max(1)).max(WAVE).min(most);
    let is_stub = function.is_some_and(|f| f.is_stub());
    let in_place = match function {
        Some(f) if is_stub || !f.docstring.is_empty() => Approach::Body,
        _ => Approach::Rewrite,
    };
    let plan = |approach, draw| Plan { approach, kept: 0, draw };

    let mut plans = Vec::new();
    if has_feedback {
        plans.push(plan(Approach::Repair, Draw::Greedy));
        plans.extend(vec![plan(Approach::Repair, Draw::Wide); (count / 3).max(2) - 1]);
    } else if is_first {
        // Only a whole rewrite can keep a docstring true to a change of behaviour.
        plans.push(plan(
            if is_stub || words.follows_docs() { in_place } else { Approach::Rewrite },
            Draw::Greedy,
        ));
        plans.extend([plan(in_place, Draw::Sampled), plan(in_place, Draw::Wide)]);
    }
    let opening = plans.len().min(count);
    match function.filter(|f| !is_stub && f.is_documented && f.body.len() <= AFRESH_LINES && count > WAVE) {
        Some(function) => {
            plans.extend(is_first.then_some(plan(Approach::Afresh, Draw::Greedy)));
            let sixths =
                [2, 0, 4, 0, 3, 0, 1, 0, 5, 0].into_iter().cycle().skip(if is_first { 0 } else { 7 });
            let afresh = |sixths: usize| Plan {
                kept: function.body.len() * sixths / 6,
                ..plan(Approach::Afresh, Draw::Wide)
            };
            plans.extend(sixths.map(afresh).take(count));
        }
        None => plans.extend(vec![plan(in_place, Draw::Wide); count]),
    }
    plans.truncate(count);
    // A line costs a tenth of a function, so these come on top.
    if let Some((function, symptoms)) = function.filter(|_| !is_stub).zip(symptoms) {
        let draw = if is_first { Draw::Greedy } else { Draw::Wide };
        let lines = function.suspects(symptoms, most * 2 / 3).into_iter();
        plans.splice(opening..opening, lines.map(|kept| Plan { kept, ..plan(Approach::Line, draw) }));
    }
    if !may_sample {
        plans.dedup_by_key(|plan| (plan.approach, plan.kept));
    }
    plans
}
