//! The wording of the comment on a pull request, and of a task's description.

use super::annotations::AnnotationKind;
use super::markdown::{MarkdownPage, code, escape};
use super::said::Said;
use crate::error::Error;
use crate::github::api::Pull;
use crate::github::policy::judged::JudgedChange;
use crate::record::{self, CheckKind, CheckResult, Evidence, Intent, Outcome};
use crate::report::{self, Summary};
use crate::text::{count, some_of};

/// Lists plain lines below a title, or writes nothing if there are none.
fn list_if_any(page: MarkdownPage, title: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    page.list(title, lines.iter().map(|line| escape(line)))
}

/// Words what was asked and understood, and the standing of each criterion.
fn intent_section(
    page: MarkdownPage,
    intent: &Intent,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
    said: &mut Said,
) -> String {
    let mut text = format!("\n**Request:** {}\n", escape(&intent.request));
    text += &format!("\n**Understanding:** {}\n", escape(&intent.understanding));
    text += &list_if_any(page, "Assumptions", &intent.assumptions);
    text += &list_if_any(page, "Constraints", &intent.business_constraints);
    let mut rows = Vec::new();
    for standing in report::standings(intent, evidence, results) {
        said.add(&standing.reason);
        rows.push([
            escape(&standing.text),
            record::word(standing.standing),
            escape(&standing.reason),
        ]);
    }
    // The table stands in for the lines that Uncovered has about unproven criteria.
    let recorded = evidence.iter().flat_map(|it| &it.proof.criteria);
    for (index, criterion) in recorded.enumerate() {
        said.add(&report::criteria::unproven(index + 1, criterion));
    }
    text + &page.table(["Criterion", "Standing", "Why"], rows)
}

/// Lists the checks that passed and the mutants that they caught, and then the calls whose results
/// have changed.
fn verified_section(
    page: MarkdownPage,
    intent: Option<&Intent>,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
    said: &Said,
) -> String {
    let mut lines = Vec::new();
    for result in results {
        if result.after == Outcome::Passed {
            lines.push(pass_line(intent, result, said));
        }
    }
    let mut examples = Vec::new();
    if let Some(Evidence { proof, .. }) = evidence {
        if proof.mutants.caught > 0 {
            let caught = proof.mutants.caught;
            let tried = count(proof.mutants.tried, "mutant");
            lines.push(format!(
                "the tests caught {caught} of {tried} of the change"
            ));
        }
        for function in &proof.behaviour {
            examples.extend(function.examples.iter().cloned());
        }
    }
    page.list("Verified", lines) + &list_if_any(page, "Behaviour", &examples)
}

/// Words one check that passed, with those of its proofs that no criterion has named.
fn pass_line(intent: Option<&Intent>, result: &CheckResult, said: &Said) -> String {
    // An example reads better than the command that was made from it.
    let name = match intent.and_then(|intent| intent.example(&result.check)) {
        Some(example) => escape(&example.text),
        None => code(&result.check.command),
    };
    let mut line = format!("{}: {name} passes", record::word(result.check.name));
    if let Some(tests) = result.tests {
        line += &format!(" ({})", count(tests.passed as usize, "test"));
    }
    let mut proofs = result.by_test.proofs.clone();
    proofs.retain(|test| !said.starts_a_line(test));
    if !proofs.is_empty() {
        let proofs = escape(&some_of(&proofs));
        line += &format!("; without the change, {proofs} would fail");
    }
    line
}

/// Lists what the model's reviews have found, or writes nothing if there was no review.
fn review_section(page: MarkdownPage, evidence: &Evidence) -> String {
    let mut lines = Vec::new();
    if let Some(review) = &evidence.review {
        let result = code(&record::word(review.review_result));
        lines.push(format!("{result}: {}", escape(&review.notes)));
    }
    if let Some(review) = &evidence.deep_review {
        lines.push(format!("The deep review is by {}", code(&review.model)));
        for finding in &review.findings {
            let place = code(&finding.place());
            let pass = report::spoken(finding.pass);
            lines.push(format!("{place} ({pass}): {}", escape(&finding.message)));
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    page.list("The model's review, which approves nothing", lines)
}

/// Writes a task's own account of itself, for the body of its pull request. `reserved` characters
/// are left for the rest of that body.
pub fn description(task: &Summary, reserved: usize) -> String {
    let listed = &task.listed;
    let results = match &task.evidence {
        Some(evidence) => evidence.verifier_result.as_slice(),
        None => &[],
    };
    MarkdownPage::fitted(reserved, |page| {
        let mut text = format!(
            "Task {} ended as {}, at {}.\n",
            code(listed.id.as_str()),
            code(&listed.status()),
            listed.tier
        );
        let mut said = Said::default();
        let evidence = task.evidence.as_ref();
        text += &intent_section(page, &task.intent, evidence, results, &mut said);
        text += &page.list(
            "Changed",
            listed.changed_files.iter().map(|path| code(path)),
        );
        text += &verified_section(page, Some(&task.intent), evidence, results, &said);
        if let Some(evidence) = evidence {
            text += &page.list("Uncovered", still_uncovered(evidence, &mut said));
            text += &review_section(page, evidence);
        }
        text
    })
}

/// The evidence's lines under Uncovered, except those that repeat an earlier line.
fn still_uncovered(evidence: &Evidence, said: &mut Said) -> Vec<String> {
    let mut lines = Vec::new();
    for line in &evidence.uncovered {
        if !said.is_repeated_in(line) {
            said.add(line);
            lines.push(escape(line));
        }
    }
    lines
}

/// Lists the checks that did not pass in this run, and what `evidence` about this very code leaves
/// unproven.
fn uncovered(
    judged: &JudgedChange,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
    said: &mut Said,
) -> Vec<String> {
    let mut lines = Vec::new();
    for result in results {
        // A blocker about a check starts with its command.
        let is_blocker = said.starts_a_line(&format!("`{}`", result.check.command));
        if result.after != Outcome::Passed && !is_blocker {
            let command = code(&result.check.command);
            lines.push(format!("{command}: {}", report::spoken(result.after)));
        }
    }
    if let Some(evidence) = evidence {
        lines.extend(still_uncovered(evidence, said));
        return lines;
    }
    let facts = &judged.facts;
    for kind in CheckKind::OF_PROJECT {
        let exists = facts.project_checks.iter().any(|check| check.name == kind);
        if kind.is_needed_at(facts.tier()) && !exists {
            lines.push(format!("the project has no {} check", record::word(kind)));
        }
    }
    let reason = if facts.tasks.is_empty() {
        "there is no task record, so nothing states what the change is meant to do"
    } else {
        "the task's evidence and review are about an earlier state of the code"
    };
    lines.push(reason.into());
    lines
}

/// Writes the comment that shows a verdict. `reserved` characters are left for its hidden line.
pub fn verdict(pull: &Pull, judged: &JudgedChange, reserved: usize) -> String {
    let facts = &judged.facts;
    let intent = facts.own(judged.subject.task.as_ref());
    let task = facts.tasks.iter().find(|task| Some(&task.intent) == intent);
    // Evidence about other code would mislead the reader.
    let evidence = task
        .and_then(|task| task.evidence.as_ref())
        .filter(|evidence| evidence.tree == facts.tree);
    let results = match &facts.fresh {
        Some(fresh) => fresh.checks.as_slice(),
        None => &[],
    };
    MarkdownPage::fitted(reserved, |page| {
        let mut text = heading(pull, judged);
        let mut said = Said::default();
        text += &blockers_section(page, pull, judged, &mut said);
        if let Some(intent) = intent {
            text += &intent_section(page, intent, evidence, results, &mut said);
        }
        text += &files_table(page, judged);
        text += &verified_section(page, intent, evidence, results, &said);
        let mut gaps = annotated_lines(judged, &mut said);
        gaps.extend(uncovered(judged, evidence, results, &mut said));
        text += &page.list("Uncovered", gaps);
        if let Some(evidence) = evidence {
            text += &review_section(page, evidence);
        }
        let mut notes = report::notices(&judged.verdict);
        notes.retain(|note| !said.has(note));
        text += &list_if_any(page, "Notes", &notes);
        text + "\n<sub>`/agent help` lists the commands.</sub>\n"
    })
}

/// Words the outcome, and what was judged against what.
fn heading(pull: &Pull, judged: &JudgedChange) -> String {
    let outcome = match judged.awaiting {
        Some(_) => "not yet judged",
        None if judged.verdict.allowed() => "allowed",
        None => "blocked",
    };
    let tier = report::tier(judged.verdict.tier());
    let target = &judged.facts.target;
    let mut text = format!("### git-agent: {outcome} at {tier}\n\n");
    text += &format!("Commit {}, judged against {}", pull.head.sha, code(target));
    if pull.base.branch != *target {
        text += &format!(", because {} is not protected", code(&pull.base.branch));
        text += ". What that branch brings must be approved in its own pull request";
    }
    text + ".\n"
}

/// Lists what the verdict waits for, and each blocker with its fix.
fn blockers_section(
    page: MarkdownPage,
    pull: &Pull,
    judged: &JudgedChange,
    said: &mut Said,
) -> String {
    let mut lines = Vec::new();
    if let Some(awaiting) = judged.awaiting {
        lines.push(awaiting.reason().to_owned());
    }
    for blocker in judged.verdict.blockers() {
        let message = report::blocker_message(blocker);
        said.add(&message);
        let message = escape(&message);
        let fix = report::fix_on_github(blocker, &pull.head.sha, pull.is_from_fork());
        lines.push(format!("{message}<br>Fix: {fix}"));
    }
    if lines.is_empty() {
        return String::new();
    }
    page.list("What still blocks", lines)
}

/// Writes the table of changed files.
fn files_table(page: MarkdownPage, judged: &JudgedChange) -> String {
    let mut files = judged.facts.risk().files;
    // The riskiest come first, since a long table is cut short.
    files.sort_by_key(|file| std::cmp::Reverse(file.tier));
    let rows = files.iter().map(|file| {
        [
            code(&file.path),
            file.tier.to_string(),
            escape(&file.reason),
        ]
    });
    page.table(["Changed", "Tier", "Why"], rows)
}

/// Lists what the annotations hold against the change, except what blocks it and so is listed
/// already.
fn annotated_lines(judged: &JudgedChange, said: &mut Said) -> Vec<String> {
    let mut lines = Vec::new();
    for annotation in judged.annotations() {
        let place = annotation.place();
        let line = format!("{place}: {}", annotation.message);
        if annotation.kind != AnnotationKind::Proof && !said.has(&line) {
            said.add(&line);
            lines.push(format!("{}: {}", code(&place), escape(&annotation.message)));
        }
    }
    lines
}

/// Words an error and its fix.
pub fn error(error: &Error) -> String {
    let message = escape(&error.message);
    match &error.hint {
        Some(hint) => format!("{message}\n\nFix: {}", escape(hint)),
        None => message,
    }
}

/// Writes the comment that stands in for a verdict that could not be reached.
pub fn failure(pull: &Pull, cause: &Error) -> String {
    format!(
        "### git-agent: cannot judge\n\nCommit {}: {}\n",
        pull.head.sha,
        error(cause)
    )
}
