//! How long a context the memory allows.

use engine::{Sequence, Shape};

use super::device;
use crate::error::{Error, Result};

/// One part in this many of the memory is left to the system and the project's checks.
const SPARED: u64 = 8;
/// Where the weights fit at all, a prompt of this length is worth a try.
const LEAST_TOKENS: usize = 2048;
/// Recurrent memories in use at once: a few for each conversation that is kept.
const MEMORIES: u64 = 4 * Sequence::MOST_SNAPSHOTS as u64;

/// The memory that holds a model's weights and its cache.
#[derive(Clone, Copy)]
pub struct Memory {
    pub bytes: u64,
    /// Whose it is, as a noun for messages.
    pub owner: &'static str,
}

impl Memory {
    /// What is free on a graphics card that has its own memory, and otherwise the machine's.
    pub fn of(device: &candle_core::Device) -> Self {
        match device::card_memory(device) {
            Some(bytes) => Self {
                bytes,
                owner: "graphics card",
            },
            None => Self::of_machine(machine_memory()),
        }
    }

    pub fn of_machine(bytes: u64) -> Self {
        Self {
            bytes,
            owner: "machine",
        }
    }
}

/// This machine's memory in bytes, or a container's limit if that is less.
fn machine_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory)
}

/// A size as messages show it, such as `2.5 GB`.
pub fn gigabytes(bytes: u64) -> String {
    format!("{:.1} GB", bytes as f64 / 1e9)
}

/// What a model needs of this machine's memory, and so how many tokens it can hold.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// The model's context, or the user's choice if that is less.
    wanted: usize,
    /// Bytes that are needed whatever the context.
    fixed: u64,
    /// Bytes of the cache of keys and values for each token.
    per_token: u64,
    memory: Memory,
}

impl Capacity {
    /// `weights` and `per_token` are in bytes, and `chosen` is the user's limit on the context.
    pub fn new(
        shape: &Shape,
        weights: u64,
        per_token: u64,
        memory: Memory,
        chosen: Option<usize>,
    ) -> Self {
        Self {
            wanted: chosen.map_or(shape.context, |chosen| chosen.min(shape.context)),
            fixed: weights.saturating_add(shape.memory_bytes().saturating_mul(MEMORIES)),
            per_token: per_token.max(1),
            memory,
        }
    }

    /// How many tokens can be cached in all.
    pub fn tokens(&self) -> usize {
        let free = (self.memory.bytes - self.memory.bytes / SPARED).saturating_sub(self.fixed);
        ((free / self.per_token) as usize).max(LEAST_TOKENS)
    }

    /// The most tokens that a prompt and its reply may have together.
    pub fn context(&self) -> usize {
        self.wanted.min(self.tokens())
    }

    /// Fails for a prompt that leaves no room for a reply.
    pub fn admit(&self, model: &str, tokens: usize) -> Result<()> {
        let context = self.context();
        if (1..context).contains(&tokens) {
            return Ok(());
        }
        let refusal = format!("the prompt has {tokens} tokens, and {model} holds {context}");
        if !(context..self.wanted).contains(&tokens) {
            let hint = "shorten the request or AGENTS.md, raise git's agent.context if it is set, \
                        or use a model with a larger context";
            return Err(Error::failure(refusal).hint(hint));
        }
        // Only the memory stands in the way, so the hint says how much would do.
        let used = self.fixed + self.per_token * (tokens as u64 + 1);
        let needed = gigabytes(used / (SPARED - 1) * SPARED);
        let memory = gigabytes(self.memory.bytes);
        let owner = self.memory.owner;
        let hint = format!(
            "shorten the request or AGENTS.md, or use a smaller model or a {owner} with {needed}"
        );
        Err(Error::failure(format!("{refusal} in this {owner}'s {memory}")).hint(hint))
    }
}

/// Fails for a model whose weights alone are larger than the memory.
pub fn admit_weights(model: &str, weights: u64, memory: Memory) -> Result<()> {
    let owner = memory.owner;
    let memory = memory.bytes;
    if weights < memory {
        return Ok(());
    }
    let weights = gigabytes(weights);
    // The advice leaves as much for the context as is spared for the system.
    let fitting = gigabytes(memory - 2 * memory / SPARED);
    Err(Error::failure(format!(
        "{model} needs {weights} of memory, and this {owner} has {}",
        gigabytes(memory)
    ))
    .hint(format!(
        "choose a model of up to {fitting}; `git agent model list` shows some"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_is_what_the_model_and_the_memory_allow_and_a_refusal_names_what_would_fit() {
        let qwen3_4b = |memory| Capacity {
            wanted: 262_144,
            fixed: 2_500_000_000,
            per_token: 147_456,
            memory: Memory::of_machine(memory),
        };
        assert_eq!(
            [8, 16, 64].map(|gib| qwen3_4b(gib << 30).context()),
            [34_018, 84_990, 262_144]
        );
        let error = qwen3_4b(8 << 30).admit("m", 65_536).unwrap_err();
        assert!(
            error
                .message
                .ends_with("holds 34018 in this machine's 8.6 GB"),
            "{error}"
        );
        assert!(error.hint.unwrap().ends_with("a machine with 13.9 GB"));
        assert!(qwen3_4b(13_950_000_000).admit("m", 65_536).is_ok());
        let error =
            admit_weights("m", 22_000_000_000, Memory::of_machine(16_000_000_000)).unwrap_err();
        assert!(
            error.message.contains("needs 22.0 GB")
                && error.hint.unwrap().contains("up to 12.0 GB")
        );
    }
}
