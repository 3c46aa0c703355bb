//! What `--preview` shows of the way from a request to an intent.

use serde::Serialize;

/// How a request came to be understood as it was.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trace {
    /// The model's reply, before any rule was applied to it.
    pub model_said: Option<String>,
    pub decisions: Vec<TraceEntry>,
}

/// Whether one value that the model proposed was kept for the intent, and why.
#[derive(Clone, Debug, Serialize)]
pub struct TraceEntry {
    /// The field of the intent that the value was meant for.
    pub field: &'static str,
    pub value: String,
    pub kept: bool,
    pub reason: &'static str,
}
