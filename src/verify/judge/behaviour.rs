//! Compares what the changed functions gave for the same arguments, before and after.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::Difference;
use crate::record::{Behaviour, Outcome};
use crate::report;
use crate::runner::Call;
use crate::verify::observations::{Observations, RunKind, Scenario};
use crate::verify::trials::{CallWatch, Trials};
use crate::workdir::CheckRun;

/// How many differences are recorded for one function.
const MOST_EXAMPLES: usize = 2;

/// One function's calls that both versions had.
pub struct ComparedFunction {
    pub path: String,
    pub name: String,
    /// Its first edited line, from 0.
    pub line: usize,
    /// How many calls gave the same result.
    pub same: usize,
    /// The shortest come first.
    pub differences: Vec<Difference>,
}

/// The calls of each function with each input.
type CallsByInput<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a Call>>;

/// The calls whose input had one result only. Any other depends on more than its input.
fn steady<'a>(calls: impl IntoIterator<Item = &'a Call>) -> CallsByInput<'a> {
    let mut by_input = CallsByInput::new();
    for call in calls {
        let key = (call.function.as_str(), call.input.as_str());
        by_input.entry(key).or_default().push(call);
    }
    by_input.retain(|_, calls| calls.iter().all(|call| is_alike(call, calls[0])));
    by_input
}

fn is_alike(one: &Call, other: &Call) -> bool {
    one.output == other.output && one.has_raised == other.has_raised
}

/// Whether some input gave another result after the change.
pub fn any_differ(before: &[Call], after: &[Call]) -> bool {
    let before = steady(before);
    steady(after)
        .iter()
        .any(|(key, new)| before.get(key).is_some_and(|old| !is_alike(old[0], new[0])))
}

pub fn compare(trials: &Trials, seen: &Observations) -> Vec<ComparedFunction> {
    let mut functions = BTreeMap::new();
    for watch in &trials.watches {
        compare_in(watch, seen, &mut functions);
    }
    let mut functions: Vec<_> = functions.into_values().collect();
    for function in &mut functions {
        let differences = &mut function.differences;
        differences.sort_by_key(|it| it.before.arguments.len() + it.before.result.len());
    }
    functions
}

fn compare_in<'a>(
    watch: &'a CallWatch,
    seen: &Observations,
    functions: &mut BTreeMap<&'a str, ComparedFunction>,
) {
    let check = watch.stage.check;
    let (Some(before), Some(after)) = (
        seen.run(check, watch.old_side, RunKind::Calls),
        seen.run(check, watch.new_side, RunKind::Calls),
    ) else {
        return;
    };
    let repeat = seen.run(check, watch.new_side, RunKind::RepeatOfCalls);
    let repeated = repeat.map_or(&[][..], |run| &run.report.calls);
    let seen_twice: BTreeSet<_> = repeated
        .iter()
        .map(|call| (&call.function, &call.input))
        .collect();
    // The tests that tell the two versions apart fail on the one that they were not written for.
    let other_side = if watch.new_side == Scenario::Change {
        before
    } else {
        after
    };

    let old_calls = steady(&before.report.calls);
    for (key, new) in steady(after.report.calls.iter().chain(repeated)) {
        let (Some(old), Some((label, &line))) =
            (old_calls.get(&key), watch.functions.get_key_value(key.0))
        else {
            continue;
        };
        let (path, name) = label.rsplit_once("::").unwrap_or_default();
        let function = functions.entry(label).or_insert_with(|| ComparedFunction {
            path: path.into(),
            name: name.into(),
            line,
            same: 0,
            differences: Vec::new(),
        });
        if is_alike(old[0], new[0]) {
            function.same += 1;
        } else if seen_twice.contains(&(&new[0].function, &new[0].input)) {
            function.differences.push(Difference {
                function: name.into(),
                before: old[0].clone(),
                after: new[0].clone(),
                is_asserted: old
                    .iter()
                    .chain(&new)
                    .any(|call| has_failed(other_side, call)),
            });
        }
    }
}

/// Whether the test that made a call has failed in `run`. Where that test is not known, any will do.
fn has_failed(run: &CheckRun, call: &Call) -> bool {
    if run.report.tests.is_empty() {
        return run.outcome != Outcome::Passed;
    }
    run.report.tests.failures().any(|id| {
        (call.group.is_empty() || call.group == id.group)
            && (call.title.is_empty() || id.title.is_empty() || id.name.ends_with(&call.title))
    })
}

/// The comparison as it is recorded.
pub fn summarise(functions: &[ComparedFunction]) -> Vec<Behaviour> {
    let mut all = Vec::new();
    for function in functions {
        let shown = function.differences.iter().take(MOST_EXAMPLES);
        if function.same > 0 || !function.differences.is_empty() {
            all.push(Behaviour {
                path: function.path.clone(),
                function: function.name.clone(),
                same: function.same,
                different: function.differences.len(),
                examples: shown.map(report::doubts::difference).collect(),
            });
        }
    }
    all
}
