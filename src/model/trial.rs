//! Proves that a model answers, and can call a tool. It is sent no code.

use std::ops::ControlFlow;

use serde_json::json;

use super::{Message, Model, Prompt, Role, Tool, Usage};
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::text;

/// A question that the smallest working model can answer, and a damaged one cannot.
#[cfg(feature = "model")]
struct Question {
    text: &'static str,
    /// How the reply is made to start, so that even a model that likes to think answers at once.
    opening: &'static str,
    answer: &'static str,
}

#[cfg(feature = "model")]
const QUESTIONS: [Question; 3] = [
    Question {
        text: "What is the capital of France?",
        opening: "The capital of France is",
        answer: "paris",
    },
    Question {
        text: "My cat is called Pepper, and I live by the sea. What is my cat called?",
        opening: "Your cat is called",
        answer: "pepper",
    },
    Question {
        text: "Write a Python function that adds two numbers.",
        opening: "```python\ndef add(a, b):\n    return",
        answer: "a + b",
    },
];

fn greedy(max_new_tokens: usize) -> Generation {
    Generation {
        max_new_tokens,
        do_sample: false,
        ..Generation::default()
    }
}

/// A prompt that asks for a call of a made-up tool.
fn greeting() -> Prompt {
    let tools = vec![Tool::new(
        "greet",
        "Greet a person",
        json!({"name": {"type": "string", "maxLength": 20}}),
    )];
    let messages = vec![
        Message {
            offers: tools.clone(),
            ..Message::new(Role::System, "Answer by calling a tool.")
        },
        Message::new(Role::User, "Greet Ada."),
    ];
    Prompt {
        messages,
        tools,
        generation: greedy(200),
        ..Prompt::default()
    }
}

/// Asks the model to call a made-up tool, and fails unless it does.
pub fn call_a_tool(model: &mut dyn Model, events: &Events) -> Result<()> {
    let name = model.name().to_owned();
    model.complete_each(
        &[greeting()],
        &mut Usage::default(),
        events,
        &mut |_, reply| {
            if reply.calls.iter().any(|call| call.name == "greet") {
                return Ok(ControlFlow::Break(()));
            }
            let said = text::shorten(&reply.text, 100);
            let message = format!("{name} answers, but called no tool when asked to: {said}");
            let hint =
                "choose a model that was trained for tools, and turn on tool calls in its server";
            Err(Error::failure(message).hint(hint))
        },
    )
}

/// What a local model does wrong on a few fixed questions and a tool call, if anything.
#[cfg(feature = "model")]
pub fn fault(model: &mut dyn Model) -> Result<Option<String>> {
    let usage = &mut Usage::default();
    let silent = Events::silent();
    let mut missed = Vec::new();
    for question in &QUESTIONS {
        let prompt = Prompt {
            messages: vec![Message::new(Role::User, question.text)],
            opening: question.opening.into(),
            generation: greedy(10),
            ..Prompt::default()
        };
        let said = model.complete(&prompt, usage, &silent)?.text;
        if !said.to_lowercase().contains(question.answer) {
            missed.push(format!("asked {:?}, it said {said:?}", question.text));
        }
    }
    // One miss may be an odd wording, and a failure costs the user another download.
    if missed.len() > 1 {
        return Ok(Some(missed.swap_remove(0)));
    }

    // The grammar makes even random weights call the tool, so only the argument proves anything.
    let reply = model.complete(&greeting(), usage, &silent)?;
    let mut calls = reply.calls.iter();
    if calls.any(|call| call.arguments.to_lowercase().contains("ada")) {
        return Ok(None);
    }
    let said = text::shorten(&reply.text, 100);
    Ok(Some(format!(
        "asked to greet Ada with a tool, it said {said:?}"
    )))
}
