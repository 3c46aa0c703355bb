//! The reports that end a deep review's readings. One that is not understood goes back to the model,
//! and no finding is lost for its form.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::parts::Piece;
use super::{arguments, plain_path, sentence};
use crate::error::{Error, Result};
use crate::model::{Tool, ToolCall};
use crate::record::{Finding, Pass};
use crate::text;

type Read<'a, T> = dyn Fn(&ToolCall) -> Result<T> + 'a;

pub struct Report<'a, T> {
    pub tool: Tool,
    pub read: Box<Read<'a, T>>,
}

fn list_of(fields: Value, most: usize) -> Value {
    json!({"type": "array", "items": Tool::new("", "", fields).parameters, "maxItems": most})
}

/// Some models send a list as the text of one.
fn list(call: &Value, key: &str) -> Result<Vec<Value>> {
    let parsed = call[key]
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    parsed
        .as_ref()
        .unwrap_or(&call[key])
        .as_array()
        .cloned()
        .ok_or_else(|| Error::input(format!("`{key}` must be a list")))
}

pub fn of_pass(part: &[Piece], pass: Pass) -> Report<'_, Vec<Finding>> {
    let paths = BTreeSet::from_iter(part.iter().map(|piece| &piece.path));
    let finding = json!({"problem": sentence(), "path": {"enum": paths}, "line": {"type": "integer", "minimum": 1}});
    let fields = json!({"effect": sentence(), "verdict": {"enum": ["sound", "flawed"]}, "findings": list_of(finding, 5)});
    let read = move |call: &ToolCall| {
        let said: Value = arguments(call)?;
        let found: Vec<_> = list(&said, "findings")?
            .iter()
            .flat_map(|said| placed(said, part, pass))
            .collect();
        match found.is_empty() && said["verdict"] != "sound" {
            true => Err(Error::input(
                "give the verdict \"sound\", or list the findings",
            )),
            false => Ok(found),
        }
    };
    Report {
        tool: Tool::new("report", "End the review with what you found", fields),
        read: Box::new(read),
    }
}

/// One whose file is unclear stands at each of the part's, so that it lasts while any is unchanged.
fn placed(said: &Value, part: &[Piece], pass: Pass) -> Vec<Finding> {
    let words = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), String::from)
    };
    let problem = words(said.get("problem").unwrap_or(said));
    let others = said
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "problem");
    let place = others
        .map(|(_, value)| words(value))
        .collect::<Vec<_>>()
        .join(" ");
    let place = if said.get("problem").is_some() {
        place
    } else {
        problem.clone()
    };
    let paths = || part.iter().map(|piece| piece.path.as_str());
    let is_named = |path: &&str| {
        let mut names = place
            .split([' ', ':', ',', '`', '"', '#', '(', ')'])
            .map(plain_path);
        place.starts_with(path)
            || names.any(|name| !name.is_empty() && std::path::Path::new(path).ends_with(name))
    };
    let line = |rest: &str| {
        rest.split(|c: char| !c.is_ascii_digit())
            .find_map(|digits| digits.parse().ok())
    };
    let (files, line, message) = match paths().filter(is_named).max_by_key(|path| path.len()) {
        Some(path) => {
            let rest = place
                .split_once(path.rsplit('/').next().unwrap_or(path))
                .map_or("", |(_, rest)| rest);
            (
                BTreeSet::from([path]),
                line(&words(&said["line"])).or(line(rest)).unwrap_or(0),
                problem,
            )
        }
        None if place.is_empty() || place == problem => (paths().collect(), 0, problem),
        None => (paths().collect(), 0, format!("{problem} (at {place})")),
    };
    files
        .into_iter()
        .map(|path| Finding {
            pass,
            path: path.into(),
            line,
            message: text::shorten(&message, 1000),
        })
        .collect()
}

/// The report gives the places, from 0, of those findings that do not stand.
pub fn check(found: &[Finding]) -> Report<'_, BTreeSet<usize>> {
    let count = found.len();
    let number = json!({"type": "integer", "minimum": 1});
    let one = json!({"number": number, "reason": sentence(), "verdict": {"enum": ["real", "mistaken", "repeated"]}});
    let read = move |call: &ToolCall| {
        let checks = list(&arguments(call)?, "checks")?;
        let is = |at: usize, verdict: &str| {
            let mut own = checks
                .iter()
                .filter(|check| check["number"] == at + 1)
                .peekable();
            own.peek().is_some() && own.all(|check| check["verdict"] == verdict)
        };
        // What is repeated must stand once.
        let follows_real = |at: usize| {
            (0..at).any(|other| is(other, "real") && found[other].path == found[at].path)
        };
        Ok((0..count)
            .filter(|&at| is(at, "mistaken") || follows_real(at) && is(at, "repeated"))
            .collect())
    };
    let tool = Tool::new(
        "report",
        "End with your verdict on each finding",
        json!({"checks": list_of(one, count)}),
    );
    Report {
        tool,
        read: Box::new(read),
    }
}
