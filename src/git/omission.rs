//! What a writer made and its tree does not hold, so that the evidence can say so.

use std::collections::BTreeMap;

use super::Worktree;
use crate::text;

/// Why something that a writer made is not committed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    /// It is a copy of this file, which `.worktreeinclude` lent.
    CopyOf(String),
    /// It is a file that `.worktreeinclude` lent, which the writer has edited or added.
    Lent,
    /// It is the `.git` of a new repository inside this one.
    NestedRepository,
    /// It is an edit inside a submodule.
    InSubmodule,
    /// It is a named pipe or a socket, which git cannot store.
    NotAFile,
    /// It is a folder of installed packages or build output.
    BuildOutput,
    /// Git ignores it, or did before the writer changed the rules.
    Ignored,
}

impl Omission {
    fn reason(&self) -> String {
        match self {
            Self::CopyOf(lent) => format!("as a copy of your private {}", text::one_line(lent)),
            Self::Lent => "as private, since .worktreeinclude only lends it".into(),
            Self::NestedRepository => {
                "as a nested repository's history, though its files are kept".into()
            }
            Self::InSubmodule => "as edits inside a submodule".into(),
            Self::NotAFile => "as a pipe or a socket".into(),
            Self::BuildOutput => "as installed packages or build output".into(),
            Self::Ignored => "as ignored by git".into(),
        }
    }
}

impl Worktree {
    /// Notes that a writer made `path`, and why it is not committed. The first reason stands.
    pub fn note_omission(&self, path: &str, why: Omission) {
        let mut omissions = self.omissions.borrow_mut();
        omissions.entry(path.to_owned()).or_insert(why);
    }

    /// The lines for the evidence about what writers made here that was left out.
    pub fn omissions(&self) -> Vec<String> {
        let omissions = self.omissions.borrow();
        let mut by_reason: BTreeMap<&Omission, Vec<&String>> = BTreeMap::new();
        for (path, why) in omissions.iter() {
            by_reason.entry(why).or_default().push(path);
        }
        by_reason
            .iter()
            .map(|(why, paths)| format!("left out {}: {}", why.reason(), text::some_of(paths)))
            .collect()
    }
}
