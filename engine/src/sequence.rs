//! Tokens, with what the layers keep of them.
//!
//! Keys and values can be cut back to any token, and a recurrent layer's memory cannot. So guessed
//! tokens stay out of it until the next step, and snapshots keep it for places that prompts return to.

use std::sync::Arc;

use crate::backend::Cache;
use crate::kernels::Memory;

/// A clone is cheap, and goes its own way from then on.
#[derive(Clone, Default)]
pub struct Sequence {
    pub(crate) tokens: Vec<u32>,
    pub(crate) cache: Cache,
    pub(crate) memories: Memories,
    /// Each with the length at which it was taken, the shortest first.
    snapshots: Vec<(usize, Memories)>,
}

#[derive(Clone, Default)]
pub(crate) struct Memories {
    /// The tokens that they cannot forget again. It stays 0 without recurrent layers.
    pub settled: usize,
    pub layers: Vec<Arc<Memory>>,
}

impl Sequence {
    pub const MOST_SNAPSHOTS: usize = 4;

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Lets a later [`Self::rewind`] come back to this very length. The first snapshot stays, since
    /// other conversations are likeliest to share it, and otherwise the newest do.
    pub fn snapshot(&mut self) {
        if self.memories.settled == 0 {
            return;
        }
        self.snapshots
            .retain(|(length, _)| *length < self.tokens.len());
        if self.snapshots.len() == Self::MOST_SNAPSHOTS {
            self.snapshots.remove(1);
        }
        self.snapshots
            .push((self.tokens.len(), self.memories.clone()));
    }

    /// How many tokens a rewind to `length` would leave.
    pub fn reach(&self, length: usize) -> usize {
        self.nearest(length).map_or(0, |(reach, _)| reach)
    }

    /// Forgets all but the first `length` tokens, or more where no snapshot lies there.
    pub fn rewind(&mut self, length: usize) {
        let (length, memories) = self
            .nearest(length)
            .map(|(at, kept)| (at, kept.clone()))
            .unwrap_or_default();
        self.tokens.truncate(length);
        self.memories = memories;
        self.snapshots
            .retain(|(_, memories)| memories.settled <= length);
        self.snapshots
            .iter_mut()
            .for_each(|(taken, _)| *taken = length.min(*taken));
    }

    fn nearest(&self, length: usize) -> Option<(usize, &Memories)> {
        let all = self
            .snapshots
            .iter()
            .map(|(taken, kept)| (*taken, kept))
            .chain([(self.tokens.len(), &self.memories)]);
        all.rev()
            .find(|(_, kept)| kept.settled <= length)
            .map(|(taken, kept)| (taken.min(length), kept))
    }
}
