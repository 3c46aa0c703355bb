//! Keeps the last few conversations, so that a prompt is read only from where it leaves them.

use engine::Sequence;

const MOST_SEQUENCES: usize = 4;

/// Oldest first, each with the length of its prompt.
pub struct Recent {
    kept: Vec<(Sequence, usize)>,
    /// Tokens that the memory holds.
    capacity: usize,
}

fn shared(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl Recent {
    pub fn new(capacity: usize) -> Self {
        Self {
            kept: Vec::new(),
            capacity,
        }
    }

    /// The longest start of `tokens` that is cached, here or in one of `others`, and how many tokens
    /// one of them shares, which is more where no snapshot lies there.
    pub fn start_of<'a>(
        &'a self,
        tokens: &[u32],
        others: impl Iterator<Item = &'a Sequence>,
    ) -> (Sequence, usize) {
        let all = self.kept.iter().map(|(kept, _)| kept).chain(others);
        let all: Vec<_> = all
            .map(|sequence| (sequence, shared(sequence.tokens(), tokens)))
            .collect();
        let Some(&(best, length)) = all
            .iter()
            .max_by_key(|(sequence, length)| sequence.reach(*length))
        else {
            return Default::default();
        };
        let mut start = best.clone();
        start.rewind(length);
        (
            start,
            all.iter().map(|(_, length)| *length).fold(0, usize::max),
        )
    }

    /// Drops the oldest until the memory holds the others beside `tokens` and `more` after them.
    pub fn make_room(&mut self, tokens: &[u32], more: usize) {
        let own =
            |(kept, _): &(Sequence, usize)| kept.tokens().len() - shared(kept.tokens(), tokens);
        while !self.kept.is_empty()
            && self.kept.iter().map(own).sum::<usize>() + tokens.len() + more > self.capacity
        {
            self.kept.remove(0);
        }
    }

    /// `sequence` replaces those that it goes on from, or whose prompt it answers again.
    pub fn keep(&mut self, sequence: Sequence, prompt: usize) {
        let is_replaced = |(old, prompt): &(Sequence, usize)| {
            shared(old.tokens(), sequence.tokens()) + 1 >= *prompt
        };
        self.kept.retain(|old| !is_replaced(old));
        if self.kept.len() == MOST_SEQUENCES {
            // The one that is quickest to read again, beside what the newest has.
            let own = |index: &usize| {
                let old = self.kept[*index].0.tokens();
                old.len() - sequence.reach(shared(old, sequence.tokens()))
            };
            self.kept
                .remove((0..MOST_SEQUENCES - 1).min_by_key(own).unwrap_or(0));
        }
        self.kept.push((sequence, prompt));
    }
}
