//! Makes minijinja behave as the Jinja of Python's transformers, for which chat templates are
//! written.

use minijinja::value::Rest;
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};

/// An environment with the options, functions and filters that chat templates expect.
pub fn environment() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_trim_blocks(true);
    jinja.set_lstrip_blocks(true);
    // Templates call Python's methods of strings and dicts, such as `startswith`.
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", raise_exception);
    jinja.add_function("strftime_now", strftime_now);
    jinja.add_test("iterable", is_iterable);
    jinja.add_filter("tojson", tojson);
    jinja.add_filter("string", string);
    jinja
}

fn raise_exception(message: String) -> Result<(), minijinja::Error> {
    Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
}

/// Formats the same day for ever, so that a seed gives the same reply tomorrow.
fn strftime_now(format: &str) -> String {
    let day = jiff::civil::date(2026, 1, 1).at(0, 0, 0, 0);
    jiff::fmt::strtime::format(format, day).unwrap_or_default()
}

/// As in Python, `none` is not iterable. Templates tell by this whether they were given tools.
fn is_iterable(value: minijinja::Value) -> bool {
    !value.is_none() && value.try_iter().is_ok()
}

/// Models learnt their tools in the spelling of Python's `json.dumps`, which escapes no HTML.
fn tojson(value: minijinja::Value, _options: Rest<minijinja::Value>) -> String {
    python_json(&serde_json::to_value(value).unwrap_or_default())
}

/// Python's `str`, in whose spelling SmolLM3 learnt its tools.
fn string(value: minijinja::Value) -> String {
    if value.is_undefined() {
        return String::new();
    }
    match serde_json::to_value(value).unwrap_or_default() {
        Value::String(text) => text,
        other => python_repr(&other),
    }
}

/// A value as Python's `repr` writes it.
fn python_repr(value: &Value) -> String {
    on_one_line(value, |scalar| match scalar {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::String(text) => python_quoted(text),
        number => number.to_string(),
    })
}

/// A string in single quotes, or in double ones where that spares an escape.
fn python_quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('\n', r"\n")
        .replace('\r', r"\r")
        .replace('\t', r"\t");
    if text.contains('\'') && !text.contains('"') {
        format!("\"{escaped}\"")
    } else {
        format!("'{}'", escaped.replace('\'', r"\'"))
    }
}

/// JSON as Python's `json.dumps` writes it.
pub fn python_json(value: &Value) -> String {
    on_one_line(value, Value::to_string)
}

/// Writes a value with a blank after each comma and colon. `spell` writes the keys, and whatever is
/// neither a list nor an object.
fn on_one_line(value: &Value, spell: fn(&Value) -> String) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| on_one_line(item, spell)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| {
                    format!("{}: {}", spell(&json!(key)), on_one_line(value, spell))
                })
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        scalar => spell(scalar),
    }
}
