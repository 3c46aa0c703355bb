//! Makes criteria of the examples in a request and in the documentation that it points to.

use super::bench::Verifier;
use crate::agent::examples::{self, Call, Callable, Example};
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::{Check, CheckKind, Criterion, Intent, Origin, Outcome};

/// From one docstring. Each is a command in the evidence, and a run for every candidate.
const MOST_DOCUMENTED: usize = 6;

/// The task's files that an example can call into.
pub fn callables(repo: &Repo, commit: Oid, intent: &Intent) -> Result<Vec<Callable>> {
    let open =
        |path: &String| Callable::open(repo, commit, path, &intent.request, &intent.notes()).transpose();
    intent.files.iter().filter_map(open).collect()
}

/// Adds the examples of `said`, and with `documented` those of the functions that the request holds
/// to their documentation. An example replaces an earlier one of the same call, and those of a
/// function that is to be renamed or removed go.
///
/// One whose command cannot work at `commit`, or that has none, stays a criterion in words. Without
/// a `bench` no command is tried.
pub fn adopt(
    repo: &Repo,
    mut bench: Option<&mut Verifier>,
    commit: Oid,
    intent: &mut Intent,
    said: &[&str],
    documented: bool,
) -> Result<()> {
    let callables = callables(repo, commit, intent)?;
    let is_retired = |(call, _): &(Call, &str)| said.iter().any(|text| call.is_retired_by(text));
    intent
        .success_criteria
        .retain(|old| old.origin.is_none() || !Call::all_in(&old.text).iter().any(is_retired));
    let mut found = Vec::new();
    for (name, text) in callables.iter().flat_map(|file| &file.specifications).filter(|_| documented) {
        let own = examples::in_documentation(text).into_iter().filter(|example| example.call.name == *name);
        found.extend(own.take(MOST_DOCUMENTED).map(|example| (example, Origin::Documentation)));
    }
    found.extend(
        said.iter().flat_map(|text| examples::in_request(text)).map(|example| (example, Origin::Request)),
    );

    for (example, origin) in found {
        let name = &example.call.name;
        let definers: Vec<_> = callables.iter().filter(|file| file.defines(name)).collect();
        let (home, exists) = match (definers.as_slice(), callables.as_slice()) {
            ([definer], _) => (Some(*definer), true),
            ([], [only]) if only.will_define(name) => (Some(only), false),
            _ => (None, false),
        };
        let mut check = home.map(|home| home.check(&example));
        if let (Some(bench), Some(command)) = (&mut bench, &check)
            && !bench.can_run(commit, command, name, exists, &intent.request)?
        {
            check = None;
        }
        intent.success_criteria.retain(|old| !is_about(old, &example));
        intent.success_criteria.push(Criterion { text: example.text(), check, origin: Some(origin) });
    }
    Ok(())
}

fn is_about(criterion: &Criterion, example: &Example) -> bool {
    let is_same_call =
        || Call::all_in(&criterion.text).first().is_some_and(|(call, _)| call.is_like(&example.call));
    criterion.text.replace('`', "") == example.text().replace('`', "")
        || criterion.origin.is_some() && is_same_call()
}

impl Verifier<'_> {
    /// Whether an example's command gets as far as the function `name`, or fails only because that
    /// is yet to be written.
    fn can_run(
        &mut self,
        commit: Oid,
        command: &str,
        name: &str,
        exists: bool,
        request: &str,
    ) -> Result<bool> {
        self.examples.entry(command.into()).or_default();
        let run = self
            .after(commit, &Check { name: CheckKind::Criterion, command: command.into(), detected: false })?;
        let says = |sign: &str| run.output.contains(sign);
        let cannot_load = [
            "SyntaxError",
            "ModuleNotFoundError",
            "ERR_MODULE_NOT_FOUND",
            "Cannot find module",
            "File \"<string>\", line 1, in <module>\nNameError",
        ];
        let is_missing =
            says(&format!("cannot import name '{name}'")) || says(&format!("{name} is not a function"));
        // "f(1) should print 2" may be about a function that prints, and returns nothing.
        let prints = request.contains("print") && (says("it returns None") || says("undefined"));
        Ok(run.outcome != Outcome::Unavailable
            && !cannot_load.into_iter().any(says)
            && !prints
            && is_missing != exists)
    }
}
