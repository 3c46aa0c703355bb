//! A GGUF model that runs in this process.
//!
//! A prompt becomes tokens in `chat` and `vocabulary`. `generate` reads those that `prefix_cache`
//! lacks, and then steps the engine, with guesses from `draft`. `sampler` draws each token, `text`
//! streams it, and `calls` finds the tool calls in the finished reply.

mod calls;
pub(super) mod capacity;
mod chat;
mod device;
mod draft;
mod file;
mod generate;
mod jinja;
mod measure;
mod prefix_cache;
mod sampler;
mod tags;
#[cfg(test)]
mod tests;
mod text;
pub(super) mod vocabulary;

use std::cell::OnceCell;

use engine::{Compute, Decoder, Gguf, Shape};
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};

use super::settings::Settings;
use super::{Model, ModelFile, Prompt, SIDE_BY_SIDE, Take, Usage};
use crate::error::{Context, Error, Result};
use crate::event::{Events, Unit};
use capacity::{Capacity, Memory};
use chat::ChatTemplate;
use generate::{ActiveReply, ReplyBatch};
use prefix_cache::PrefixCache;
use sampler::Sampler;
use vocabulary::Vocabulary;

pub(super) use device::choose as choose_device;
pub(super) use file::{check, check_start, identity};

/// A processor takes minutes to read this many tokens, so no more is put before a model at once for
/// having a longer context.
const WORKING_CONTEXT: usize = 16_384;

/// A loaded model, with the conversations that it has read lately.
pub struct Local {
    name: String,
    decoder: Decoder,
    capacity: Capacity,
    prefix_cache: PrefixCache,
    vocabulary: Vocabulary,
    template: ChatTemplate,
    /// What compiles grammars for this vocabulary. It is built when a reply first needs one.
    grammars: OnceCell<Result<ParserFactory>>,
}

impl Local {
    /// Loads a model onto the best backend that the settings, the machine and the model allow.
    pub fn open(model: ModelFile, settings: &Settings, events: &Events) -> Result<Self> {
        let device = device::choose(settings.device, events)?;
        Self::open_on(device, model, settings, events)
    }

    /// Loads a model onto a device that has been opened already.
    pub fn open_on(
        device: candle_core::Device,
        model: ModelFile,
        settings: &Settings,
        events: &Events,
    ) -> Result<Self> {
        events.step(format!("Loading {}", model.name));
        let gguf = file::open(&model.path).map_err(|cause| file::unusable(&model.path, &cause))?;
        let shape =
            Shape::read(&gguf).map_err(|cause| file::unusable(&model.path, &file::error(cause)))?;
        let weights = gguf.bytes();
        let memory = Memory::of(&device);
        capacity::admit_weights(&model.name, weights, memory)?;
        let compute = Compute::best(device, &shape);
        let per_token = compute.bytes_per_token(&shape, SIDE_BY_SIDE);
        let capacity = Capacity::new(&shape, weights, per_token, memory, settings.context);
        let threads = device::threads(settings);
        device::releasing(|| {
            Self::load(model.name, gguf, shape, compute, threads, capacity, events)
        })
        .map_err(|cause| file::unusable(&model.path, &cause))
    }

    /// Loads the tokenizer, the template and the weights of a file that has been found to fit.
    fn load(
        name: String,
        gguf: Gguf,
        shape: Shape,
        compute: Compute,
        threads: usize,
        capacity: Capacity,
        events: &Events,
    ) -> Result<Self> {
        let vocabulary = Vocabulary::load(&gguf)?;
        if vocabulary.len() > shape.vocabulary {
            return Err(Error::failure("it has more tokens than embeddings"));
        }
        let template = ChatTemplate::load(&gguf, &vocabulary, events);
        let tensors = gguf.tensor_count() as u64;
        let decoder = Decoder::load(compute, threads, gguf, shape, &|layers_loaded| {
            let done = tensors * layers_loaded as u64 / shape.layers as u64;
            events.progress(done, tensors, Unit::Tensors);
        })
        .map_err(file::error)?;
        let prefix_cache = PrefixCache::new(capacity.tokens());
        Ok(Self {
            name,
            decoder,
            capacity,
            prefix_cache,
            vocabulary,
            template,
            grammars: OnceCell::new(),
        })
    }

    /// Empties the cache of what the model has read.
    pub fn forget_conversations(&mut self) {
        self.prefix_cache = PrefixCache::new(self.capacity.tokens());
    }

    fn encode(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.template
            .encode(&prompt.messages, &prompt.opening, &self.vocabulary)
    }

    /// The prompt's tokens. Fails unless they leave room for a reply.
    fn admit(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        let tokens = self.encode(prompt)?;
        self.capacity.admit(&self.name, tokens.len())?;
        Ok(tokens)
    }

    /// What holds the reply to its schema, or to a call of one of its tools.
    fn grammar(&self, prompt: &Prompt) -> Result<Option<Matcher>> {
        let grammar = match (&prompt.tools[..], &prompt.schema) {
            ([], None) => return Ok(None),
            ([], Some(schema)) => {
                TopLevelGrammar::from_json_schema(calls::with_fixed_spacing(schema.clone()))
            }
            (tools, _) => TopLevelGrammar::from_lark(self.template.call_format().grammar(tools)),
        };
        let factory = self.grammars.get_or_init(|| {
            let mut factory = ParserFactory::new_simple(&self.vocabulary.for_grammars())
                .context("prepare constrained decoding")?;
            factory.quiet();
            Ok(factory)
        });
        let factory = factory.as_ref().map_err(Clone::clone)?;
        let parser = factory
            .create_parser(grammar)
            .context("compile the reply's schema")?;
        Ok(Some(Matcher::new(Ok(parser))))
    }
}

impl Model for Local {
    fn name(&self) -> &str {
        &self.name
    }

    fn continues(&self) -> bool {
        true
    }

    fn context(&self) -> usize {
        self.capacity.context()
    }

    fn working_context(&self) -> usize {
        self.context().min(WORKING_CONTEXT)
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.context().saturating_sub(self.encode(prompt)?.len()))
    }

    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let mut replies = Vec::new();
        for (index, prompt) in prompts.iter().enumerate() {
            let sampler = Sampler::new(&prompt.generation, self.grammar(prompt)?, &self.vocabulary);
            let tokens = self.admit(prompt)?;
            // Several streams at once could not be read.
            let stream = (index == 0 && prompt.is_reply_for_people()).then(|| events.clone());
            replies.push(ActiveReply::new(
                index,
                prompt,
                tokens,
                sampler,
                self.context(),
                stream,
            ));
        }
        let batch = ReplyBatch::new(&self.decoder, &mut self.prefix_cache, usage, events);
        batch.run(replies, self.template.call_format(), take)
    }
}
