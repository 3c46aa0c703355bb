//! Tool calls as Qwen3.5 and Qwen3-Coder write them: a tag for each argument, which holds a string
//! as it is and anything else as JSON.

use serde_json::{Map, Value, json};

use super::calls::with_fixed_spacing;
use crate::model::{Tool, ToolCall};

/// What stands before the tool's name.
pub const START: &str = "<function=";
/// What ends a call.
pub const END: &str = "</function>";
const VALUE_START: &str = "<parameter=";
const VALUE_END: &str = "\n</parameter>\n";
/// A call with its names left blank.
pub const EXAMPLE: &str = "<function=…>\n<parameter=…>\n…\n</parameter>\n</function>";

/// The Lark rule `call`, with all the rules that it needs.
pub fn grammar(tools: &[Tool]) -> String {
    let mut calls = Vec::new();
    let mut rules = String::new();
    for tool in tools {
        let name = &tool.name;
        calls.push(format!("{} {name}_0", json!(format!("{START}{name}>\n"))));
        rules += &argument_rules(tool);
    }
    format!("call: {}\n{rules}", calls.join(" | "))
}

/// The Lark rules for a tool's arguments.
///
/// Models write arguments in any order, so there is a rule `TOOL_SET` for each set of those written
/// so far, where the set has one bit for each argument. It offers each of the others, and the end
/// of the call once the required ones are there.
fn argument_rules(tool: &Tool) -> String {
    let name = &tool.name;
    let properties = tool.parameters["properties"].as_object();
    let fields: Vec<_> = properties.into_iter().flatten().collect();
    let required_keys = tool.parameters["required"].as_array();
    let mut rules = String::new();
    let mut required = 0;
    for (index, (key, schema)) in fields.iter().enumerate() {
        rules += &value_rule(&format!("{name}_value_{index}"), schema);
        if required_keys.is_some_and(|keys| keys.contains(&json!(key))) {
            required |= 1 << index;
        }
    }
    for written in 0..1usize << fields.len() {
        let mut ways = Vec::new();
        for (index, (key, _)) in fields.iter().enumerate() {
            let bit = 1 << index;
            if written & bit == 0 {
                let tag = json!(format!("{VALUE_START}{key}>\n"));
                ways.push(format!(
                    "{tag} {name}_value_{index} {name}_{}",
                    written | bit
                ));
            }
        }
        if written & required == required {
            ways.push(json!(END).to_string());
        }
        rules += &format!("{name}_{written}: {}\n", ways.join(" | "));
    }
    rules
}

/// The Lark rule called `rule`, for one argument's value and its closing tag.
fn value_rule(rule: &str, schema: &Value) -> String {
    let end = json!(VALUE_END);
    match string_terminal(schema) {
        // A string and its end are one lexeme, which stops as early as it can.
        Some(string) => format!("{rule}[lazy]: ({string}) {end}\n"),
        None => {
            let schema = with_fixed_spacing(schema.clone());
            format!("{rule}: {rule}_json {end}\n{rule}_json: %json {schema}\n")
        }
    }
}

/// What `schema` allows, as a Lark terminal, if that is strings.
fn string_terminal(schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array()
        && choices.iter().all(Value::is_string)
    {
        let choices: Vec<_> = choices.iter().map(Value::to_string).collect();
        return Some(choices.join(" | "));
    }
    if schema["type"] != "string" {
        return None;
    }
    let least = schema["minLength"].as_u64().unwrap_or(0);
    let mut terminal = match schema["maxLength"].as_u64() {
        Some(most) => format!("/(?s:.{{{least},{most}}})/"),
        None => format!("/(?s:.{{{least},}})/"),
    };
    // A terminal always matches the whole string, so only an anchored pattern can be carried over.
    if let Some(pattern) = schema["pattern"].as_str()
        && let Some(inner) = pattern
            .strip_prefix('^')
            .and_then(|rest| rest.strip_suffix('$'))
    {
        terminal += &format!(" & /{}/", inner.replace('/', r"\/"));
    }
    Some(terminal)
}

/// The call that `reply` makes. `None` unless it is whole.
pub fn call_in(reply: &str, tools: &[Tool]) -> Option<ToolCall> {
    let (_, call) = reply.split_once(START)?;
    let (name, mut rest) = call.split_once(">\n")?;
    let schemas = &tools.iter().find(|tool| tool.name == name)?.parameters["properties"];
    let mut arguments = Map::new();
    while let Some(argument) = rest.strip_prefix(VALUE_START) {
        let (key, after_key) = argument.split_once(">\n")?;
        let (value, after_value) = after_key.split_once(VALUE_END)?;
        rest = after_value;
        let value = if string_terminal(&schemas[key]).is_some() {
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
