//! Makes criteria of the examples in a request and in the documentation that it points to.

use regex::Regex;

use crate::agent::Agent;
use crate::agent::examples::{self, Call, Callable, Example};
use crate::code::{Mentions, search};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::{Criterion, Intent, Origin, Outcome};
use crate::workdir::Workdir;
use crate::{lang, text};

/// From one docstring. Each is a command in the evidence, and a run for every candidate.
const MOST_DOCUMENTED: usize = 6;

/// The code of a commit, as examples can call it.
pub struct Examples<'a, 'v> {
    pub repo: &'a Repo,
    /// Without one, no command is tried.
    pub workdir: Option<&'a mut Workdir<'v>>,
    pub commit: Oid,
    /// Of the intent's files, tests aside.
    pub callables: Vec<Callable>,
}

impl<'a, 'v> Examples<'a, 'v> {
    pub fn open(
        repo: &'a Repo,
        workdir: Option<&'a mut Workdir<'v>>,
        commit: Oid,
        intent: &Intent,
    ) -> Result<Self> {
        let (words, sources) = (
            Mentions::new(&intent.request, &intent.notes()),
            intent.files.iter(),
        );
        let open = |path: &String| Callable::open(repo, commit, path, &words).transpose();
        let callables = sources
            .filter(|path| !lang::is_test(path))
            .filter_map(open)
            .collect::<Result<_>>()?;
        Ok(Self {
            repo,
            workdir,
            commit,
            callables,
        })
    }

    /// Adds the examples in what people said. Each replaces an earlier one of the same call.
    pub fn adopt_said(&mut self, said: &[&str], intent: &mut Intent) -> Result<()> {
        let mut found = said.iter().flat_map(|text| examples::in_request(text));
        found.try_for_each(|example| self.adopt(&example, Origin::Request, intent))
    }

    /// Adds the examples in a named function's documentation, if it does not live up to them and the
    /// model says that the task is to make it.
    pub fn adopt_documented(&mut self, agent: &mut Agent, intent: &mut Intent) -> Result<()> {
        let documented: Vec<_> = self
            .callables
            .iter()
            .flat_map(|file| file.documentation.clone())
            .collect();
        for (name, text) in documented {
            let own = examples::in_documentation(&text)
                .into_iter()
                .filter(|example| example.call.name == name);
            let own: Vec<_> = own.take(MOST_DOCUMENTED).collect();
            let mut is_unmet = false;
            for example in &own {
                if let (Some(command), Some(workdir)) =
                    (self.command(example, &intent.request)?, &mut self.workdir)
                {
                    is_unmet |= workdir
                        .run_example(self.commit, &command)?
                        .outcome
                        .is_failure();
                }
            }
            let question = format!(
                "Once the task is done, should the examples in the documentation of {name} hold?"
            );
            if is_unmet && agent.confirm(&question)? != Some(false) {
                own.iter()
                    .try_for_each(|example| self.adopt(example, Origin::Documentation, intent))?;
            }
        }
        Ok(())
    }

    fn adopt(&mut self, example: &Example, origin: Origin, intent: &mut Intent) -> Result<()> {
        let check = self.command(example, &intent.request)?;
        intent
            .success_criteria
            .retain(|old| !is_about(old, example));
        intent.success_criteria.push(Criterion {
            text: example.text(),
            check,
            origin: Some(origin),
        });
        Ok(())
    }

    /// `None` for an example that no command can run, which stays a criterion in words.
    fn command(&mut self, example: &Example, request: &str) -> Result<Option<String>> {
        let name = &example.call.name;
        let definers: Vec<_> = self
            .callables
            .iter()
            .filter(|file| file.defines(name))
            .collect();
        let (command, exists) = match (definers.as_slice(), self.callables.as_slice()) {
            ([definer], _) => (definer.check(example), true),
            ([], [only]) if only.could_define(name) && self.is_unknown(name)? => {
                (only.check(example), false)
            }
            _ => return Ok(None),
        };
        let Some(workdir) = &mut self.workdir else {
            return Ok(Some(command));
        };
        let run = workdir.run_example(self.commit, &command)?;
        let says = |sign: &str| run.private_output.contains(sign);
        let cannot_load = [
            "SyntaxError",
            "ModuleNotFoundError",
            "ERR_MODULE_NOT_FOUND",
            "Cannot find module",
            "File \"<string>\", line 1, in <module>\nNameError",
        ];
        let is_missing = says(&format!("cannot import name '{name}'"))
            || says(&format!("{name} is not a function"));
        // "f(1) should print 2" may be about a function that prints, and returns nothing.
        let prints = request.contains("print") && (says("it returns None") || says("undefined"));
        let can_run = run.outcome != Outcome::Unavailable
            && !cannot_load.into_iter().any(says)
            && !prints
            && is_missing != exists;
        Ok(can_run.then_some(command))
    }

    /// Whether no source has the name, so that it must be a function that is yet to be written.
    fn is_unknown(&self, name: &str) -> Result<bool> {
        let word: Regex = text::pattern(&format!(r"\b{}\b", regex::escape(name)));
        let is_source = |path: &str| lang::is_program(path) && !lang::is_test(path);
        Ok(search::search(self.repo, self.commit, &word, is_source)?.is_empty())
    }
}

/// Drops the examples of each function that `note` has renamed or removed, by the model's word.
pub fn retire(agent: &mut Agent, intent: &mut Intent, note: &str) -> Result<()> {
    let function = |criterion: &Criterion| {
        Some(Call::all_in(&criterion.text).first()?.0.name.clone())
            .filter(|_| criterion.origin.is_some())
    };
    let (words, mut names) = (
        Mentions::new(note, &[]),
        Vec::from_iter(intent.success_criteria.iter().filter_map(function)),
    );
    names.sort();
    names.dedup();
    for name in names.into_iter().filter(|name| words.names(name)) {
        if agent.confirm(&format!(
            "Does the user's last note ask to rename or remove {name}?"
        ))? == Some(true)
        {
            intent
                .success_criteria
                .retain(|criterion| function(criterion).as_ref() != Some(&name));
        }
    }
    Ok(())
}

/// Whether `criterion` is `example`, or another example of the same call.
pub fn is_about(criterion: &Criterion, example: &Example) -> bool {
    let is_same_call = || {
        Call::all_in(&criterion.text)
            .first()
            .is_some_and(|(call, _)| call.is_like(&example.call))
    };
    criterion.text.replace('`', "") == example.text().replace('`', "")
        || criterion.origin.is_some() && is_same_call()
}
