//! A part of a file that one reply rewrites.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::agent::Excerpt;
use crate::agent::outline::is_blank;
use crate::agent::scope::File;
use crate::text::{self, pattern};

pub struct Part {
    pub scope: Range<usize>,
    pub excerpt: Excerpt,
    /// Where the part is one function.
    pub function: Option<Function>,
}

pub struct Function {
    pub name: String,
    /// With the comments and decorators above it.
    pub signature: String,
    pub docstring: String,
    /// Its lines of code, which end with the closing brace if there is one.
    pub body: Vec<String>,
    pub is_documented: bool,
    /// Everything that its file defines.
    pub neighbours: Vec<String>,
}

impl Part {
    pub fn new(path: &str, file: &File, scope: Range<usize>) -> Self {
        let lines = |range: Range<usize>| file.lines[range].iter().map(|line| format!("{line}\n"));
        let partial = scope.len() < file.lines.len();
        let mut excerpt = Excerpt {
            partial,
            reference: if partial { file.reference(&scope) } else { String::new() },
            ..Excerpt::new(path, lines(scope.clone()).collect::<String>().trim_end())
        };
        let definition = file.definitions.iter().find(|d| d.lines == scope);
        let function = definition.and_then(|d| {
            let docstring = d.docstring.clone()?;
            let is_comment = |line: String| line.trim_start().starts_with(['/', '*']);
            Some(Function {
                name: d.name.clone(),
                signature: lines(scope.start..docstring.start).collect(),
                is_documented: !docstring.is_empty() || lines(scope.start..d.header).any(is_comment),
                body: lines(docstring.end..scope.end).collect(),
                docstring: lines(docstring).collect(),
                neighbours: file.definitions.iter().map(|d| d.name.clone()).collect(),
            })
        });
        // A model that sees a placeholder copies it.
        if let Some(stub) = function.as_ref().filter(|function| function.is_stub() && function.is_documented)
        {
            excerpt.text = stub.start(0);
        }
        Self { scope, excerpt: excerpt.fenced(), function }
    }
}

impl Function {
    /// Whether it has only a placeholder for a body.
    pub fn is_stub(&self) -> bool {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i)^(pass|\.\.\.|\}[;,]?|(#|//).*|(todo|unimplemented)!.*|(raise|throw|panic)\b.*(not ?(yet )?implemented|unimplemented|todo).*)$"#,
            )
        });
        self.body.iter().all(|line| is_blank(line) || PLACEHOLDER.is_match(line.trim()))
    }

    /// Its lines that could be wrong by themselves. Those that share rare words with `symptoms` come
    /// first, and then those that decide or compute something.
    pub fn suspects(&self, symptoms: &str) -> Vec<usize> {
        let is_whole = |line: &str| {
            let text = line.trim();
            text.matches(['(', '[']).count() == text.matches([')', ']']).count()
                && text.contains(['=', '(', '<', '>', ' '])
                && !text.starts_with(['#', '/', '}', '.'])
                && !text.ends_with([',', '\\'])
        };
        let (symptoms, words) =
            (text::words(symptoms), self.body.iter().map(|line| text::words(line)).collect::<Vec<_>>());
        let score = |at: usize| {
            let rarity = |word: &String| 100 / words.iter().filter(|line| line.contains(word)).count();
            let shared: usize =
                words[at].iter().filter(|word| word.len() > 2 && symptoms.contains(word)).map(rarity).sum();
            shared + 10 * self.body[at].matches(['<', '>', '+', '-', '*', '/', '%', '(', '[']).count().min(4)
        };
        let mut lines: Vec<_> = (0..self.body.len()).filter(|&at| is_whole(&self.body[at])).collect();
        lines.sort_by_cached_key(|&at| std::cmp::Reverse(score(at)));
        lines
    }

    /// Its text up to the first `lines` of its code.
    pub fn start(&self, lines: usize) -> String {
        format!("{}{}{}", self.signature, self.docstring, self.body[..lines].concat())
    }
}
