//! Rates what a change does to a file that its path does not settle.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::callees::Callees;
use super::excerpt::clauses_of;
use super::rules::{PathParts, Pattern, RULES};
use super::sensitive::{CodeLine, Hints, Passage, Signal};
use super::structure::{Side, StructuralChange};
use super::version::{Version, texts};
use super::{Project, access, blocks};

/// How long a diff may take. After that the comparison is coarser, so more counts as touched.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// The phrase with `signal` on one of `lines` that `other` does not have among its own edited
/// lines. A line that only moved is on both sides, and so changes nothing.
fn unmatched(lines: &[&CodeLine], other: &Version, signal: Signal) -> Option<&'static str> {
    let mut theirs = HashMap::<&[u8], usize>::new();
    for line in other.edited() {
        if line.phrase_of(signal).is_some() {
            *theirs.entry(line.text.trim_ascii()).or_default() += 1;
        }
    }
    for line in lines.iter().filter(|line| !line.is_import()) {
        let Some(phrase) = line.phrase_of(signal) else {
            continue;
        };
        match theirs.get_mut(line.text.trim_ascii()) {
            Some(count) if *count > 0 => *count -= 1,
            _ => return Some(phrase),
        }
    }
    None
}

/// The first match of `pattern` in `lines`, if they have more matches than `others`.
fn more_frequent(pattern: &Pattern, lines: &[&CodeLine], others: &[&CodeLine]) -> Option<String> {
    let ours = matches_in(pattern, lines);
    if ours.len() <= matches_in(pattern, others).len() {
        return None;
    }
    Some(ours[0].trim_ascii().escape_ascii().to_string())
}

fn matches_in<'a>(pattern: &Pattern, lines: &[&CodeLine<'a>]) -> Vec<&'a [u8]> {
    let code = lines.iter().filter(|line| !line.is_import());
    code.flat_map(|line| pattern.find_all(line.text)).collect()
}

/// The two versions of a file, compared line by line, and by their syntax where there is a grammar.
pub struct CodeChange<'a> {
    path: &'a str,
    structure: Option<StructuralChange<'a>>,
    old: Version<'a>,
    new: Version<'a>,
    /// Whether the file is neither added nor deleted.
    is_edit: bool,
}

impl<'a> CodeChange<'a> {
    pub fn new(path: &'a str, before: Option<&'a [u8]>, after: Option<&'a [u8]>) -> Self {
        let mut old = Version::of(before.unwrap_or_default());
        let mut new = Version::of(after.unwrap_or_default());
        let operations = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &texts(&old.lines),
            &texts(&new.lines),
            Some(Instant::now() + DIFF_TIME),
        );
        for operation in operations {
            if operation.tag() != DiffTag::Equal {
                old.is_edited[operation.old_range()].fill(true);
                new.is_edited[operation.new_range()].fill(true);
            }
        }
        let is_edit = before.is_some() && after.is_some();
        let mut structure = None;
        if is_edit {
            structure = StructuralChange::new(path, &old, &new);
        }
        // A guard is judged by what happens to it. One that stays as it was does not make the
        // ordinary code behind it sensitive.
        if let Some(structure) = &structure {
            old.pass_over(&structure.guard_lines(Side::Old));
            new.pass_over(&structure.guard_lines(Side::New));
        }
        Self {
            path,
            structure,
            old,
            new,
            is_edit,
        }
    }

    fn removed(&self, signal: Signal) -> Option<&'static str> {
        unmatched(&self.old.edited(), &self.new, signal)
    }

    fn added(&self, signal: Signal) -> Option<&'static str> {
        unmatched(&self.new.edited(), &self.old, signal)
    }

    /// What the change does to an access check, if anything. Code that only uses such a check is
    /// ordinary, until a change touches the check.
    pub fn touched_guard(&self, project: &Project) -> Option<String> {
        if let Some(reason) = self.touched_access_function(project) {
            return Some(reason);
        }
        // A file that is added or deleted is judged as a whole, by `sensitive_code`.
        if !self.is_edit {
            return None;
        }
        if let Some(reason) = self.guard_by_words() {
            return Some(reason);
        }
        let callees = Callees::new(self.path, [&self.old, &self.new], project);
        let changed = self.structure.as_ref()?.changed_access(&callees);
        changed.or_else(|| self.changed_constant_of_guard())
    }

    /// The reason, if the change edits a constant by which a guard in the same file decides.
    fn changed_constant_of_guard(&self) -> Option<String> {
        let mut constants = HashSet::new();
        for version in [&self.old, &self.new] {
            constants.extend(version.touched().map(|block| version.name(block)));
        }
        constants.retain(|name| name.len() > 2 && !name.iter().any(u8::is_ascii_lowercase));
        if constants.is_empty() {
            return None;
        }
        // The old version's guards are read, since a new one is reported as added.
        let found = clauses_of(self.path, &self.old, |block| {
            let lines = self.old.lines[block.lines.clone()].iter();
            let mut words = lines.flat_map(|line| blocks::words(line.text));
            words.any(|word| constants.contains(word))
        })?;
        let clauses: Vec<_> = found.iter().map(|(_, clause)| clause).collect();
        let guards = access::guards(&clauses).into_iter();
        let mut words = guards.flat_map(|guard| blocks::words(guard.text.as_bytes()));
        let name = words.find(|word| constants.contains(word))?.escape_ascii();
        Some(format!(
            "a constant that decides who may do what is changed (`{name}`)"
        ))
    }

    /// What the change does to one of the policy's `access_functions`, or to a use of one.
    fn touched_access_function(&self, project: &Project) -> Option<String> {
        if project.access_functions.is_empty() {
            return None;
        }
        for version in [&self.old, &self.new] {
            let mut blocks = version.touched();
            if let Some(block) = blocks.find(|block| {
                project.is_access_function(version.name(block))
                    && !version.lines[block.header].is_import()
            }) {
                let name = version.name(block).escape_ascii();
                return Some(format!("the policy's access function `{name}` is changed"));
            }
        }
        if !self.is_edit {
            return None;
        }
        // A new definition that brings its own check changes nobody's access.
        let added = self.new.edited_in_common_with(&self.old);
        for (lines, other) in [(self.old.edited(), &self.new), (added, &self.old)] {
            let moved = other.edited();
            for line in lines.iter().filter(|line| !line.is_import()) {
                let mut words = blocks::words(line.text);
                if let Some(name) = words.find(|word| project.is_access_function(word))
                    && !moved.iter().any(|it| it.text == line.text)
                {
                    let name = name.escape_ascii();
                    return Some(format!(
                        "a use of the policy's access function `{name}` is changed"
                    ));
                }
            }
        }
        None
    }

    /// The reason, if more output goes into a page unescaped than before.
    pub fn escaping_turned_off(&self, path: &PathParts) -> Option<String> {
        let old = self.old.edited();
        let new = self.new.edited();
        for rule in RULES.escaping.iter().filter(|rule| rule.applies_to(path)) {
            if let Some(text) = more_frequent(&rule.raw, &new, &old) {
                return Some(format!("escaping is turned off (`{text}`)"));
            }
            // Output that is deleted needs no escaping.
            if !new.is_empty()
                && let Some(text) = more_frequent(&rule.escaped, &old, &new)
            {
                return Some(format!("escaping is removed (`{text}`)"));
            }
        }
        None
    }

    /// What the words of the edited lines show to be done to an access check.
    fn guard_by_words(&self) -> Option<String> {
        let (what, phrase) = if let Some(phrase) = self.removed(Signal::Check) {
            ("an access check is removed or changed", phrase)
        } else if let Some(phrase) = self.added(Signal::Exemption) {
            ("an exemption from a check is added", phrase)
        } else if let Some(phrase) = self.check_added_to_old_code() {
            ("an access check is added", phrase)
        } else if let Some(phrase) = self.old.refusal_after_edit() {
            ("the condition of a refusal is changed", phrase)
        } else {
            ("a condition on the owner is lost", self.lost_owner()?)
        };
        Some(format!("{what} (`{phrase}`)"))
    }

    /// The phrase of an access check that is added to an existing definition. A new definition that
    /// brings its own check changes nobody's access.
    fn check_added_to_old_code(&self) -> Option<&'static str> {
        let lines = self.new.edited_in_common_with(&self.old);
        unmatched(&lines, &self.old, Signal::Check)
    }

    /// The phrase, if the definitions that stay have fewer lines that tie their data to a user.
    fn lost_owner(&self) -> Option<&'static str> {
        let removed = self.old.edited_in_common_with(&self.new);
        let lost: Vec<_> = removed.into_iter().filter_map(CodeLine::owner).collect();
        let gained = self.new.edited().into_iter().filter_map(CodeLine::owner);
        (lost.len() > gained.count()).then(|| lost[0])
    }

    /// A secret that the edited lines of one version name more often than those of the other.
    fn changed_secret(&self) -> Option<&'static str> {
        let old = self.old.edited_secrets();
        let new = self.new.edited_secrets();
        let mut phrases = old.keys().chain(new.keys()).copied();
        phrases.find(|phrase| old.get(phrase) != new.get(phrase))
    }

    /// Why the changed code is sensitive, if it is. `path` holds what the file's path hints at.
    pub fn sensitive_code(&self, path: &Hints) -> Option<String> {
        let whole_file = Passage(&self.old.lines)
            .sensitive(path)
            .or_else(|| Passage(&self.new.lines).sensitive(path));
        if !self.is_edit {
            return whole_file;
        }
        let on_a_line = self
            .removed(Signal::Defence)
            .or_else(|| self.added(Signal::Defence))
            .or_else(|| self.changed_secret());
        if let Some(phrase) = on_a_line {
            return Some(format!(
                "a security setting or a secret (a changed line has `{phrase}`)"
            ));
        }
        // An edit is judged by the definitions that it touches, and the rest only lowers the bar.
        let is_file_sensitive = whole_file.is_some();
        // Both versions are read, since an edit may remove the very words that made a definition
        // sensitive.
        self.old
            .sensitive_definition(path, is_file_sensitive)
            .or_else(|| self.new.sensitive_definition(path, is_file_sensitive))
    }
}
