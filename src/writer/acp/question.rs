//! Finds an agent's question, in a form that it wants filled in or at the end of its reply.

use agent_client_protocol_schema::v1::{
    CreateElicitationRequest, ElicitationMode, ElicitationPropertySchema as Field, EnumOption,
    MultiSelectItems,
};

use super::recordable;
use crate::record::Question;
use crate::writer::claims::after_mark;

/// The most characters of a question, and of each choice.
const LENGTH: usize = 500;

const MOST_CHOICES: usize = 9;

/// A question that is not yet the task's.
pub struct AgentsQuestion {
    pub text: String,
    choices: Vec<String>,
}

impl AgentsQuestion {
    fn new(text: &str, choices: &[String]) -> Option<Self> {
        let text = recordable(text, LENGTH);
        let choices = choices
            .iter()
            .map(|choice| recordable(choice, LENGTH))
            .filter(|choice| !choice.is_empty())
            .take(MOST_CHOICES)
            .collect();
        (!text.is_empty()).then_some(Self { text, choices })
    }

    /// The question of a form. A task has one question, so only the first field with choices counts.
    pub fn of_form(request: &CreateElicitationRequest) -> Option<Self> {
        // The other kind sends the user to a web page, as for a login.
        let ElicitationMode::Form(form) = &request.mode else {
            return None;
        };
        let mut fields = form.requested_schema.properties.values().map(read_field);
        let (detail, choices) = fields
            .find(|(_, choices)| !choices.is_empty())
            .unwrap_or_default();
        let mut text = request.message.clone();
        if let Some(detail) = detail
            && !text.contains(detail)
        {
            text += &format!(" {detail}");
        }
        Self::new(&text, &choices)
    }

    /// The question in a reply's lines `Question: …` and `Choice: …`, as the prompt asks for them.
    pub fn of_reply(reply: &str) -> Option<Self> {
        let mut lines = reply.lines();
        let text = lines.find_map(|line| after_mark(line, "Question:"))?;
        let choices: Vec<_> = lines
            .filter_map(|line| after_mark(line, "Choice:"))
            .map(String::from)
            .collect();
        // Without choices it is more likely a heading, or an offer of further work.
        if choices.is_empty() {
            return None;
        }
        Self::new(text, &choices)
    }

    /// The question as the task records it.
    pub fn asked_in(self, turn_id: u32) -> Question {
        Question {
            turn_id,
            text: self.text,
            choices: self.choices,
            answer: None,
        }
    }
}

/// A field's description, and the values that it offers.
fn read_field(field: &Field) -> (Option<&str>, Vec<String>) {
    match field {
        Field::String(field) => {
            let choices = match &field.one_of {
                Some(options) => titles(options),
                None => field.enum_values.clone().unwrap_or_default(),
            };
            (field.description.as_deref(), choices)
        }
        Field::Array(field) => {
            let choices = match &field.items {
                MultiSelectItems::String(items) => items.values.clone(),
                MultiSelectItems::Titled(items) => titles(&items.options),
                _ => Vec::new(),
            };
            (field.description.as_deref(), choices)
        }
        Field::Boolean(field) => (
            field.description.as_deref(),
            vec!["Yes".into(), "No".into()],
        ),
        _ => (None, Vec::new()),
    }
}

fn titles(options: &[EnumOption]) -> Vec<String> {
    options.iter().map(|option| option.title.clone()).collect()
}
