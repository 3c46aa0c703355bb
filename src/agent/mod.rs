//! The model at work on a task: its conversation, its budget, and what it is asked besides code.

mod ask;
mod browse;
pub mod command;
mod conversation;
mod deep_review;
mod differences;
mod document;
pub mod examples;
mod findings;
mod fork;
mod fresh_start;
mod history;
mod opening;
mod parts;
mod question;
mod reading;
mod review;
mod rewrite;
mod risk_rules;
mod saved;
mod steps;
pub mod templates;
mod understand;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use minijinja::{Value, context};

pub use browse::{
    Browser, ListArguments, ReadArguments, SearchArguments, definition_name, plain_path,
    tools as browsing_tools,
};
pub use differences::Ruling;
pub use fork::{AgentFork, ForkAccount};
pub use history::{BlameArguments, PathArguments};
pub use reading::{Reading, says_nothing};
pub use risk_rules::{RiskProposal, ShownDefinition};
pub use saved::Resume;
pub use steps::{Effect, Observation, StepLimits, Toolbox};
pub use templates::about;
pub use understand::{Asked, ask_tool, read_question};

use crate::audit::Target;
use crate::code::Mentions;
use crate::config::{Generation, GenerationSettings};
use crate::error::Result;
use crate::event::Events;
use crate::git::{Oid, Repo};
use crate::model::catalog::Choice;
use crate::model::{Message, Role, Shared, Tool};
use crate::record::{Cost, Intent, StepTokens};
use crate::verify::FailingCheck;
use crate::workspace::Workspace;
use crate::{runner, text};
use ask::{Exchange, Transcript};
use conversation::Conversation;
use templates::{render, sentence};

/// The bytes of one tool's answer: at most a twentieth of the context, at four bytes a token.
const ANSWER_BYTES: RangeInclusive<usize> = 1000..=20_000;

/// The replies of one round, unless the policy sets them: one for so many tokens of context.
const USUAL_STEPS: RangeInclusive<usize> = 60..=150;
const TOKENS_PER_STEP: usize = 800;

/// Tokens that a prompt must leave for a structured reply.
const ANSWER_ROOM: usize = 512;

/// A model together with its conversation about one task, and the account of what that has cost.
pub struct Agent {
    model: Shared,
    choice: Choice,
    /// Whether the code is sampled from the first try on, as that of a second writer is.
    always_samples: bool,
    generation: Generation,
    /// The settings that hold where a task has none of its own.
    policy_generation: GenerationSettings,
    /// The system message, which holds the repository's AGENTS.md.
    system: String,
    events: Events,
    conversation: Conversation,
    /// The commands of the checks whose failure the conversation has had.
    mentioned: HashSet<String>,
    /// How many prompts have had a seed.
    asked: u64,
    /// How often each prompt has been sent, by the hash of its messages.
    times_sent: HashMap<u64, u64>,
    /// No prompt is sent once this many tokens have been read and written.
    max_tokens: Option<usize>,
    /// The tokens that count towards that limit, which are those of its forks too.
    tokens_spent: Arc<AtomicUsize>,
    cost: Cost,
    /// Each step's line for the record, with the tokens of its prompt.
    steps: Vec<(String, StepTokens)>,
    /// The tokens of the latest prompts, until a step is noted with them.
    latest: StepTokens,
    transcript: Transcript,
}

impl Agent {
    /// Loads the chosen model, if there is one, and briefs it with the AGENTS.md of `commit`.
    pub fn open(
        workspace: &Workspace,
        choice: Option<&Choice>,
        target: &Target,
        commit: Oid,
    ) -> Result<Option<Self>> {
        let Some(choice) = choice else {
            return Ok(None);
        };
        let guide = workspace
            .repo
            .read_through_link(commit, "AGENTS.md")?
            .unwrap_or_default();
        Ok(Some(Self {
            model: workspace.model(choice)?,
            generation: target.policy.generation.complete(),
            policy_generation: target.policy.generation,
            choice: choice.clone(),
            always_samples: false,
            system: render(
                "system.md",
                context! { guide => text::decode(&guide).trim() },
            )?,
            events: workspace.events().clone(),
            conversation: Conversation::default(),
            mentioned: HashSet::new(),
            asked: 0,
            times_sent: HashMap::new(),
            max_tokens: None,
            tokens_spent: Arc::default(),
            cost: Cost::default(),
            steps: Vec::new(),
            latest: StepTokens::default(),
            transcript: Transcript::default(),
        }))
    }

    pub fn cost(&self) -> Cost {
        self.cost
    }

    pub fn steps(&self) -> &[(String, StepTokens)] {
        &self.steps
    }

    pub fn transcript(&self) -> &[Exchange] {
        &self.transcript.exchanges
    }

    /// Whether it can go on from the middle of a function, as the built-in engine can.
    pub fn continues(&self) -> bool {
        self.model.borrow().continues()
    }

    /// The number of tokens by which the size of what is shown at once is chosen.
    fn context(&self) -> usize {
        self.model.borrow().working_context()
    }

    /// How many replies a round may have where the policy does not say. A longer context holds more
    /// steps before the model starts to forget them.
    pub fn usual_steps(&self) -> usize {
        let steps = self.model.borrow().context() / TOKENS_PER_STEP;
        steps.clamp(*USUAL_STEPS.start(), *USUAL_STEPS.end())
    }

    pub fn model_name(&self) -> String {
        self.model.borrow().name().into()
    }

    /// The other machine that has been sent a prompt.
    pub fn sent_to(&self) -> Option<String> {
        if self.cost.tokens_in == 0 {
            return None;
        }
        self.model.borrow().remote_host().map(String::from)
    }

    /// Lays a task's own settings, if it has any, over the policy's.
    pub fn set_generation(&mut self, own: Option<&GenerationSettings>) {
        let own = own.copied().unwrap_or_default();
        self.generation = own.or(&self.policy_generation).complete();
    }

    /// Takes the settings and the token limit of a run.
    pub fn begin_run(
        &mut self,
        settings: Option<&GenerationSettings>,
        max_tokens: Option<usize>,
        turn_id: u32,
        runs_before: usize,
    ) {
        self.set_generation(settings);
        // A later turn, or a later run of one, must not draw the same samples as an earlier one.
        let mut offset = (runs_before as u64) << 20;
        // A person's seed is kept from turn to turn, whose prompts differ anyway.
        if self.generation.given.seed.is_none() {
            offset = offset.wrapping_add(u64::from(turn_id) << 32);
        }
        self.generation.seed = self.generation.seed.wrapping_add(offset);
        self.max_tokens = max_tokens;
    }

    /// A view of `tree` whose answers suit this model's context.
    pub fn browser<'a>(&self, repo: &'a Repo, tree: Oid) -> Browser<'a> {
        Browser {
            repo,
            tree,
            room: (self.context() / 5).clamp(*ANSWER_BYTES.start(), *ANSWER_BYTES.end()),
        }
    }

    pub fn has_begun(&self) -> bool {
        !self.conversation.is_empty()
    }

    /// Starts the conversation with the likeliest code, the change since `base`, and what fails.
    pub fn begin(
        &mut self,
        browser: &Browser,
        base: Oid,
        intent: &Intent,
        asked: &Asked,
        failing: &[FailingCheck],
    ) -> Result<()> {
        self.conversation.seen_tree = Some(browser.tree);
        self.conversation.pin(Message {
            offers: asked.tools(),
            ..Message::new(Role::System, &self.system)
        });
        let clues: Vec<_> = failing
            .iter()
            .map(|failure| runner::strip_noise(&failure.output))
            .collect();
        let mut notes = asked.notes.to_vec();
        notes.extend(asked.options.files.iter().map(String::as_str));
        let words = Mentions::new(asked.request, &notes).with_clues(&clues.join("\n"));
        self.tell(&browser.likely_code(&words)?);
        self.tell(&browser.change_since(base)?);
        self.mention(browser, intent, failing);
        Ok(())
    }

    /// Lets the model read the conversation so far while something else is waited for.
    pub fn read_ahead(&mut self) {
        let start = self.greedy(self.conversation.messages(None));
        self.model.borrow_mut().read_ahead(&start);
    }

    /// Shows those of `failing` that have not been shown yet.
    pub fn mention(&mut self, browser: &Browser, intent: &Intent, failing: &[FailingCheck]) {
        let mut new = Vec::new();
        for failure in failing {
            if self.mentioned.insert(failure.check.command.clone()) {
                new.push(failure.clone());
            }
        }
        self.tell(&browser.failures(intent, &new));
    }

    /// Tells the model something that may be dropped when its context is full.
    pub fn tell(&mut self, text: &str) {
        if !text.is_empty() {
            self.conversation.add(Message::new(Role::User, text));
        }
    }

    /// Gives the model an instruction that is never dropped, with the tools that it has from now on.
    pub fn instruct(&mut self, template: &str, values: Value, mut offers: Vec<Tool>) -> Result<()> {
        // Servers refuse a tool that is declared twice.
        offers.retain(|tool| !self.conversation.offers(&tool.name));
        self.conversation.pin(Message {
            offers,
            ..Message::new(Role::User, render(template, values)?)
        });
        Ok(())
    }
}
