//! Findings as evidence. It says only what the results show.

use super::borrow::Borrowed;
use super::change::ClassifiedChange;
use super::{Findings, Verifier};
use crate::error::Result;
use crate::gate::checks::weakenings;
use crate::paths;
use crate::record::{self, CheckKind, CheckResult, Evidence, Intent, Outcome};
use crate::text::{self, one_line};

impl Verifier<'_> {
    /// The part of the evidence that comes from the checks.
    pub fn evidence(&self, intent: &Intent, findings: &Findings) -> Result<Evidence> {
        let changed_files: Vec<_> = findings
            .changes
            .iter()
            .map(|change| change.path.clone())
            .collect();
        let is_unexpected =
            |path: &&String| !intent.files.is_empty() && !intent.files.contains(path);
        let sides = ClassifiedChange::of_changes(
            self.repo,
            self.base,
            findings.tree,
            findings.changes.clone(),
            &[],
        )?;
        let tests = sides
            .tests()
            .map(|file| file.path())
            .filter(|path| paths::is_test(path) || !paths::is_build_file(path));
        let changed_tests = tests.map(String::from).collect();
        let (sandbox, left_open) = self.confinement();
        let evidence = Evidence {
            unexpected_files: changed_files
                .iter()
                .filter(is_unexpected)
                .cloned()
                .collect(),
            changed_files,
            changed_tests,
            changed_check_definitions: check_definitions(findings),
            sandbox: Some(sandbox.into()),
            unreached: findings.reach.clone(),
            verifier_result: findings.results.clone(),
            tier: findings.facts.tier(),
            base: Some(self.base.to_string()),
            ..Evidence::empty(intent, findings.stop_reason(), findings.facts.tree.clone())
        };
        let mut uncovered = self.worktree.omissions();
        uncovered.extend(self::uncovered(intent, findings, &evidence, left_open));
        uncovered
            .extend(self.borrowed.iter().filter(|folder| !folder.is_rebuilt).map(|Borrowed { path, .. }| {
            one_line(&format!(
                "the checks needed the ignored {path}/ of your checkout, which was not made from this code"
            ))
        }));
        Ok(Evidence {
            uncovered,
            ..evidence
        })
    }
}

/// Changed build files, and changed scripts that a check's command names.
fn check_definitions(findings: &Findings) -> Vec<String> {
    let is_program = |path: &str| {
        let mut commands = findings
            .results
            .iter()
            .flat_map(|result| result.check.command.split(['&', ';', '|']));
        commands.any(|command| {
            let mut words = command
                .split_whitespace()
                .skip_while(|word| ["sh", "bash", "python", "python3", "node"].contains(word));
            words
                .next()
                .is_some_and(|word| word.trim_start_matches("./") == path)
        })
    };
    let paths = findings.changes.iter().map(|change| &change.path);
    paths
        .filter(|path| paths::is_build_file(path) || is_program(path))
        .cloned()
        .collect()
}

/// `left_open` is what the sandbox allowed.
fn uncovered(
    intent: &Intent,
    findings: &Findings,
    evidence: &Evidence,
    left_open: Option<String>,
) -> Vec<String> {
    let results = &findings.results;
    let mut lines = Vec::new();
    for result in results {
        let example = intent.example(&result.check);
        let command = one_line(&result.check.command);
        let failures = one_line(&result.by_test.failures());
        let skipped = result.tests.map_or(0, |tests| tests.skipped as usize);
        lines.extend(match result.after {
            Outcome::Failed | Outcome::TimedOut if example.is_some() => {
                example.map(|example| format!("this does not hold: {}", example.text))
            }
            _ if result.by_test.tolerated => None,
            _ if result.was_already_failing() => Some(format!(
                "`{command}` fails, and was already failing before the change{failures}"
            )),
            Outcome::Failed => Some(format!("`{command}` fails{failures}")),
            Outcome::TimedOut => Some(format!("`{command}` ran past its time limit")),
            Outcome::NoTests => Some(format!("`{command}` ran no test")),
            Outcome::Unavailable => Some(format!("`{command}` could not run: it is not installed")),
            Outcome::Passed => (skipped > 0)
                .then(|| format!("`{command}` skipped {}", text::count(skipped, "test"))),
        });
        lines.extend(
            result
                .obstacles
                .iter()
                .map(|why| one_line(&format!("it may have failed because {why}"))),
        );
        lines.extend(result.by_test.exit_status_only.then(|| {
            format!("`{command}` names no tests, so its exit status is all that is known")
        }));
        for notice in result
            .by_test
            .notices()
            .iter()
            .map(|notice| one_line(notice))
        {
            lines.extend((!lines.contains(&notice)).then_some(notice));
        }
    }
    let weakened = weakenings(results).into_iter().take(10);
    lines.extend(
        weakened.map(|weakening| one_line(&format!("the tests are weakened at {weakening}"))),
    );
    for criterion in &intent.success_criteria {
        let result = results
            .iter()
            .find(|result| Some(&result.check.command) == criterion.check.as_ref());
        lines.extend(match result {
            None if criterion.check.is_some() => Some(format!(
                "the check did not run for the criterion: {}",
                one_line(&criterion.text)
            )),
            None => Some(format!(
                "no check is tied to the criterion: {}",
                one_line(&criterion.text)
            )),
            // An example that held before still guards against a regression.
            Some(result)
                if result.after == Outcome::Passed
                    && !result.is_proof()
                    && criterion.origin.is_none() =>
            {
                Some(format!(
                    "`{}` passed before the change too, so it proves nothing about it",
                    one_line(&result.check.command)
                ))
            }
            Some(_) => None,
        });
    }
    if results.iter().any(CheckResult::is_passing_test)
        && !results.iter().any(CheckResult::shows_a_fix)
        && findings.reach.files.is_empty()
        && !results.iter().any(CheckResult::is_weakened)
    {
        lines.push(
            "no test went from failing to passing, so the evidence shows only no regressions"
                .into(),
        );
    }
    lines.extend(findings.reach.files.iter().map(|path| {
        format!("no test is shown to reach {path}: breaking it on purpose failed none")
    }));
    lines.extend(
        findings
            .reach
            .functions
            .iter()
            .map(|function| format!("no test is known to run {function}")),
    );
    lines.extend(findings.reach.lines.iter().map(|unrun| {
        format!(
            "no test ran these changed lines of {}: {}",
            unrun.path,
            text::ranges(&unrun.lines)
        )
    }));
    let unknown = findings.reach.unknown.iter();
    lines.extend(unknown.map(|file| {
        format!(
            "it is not known whether a test reaches {}: {}",
            file.path, file.reason
        )
    }));
    lines.extend((!evidence.unexpected_files.is_empty()).then(|| {
        format!(
            "the change goes beyond the intent's files: {}",
            text::some_of(&evidence.unexpected_files)
        )
    }));
    let deleted = findings
        .changes
        .iter()
        .filter(|change| change.after.is_none() && paths::program_language(&change.path).is_some());
    let deleted: Vec<_> = deleted.map(|change| &change.path).collect();
    lines.extend((!deleted.is_empty()).then(|| {
        format!(
            "untested code may still need what was deleted: {}",
            text::some_of(&deleted)
        )
    }));
    for (what, paths) in [
        ("adds or edits tests", &evidence.changed_tests),
        (
            "edits what defines the checks",
            &evidence.changed_check_definitions,
        ),
    ] {
        lines.extend(
            (!paths.is_empty()).then(|| format!("the change {what}: {}", text::some_of(paths))),
        );
    }
    lines.extend(left_open.filter(|_| !results.is_empty()));
    let lacked = |kind: &CheckKind| {
        kind.is_needed_at(evidence.tier)
            && !findings
                .facts
                .project_checks
                .iter()
                .any(|check| check.name == *kind)
    };
    let lacking: Vec<_> = CheckKind::OF_PROJECT
        .into_iter()
        .filter(lacked)
        .map(record::word)
        .collect();
    if !lacking.is_empty() {
        lines.push(format!(
            "the project has no check of these kinds: {}",
            lacking.join(", ")
        ));
    }
    lines
}
