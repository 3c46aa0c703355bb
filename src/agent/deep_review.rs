//! Three separate passes over a risky change: security, architecture and business logic.

use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ANSWER_ROOM, Agent, about, sentence};
use crate::error::Result;
use crate::model::Prompt;
use crate::record::{self, DeepReview, FileChange, Finding, Intent, Pass, Unread};
use crate::text;

const PASSES: [Pass; 3] = [Pass::Security, Pass::Architecture, Pass::BusinessLogic];

/// A model reads a short prompt more closely than one that merely fits.
const PART_BYTES: usize = 6000;

/// Bounds one run. What is read is carried forward, so the next run goes on from there.
const MOST_PARTS: usize = 12;

/// A stretch of one file's diff, with line numbers.
#[derive(Clone, Serialize)]
struct Piece {
    path: String,
    /// In a fence.
    text: String,
    /// The file's diff has further pieces.
    partial: bool,
    /// The lines that a finding may name.
    changed: Vec<u32>,
}

#[derive(Deserialize)]
struct Answer {
    verdict: String,
    findings: Vec<Said>,
}

#[derive(Deserialize)]
struct Said {
    place: String,
    problem: String,
}

impl Agent {
    /// `diffs` holds each change with its patch, or `None` for a binary file, the riskiest first.
    pub fn deep_review(
        &mut self,
        intent: &Intent,
        diffs: &[(FileChange, Option<String>)],
    ) -> Result<DeepReview> {
        let mut review = DeepReview { model: self.model_name(), ..DeepReview::default() };
        let skip = |review: &mut DeepReview, path: &str, reason: &str| {
            if !review.unread.iter().any(|unread| unread.path == path) {
                review.unread.push(Unread { path: path.into(), reason: reason.into() });
            }
        };
        let mut parts: Vec<Vec<Piece>> = Vec::new();
        for (change, patch) in diffs {
            let Some(patch) = patch else {
                skip(&mut review, &change.path, "it is binary or a submodule");
                continue;
            };
            let mut grown = parts.clone();
            for piece in pieces(change, &text::revealed(patch)) {
                let size = |part: &[Piece]| part.iter().map(|piece| piece.text.len()).sum::<usize>();
                match grown.last_mut().filter(|part| size(part) + piece.text.len() <= PART_BYTES) {
                    Some(part) => part.push(piece),
                    None => grown.push(vec![piece]),
                }
            }
            match grown.len() <= MOST_PARTS {
                true => parts = grown,
                false => skip(&mut review, &change.path, "it is beyond what one run reads"),
            }
        }
        for (number, part) in (1..).zip(&parts) {
            for pass in PASSES {
                self.events.step(format!(
                    "Deep review, part {number} of {}: {}",
                    parts.len(),
                    record::word(pass).replace('_', " ")
                ));
                match self.pass(intent, part, pass)? {
                    Ok(findings) => review.findings.extend(findings),
                    Err(reason) => part.iter().for_each(|piece| skip(&mut review, &piece.path, reason)),
                }
            }
        }
        let was_read = |change: &&FileChange| !review.unread.iter().any(|unread| unread.path == change.path);
        review.files = diffs.iter().map(|(change, _)| change).filter(was_read).cloned().collect();
        Ok(review)
    }

    /// The findings, or why the part counts as unread. The pass is named last in the prompt, so
    /// the three share the cache for the diff, and none sees another's answer.
    fn pass(
        &mut self,
        intent: &Intent,
        part: &[Piece],
        pass: Pass,
    ) -> Result<Result<Vec<Finding>, &'static str>> {
        let prompt: Prompt =
            self.prompt("deep_review.md", context! { diffs => part, pass, ..about(intent) })?;
        if !self.fits(&prompt, ANSWER_ROOM)? {
            return Ok(Err("it does not fit the model's context"));
        }
        let places: Vec<_> = part
            .iter()
            .flat_map(|piece| piece.changed.iter().map(|line| format!("{}:{line}", piece.path)))
            .collect();
        let finding = json!({
            "type": "object", "required": ["problem", "place"], "additionalProperties": false,
            "properties": {"problem": sentence(), "place": {"enum": places}},
        });
        let fields = json!({
            "effect": sentence(),
            "verdict": {"enum": ["sound", "flawed"]},
            "findings": {"type": "array", "items": finding, "maxItems": 3},
        });
        // A weak model hands back phrases of the question as its findings.
        let asked: String =
            prompt.messages.iter().map(|message| text::words(&message.content).join(" ")).collect();
        let is_echo = |said: &Said| asked.contains(&text::words(&said.problem).join(" "));
        let Some(answer) = self.ask_for::<Answer>(prompt, fields)? else {
            return Ok(Err("the reply was cut off"));
        };
        let mut findings = Vec::new();
        for said in answer.findings.into_iter().filter(|said| answer.verdict == "flawed" && !is_echo(said)) {
            let Some((path, Ok(line))) = said.place.rsplit_once(':').map(|(path, line)| (path, line.parse()))
            else {
                continue;
            };
            let finding = Finding { pass, path: path.into(), line, message: text::one_line(&said.problem) };
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
        Ok(Ok(findings))
    }
}

/// Numbers a patch's lines as they stand after the change, and cuts it to the size of a part.
fn pieces(change: &FileChange, patch: &str) -> Vec<Piece> {
    let mut stretches = vec![(String::new(), Vec::new())];
    let mut number = 1u32;
    for line in patch.lines().filter(|line| !line.starts_with('\\')) {
        if let Some(header) = line.strip_prefix("@@") {
            let start =
                header.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            number = start.unwrap_or(1u32).max(1);
            continue;
        }
        if stretches
            .last()
            .is_some_and(|(text, _)| !text.is_empty() && text.len() + line.len() + 8 > PART_BYTES)
        {
            stretches.push(Default::default());
        }
        if let Some((text, changed)) = stretches.last_mut() {
            text.push_str(&format!("{number:>4} {line}\n"));
            if line.starts_with(['+', '-']) && changed.last() != Some(&number) {
                changed.push(number);
            }
        }
        number += u32::from(!line.starts_with('-'));
    }
    if patch.is_empty() {
        let mode = |side: &Option<record::FileState>| {
            side.as_ref().map_or("absent".into(), |state| format!("mode {}", state.mode))
        };
        stretches = vec![(
            format!("No line changes. Before: {}. After: {}.", mode(&change.before), mode(&change.after)),
            vec![1],
        )];
    }
    stretches.retain(|(_, changed)| !changed.is_empty());
    let partial = stretches.len() > 1;
    stretches
        .into_iter()
        .map(|(lines, changed)| Piece {
            path: change.path.clone(),
            text: text::fenced("", lines.trim_end_matches('\n')),
            partial,
            changed,
        })
        .collect()
}
