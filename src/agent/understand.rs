//! Turns a request into a structured reading. The model proposes, and rules decide what is kept.

use minijinja::context;
use serde::Deserialize;
use serde_json::json;

use super::edit::{Part, Source};
use super::locate::{FileRanking, check_writable, guard};
use super::scope::File;
use super::{ANSWER_ROOM, Agent, Excerpt, examples, sentence};
use crate::error::Result;
use crate::paths::language;
use crate::record::{Ruling, Trace};
use crate::text;

/// How many files the model sees while it reads the request.
const SHOWN: usize = 2;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub understanding: String,
    pub assumptions: Vec<String>,
    pub constraints: Vec<String>,
    pub success_criteria: Vec<String>,
    /// Existing and new.
    pub files: Vec<String>,
}

impl Trace {
    /// `Ok` keeps the value and `Err` drops it, each with its reason.
    fn decide(
        &mut self,
        field: &'static str,
        value: &str,
        ruling: Result<&'static str, &'static str>,
    ) -> bool {
        let (Ok(reason) | Err(reason)) = ruling;
        self.decisions.push(Ruling { field, value: value.into(), kept: ruling.is_ok(), reason });
        ruling.is_ok()
    }

    /// Drops placeholders, and what has been said before.
    fn sift(&mut self, field: &'static str, items: Vec<String>, said: &mut Vec<Vec<String>>) -> Vec<String> {
        let mut kept: Vec<_> = items.iter().map(|item| text::one_line(item)).collect();
        kept.retain(|item| {
            let words = text::words(item);
            let ruling = match words.join(" ").as_str() {
                "" | "none" | "n a" | "no" | "true" | "false" | "null" | "无" => Err("it says nothing"),
                _ if said.contains(&words) => Err("it repeats another item"),
                _ => Ok("from the model"),
            };
            said.push(words);
            self.decide(field, item, ruling)
        });
        kept
    }
}

#[derive(Default, Deserialize)]
struct Answer {
    #[serde(flatten)]
    reading: Reading,
    #[serde(default)]
    new_files: Vec<String>,
}

impl Agent {
    /// `given` are the files that the user listed. If there are any, no others are chosen.
    pub fn understand(
        &mut self,
        survey: &FileRanking,
        request: &str,
        notes: &[&str],
        given: &[String],
    ) -> Result<(Reading, Trace)> {
        self.events.step("Reading the request");
        let open = survey.candidates.iter().filter(|c| guard(&c.path, &survey.words).is_none());
        let files: Vec<&str> = match given {
            [] => open.map(|c| c.path.as_str()).collect(),
            given => given.iter().map(String::as_str).collect(),
        };
        for candidate in survey.candidates.iter().filter(|c| c.named && given.is_empty()) {
            if let Some(reason) = guard(&candidate.path, &survey.words) {
                self.events.notice(format!(
                    "{} stays read-only ({reason}); list it after the request to have it edited",
                    candidate.path
                ));
            }
        }
        let fields = fields(survey, request, &files, given);
        let offered = if fields.get("files").is_some() { files.as_slice() } else { &[] };
        let mut excerpts = excerpts(survey, &files, given)?;
        let prompt = loop {
            let prompt = self
                .prompt("understand.md", context! { excerpts, files => offered, fields, request, notes })?;
            if self.fits(&prompt, ANSWER_ROOM)? {
                break prompt;
            }
            match excerpts.pop() {
                Some(left) => self
                    .events
                    .notice(format!("{} does not fit beside the request, so it is not shown yet", left.path)),
                None => break prompt,
            }
        };
        self.shown = excerpts;
        let (said, answer) = self.ask_for::<Answer>(prompt, fields)?;
        if answer.is_none() {
            self.events.notice("the model's reading was cut off at the token limit, so the request stands as the understanding");
        }
        let Answer { reading, new_files } = answer.unwrap_or_default();
        let mut trace = Trace { model_said: Some(said), decisions: Vec::new() };
        let understanding = trace.sift("understanding", vec![reading.understanding], &mut Vec::new()).pop();
        let mut said = Vec::new();
        let success_criteria = trace.sift("success_criteria", reading.success_criteria, &mut said);
        said.extend([request, understanding.as_deref().unwrap_or_default()].map(text::words));
        let reading = Reading {
            understanding: understanding.unwrap_or_else(|| text::one_line(request)),
            constraints: trace.sift("constraints", reading.constraints, &mut said),
            assumptions: trace.sift("assumptions", reading.assumptions, &mut said),
            success_criteria,
            files: match given {
                [] => choose_files(survey, [reading.files, new_files].concat(), &mut trace)?,
                given => given
                    .iter()
                    .filter(|path| trace.decide("files", path, Ok("you listed it")))
                    .cloned()
                    .collect(),
            },
        };
        Ok((reading, trace))
    }
}

/// What the model is asked for. Each field costs seconds, so it is asked nothing that the request
/// has settled.
fn fields(survey: &FileRanking, request: &str, files: &[&str], given: &[String]) -> serde_json::Value {
    let list = |items, least: usize, most: usize| json!({"type": "array", "items": items, "minItems": least, "maxItems": most});
    let words = &survey.words;
    let is_specified = words.follows_docs() || !examples::in_request(request).is_empty();
    let mut fields = json!({"understanding": sentence()});
    if !is_specified {
        fields["assumptions"] = list(sentence(), 0, 2);
    }
    if words.sets_limits() {
        fields["constraints"] = list(sentence(), 0, 2);
    }
    if !is_specified {
        fields["success_criteria"] = list(sentence(), 1, 3);
    }
    let places =
        survey.candidates.iter().filter(|c| (c.named || c.defines) && files.contains(&c.path.as_str()));
    if given.is_empty() && (places.count() != 1 || words.restructures() || words.paths().len() > 1) {
        fields["files"] = match files {
            [] => json!({"const": []}),
            _ => list(json!({"enum": files}), 0, files.len().min(5)),
        };
        fields["new_files"] =
            list(json!({"type": "string", "pattern": r"^[A-Za-z0-9_][A-Za-z0-9_./-]{0,80}$"}), 0, 3);
    }
    fields
}

/// The part that an edit would rewrite, of each file that the request points to clearly.
fn excerpts(survey: &FileRanking, files: &[&str], given: &[String]) -> Result<Vec<Excerpt>> {
    let clear = |path: &str| {
        !given.is_empty() || survey.candidates.iter().any(|c| c.path == path && (c.named || c.defines))
    };
    let mut excerpts = Vec::new();
    for (_, path) in files.iter().enumerate().filter(|(rank, path)| *rank == 0 || clear(path)).take(SHOWN) {
        if let Some(source) = survey.repo.read(survey.commit, path)?.and_then(|bytes| Source::decode(&bytes))
        {
            let file = File::new(path, source.text(), &survey.words);
            let scope = file.scopes(&survey.words, false).into_iter().next();
            excerpts.extend(scope.map(|scope| Part::new(path, &file, scope).excerpt));
        }
    }
    Ok(excerpts)
}

fn choose_files(survey: &FileRanking, proposed: Vec<String>, trace: &mut Trace) -> Result<Vec<String>> {
    let words = &survey.words;
    let open: Vec<_> = survey.candidates.iter().filter(|c| guard(&c.path, words).is_none()).collect();
    let has_place = open.iter().any(|c| c.named || c.defines);
    let is_new = |path: &str| -> Result<bool> {
        let abbreviates = survey.candidates.iter().any(|c| c.named && c.path.ends_with(&format!("/{path}")));
        Ok(!abbreviates && survey.repo.entry(survey.commit, path)?.is_none())
    };
    let mut files = Vec::new();
    let mut weigh = |path: &str, ruling, files: &mut Vec<String>| {
        let refusal = check_writable(path).err().map(|_| "no edit may go there").or(guard(path, words));
        if !files.iter().any(|file| file == path) && trace.decide("files", path, refusal.map_or(ruling, Err))
        {
            files.push(path.to_owned());
        }
    };
    let mut creates_named = false;
    for path in words.paths() {
        if is_new(path)? && (words.creates() || !has_place || proposed.iter().any(|p| p == path)) {
            weigh(path, Ok("a new file that the request names"), &mut files);
            creates_named = true;
        }
    }
    for path in &proposed {
        let ruling = match open.iter().find(|c| &c.path == path) {
            Some(c) if c.named || c.defines => Ok("the model chose it, and the request points to it"),
            Some(_) if creates_named => Err("the request names a new file, and not this one"),
            Some(c) if has_place && c.score < 0.2 => Err("the request points elsewhere"),
            Some(_) => Ok("the model chose it"),
            None if !is_new(path)? => Err("it exists, and is not among the files offered"),
            None if language(path).is_none() => Err("no known kind of text file"),
            None if !creates_named && (words.creates() || words.adds() && files.is_empty() && !has_place) => {
                Ok("the model proposes this new file")
            }
            None => Err("the request asks for no such new file"),
        };
        weigh(path, ruling, &mut files);
    }
    let reaches_place = open.iter().any(|c| (c.named || c.defines) && files.contains(&c.path));
    let best = open.iter().find(|c| c.named || c.defines).or(open.first());
    if let Some(best) = best.filter(|c| c.score > 0.0 || open.len() == 1)
        && (files.is_empty() || best.named && !reaches_place || has_place && !reaches_place && !creates_named)
    {
        weigh(&best.path, Ok("the best match for the request's words"), &mut files);
    }
    Ok(files)
}
