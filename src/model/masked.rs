//! The door to a model: every prompt has its secrets masked, whoever put it together.

use serde_json::Value;

use super::{Model, Prompt, Take, Usage};
use crate::error::Result;
use crate::event::Events;
use crate::secrets::mask;

/// A model that never sees a secret.
pub struct Masked(pub Box<dyn Model>);

impl Model for Masked {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn remote_host(&self) -> Option<&str> {
        self.0.remote_host()
    }

    fn continues(&self) -> bool {
        self.0.continues()
    }

    fn context(&self) -> usize {
        self.0.context()
    }

    fn working_context(&self) -> usize {
        self.0.working_context()
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        self.0.room(&masked(prompt))
    }

    fn has_read(&self, prompt: &Prompt) -> bool {
        self.0.has_read(&masked(prompt))
    }

    fn read_ahead(&mut self, start: &Prompt) {
        self.0.read_ahead(&masked(start));
    }

    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let prompts: Vec<_> = prompts.iter().map(masked).collect();
        self.0.complete_each(&prompts, usage, events, take)
    }
}

fn masked(prompt: &Prompt) -> Prompt {
    let mut prompt = prompt.clone();
    // Every field is named, so that a new one does not compile until it has been thought about.
    let Prompt {
        messages,
        opening,
        schema,
        stop,
        tools: _,
        watch: _,
        generation: _,
    } = &mut prompt;
    for message in messages {
        message.content = mask(&message.content);
        for call in &mut message.calls {
            call.arguments = mask(&call.arguments);
        }
    }
    for text in stop.iter_mut().chain([opening]) {
        *text = mask(text);
    }
    if let Some(schema) = schema {
        mask_choices(schema);
    }
    prompt
}

/// A schema's choices may be the names of the project's files. Its other words are ours.
fn mask_choices(schema: &mut Value) {
    let Value::Object(fields) = schema else {
        return;
    };
    for (name, field) in fields {
        match field {
            Value::Array(choices) if name == "enum" => {
                for choice in choices {
                    if let Value::String(text) = choice {
                        *text = mask(text);
                    }
                }
            }
            Value::Array(alternatives) => {
                for alternative in alternatives {
                    mask_choices(alternative);
                }
            }
            _ => mask_choices(field),
        }
    }
}
