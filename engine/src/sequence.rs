//! Tokens, with what the layers keep of them.
//!
//! Keys and values can be cut back to any token, but a recurrent layer's state cannot forget one
//! that it has taken in, or *settled*. So guessed tokens stay out of it until the next step, and
//! snapshots keep it for the places that prompts return to.

use std::sync::Arc;

use crate::backend::KvCache;
use crate::kernels::RecurrentState;

/// The tokens that a model has read, with all that it needs to go on from them. A clone is cheap,
/// and goes its own way from then on.
#[derive(Clone, Default)]
pub struct Sequence {
    pub(crate) tokens: Vec<u32>,
    pub(crate) cache: KvCache,
    pub(crate) states: RecurrentStates,
    /// Earlier states to rewind to, the shortest first.
    pub(crate) snapshots: Vec<Snapshot>,
}

/// The recurrent states as they were when the sequence had `length` tokens.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub length: usize,
    pub states: RecurrentStates,
}

/// The states of all of a model's recurrent layers, for one sequence.
#[derive(Clone, Default)]
pub(crate) struct RecurrentStates {
    /// How many tokens they have taken in for good. It stays 0 without recurrent layers.
    pub settled: usize,
    pub layers: Vec<Arc<RecurrentState>>,
}

impl Sequence {
    /// How many snapshots a sequence keeps. Each holds a whole state for every recurrent layer.
    pub const MOST_SNAPSHOTS: usize = 4;

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Lets a later [`Self::rewind`] come back to this very length. The first snapshot stays, since
    /// other conversations are likeliest to share it, and otherwise the newest do.
    pub fn snapshot(&mut self) {
        // Without a recurrent state, a rewind can reach any length as it is.
        if self.states.settled == 0 {
            return;
        }
        self.snapshots
            .retain(|snapshot| snapshot.length < self.tokens.len());
        if self.snapshots.len() == Self::MOST_SNAPSHOTS {
            self.snapshots.remove(1);
        }
        self.snapshots.push(Snapshot {
            length: self.tokens.len(),
            states: self.states.clone(),
        });
    }

    /// How many tokens a rewind to `length` would leave.
    pub fn reach(&self, length: usize) -> usize {
        self.nearest(length).map_or(0, |(reach, _)| reach)
    }

    /// Forgets all but the first `length` tokens, or more where no snapshot lies there.
    pub fn rewind(&mut self, length: usize) {
        let (reach, states) = match self.nearest(length) {
            Some((reach, states)) => (reach, states.clone()),
            None => (0, RecurrentStates::default()),
        };
        // The cache is left alone, since the next step writes over what lies past the tokens.
        self.tokens.truncate(reach);
        self.states = states;
        self.snapshots
            .retain(|snapshot| snapshot.states.settled <= reach);
        for snapshot in &mut self.snapshots {
            snapshot.length = snapshot.length.min(reach);
        }
    }

    /// The latest states that have settled no token past `length`, and the length that they serve.
    fn nearest(&self, length: usize) -> Option<(usize, &RecurrentStates)> {
        if self.states.settled <= length {
            return Some((self.tokens.len().min(length), &self.states));
        }
        let snapshot = self
            .snapshots
            .iter()
            .rfind(|snapshot| snapshot.states.settled <= length)?;
        Some((snapshot.length.min(length), &snapshot.states))
    }
}
