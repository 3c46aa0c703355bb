//! Plans the runs that ask whether the tests would notice wrong code, and what the change does.
//!
//! They stop when their time is spent. What was not tried by then counts for nothing.

use std::time::Duration;

use super::{Planned, need};
use crate::lang;
use crate::verify::judge::{self, MutantFate};
use crate::verify::observations::{Observations, RunId, RunKind, Scenario, Step};
use crate::verify::trials::{Aim, CallWatch, Mutant, Stage, Trials};

/// Runs that do not depend on each other's results.
pub struct Batch {
    pub steps: Vec<Step>,
    /// How long they should take, one after the other.
    pub seconds: f64,
    /// How long they may take together.
    pub allowed: f64,
}

/// The first run of each mutant of the change, which are all needed as long as there is time.
pub fn first_runs(trials: &Trials) -> Batch {
    let mut batch = Batch {
        steps: Vec::new(),
        seconds: 0.0,
        allowed: seconds_for_mutants_of_change(trials),
    };
    for (index, mutant) in trials.mutants.iter().enumerate() {
        // Compiled code would have to be built anew wherever else it ran.
        let needs_build = lang::of(&mutant.path).is_none_or(|language| language.is_compiled());
        if let Some(stage) = mutant.stages.first()
            && mutant.aim == Aim::Change
            && !needs_build
            && batch.seconds + stage.seconds <= batch.allowed
        {
            let id = RunId::new(stage.check, Scenario::Change, stage.kind(index));
            batch.steps.push(step(id, stage, mutant));
            batch.seconds += stage.seconds;
        }
    }
    batch
}

/// They leave some of the time to the trials after them, if there are any.
fn seconds_for_mutants_of_change(trials: &Trials) -> f64 {
    let has_other_mutants = trials
        .mutants
        .iter()
        .any(|mutant| mutant.aim != Aim::Change);
    let has_more = has_other_mutants || !trials.watches.is_empty();
    let share = if has_more { 0.65 } else { 1.0 };
    share * trials.seconds
}

pub fn all_trials(trials: &Trials, seen: &Observations) -> Planned {
    mutants(
        trials,
        seen,
        Aim::Change,
        seconds_for_mutants_of_change(trials),
    )?;
    mutants(trials, seen, Aim::NewTests, trials.seconds)?;
    for watch in &trials.watches {
        if has_time(seen, 2.0 * watch.stage.seconds, trials.seconds) || has_begun(seen, watch) {
            calls(watch, seen)?;
        }
    }
    mutants(trials, seen, Aim::Tests, trials.seconds)
}

fn has_time(seen: &Observations, needed: f64, allowed: f64) -> bool {
    seen.seconds(RunKind::is_for_proof) + needed <= allowed
}

fn has_begun(seen: &Observations, watch: &CallWatch) -> bool {
    seen.run(watch.stage.check, watch.new_side, RunKind::Calls)
        .is_some()
}

fn mutants(trials: &Trials, seen: &Observations, aim: Aim, allowed: f64) -> Planned {
    for (index, mutant) in trials.mutants.iter().enumerate() {
        if mutant.aim != aim {
            continue;
        }
        // Once each new test has caught something, emptying more functions can tell nothing.
        if aim == Aim::NewTests && !judge::has_unshown_tests(trials, seen) {
            break;
        }
        for stage in &mutant.stages {
            let id = RunId::new(stage.check, Scenario::Change, stage.kind(index));
            if judge::fate(trials, index, seen) != MutantFate::Untried
                || seen.get(id).is_none() && !has_time(seen, stage.seconds, allowed)
            {
                break;
            }
            need(seen, id, || step(id, stage, mutant))?;
        }
        // The new tests miss it. That is a loss only if the old ones would have caught it.
        if aim == Aim::Tests && judge::fate(trials, index, seen) == MutantFate::Survived {
            for stage in &mutant.old_stages {
                let id = RunId::new(stage.check, Scenario::OldTestsOnNewCode, stage.kind(index));
                need(seen, id, || step(id, stage, mutant))?;
            }
        }
    }
    Ok(())
}

fn step(id: RunId, stage: &Stage, mutant: &Mutant) -> Step {
    // The file may hold tests too, which differ between the scenarios.
    let text = match (&mutant.under_old_tests, id.scenario) {
        (Some(text), Scenario::OldTestsOnNewCode) => text,
        _ => &mutant.text,
    };
    Step {
        edits: vec![(mutant.path.clone(), text.clone())],
        limit: Some(limit(stage)),
        ..Step::new(id, stage.selection.clone())
    }
}

/// Code that takes this long is in a loop.
fn limit(stage: &Stage) -> Duration {
    Duration::from_secs_f64(2.0 + 4.0 * stage.seconds)
}

/// The new code runs before and after the old, so that a result which moves with the clock shows that.
fn calls(watch: &CallWatch, seen: &Observations) -> Planned {
    let ask = |scenario, kind, edits: &Vec<(String, String)>| {
        let id = RunId::new(watch.stage.check, scenario, kind);
        need(seen, id, || Step {
            edits: edits.clone(),
            limit: Some(2 * limit(&watch.stage)),
            ..Step::new(id, watch.stage.selection.clone())
        })
    };
    let after = ask(watch.new_side, RunKind::Calls, &watch.new_files)?;
    if after.report.calls.is_empty() {
        return Ok(());
    }
    let before = ask(watch.old_side, RunKind::Calls, &watch.old_files)?;
    if judge::any_differ(&before.report.calls, &after.report.calls) {
        ask(watch.new_side, RunKind::RepeatOfCalls, &watch.new_files)?;
    }
    Ok(())
}
