//! Which statements count, and what they cover.

use globset::GlobBuilder;

use super::chain::Chains;
use super::{Attested, Facts, File, Task};
use crate::record::{Code, Decision, FileChange, Tier};

/// The name and the address in `Name <email>`.
pub fn name_and_email(person: &str) -> (&str, &str) {
    let (name, email) = person
        .trim_end_matches('>')
        .rsplit_once('<')
        .unwrap_or(("", person));
    (name.trim(), email.trim())
}

/// Whether a name from the reviewers file stands for `person`, given as `Name <email>`.
pub fn is_same_person(name: &str, person: &str) -> bool {
    let (full_name, email) = name_and_email(person);
    let (user, host) = email.split_once('@').unwrap_or((email, ""));
    // `ada+work@…` is Ada's, and so is GitHub's `123+ada@users.noreply.…`.
    let plain = match user.split_once('+') {
        Some((_, login)) if host.starts_with("users.noreply.") => login,
        parts => parts.map_or(user, |(own, _)| own),
    };
    // A key that is listed for `*@example.com` may be that of anyone there.
    let pattern = name
        .contains(['*', '?'])
        .then(|| GlobBuilder::new(name).case_insensitive(true).build().ok());
    let pattern = pattern.flatten().map(|glob| glob.compile_matcher());
    [email, user, plain, &format!("{plain}@{host}"), full_name]
        .iter()
        .any(|known| {
            known.eq_ignore_ascii_case(name)
                || pattern.as_ref().is_some_and(|any| any.is_match(known))
        })
}

impl Attested {
    /// Why the statement does not count, to follow the words "it does not count:".
    pub fn flaw(&self, facts: &Facts) -> Option<String> {
        let approves = self.statement.decision == Decision::Approve;
        let is_author = |name: &&String| {
            self.authors
                .iter()
                .any(|author| is_same_person(name, author))
        };
        if self.has_landed {
            Some(format!(
                "it has already brought this change into {} once",
                facts.target
            ))
        } else if !facts.has_reviewers && !self.on_github {
            (approves && !facts.trusts_claims).then(|| {
                format!(
                    "--run accepts only signatures, and {} lists no reviewers",
                    facts.target
                )
            })
        } else if self.signer.is_empty() {
            Some(format!(
                "it has no valid signature from a key in the reviewers file on {}",
                facts.target
            ))
        } else {
            let own = self
                .signer
                .iter()
                .find(is_author)
                .filter(|_| approves && !facts.rules.allow_self);
            own.map(|name| {
                format!(
                    "{name} asked for, wrote or committed this change, so another reviewer must approve it"
                )
            })
        }
    }

    /// The proven name where there is one.
    pub fn reviewer(&self) -> &str {
        self.signer.first().unwrap_or(&self.statement.reviewer)
    }
}

pub struct Reviews<'a> {
    facts: &'a Facts,
    pub approvals: Vec<&'a Attested>,
    /// Those that their reviewer has not lifted.
    pub rejections: Vec<&'a Attested>,
}

impl<'a> Reviews<'a> {
    pub fn of(facts: &'a Facts) -> Self {
        let counting = facts
            .statements
            .iter()
            .filter(|attested| attested.flaw(facts).is_none());
        let (approvals, mut rejections): (Vec<_>, Vec<_>) =
            counting.partition(|a| a.statement.decision == Decision::Approve);
        rejections.retain(|rejection| {
            !approvals.iter().any(|approval| {
                approval.reviewer() == rejection.reviewer()
                    && approval.statement.lifts.contains(&rejection.id)
            })
        });
        Self {
            facts,
            approvals,
            rejections,
        }
    }

    pub fn chains(&self) -> Chains<'a> {
        steps(&self.approvals).collect()
    }

    /// Who waived `code`, with the files that it is about and that their approvals do not cover.
    pub fn waiver(&self, code: Code) -> Option<(&'a str, Vec<&'a File>)> {
        let mut waiving = self.approvals.clone();
        waiving.retain(|approval| {
            Code::WAIVABLE.contains(&code) && approval.statement.waives.contains(&code)
        });
        let chains: Chains = steps(&waiving).collect();
        let mut files: Vec<&File> = match code {
            Code::DeepReviewMissing => self.facts.without_deep_review(Tier::L4),
            Code::NoChecks => self.facts.files_from(Tier::L2).collect(),
            _ => self
                .facts
                .files_from(Tier::L1.min(self.facts.tier()))
                .collect(),
        };
        files.retain(|file| !chains.covers(&file.change));
        Some((waiving.last()?.reviewer(), files))
    }

    /// Whether a person approved the very code that the task's evidence is about.
    pub fn accept(&self, task: &Task) -> bool {
        let Some(evidence) = &task.evidence else {
            return false;
        };
        let chains = self.chains();
        let mut own = self
            .facts
            .files
            .iter()
            .filter(|file| evidence.changed_files.contains(&file.change.path));
        self.approvals
            .iter()
            .any(|approval| approval.statement.tree == evidence.tree)
            || !self.approvals.is_empty() && own.all(|file| chains.covers(&file.change))
    }
}

fn steps<'a>(approvals: &[&'a Attested]) -> impl Iterator<Item = &'a FileChange> {
    approvals
        .iter()
        .flat_map(|approval| &approval.statement.files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_known_under_each_form_of_their_address() {
        for (name, person) in [
            ("ada@example.com", "A <ADA+work@example.com>"),
            ("ada", "A <123+ada@users.noreply.github.com>"),
            ("*@example.com", "A <ada@example.com>"),
        ] {
            assert!(is_same_person(name, person), "{person}");
            assert!(!is_same_person(name, "B <bob+ada@example.org>"), "{name}");
        }
    }
}
