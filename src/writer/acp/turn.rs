//! What an agent does in one round: its words, its steps, its requests and its question.

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOptionKind, SessionUpdate, StopReason,
};

use super::permission::{Bounds, Refusal};
use super::question::AgentsQuestion;
use super::recordable;
use super::tool_use::{self, LINE_LENGTH, ToolUse};
use crate::event::Events;
use crate::record::Question;
use crate::secrets;
use crate::writer::{Ending, claims};

/// How much is kept of what an agent says in a round. Its claims come at the end.
const SAID_BYTES: usize = 1 << 20;

/// Follows an agent through one round, shows what it does, and decides what it asks.
pub struct Turn<'a> {
    events: &'a Events,
    bounds: Bounds,
    /// The task's turn, if the agent may ask a question in it.
    asking_turn: Option<u32>,
    /// The agent's name and version, once it has started.
    pub agent: Option<String>,
    /// Lines for the evidence's list of what is not covered.
    pub remarks: Vec<String>,
    /// Its messages, each starting on a new line.
    said: String,
    /// Where in `said` the words start that came after its last use of a tool.
    reply_start: usize,
    message_id: Option<acp::MessageId>,
    tools: Vec<(acp::ToolCallId, ToolUse)>,
    /// The refusal that the agent has had last, unless it has gone on to another tool since.
    last_refusal: Option<String>,
    question: Option<Question>,
    /// The step that ends the round.
    last_step: Option<String>,
}

impl<'a> Turn<'a> {
    pub fn new(events: &'a Events, bounds: Bounds, asking_turn: Option<u32>) -> Self {
        Self {
            events,
            bounds,
            asking_turn,
            agent: None,
            remarks: Vec::new(),
            said: String::new(),
            reply_start: 0,
            message_id: None,
            tools: Vec::new(),
            last_refusal: None,
            question: None,
            last_step: None,
        }
    }

    /// Notes which agent is about to work.
    pub fn begin(&mut self, name_and_version: &str) {
        self.events.step(format!("Waiting for {name_and_version}"));
        self.agent = Some(name_and_version.into());
    }

    /// Takes in a report of the agent's.
    pub fn update(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.hear(chunk),
            SessionUpdate::ToolCall(call) => {
                // An agent may use an id again once its call has ended.
                for (id, tool) in &mut self.tools {
                    if *id == call.tool_call_id && tool.has_ended() {
                        *id = acp::ToolCallId::new("");
                    }
                }
                self.track(tool_use::as_update(call));
            }
            SessionUpdate::ToolCallUpdate(update) => {
                self.track(update);
            }
            _ => {}
        }
    }

    fn hear(&mut self, chunk: acp::ContentChunk) {
        let acp::ContentBlock::Text(content) = chunk.content else {
            return;
        };
        if chunk.message_id != self.message_id {
            self.message_id = chunk.message_id;
            self.end_line();
        }
        self.said += &content.text;
        self.events.stream(content.text);
        if self.said.len() > 2 * SAID_BYTES {
            let cut = self.said.ceil_char_boundary(self.said.len() - SAID_BYTES);
            self.said.drain(..cut);
            self.reply_start = self.reply_start.saturating_sub(cut);
        }
    }

    fn end_line(&mut self) {
        if !self.said.is_empty() && !self.said.ends_with('\n') {
            self.said.push('\n');
            self.events.stream("\n");
        }
    }

    /// Sets what the agent says from here on apart from what it has said.
    fn begin_reply(&mut self) {
        self.end_line();
        self.reply_start = self.said.len();
    }

    /// Adds a report to what is known of its tool call, and returns that call's position.
    fn track(&mut self, update: acp::ToolCallUpdate) -> usize {
        let id = update.tool_call_id;
        let known = self.tools.iter().rposition(|(other, _)| *other == id);
        let position = known.unwrap_or(self.tools.len());
        if known.is_none() {
            self.tools.push((id, ToolUse::default()));
            self.last_refusal = None;
            self.begin_reply();
        }
        let (_, tool) = &mut self.tools[position];
        tool.update(update.fields);
        if tool.is_under_way() {
            tool.show(self.events);
        }
        position
    }

    /// Answers a request for permission.
    pub fn permit(
        &mut self,
        request: acp::RequestPermissionRequest,
    ) -> acp::RequestPermissionOutcome {
        let position = self.track(request.tool_call);
        let (_, tool) = &mut self.tools[position];
        tool.show(self.events);
        // An answer for always is never given, since the agent may store it in the user's settings.
        let yes = selected(&request.options, PermissionOptionKind::AllowOnce);
        let refusal = match (self.bounds.refusal(tool), yes) {
            (None, Some(yes)) => return yes,
            (None, None) => Refusal::OnlyForGood,
            (Some(refusal), _) => refusal,
        };
        tool.is_refused = true;
        let refusal = format!("`{}` was refused: {refusal}", tool.line());
        self.events.notice(&refusal);
        self.last_refusal = Some(refusal);
        let no = selected(&request.options, PermissionOptionKind::RejectOnce);
        no.unwrap_or(acp::RequestPermissionOutcome::Cancelled)
    }

    /// What to tell an agent that has stopped right after a refusal, without having finished or asked.
    pub fn take_nudge(&mut self) -> Option<String> {
        let refusal = self.last_refusal.take()?;
        let has_asked = self.has_question() || AgentsQuestion::of_reply(self.reply()).is_some();
        if has_asked || claims::are_in(self.reply()) {
            return None;
        }
        self.end_line();
        Some(secrets::mask(&format!(
            "{refusal}. Nobody has stopped you: go on with the task without that, \
             or say that you have finished."
        )))
    }

    /// Answers a request to have the user fill in a form.
    pub fn elicit(&mut self, request: &acp::CreateElicitationRequest) -> acp::ElicitationAction {
        if let Some(question) = AgentsQuestion::of_form(request) {
            self.ask(question);
        }
        if self.has_question() {
            acp::ElicitationAction::Cancel
        } else {
            acp::ElicitationAction::Decline
        }
    }

    /// Makes a question the task's if that may be, and else has the evidence tell of it.
    fn ask(&mut self, question: AgentsQuestion) {
        if let Some(turn_id) = self.asking_turn {
            self.question = Some(question.asked_in(turn_id));
            return;
        }
        let remark = format!("the agent asked, and got no answer: {}", question.text);
        if !self.remarks.contains(&remark) {
            self.events.notice(&remark);
            self.remarks.push(remark);
        }
    }

    pub fn has_question(&self) -> bool {
        self.question.is_some()
    }

    /// Says how the round has ended, now that the agent called `name` has stopped for this reason.
    pub fn finish(&mut self, stop: StopReason, name: &str) -> Ending {
        if !self.has_question()
            && let Some(question) = AgentsQuestion::of_reply(self.reply())
        {
            self.ask(question);
        }
        if let Some(question) = self.question.take() {
            self.last_step = Some("ask a question".into());
            return Ending::Asked(question);
        }
        let why = match stop {
            StopReason::EndTurn => {
                // All of it is cleaned first, since a secret may take several lines.
                let reply = secrets::clean(self.reply());
                let step = match reply.lines().next() {
                    Some(first_line) => format!("finish: {first_line}"),
                    None => "finish".into(),
                };
                self.last_step = Some(recordable(&step, LINE_LENGTH));
                return Ending::Done;
            }
            StopReason::MaxTokens => "reached its limit on tokens",
            StopReason::MaxTurnRequests => "reached its limit on steps",
            StopReason::Refusal => "refused to go on",
            _ => "stopped before it had finished",
        };
        Ending::GaveUp(format!("{name} {why}"))
    }

    /// All that the agent has said.
    pub fn said(&self) -> &str {
        &self.said
    }

    /// What it has said since it last used a tool.
    fn reply(&self) -> &str {
        self.said[self.reply_start..].trim()
    }

    /// Its steps as they are recorded.
    pub fn steps(&self) -> Vec<String> {
        let uses = self.tools.iter().map(|(_, tool)| tool.recorded_line());
        uses.chain(self.last_step.clone()).collect()
    }
}

/// The answer that picks the option of this kind, if there is one.
fn selected(
    options: &[acp::PermissionOption],
    kind: PermissionOptionKind,
) -> Option<acp::RequestPermissionOutcome> {
    let option = options.iter().find(|option| option.kind == kind)?;
    let choice = acp::SelectedPermissionOutcome::new(option.option_id.clone());
    Some(acp::RequestPermissionOutcome::Selected(choice))
}
