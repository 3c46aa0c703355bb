//! Turns an example into a command that anyone can run again, for Python and JavaScript.

use super::{Call, Example, Expected};
use crate::code::outline::{self, indent};
use crate::code::{Mentions, Source};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::paths;

/// A file whose top-level functions can be called from outside.
pub struct Callable {
    path: String,
    /// For Python: the folder to import from, and the module's name.
    module: Option<(String, String)>,
    functions: Vec<String>,
    /// The documentation of the functions that the request names, each with its name.
    pub documentation: Vec<(String, String)>,
}

impl Callable {
    /// `None` for any other language.
    pub fn open(repo: &Repo, commit: Oid, path: &str, words: &Mentions) -> Result<Option<Self>> {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let module = match paths::language(path) {
            Some("python") => {
                let names: Vec<_> = path
                    .trim_end_matches(".py")
                    .trim_end_matches("/__init__")
                    .split('/')
                    .collect();
                let mut first = names.len() - 1;
                while first > 0
                    && repo
                        .entry(commit, &format!("{}/__init__.py", names[..first].join("/")))?
                        .is_some()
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
        let source = repo
            .read(commit, path)?
            .and_then(|bytes| Source::decode(&bytes))
            .unwrap_or_else(Source::empty);
        let lines: Vec<_> = source.text().lines().collect();
        let is_plain = |header: &str| indent(header).is_empty() && !header.starts_with("async def");
        let mut outer = outline::of_file(path, &lines);
        outer.retain(|d| !d.has_members && is_plain(lines[d.header]) && is_name(&d.name));
        let documented = outer
            .iter()
            .filter(|d| words.names(&d.name))
            .filter_map(|d| {
                let text = lines[d.lines.start..d.docstring.as_ref()?.end].join("\n") + "\n";
                // A doctest shows what is printed just as it shows what is returned.
                let prints = text.to_lowercase().contains("print")
                    && !text.to_lowercase().contains("return");
                (!prints).then(|| (d.name.clone(), text))
            });
        let (documentation, functions) = (
            documented.collect(),
            outer.into_iter().map(|d| d.name).collect(),
        );
        Ok(Some(Self {
            path: path.into(),
            module,
            functions,
            documentation,
        }))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    /// Whether a new function of this name could be imported from it.
    pub fn could_define(&self, name: &str) -> bool {
        let builtins = [
            "len", "str", "int", "sum", "min", "max", "round", "sorted", "print", "range",
        ];
        self.module.is_some() && !builtins.contains(&name)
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
            (None, Expected::Value(value)) => {
                format!("assert.deepStrictEqual(await {spelt}, {value})")
            }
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
            ("raises", name) => name
                .chars()
                .all(|c| c.is_ascii_alphabetic())
                .then(|| Expected::Error(name.into())),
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
                format!(
                    "{place}python3 -c {}",
                    quoted(&format!("from {module} import {name}; {script}"))
                )
            }
            None => {
                let file = serde_json::json!(format!("./{}", self.path));
                let load = format!(
                    "import assert from \"node:assert\"; import * as m from {file}; const {name} = m.{name} ?? m.default?.{name} ?? m.default"
                );
                format!(
                    "node --input-type=module -e {}",
                    quoted(&format!("{load}; {script}"))
                )
            }
        }
    }
}
