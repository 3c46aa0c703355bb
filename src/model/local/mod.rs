//! A GGUF model that runs in this process.

mod chat;
mod decoder;
mod generate;
mod gguf;
mod sampler;
#[cfg(test)]
mod tests;
pub(super) mod vocabulary;

use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::{Model, ModelFile, Prompt, Reply};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use chat::Template;
use decoder::Decoder;
use gguf::Gguf;
use sampler::Sampler;
use vocabulary::Vocabulary;

pub(super) use gguf::check;

pub struct Local {
    name: String,
    decoder: Decoder,
    vocabulary: Vocabulary,
    template: Template,
    grammars: ParserFactory,
}

impl Local {
    pub fn load(file: ModelFile, events: &Events) -> Result<Self> {
        let load = |name| -> Result<Self> {
            let mut gguf = Gguf::open(&file.path)?;
            let decoder = Decoder::load(&mut gguf, events).map_err(gguf::error)?;
            let vocabulary = Vocabulary::load(&gguf)?;
            if vocabulary.len() > decoder.vocabulary_size() {
                return Err(Error::failure("it has more tokens than embeddings"));
            }
            let template = Template::load(&gguf, &vocabulary, events);
            let mut grammars = ParserFactory::new_simple(&vocabulary.for_grammars())
                .context("prepare constrained decoding")?;
            grammars.quiet();
            Ok(Self { name, decoder, vocabulary, template, grammars })
        };
        load(file.name).map_err(|cause| gguf::unusable(&file.path, &cause))
    }

    fn encode(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.template.encode(&prompt.messages, &prompt.opening, &self.vocabulary)
    }

    fn grammar(&self, schema: &Value) -> Result<Matcher> {
        let mut schema = schema.clone();
        // Fixed spacing, or a small model can pad the reply with blanks up to the token limit.
        schema["x-guidance"] =
            json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
        let parser = self.grammars.create_parser(TopLevelGrammar::from_json_schema(schema));
        Ok(Matcher::new(Ok(parser.context("compile the reply's schema")?)))
    }
}

impl Model for Local {
    fn name(&self) -> &str {
        &self.name
    }

    fn room(&self, prompt: &Prompt) -> Result<usize> {
        Ok(self.decoder.context().saturating_sub(self.encode(prompt)?.len()))
    }

    fn complete(&mut self, prompt: &Prompt, events: &Events) -> Result<Reply> {
        let tokens = self.encode(prompt)?;
        let context = self.decoder.context();
        if tokens.len() >= context {
            return Err(Error::failure(format!(
                "the prompt has {} tokens, and {} holds {context}",
                tokens.len(),
                self.name
            ))
            .hint("shorten the request or AGENTS.md, or use a model with a larger context"));
        }
        let grammar = prompt.schema.as_ref().map(|schema| self.grammar(schema)).transpose()?;
        let sampler = Sampler::new(&prompt.generation, grammar, &self.vocabulary);
        generate::reply(&mut self.decoder, &self.vocabulary, sampler, tokens, prompt, events)
    }
}
