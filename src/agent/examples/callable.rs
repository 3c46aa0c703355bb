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
    import: Import,
    functions: Vec<String>,
    /// The documentation of the functions that the request names, each with its name.
    pub documentation: Vec<(String, String)>,
}

/// How a command gets at a file's functions.
enum Import {
    /// As `module`, with `folder` on Python's search path.
    Python { folder: String, module: String },
    /// By the file's own path.
    JavaScript,
}

impl Import {
    /// `None` for another language, or for a Python file that no `import` can name.
    fn of(repo: &Repo, commit: Oid, path: &str) -> Result<Option<Self>> {
        match paths::language(path) {
            Some("python") => Self::of_python(repo, commit, path),
            Some("javascript") => Ok(Some(Self::JavaScript)),
            _ => Ok(None),
        }
    }

    fn of_python(repo: &Repo, commit: Oid, path: &str) -> Result<Option<Self>> {
        let stem = path.trim_end_matches(".py").trim_end_matches("/__init__");
        let names: Vec<_> = stem.split('/').collect();
        // The module's name starts at the outermost package, or its relative imports would fail.
        let mut first = names.len() - 1;
        while first > 0 {
            let marker = format!("{}/__init__.py", names[..first].join("/"));
            if repo.entry(commit, &marker)?.is_none() {
                break;
            }
            first -= 1;
        }
        if !names[first..].iter().all(|name| is_name(name)) {
            return Ok(None);
        }
        Ok(Some(Self::Python {
            folder: names[..first].join("/"),
            module: names[first..].join("."),
        }))
    }
}

/// Whether `name` is safe to put into a command.
fn is_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether `value` is a number that rounding errors could keep from being equal.
fn is_fraction(value: &str) -> bool {
    value.contains('.') && value.parse::<f64>().is_ok()
}

/// One word for the shell. It is always in single quotes, because records hold the command.
fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Whether a function's documentation speaks of what it prints and not of what it returns. A doctest
/// shows both alike.
fn is_about_printing(documentation: &str) -> bool {
    let text = documentation.to_lowercase();
    text.contains("print") && !text.contains("return")
}

/// Python code that fails unless `call` does what is `expected`.
fn python_assertion(call: &str, expected: &Expected) -> String {
    match expected {
        Expected::Value(value) => {
            // A request may spell these as JavaScript does.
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
            format!("r = {call}; assert {holds}, f\"it returns {{r!r}}\"")
        }
        Expected::Error(name) => format!(
            "\ntry: r = {call}\
             \nexcept Exception as e: assert \"{name}\" in [c.__name__ for c in type(e).__mro__], f\"it raises {{e!r}}\"\
             \nelse: assert False, f\"it returns {{r!r}}\""
        ),
    }
}

/// JavaScript code that fails unless `call` does what is `expected`.
fn javascript_assertion(call: &str, expected: &Expected) -> String {
    match expected {
        Expected::Value(value) if is_fraction(value) => format!(
            "const r = await {call}; \
             assert.ok(typeof r == \"number\" && Math.abs(r - {value}) < 1e-9, `it returns ${{r}}`)"
        ),
        Expected::Value(value) => format!("assert.deepStrictEqual(await {call}, {value})"),
        Expected::Error(name) => {
            format!("await assert.rejects(async () => {call}, {{name: \"{name}\"}})")
        }
    }
}

impl Callable {
    /// Reads the file at `path`, which may be yet to be written. `None` if it cannot be imported.
    pub fn open(repo: &Repo, commit: Oid, path: &str, words: &Mentions) -> Result<Option<Self>> {
        let Some(import) = Import::of(repo, commit, path)? else {
            return Ok(None);
        };
        let source = repo
            .read(commit, path)?
            .and_then(|bytes| Source::decode(&bytes))
            .unwrap_or_else(Source::empty);
        let lines: Vec<_> = source.text().lines().collect();
        let mut functions = Vec::new();
        let mut documentation = Vec::new();
        for definition in outline::of_file(path, &lines) {
            let header = lines[definition.header];
            let is_plain = indent(header).is_empty() && !header.starts_with("async def");
            if definition.has_members || !is_plain || !is_name(&definition.name) {
                continue;
            }
            if let Some(docstring) = &definition.docstring
                && words.names(&definition.name)
            {
                let text = lines[definition.lines.start..docstring.end].join("\n") + "\n";
                if !is_about_printing(&text) {
                    documentation.push((definition.name.clone(), text));
                }
            }
            functions.push(definition.name);
        }
        Ok(Some(Self {
            path: path.into(),
            import,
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
        matches!(self.import, Import::Python { .. }) && !builtins.contains(&name)
    }

    /// A command that passes if the example holds. A failure says what the call returned.
    pub fn check(&self, Example { call, expected }: &Example) -> String {
        let script = match self.import {
            Import::Python { .. } => python_assertion(&call.text(), expected),
            Import::JavaScript => javascript_assertion(&call.text(), expected),
        };
        self.command(&call.name, &script)
    }

    /// A command that prints what the call does, for [`Self::observed`].
    pub fn observe(&self, call: &Call) -> String {
        let spelt = call.text();
        // The result gets a line of its own, whatever the function has printed.
        let script = match self.import {
            Import::Python { .. } => format!(
                "\ntry: print(\"\\nreturns\", repr({spelt}))\
             \nexcept Exception as e: print(\"\\nraises\", type(e).__name__)"
            ),
            Import::JavaScript => format!(
                "try {{ console.log(\"\\nreturns\", JSON.stringify(await {spelt})) }} \
             catch (e) {{ console.log(\"\\nraises\", e.name) }}"
            ),
        };
        self.command(&call.name, &script)
    }

    /// Reads the output of [`Self::observe`]'s command.
    /// `None` for a result that has no literal, and for an error that is plainly a slip.
    pub fn observed(output: &str) -> Option<Expected> {
        match output.lines().last()?.split_once(' ')? {
            ("returns", value) => Expected::value(value),
            ("raises", "NameError" | "ReferenceError" | "UnboundLocalError") => None,
            ("raises", name) if name.chars().all(|c| c.is_ascii_alphabetic()) => {
                Some(Expected::Error(name.into()))
            }
            _ => None,
        }
    }

    /// A command that imports the function `name`, and then runs `script`.
    fn command(&self, name: &str, script: &str) -> String {
        match &self.import {
            Import::Python { folder, module } => {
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
            Import::JavaScript => {
                let file = serde_json::json!(format!("./{}", self.path));
                // A CommonJS file has its functions on the default export, or is that function itself.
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
