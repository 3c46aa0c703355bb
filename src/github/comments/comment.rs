//! The wording of the comment on a pull request, and of a task's description.

use super::annotations::Kind;
use super::markdown::{Page, code, escape};
use crate::error::Error;
use crate::github::api::Pull;
use crate::github::policy::judged::Judged;
use crate::record::{self, CheckKind, CheckResult, Evidence, Intent, Outcome};
use crate::report::{self, Summary};
use crate::text::count;

fn intent(page: Page, intent: &Intent, results: &[CheckResult]) -> String {
    let mut text = format!(
        "\n**Request:** {}\n\n**Understanding:** {}\n",
        escape(&intent.request),
        escape(&intent.understanding)
    );
    for (title, items) in [
        ("Assumptions", &intent.assumptions),
        ("Constraints", &intent.business_constraints),
    ] {
        text.extend(
            (!items.is_empty()).then(|| page.list(title, items.iter().map(|item| escape(item)))),
        );
    }
    let criteria = report::standings(intent, results).into_iter();
    text + &page.table(
        ["Criterion", "Proven"],
        criteria.map(|it| {
            [
                escape(&it.text),
                format!("{}: {}", if it.proven { "yes" } else { "no" }, it.reason),
            ]
        }),
    )
}

fn verified(page: Page, intent: Option<&Intent>, results: &[CheckResult]) -> String {
    let line = |result: &CheckResult| {
        let name = intent
            .and_then(|intent| intent.example(&result.check))
            .map(|example| escape(&example.text));
        let tests = result
            .tests
            .map(|tests| format!(" ({})", count(tests.passed as usize, "test")))
            .unwrap_or_default();
        let proofs = match &result.by_test.proofs[..] {
            [] => String::new(),
            names => format!(
                "; without the change, {} would fail",
                escape(&crate::text::some_of(names))
            ),
        };
        format!(
            "{}: {} passes{tests}{proofs}",
            record::word(result.check.name),
            name.unwrap_or_else(|| code(&result.check.command))
        )
    };
    page.list(
        "Verified",
        results
            .iter()
            .filter(|result| result.after == Outcome::Passed)
            .map(line),
    )
}

fn findings(page: Page, evidence: &Evidence) -> String {
    let review = evidence.review.iter().map(|review| {
        format!(
            "{}: {}",
            code(&record::word(review.review_result)),
            escape(&review.notes)
        )
    });
    let deep = evidence
        .deep_review
        .iter()
        .flat_map(|review| &review.findings)
        .map(|finding| {
            let place = code(&finding.place());
            format!(
                "{place} ({}): {}",
                report::spoken(finding.pass),
                escape(&finding.message)
            )
        });
    let reader = evidence
        .deep_review
        .iter()
        .map(|review| format!("The deep review is by {}", code(&review.model)));
    let all: Vec<_> = review.chain(reader).chain(deep).collect();
    if all.is_empty() {
        String::new()
    } else {
        page.list("The model's review, which approves nothing", all)
    }
}

/// A task's own account of itself, for the body of its pull request.
pub fn description(task: &Summary, reserved: usize) -> String {
    Page::fitted(reserved, |page| {
        let results = task
            .evidence
            .as_ref()
            .map_or(&[][..], |evidence| &evidence.verifier_result);
        let mut text = format!(
            "Task {} ended as {}, at {}.\n",
            code(task.listed.id.as_str()),
            code(&task.listed.status()),
            task.listed.tier
        );
        text += &intent(page, &task.intent, results);
        text += &page.list(
            "Changed",
            task.listed.changed_files.iter().map(|path| code(path)),
        );
        text += &verified(page, Some(&task.intent), results);
        if let Some(evidence) = &task.evidence {
            text += &(page.list(
                "Uncovered",
                evidence.uncovered.iter().map(|line| escape(line)),
            ) + &findings(page, evidence));
        }
        text
    })
}

/// What the record leaves unproven if it is about this very code, and what this run shows.
fn uncovered(judged: &Judged, evidence: Option<&Evidence>, results: &[CheckResult]) -> Vec<String> {
    let facts = &judged.facts;
    let failed = results
        .iter()
        .filter(|result| result.after != Outcome::Passed);
    let mut lines: Vec<_> = failed
        .map(|r| format!("{}: {}", code(&r.check.command), report::spoken(r.after)))
        .collect();
    match evidence {
        Some(evidence) => lines.extend(evidence.uncovered.iter().map(|line| escape(line))),
        None => {
            let is_lacking = |kind: &CheckKind| {
                kind.is_needed_at(facts.tier())
                    && !facts.project_checks.iter().any(|check| check.name == *kind)
            };
            lines.extend(
                CheckKind::OF_PROJECT
                    .into_iter()
                    .filter(is_lacking)
                    .map(|kind| format!("the project has no {} check", record::word(kind))),
            );
            lines.push(match facts.tasks.is_empty() {
                true => "there is no task record, so nothing states what the change is meant to do"
                    .into(),
                false => {
                    "the task's evidence and review are about an earlier state of the code".into()
                }
            });
        }
    }
    lines
}

pub fn verdict(pull: &Pull, judged: &Judged, reserved: usize) -> String {
    let Judged {
        subject,
        facts,
        verdict,
        awaiting,
        ..
    } = judged;
    let (own, risk) = (facts.own(subject.task.as_ref()), facts.risk());
    let task = facts.tasks.iter().find(|task| Some(&task.intent) == own);
    let evidence = task
        .and_then(|task| task.evidence.as_ref())
        .filter(|evidence| evidence.tree == facts.tree);
    let results = facts.fresh.as_ref().map_or(&[][..], |(results, _)| results);
    let outcome = match awaiting {
        Some(_) => "not yet judged",
        None if verdict.allowed() => "allowed",
        None => "blocked",
    };
    let mut files: Vec<_> = risk.files.iter().collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.tier));
    let base = (pull.base.branch != facts.target).then(|| {
        format!(
            ", because {} is not protected. What that branch brings must be approved in its own pull request",
            code(&pull.base.branch)
        )
    });
    Page::fitted(reserved, |page| {
        let mut text = format!(
            "### git-agent: {outcome} at {}\n\n",
            report::tier(verdict.tier())
        );
        text += &format!(
            "Commit {}, judged against {}{}.\n",
            pull.head.sha,
            code(&facts.target),
            base.as_deref().unwrap_or_default()
        );
        let blockers = verdict.blockers().iter().map(|blocker| {
            let message = escape(&report::blocker_message(blocker));
            let fix = report::fix_on_github(blocker, &pull.head.sha, pull.is_from_fork());
            format!("{message}<br>Fix: {fix}")
        });
        let blockers: Vec<_> = awaiting
            .map(|why| why.reason().to_owned())
            .into_iter()
            .chain(blockers)
            .collect();
        text.extend((!blockers.is_empty()).then(|| page.list("What still blocks", blockers)));
        text.extend(own.map(|own| intent(page, own, results)));
        text += &page.table(
            ["Changed", "Tier", "Why"],
            files.iter().map(|file| {
                [
                    code(&file.path),
                    file.tier.to_string(),
                    escape(&file.reason),
                ]
            }),
        );
        text += &verified(page, own, results);
        for kind in Kind::ALL {
            let own = judged.annotations().iter().filter(|it| it.kind == kind);
            let lines: Vec<_> = own
                .map(|it| format!("{}: {}", code(&it.place()), escape(&it.message)))
                .collect();
            text.extend((!lines.is_empty()).then(|| page.list(kind.heading(), lines)));
        }
        text += &page.list("Uncovered", uncovered(judged, evidence, results));
        text.extend(evidence.map(|evidence| findings(page, evidence)));
        let notices = report::notices(verdict);
        if !notices.is_empty() {
            text += &page.list("Notes", notices.iter().map(|notice| escape(notice)));
        }
        text + "\n<sub>`/agent help` lists the commands.</sub>\n"
    })
}

pub fn error(error: &Error) -> String {
    escape(&error.message)
        + &error
            .hint
            .as_ref()
            .map(|hint| format!("\n\nFix: {}", escape(hint)))
            .unwrap_or_default()
}

pub fn failure(pull: &Pull, cause: &Error) -> String {
    format!(
        "### git-agent: cannot judge\n\nCommit {}: {}\n",
        pull.head.sha,
        error(cause)
    )
}
