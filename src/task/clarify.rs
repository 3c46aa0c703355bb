//! Words the one question that a task may ask. Where its two likeliest answers can be run, each gets
//! an input on which they disagree, and the answer then becomes a check.

use super::criteria::Examples;
use crate::agent::examples::{Callable, Example, Expected};
use crate::agent::{Agent, Function};
use crate::error::Result;
use crate::git::Oid;
use crate::record::{Approach, Intent, Question};
use crate::workdir::Workdir;

/// Makes the question of the model's `text` and `choices`.
pub fn question(
    agent: &mut Agent,
    examples: Examples,
    intent: &Intent,
    text: String,
    mut choices: Vec<String>,
) -> Result<Question> {
    if let Some(shown) = disagreement(agent, examples, intent, &choices)? {
        for (choice, example) in choices.iter_mut().zip(shown) {
            let words = choice.trim_end_matches(['.', '。']);
            *choice = format!("{words}: {}", example.text());
        }
    }
    Ok(Question {
        turn_id: intent.turn_id(),
        text,
        choices,
        answer: None,
    })
}

/// Finds a call on which the first two readings differ, and returns what each makes of it.
fn disagreement(
    agent: &mut Agent,
    examples: Examples,
    intent: &Intent,
    readings: &[String],
) -> Result<Option<[Example; 2]>> {
    let Some(workdir) = examples.workdir else {
        return Ok(None);
    };
    let commit = examples.commit;
    let Some(function) = Function::named_in(&agent.browser(examples.repo, commit), intent) else {
        return Ok(None);
    };
    let mut callables = examples.callables.iter();
    let Some(callable) = callables.find(|file| file.defines(&function.name)) else {
        return Ok(None);
    };
    let calls = agent.telling_calls(&function.name)?;
    if calls.is_empty() {
        return Ok(None);
    }
    let trees = write_readings(agent, workdir, commit, &function, intent, readings)?;
    let [first_tree, second_tree] = trees[..] else {
        return Ok(None);
    };
    for call in calls {
        let command = callable.observe(&call);
        // The first run of a command sets its time limit, so it is made on code that has no loop.
        workdir.run_example(commit, &command)?;
        if let [Some(first), Some(second)] = [
            returned_value(workdir, first_tree, &command)?,
            returned_value(workdir, second_tree, &command)?,
        ] && first != second
        {
            return Ok(Some([first, second].map(|expected| Example {
                call: call.clone(),
                expected,
            })));
        }
    }
    Ok(None)
}

/// Has `function` written for each of the first two readings. The trees are never committed.
fn write_readings(
    agent: &mut Agent,
    workdir: &Workdir,
    commit: Oid,
    function: &Function,
    intent: &Intent,
    readings: &[String],
) -> Result<Vec<Oid>> {
    let mut trees = Vec::new();
    for reading in readings.iter().take(2) {
        // The criteria may lean towards one of the readings, so they are left out.
        let intent_of_reading = Intent {
            understanding: reading.clone(),
            success_criteria: Vec::new(),
            ..intent.clone()
        };
        let texts = agent.rewrite(function, &intent_of_reading, Approach::Body, &[false])?;
        for text in texts.into_iter().flatten() {
            let file = (function.path.clone(), text.into_bytes());
            trees.push(workdir.tree_with(commit, &[file])?);
        }
    }
    Ok(trees)
}

/// What the call in `command` returns on `tree`.
fn returned_value(workdir: &mut Workdir, tree: Oid, command: &str) -> Result<Option<Expected>> {
    // The value goes into the question, which is committed, so it must be fit to share.
    let output = workdir.shareable_example_output(tree, command)?;
    Ok(output.and_then(|output| Callable::observed(&output)))
}
