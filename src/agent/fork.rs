//! Lets each of several writers go on from one reading of the request, under one budget.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::Agent;
use super::ask::Exchange;
use super::conversation::Conversation;
use crate::audit::Subject;
use crate::error::Result;
use crate::model::catalog::Choice;
use crate::record::{Cost, StepTokens};
use crate::workspace::Workspace;

/// What it takes to open an agent that knows what another does. Any thread can.
pub struct AgentFork {
    choice: Choice,
    conversation: Conversation,
    mentioned: HashSet<String>,
    tokens_spent: Arc<AtomicUsize>,
}

/// What a forked agent has spent and said.
#[derive(Default)]
pub struct ForkAccount {
    pub cost: Cost,
    pub steps: Vec<(String, StepTokens)>,
    exchanges: Vec<Exchange>,
}

impl AgentFork {
    /// Opens the agent. A model in this process is shared only through the workspace that loaded it.
    pub fn open(self, workspace: &Workspace, subject: &Subject) -> Result<Option<Agent>> {
        let agent = Agent::open(workspace, Some(&self.choice), &subject.target, subject.tip)?;
        Ok(agent.map(|agent| Agent {
            conversation: self.conversation,
            mentioned: self.mentioned,
            tokens_spent: self.tokens_spent,
            ..agent
        }))
    }
}

impl Agent {
    /// Whether the model is loaded in this process, and so serves one writer at a time.
    pub fn is_in_process(&self) -> bool {
        !matches!(self.choice, Choice::Server(_))
    }

    pub fn fork(&self) -> AgentFork {
        AgentFork {
            choice: self.choice.clone(),
            conversation: self.conversation.clone(),
            mentioned: self.mentioned.clone(),
            tokens_spent: self.tokens_spent.clone(),
        }
    }

    /// Makes this agent write differently from that of the first writer, whose replies are the
    /// likeliest. `number` is its own writer's.
    pub fn vary(&mut self, number: usize) {
        if number == 1 {
            return;
        }
        // With `do_sample: false` the user has asked for the likeliest reply always.
        self.always_samples = self.generation.do_sample;
        if self.generation.given.seed.is_none() {
            let offset = (number as u64) << 12;
            self.generation.seed = self.generation.seed.wrapping_add(offset);
        }
    }

    /// Ends a forked agent.
    pub fn into_account(self) -> ForkAccount {
        ForkAccount {
            cost: self.cost,
            steps: self.steps,
            exchanges: self.transcript.exchanges,
        }
    }

    /// Takes over a fork's cost and transcript, and leaves it its steps.
    pub fn absorb(&mut self, fork: &mut ForkAccount) {
        self.cost = [self.cost, fork.cost].into_iter().sum();
        self.transcript.append(&mut fork.exchanges);
    }

    /// Records a fork's steps as this agent's own, since they led to the code that is kept.
    pub fn adopt_steps(&mut self, fork: ForkAccount) {
        self.steps.extend(fork.steps);
    }
}
