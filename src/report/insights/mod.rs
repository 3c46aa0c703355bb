//! What many tasks' records add up to. `docs/history.md` defines each figure.

mod chart;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::record::{Cost, Digest, Standing, State, StopReason, Tier};

/// The most periods that are shown, which is as many as a narrow terminal can draw.
const MOST_PERIODS: usize = 48;

/// What `insights` reports.
#[derive(Serialize)]
pub struct Insights {
    since: Option<Timestamp>,
    #[serde(flatten)]
    all: Figures,
    period: Period,
    /// The figures of each period, oldest first. A period without tasks is there too.
    over_time: Vec<PeriodFigures>,
}

/// The figures of the tasks that began in one period.
#[derive(Serialize)]
struct PeriodFigures {
    start: Date,
    #[serde(flatten)]
    figures: Figures,
}

/// What some tasks add up to.
#[derive(Serialize)]
struct Figures {
    tasks: usize,
    intent_correction: Share,
    corrected_before_code: usize,
    revised_after_code: usize,
    questions: Share,
    question_turns: BTreeMap<u32, usize>,
    verification_coverage: Share,
    criteria_proven: Share,
    criteria_kept: Share,
    states: BTreeMap<State, usize>,
    stop_reasons: BTreeMap<StopReason, usize>,
    tiers: BTreeMap<Tier, usize>,
    cost: Cost,
}

/// So many out of so many.
#[derive(Clone, Copy, Serialize)]
struct Share {
    count: usize,
    of: usize,
    /// The fraction, which is `None` where there is nothing to count.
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
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

/// The share of the tasks' criteria that have this standing.
fn share_of_criteria(tasks: &[&Digest], wanted: Standing) -> Share {
    let all = tasks.iter().flat_map(|task| &task.standings);
    let matching = all.clone().filter(|&&standing| standing == wanted);
    Share::new(matching.count(), all.count())
}

impl Figures {
    fn new(tasks: &[&Digest]) -> Self {
        // A record that `verify` made of a branch had no intent that anyone could correct.
        let stated: Vec<_> = tasks.iter().filter(|task| task.was_stated).collect();
        let misread = stated
            .iter()
            .filter(|it| it.was_corrected || it.was_revised);
        let question_turns = tally(stated.iter().filter_map(|task| task.question_turn));
        Self {
            tasks: tasks.len(),
            intent_correction: Share::new(misread.count(), stated.len()),
            corrected_before_code: stated.iter().filter(|task| task.was_corrected).count(),
            revised_after_code: stated.iter().filter(|task| task.was_revised).count(),
            questions: Share::new(question_turns.values().sum(), stated.len()),
            question_turns,
            verification_coverage: Share::new(
                tasks.iter().map(|task| task.verified_turns).sum(),
                tasks.iter().map(|task| task.evidenced_turns).sum(),
            ),
            criteria_proven: share_of_criteria(tasks, Standing::Proven),
            criteria_kept: share_of_criteria(tasks, Standing::Kept),
            states: tally(tasks.iter().map(|task| task.state)),
            stop_reasons: tally(tasks.iter().filter_map(|task| task.stop_reason)),
            tiers: tally(tasks.iter().map(|task| task.tier)),
            cost: tasks.iter().map(|task| task.cost).sum(),
        }
    }
}

/// The length of time by which tasks are grouped.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    fn shortest_that_fits(first: Date, last: Date) -> Self {
        [Self::Day, Self::Week, Self::Month]
            .into_iter()
            .find(|period| period.starts(first, last).nth(MOST_PERIODS).is_none())
            .unwrap_or(Self::Year)
    }

    /// The first day of the period that `date` is in.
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

    /// The first day of each period from that of `first` to that of `last`.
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

/// The day on which a task began, in UTC.
fn first_day(task: &Digest) -> Option<Date> {
    Some(TimeZone::UTC.to_datetime(task.created_at?).date())
}

impl Insights {
    /// Adds up `tasks`. Each belongs to the period in which it began.
    pub fn new(tasks: &[Digest], since: Option<Timestamp>) -> Self {
        let days: BTreeSet<Date> = tasks.iter().filter_map(first_day).collect();
        let mut period = Period::Day;
        let mut groups = BTreeMap::<Date, Vec<&Digest>>::new();
        if let Some((&first, &last)) = days.first().zip(days.last()) {
            period = Period::shortest_that_fits(first, last);
            groups.extend(period.starts(first, last).map(|start| (start, Vec::new())));
        }
        for task in tasks {
            if let Some(day) = first_day(task) {
                groups.entry(period.start(day)).or_default().push(task);
            }
        }
        let over_time = groups.into_iter().map(|(start, tasks)| PeriodFigures {
            start,
            figures: Figures::new(&tasks),
        });
        Self {
            since,
            all: Figures::new(&tasks.iter().collect::<Vec<_>>()),
            period,
            over_time: over_time.collect(),
        }
    }
}

/// Reads a time with its offset, a date, or how long before `now`.
pub fn since(text: &str, now: Timestamp) -> Result<Timestamp> {
    let parsed = text.parse().ok();
    let time = parsed
        .or_else(|| date_in_utc(text))
        .or_else(|| ago(text, now));
    time.ok_or_else(|| {
        Error::input(format!("`{text}` is neither a date nor a length of time"))
            .hint("write it as 2026-03-01, 30d or \"2 weeks ago\"")
    })
}

fn date_in_utc(text: &str) -> Option<Timestamp> {
    let time: DateTime = text.parse().ok()?;
    Some(time.to_zoned(TimeZone::UTC).ok()?.timestamp())
}

fn ago(text: &str, now: Timestamp) -> Option<Timestamp> {
    // Git also writes "2.weeks.ago".
    let from_git = text.replace('.', " ").replace("yesterday", "1d");
    let span: Span = text.parse().or_else(|_| from_git.parse()).ok()?;
    // "2 weeks ago" parses as a negative span and "30d" as a positive one, and both mean the past.
    let then = now.to_zoned(TimeZone::UTC).checked_sub(span.abs()).ok()?;
    Some(then.timestamp())
}
