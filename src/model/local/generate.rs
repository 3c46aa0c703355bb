//! The generation loop: read what is new in each prompt, then write all replies in shared steps.

use engine::{Decoder, Feed, Sequence};

use super::calls::CallFormat;
use super::draft::{self, StepLoad};
use super::prefix_cache::PrefixCache;
use super::sampler::Sampler;
use super::text::ReplyText;
use super::vocabulary::Vocabulary;
use super::{device, file};
use crate::error::{Context, Result};
use crate::event::{Events, Unit};
use crate::interrupt;
use crate::model::{Prompt, Reply, SIDE_BY_SIDE, Take, Tool, Usage};

/// One reply in progress.
pub struct ActiveReply<'a> {
    /// Its prompt's place among those that were asked for together.
    index: usize,
    sampler: Sampler<'a>,
    text: ReplyText<'a>,
    /// Where its text is streamed to. It is silent unless `is_streamed`.
    events: Events,
    is_streamed: bool,
    tools: &'a [Tool],
    /// The prompt's tokens, then the reply's.
    tokens: Vec<u32>,
    /// How many of `tokens` are the prompt's.
    tokens_in: usize,
    /// The length of `tokens` at which the reply is cut off.
    limit: usize,
    /// Why the reply has ended, once it has.
    stop: Option<ReplyEnd>,
}

/// Why a reply has ended.
#[derive(Clone, Copy, PartialEq)]
enum ReplyEnd {
    /// The model, the grammar, a stop sequence or the watch ended it.
    Finished,
    /// It reached its limit, or fell into a loop that would have run until then.
    CutOff,
}

impl<'a> ActiveReply<'a> {
    /// `tokens` is the encoded prompt, which must leave room in the `context`.
    pub fn new(
        index: usize,
        prompt: &'a Prompt,
        mut tokens: Vec<u32>,
        mut sampler: Sampler<'a>,
        context: usize,
        stream: Option<Events>,
    ) -> Self {
        // An opening may end inside what the model would write as one token, such as a line break
        // and the indentation after it. So its last token is drawn again, among those that start
        // alike.
        if !prompt.opening.is_empty() && prompt.schema.is_none() && tokens.len() > 1 {
            sampler.required_prefix = tokens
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
            text: ReplyText::new(prompt),
            is_streamed: stream.is_some(),
            events: stream.unwrap_or_else(Events::silent),
            tools: &prompt.tools,
            tokens,
            tokens_in,
            limit,
            stop: None,
        }
    }

    /// The tokens to feed next: the last one, and a guess at those after it. The guess is what the
    /// grammar forces, or else a copy of earlier text.
    fn next_step(&mut self, load: StepLoad) -> Result<Vec<u32>> {
        let forced = self.sampler.forced()?;
        let guess = if forced.is_empty() {
            draft::guess(&self.tokens, load)
        } else {
            &forced
        };
        // A guess past the reply's limit could not be kept, and might not fit the context.
        let guess = &guess[..guess.len().min(self.limit - self.tokens.len())];
        Ok([&self.tokens[self.tokens.len() - 1..], guess].concat())
    }

    /// Draws from the logits of a step. A guessed token is kept only where the sampler draws the
    /// same one, so a guess saves time and changes no choice.
    fn advance(&mut self, guess: &[u32], logits: &[Vec<f32>], usage: &mut Usage) -> Result<()> {
        for (index, logits) in logits.iter().enumerate() {
            // These bytes of the next token are the end of the opening, and no part of the reply.
            let known = self.sampler.required_prefix.len();
            let reply = &self.tokens[self.tokens_in..];
            let Some(token) = self.sampler.next(logits.clone(), reply)? else {
                self.stop = Some(ReplyEnd::Finished);
                break;
            };
            self.tokens.push(token);
            usage.tokens_out += 1;
            let bytes = &self.sampler.vocabulary.bytes(token)[known..];
            if self.text.push(bytes, &self.events) || self.sampler.is_complete() {
                self.stop = Some(ReplyEnd::Finished);
            } else if self.tokens.len() >= self.limit || self.is_call_looping() {
                self.stop = Some(ReplyEnd::CutOff);
            }
            // The later logits were computed after the guessed token, so they are void if it was
            // wrong.
            if self.stop.is_some() || guess.get(index) != Some(&token) {
                break;
            }
        }
        Ok(())
    }

    /// Whether the reply is a tool call that has begun to repeat itself.
    fn is_call_looping(&self) -> bool {
        let (prompt, reply) = self.tokens.split_at(self.tokens_in);
        !self.tools.is_empty() && draft::is_looping(prompt, reply)
    }

    /// Streams the text that was held back, and makes the finished reply.
    fn finish(self, format: &CallFormat) -> Reply {
        let text = self.text.finish(&self.events);
        let calls = if self.tools.is_empty() {
            Vec::new()
        } else {
            format.calls_in(&text, self.tools)
        };
        Reply {
            text,
            calls,
            cut_off: self.stop == Some(ReplyEnd::CutOff),
            fault: None,
            tokens_in: self.tokens_in,
            tokens_out: self.tokens.len() - self.tokens_in,
        }
    }
}

/// Replies whose tokens are equal so far, and which cost as much as one. The sequence holds at
/// least all but their last token.
struct ReplyBranch<'a> {
    sequence: Sequence,
    replies: Vec<ActiveReply<'a>>,
}

/// Replies that are written side by side, so that each pass over the weights serves them all.
pub struct ReplyBatch<'a> {
    decoder: &'a Decoder,
    prefix_cache: &'a mut PrefixCache,
    usage: &'a mut Usage,
    events: &'a Events,
    branches: Vec<ReplyBranch<'a>>,
}

impl<'a> ReplyBatch<'a> {
    pub fn new(
        decoder: &'a Decoder,
        prefix_cache: &'a mut PrefixCache,
        usage: &'a mut Usage,
        events: &'a Events,
    ) -> Self {
        Self {
            decoder,
            prefix_cache,
            usage,
            events,
            branches: Vec::new(),
        }
    }

    /// Writes the replies, and hands each to `take` as it ends. A waiting one starts as soon as
    /// another ends.
    pub fn run(
        mut self,
        replies: Vec<ActiveReply<'a>>,
        format: &CallFormat,
        take: Take,
    ) -> Result<()> {
        let mut waiting = replies.into_iter();
        loop {
            let running = self.replies().count();
            for reply in waiting.by_ref().take(SIDE_BY_SIDE - running) {
                self.start(reply)?;
            }
            if self.branches.is_empty() {
                return Ok(());
            }
            if self.replies().all(|reply| !reply.is_streamed) {
                self.events
                    .progress(self.usage.tokens_out as u64, 0, Unit::Written);
            }
            for reply in self.step()? {
                if take(reply.index, reply.finish(format))?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    fn replies(&self) -> impl Iterator<Item = &ActiveReply<'a>> {
        self.branches.iter().flat_map(|branch| &branch.replies)
    }

    /// Reads what is not cached of a reply's prompt, and lets the reply join the steps.
    fn start(&mut self, reply: ActiveReply<'a>) -> Result<()> {
        self.usage.tokens_in += reply.tokens_in;
        // The prompt's last token is left for the first step, which needs its logits.
        let known = &reply.tokens[..reply.tokens_in - 1];
        let running = self.branches.iter().map(|branch| &branch.sequence);
        let start = self.prefix_cache.start_of(known, running);
        let mut prompt = UnreadPrompt::new(known, start, reply.sampler.vocabulary);
        let cached = prompt.sequence.tokens().len();
        self.usage.tokens_cached += cached;
        self.prefix_cache
            .make_room(known, reply.limit - known.len());
        prompt.read(self.decoder, self.events)?;
        tracing::debug!(
            "read {} tokens, after {cached} from the cache",
            known.len() - cached
        );
        self.place(reply, &prompt.sequence);
        Ok(())
    }

    /// Puts a reply in the branch that has its tokens, or in a new one that goes on from
    /// `sequence`.
    fn place(&mut self, reply: ActiveReply<'a>, sequence: &Sequence) {
        match self
            .branches
            .iter_mut()
            .find(|branch| branch.replies[0].tokens == reply.tokens)
        {
            Some(branch) => branch.replies.push(reply),
            None => self.branches.push(ReplyBranch {
                sequence: sequence.clone(),
                replies: vec![reply],
            }),
        }
    }

    /// Moves every branch on in one pass over the weights, and returns the replies that ended.
    fn step(&mut self) -> Result<Vec<ActiveReply<'a>>> {
        let mut branches = std::mem::take(&mut self.branches);
        let load = if branches.len() == 1 {
            StepLoad::Alone
        } else {
            StepLoad::Shared
        };
        let mut steps = Vec::new();
        for ReplyBranch { sequence, replies } in &mut branches {
            // This takes back the wrong guesses of the step before.
            sequence.rewind(replies[0].tokens.len() - 1);
            steps.push(replies[0].next_step(load)?);
        }
        let mut feeds = Vec::new();
        for (branch, tokens) in branches.iter_mut().zip(&steps) {
            feeds.push(Feed {
                sequence: &mut branch.sequence,
                tokens,
                wanted: tokens.len(),
            });
        }
        let all_logits = feed(self.decoder, &mut feeds)?;

        // The replies of a branch draw from the same logits, and part where they draw differently.
        let mut first_row = 0;
        let mut ended = Vec::new();
        for (ReplyBranch { sequence, replies }, step) in branches.into_iter().zip(&steps) {
            let logits = &all_logits[first_row..first_row + step.len()];
            first_row += step.len();
            for mut reply in replies {
                reply.advance(&step[1..], logits, self.usage)?;
                if reply.stop.is_some() {
                    self.prefix_cache.keep(sequence.clone(), reply.tokens_in);
                    ended.push(reply);
                } else {
                    self.place(reply, &sequence);
                }
            }
        }
        Ok(ended)
    }
}

/// A prompt's tokens, with as many of them as have been read.
pub struct UnreadPrompt {
    tokens: Vec<u32>,
    pub sequence: Sequence,
    /// The lengths at which to take a snapshot on the way.
    stops: [usize; 3],
}

impl UnreadPrompt {
    /// `start` is what [`PrefixCache::start_of`] gives for the tokens.
    pub fn new(tokens: &[u32], start: (Sequence, usize), vocabulary: &Vocabulary) -> Self {
        let (sequence, shared) = start;
        // A recurrent model can go back only to a snapshot. Later prompts are likeliest to part
        // from this one after its first message, where it parted from others, or at its end.
        let first_message_end = tokens
            .iter()
            .position(|token| vocabulary.ends().contains(token))
            .unwrap_or(0);
        Self {
            tokens: tokens.into(),
            sequence,
            stops: [
                first_message_end.min(shared),
                first_message_end.max(shared),
                tokens.len(),
            ],
        }
    }

    /// Reads the rest.
    pub fn read(&mut self, decoder: &Decoder, events: &Events) -> Result<()> {
        for end in self.stops {
            if end > self.sequence.tokens().len() || end == self.tokens.len() {
                read(decoder, &mut self.sequence, &self.tokens[..end], events)?;
                self.sequence.snapshot();
            }
        }
        Ok(())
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
        feed_one(decoder, sequence, chunk, 0)?;
    }
    Ok(())
}

/// Appends `tokens` to one sequence, and returns the logits of the last `wanted` of them.
pub fn feed_one(
    decoder: &Decoder,
    sequence: &mut Sequence,
    tokens: &[u32],
    wanted: usize,
) -> Result<Vec<Vec<f32>>> {
    feed(
        decoder,
        &mut [Feed {
            sequence,
            tokens,
            wanted,
        }],
    )
}

/// Runs one step of the model, unless the user has pressed Ctrl-C.
fn feed(decoder: &Decoder, feeds: &mut [Feed]) -> Result<Vec<Vec<f32>>> {
    interrupt::check()?;
    device::releasing(|| decoder.feed(feeds))
        .map_err(file::error)
        .context("run the model")
}
