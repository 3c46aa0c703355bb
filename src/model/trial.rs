//! Proves that a model answers, and can call a tool. It is sent no code.

use std::ops::ControlFlow;

use serde_json::json;

use super::{Message, Model, Prompt, Role, Tool, Usage};
use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::Events;

/// Asks the model to call a made-up tool, and fails unless it does.
pub fn call_a_tool(model: &mut dyn Model, events: &Events) -> Result<()> {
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
    let generation = Generation {
        max_new_tokens: 200,
        do_sample: false,
        ..Generation::default()
    };
    let prompt = Prompt {
        messages,
        tools,
        generation,
        ..Prompt::default()
    };
    let name = model.name().to_owned();
    model.complete_each(&[prompt], &mut Usage::default(), events, &mut |_, reply| {
        if reply.calls.iter().any(|call| call.name == "greet") {
            return Ok(ControlFlow::Break(()));
        }
        let said = crate::text::shorten(&reply.text, 100);
        let message = format!("{name} answers, but called no tool when asked to: {said}");
        let hint =
            "choose a model that was trained for tools, and turn on tool calls in its server";
        Err(Error::failure(message).hint(hint))
    })
}
