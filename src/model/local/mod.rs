//! A GGUF model that runs in this process.

mod backend;
mod calls;
mod chat;
mod decoder;
mod device;
mod draft;
mod generate;
mod gguf;
#[cfg(target_arch = "x86_64")]
mod kernels;
mod measure;
mod recent;
mod sampler;
pub(super) mod shape;
#[cfg(test)]
mod tests;
mod text;
pub(super) mod vocabulary;

use std::cell::OnceCell;

use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::json;

use super::settings::Settings;
use super::speed::{Speed, Work};
use super::{Model, ModelFile, Prompt, Take, Usage, tool};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use backend::{Backend, Candle};
use chat::Template;
use decoder::Decoder;
use generate::{Batch, Writer};
use gguf::Gguf;
use recent::Recent;
use sampler::Sampler;
use shape::Shape;
use vocabulary::Vocabulary;

pub(super) use gguf::{check, check_start};

/// A local model, whatever its backend.
pub trait Engine: Model {
    fn measure(&mut self, work: &Work, events: &Events) -> Result<Speed>;
}

/// Loads a model onto the best backend that the settings, the machine and the model allow.
pub fn open(file: ModelFile, settings: &Settings, events: &Events) -> Result<Box<dyn Engine>> {
    let device = device::choose(settings.device, events)?;
    events.step(format!("Loading {}", file.name));
    let open = |name| -> Result<Box<dyn Engine>> {
        let gguf = Gguf::open(&file.path)?;
        let shape = Shape::read(&gguf).map_err(gguf::error)?;
        #[cfg(target_arch = "x86_64")]
        if device.is_cpu()
            && let Some(native) =
                backend::Native::new(&shape, device::threads(settings)).map_err(gguf::error)?
        {
            return Ok(Box::new(Local::load(name, native, gguf, shape, events)?));
        }
        Ok(Box::new(Local::load(name, Candle::new(device), gguf, shape, events)?))
    };
    open(file.name).map_err(|cause| gguf::unusable(&file.path, &cause))
}

struct Local<B: Backend> {
    name: String,
    decoder: Decoder<B>,
    recent: Recent<B>,
    vocabulary: Vocabulary,
    template: Template,
    /// Built when a reply first has a schema.
    grammars: OnceCell<Result<ParserFactory>>,
}

impl<B: Backend> Local<B> {
    fn load(name: String, backend: B, gguf: Gguf, shape: Shape, events: &Events) -> Result<Self> {
        let vocabulary = Vocabulary::load(&gguf)?;
        if vocabulary.len() > shape.vocabulary {
            return Err(Error::failure("it has more tokens than embeddings"));
        }
        let template = Template::load(&gguf, &vocabulary, events);
        let decoder = Decoder::load(backend, gguf, shape, events).map_err(gguf::error)?;
        Ok(Self { name, decoder, recent: Recent::default(), vocabulary, template, grammars: OnceCell::new() })
    }

    fn encode(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.template.encode(&prompt.messages, &prompt.opening, &self.vocabulary)
    }

    /// The prompt's tokens, which leave room for a reply.
    fn admit(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        let (tokens, context) = (self.encode(prompt)?, self.decoder.shape.context);
        if tokens.is_empty() || tokens.len() >= context {
            let count = tokens.len();
            return Err(Error::failure(format!(
                "the prompt has {count} tokens, and {} holds {context}",
                self.name
            ))
            .hint("shorten the request or AGENTS.md, or use a model with a larger context"));
        }
        Ok(tokens)
    }

    /// What holds the reply to its schema, or to a call of one of its tools.
    fn grammar(&self, prompt: &Prompt) -> Result<Option<Matcher>> {
        let format = self.template.call_format();
        let call = (!prompt.tools.is_empty()).then(|| tool::call_schema(&prompt.tools, format.key));
        let Some(mut schema) = call.or_else(|| prompt.schema.clone()) else { return Ok(None) };
        let grammars = self.grammars.get_or_init(|| {
            let grammars = ParserFactory::new_simple(&self.vocabulary.for_grammars());
            let mut grammars = grammars.context("prepare constrained decoding")?;
            grammars.quiet();
            Ok(grammars)
        });
        // Fixed spacing, or a small model can pad the reply with blanks up to the token limit.
        schema["x-guidance"] =
            json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
        let grammars = grammars.as_ref().map_err(Clone::clone)?;
        let parser = grammars.create_parser(match prompt.tools.is_empty() {
            true => TopLevelGrammar::from_json_schema(schema),
            false => TopLevelGrammar::from_lark(format.grammar(&schema)),
        });
        Ok(Some(Matcher::new(Ok(parser.context("compile the reply's schema")?))))
    }
}

impl<B: Backend> Model for Local<B> {
    fn name(&self) -> &str {
        &self.name
    }

    fn continues(&self) -> bool {
        true
    }

    fn context(&self) -> usize {
        self.decoder.shape.context
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.decoder.shape.context.saturating_sub(self.encode(prompt)?.len()))
    }

    fn complete_each(
        &mut self,
        prompts: &[Prompt],
        usage: &mut Usage,
        events: &Events,
        take: Take,
    ) -> Result<()> {
        let mut writers = Vec::new();
        for (index, prompt) in prompts.iter().enumerate() {
            let sampler = Sampler::new(&prompt.generation, self.grammar(prompt)?, &self.vocabulary);
            let events = (index == 0 && prompt.tools.is_empty()).then(|| events.clone());
            writers.push(Writer::new(
                index,
                prompt,
                self.admit(prompt)?,
                sampler,
                self.decoder.shape.context,
                events,
            ));
        }
        Batch::new(&self.decoder, &mut self.recent, usage, events).run(writers, take)
    }
}
