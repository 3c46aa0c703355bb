//! Finds the one question worth asking: where two independent readings of a request diverge most.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::edit::Draw;
use super::examples::Call;
use super::{ANSWER_ROOM, Agent, object, sentence};
use crate::error::Result;
use crate::model::Prompt;
use crate::text;

/// Readings that share less than this part of their words differ.
const ALIKE: f64 = 0.6;

#[derive(Deserialize)]
struct Reading {
    behaviour: String,
    assumption: String,
}

/// Two answers to one question, the likelier first.
pub struct Divergence {
    pub question: &'static str,
    pub choices: [String; 2],
}

/// The share of their words that two sentences have in common, leaving out the request's own.
/// Chinese has no spaces, so each character counts as a word.
fn likeness(sentences: &[String; 2], request: &str) -> f64 {
    let words = |text: &str| -> BTreeSet<String> {
        let split = |word: String| {
            if word.is_ascii() { vec![word] } else { word.chars().map(String::from).collect() }
        };
        let filler =
            ["a", "an", "the", "will", "should", "be", "is", "it", "to", "of", "and", "that", "function"];
        text::words(text)
            .into_iter()
            .flat_map(split)
            .filter(|word| !filler.contains(&word.as_str()))
            .collect()
    };
    let [a, b] = sentences.each_ref().map(|sentence| &words(sentence) - &words(request));
    match a.len().min(b.len()) {
        // One that only repeats the request is no choice.
        0 => 1.0,
        _ => 2.0 * a.intersection(&b).count() as f64 / (a.len() + b.len()) as f64,
    }
}

impl Agent {
    /// Neither reading sees the other. The first is the model's likeliest.
    fn readings(&mut self, request: &str, draws: &[Draw]) -> Result<Vec<Reading>> {
        let prompt =
            self.prompt("reading.md", context! { excerpts => self.shown, request, notes => [(); 0] })?;
        if !self.fits(&prompt, ANSWER_ROOM)? {
            return Ok(Vec::new());
        }
        let schema = Some(object(json!({"behaviour": sentence(), "assumption": sentence()})));
        let drawn = |draw: &Draw| Prompt {
            schema: schema.clone(),
            generation: draw.apply(self.generation.clone()),
            ..prompt.clone()
        };
        let mut readings = Vec::new();
        self.events.step("Looking for what the request leaves open");
        let _ = self.ask_each(draws.iter().map(drawn).collect(), &mut |_, reply| {
            readings.extend(serde_json::from_str(&reply.text).ok());
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(readings)
    }

    pub fn likelier_reading(&mut self, request: &str) -> Result<Option<String>> {
        Ok(self.readings(request, &[Draw::Greedy])?.pop().map(|reading| text::one_line(&reading.behaviour)))
    }

    /// `None` where the readings agree. What the code will do matters more than why.
    pub fn divergence(&mut self, request: &str) -> Result<Option<Divergence>> {
        let Ok([a, b]) = <[Reading; 2]>::try_from(self.readings(request, &[Draw::Greedy, Draw::Wide])?)
        else {
            return Ok(None);
        };
        let aspects = [
            ("Which do you mean?", [a.behaviour, b.behaviour], 0.0),
            ("Which of these holds?", [a.assumption, b.assumption], 0.2),
        ];
        let weighed = aspects.into_iter().map(|(question, choices, handicap)| {
            let choices = choices.map(|choice| text::one_line(&choice));
            (likeness(&choices, request) + handicap, Divergence { question, choices })
        });
        Ok(weighed
            .filter(|(likeness, _)| *likeness < ALIKE)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, most)| most))
    }

    /// Calls of the function `name` on which readings of the request might differ.
    pub fn telling_calls(&mut self, request: &str, name: &str) -> Result<Vec<Call>> {
        #[derive(Deserialize)]
        struct Answer {
            calls: Vec<String>,
        }
        let prompt =
            self.prompt("calls.md", context! { excerpts => self.shown, request, notes => [(); 0], name })?;
        if !self.fits(&prompt, ANSWER_ROOM)? {
            return Ok(Vec::new());
        }
        self.events.step("Choosing inputs to try");
        let call = json!({"type": "string", "pattern": format!(r"^{name}\(.{{0,80}}\)$")});
        let fields = json!({"calls": {"type": "array", "items": call, "minItems": 3, "maxItems": 3}});
        let calls = self
            .ask_for::<Answer>(prompt, fields)?
            .1
            .map(|answer| answer.calls.join("\n"))
            .unwrap_or_default();
        Ok(Call::all_in(&calls)
            .into_iter()
            .map(|(call, _)| call)
            .filter(|call| call.name == name)
            .take(3)
            .collect())
    }
}
