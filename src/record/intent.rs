//! What was asked, what was understood, and how success will be judged.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Check, CheckKind, FORMAT, State, TaskId, Tier, Transition};
use crate::{clock, text};

/// The contents of `intent.yaml`, which is committed before any code is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub format: u32,
    pub id: TaskId,
    /// Who asked for it, as `Name <email>`.
    pub requester: String,
    /// The request in that person's own words.
    pub request: String,
    /// The request as it is understood now.
    pub understanding: String,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub business_constraints: Vec<String>,
    #[serde(default)]
    pub success_criteria: Vec<Criterion>,
    /// The files that are expected to change.
    #[serde(default)]
    pub files: Vec<String>,
    /// The branch that holds the task.
    #[serde(default)]
    pub branch: String,
    /// The branch that it means to land on.
    #[serde(default)]
    pub target: String,
    /// The commit that it started from.
    #[serde(default)]
    pub base: String,
    /// The task that it is stacked on, which had not landed when this one began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    /// The risk that the request shows. It never falls.
    #[serde(default)]
    pub tier: Tier,
    #[serde(default)]
    pub turns: Vec<Turn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// Each change of state. Once it is loaded, this includes the later ones that the evidence
    /// holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
}

impl Intent {
    /// Makes the intent for a request that nobody has interpreted yet.
    pub fn blank(id: TaskId, requester: String, request: &str, target: &str, base: String) -> Self {
        Self {
            format: FORMAT,
            branch: id.branch(),
            id,
            requester,
            request: request.trim().into(),
            understanding: text::one_line(request),
            assumptions: Vec::new(),
            business_constraints: Vec::new(),
            success_criteria: Vec::new(),
            files: Vec::new(),
            target: target.into(),
            base,
            parent: None,
            tier: Tier::L0,
            turns: Vec::new(),
            question: None,
            transitions: Vec::new(),
        }
    }

    /// Returns the number of the latest turn, or 0 before the first.
    pub fn turn_id(&self) -> u32 {
        self.turns.last().map_or(0, |turn| turn.turn_id)
    }

    /// Opens a turn that states the present understanding.
    pub fn add_turn(&mut self, trigger: Trigger, note: Option<String>) {
        self.turns.push(Turn {
            turn_id: self.turn_id().saturating_add(1),
            stated_understanding: self.understanding.clone(),
            stated_assumption: self.assumptions.join("; "),
            trigger,
            note,
            created_at: clock::now(),
        });
    }

    /// Records that the task is in `state` from now on.
    pub fn enter(&mut self, state: State, reason: impl Into<String>) {
        self.transitions.push(Transition {
            state,
            reason: reason.into(),
            at: clock::moment(),
        });
    }

    /// Lists the transitions after the last one that has an intent commit of its own.
    pub fn latest_transitions(&self) -> &[Transition] {
        self.transitions
            .rsplit(|transition| matches!(transition.state, State::Queued | State::Admitted))
            .next()
            .unwrap_or_default()
    }

    /// Lists the criteria's own commands.
    pub fn checks(&self) -> impl Iterator<Item = Check> {
        let commands = self
            .success_criteria
            .iter()
            .filter_map(|criterion| criterion.check.clone());
        commands.map(|command| Check {
            name: CheckKind::Criterion,
            command,
            detected: false,
        })
    }

    /// Finds the criterion whose example `check` runs.
    pub fn example(&self, check: &Check) -> Option<&Criterion> {
        self.success_criteria
            .iter()
            .filter(|criterion| criterion.origin.is_some())
            .find(|criterion| criterion.check.as_ref() == Some(&check.command))
    }

    /// Returns the question that waits for an answer. No code is written while there is one.
    pub fn open_question(&self) -> Option<&Question> {
        self.question
            .as_ref()
            .filter(|question| question.answer.is_none())
    }

    /// Settles the open question with what a person said. Returns the answer in full.
    pub fn answer(&mut self, words: &str) -> String {
        let Some(question) = &mut self.question else {
            return words.trim().into();
        };
        let answer = question.meaning_of(words).to_owned();
        question.answer = Some(answer.clone());
        answer
    }

    /// Counts the rounds of work: 1, and one more for each revision.
    pub fn round(&self) -> u32 {
        let revisions = self
            .turns
            .iter()
            .filter(|turn| turn.trigger == Trigger::Revision);
        1 + revisions.count() as u32
    }

    /// What people said after the request, oldest first, less an answer that a correction replaced.
    pub fn notes(&self) -> Vec<&str> {
        let answer = self
            .question
            .as_ref()
            .and_then(|question| question.answer.as_ref());
        self.turns
            .iter()
            .filter(|turn| turn.trigger != Trigger::Answer || turn.note.as_ref() == answer)
            .filter_map(|turn| turn.note.as_deref())
            .collect()
    }
}

/// One thing that must hold for the task to be a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub text: String,
    /// The command that proves it.
    #[serde(default)]
    pub check: Option<String>,
    /// Where the example stood, if git-agent made the command from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Criterion {
    /// Makes a criterion that is only words.
    pub fn stated(text: String) -> Self {
        Self {
            text,
            check: None,
            origin: None,
        }
    }

    /// Makes the criterion that `command` passes.
    pub fn passing(command: &str) -> Self {
        Self {
            text: format!("`{}` passes", text::one_line(command)),
            check: Some(command.into()),
            origin: None,
        }
    }
}

/// Where an example was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// It was in the request, or in a later note or answer.
    Request,
    /// It was in the code's documentation.
    Documentation,
}

/// What the model has asked about a request that can be read in several ways.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The turn that asked it.
    pub turn_id: u32,
    pub text: String,
    /// The answers that it offers, the likeliest first.
    pub choices: Vec<String>,
    #[serde(default)]
    pub answer: Option<String>,
}

impl Question {
    /// The answer that `words` give. Words that equal a choice are that choice, a number that is a
    /// choice's position is that choice, and anything else is the person's own answer.
    pub fn meaning_of<'a>(&'a self, words: &'a str) -> &'a str {
        let words = words.trim();
        let bare = without_full_stop(words);
        let exact = self.choices.iter().find(|choice| *choice == words);
        let equal = self.choices.iter().find(|choice| {
            // A choice may be followed by an example that tells it from the others.
            let head = choice.split(": `").next().unwrap_or(choice);
            without_full_stop(head).eq_ignore_ascii_case(bare)
        });
        let position = (1..=self.choices.len()).find(|position| position.to_string() == bare);
        let at_position = position.map(|position| &self.choices[position - 1]);
        // A choice may itself be a number, so its text counts before its position.
        exact
            .or(equal)
            .or(at_position)
            .map_or(words, String::as_str)
    }
}

/// Drops the full stop from an English or a Chinese sentence.
fn without_full_stop(text: &str) -> &str {
    text.trim_end_matches(['.', '。'])
}

/// The understanding as it was stated after one thing that a person said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub turn_id: u32,
    pub stated_understanding: String,
    #[serde(default)]
    pub stated_assumption: String,
    pub trigger: Trigger,
    /// What the person said, if it was not the request itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub created_at: Timestamp,
}

/// Why a turn began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A person made the request.
    Request,
    /// A person corrected the understanding before any edit.
    Correction,
    /// A person answered the question.
    Answer,
    /// A person asked for a further change.
    Revision,
    /// `verify` or a review made a record for an ordinary branch, or took in a noted request.
    Verify,
}
