//! Tools that a model may call, and its calls.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON schema.
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON, unless the model erred.
    pub arguments: String,
}

impl Tool {
    /// A name in `fields` that ends in `?` is optional.
    pub fn new(name: &'static str, description: &'static str, fields: Value) -> Self {
        let fields = || fields.as_object().into_iter().flatten();
        let required: Vec<_> = fields()
            .map(|(name, _)| name)
            .filter(|name| !name.ends_with('?'))
            .collect();
        let properties = Value::from_iter(
            fields().map(|(name, kind)| (name.trim_end_matches('?'), kind.clone())),
        );
        let parameters = json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": false,
        });
        Self {
            name,
            description,
            parameters,
        }
    }

    /// As the model reads it. Limits are for the grammar, and would only cost tokens here.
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

pub const LIMITS: [&str; 6] = [
    "pattern",
    "maxLength",
    "minLength",
    "minItems",
    "maxItems",
    "minimum",
];

pub fn without_limits(schema: Value) -> Value {
    without(schema, &LIMITS)
}

/// `schema` without these keywords. A property of the same name stays.
pub fn without(mut schema: Value, keywords: &[&str]) -> Value {
    let strip = |value: &mut Value| *value = without(value.take(), keywords);
    match &mut schema {
        Value::Object(keys) => {
            keys.retain(|key, value| value.is_object() || !keywords.contains(&key.as_str()));
            keys.values_mut().for_each(strip);
        }
        Value::Array(items) => items.iter_mut().for_each(strip),
        _ => {}
    }
    schema
}

/// The schema of one call of any of `tools`, with its arguments under `key`.
pub fn call_schema(tools: &[Tool], key: &str) -> Value {
    let call = |tool: &Tool| {
        json!({
            "type": "object", "properties": {"name": {"const": tool.name}, key: tool.parameters},
            "required": ["name", key], "additionalProperties": false,
        })
    };
    json!({"anyOf": tools.iter().map(call).collect::<Vec<_>>()})
}

/// The calls that a reply spells out as JSON, whatever stands around them.
pub fn calls_in(text: &str) -> Vec<ToolCall> {
    let call = |said: Value| {
        let call = said
            .get("function")
            .filter(|inner| inner.is_object())
            .unwrap_or(&said);
        let arguments = ["arguments", "parameters", "input"]
            .iter()
            .find_map(|key| call.get(key))?;
        let arguments = arguments
            .as_str()
            .map_or_else(|| arguments.to_string(), String::from);
        Some(ToolCall {
            id: String::new(),
            name: call["name"].as_str()?.into(),
            arguments,
        })
    };
    super::reply::objects_in(text)
        .into_iter()
        .filter_map(call)
        .collect()
}
