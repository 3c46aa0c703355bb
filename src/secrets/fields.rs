//! Scrubs structured values. Every text is scrubbed unless its field is listed here, so a new field
//! is safe without a thought.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::scrubber::{Scrubber, Strictness};
use crate::error::{Context, Result};

/// Git's ids, people's addresses and times. They are never changed.
const IDS: &[&str] = &[
    "at",
    "authors",
    "blob",
    "commit",
    "commit_id",
    "commit_marks",
    "created_at",
    "lifts",
    "requester",
    "reviewer",
    "sha",
    "tree",
];

/// Names and paths that must keep matching something. Only an unmistakable secret is taken out.
const NAMES: &[&str] = &[
    "base",
    "branch",
    "changed_check_definitions",
    "changed_files",
    "changed_tests",
    "context",
    "files",
    "head",
    "id",
    "path",
    "reached",
    "ref",
    "target",
    "task",
    "unexpected_files",
    "unread",
];

const COMMANDS: &[&str] = &["check", "command"];

pub fn clean_record<T: Serialize + DeserializeOwned>(scrubber: &Scrubber, record: &T) -> Result<T> {
    let original = serde_json::to_value(record).context("prepare a record")?;
    let mut value = original.clone();
    rewrite(&mut value, "", &|field, text| {
        clean_field(scrubber, field, text)
    });
    if let Ok(record) = serde_json::from_value(value) {
        return Ok(record);
    }
    // A secret such as `DB_PASSWORD=integration` has hit one of the record's own fixed words.
    let mut value = original;
    rewrite(&mut value, "", &|field, text| {
        if is_fixed_word(text) {
            text.into()
        } else {
            clean_field(scrubber, field, text)
        }
    });
    serde_json::from_value(value).context("prepare a record")
}

pub fn scrub_json(scrubber: &Scrubber, value: &mut Value) {
    rewrite(value, "", &|field, text| {
        if NAMES.contains(&field) || is_fixed_word(text) {
            scrubber.scrub(text, Strictness::Name)
        } else {
            scrubber.scrub(text, Strictness::Prose)
        }
    });
}

fn clean_field(scrubber: &Scrubber, field: &str, text: &str) -> String {
    if NAMES.contains(&field) {
        scrubber.scrub(text, Strictness::Name)
    } else if COMMANDS.contains(&field) {
        scrubber.clean_command(text)
    } else {
        scrubber.clean(text)
    }
}

/// Whether this could be the name of an enum's case, such as `checks_failed`.
fn is_fixed_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

/// Replaces each text but the ids by what `change` makes of it, given the name of its field.
fn rewrite(value: &mut Value, field: &str, change: &dyn Fn(&str, &str) -> String) {
    match value {
        Value::String(text) if !IDS.contains(&field) => *text = change(field, text),
        Value::Array(items) => {
            for item in items {
                rewrite(item, field, change);
            }
        }
        Value::Object(fields) => {
            for (name, inner) in fields {
                rewrite(inner, name, change);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::CheckKind;

    #[test]
    fn a_field_that_nobody_listed_is_scrubbed_and_a_path_keeps_its_words() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_variable("DB_PASSWORD", "sessions");
        scrubber.learn_variable("API_KEY", "k3y9Xq27");
        let record = json!({
            "new": [{"deep": "sessions k3y9Xq27"}],
            "files": ["app/sessions.py", "k3y9Xq27.txt"],
        });
        assert_eq!(
            clean_record(&scrubber, &record).unwrap(),
            json!({
                "new": [{"deep": "[redacted] [redacted]"}],
                "files": ["app/sessions.py", "[redacted].txt"],
            })
        );
    }

    #[test]
    fn a_secret_that_is_a_records_own_word_leaves_it_readable() {
        let mut scrubber = Scrubber::new();
        scrubber.learn_variable("DB_PASSWORD", "integration");
        let record = (CheckKind::Integration, "mode integration".to_owned());
        assert_eq!(
            clean_record(&scrubber, &record).unwrap(),
            (CheckKind::Integration, "mode [redacted]".into())
        );
    }
}
