//! Tool calls as Qwen3.5 and Qwen3-Coder write them: a tag for each argument, which holds a string
//! as it is and anything else as JSON.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::calls::spaced;
use crate::model::{Tool, ToolCall};

pub const START: &str = "<function=";
pub const END: &str = "</function>";
const VALUE_START: &str = "<parameter=";
const VALUE_END: &str = "\n</parameter>\n";
pub const EXAMPLE: &str = "<function=…>\n<parameter=…>\n…\n</parameter>\n</function>";

/// The Lark rule `call`, with all that it needs.
pub fn grammar(tools: &[Tool]) -> String {
    let call = |tool: &Tool| {
        format!(
            "{} {}_0",
            json!(format!("{START}{}>\n", tool.name)),
            tool.name
        )
    };
    let calls: Vec<_> = tools.iter().map(call).collect();
    format!(
        "call: {}\n{}",
        calls.join(" | "),
        tools.iter().map(arguments).collect::<String>()
    )
}

/// Models write arguments in any order, so there is a rule for each set of those written so far.
fn arguments(
    Tool {
        name, parameters, ..
    }: &Tool,
) -> String {
    let fields: Vec<_> = parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    let (mut rules, mut required, end) = (String::new(), 0, json!(VALUE_END));
    for (place, (key, schema)) in fields.iter().enumerate() {
        let rule = format!("{name}_value_{place}");
        // A string and its end are one lexeme, which stops as early as it can.
        let _ = match string(schema) {
            Some(string) => writeln!(rules, "{rule}[lazy]: ({string}) {end}"),
            None => {
                writeln!(
                    rules,
                    "{rule}: {rule}_json {end}\n{rule}_json: %json {}",
                    spaced((*schema).clone())
                )
            }
        };
        required |= usize::from(
            parameters["required"]
                .as_array()
                .is_some_and(|keys| keys.contains(&json!(key))),
        ) << place;
    }
    for written in 0..1usize << fields.len() {
        let next = |(place, (key, _)): (usize, &(&String, &Value))| {
            format!(
                "{} {name}_value_{place} {name}_{}",
                json!(format!("{VALUE_START}{key}>\n")),
                written | 1 << place
            )
        };
        let left = fields
            .iter()
            .enumerate()
            .filter(|(place, _)| written & 1 << place == 0)
            .map(next);
        let ways: Vec<_> = left
            .chain((written & required == required).then(|| json!(END).to_string()))
            .collect();
        let _ = writeln!(rules, "{name}_{written}: {}", ways.join(" | "));
    }
    rules
}

/// What `schema` allows, as a Lark terminal, if that is strings. Its patterns are anchored at both ends.
fn string(schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"]
        .as_array()
        .filter(|choices| choices.iter().all(Value::is_string))
    {
        return Some(
            choices
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join(" | "),
        );
    }
    let most = schema["maxLength"]
        .as_u64()
        .map(|most| most.to_string())
        .unwrap_or_default();
    let mut all = vec![format!(
        "/(?s:.{{{},{most}}})/",
        schema["minLength"].as_u64().unwrap_or(0)
    )];
    let pattern = schema["pattern"]
        .as_str()
        .and_then(|pattern| pattern.strip_prefix('^')?.strip_suffix('$'));
    all.extend(pattern.map(|pattern| format!("/{}/", pattern.replace('/', r"\/"))));
    (schema["type"] == "string").then(|| all.join(" & "))
}

/// `None` unless `reply` holds a whole call.
pub fn call_in(reply: &str, tools: &[Tool]) -> Option<ToolCall> {
    let (name, mut rest) = reply.split_once(START)?.1.split_once(">\n")?;
    let schemas = &tools.iter().find(|tool| tool.name == name)?.parameters["properties"];
    let mut arguments = Map::new();
    while let Some(argument) = rest.strip_prefix(VALUE_START) {
        let (key, value);
        (key, rest) = argument.split_once(">\n")?;
        (value, rest) = rest.split_once(VALUE_END)?;
        let value = if string(&schemas[key]).is_some() {
            json!(value)
        } else {
            serde_json::from_str(value).ok()?
        };
        arguments.insert(key.into(), value);
    }
    let arguments = Value::from(arguments).to_string();
    rest.starts_with(END).then(|| ToolCall {
        id: String::new(),
        name: name.into(),
        arguments,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_stays_as_it_was_written_and_half_a_call_is_none() {
        let fields = json!({"text": {"type": "string"}, "name": {"type": "string"}, "lines": {"type": "array"}});
        let tools = [Tool::new("edit", "", fields)];
        let reply = "<tool_call>\n<function=edit>\n<parameter=text>\n  \"a\" </function>\n\n</parameter>\n\
            <parameter=name>\n12\n</parameter>\n<parameter=lines>\n[1, 2]\n</parameter>\n</function>\n</tool_call>";
        let expected = json!({"text": "  \"a\" </function>\n", "name": "12", "lines": [1, 2]});
        assert_eq!(
            call_in(reply, &tools).unwrap().arguments,
            expected.to_string()
        );
        assert!((0..reply.rfind(END).unwrap()).all(|end| call_in(&reply[..end], &tools).is_none()));
    }
}
