//! Tools that a model may call, and its calls.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A function that a model may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON schema of its arguments.
    pub parameters: Value,
}

/// One call of a tool, as the model wrote it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// What ties a result to its call. It is empty where the model gave none.
    pub id: String,
    pub name: String,
    /// The arguments as JSON, unless the model erred.
    pub arguments: String,
}

impl Tool {
    /// Makes a tool of `fields`, which holds each argument's schema under its name. A name that
    /// ends in `?` is optional.
    pub fn new(name: &str, description: &str, fields: Value) -> Self {
        let mut required = Vec::new();
        let mut properties = serde_json::Map::new();
        for (field, schema) in fields.as_object().into_iter().flatten() {
            if !field.ends_with('?') {
                required.push(field);
            }
            properties.insert(field.trim_end_matches('?').into(), schema.clone());
        }
        let parameters = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    }

    /// The tool as the model reads it. Limits are for the grammar, and would only cost tokens here.
    pub fn declaration(&self) -> Value {
        let parameters = without(
            without_limits(self.parameters.clone()),
            &["additionalProperties"],
        );
        let function =
            json!({"name": self.name, "description": self.description, "parameters": parameters});
        json!({"type": "function", "function": function})
    }
}

/// The keywords of JSON Schema that bound a value's size or form.
pub const LIMITS: [&str; 6] = [
    "pattern",
    "maxLength",
    "minLength",
    "minItems",
    "maxItems",
    "minimum",
];

/// `schema` without any of the [`LIMITS`].
pub fn without_limits(schema: Value) -> Value {
    without(schema, &LIMITS)
}

/// `schema` without these keywords. A property of the same name stays.
pub fn without(mut schema: Value, keywords: &[&str]) -> Value {
    match &mut schema {
        Value::Object(fields) => {
            // A property's value is its schema, which is an object, and a limit's value is not.
            fields.retain(|key, value| value.is_object() || !keywords.contains(&key.as_str()));
            for value in fields.values_mut() {
                *value = without(value.take(), keywords);
            }
        }
        Value::Array(items) => {
            for item in items {
                *item = without(item.take(), keywords);
            }
        }
        _ => {}
    }
    schema
}

/// The schema of one call of any of `tools`, with its arguments under `key`.
pub fn call_schema(tools: &[Tool], key: &str) -> Value {
    let mut calls = Vec::new();
    for tool in tools {
        calls.push(json!({
            "type": "object",
            "properties": {"name": {"const": tool.name}, key: tool.parameters},
            "required": ["name", key],
            "additionalProperties": false,
        }));
    }
    json!({"anyOf": calls})
}

/// The calls that a reply spells out as JSON, whatever stands around them.
pub fn calls_in(text: &str) -> Vec<ToolCall> {
    let objects = super::reply::objects_in(text);
    objects.iter().filter_map(parse_call).collect()
}

/// Reads an object as a call, in any of the spellings that models have been trained on.
fn parse_call(object: &Value) -> Option<ToolCall> {
    let call = match object.get("function") {
        Some(inner) if inner.is_object() => inner,
        _ => object,
    };
    let arguments = ["arguments", "parameters", "input"]
        .iter()
        .find_map(|key| call.get(key))?;
    let arguments = match arguments {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Some(ToolCall {
        id: String::new(),
        name: call["name"].as_str()?.into(),
        arguments,
    })
}
