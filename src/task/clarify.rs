//! The one question. Where its two likeliest answers can be run, each gets an input on which they
//! disagree, and the answer then becomes a check.

use super::criteria::Examples;
use crate::agent::examples::{Callable, Example};
use crate::agent::{Agent, Function};
use crate::error::Result;
use crate::record::{Approach, Intent, Question};

/// `text` and `choices` are the model's.
pub fn question(
    agent: &mut Agent,
    examples: Examples,
    intent: &Intent,
    text: String,
    mut choices: Vec<String>,
) -> Result<Question> {
    let shown = disagreement(agent, examples, intent, &choices)?;
    for (choice, example) in choices.iter_mut().zip(shown.into_iter().flatten()) {
        *choice = format!(
            "{}: {}",
            choice.trim_end_matches(['.', '。']),
            example.text()
        );
    }
    Ok(Question {
        turn_id: intent.turn_id(),
        text,
        choices,
        answer: None,
    })
}

/// Has the first two readings written as code, in the worktree alone, and calls both.
fn disagreement(
    agent: &mut Agent,
    examples: Examples,
    intent: &Intent,
    readings: &[String],
) -> Result<Option<[Example; 2]>> {
    let Examples {
        repo,
        workdir: Some(workdir),
        commit,
        callables,
    } = examples
    else {
        return Ok(None);
    };
    let Some(function) = Function::named_in(&agent.browser(repo, commit), intent) else {
        return Ok(None);
    };
    let Some(callable) = callables.iter().find(|file| file.defines(&function.name)) else {
        return Ok(None);
    };
    let calls = agent.telling_calls(&function.name)?;
    let mut trees = Vec::new();
    for reading in readings.iter().take(2).filter(|_| !calls.is_empty()) {
        let intent = Intent {
            understanding: reading.clone(),
            success_criteria: Vec::new(),
            ..intent.clone()
        };
        for text in agent
            .rewrite(&function, &intent, Approach::Body, &[false])?
            .into_iter()
            .flatten()
        {
            trees.push(workdir.tree_with(commit, &[(function.path.clone(), text.into_bytes())])?);
        }
    }
    let [first, second] = trees[..] else {
        return Ok(None);
    };
    for call in calls {
        let command = callable.observe(&call);
        workdir.run_example(commit, &command)?;
        // What the calls return goes into the question, which is committed.
        let outputs = (
            workdir.shareable_example_output(first, &command)?,
            workdir.shareable_example_output(second, &command)?,
        );
        if let (Some(a), Some(b)) = outputs
            && let (Some(a), Some(b)) = (Callable::observed(&a), Callable::observed(&b))
            && a != b
        {
            return Ok(Some([a, b].map(|expected| Example {
                call: call.clone(),
                expected,
            })));
        }
    }
    Ok(None)
}
