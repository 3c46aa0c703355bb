//! The wording of the comment on a pull request, and of a task's description.

use super::annotations::AnnotationKind;
use super::markdown::{MarkdownPage, code, escape};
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

/// Words what was asked and understood, and which criteria `results` prove.
fn intent_section(
    page: MarkdownPage,
    intent: &Intent,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
) -> String {
    let mut text = format!("\n**Request:** {}\n", escape(&intent.request));
    text += &format!("\n**Understanding:** {}\n", escape(&intent.understanding));
    text += &list_if_any(page, "Assumptions", &intent.assumptions);
    text += &list_if_any(page, "Constraints", &intent.business_constraints);
    let mut rows = Vec::new();
    for standing in report::standings(intent, evidence, results) {
        let proven = if standing.proven { "yes" } else { "no" };
        rows.push([
            escape(&standing.text),
            format!("{proven}: {}", escape(&standing.reason)),
        ]);
    }
    text + &page.table(["Criterion", "Proven"], rows)
}

/// Lists the checks that passed.
fn verified_section(
    page: MarkdownPage,
    intent: Option<&Intent>,
    results: &[CheckResult],
) -> String {
    let passed = results
        .iter()
        .filter(|result| result.after == Outcome::Passed);
    page.list("Verified", passed.map(|result| pass_line(intent, result)))
}

/// Words one check that passed.
fn pass_line(intent: Option<&Intent>, result: &CheckResult) -> String {
    // An example reads better than the command that was made from it.
    let name = match intent.and_then(|intent| intent.example(&result.check)) {
        Some(example) => escape(&example.text),
        None => code(&result.check.command),
    };
    let mut line = format!("{}: {name} passes", record::word(result.check.name));
    if let Some(tests) = result.tests {
        line += &format!(" ({})", count(tests.passed as usize, "test"));
    }
    if !result.by_test.proofs.is_empty() {
        let proofs = escape(&some_of(&result.by_test.proofs));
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
        text += &intent_section(page, &task.intent, task.evidence.as_ref(), results);
        text += &page.list(
            "Changed",
            listed.changed_files.iter().map(|path| code(path)),
        );
        text += &verified_section(page, Some(&task.intent), results);
        if let Some(evidence) = &task.evidence {
            text += &page.list(
                "Uncovered",
                evidence.uncovered.iter().map(|line| escape(line)),
            );
            text += &review_section(page, evidence);
        }
        text
    })
}

/// Lists the checks that did not pass in this run, and what `evidence` about this very code leaves
/// unproven.
fn uncovered(
    judged: &JudgedChange,
    evidence: Option<&Evidence>,
    results: &[CheckResult],
) -> Vec<String> {
    let mut lines = Vec::new();
    for result in results {
        if result.after != Outcome::Passed {
            let command = code(&result.check.command);
            lines.push(format!("{command}: {}", report::spoken(result.after)));
        }
    }
    if let Some(evidence) = evidence {
        lines.extend(evidence.uncovered.iter().map(|line| escape(line)));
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
        text += &blockers_section(page, pull, judged);
        if let Some(intent) = intent {
            text += &intent_section(page, intent, evidence, results);
        }
        text += &files_table(page, judged);
        text += &verified_section(page, intent, results);
        text += &annotations_section(page, judged);
        text += &page.list("Uncovered", uncovered(judged, evidence, results));
        if let Some(evidence) = evidence {
            text += &review_section(page, evidence);
        }
        text += &list_if_any(page, "Notes", &report::notices(&judged.verdict));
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
fn blockers_section(page: MarkdownPage, pull: &Pull, judged: &JudgedChange) -> String {
    let mut lines = Vec::new();
    if let Some(awaiting) = judged.awaiting {
        lines.push(awaiting.reason().to_owned());
    }
    for blocker in judged.verdict.blockers() {
        let message = escape(&report::blocker_message(blocker));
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

/// Lists the annotations, kind by kind.
fn annotations_section(page: MarkdownPage, judged: &JudgedChange) -> String {
    let mut text = String::new();
    for kind in AnnotationKind::ALL {
        let mut lines = Vec::new();
        for annotation in judged.annotations() {
            if annotation.kind == kind {
                let place = code(&annotation.place());
                lines.push(format!("{place}: {}", escape(&annotation.message)));
            }
        }
        if !lines.is_empty() {
            text += &page.list(kind.heading(), lines);
        }
    }
    text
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
