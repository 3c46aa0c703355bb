//! What many tasks' records add up to. `docs/history.md` defines each figure.

mod chart;

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::record::{Cost, Digest, State, StopReason, Tier};

/// As many as a narrow terminal can draw.
const MOST_PERIODS: usize = 48;

#[derive(Serialize)]
pub struct Insights {
    since: Option<Timestamp>,
    #[serde(flatten)]
    all: Figures,
    period: Period,
    /// Oldest first. A period without tasks is there too.
    over_time: Vec<Dated>,
}

#[derive(Serialize)]
struct Dated {
    start: Date,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Figures {
    tasks: usize,
    intent_correction: Share,
    corrected_before_code: usize,
    revised_after_code: usize,
    questions: Share,
    question_turns: BTreeMap<u32, usize>,
    verification_coverage: Share,
    states: BTreeMap<State, usize>,
    stop_reasons: BTreeMap<StopReason, usize>,
    tiers: BTreeMap<Tier, usize>,
    cost: Cost,
}

#[derive(Clone, Copy, Serialize)]
struct Share {
    count: usize,
    of: usize,
    /// `None` where there is nothing to count.
    rate: Option<f64>,
}

impl Share {
    fn new(count: usize, of: usize) -> Self {
        Self {
            count,
            of,
            rate: (of > 0).then(|| count as f64 / of as f64),
        }
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

impl Figures {
    fn new(tasks: &[&Digest]) -> Self {
        let stated = || tasks.iter().filter(|task| task.was_stated);
        let count = |test: fn(&Digest) -> bool| stated().filter(|task| test(task)).count();
        let sum = |part: fn(&Digest) -> usize| tasks.iter().map(|task| part(task)).sum();
        Self {
            tasks: tasks.len(),
            intent_correction: Share::new(
                count(|task| task.was_corrected || task.was_revised),
                stated().count(),
            ),
            corrected_before_code: count(|task| task.was_corrected),
            revised_after_code: count(|task| task.was_revised),
            questions: Share::new(count(|task| task.question_turn.is_some()), stated().count()),
            question_turns: tally(stated().filter_map(|task| task.question_turn)),
            verification_coverage: Share::new(
                sum(|task| task.verified_turns),
                sum(|task| task.evidenced_turns),
            ),
            states: tally(tasks.iter().map(|task| task.state)),
            stop_reasons: tally(tasks.iter().filter_map(|task| task.stop_reason)),
            tiers: tally(tasks.iter().map(|task| task.tier)),
            cost: tasks.iter().map(|task| task.cost).sum(),
        }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    fn start(self, date: Date) -> Date {
        match self {
            Self::Day => date,
            Self::Week => {
                date.saturating_sub(i64::from(date.weekday().to_monday_zero_offset()).days())
            }
            Self::Month => date.first_of_month(),
            Self::Year => date.first_of_year(),
        }
    }

    fn starts(self, first: Date, last: Date) -> impl Iterator<Item = Date> {
        let step = match self {
            Self::Day => 1.day(),
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Year => 1.year(),
        };
        self.start(first)
            .series(step)
            .take_while(move |start| *start <= last)
    }
}

impl Insights {
    /// A task belongs to the period in which it began, in UTC.
    pub fn new(tasks: &[Digest], since: Option<Timestamp>) -> Self {
        let day = |task: &Digest| Some(TimeZone::UTC.to_datetime(task.created_at?).date());
        let days = || tasks.iter().filter_map(day);
        let span = days().min().zip(days().max());
        let starts = |period: Period| {
            span.into_iter()
                .flat_map(move |(first, last)| period.starts(first, last))
        };
        let fits = |period: &Period| starts(*period).nth(MOST_PERIODS).is_none();
        let period = [Period::Day, Period::Week, Period::Month]
            .into_iter()
            .find(fits)
            .unwrap_or(Period::Year);
        let mut groups: BTreeMap<_, _> = starts(period).map(|start| (start, Vec::new())).collect();
        for (day, task) in tasks.iter().filter_map(|task| Some((day(task)?, task))) {
            groups.entry(period.start(day)).or_default().push(task);
        }
        let dated = |(start, tasks): (Date, Vec<&Digest>)| Dated {
            start,
            figures: Figures::new(&tasks),
        };
        let all = Figures::new(&tasks.iter().collect::<Vec<_>>());
        Self {
            since,
            all,
            period,
            over_time: groups.into_iter().map(dated).collect(),
        }
    }
}

/// Reads a date, a time with its offset, or how long before `now`.
pub fn since(text: &str, now: Timestamp) -> Result<Timestamp> {
    let date = || {
        Some(
            text.parse::<jiff::civil::DateTime>()
                .ok()?
                .to_zoned(TimeZone::UTC)
                .ok()?
                .timestamp(),
        )
    };
    // Git also writes "2.weeks.ago".
    let span = || {
        text.parse()
            .or_else(|_| {
                text.replace('.', " ")
                    .replace("yesterday", "1d")
                    .parse::<Span>()
            })
            .ok()
    };
    let ago = || {
        Some(
            now.to_zoned(TimeZone::UTC)
                .checked_sub(span()?.abs())
                .ok()?
                .timestamp(),
        )
    };
    text.parse().ok().or_else(date).or_else(ago).ok_or_else(|| {
        Error::input(format!("`{text}` is neither a date nor a length of time"))
            .hint("write it as 2026-03-01, 30d or \"2 weeks ago\"")
    })
}
