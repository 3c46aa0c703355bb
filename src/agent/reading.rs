//! What the model made of a request, and the sifting that drops its placeholders and repeats. Pure.

use serde::Deserialize;

use super::browse::plain_path;
use crate::record::{Trace, TraceEntry};
use crate::{paths, text};

/// The model's understanding of a request, or its question about it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub understanding: String,
    pub assumptions: Vec<String>,
    pub constraints: Vec<String>,
    pub success_criteria: Vec<String>,
    /// The files that must change, both existing and new.
    pub files: Vec<String>,
    /// The question for the user. It is empty if there is none.
    pub question: String,
    /// The question's possible answers, the likeliest first.
    pub choices: Vec<String>,
}

/// Whether `text` is empty, or a placeholder with which a model fills a field that it has no use for.
pub fn says_nothing(text: &str) -> bool {
    matches!(
        text::words(text).join(" ").as_str(),
        "" | "none" | "n a" | "no" | "true" | "false" | "null" | "无"
    )
}

/// Keeps or drops a reading's items one by one, and notes why.
#[derive(Default)]
struct Sieve {
    decisions: Vec<TraceEntry>,
    /// The words of each item so far, by which a repeat is known.
    seen: Vec<Vec<String>>,
}

impl Sieve {
    fn keep(&mut self, field: &'static str, value: &str, reason: &'static str) {
        self.decisions.push(TraceEntry {
            field,
            value: value.into(),
            kept: true,
            reason,
        });
    }

    fn discard(&mut self, field: &'static str, value: &str, reason: &'static str) {
        self.decisions.push(TraceEntry {
            field,
            value: value.into(),
            kept: false,
            reason,
        });
    }

    /// Drops placeholders, and what has been said before.
    fn sentences(&mut self, field: &'static str, items: &[String]) -> Vec<String> {
        let mut kept = Vec::new();
        for item in items {
            let item = text::one_line(item);
            let words = text::words(&item);
            if says_nothing(&item) {
                self.discard(field, &item, "it says nothing");
            } else if self.seen.contains(&words) {
                self.discard(field, &item, "it repeats another item");
            } else {
                self.keep(field, &item, "from the model");
                kept.push(item);
            }
            self.seen.push(words);
        }
        kept
    }

    /// Drops repeats, and paths that no edit may have. `origin` is the reason noted for the others.
    fn files(&mut self, paths: &[String], origin: &'static str) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        for path in paths {
            let path = plain_path(path);
            if paths::require_writable(path).is_err() {
                self.discard("files", path, "no edit may go there");
            } else if kept.iter().any(|known| known == path) {
                self.discard("files", path, "it repeats another item");
            } else {
                self.keep("files", path, origin);
                kept.push(path.into());
            }
        }
        kept
    }
}

/// `raw` as it may go into an intent, with the trace of each decision. Any `listed` files take the
/// place of the model's.
pub fn sifted(
    raw: Reading,
    model_said: String,
    request: &str,
    listed: &[String],
) -> (Reading, Trace) {
    let mut sieve = Sieve::default();
    let understanding = sieve.sentences("understanding", &[raw.understanding]).pop();
    let understanding = understanding.unwrap_or_else(|| text::one_line(request));

    // A criterion may restate the task, but a constraint or an assumption that does adds nothing.
    sieve.seen.clear();
    let success_criteria = sieve.sentences("success_criteria", &raw.success_criteria);
    sieve.seen.push(text::words(request));
    sieve.seen.push(text::words(&understanding));

    let files = if listed.is_empty() {
        sieve.files(&raw.files, "from the model")
    } else {
        sieve.files(listed, "you listed it")
    };
    let reading = Reading {
        understanding,
        constraints: sieve.sentences("constraints", &raw.constraints),
        assumptions: sieve.sentences("assumptions", &raw.assumptions),
        success_criteria,
        files,
        question: text::one_line(&raw.question),
        choices: raw
            .choices
            .iter()
            .map(|choice| text::one_line(choice))
            .collect(),
    };
    let trace = Trace {
        model_said: Some(model_said),
        decisions: sieve.decisions,
    };
    (reading, trace)
}
