//! Follows a changed call to its definition, to see whether that checks access.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::blocks;
use super::excerpt::clauses_of;
use super::version::Version;
use super::{Project, access};
use crate::lang::clauses::{Call, Clause, ClauseKind, Scope};
use crate::lang::{self, imports};
use crate::text;

/// A function or a class of more lines than this has other work than to check access.
const LONGEST_ACCESS_FUNCTION: usize = 40;

/// Through how many functions a call is followed.
const MOST_STEPS: usize = 2;

// These two bound the time that one changed file can take.
const MOST_FILES_READ: usize = 24;
const MOST_NAMES_FOLLOWED: usize = 64;

/// Finds the functions that one changed file calls.
pub struct Callees<'a> {
    path: &'a str,
    /// The file before and after the change.
    versions: [&'a Version<'a>; 2],
    project: &'a Project<'a>,
    /// The other files that have been looked for. One that does not exist is `None`.
    files: RefCell<HashMap<String, Option<Rc<[u8]>>>>,
    files_read: Cell<usize>,
    names_followed: Cell<usize>,
}

/// A name that may be a function's.
struct Reference<'c> {
    name: &'c str,
    /// The call, unless the function is only handed on, as middleware is.
    call: Option<&'c Call>,
}

/// The functions that a clause calls or hands on.
fn references(clause: &Clause) -> Vec<Reference<'_>> {
    let ClauseKind::Call(call) = &clause.kind else {
        return Vec::new();
    };
    let mut found = vec![Reference {
        name: call.name.trim_end_matches(['?', '!']),
        call: Some(call),
    }];
    // Inside a function, a bare name among the arguments is nearly always a variable.
    if clause.scope != Scope::Function || call.name == "Depends" {
        for argument in &call.arguments {
            found.push(Reference {
                name: argument
                    .trim_start_matches(':')
                    .trim_end_matches(['?', '!']),
                call: None,
            });
        }
    }
    found
        .retain(|it| it.name.len() > 2 && it.name.chars().all(|c| c.is_alphanumeric() || c == '_'));
    found
}

/// The lines of the function `name`, or of the class `name` with its members.
fn definition_lines(version: &Version, name: &str) -> Option<Range<usize>> {
    for block in &version.blocks {
        let header = &version.lines[block.header];
        if header.is_import() || blocks::name(header.text) != name.as_bytes() {
            continue;
        }
        // A class's members are blocks of their own, which follow it with more indentation.
        let level = blocks::indent(header.text);
        let rest = version.lines[block.lines.end..].iter();
        let members = rest.take_while(|line| blocks::indent(line.text) > level);
        let lines = block.lines.start..block.lines.end + members.count();
        // A single line only declares the name, or gives it a value.
        if lines.len() > 1 {
            return Some(lines);
        }
    }
    None
}

impl<'a> Callees<'a> {
    /// Prepares to follow the calls in both versions of the file at `path`.
    pub fn new(path: &'a str, versions: [&'a Version<'a>; 2], project: &'a Project<'a>) -> Self {
        Self {
            path,
            versions,
            project,
            files: RefCell::default(),
            files_read: Cell::new(0),
            names_followed: Cell::new(0),
        }
    }

    /// The name of a function that checks access, and that one of these clauses calls or hands on.
    pub fn access_function_among(&self, clauses: &[&Clause]) -> Option<String> {
        let mut all = clauses.iter().flat_map(|clause| references(clause));
        let found = all.find(|reference| {
            let mut versions = self.versions.iter();
            versions.any(|version| self.leads_to_check(self.path, version, reference, MOST_STEPS))
        })?;
        Some(found.name.into())
    }

    /// Whether `reference`, in this version of the file at `path`, leads to an access check.
    fn leads_to_check(
        &self,
        path: &str,
        version: &Version,
        reference: &Reference,
        steps: usize,
    ) -> bool {
        let receiver = reference.call.map_or("", |call| &call.receiver);
        let is_own = matches!(receiver, "" | "self" | "this" | "cls");
        let is_told = reference.call.is_some_and(access::is_told_who_asks);
        // The method of some other object only shares its name with a function here.
        if (is_own || is_told)
            && let Some(checks) = self.defined_check(path, version, reference.name, steps)
        {
            return checks;
        }
        self.names_followed.set(self.names_followed.get() + 1);
        if self.names_followed.get() > MOST_NAMES_FOLLOWED {
            return false;
        }
        let owner = if is_own { reference.name } else { receiver };
        for other in self.files_to_try(path, version, owner, is_own, is_told) {
            if let Some(code) = self.read(&other)
                && memchr::memmem::find(&code, reference.name.as_bytes()).is_some()
                && let Some(checks) =
                    self.defined_check(&other, &Version::of(&code), reference.name, steps)
            {
                return checks;
            }
        }
        false
    }

    /// The files in which a function may be defined. `owner` is its receiver, or else its own name.
    fn files_to_try(
        &self,
        path: &str,
        version: &Version,
        owner: &str,
        is_own: bool,
        is_told: bool,
    ) -> Vec<String> {
        // Imports and class headers are all that the guesses need.
        let mut code = String::new();
        for block in &version.blocks {
            let header = &version.lines[block.header];
            let lines = if header.is_import() {
                &version.lines[block.lines.clone()]
            } else {
                std::slice::from_ref(header)
            };
            for line in lines {
                code += &text::decode(line.text);
                code.push('\n');
            }
        }
        let mut files = imports::files_of_import(path, &code, owner);
        if is_own {
            files.extend(imports::files_of_parents(path, &code));
        }
        if imports::shares_names_in_folder(path) && (is_own || is_told) {
            let mut siblings = self.project.files.beside(path);
            siblings.retain(|it| lang::family(it) == lang::family(path) && !lang::is_test(it));
            files.extend(siblings);
        }
        files.retain(|file| file != path);
        files
    }

    /// Whether the function or the class `name` checks access. `None` if this file does not define it.
    fn defined_check(
        &self,
        path: &str,
        version: &Version,
        name: &str,
        steps: usize,
    ) -> Option<bool> {
        let lines = definition_lines(version, name)?;
        if lines.len() > LONGEST_ACCESS_FUNCTION {
            return Some(false);
        }
        let found = clauses_of(path, version, |block| lines.contains(&block.header))?;
        let mut clauses: Vec<_> = found.iter().map(|(_, clause)| clause).collect();
        clauses.retain(|clause| clause.scope == Scope::Function);
        if access::checks_access(name, &clauses) {
            return Some(true);
        }
        let mut inner = clauses.iter().flat_map(|clause| references(clause));
        Some(inner.any(|reference| {
            // Only a function that is told who is asking, or that shares `self`, can check it.
            let can_know = reference.call.is_none_or(|call| {
                access::is_told_who_asks(call) || matches!(&*call.receiver, "self" | "this")
            });
            self.project.is_access_function(reference.name.as_bytes())
                || steps > 1
                    && can_know
                    && self.leads_to_check(path, version, &reference, steps - 1)
        }))
    }

    fn read(&self, path: &str) -> Option<Rc<[u8]>> {
        if let Some(known) = self.files.borrow().get(path) {
            return known.clone();
        }
        if self.files_read.get() >= MOST_FILES_READ {
            return None;
        }
        let code = self.project.files.read(path).map(Rc::from);
        self.files_read
            .set(self.files_read.get() + usize::from(code.is_some()));
        self.files.borrow_mut().insert(path.into(), code.clone());
        code
    }
}
