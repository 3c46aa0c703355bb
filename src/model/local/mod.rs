//! A GGUF model that runs in this process.

mod calls;
pub(super) mod capacity;
mod chat;
mod device;
mod draft;
mod file;
mod generate;
mod measure;
mod recent;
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
use capacity::Capacity;
use chat::Template;
use generate::{Batch, Writer};
use recent::Recent;
use sampler::Sampler;
use vocabulary::Vocabulary;

pub(super) use file::{check, check_start};

/// A processor takes minutes to read this many tokens, so no more is put before a model at once for
/// having a longer context.
const WORKING_CONTEXT: usize = 16_384;

pub struct Local {
    name: String,
    decoder: Decoder,
    capacity: Capacity,
    recent: Recent,
    vocabulary: Vocabulary,
    template: Template,
    /// Built when a reply first has a schema.
    grammars: OnceCell<Result<ParserFactory>>,
}

impl Local {
    /// Loads a model onto the best backend that the settings, the machine and the model allow.
    pub fn open(model: ModelFile, settings: &Settings, events: &Events) -> Result<Self> {
        let device = device::choose(settings.device, events)?;
        events.step(format!("Loading {}", model.name));
        let unusable = |cause| file::unusable(&model.path, &cause);
        let gguf = file::open(&model.path).map_err(unusable)?;
        let shape = Shape::read(&gguf).map_err(file::error).map_err(unusable)?;
        // A graphics card has memory of its own for the weights.
        let (weights, memory) = (
            if device.is_cuda() { 0 } else { gguf.bytes() },
            capacity::machine_memory(),
        );
        capacity::admit_weights(&model.name, weights, memory)?;
        let compute = Compute::best(device, &shape);
        let per_token = compute.bytes_per_token(&shape, SIDE_BY_SIDE);
        let capacity = Capacity::new(&shape, weights, per_token, memory, settings.context);
        Self::load(
            model.name,
            gguf,
            shape,
            (compute, device::threads(settings)),
            capacity,
            events,
        )
        .map_err(unusable)
    }

    fn load(
        name: String,
        gguf: Gguf,
        shape: Shape,
        (compute, threads): (Compute, usize),
        capacity: Capacity,
        events: &Events,
    ) -> Result<Self> {
        let vocabulary = Vocabulary::load(&gguf)?;
        if vocabulary.len() > shape.vocabulary {
            return Err(Error::failure("it has more tokens than embeddings"));
        }
        let (template, tensors) = (
            Template::load(&gguf, &vocabulary, events),
            gguf.tensor_count() as u64,
        );
        let progress = |layers| {
            events.progress(
                tensors * layers as u64 / shape.layers as u64,
                tensors,
                Unit::Tensors,
            )
        };
        let decoder =
            Decoder::load(compute, threads, gguf, shape, &progress).map_err(file::error)?;
        let recent = Recent::new(capacity.tokens());
        Ok(Self {
            name,
            decoder,
            capacity,
            recent,
            vocabulary,
            template,
            grammars: OnceCell::new(),
        })
    }

    fn encode(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.template
            .encode(&prompt.messages, &prompt.opening, &self.vocabulary)
    }

    /// The prompt's tokens, which leave room for a reply.
    fn admit(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        let tokens = self.encode(prompt)?;
        self.capacity
            .admit(&self.name, tokens.len())
            .map(|()| tokens)
    }

    /// What holds the reply to its schema, or to a call of one of its tools.
    fn grammar(&self, prompt: &Prompt) -> Result<Option<Matcher>> {
        let grammar = match (&prompt.tools[..], &prompt.schema) {
            ([], None) => return Ok(None),
            ([], Some(schema)) => TopLevelGrammar::from_json_schema(calls::spaced(schema.clone())),
            (tools, _) => TopLevelGrammar::from_lark(self.template.call_format().grammar(tools)),
        };
        let grammars = self.grammars.get_or_init(|| {
            let grammars = ParserFactory::new_simple(&self.vocabulary.for_grammars());
            let mut grammars = grammars.context("prepare constrained decoding")?;
            grammars.quiet();
            Ok(grammars)
        });
        let parser = grammars
            .as_ref()
            .map_err(Clone::clone)?
            .create_parser(grammar);
        Ok(Some(Matcher::new(Ok(
            parser.context("compile the reply's schema")?
        ))))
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
        let mut writers = Vec::new();
        for (index, prompt) in prompts.iter().enumerate() {
            let sampler = Sampler::new(&prompt.generation, self.grammar(prompt)?, &self.vocabulary);
            let events = (index == 0 && prompt.tools.is_empty()).then(|| events.clone());
            writers.push(Writer::new(
                index,
                prompt,
                self.admit(prompt)?,
                sampler,
                self.context(),
                events,
            ));
        }
        Batch::new(&self.decoder, &mut self.recent, usage, events).run(
            writers,
            self.template.call_format(),
            take,
        )
    }
}
