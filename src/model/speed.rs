//! What `model bench` measures, and its figures.

use serde::Serialize;

/// What `model bench` is asked to measure.
pub enum Work {
    /// Reads 512 tokens and writes 64, and does both again after `depth` tokens.
    Tokens { depth: Option<usize> },
    /// One greedy reply, or sampled candidates.
    Reply {
        message: String,
        tokens: usize,
        candidates: Option<usize>,
    },
    /// Scores how well the model predicts this text.
    Perplexity(String),
}

/// The result of `model bench`.
#[derive(Default, Serialize)]
pub struct Speed {
    pub model: String,
    pub device: String,
    pub load_seconds: f64,
    /// Each figure under its name.
    #[serde(flatten)]
    pub figures: serde_json::Map<String, serde_json::Value>,
}

impl Speed {
    /// The figures as the terminal shows them.
    pub fn text(&self) -> String {
        let mut figures = String::new();
        for (name, value) in &self.figures {
            let name = name.replace('_', " ");
            figures += &match value.as_f64() {
                Some(number) => format!("{name}: {}\n", (number * 100.0).round() / 100.0),
                None => format!("{name}:\n{}\n", value.as_str().unwrap_or_default()),
            };
        }
        format!(
            "{} on {}, loaded in {:.1} s\n{figures}",
            self.model, self.device, self.load_seconds
        )
    }
}
