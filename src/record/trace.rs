//! What `--preview` shows of the way from a request to an intent.

use serde::Serialize;

/// How a reading came about.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trace {
    pub model_said: Option<String>,
    pub decisions: Vec<Ruling>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    pub field: &'static str,
    pub value: String,
    pub kept: bool,
    pub reason: &'static str,
}
