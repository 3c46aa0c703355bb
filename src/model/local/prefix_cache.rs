//! Keeps the last few conversations, so that a prompt is read only from where it leaves them.

use engine::Sequence;

use super::disk_cache::DiskCache;

/// How many conversations are kept.
const MOST_SEQUENCES: usize = 4;

/// The conversations that the model has read lately, with their keys and values.
pub struct PrefixCache {
    /// The oldest comes first.
    kept: Vec<CachedConversation>,
    /// How many tokens the machine's memory holds.
    capacity: usize,
    /// Where earlier processes have left theirs.
    pub disk: Option<DiskCache>,
}

/// A prompt and its reply, as the model has read them.
struct CachedConversation {
    sequence: Sequence,
    prompt_length: usize,
}

/// How many tokens both start with.
pub fn common_prefix(first: &[u32], second: &[u32]) -> usize {
    let pairs = first.iter().zip(second);
    pairs.take_while(|(a, b)| a == b).count()
}

impl PrefixCache {
    pub fn new(capacity: usize) -> Self {
        Self {
            kept: Vec::new(),
            capacity,
            disk: None,
        }
    }

    /// How many of the first `tokens` need not be read again.
    pub fn reach(&self, tokens: &[u32]) -> usize {
        let (in_memory, _) = self.start_in_memory(tokens, std::iter::empty());
        let saved = self.disk.as_ref().and_then(|disk| disk.start_of(tokens));
        let on_disk = saved.map_or(0, |saved| saved.reach);
        on_disk.max(in_memory.tokens().len())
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
        let (start, most_common) = self.start_in_memory(tokens, others);
        let Some(saved) = self.disk.as_ref().and_then(|disk| disk.start_of(tokens)) else {
            return (start, most_common);
        };
        let longer = saved.load_beyond(start.tokens().len());
        (longer.unwrap_or(start), most_common.max(saved.common))
    }

    /// [`Self::start_of`], without the disk.
    fn start_in_memory<'a>(
        &'a self,
        tokens: &[u32],
        others: impl Iterator<Item = &'a Sequence>,
    ) -> (Sequence, usize) {
        let sequences = self.kept.iter().map(|kept| &kept.sequence).chain(others);
        let candidates: Vec<_> = sequences
            .map(|sequence| (sequence, common_prefix(sequence.tokens(), tokens)))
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
            .map(|kept| kept.sequence.tokens())
            .map(|kept| kept.len() - common_prefix(kept, tokens))
            .sum()
    }

    /// Keeps `sequence` in place of those that it goes on from, or whose prompt it answers again.
    pub fn keep(&mut self, sequence: Sequence, prompt_length: usize) {
        // The last token of a prompt may have been drawn again, so it need not match.
        let tokens = sequence.tokens();
        self.kept
            .retain(|old| common_prefix(old.sequence.tokens(), tokens) + 1 < old.prompt_length);
        if self.kept.len() == MOST_SEQUENCES {
            // The latest stays. Of the others, the one goes that is quickest to read again from
            // what `sequence` has.
            let cheapest = (0..MOST_SEQUENCES - 1).min_by_key(|&index| {
                let old = self.kept[index].sequence.tokens();
                old.len() - sequence.reach(common_prefix(old, tokens))
            });
            self.kept.remove(cheapest.unwrap_or(0));
        }
        self.kept.push(CachedConversation {
            sequence,
            prompt_length,
        });
    }

    /// Leaves the conversations on the disk for later processes.
    pub fn save(&self) {
        let Some(disk) = &self.disk else {
            return;
        };
        for kept in &self.kept {
            disk.save(&kept.sequence);
        }
    }
}
