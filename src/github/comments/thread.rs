//! Our comments on one pull request or issue, and what they remember.
//!
//! Each starts with a hidden line of data. `docs/records.md` describes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::markdown;
use crate::error::{Error, Result};
use crate::github::ActionsJob;
use crate::github::api::Comment;
use crate::github::jobs::handoff::Checked;
use crate::record::{Code, Decision, PullApprovals};
use crate::text;

/// The kind of hidden line in the comment that shows the verdict.
const GATE: &str = "gate-1";
/// The kind of hidden line in the reply to a command.
const REPLY: &str = "reply-1";

/// What one verdict leaves for the next, in the one comment that is edited. Losing it can only
/// block.
#[derive(Default, Serialize, Deserialize)]
pub struct GateMemory {
    /// The latest results of the checks.
    pub checked: Option<Checked>,
    /// What each ordinary review was about.
    pub reviews: Vec<PinnedReview>,
    /// A hash of the annotations that were last sent.
    #[serde(default)]
    pub annotated: Option<String>,
    /// The approvals that counted at the last verdict.
    #[serde(default)]
    pub approved: Option<PullApprovals>,
}

/// What an ordinary review was about, since a force-push can move its `commit_id`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PinnedReview {
    /// The review's id on GitHub.
    pub id: u64,
    #[serde(flatten)]
    pub seen: ReviewedRange,
}

/// The two commits of the diff that a reviewer read.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewedRange {
    pub from: String,
    pub to: String,
}

/// What the reply to a command records. That a reply exists is what marks the command as done.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The id of the command's comment.
    pub to: u64,
    /// The approval or rejection that the command gave.
    pub opinion: Option<ReviewerOpinion>,
    /// The task that the command worked on.
    pub task: Option<StartedTask>,
    /// The ids of the comments on lines that the writer was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<u64>,
}

/// One person's approval or rejection, by a review or by a command.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewerOpinion {
    pub reviewer: String,
    pub decision: Decision,
    pub at: Timestamp,
    /// The diff that they read, if that is known.
    pub seen: Option<ReviewedRange>,
    pub waives: Vec<Code>,
    pub note: Option<String>,
}

/// A task that a command has worked on.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartedTask {
    pub branch: String,
    /// The branch that its pull request goes into.
    pub base: String,
    /// Whether it has a pull request. Without one, it can be continued only where it was started.
    pub has_pull: bool,
}

/// Our own comments on one pull request or issue.
pub struct Thread<'a> {
    job: &'a ActionsJob<'a>,
    number: u64,
    /// The comments, oldest first.
    own: Vec<Comment>,
}

impl<'a> Thread<'a> {
    /// Reads our comments on the pull request or issue `number`.
    pub fn load(job: &'a ActionsJob, number: u64) -> Result<Self> {
        let mut own = job.api.comments(number)?;
        // Anyone can write our marker, so only the author shows that a comment is ours.
        own.retain(|comment| {
            let author = comment.user.as_ref();
            author.is_some_and(|user| user.login.eq_ignore_ascii_case(&job.login))
        });
        Ok(Self { job, number, own })
    }

    /// Finds the comment that shows the verdict.
    fn gate_comment(&self) -> Option<&Comment> {
        self.own.iter().find(|comment| is_gate_comment(comment))
    }

    /// Reads what the last verdict has left, which is nothing if its comment is missing or damaged.
    pub fn memory(&self) -> GateMemory {
        self.gate_comment()
            .and_then(|comment| markdown::revealed(GATE, &comment.body))
            .unwrap_or_default()
    }

    /// Lists the receipts of the commands that have been answered, oldest first.
    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.own.iter().filter_map(receipt_in)
    }

    /// Finds the receipt of a command, if that has been answered.
    pub fn receipt_for(&self, command: &Comment) -> Option<Receipt> {
        self.receipts().find(|receipt| receipt.to == command.id)
    }

    /// Answers a command.
    pub fn reply(&mut self, receipt: &Receipt, text: &str) -> Result<()> {
        let body = markdown::hidden(REPLY, receipt) + text;
        self.create_once(&body, |comment| {
            receipt_in(comment).is_some_and(|other| other.to == receipt.to)
        })
    }

    /// Creates or edits the comment that shows the verdict. `write` makes its text, and is told how
    /// many characters the memory takes.
    pub fn show(&mut self, memory: &GateMemory, write: impl Fn(usize) -> String) -> Result<()> {
        let hidden = markdown::hidden(GATE, memory);
        let body = format!("{hidden}{}", write(hidden.len()));
        let Some(old) = self.gate_comment() else {
            return self.create_once(&body, is_gate_comment);
        };
        if old.body.trim_end() != body.trim_end() {
            self.job.api.edit_comment(old.id, &body)?;
        }
        Ok(())
    }

    /// Creates a comment, and sees that only one comment for which `is_same` holds is left.
    fn create_once(&mut self, body: &str, is_same: impl Fn(&Comment) -> bool) -> Result<()> {
        let job = self.job;
        let created = job.api.create_comment(self.number, body);
        if let Ok(comment) = &created {
            self.require_own_login(comment)?;
        }
        // A call that failed may have worked, so the thread is read again and the call is never
        // repeated.
        *self = Self::load(job, self.number)?;
        if !self.own.iter().any(&is_same) {
            self.own.push(created?);
            return Ok(());
        }
        // If another run has made the same comment meanwhile, the older one stays.
        for duplicate in self.own.iter().filter(|comment| is_same(comment)).skip(1) {
            job.api.delete_comment(duplicate.id)?;
        }
        Ok(())
    }

    /// Takes a new comment back if it appeared under another login, since no later run would know
    /// it for ours.
    fn require_own_login(&self, comment: &Comment) -> Result<()> {
        let expected = &self.job.login;
        if let Some(user) = &comment.user
            && !user.login.eq_ignore_ascii_case(expected)
        {
            self.job.api.delete_comment(comment.id)?;
            let login = &user.login;
            let message =
                format!("the token comments as {login}, and git-agent expected {expected}");
            let hint = format!("pass --login {}", text::shell_word(login));
            return Err(Error::input(message).hint(hint));
        }
        Ok(())
    }
}

/// Whether this is the comment that shows the verdict.
fn is_gate_comment(comment: &Comment) -> bool {
    markdown::is_of_kind(&comment.body, GATE)
}

/// Reads the receipt in a comment, if that is a reply to a command.
fn receipt_in(comment: &Comment) -> Option<Receipt> {
    markdown::revealed(REPLY, &comment.body)
}
