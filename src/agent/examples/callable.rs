//! Turns an example into a command that anyone can run again, for Python and JavaScript.

use super::{Call, Example, Expected};
use crate::agent::edit::{Part, Source};
use crate::agent::outline::{indent, mentions};
use crate::agent::request::Words;
use crate::agent::scope::File;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths;

/// A file whose top-level functions can be called from outside.
pub struct Callable {
    path: String,
    /// For Python: the folder to import from, and the module's name.
    module: Option<(String, String)>,
    functions: Vec<String>,
    /// The file's text, if the request asks for new code in it.
    grows: Option<String>,
    /// The documentation of the functions that the request asks to follow it, each with its name.
    pub specifications: Vec<(String, String)>,
    /// The one function that the request is about.
    pub subject: Option<String>,
}

impl Callable {
    /// `None` for any other language.
    pub fn open(repo: &Repo, commit: Oid, path: &str, request: &str, notes: &[&str]) -> Result<Option<Self>> {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let module = match paths::language(path) {
            Some("python") => {
                let names: Vec<_> =
                    path.trim_end_matches(".py").trim_end_matches("/__init__").split('/').collect();
                let mut first = names.len() - 1;
                while first > 0
                    && repo.entry(commit, &format!("{}/__init__.py", names[..first].join("/")))?.is_some()
                {
                    first -= 1;
                }
                if !names[first..].iter().all(|name| is_name(name)) {
                    return Ok(None);
                }
                Some((names[..first].join("/"), names[first..].join(".")))
            }
            Some("javascript") => None,
            _ => return Ok(None),
        };
        let source =
            repo.read(commit, path)?.and_then(|bytes| Source::decode(&bytes)).unwrap_or_else(Source::empty);
        let words = Words::new(request, notes);
        let file = File::new(path, source.text(), &words);
        let is_plain = |header: &str| indent(header).is_empty() && !header.starts_with("async def");
        let outer: Vec<_> =
            file.definitions.iter().filter(|d| !d.has_members && is_plain(file.lines[d.header])).collect();
        let named: Vec<_> = outer.iter().filter(|d| words.names(&d.name) && is_name(&d.name)).collect();
        let functions = named.iter().filter_map(|d| Part::new(path, &file, d.lines.clone()).function);
        // A doctest shows what is printed just as it shows what is returned.
        let prints =
            |text: String| text.to_lowercase().contains("print") && !text.to_lowercase().contains("return");
        let specified =
            functions.filter(|f| (words.follows_docs() || f.is_stub()) && !prints(f.start(f.body.len())));
        Ok(Some(Self {
            path: path.into(),
            module,
            grows: words.adds().then(|| source.text().into()),
            functions: outer.iter().map(|d| d.name.clone()).collect(),
            specifications: specified.map(|function| (function.name.clone(), function.start(0))).collect(),
            subject: named.first().filter(|_| named.len() == 1).map(|d| d.name.clone()),
        }))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    /// Whether a function that the file does not mention yet is bound to be a new one of its own.
    pub fn will_define(&self, name: &str) -> bool {
        let is_builtin =
            ["len", "str", "int", "sum", "min", "max", "round", "sorted", "print", "range"].contains(&name);
        let is_new = self.grows.as_ref().is_some_and(|text| !text.is_empty() && !mentions(text, name));
        self.module.is_some() && is_new && !is_builtin
    }

    /// Passes if the example holds. A failure says what the call returned.
    pub fn check(&self, Example { call, expected }: &Example) -> String {
        let spelt = call.text();
        let is_fraction = |value: &str| value.contains('.') && value.parse::<f64>().is_ok();
        let script = match (&self.module, expected) {
            (Some(_), Expected::Value(value)) => {
                let value = match value.as_str() {
                    "true" => "True",
                    "false" => "False",
                    "null" => "None",
                    value => value,
                };
                let holds = if is_fraction(value) {
                    format!("round(r - {value}, 9) == 0")
                } else {
                    format!("r == {value}")
                };
                format!("r = {spelt}; assert {holds}, f\"it returns {{r!r}}\"")
            }
            (Some(_), Expected::Error(name)) => {
                format!(
                    "\ntry: r = {spelt}\nexcept Exception as e: assert \"{name}\" in [c.__name__ for c in type(e).__mro__], f\"it raises {{e!r}}\"\nelse: assert False, f\"it returns {{r!r}}\""
                )
            }
            (None, Expected::Value(value)) if is_fraction(value) => {
                format!(
                    "const r = await {spelt}; assert.ok(typeof r == \"number\" && Math.abs(r - {value}) < 1e-9, `it returns ${{r}}`)"
                )
            }
            (None, Expected::Value(value)) => format!("assert.deepStrictEqual(await {spelt}, {value})"),
            (None, Expected::Error(name)) => {
                format!("await assert.rejects(async () => {spelt}, {{name: \"{name}\"}})")
            }
        };
        self.command(&call.name, &script)
    }

    /// Prints what the call does, for [`Self::observed`].
    pub fn observe(&self, call: &Call) -> String {
        let spelt = call.text();
        let script = match self.module {
            Some(_) => format!(
                "\ntry: print(\"\\nreturns\", repr({spelt}))\nexcept Exception as e: print(\"\\nraises\", type(e).__name__)"
            ),
            None => format!(
                "try {{ console.log(\"\\nreturns\", JSON.stringify(await {spelt})) }} catch (e) {{ console.log(\"\\nraises\", e.name) }}"
            ),
        };
        self.command(&call.name, &script)
    }

    /// `None` for a result that has no literal, and for an error that is plainly a slip.
    pub fn observed(output: &str) -> Option<Expected> {
        match output.lines().last()?.split_once(' ')? {
            ("returns", value) => Expected::value(value),
            ("raises", "NameError" | "ReferenceError" | "UnboundLocalError") => None,
            ("raises", name) => {
                name.chars().all(|c| c.is_ascii_alphabetic()).then(|| Expected::Error(name.into()))
            }
            _ => None,
        }
    }

    fn command(&self, name: &str, script: &str) -> String {
        let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        match &self.module {
            Some((folder, module)) => {
                let place = if folder.is_empty() {
                    String::new()
                } else {
                    format!("PYTHONPATH={}:. ", quoted(folder))
                };
                format!("{place}python3 -c {}", quoted(&format!("from {module} import {name}; {script}")))
            }
            None => {
                let file = serde_json::json!(format!("./{}", self.path));
                let load = format!(
                    "import assert from \"node:assert\"; import * as m from {file}; const {name} = m.{name} ?? m.default?.{name} ?? m.default"
                );
                format!("node --input-type=module -e {}", quoted(&format!("{load}; {script}")))
            }
        }
    }
}
