//! The generation loop: read what is new in each prompt, then write all replies in shared steps.

use engine::{Decoder, Feed, Sequence};

use super::calls::CallFormat;
use super::recent::Recent;
use super::sampler::Sampler;
use super::text::Text;
use super::{draft, file};
use crate::error::{Context, Result};
use crate::event::{Events, Unit};
use crate::interrupt;
use crate::model::{Prompt, Reply, SIDE_BY_SIDE, Take, Tool, Usage};

/// One reply in progress.
pub struct Writer<'a> {
    index: usize,
    sampler: Sampler<'a>,
    text: Text<'a>,
    events: Events,
    is_streamed: bool,
    tools: &'a [Tool],
    /// The prompt's, then the reply's.
    tokens: Vec<u32>,
    tokens_in: usize,
    limit: usize,
    /// Once the reply has ended: whether the limit ended it.
    cut_off: Option<bool>,
}

impl<'a> Writer<'a> {
    /// `tokens` is the encoded prompt, which must leave room in the `context`.
    pub fn new(
        index: usize,
        prompt: &'a Prompt,
        mut tokens: Vec<u32>,
        mut sampler: Sampler<'a>,
        context: usize,
        stream: Option<Events>,
    ) -> Self {
        // An opening may end inside what the model would write as one token, such as a line break and
        // the indentation after it. So its last token is drawn again, among those that start alike.
        if !prompt.opening.is_empty() && prompt.schema.is_none() && tokens.len() > 1 {
            sampler.begun = tokens
                .pop()
                .map_or(&[], |last| sampler.vocabulary.bytes(last));
        }
        let tokens_in = tokens.len();
        let limit = tokens_in
            .saturating_add(prompt.generation.max_new_tokens.max(1))
            .min(context);
        Self {
            index,
            sampler,
            text: Text::new(prompt),
            is_streamed: stream.is_some(),
            events: stream.unwrap_or_else(Events::silent),
            tools: &prompt.tools,
            tokens,
            tokens_in,
            limit,
            cut_off: None,
        }
    }

    /// The last token, and a guess at those after it: what the grammar forces, or else a copy.
    fn next_step(&mut self, alone: bool) -> Result<Vec<u32>> {
        let forced = self.sampler.forced()?;
        let guess = if forced.is_empty() {
            draft::guess(&self.tokens, alone)
        } else {
            &forced
        };
        let guess = &guess[..guess.len().min(self.limit - self.tokens.len())];
        Ok([&self.tokens[self.tokens.len() - 1..], guess].concat())
    }

    /// Draws from the logits of a step. A guessed token is kept only where the sampler draws the
    /// same one, so a guess saves time and changes no choice.
    fn advance(&mut self, guess: &[u32], logits: &[Vec<f32>], usage: &mut Usage) -> Result<()> {
        for (index, logits) in logits.iter().enumerate() {
            let begun = self.sampler.begun.len();
            let Some(token) = self
                .sampler
                .next(logits.clone(), &self.tokens[self.tokens_in..])?
            else {
                self.cut_off = Some(false);
                break;
            };
            self.tokens.push(token);
            usage.tokens_out += 1;
            if self
                .text
                .push(&self.sampler.vocabulary.bytes(token)[begun..], &self.events)
                || self.sampler.is_complete()
            {
                self.cut_off = Some(false);
            } else if self.tokens.len() >= self.limit
                || !self.tools.is_empty()
                    && draft::is_looping(
                        &self.tokens[..self.tokens_in],
                        &self.tokens[self.tokens_in..],
                    )
            {
                self.cut_off = Some(true);
            }
            if self.cut_off.is_some() || guess.get(index) != Some(&token) {
                break;
            }
        }
        Ok(())
    }

    fn finish(self, format: &CallFormat) -> Reply {
        let Self {
            tokens_in, cut_off, ..
        } = self;
        let text = self.text.finish(&self.events);
        let calls = if self.tools.is_empty() {
            Vec::new()
        } else {
            format.calls_in(&text, self.tools)
        };
        Reply {
            text,
            calls,
            cut_off: cut_off == Some(true),
            tokens_in,
            tokens_out: self.tokens.len() - tokens_in,
        }
    }
}

/// Writers whose tokens are equal so far, and which cost as much as one. The sequence holds at
/// least all but their last token.
struct Branch<'a> {
    sequence: Sequence,
    writers: Vec<Writer<'a>>,
}

pub struct Batch<'a> {
    decoder: &'a Decoder,
    recent: &'a mut Recent,
    usage: &'a mut Usage,
    events: &'a Events,
    branches: Vec<Branch<'a>>,
}

impl<'a> Batch<'a> {
    pub fn new(
        decoder: &'a Decoder,
        recent: &'a mut Recent,
        usage: &'a mut Usage,
        events: &'a Events,
    ) -> Self {
        Self {
            decoder,
            recent,
            usage,
            events,
            branches: Vec::new(),
        }
    }

    /// A waiting writer starts as soon as another ends.
    pub fn run(mut self, writers: Vec<Writer<'a>>, format: &CallFormat, take: Take) -> Result<()> {
        let mut waiting = writers.into_iter();
        loop {
            let running = self.writers().count();
            waiting
                .by_ref()
                .take(SIDE_BY_SIDE - running)
                .try_for_each(|writer| self.start(writer))?;
            if self.branches.is_empty() {
                return Ok(());
            }
            if self.writers().all(|writer| !writer.is_streamed) {
                self.events
                    .progress(self.usage.tokens_out as u64, 0, Unit::Written);
            }
            for writer in self.step()? {
                if take(writer.index, writer.finish(format))?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    fn writers(&self) -> impl Iterator<Item = &Writer<'a>> {
        self.branches.iter().flat_map(|branch| &branch.writers)
    }

    fn start(&mut self, writer: Writer<'a>) -> Result<()> {
        self.usage.tokens_in += writer.tokens_in;
        let known = &writer.tokens[..writer.tokens_in - 1];
        let (mut sequence, shared) = self
            .recent
            .start_of(known, self.branches.iter().map(|branch| &branch.sequence));
        self.usage.tokens_cached += sequence.tokens().len();
        self.recent.make_room(known, writer.limit - known.len());
        // Later prompts are likeliest to part from this one after its first message, where it parted
        // from others, or at its end.
        let first = known
            .iter()
            .position(|token| writer.sampler.vocabulary.ends().contains(token))
            .unwrap_or(0);
        for end in [first.min(shared), first.max(shared), known.len()] {
            if end > sequence.tokens().len() || end == known.len() {
                read(self.decoder, &mut sequence, &known[..end], self.events)?;
                sequence.snapshot();
            }
        }
        self.place(writer, &sequence);
        Ok(())
    }

    fn place(&mut self, writer: Writer<'a>, sequence: &Sequence) {
        match self
            .branches
            .iter_mut()
            .find(|branch| branch.writers[0].tokens == writer.tokens)
        {
            Some(branch) => branch.writers.push(writer),
            None => self.branches.push(Branch {
                sequence: sequence.clone(),
                writers: vec![writer],
            }),
        }
    }

    /// Moves every branch on in one pass over the weights, and returns the writers that ended.
    fn step(&mut self) -> Result<Vec<Writer<'a>>> {
        let mut branches = std::mem::take(&mut self.branches);
        let alone = branches.len() == 1;
        let mut steps = Vec::new();
        for Branch { sequence, writers } in &mut branches {
            sequence.rewind(writers[0].tokens.len() - 1);
            steps.push(writers[0].next_step(alone)?);
        }
        let feeds = branches.iter_mut().zip(&steps);
        let feeds = feeds.map(|(branch, tokens)| Feed {
            sequence: &mut branch.sequence,
            tokens,
            wanted: tokens.len(),
        });
        let logits = feed(self.decoder, &mut feeds.collect::<Vec<_>>())?;

        let (mut logits, mut ended) = (logits.as_slice(), Vec::new());
        for (Branch { sequence, writers }, step) in branches.into_iter().zip(&steps) {
            let own;
            (own, logits) = logits.split_at(step.len());
            for mut writer in writers {
                writer.advance(&step[1..], own, self.usage)?;
                if writer.cut_off.is_some() {
                    self.recent.keep(sequence.clone(), writer.tokens_in);
                    ended.push(writer);
                } else {
                    self.place(writer, &sequence);
                }
            }
        }
        Ok(ended)
    }
}

/// Brings `sequence`, which is a start of `tokens`, to the whole of them.
pub fn read(
    decoder: &Decoder,
    sequence: &mut Sequence,
    tokens: &[u32],
    events: &Events,
) -> Result<()> {
    for chunk in tokens[sequence.tokens().len()..].chunks(decoder.chunk) {
        events.progress(
            sequence.tokens().len() as u64,
            tokens.len() as u64,
            Unit::Tokens,
        );
        feed(
            decoder,
            &mut [Feed {
                sequence,
                tokens: chunk,
                wanted: 0,
            }],
        )?;
    }
    Ok(())
}

pub fn feed(decoder: &Decoder, feeds: &mut [Feed]) -> Result<Vec<Vec<f32>>> {
    interrupt::check()?;
    decoder
        .feed(feeds)
        .map_err(file::error)
        .context("run the model")
}
