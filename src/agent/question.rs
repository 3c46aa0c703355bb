//! Finds the one question worth asking: where two independent readings of a request diverge most.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use minijinja::context;
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::edit::Draw;
use super::examples::{self, Call};
use super::request::Words;
use super::{ANSWER_ROOM, Agent, object, sentence};
use crate::error::Result;
use crate::model::Prompt;
use crate::text::{self, pattern};

/// Readings that share less than this part of their words differ.
const ALIKE: f64 = 0.6;

/// What speaks for ambiguity in a request's wording, and what against.
const SIGNS: [(i32, &str); 8] = [
    // It asks for a quality, and not for a behaviour.
    (
        3,
        r"handl(e|es|ing)|deal with|cope|support|account for|into account|consider|respect|aware|work (with|for|on)|improve|better|nicer?|prett\w+|friendl\w+|readable|usable|useful|meaningful|relevant|quality|robust|gracefully|properly|correctly|appropriate\w*|sensibl\w+|reasonabl\w+|sane|smart\w*|safer?|strict(er)?|fuzzy|flexible|lenient|forgiving|tolerant|clean(er)?|tidy|weird|odd|funny|messy|bad|junk|garbage|invalid|edge cases?|too [a-z]+|something|somehow|etc|处理|优化|改进|改善|更好|合理|支持|考虑|友好|健壮|太.",
    ),
    // It names an operation that has several usual forms.
    (
        2,
        r"(sort|order|rank|round|limit|cap|truncate|shorten|dedupe?|deduplicate|merge|cache|retry|normali[sz]e|sanitize|validate|mask|redact)|sorted|rounded|capped|duplicates|排序|去重|四舍五入|截断|校验|限制",
    ),
    // It says what must not happen, and perhaps not what should.
    (
        2,
        r"shouldn.?t|(should|must) (not|never)|can.?t have|don.?t (let|allow)|prevent|avoid|stop \w+ from|不能|不应|防止|避免",
    ),
    // It names a degree, and perhaps no amount.
    (
        2,
        r"more (weight|important|often)|boost|prefer|favou?r|prioriti[sz]e|recent|old|stale|inactive|heavy|huge|large|big|long|small|tiny|similar|close|nearly|almost|roughly|soon|early|late|a (bit|little|few)|一点|最近",
    ),
    // It states an outcome.
    (
        -3,
        r#"(return|by returning|raise|by raising|throw|by throwing|give|default(ing)? to) (an? |the )?(["'`\[{]|-?\d|none|null|true|false|zero|empty|undefined|\w*(error|exception)|\w+ (unchanged|as.is))|treat [^.,]+ as|返回\s*(空|\d|none|null|true|false|["'\[])|抛出"#,
    ),
    (
        -2,
        r"instead|rather than|from \S+ to \S+|ascending|descending|alphabetical\w*|(newest|oldest|largest|smallest|highest|lowest) first|decimal(s| places?)|keep(ing)? the (first|last)|exactly|by \w+ing|而不是|改为|改成",
    ),
    // It is mechanical.
    (
        -3,
        r"renam\w+|docstrings?|comments?|typos?|type (hints?|annotations?)|unused|extract|inline|refactor\w*|without changing|same behaviou?r|重命名|注释",
    ),
    // It points to a judge.
    (-4, r"(tests?|specs?|checks?) (\w+ )?(pass|passes|fails?|green)|failing (tests?|checks?)|测试"),
];

/// Whether a request shows enough signs of ambiguity to be worth reading twice.
pub fn is_vague(request: &str) -> bool {
    static PATTERNS: LazyLock<Vec<(i32, Regex)>> = LazyLock::new(|| {
        let whole_words =
            |words: &str| pattern(&format!(r"(?i)(?:^|[^a-z_])(?:{words})(?:$|[^a-z_]|(?-u:\b))"));
        SIGNS.iter().map(|(weight, words)| (*weight, whole_words(words))).collect()
    });
    let is_concrete =
        request.contains(|c: char| c.is_ascii_digit() || "\"“".contains(c)) || request.contains(" '");
    let signs = PATTERNS.iter().filter(|(_, sign)| sign.is_match(request)).map(|(weight, _)| weight);
    let is_specified = Words::new(request, &[]).follows_docs() || !examples::in_request(request).is_empty();
    !is_specified && signs.sum::<i32>() + i32::from(!is_concrete) >= 2
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_vague_unless_it_states_an_outcome_or_names_a_judge() {
        for vague in [
            "make slugify handle accents",
            "sort the results of search",
            "take must not go below 0",
            "让 parse 处理坏数据",
        ] {
            assert!(is_vague(vague), "{vague}");
        }
        for clear in [
            "handle an empty list in mean by returning 0",
            "rename handle_order to take_order",
            "clean up parse so the tests pass",
            "improve f: f(1) should return 2",
            "trim in slugify",
        ] {
            assert!(!is_vague(clear), "{clear}");
        }
    }
}
