//! Insights as text, with bars and sparklines.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Figures, Insights, Share};
use crate::record::{self, StopReason};
use crate::report::cost;
use crate::text::count;

const BAR: usize = 24;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

fn share(title: &str, Share { count, of, rate }: Share, what: &str) -> String {
    let Some(rate) = rate else {
        return format!("{title:22}no {what} yet\n");
    };
    let filled = (rate * BAR as f64).round() as usize;
    let bar = "█".repeat(filled) + &"░".repeat(BAR - filled);
    format!(
        "{title:22}{bar} {:3.0}%  {count} of {of} {what}\n",
        rate * 100.0
    )
}

fn bars<K>(title: &str, counts: &BTreeMap<K, usize>, label: impl Fn(&K) -> String) -> String {
    let Some(most) = counts.values().max() else {
        return String::new();
    };
    let line = |(key, count): (&K, &usize)| {
        format!(
            "  {:20}{} {count}\n",
            label(key),
            "█".repeat((count * BAR).div_ceil(*most))
        )
    };
    format!(
        "\n{title}:\n{}",
        counts.iter().map(line).collect::<String>()
    )
}

/// From zero to `top`. A period without a value is a dot.
fn sparkline(values: &[Option<f64>], top: f64) -> String {
    let level = |value: f64| LEVELS[((value / top * 7.0).round() as usize).min(7)];
    values
        .iter()
        .map(|value| value.map_or('·', level))
        .collect()
}

impl Insights {
    pub fn text(&self) -> String {
        let all = &self.all;
        let since = self
            .since
            .map(|since| format!(" since {}", since.strftime("%F")))
            .unwrap_or_default();
        let mut text = format!("{}{since}\n", count(all.tasks, "task"));
        if all.tasks == 0 {
            return text;
        }
        let _ = writeln!(text, "Cost: {}\n", cost(all.cost));
        text += &share("Intent corrected", all.intent_correction, "tasks");
        text += &share("Question asked", all.questions, "tasks");
        text += &share("Verification coverage", all.verification_coverage, "turns");
        text += &bars("Questions came at", &all.question_turns, |turn| {
            format!("turn {turn}")
        });
        text += &bars("Stop reasons", &all.stop_reasons, |reason| {
            record::word(reason)
        });
        text += &bars("Tiers", &all.tiers, ToString::to_string);
        text + &self.trends()
    }

    fn trends(&self) -> String {
        let [first, .., last] = &self.over_time[..] else {
            return String::new();
        };
        let mut text = format!(
            "\nBy {}, from {} to {}:\n",
            record::word(self.period),
            first.start,
            last.start
        );
        let mut line = |title: &str, is_rate: bool, value: fn(&Figures) -> Option<f64>| {
            let values: Vec<_> = self
                .over_time
                .iter()
                .map(|dated| value(&dated.figures))
                .collect();
            let top = values.iter().flatten().copied().fold(1.0, f64::max);
            let scale = if is_rate {
                "100%".into()
            } else {
                format!("{top:.0}")
            };
            let _ = writeln!(
                text,
                "  {title:20}{}  0 to {scale}",
                sparkline(&values, top)
            );
        };
        line("tasks", false, |f| (f.tasks > 0).then_some(f.tasks as f64));
        line("verified", true, |f| {
            Share::new(
                f.stop_reasons
                    .get(&StopReason::Verified)
                    .copied()
                    .unwrap_or(0),
                f.stop_reasons.values().sum(),
            )
            .rate
        });
        line("intent corrected", true, |f| f.intent_correction.rate);
        line("coverage", true, |f| f.verification_coverage.rate);
        line("tokens", false, |f| {
            (f.tasks > 0).then_some(f.cost.tokens() as f64)
        });
        line("seconds", false, |f| {
            (f.tasks > 0).then_some(f.cost.model_seconds + f.cost.check_seconds)
        });
        text
    }
}
