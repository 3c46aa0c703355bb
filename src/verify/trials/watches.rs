//! Chooses the functions whose calls are compared before and after a change.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Stage, Trials};
use crate::lang::{self, outline};
use crate::runner::Selection;
use crate::verify::change::ChangedFile;
use crate::verify::observations::Scenario;

/// The same tests on the old code and on the new, with the changed functions made to report their calls.
pub struct CallWatch {
    pub stage: Stage,
    pub old_side: Scenario,
    pub new_side: Scenario,
    pub old_files: Vec<(String, String)>,
    pub new_files: Vec<(String, String)>,
    /// The first edited line of each watched function, from 0, by its `path::name`.
    pub functions: BTreeMap<String, usize>,
}

impl Trials {
    pub(super) fn add_watches(&mut self, sources: &[&ChangedFile]) {
        for suite in &self.suites {
            let mut watch = suite.empty_watch();
            let mut selection = Selection::none();
            for source in sources
                .iter()
                .filter(|source| suite.may_load(source.path()))
            {
                let path = source.path();
                let functions = edited_functions(source);
                let names: Vec<_> = functions.iter().map(|it| it.name.clone()).collect();
                if let Some(old) = lang::with_calls_watched(path, &source.before, &names)
                    && let Some(new) = lang::with_calls_watched(path, &source.after, &names)
                {
                    watch.old_files.push((path.into(), old));
                    watch.new_files.push((path.into(), new));
                    for function in functions {
                        selection.merge(suite.tests_reaching(path, Some(function.lines)));
                        let label = format!("{path}::{}", function.name);
                        watch.functions.insert(label, function.first_edit);
                    }
                }
            }
            // Up to three runs are made, and the mutants need their share of the time.
            let selection = suite.some_of(selection, self.seconds / 8.0);
            if !selection.is_empty() {
                watch.stage = suite.stage(selection);
                self.watches.push(watch);
            }
        }
    }
}

/// A function that both versions of a file have, and that the change edits.
struct EditedFunction {
    name: String,
    /// Its lines in the new version.
    lines: Range<usize>,
    first_edit: usize,
}

fn edited_functions(source: &ChangedFile) -> Vec<EditedFunction> {
    let old_lines: Vec<_> = source.before.lines().collect();
    let new_lines: Vec<_> = source.after.lines().collect();
    let old: BTreeMap<_, _> = outline::qualified(source.path(), &old_lines)
        .into_iter()
        .collect();
    let mut edited = Vec::new();
    for (name, function) in outline::qualified(source.path(), &new_lines) {
        let Some(before) = old.get(&name).filter(|_| !function.has_members) else {
            continue;
        };
        if old_lines[before.header..before.lines.end]
            == new_lines[function.header..function.lines.end]
        {
            continue;
        }
        let mut edits = source.edits.iter().map(|(_, new)| new);
        let first = edits.find(|new| new.end >= function.header && new.start < function.lines.end);
        edited.push(EditedFunction {
            name,
            first_edit: first.map_or(0, |new| new.start).max(function.header),
            lines: function.lines,
        });
    }
    edited
}
