//! The language model: what can be asked of one, and how a name becomes a loaded model.

pub mod catalog;
#[cfg(feature = "model")]
mod local;
#[cfg(test)]
pub mod scripted;
#[cfg(feature = "model")]
mod store;

use std::path::PathBuf;

use serde::Serialize;

use crate::config::Generation;
use crate::error::Result;
use crate::event::Events;
use catalog::Choice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Prompt {
    pub messages: Vec<Message>,
    /// Text that the reply continues. It is not part of [`Reply::text`].
    pub opening: String,
    /// A JSON schema that the reply must match.
    pub schema: Option<serde_json::Value>,
    /// The reply ends before the first of these.
    pub stop: Vec<String>,
    pub generation: Generation,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub text: String,
    /// The token limit or the context ended the reply before the model did.
    pub cut_off: bool,
    pub tokens_in: usize,
    pub tokens_out: usize,
}

pub trait Model {
    /// The name for the record. It holds no local path.
    fn name(&self) -> &str;

    /// How many tokens the context has left for a reply to `prompt`.
    fn room(&self, prompt: &Prompt) -> Result<usize>;

    /// Fails when the prompt does not fit: it is never shortened.
    fn complete(&mut self, prompt: &Prompt, events: &Events) -> Result<Reply>;
}

/// Where models come from and where they are kept.
#[derive(Clone, Debug)]
pub struct Sources {
    pub endpoint: String,
    pub token: Option<String>,
    pub offline: bool,
    /// The cache that every Hugging Face client shares.
    pub hub_cache: PathBuf,
    /// Holds the GGUF files made from safetensors.
    pub quantized: PathBuf,
}

/// A model that is ready to load.
#[derive(Clone, Debug, Serialize)]
pub struct ModelFile {
    pub name: String,
    pub path: PathBuf,
}

#[cfg(feature = "model")]
pub use store::{cached, pull};

#[cfg(feature = "model")]
pub fn load(choice: &Choice, sources: &Sources, events: &Events) -> Result<Box<dyn Model>> {
    let file = pull(choice, sources, events)?;
    events.step(format!("Loading {}", file.name));
    Ok(Box::new(local::Local::load(file, events)?))
}

#[cfg(not(feature = "model"))]
pub use absent::{cached, load, pull};

#[cfg(not(feature = "model"))]
mod absent {
    use super::{Choice, Events, Model, ModelFile, Result, Sources, catalog::Alias};
    use crate::error::Error;

    fn error() -> Error {
        Error::input("this git-agent was built without the `model` feature")
            .hint("pass --model none, or install it with its default features")
    }

    pub fn load(_: &Choice, _: &Sources, _: &Events) -> Result<Box<dyn Model>> {
        Err(error())
    }

    pub fn pull(_: &Choice, _: &Sources, _: &Events) -> Result<ModelFile> {
        Err(error())
    }

    pub fn cached(_: &Alias, _: &Sources) -> Option<std::path::PathBuf> {
        None
    }
}
