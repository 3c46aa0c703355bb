//! A GGUF model that runs in this process.
//!
//! A prompt becomes tokens in `chat` and `vocabulary`. `generate` reads those that `prefix_cache`
//! lacks, and then steps the engine, with guesses from `draft`. `sampler` draws each token, `text`
//! streams it, and `calls` finds the tool calls in the finished reply. `background` loads the
//! weights and reads ahead, and `disk_cache` keeps what was read for the next process.

mod background;
mod calls;
pub(super) mod capacity;
mod chat;
mod device;
mod disk_cache;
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
use std::path::Path;
use std::sync::atomic::Ordering;

use engine::{Compute, Decoder, Gguf, Shape};
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};

use super::settings::Settings;
use super::{Model, ModelFile, Prompt, Reply, SIDE_BY_SIDE, Take, Usage};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use background::{PendingDecoder, ReadAhead};
use capacity::{Capacity, Memory};
use chat::ChatTemplate;
use disk_cache::DiskCache;
use generate::{ActiveReply, ReplyBatch, UnreadPrompt};
use prefix_cache::PrefixCache;
use sampler::Sampler;
use vocabulary::Vocabulary;

pub(super) use device::choose as choose_device;
pub(super) use file::{check, check_start, identity};

/// A processor takes minutes to read this many tokens, so no more is put before a model at once for
/// having a longer context.
const WORKING_CONTEXT: usize = 16_384;

/// The last tokens of a text may be spelt otherwise once more text follows them.
const UNSETTLED_TOKENS: usize = 4;

/// A loaded model, with the conversations that it has read lately.
pub struct Local {
    name: String,
    decoder: PendingDecoder,
    /// What tells its conversations on the disk from other models', if they can be saved.
    disk_key: Option<String>,
    reading_ahead: Option<ReadAhead>,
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
        let model = Self::open_on(device, model, settings, events)?;
        model.wait_for_weights(events)?;
        Ok(model)
    }

    /// Starts to load a model onto a device that has been opened already. A fault in its weights
    /// shows only when they are waited for.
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
        Self::load(&model, gguf, shape, compute, threads, capacity, events)
            .map_err(|cause| file::unusable(&model.path, &cause))
    }

    /// Loads the tokenizer and the template of a file that has been found to fit, and starts on
    /// its weights.
    fn load(
        model: &ModelFile,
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
        let disk_key = match compute {
            Compute::Kernels(cpu) => Some((identity(&model.path), cpu.name())),
            Compute::Candle(_) => None,
        };
        let tensors = gguf.tensor_count() as u64;
        let path = model.path.clone();
        let decoder = PendingDecoder::start(tensors, move |tensors_loaded| {
            let progress = |layers_loaded: usize| {
                let done = tensors * layers_loaded as u64 / shape.layers as u64;
                tensors_loaded.store(done, Ordering::Relaxed);
            };
            device::releasing(|| Decoder::load(compute, threads, gguf, shape, &progress))
                .map_err(|cause| file::unusable(&path, &file::error(cause)))
        });
        let prefix_cache = PrefixCache::new(capacity.tokens());
        Ok(Self {
            name: model.name.clone(),
            decoder,
            disk_key: disk_key.map(crate::file::name_for),
            reading_ahead: None,
            capacity,
            prefix_cache,
            vocabulary,
            template,
            grammars: OnceCell::new(),
        })
    }

    /// Waits until the weights have loaded.
    pub fn wait_for_weights(&self, events: &Events) -> Result<&Decoder> {
        self.decoder.wait(events)
    }

    /// Has the model go on from the conversations in `folder`, and leave its own there when it is
    /// dropped. The folder is kept within `limit` bytes.
    pub fn use_disk(&mut self, folder: &Path, limit: u64) {
        let Some(key) = self.disk_key.clone() else {
            return;
        };
        let disk = DiskCache::new(folder.into(), key, limit);
        // The user may have lowered the limit.
        disk.trim();
        if limit > 0 {
            self.prefix_cache.disk = Some(disk);
        }
    }

    /// Ends the reading ahead, and keeps what it has read.
    fn stop_reading_ahead(&mut self) {
        if let Some(sequence) = self.reading_ahead.take().and_then(ReadAhead::stop) {
            let length = sequence.tokens().len();
            self.prefix_cache.keep(sequence, length);
        }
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

impl Drop for Local {
    fn drop(&mut self) {
        self.stop_reading_ahead();
        self.prefix_cache.save();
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

    fn has_read(&self, prompt: &Prompt) -> bool {
        // The last reply and what answered it are always new.
        self.encode(prompt)
            .is_ok_and(|tokens| 4 * self.prefix_cache.reach(&tokens) >= 3 * tokens.len())
    }

    fn read_ahead(&mut self, start: &Prompt) {
        self.stop_reading_ahead();
        let Ok(tokens) = self.admit(start) else {
            return;
        };
        // The last message will go on, so the tokens that end it and open the reply are left out.
        let ends = self.vocabulary.ends();
        let Some(end) = tokens.iter().rposition(|token| ends.contains(token)) else {
            return;
        };
        let known = &tokens[..end.saturating_sub(UNSETTLED_TOKENS)];
        let cached = self.prefix_cache.start_of(known, std::iter::empty());
        self.prefix_cache.make_room(known, 0);
        let prompt = UnreadPrompt::new(known, cached, &self.vocabulary);
        self.reading_ahead = Some(ReadAhead::start(self.decoder.clone(), prompt));
    }

    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        self.stop_reading_ahead();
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
        let decoder = self.decoder.wait(events)?;
        let batch = ReplyBatch::new(decoder, &mut self.prefix_cache, usage, events);
        batch.run(replies, self.template.call_format(), &mut |index, reply| {
            tracing::trace!(
                "exchange {}",
                exchange(&self.template, &prompts[index], &reply)
            );
            take(index, reply)
        })
    }
}

/// A prompt as the model saw it, with its reply, for the diagnostic log.
fn exchange(template: &ChatTemplate, prompt: &Prompt, reply: &Reply) -> serde_json::Value {
    let mut exchange = serde_json::json!({
        "prompt": template.text(&prompt.messages, &prompt.opening).ok(),
        "reply": reply.text,
        "tokens_out": reply.tokens_out,
    });
    // Once JSON has escaped a secret, the log's own scrubber might not know it.
    crate::secrets::scrub_json(&mut exchange);
    exchange
}
