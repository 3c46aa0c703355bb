//! The language model: what can be asked of one, and how a name becomes a loaded model.
//!
//! `catalog` reads a `--model` value as a [`Choice`], and [`load`] makes a [`Model`] of it. That is
//! either a `server`, which is asked over HTTP, or a `local` one, whose file `store` fetches and
//! the engine runs. `first_load` has a local one prove itself.

pub mod address;
pub mod catalog;
#[cfg(feature = "model")]
mod first_load;
#[cfg(feature = "model")]
mod http;
#[cfg(feature = "model")]
mod local;
#[cfg(feature = "model")]
mod masked;
#[cfg(feature = "model")]
mod plain;
pub mod reply;
#[cfg(test)]
pub mod scripted;
#[cfg(feature = "model")]
mod server;
pub mod settings;
pub mod speed;
#[cfg(feature = "model")]
mod store;
mod tool;
mod trial;

use std::ops::ControlFlow;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::Generation;
use crate::error::{Error, Result};
use crate::event::Events;
use catalog::Choice;
use settings::Settings;
pub use tool::{Tool, ToolCall, without_limits};
pub use trial::call_a_tool;

/// Who speaks in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
    /// An assistant's calls, or the one that a tool's message answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The tools that are introduced here. A later one leaves the conversation's start as it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Tool>,
}

impl Message {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self {
            role,
            content: content.into(),
            calls: Vec::new(),
            offers: Vec::new(),
        }
    }
}

/// A conversation for the model to answer, with the form that its reply must take.
#[derive(Clone, Default, Serialize)]
pub struct Prompt {
    pub messages: Vec<Message>,
    /// The tools of which the reply should call one. A message must have offered each.
    #[serde(skip)]
    pub tools: Vec<Tool>,
    /// Text that the reply continues. It is not part of [`Reply::text`].
    pub opening: String,
    /// A JSON schema that the reply must match.
    pub schema: Option<serde_json::Value>,
    /// The reply ends before the first of these.
    pub stop: Vec<String>,
    /// What may end the reply early, by its text so far.
    #[serde(skip)]
    pub watch: Option<Watch>,
    pub generation: Generation,
}

impl Prompt {
    /// Whether the reply is worth showing as it is written. A tool call or a JSON object is not.
    pub fn is_reply_for_people(&self) -> bool {
        self.tools.is_empty() && self.schema.is_none()
    }
}

/// Is given a reply's whole lines so far, and returns the length in bytes at which to end it, if
/// any.
type FindEnd = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// Sees a reply's whole lines whenever there is a new one, and may end it at a length.
#[derive(Clone)]
pub struct Watch(std::sync::Arc<FindEnd>);

impl Watch {
    pub fn new(find_end: impl Fn(&str) -> Option<usize> + Send + Sync + 'static) -> Self {
        Self(std::sync::Arc::new(find_end))
    }
}

/// What the model answered to one prompt.
#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// Whether the token limit or the context ended the reply before the model did.
    pub cut_off: bool,
    /// Why the server could not read what the model wrote, which is then lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    pub tokens_in: usize,
    pub tokens_out: usize,
}

/// Tokens read and written, in replies that were abandoned too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub tokens_in: usize,
    pub tokens_out: usize,
    /// Those of `tokens_in` that were cached, and not read again.
    pub tokens_cached: usize,
}

/// Receives each reply with its prompt's index, and says whether the others are still wanted.
pub type Take<'a> = &'a mut dyn FnMut(usize, Reply) -> Result<ControlFlow<()>>;

/// A language model that is ready to answer, in this process or behind a server.
pub trait Model {
    /// The name for the record. It holds no local path.
    fn name(&self) -> &str;

    /// The other machine that prompts are sent to, if any.
    fn remote_host(&self) -> Option<&str> {
        None
    }

    /// Whether a prompt may have an opening, stop sequences and a watch.
    fn continues(&self) -> bool {
        false
    }

    /// How many tokens a prompt and its reply may have together.
    fn context(&self) -> usize;

    /// The context to plan for when choosing how much to show at once. It is less than the whole
    /// where reading that much would take too long.
    fn working_context(&self) -> usize {
        self.context()
    }

    /// How many tokens the context has left for a reply to `prompt`.
    fn room(&self, prompt: &Prompt) -> Result<usize>;

    /// Whether most of `prompt` is known to be cached, so that going on from it costs little.
    fn has_read(&self, _prompt: &Prompt) -> bool {
        false
    }

    /// Begins to read, on another thread, what the next prompt is likely to start with. Its last
    /// message may still grow.
    fn read_ahead(&mut self, _start: &Prompt) {}

    /// Writes the replies side by side, starting them in order, and hands over each as it ends.
    /// Only the first is streamed. Fails when a prompt does not fit: it is never shortened.
    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()>;

    /// Writes the reply to one prompt.
    #[cfg(feature = "model")]
    fn complete(&mut self, prompt: &Prompt, usage: &mut Usage, events: &Events) -> Result<Reply> {
        let mut only = None;
        self.complete_each(
            std::slice::from_ref(prompt),
            usage,
            events,
            &mut |_, reply| {
                only = Some(reply);
                Ok(ControlFlow::Break(()))
            },
        )?;
        only.ok_or_else(|| Error::failure("the model gave no reply"))
    }
}

/// A loaded model, which one task after another may use.
pub type Shared = std::rc::Rc<std::cell::RefCell<Box<dyn Model>>>;

/// How many replies are in progress at once. Four tokens cost a processor little more than one.
#[cfg(feature = "model")]
const SIDE_BY_SIDE: usize = 4;

/// Where models come from and where they are kept.
#[derive(Clone, Debug)]
pub struct Sources {
    /// The URL of the Hugging Face hub, or of a mirror.
    pub endpoint: String,
    /// The user's token for the hub.
    pub token: Option<String>,
    /// The servers' keys and addresses, by their variable.
    pub server_variables: std::collections::HashMap<&'static str, String>,
    /// Whether the hub must not be asked.
    pub offline: bool,
    /// The cache that every Hugging Face client shares.
    pub hub_cache: PathBuf,
    /// The folder for the GGUF files that are made from safetensors, and for the verdicts of trials.
    pub quantized: PathBuf,
    /// The folder for what local models have read, which holds the user's code.
    pub prompt_cache: PathBuf,
}

/// A model that is ready to load.
#[derive(Clone, Debug, Serialize)]
pub struct ModelFile {
    pub name: String,
    pub path: PathBuf,
}

#[cfg(feature = "model")]
pub use {
    first_load::{downloaded_default, fetch},
    server::offered,
    store::{cached, pull},
};

/// The best model beyond the default that the device's memory holds, in words.
#[cfg(feature = "model")]
pub fn recommendation(settings: &Settings) -> Option<String> {
    let device = local::choose_device(settings.device, &Events::silent()).ok()?;
    let memory = local::capacity::Memory::of(&device).bytes;
    let alias = catalog::recommended(memory)?;
    let memory = local::capacity::gigabytes(memory);
    Some(format!(
        "with {memory} of memory, try `--model {}`",
        alias.name
    ))
}

/// Connects to the chosen server, or fetches and loads the chosen local model.
#[cfg(feature = "model")]
pub fn load(
    choice: &Choice,
    sources: &Sources,
    settings: &Settings,
    events: &Events,
) -> Result<Box<dyn Model>> {
    let model: Box<dyn Model> = match choice {
        Choice::Server(address) => {
            Box::new(server::Server::connect(address, sources, settings, events)?)
        }
        _ => Box::new(first_load::open(choice, sources, settings, events)?),
    };
    Ok(Box::new(masked::Masked(model)))
}

/// Loads a model and times `work` on it, for `model bench`.
#[cfg(feature = "model")]
pub fn measure(
    file: ModelFile,
    work: &speed::Work,
    settings: &Settings,
    events: &Events,
) -> Result<speed::Speed> {
    let began = std::time::Instant::now();
    let mut engine = local::Local::open(file, settings, events)?;
    let load_seconds = began.elapsed().as_secs_f64();
    Ok(speed::Speed {
        load_seconds,
        ..engine.measure(work, events)?
    })
}

#[cfg(not(feature = "model"))]
pub use absent::{cached, downloaded_default, fetch, load, measure, offered, pull, recommendation};

/// Stand-ins for a build without the `model` feature, so that callers need no `cfg` of their own.
#[cfg(not(feature = "model"))]
mod absent {
    use super::speed::{Speed, Work};
    use super::{
        Choice, Error, Events, Model, ModelFile, Result, Settings, Sources, catalog::Alias,
    };

    fn error() -> Error {
        Error::input("this git-agent was built without the `model` feature")
            .hint("pass --model none, or install it with its default features")
    }

    pub fn measure(_: ModelFile, _: &Work, _: &Settings, _: &Events) -> Result<Speed> {
        Err(error())
    }

    pub fn load(_: &Choice, _: &Sources, _: &Settings, _: &Events) -> Result<Box<dyn Model>> {
        Err(error())
    }

    pub fn pull(_: &Choice, _: &Sources, _: &Events) -> Result<ModelFile> {
        Err(error())
    }

    pub fn offered(_: &super::address::Address, _: &Sources, _: &Settings) -> Result<Vec<String>> {
        Err(error())
    }

    pub fn fetch(_: &Choice, _: &Sources, _: &Settings, _: &Events) -> Result<ModelFile> {
        Err(error())
    }

    pub fn downloaded_default(_: &Sources, _: &Settings, _: &Events) -> Option<Choice> {
        None
    }

    pub fn recommendation(_: &Settings) -> Option<String> {
        None
    }

    pub fn cached(_: &Alias, _: &Sources) -> Option<std::path::PathBuf> {
        None
    }
}
