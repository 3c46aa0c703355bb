//! Keeps the last few conversations, so that a prompt is read only from where it leaves them.

use super::backend::Backend;
use super::decoder::Sequence;

const MOST_SEQUENCES: usize = 4;
/// Of all but the newest two. It bounds the memory that they take, and a review between two steps
/// does not cost the conversation.
const MOST_TOKENS: usize = 3072;

/// Oldest first, each with the length of its prompt.
pub struct Recent<B: Backend>(Vec<(Sequence<B>, usize)>);

impl<B: Backend> Default for Recent<B> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

fn shared(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl<B: Backend> Recent<B> {
    /// The longest start of `tokens` that is cached, here or in one of `others`.
    pub fn start_of<'a>(
        &'a self,
        tokens: &[u32],
        others: impl Iterator<Item = &'a Sequence<B>>,
    ) -> Sequence<B> {
        let best = self
            .0
            .iter()
            .map(|(kept, _)| kept)
            .chain(others)
            .max_by_key(|sequence| shared(sequence.tokens(), tokens));
        let mut start = best.cloned().unwrap_or_default();
        start.rewind(shared(start.tokens(), tokens));
        start
    }

    /// `sequence` replaces those whose prompt it shares nearly all of.
    pub fn keep(&mut self, sequence: Sequence<B>, prompt: usize) {
        self.0.retain(|(old, prompt)| shared(old.tokens(), sequence.tokens()) * 5 < prompt * 4);
        while self.0.len() >= MOST_SEQUENCES
            || self.0.iter().rev().skip(1).map(|(old, _)| old.tokens().len()).sum::<usize>() > MOST_TOKENS
        {
            self.0.remove(0);
        }
        self.0.push((sequence, prompt));
    }
}
