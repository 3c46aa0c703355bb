//! Insights as text, with bars and sparklines.

use std::collections::BTreeMap;

use super::{Figures, Insights, Share};
use crate::record::{self, StopReason};
use crate::report::evidence::cost;
use crate::text::count;

/// The length of a full bar, in characters.
const BAR: usize = 24;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A line with a bar for a share of `what`.
fn share(title: &str, share: Share, what: &str) -> String {
    let Share { count, of, rate } = share;
    let Some(rate) = rate else {
        return format!("{title:22}no {what} yet\n");
    };
    let filled = (rate * BAR as f64).round() as usize;
    let bar = "█".repeat(filled) + &"░".repeat(BAR - filled);
    let percent = rate * 100.0;
    format!("{title:22}{bar} {percent:3.0}%  {count} of {of} {what}\n")
}

/// A bar for each count, scaled so that the highest is full.
fn bars<K>(title: &str, counts: &BTreeMap<K, usize>, label: impl Fn(&K) -> String) -> String {
    let Some(most) = counts.values().max() else {
        return String::new();
    };
    let mut text = format!("\n{title}:\n");
    for (key, count) in counts {
        // Rounding up keeps the rarest visible.
        let bar = "█".repeat((count * BAR).div_ceil(*most));
        text += &format!("  {:20}{bar} {count}\n", label(key));
    }
    text
}

/// A character for each value, scaled from zero to `top`. A period without a value is a dot.
fn sparkline(values: &[Option<f64>], top: f64) -> String {
    let highest = LEVELS.len() - 1;
    let characters = values.iter().map(|value| match value {
        Some(value) => LEVELS[((value / top * highest as f64).round() as usize).min(highest)],
        None => '·',
    });
    characters.collect()
}

fn verified_rate(figures: &Figures) -> Option<f64> {
    let reasons = &figures.stop_reasons;
    let verified = reasons.get(&StopReason::Verified).copied().unwrap_or(0);
    Share::new(verified, reasons.values().sum()).rate
}

impl Insights {
    /// The report as a terminal shows it.
    pub fn text(&self) -> String {
        let all = &self.all;
        let mut text = count(all.tasks, "task");
        if let Some(since) = self.since {
            text += &format!(" since {}", since.strftime("%F"));
        }
        text += "\n";
        if all.tasks == 0 {
            return text;
        }
        text += &format!("Cost: {}\n\n", cost(all.cost));
        text += &share("Intent corrected", all.intent_correction, "tasks");
        text += &share("Question asked", all.questions, "tasks");
        text += &share("Verification coverage", all.verification_coverage, "turns");
        text += &share("Criteria proven", all.criteria_proven, "criteria");
        text += &share("Criteria kept", all.criteria_kept, "criteria");
        text += &bars("Questions came at", &all.question_turns, |turn| {
            format!("turn {turn}")
        });
        text += &bars("Stop reasons", &all.stop_reasons, |reason| {
            record::word(reason)
        });
        text += &bars("Tiers", &all.tiers, ToString::to_string);
        text + &self.trends()
    }

    /// A sparkline for each figure, if there is more than one period.
    fn trends(&self) -> String {
        let [first, .., last] = &self.over_time[..] else {
            return String::new();
        };
        let period = record::word(self.period);
        let mut text = format!("\nBy {period}, from {} to {}:\n", first.start, last.start);
        text += &self.amount_trend("tasks", |it| it.tasks as f64);
        text += &self.rate_trend("verified", verified_rate);
        text += &self.rate_trend("intent corrected", |it| it.intent_correction.rate);
        text += &self.rate_trend("coverage", |it| it.verification_coverage.rate);
        text += &self.rate_trend("criteria proven", |it| it.criteria_proven.rate);
        text += &self.amount_trend("tokens", |it| it.cost.tokens() as f64);
        text + &self.amount_trend("seconds", |it| {
            it.cost.model_seconds + it.cost.check_seconds
        })
    }

    fn amount_trend(&self, title: &str, amount: fn(&Figures) -> f64) -> String {
        let values: Vec<_> = self
            .over_time
            .iter()
            .map(|period| (period.figures.tasks > 0).then(|| amount(&period.figures)))
            .collect();
        // The top is at least 1, so that a row of zeros is not divided by zero.
        let top = values.iter().flatten().copied().fold(1.0, f64::max);
        format!("  {title:20}{}  0 to {top:.0}\n", sparkline(&values, top))
    }

    fn rate_trend(&self, title: &str, rate: fn(&Figures) -> Option<f64>) -> String {
        let values: Vec<_> = self.over_time.iter().map(|it| rate(&it.figures)).collect();
        format!("  {title:20}{}  0 to 100%\n", sparkline(&values, 1.0))
    }
}
