//! Reads from the test map which tests a change can affect. Pure.
//!
//! The map is what a whole run was seen to use. Where it is silent or unsure, every test is affected.

use std::ops::Range;

use super::change::{ChangedFile, Side};
use crate::lang::outline::{self, Definition};
use crate::lang::{self, Role, signs};
use crate::runner::{Selection, TestFilter};
use crate::workdir::CheckRun;

/// The tests that these files' changes can affect. `side` says on which of their versions `map` ran.
pub fn tests_affected<'a>(
    map: &CheckRun,
    files: impl IntoIterator<Item = &'a ChangedFile>,
    side: Side,
) -> Selection {
    let mut selection = Selection::none();
    for file in files {
        selection.merge(affected_by(map, file, side));
        if selection.is_all() {
            break;
        }
    }
    selection
}

/// Whether a run would give the same results with this change, since it never opened the file.
///
/// A file that comes or goes can be noticed without being opened. So can a program or a setting, by
/// a build tool that goes by times.
pub fn is_unused(map: &CheckRun, change: &crate::git::Change) -> bool {
    let is_edit = change
        .before
        .zip(change.after)
        .is_some_and(|(before, after)| before.mode == after.mode && after.is_file());
    let path = &change.path;
    is_edit && Role::of_path(path) == Role::Other && !lang::is_build_file(path) && map.ignores(path)
}

fn affected_by(map: &CheckRun, file: &ChangedFile, side: Side) -> Selection {
    let path = file.path();
    let usage = &map.report.usage;
    if is_unused(map, &file.change) {
        return Selection::none();
    }
    if !lang::is_program(path) || lang::is_build_file(path) || usage.is_empty() {
        return Selection::All;
    }
    let groups = map.report.tests.groups();
    let is_new_test_file = file.role == Role::Test && file.change.before.is_none();
    let is_group = groups.contains(path) || is_new_test_file && groups_by_file(map, path);
    if usage.tests_using(path, None).is_none() && !is_group {
        // Some tool has read it, and may have made from it what the tests did load.
        let is_unread = file.change.before.is_some() && map.ignores(path);
        return if is_unread {
            usage.unwatched_tests()
        } else {
            Selection::All
        };
    }

    let mut selection = Selection::none();
    if is_group {
        selection.add(TestFilter::group(path));
    }
    let text = file.text(side);
    let lines: Vec<_> = text.lines().collect();
    let functions = outline::of_file(path, &lines);
    for (old, new) in &file.edits {
        if is_idle(&file.before, old) && is_idle(&file.after, new) {
            continue;
        }
        let edited = if side == Side::Old { old } else { new };
        let scope = match function_around(&functions, &lines, edited) {
            Some(function) => Some(function.lines.clone()),
            // The runner loads every test file, so only the users of its functions tell anything.
            None if is_group => Some(0..lines.len()),
            None => None,
        };
        selection.merge(
            usage
                .tests_using(path, scope)
                .unwrap_or_else(Selection::none),
        );
    }
    selection
}

/// Whether the runner of a file's language reports its tests under their file's path.
pub fn groups_by_file(run: &CheckRun, path: &str) -> bool {
    let mut groups = run.report.tests.groups().into_iter();
    groups.any(|group| lang::is_file_of_tests(group) && lang::family(group) == lang::family(path))
}

/// Whether these lines are only blank ones and comments.
fn is_idle(text: &str, range: &Range<usize>) -> bool {
    let mut lines = text.lines().skip(range.start).take(range.len());
    lines.all(|line| outline::is_blank(line) || !signs::is_code(line))
}

/// The function whose body holds an edit. Its decorators and its signature are not part of that,
/// since they take effect where it is defined.
fn function_around<'a>(
    functions: &'a [Definition],
    lines: &[&str],
    edit: &Range<usize>,
) -> Option<&'a Definition> {
    functions.iter().find(|function| {
        let Definition {
            header,
            lines: span,
            ..
        } = function;
        // What is added right after the last line may be more of the body, or a new definition.
        let may_follow = edit.is_empty() && edit.start == span.end;
        let is_one_line = span.end == header + 1 && *edit == (*header..span.end);
        let is_inside = edit.start > *header && edit.end <= span.end && !may_follow;
        !function.has_members && *header < lines.len() && (is_inside || is_one_line)
    })
}
