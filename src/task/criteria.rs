//! Makes criteria of the examples in a request and in the documentation that it points to.

use std::collections::BTreeSet;

use crate::agent::Agent;
use crate::agent::examples::{self, Call, Callable, Example};
use crate::code::{Mentions, search};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::{Criterion, Intent, Origin, Outcome};
use crate::workdir::Workdir;
use crate::{lang, text};

/// The most examples taken from one docstring. Each is a command in the evidence, and a run for
/// every candidate.
const MOST_DOCUMENTED: usize = 6;

/// What an example's command prints when it could not even load the code.
const LOAD_FAILURES: [&str; 5] = [
    "SyntaxError",
    "ModuleNotFoundError",
    "ERR_MODULE_NOT_FOUND",
    "Cannot find module",
    "File \"<string>\", line 1, in <module>\nNameError",
];

/// The code of a commit, as examples can call it.
pub struct Examples<'a, 'w> {
    pub repo: &'a Repo,
    /// Where the examples' commands are tried. Without one, they are taken untried.
    pub workdir: Option<&'a mut Workdir<'w>>,
    pub commit: Oid,
    /// The intent's files whose functions can be called, tests aside.
    pub callables: Vec<Callable>,
}

impl<'a, 'w> Examples<'a, 'w> {
    /// Reads the intent's files as they are in `commit`.
    pub fn open(
        repo: &'a Repo,
        workdir: Option<&'a mut Workdir<'w>>,
        commit: Oid,
        intent: &Intent,
    ) -> Result<Self> {
        let mentions = Mentions::new(&intent.request, &intent.notes());
        let mut callables = Vec::new();
        for path in &intent.files {
            if !lang::is_test(path)
                && let Some(callable) = Callable::open(repo, commit, path, &mentions)?
            {
                callables.push(callable);
            }
        }
        Ok(Self {
            repo,
            workdir,
            commit,
            callables,
        })
    }

    /// Adds the examples in what a person said. Each replaces an earlier one of the same call.
    pub fn adopt_said(&mut self, said: &str, intent: &mut Intent) -> Result<()> {
        for example in examples::in_request(said) {
            self.adopt(&example, Origin::Request, intent)?;
        }
        Ok(())
    }

    /// Adds the examples in a named function's documentation, if it does not live up to them and the
    /// model says that the task is to make it.
    pub fn adopt_documented(&mut self, agent: &mut Agent, intent: &mut Intent) -> Result<()> {
        let documented: Vec<_> = self
            .callables
            .iter()
            .flat_map(|file| file.documentation.clone())
            .collect();
        for (name, documentation) in documented {
            let mut own = examples::in_documentation(&documentation);
            own.retain(|example| example.call.name == name);
            own.truncate(MOST_DOCUMENTED);
            if !self.any_fails(&own, &intent.request)? {
                continue;
            }
            let question = format!(
                "Once the task is done, should the examples in the documentation of {name} hold?"
            );
            if agent.confirm(&question)? == Some(false) {
                continue;
            }
            for example in &own {
                self.adopt(example, Origin::Documentation, intent)?;
            }
        }
        Ok(())
    }

    /// Runs all of `examples`, and says whether one fails.
    fn any_fails(&mut self, examples: &[Example], request: &str) -> Result<bool> {
        let mut has_failed = false;
        for example in examples {
            if let Some(command) = self.command(example, request)?
                && let Some(workdir) = &mut self.workdir
            {
                let run = workdir.run_example(self.commit, &command)?;
                has_failed |= run.outcome.is_failure();
            }
        }
        Ok(has_failed)
    }

    fn adopt(&mut self, example: &Example, origin: Origin, intent: &mut Intent) -> Result<()> {
        let check = self.command(example, &intent.request)?;
        let criteria = &mut intent.success_criteria;
        criteria.retain(|old| !is_about(old, example));
        criteria.push(Criterion {
            text: example.text(),
            check,
            origin: Some(origin),
        });
        Ok(())
    }

    /// The command that checks `example`. One that no command can run stays a criterion in words.
    fn command(&mut self, example: &Example, request: &str) -> Result<Option<String>> {
        let name = &example.call.name;
        let Some(file) = self.file_for(name)? else {
            return Ok(None);
        };
        let is_defined = file.defines(name);
        let command = file.check(example);
        let Some(workdir) = &mut self.workdir else {
            return Ok(Some(command));
        };
        let run = workdir.run_example(self.commit, &command)?;
        let output = &run.private_output;
        let cannot_load = LOAD_FAILURES.iter().any(|sign| output.contains(sign));
        if run.outcome == Outcome::Unavailable || cannot_load {
            return Ok(None);
        }
        // "f(1) should print 2" may be about a function that prints, and returns nothing.
        let returns_nothing = output.contains("it returns None") || output.contains("undefined");
        if request.contains("print") && returns_nothing {
            return Ok(None);
        }
        // The command must find the function exactly if the file defines it. Otherwise it calls
        // something else, or the function is private.
        let is_missing = output.contains(&format!("cannot import name '{name}'"))
            || output.contains(&format!("{name} is not a function"));
        Ok((is_missing != is_defined).then_some(command))
    }

    /// The one file that defines the function `name`, or in which it must be meant to be written.
    fn file_for(&self, name: &str) -> Result<Option<&Callable>> {
        let mut definers: Vec<_> = self.callables.iter().collect();
        definers.retain(|file| file.defines(name));
        match (definers.as_slice(), self.callables.as_slice()) {
            ([definer], _) => Ok(Some(*definer)),
            ([], [only]) if only.could_define(name) && self.is_unknown(name)? => Ok(Some(only)),
            _ => Ok(None),
        }
    }

    /// Whether no source has the name, so that it must be a function that is yet to be written.
    fn is_unknown(&self, name: &str) -> Result<bool> {
        let word = text::pattern(&format!(r"\b{}\b", regex::escape(name)));
        let found = search::search(self.repo, self.commit, &word, |path: &str| {
            lang::is_program(path) && !lang::is_test(path)
        })?;
        Ok(found.is_empty())
    }
}

/// Drops the examples of each function that `note` has renamed or removed, by the model's word.
pub fn retire(agent: &mut Agent, intent: &mut Intent, note: &str) -> Result<()> {
    let mentions = Mentions::new(note, &[]);
    let criteria = &mut intent.success_criteria;
    let names: BTreeSet<_> = criteria.iter().filter_map(called_function).collect();
    for name in names {
        let question = format!("Does the user's last note ask to rename or remove {name}?");
        if mentions.names(&name) && agent.confirm(&question)? == Some(true) {
            criteria.retain(|criterion| called_function(criterion).as_ref() != Some(&name));
        }
    }
    Ok(())
}

/// Whether `criterion` is `example`, or another example of the same call.
pub fn is_about(criterion: &Criterion, example: &Example) -> bool {
    let has_same_words = criterion.text.replace('`', "") == example.text().replace('`', "");
    has_same_words || example_call(criterion).is_some_and(|call| call.is_like(&example.call))
}

/// The call in a criterion that was made of an example.
fn example_call(criterion: &Criterion) -> Option<Call> {
    criterion.origin?;
    let (call, _) = Call::all_in(&criterion.text).into_iter().next()?;
    Some(call)
}

fn called_function(criterion: &Criterion) -> Option<String> {
    Some(example_call(criterion)?.name)
}
