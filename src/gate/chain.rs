//! Whether reviews, taken together, lead from a file's old state to its new one.

use std::collections::HashMap;

use crate::record::FileChange;

/// The steps that reviewers saw, by path.
pub struct Chains<'a>(HashMap<&'a str, Vec<&'a FileChange>>);

impl<'a> FromIterator<&'a FileChange> for Chains<'a> {
    fn from_iter<I: IntoIterator<Item = &'a FileChange>>(steps: I) -> Self {
        let mut chains = HashMap::<_, Vec<_>>::new();
        for step in steps {
            chains.entry(step.path.as_str()).or_default().push(step);
        }
        Self(chains)
    }
}

impl Chains<'_> {
    /// Whether any review has seen a step of this file.
    pub fn knows(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Whether `step` is on a way from the file's old state to its new one.
    pub fn leads_through(&self, change: &FileChange, step: &FileChange) -> bool {
        if step.path != change.path {
            return false;
        }
        let up_to_it = FileChange {
            after: step.before.clone(),
            ..change.clone()
        };
        let on_from_it = FileChange {
            before: step.after.clone(),
            ..change.clone()
        };
        self.covers(&up_to_it) && self.covers(&on_from_it)
    }

    /// Whether the steps that were seen join up from the file's old state to its new one.
    pub fn covers(&self, change: &FileChange) -> bool {
        let steps = self.0.get(change.path.as_str());
        let mut unused = steps.cloned().unwrap_or_default();
        let mut reached = vec![&change.before];
        while let Some(state) = reached.pop() {
            if *state == change.after {
                return true;
            }
            // Each step is taken once, so a change and its revert cannot loop.
            for step in unused.extract_if(.., |step| step.before == *state) {
                reached.push(&step.after);
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::FileState;

    /// The empty blob stands for a file that is absent.
    fn state(blob: &str) -> Option<FileState> {
        (!blob.is_empty()).then(|| FileState {
            mode: "100644".into(),
            blob: blob.into(),
        })
    }

    fn step(before: &str, after: &str) -> FileChange {
        FileChange {
            path: "auth.py".into(),
            before: state(before),
            after: state(after),
        }
    }

    #[test]
    fn steps_join_in_any_order_and_only_forwards() {
        let steps = [
            step("b", "c"),
            step("", "a"),
            step("a", "b"),
            step("b", "a"),
            step("d", "e"),
        ];
        let chains: Chains = steps.iter().collect();
        assert!(chains.covers(&step("", "c")));
        assert!(
            !chains.covers(&step("a", "e"))
                && !chains.covers(&step("c", "b"))
                && !chains.covers(&step("a", ""))
        );
        assert!(!chains.covers(&FileChange {
            path: "login.py".into(),
            ..step("a", "b")
        }));
    }
}
