//! Our comments on one pull request or issue, and what they remember.
//!
//! Each starts with a hidden line of data. `docs/records.md` describes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::markdown;
use crate::error::{Error, Result};
use crate::github::Job;
use crate::github::api::Comment;
use crate::github::jobs::handoff::Checked;
use crate::record::{Code, Decision, PullApprovals};

const GATE: &str = "gate-1";
const REPLY: &str = "reply-1";

/// Kept in the one comment that is edited. Losing it can only block.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub checked: Option<Checked>,
    pub reviews: Vec<Pinned>,
    /// A hash of the annotations that were last sent.
    #[serde(default)]
    pub annotated: Option<String>,
    /// The approvals that counted at the last verdict.
    #[serde(default)]
    pub approved: Option<PullApprovals>,
}

/// What an ordinary review was about, since a force-push can move its `commit_id`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pinned {
    pub id: u64,
    #[serde(flatten)]
    pub seen: Seen,
}

/// The two commits of the diff that a reviewer read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub from: String,
    pub to: String,
}

/// Kept in the reply to a command. That a reply exists is what marks the command as done.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The command's comment.
    pub to: u64,
    pub opinion: Option<Opinion>,
    pub task: Option<Started>,
    /// The comments on lines that the writer was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Opinion {
    pub reviewer: String,
    pub decision: Decision,
    pub at: Timestamp,
    pub seen: Option<Seen>,
    pub waives: Vec<Code>,
    pub note: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Started {
    pub branch: String,
    /// What its pull request goes into.
    pub base: String,
    /// Without one, it can be continued only where it was started.
    pub has_pull: bool,
}

pub struct Thread<'a> {
    job: &'a Job<'a>,
    number: u64,
    /// Oldest first. Anyone else can write our marker, and is not heard.
    own: Vec<Comment>,
}

impl<'a> Thread<'a> {
    pub fn load(job: &'a Job, number: u64) -> Result<Self> {
        let mut own = job.api.comments(number)?;
        own.retain(|comment| {
            comment
                .user
                .as_ref()
                .is_some_and(|user| user.login.eq_ignore_ascii_case(&job.login))
        });
        Ok(Self { job, number, own })
    }

    fn gates(&self) -> impl Iterator<Item = &Comment> {
        self.own
            .iter()
            .filter(|comment| markdown::is_of_kind(&comment.body, GATE))
    }

    pub fn memory(&self) -> Memory {
        self.gates()
            .next()
            .and_then(|comment| markdown::revealed(GATE, &comment.body))
            .unwrap_or_default()
    }

    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.own
            .iter()
            .filter_map(|comment| markdown::revealed(REPLY, &comment.body))
    }

    pub fn has_answered(&self, command: &Comment) -> bool {
        self.receipts().any(|receipt| receipt.to == command.id)
    }

    pub fn reply(&mut self, receipt: &Receipt, text: &str) -> Result<()> {
        let is_reply = |comment: &Comment| {
            markdown::revealed(REPLY, &comment.body)
                .is_some_and(|old: Receipt| old.to == receipt.to)
        };
        self.create(&(markdown::hidden(REPLY, receipt) + text), is_reply)
    }

    /// `write` is told how many characters the memory takes.
    pub fn show(&mut self, memory: &Memory, write: impl Fn(usize) -> String) -> Result<()> {
        let hidden = markdown::hidden(GATE, memory);
        let body = format!("{hidden}{}", write(hidden.len()));
        let old = self.gates().next().cloned();
        match old {
            Some(old) if old.body.trim_end() == body.trim_end() => Ok(()),
            Some(old) => self.job.api.edit_comment(old.id, &body).map(drop),
            None => self.create(&body, |comment| markdown::is_of_kind(&comment.body, GATE)),
        }
    }

    /// A call that failed may have worked, so the thread is read again and the call is never
    /// repeated. If another run has made the same comment meanwhile, the older one stays.
    fn create(&mut self, body: &str, is_same: impl Fn(&Comment) -> bool) -> Result<()> {
        let (job, api) = (self.job, &self.job.api);
        let created = api.create_comment(self.number, body);
        if let Ok(Comment {
            id,
            user: Some(user),
            ..
        }) = &created
            && !user.login.eq_ignore_ascii_case(&job.login)
        {
            api.delete_comment(*id)?;
            let message = format!(
                "the token comments as {}, and git-agent expected {}",
                user.login, job.login
            );
            return Err(Error::input(message).hint(format!(
                "pass --login {}",
                crate::text::shell_word(&user.login)
            )));
        }
        *self = Self::load(job, self.number)?;
        let same: Vec<_> = self
            .own
            .iter()
            .filter(|comment| is_same(comment))
            .map(|comment| comment.id)
            .collect();
        match same.split_first() {
            Some((_, extra)) => extra.iter().try_for_each(|&id| api.delete_comment(id)),
            None => created.map(|comment| self.own.push(comment)),
        }
    }
}
