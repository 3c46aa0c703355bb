//! Asks one question, or none. Where two readings can be run, it asks about an input on which they
//! disagree, and the answer then becomes a check.

use std::ops::ControlFlow;

use super::bench::Verifier;
use super::criteria;
use crate::agent::examples::{Callable, Example};
use crate::agent::{Agent, Brief};
use crate::error::Result;
use crate::record::{Check, CheckKind, Intent, Question};

/// `None` where the two readings agree. Without a `bench` nothing is run.
pub fn question(
    agent: &mut Agent,
    bench: Option<&mut Verifier>,
    intent: &Intent,
) -> Result<Option<Question>> {
    let Some(divergence) = agent.divergence(&intent.request)? else { return Ok(None) };
    let run =
        bench.map(|bench| disagreement(agent, bench, intent, &divergence.choices)).transpose()?.flatten();
    let (text, choices) = match run {
        Some(examples) => {
            (format!("What should `{}` do?", examples[0].call.text()), examples.map(|example| example.text()))
        }
        None => (divergence.question.into(), divergence.choices),
    };
    Ok(Some(Question { turn_id: intent.turn_id(), text, choices: choices.into(), answer: None }))
}

/// Has each reading written as code, in the worktree alone, and calls both.
fn disagreement(
    agent: &mut Agent,
    bench: &mut Verifier,
    intent: &Intent,
    readings: &[String; 2],
) -> Result<Option<[Example; 2]>> {
    let base = bench.base;
    let callables = criteria::callables(bench.repo(), base, intent)?;
    let ([callable], 1) = (callables.as_slice(), intent.files.len()) else { return Ok(None) };
    let Some(name) = &callable.subject else { return Ok(None) };
    let calls = agent.telling_calls(&intent.request, name)?;
    if calls.is_empty() {
        return Ok(None);
    }
    let (files, mut trees) = (bench.read(base, &intent.files)?, Vec::new());
    for reading in readings {
        let intent = Intent {
            understanding: reading.clone(),
            assumptions: Vec::new(),
            success_criteria: Vec::new(),
            ..intent.clone()
        };
        let brief = Brief {
            intent: &intent,
            files: &files,
            failure: "",
            clues: "",
            previous: None,
            is_first_round: true,
            most: 1,
        };
        agent.edit(&brief, &mut |edit| {
            trees.extend(edit.files.ok().map(|files| bench.tree_with(base, &files)).transpose()?);
            Ok(ControlFlow::Break(()))
        })?;
    }
    let [first, second] = trees[..] else { return Ok(None) };
    for call in calls {
        let check = Check { name: CheckKind::Criterion, command: callable.observe(&call), detected: false };
        bench.examples.entry(check.command.clone()).or_default();
        bench.before(&check)?;
        let mut observe = |tree| bench.after(tree, &check).map(|run| Callable::observed(&run.output));
        if let (Some(a), Some(b)) = (observe(first)?, observe(second)?)
            && a != b
        {
            return Ok(Some([a, b].map(|expected| Example { call: call.clone(), expected })));
        }
    }
    Ok(None)
}
