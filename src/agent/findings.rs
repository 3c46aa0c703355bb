//! The reports that end a deep review's readings. One that is not understood goes back to the model,
//! and no finding is lost for its form.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::browse::{file_name, plain_path};
use super::parts::Piece;
use super::sentence;
use crate::error::{Error, Result};
use crate::model::Tool;
use crate::record::{Finding, Pass};
use crate::text;

pub const PASSES: [Pass; 3] = [Pass::Security, Pass::Architecture, Pass::BusinessLogic];

/// The most findings that one pass is asked for.
const MOST_FINDINGS: usize = 5;

/// The most characters of a finding that are recorded.
const MESSAGE_LENGTH: usize = 1000;

/// What one kind of reading is asked to report, and how its report is read.
pub trait ReportForm {
    type Content;

    /// The declaration of the `report` tool.
    fn tool(&self) -> Tool;

    /// Reads the arguments of a call of that tool, or gives an error for the model.
    fn read(&self, report: &Value) -> Result<Self::Content>;
}

/// The schema of a list of objects with these fields.
fn list_of(fields: Value, most: usize) -> Value {
    json!({"type": "array", "items": Tool::new("", "", fields).parameters, "maxItems": most})
}

/// The list that `report` has under `key`.
fn list(report: &Value, key: &str) -> Result<Vec<Value>> {
    let list = match &report[key] {
        Value::Array(items) => Some(items.clone()),
        // Some models send a list as the text of one.
        Value::String(text) => serde_json::from_str(text).ok(),
        _ => None,
    };
    list.ok_or_else(|| Error::input(format!("`{key}` must be a list")))
}

/// A string without its quotes, and any other value as JSON.
fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The first number in `text`.
fn first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit())
        .find_map(|digits| digits.parse().ok())
}

/// The words that say where a finding is. A model may have given them under any key, or only within
/// the problem itself.
fn place_of(said: &Value) -> String {
    let Some(fields) = said
        .as_object()
        .filter(|fields| fields.contains_key("problem"))
    else {
        return as_text(said);
    };
    let others = fields
        .iter()
        .filter(|(key, _)| !["problem", "topic"].contains(&key.as_str()));
    let words: Vec<_> = others.map(|(_, value)| as_text(value)).collect();
    words.join(" ")
}

/// Whether `place` names the file at `path`, in full or by the end of its path.
fn names_file(place: &str, path: &str) -> bool {
    let mut names = place
        .split([' ', ':', ',', '`', '"', '#', '(', ')'])
        .map(plain_path);
    place.starts_with(path) || names.any(|name| !name.is_empty() && Path::new(path).ends_with(name))
}

/// The report of one pass over a part of the change.
pub struct PassForm<'a> {
    pub pieces: &'a [Piece],
    /// What the pass looks for. `None` if it looks for everything, and each finding names its topic.
    pub pass: Option<Pass>,
}

impl PassForm<'_> {
    fn paths(&self) -> BTreeSet<&str> {
        self.pieces
            .iter()
            .map(|piece| piece.path.as_str())
            .collect()
    }

    fn finding(&self, said: &Value, path: &str, line: u32, message: &str) -> Finding {
        let topic = serde_json::from_value(said["topic"].clone()).ok();
        Finding {
            pass: self.pass.or(topic).unwrap_or(Pass::BusinessLogic),
            path: path.into(),
            line,
            message: text::shorten(message, MESSAGE_LENGTH),
        }
    }

    /// Places a finding as the model gave it. One whose file is unclear stands at each file of the
    /// part, so that it lasts while any of them is unchanged.
    fn placed(&self, said: &Value) -> Vec<Finding> {
        let mut problem = as_text(said.get("problem").unwrap_or(said));
        let place = place_of(said);
        // One path can be the start or the end of another, so the longest match is taken.
        let named = self
            .pieces
            .iter()
            .map(|piece| piece.path.as_str())
            .filter(|path| names_file(&place, path))
            .max_by_key(|path| path.len());
        if let Some(path) = named {
            let after_name = place
                .split_once(file_name(path))
                .map_or("", |(_, rest)| rest);
            let line = first_number(&as_text(&said["line"])).or(first_number(after_name));
            return vec![self.finding(said, path, line.unwrap_or(0), &problem)];
        }
        if !place.is_empty() && place != problem {
            problem += &format!(" (at {place})");
        }
        let paths = self.paths().into_iter();
        paths
            .map(|path| self.finding(said, path, 0, &problem))
            .collect()
    }
}

impl ReportForm for PassForm<'_> {
    type Content = Vec<Finding>;

    fn tool(&self) -> Tool {
        let mut finding = json!({
            "problem": sentence(),
            "path": {"enum": self.paths()},
            "line": {"type": "integer", "minimum": 1},
        });
        let mut most = MOST_FINDINGS;
        if self.pass.is_none() {
            finding["topic"] = json!({"enum": PASSES});
            most *= PASSES.len();
        }
        let fields = json!({
            "effect": sentence(),
            "verdict": {"enum": ["sound", "flawed"]},
            "findings": list_of(finding, most),
        });
        Tool::new("report", "End the review with what you found", fields)
    }

    fn read(&self, report: &Value) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for said in list(report, "findings")? {
            found.extend(self.placed(&said));
        }
        // A report that finds the change flawed and lists nothing must not pass as a clean one.
        if found.is_empty() && report["verdict"] != "sound" {
            return Err(Error::input(
                "give the verdict \"sound\", or list the findings",
            ));
        }
        Ok(found)
    }
}

/// The report of the reading that checks what the passes found.
pub struct CheckForm<'a> {
    pub found: &'a [Finding],
}

/// The verdict on the finding at `position`. There is none if the model gave several that differ.
fn verdict_on(checks: &[Value], position: usize) -> Option<&str> {
    let mut own = checks
        .iter()
        .filter(|check| check["number"] == position + 1);
    let verdict = own.next()?["verdict"].as_str()?;
    own.all(|check| check["verdict"] == verdict)
        .then_some(verdict)
}

impl ReportForm for CheckForm<'_> {
    /// The positions, from 0, of the findings that do not stand.
    type Content = BTreeSet<usize>;

    fn tool(&self) -> Tool {
        let check = json!({
            "number": {"type": "integer", "minimum": 1},
            "reason": sentence(),
            "verdict": {"enum": ["real", "mistaken", "repeated"]},
        });
        Tool::new(
            "report",
            "End with your verdict on each finding",
            json!({"checks": list_of(check, self.found.len())}),
        )
    }

    fn read(&self, report: &Value) -> Result<BTreeSet<usize>> {
        let checks = list(report, "checks")?;
        let mut dropped = BTreeSet::new();
        let mut files_with_real_finding = BTreeSet::new();
        for (position, finding) in self.found.iter().enumerate() {
            let is_dropped = match verdict_on(&checks, position) {
                Some("real") => {
                    files_with_real_finding.insert(&finding.path);
                    false
                }
                // What is repeated must stand once.
                Some("repeated") => files_with_real_finding.contains(&finding.path),
                // A finding with no verdict, or an unclear one, stands.
                verdict => verdict == Some("mistaken"),
            };
            if is_dropped {
                dropped.insert(position);
            }
        }
        Ok(dropped)
    }
}
