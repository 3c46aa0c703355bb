//! Turns findings into evidence, which says only what the results show and lists what they do not.

use super::Findings;
use super::change::ClassifiedChange;
use crate::error::Result;
use crate::finding::{Gap, Limitation};
use crate::gate::Facts;
use crate::gate::checks::{Results, Shortfall, shortfalls, weakenings};
use crate::git::{Change, Oid};
use crate::lang;
use crate::record::{CheckKind, CheckResult, Evidence, Intent, Outcome, Standing, StopReason};
use crate::report::uncovered;
use crate::workdir::Workdir;

/// More than this would hide the other lines, and one is enough to block.
const MAX_WEAKENINGS: usize = 10;

impl Findings {
    /// How a run ends by its checks alone.
    pub fn stop_reason(&self, facts: &Facts, changes: &[Change]) -> StopReason {
        let results = Results {
            checks: &self.results,
            reach: &self.reach,
            findings: &self.lines,
            criteria: &self.proof.criteria,
        };
        let shortfalls = shortfalls(facts.tier(), facts.test_rules, results);
        if changes.is_empty() {
            StopReason::NoChange
        } else if shortfalls
            .iter()
            .any(|shortfall| matches!(shortfall, Shortfall::Failed(_)))
        {
            StopReason::ChecksFailed
        } else if shortfalls.is_empty() && !self.reach.nothing_ran {
            StopReason::Verified
        } else {
            StopReason::Unverified
        }
    }
}

/// The part of a task's evidence that comes from the checks. `changes` lead from the workdir's base
/// to `tree`, and `facts` are the gate's about that tree.
pub fn evidence(
    workdir: &Workdir,
    intent: &Intent,
    tree: Oid,
    changes: &[Change],
    facts: &Facts,
    findings: &Findings,
) -> Result<Evidence> {
    let changed_files: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
    let mut unexpected_files = changed_files.clone();
    unexpected_files.retain(|path| !intent.files.is_empty() && !intent.files.contains(path));
    let mut changed_check_definitions = changed_files.clone();
    changed_check_definitions.retain(|path| defines_checks(path, &findings.results));
    let sandbox = workdir
        .sandbox()
        .map_or("none", |sandbox| sandbox.plan.mechanism.name());
    let stop_reason = findings.stop_reason(facts, changes);
    let mut evidence = Evidence {
        changed_files,
        unexpected_files,
        changed_tests: changed_tests(workdir, tree, changes)?,
        changed_check_definitions,
        sandbox: Some(sandbox.into()),
        unreached: findings.reach.clone(),
        proof: findings.proof.clone(),
        findings: findings.lines.clone(),
        verifier_result: findings.results.clone(),
        tier: facts.tier(),
        base: Some(workdir.base().to_string()),
        ..Evidence::empty(intent, stop_reason, facts.tree.clone())
    };

    let mut gaps = gaps_in_checks(intent, &findings.results);
    let missed = findings.reach.missed();
    gaps.extend(missed.iter().map(|path| Gap::UnreachedFile(path)));
    gaps.extend(findings.lines.iter().map(Gap::Line));
    gaps.extend(gaps_in_criteria(findings, changes));
    gaps.extend(findings.reach.unknown.iter().map(Gap::UnknownReach));
    gaps.extend(gaps_in_scope(&evidence, changes));
    gaps.extend(workdir.stale_folders().map(Gap::BorrowedFolder));
    let lines = uncovered::lines(&gaps);
    evidence.uncovered = [workdir.worktree().omissions(), lines].concat();
    Ok(evidence)
}

/// The changed tests. A runner's settings are listed among the definitions of the checks instead.
fn changed_tests(workdir: &Workdir, tree: Oid, changes: &[Change]) -> Result<Vec<String>> {
    let change =
        ClassifiedChange::of_changes(workdir.repo(), workdir.base(), tree, changes.into(), &[])?;
    let mut paths: Vec<_> = change.tests().map(|file| file.path().to_owned()).collect();
    paths.retain(|path| lang::is_test(path) || !lang::is_build_file(path));
    Ok(paths)
}

/// Whether a file is a build file, or a script that one of the checks starts.
fn defines_checks(path: &str, results: &[CheckResult]) -> bool {
    const INTERPRETERS: [&str; 5] = ["sh", "bash", "python", "python3", "node"];
    let mut programs = results
        .iter()
        .flat_map(|result| result.check.command.split(['&', ';', '|']))
        .filter_map(|command| {
            command
                .split_whitespace()
                .find(|word| !INTERPRETERS.contains(word))
        });
    lang::is_build_file(path) || programs.any(|program| program.trim_start_matches("./") == path)
}

fn gaps_in_checks<'a>(intent: &'a Intent, results: &'a [CheckResult]) -> Vec<Gap<'a>> {
    let mut gaps = Vec::new();
    for result in results {
        gaps.extend(gap_in_outcome(intent, result));
        gaps.extend(result.obstacles.iter().map(|why| Gap::Obstacle(why)));
        gaps.push(Gap::TestNotices(result));
    }
    gaps.extend(
        weakenings(results)
            .into_iter()
            .take(MAX_WEAKENINGS)
            .map(Gap::Weakened),
    );
    gaps
}

fn gap_in_outcome<'a>(intent: &'a Intent, result: &'a CheckResult) -> Option<Gap<'a>> {
    if result.after.is_failure()
        && let Some(example) = intent.example(&result.check)
    {
        return Some(Gap::ExampleFails(example));
    }
    // Failures that the policy allows are among the notices.
    if result.by_test.tolerated {
        return None;
    }
    (result.after != Outcome::Passed).then_some(Gap::CheckDidNotPass(result))
}

fn gaps_in_criteria<'a>(findings: &'a Findings, changes: &[Change]) -> Vec<Gap<'a>> {
    // Of a change that is stopped anyway, or is none, it is no news that it proves nothing.
    let is_stopped = findings.results.iter().any(CheckResult::stops_the_change);
    if is_stopped || changes.is_empty() {
        return Vec::new();
    }
    (1..)
        .zip(&findings.proof.criteria)
        .filter(|(_, criterion)| criterion.standing == Standing::Unproven)
        .map(|(number, criterion)| Gap::Unproven(number, criterion))
        .collect()
}

/// What the change touches that its checks cannot vouch for.
fn gaps_in_scope<'a>(evidence: &'a Evidence, changes: &'a [Change]) -> Vec<Gap<'a>> {
    let deleted: Vec<_> = changes
        .iter()
        .filter(|change| change.after.is_none() && lang::is_program(&change.path))
        .map(|change| change.path.as_str())
        .collect();
    let mut gaps = Vec::new();
    if !evidence.unexpected_files.is_empty() {
        gaps.push(Gap::BeyondIntent(&evidence.unexpected_files));
    }
    if !deleted.is_empty() {
        gaps.push(Gap::DeletedSource(deleted));
    }
    if !evidence.changed_check_definitions.is_empty() {
        gaps.push(Gap::ChangedCheckDefinitions(
            &evidence.changed_check_definitions,
        ));
    }
    gaps
}

/// What the project's checks and the sandbox leave open, whatever the change.
pub fn limitations<'a>(
    workdir: &Workdir,
    facts: &Facts,
    results: &'a [CheckResult],
) -> Vec<Limitation<'a>> {
    let mut limitations = Vec::new();
    let mut missing = CheckKind::OF_PROJECT.to_vec();
    missing.retain(|&kind| {
        kind.is_needed_at(facts.tier())
            && facts.project_checks.iter().all(|check| check.name != kind)
    });
    if !missing.is_empty() {
        limitations.push(Limitation::MissingChecks(missing));
    }
    let unnamed = results
        .iter()
        .filter(|result| result.by_test.exit_status_only);
    limitations.extend(unnamed.map(Limitation::ExitStatusOnly));
    let counts = results.iter().filter_map(|result| result.tests);
    if let skipped @ 1.. = counts.map(|counts| counts.skipped).sum() {
        limitations.push(Limitation::SkippedTests(skipped));
    }
    if !results.is_empty() {
        match workdir.sandbox() {
            Some(sandbox) => {
                limitations.extend(sandbox.plan.left_open().map(Limitation::SandboxLeftOpen))
            }
            None => limitations.push(Limitation::NoSandbox),
        }
    }
    limitations
}
