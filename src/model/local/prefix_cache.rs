//! Keeps the last few conversations, so that a prompt is read only from where it leaves them.

use engine::Sequence;

/// How many conversations are kept.
const MOST_SEQUENCES: usize = 4;

/// The conversations that the model has read lately, with their keys and values.
pub struct PrefixCache {
    /// The oldest comes first.
    kept: Vec<CachedConversation>,
    /// How many tokens the machine's memory holds.
    capacity: usize,
}

/// A prompt and its reply, as the model has read them.
struct CachedConversation {
    sequence: Sequence,
    prompt_length: usize,
}

/// How many tokens `sequence` and `tokens` both start with.
fn common_prefix(sequence: &Sequence, tokens: &[u32]) -> usize {
    let pairs = sequence.tokens().iter().zip(tokens);
    pairs.take_while(|(a, b)| a == b).count()
}

impl PrefixCache {
    pub fn new(capacity: usize) -> Self {
        Self {
            kept: Vec::new(),
            capacity,
        }
    }

    /// The longest start of `tokens` that is cached, here or in one of `others`, and the most
    /// tokens that any of them has in common with `tokens`.
    ///
    /// The second can be more than the first holds, since a recurrent model can go back only to a
    /// snapshot.
    pub fn start_of<'a>(
        &'a self,
        tokens: &[u32],
        others: impl Iterator<Item = &'a Sequence>,
    ) -> (Sequence, usize) {
        let sequences = self.kept.iter().map(|kept| &kept.sequence).chain(others);
        let candidates: Vec<_> = sequences
            .map(|sequence| (sequence, common_prefix(sequence, tokens)))
            .collect();
        let best = candidates
            .iter()
            .max_by_key(|(sequence, common)| sequence.reach(*common));
        let Some(&(best, common)) = best else {
            return (Sequence::default(), 0);
        };
        let mut start = best.clone();
        start.rewind(common);
        let most_common = candidates.iter().map(|(_, common)| *common).max();
        (start, most_common.unwrap_or(0))
    }

    /// Drops the oldest until the memory holds the others beside `tokens` and `more` after them.
    pub fn make_room(&mut self, tokens: &[u32], more: usize) {
        while !self.kept.is_empty()
            && self.held_beside(tokens) + tokens.len() + more > self.capacity
        {
            self.kept.remove(0);
        }
    }

    /// How many tokens are kept that take memory of their own, and do not share that of `tokens`.
    fn held_beside(&self, tokens: &[u32]) -> usize {
        self.kept
            .iter()
            .map(|kept| kept.sequence.tokens().len() - common_prefix(&kept.sequence, tokens))
            .sum()
    }

    /// Keeps `sequence` in place of those that it goes on from, or whose prompt it answers again.
    pub fn keep(&mut self, sequence: Sequence, prompt_length: usize) {
        // The last token of a prompt may have been drawn again, so it need not match.
        self.kept
            .retain(|old| common_prefix(&old.sequence, sequence.tokens()) + 1 < old.prompt_length);
        if self.kept.len() == MOST_SEQUENCES {
            // The latest stays. Of the others, the one goes that is quickest to read again from
            // what `sequence` has.
            let cheapest = (0..MOST_SEQUENCES - 1).min_by_key(|&index| {
                let old = &self.kept[index].sequence;
                old.tokens().len() - sequence.reach(common_prefix(old, sequence.tokens()))
            });
            self.kept.remove(cheapest.unwrap_or(0));
        }
        self.kept.push(CachedConversation {
            sequence,
            prompt_length,
        });
    }
}
