//! Compares the clauses of two versions of a definition, to find what was taken away, swapped or
//! added that depends on who is asking.

use std::collections::BTreeMap;

use super::access;
use super::callees::Callees;
use crate::lang::clauses::{Clause, ClauseKind};
use crate::text;

/// The clauses of some code before and after the change.
#[derive(Default)]
pub struct Comparison<'c> {
    pub old: Vec<&'c Clause>,
    pub new: Vec<&'c Clause>,
}

/// Those of `ours` for which `theirs` has no clause with the same text.
fn without<'c>(ours: &[&'c Clause], theirs: &[&Clause]) -> Vec<&'c Clause> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for clause in theirs {
        *counts.entry(&clause.text).or_default() += 1;
    }
    let mut rest = Vec::new();
    for &clause in ours {
        match counts.get_mut(clause.text.as_str()) {
            Some(count) if *count > 0 => *count -= 1,
            _ => rest.push(clause),
        }
    }
    rest
}

/// Whether `guard` left the function in some way, and none of `new` with its condition still does so.
fn has_lost_exit(guard: &Clause, new: &[&Clause]) -> bool {
    let same = new.iter().filter(|it| it.text == guard.text);
    let kept: Vec<_> = same.flat_map(|it| access::exits(it)).collect();
    access::exits(guard).iter().any(|exit| !kept.contains(exit))
}

/// The filters on a person or a group in all the queries among `clauses`.
fn filters<'c>(clauses: &[&'c Clause]) -> Vec<&'c str> {
    let queries = clauses.iter().filter_map(|clause| access::as_query(clause));
    queries.flat_map(access::filters).collect()
}

/// One of `more` that `fewer` lacks, if `more` is the longer list.
fn surplus<'c>(more: &[&'c str], fewer: &[&str]) -> Option<&'c str> {
    if more.len() <= fewer.len() {
        return None;
    }
    let missing = more.iter().find(|filter| !fewer.contains(filter));
    missing.or(more.first()).copied()
}

/// Leaves out the filters on a person who may be anyone, such as the one whose page is shown.
fn only_on_asker(mut filters: Vec<&str>) -> Vec<&str> {
    filters.retain(|filter| access::names_asker(filter) || access::names_audience(filter));
    filters
}

fn reason(what: &str, code: &str) -> String {
    format!("{what} (`{}`)", text::shorten(&text::one_line(code), 60))
}

impl Comparison<'_> {
    /// What the old code decided by who is asking, and the new code does not.
    pub fn loss(&self, callees: &Callees) -> Option<String> {
        let old_guards = access::guards(&self.old);
        let new_guards = access::guards(&self.new);
        if let Some(guard) = without(&old_guards, &new_guards).first() {
            let what = "a condition on who is asking is removed or changed";
            return Some(reason(what, &guard.text));
        }
        if let Some(guard) = old_guards.iter().find(|it| has_lost_exit(it, &new_guards)) {
            let what = "a condition on who is asking no longer refuses as it did";
            return Some(reason(what, &guard.text));
        }
        if let Some(filter) = self.lost_filter() {
            return Some(reason("a query loses its filter on who may see", filter));
        }
        let lost = without(&self.old, &self.new);
        if let Some(parameter) = lost.iter().find(|it| self.was_only_source_of_asker(it)) {
            let what = "a function is no longer told who is asking";
            return Some(reason(what, &parameter.text));
        }
        let name = callees.access_function_among(&lost)?;
        let what = "a call of a function that checks access is removed or changed";
        Some(reason(what, &name))
    }

    fn lost_filter(&self) -> Option<&str> {
        let old = filters(&self.old);
        let new = filters(&self.new);
        // A filter may stay, and take its value from the request's input in place of its sender.
        surplus(&old, &new).or_else(|| surplus(&only_on_asker(old), &only_on_asker(new)))
    }

    /// Whether a lost clause is a parameter such as `user: CurrentUser`, by which a framework signs
    /// the caller in, and no other takes its place.
    fn was_only_source_of_asker(&self, lost: &Clause) -> bool {
        let gives_asker = |clause: &Clause| {
            matches!(clause.kind, ClauseKind::Parameter) && access::names_asker(&clause.text)
        };
        gives_asker(lost) && !self.new.iter().any(|clause| gives_asker(clause))
    }

    /// What the new code decides by who is asking, and the old code did not.
    pub fn gain(&self, callees: &Callees) -> Option<String> {
        if let Some(guard) = without(&access::guards(&self.new), &access::guards(&self.old)).first()
        {
            return Some(reason("a condition on who is asking is added", &guard.text));
        }
        // A query that is new, and brings its filter along, changes nobody's access.
        let lost = without(&self.old, &self.new);
        if lost.iter().any(|it| access::as_query(it).is_some())
            && let Some(filter) = surplus(
                &only_on_asker(filters(&self.new)),
                &only_on_asker(filters(&self.old)),
            )
        {
            return Some(reason("a query gains a filter on who may see", filter));
        }
        let name = callees.access_function_among(&without(&self.new, &self.old))?;
        let what = "a call of a function that checks access is added";
        Some(reason(what, &name))
    }

    /// The reason, if this is a function such as `can_edit(user)`, in which every clause decides.
    pub fn changed_predicate(&self, name: &str) -> Option<String> {
        let is_changed =
            !without(&self.old, &self.new).is_empty() || !without(&self.new, &self.old).is_empty();
        let is_about_a_person = self.old.iter().any(|clause| access::takes_party(clause));
        let what = "a function that says yes or no to a person is changed";
        (is_changed && is_about_a_person && access::is_predicate(name)).then(|| reason(what, name))
    }
}
