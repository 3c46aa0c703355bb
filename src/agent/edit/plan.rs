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
    /// With [`Approach::Afresh`], how many lines of the old code stay.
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
}

/// The likeliest first. Those that share a prompt follow one another.
pub fn plans(Round { parts, words, most, is_first, has_feedback, may_sample }: Round) -> Vec<Plan> {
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
    if !may_sample {
        plans.dedup_by_key(|plan| (plan.approach, plan.kept));
    }
    plans
}
