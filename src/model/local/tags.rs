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
    let (mut calls, mut rules) = (Vec::new(), String::new());
    for (index, Tool { name, parameters, .. }) in tools.iter().enumerate() {
        let mut call = json!(format!("{START}{name}>\n")).to_string();
        for (place, (key, schema)) in parameters["properties"].as_object().into_iter().flatten().enumerate() {
            let (rule, end) = (format!("value_{index}_{place}"), json!(VALUE_END));
            // A string and its end are one lexeme, which stops as early as it can.
            let _ = match string(schema) {
                Some(string) => writeln!(rules, "{rule}[lazy]: ({string}) {end}"),
                None => writeln!(
                    rules,
                    "{rule}: {rule}_json {end}\n{rule}_json: %json {}",
                    spaced(schema.clone())
                ),
            };
            let is_required =
                parameters["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
            let start = json!(format!("{VALUE_START}{key}>\n"));
            let _ = write!(call, " ({start} {rule}){}", if is_required { "" } else { "?" });
        }
        calls.push(format!("{call} {}", json!(END)));
    }
    format!("call: {}\n{rules}", calls.join(" | "))
}

/// What `schema` allows, as a Lark terminal, if that is strings. Its patterns are anchored at both ends.
fn string(schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| choices.iter().all(Value::is_string)) {
        return Some(choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" | "));
    }
    let most = schema["maxLength"].as_u64().map(|most| most.to_string()).unwrap_or_default();
    let mut all = vec![format!("/(?s:.{{{},{most}}})/", schema["minLength"].as_u64().unwrap_or(0))];
    let pattern = schema["pattern"].as_str().and_then(|pattern| pattern.strip_prefix('^')?.strip_suffix('$'));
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
        let value =
            if string(&schemas[key]).is_some() { json!(value) } else { serde_json::from_str(value).ok()? };
        arguments.insert(key.into(), value);
    }
    let arguments = Value::from(arguments).to_string();
    rest.starts_with(END).then(|| ToolCall { id: String::new(), name: name.into(), arguments })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_stays_as_it_was_written_and_half_a_call_is_none() {
        let fields =
            json!({"text": {"type": "string"}, "name": {"type": "string"}, "lines": {"type": "array"}});
        let tools = [Tool::new("edit", "", fields)];
        let reply = "<tool_call>\n<function=edit>\n<parameter=text>\n  \"a\" </function>\n\n</parameter>\n\
            <parameter=name>\n12\n</parameter>\n<parameter=lines>\n[1, 2]\n</parameter>\n</function>\n</tool_call>";
        let expected = json!({"text": "  \"a\" </function>\n", "name": "12", "lines": [1, 2]});
        assert_eq!(call_in(reply, &tools).unwrap().arguments, expected.to_string());
        assert!((0..reply.rfind(END).unwrap()).all(|end| call_in(&reply[..end], &tools).is_none()));
    }
}
