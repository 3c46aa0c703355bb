//! Takes a command's work from the job that did it to a branch and a pull request.

use super::event::Call;
use super::handoff::Handoff;
use super::order::Order;
use crate::error::{Error, Result};
use crate::github::comments::command::Command;
use crate::github::comments::comment;
use crate::github::comments::markdown::{code, escape};
use crate::github::comments::thread::Started;
use crate::github::policy::judged::Checks;
use crate::github::policy::subject;
use crate::github::pull::{self, Publication};
use crate::github::{Answer, Job};
use crate::record::StopReason;
use crate::{audit, history};

/// Pushes what the work step has made, and sees that it has a pull request.
pub(in crate::github) fn deliver(
    job: &Job,
    call: &Call,
    command: &Command,
    order: &Order,
) -> Result<Answer> {
    let (
        repo,
        Order {
            branch,
            base,
            notes,
        },
    ) = (&job.workspace.repo, order);
    let handoff = Handoff::read(&job.handoff).ok_or_else(|| {
        Error::input("the job that does the work left no result")
            .hint("read its log, then give the command again")
    })?;
    if let Some((message, hint)) = handoff.error {
        return Err(Error {
            hint,
            ..Error::input(message)
        });
    }
    job.fetch_branches()?;
    if audit::is_protected(repo, branch)? {
        return Err(Error::input(format!(
            "`{branch}` is protected, and git-agent pushes to no such branch"
        )));
    }
    let unusable = |what: &str| Error::input(what).hint("give the command again");
    let tip = repo
        .unbundle(&Handoff::bundle(&job.handoff), branch)
        .map_err(|_| unusable("the work's commits cannot be read"))?;
    let old = repo.remote_tip(branch);
    if old.is_some_and(|old| !repo.reaches(tip, old)) {
        return Err(unusable(&format!(
            "`{branch}` was pushed to meanwhile, so nothing was added to it"
        )));
    }
    if let Some(old) = old.filter(|_| *command == Command::Verify)
        && !audit::code_changes(repo, old, tip)?.is_empty()
    {
        return Err(unusable(
            "verifying changed the code, so nothing was pushed",
        ));
    }
    let task = history::summary(job.workspace, &subject::of_branch(repo, branch, tip, base)?)?;
    // A rule of the repository would refuse it again, so that gets a reply.
    repo.push(&job.access, tip, branch).map_err(|error| {
        match error.message.contains("[remote rejected]") {
            true => Error::input(error.message)
                .hint("run this task on your own machine, and open it with `git agent pr`"),
            false => error,
        }
    })?;

    let mut text = format!(
        "Task {} on {} ended as {}.",
        code(task.listed.id.as_str()),
        code(branch),
        code(&task.listed.status())
    );
    let question = task.intent.open_question();
    let mut answer = Answer::default();
    answer.receipt.notes = notes.iter().map(|note| note.id).collect();
    if !notes.is_empty() {
        text += &format!(
            " The writer was given {} on lines.",
            crate::text::count(notes.len(), "comment")
        );
    }
    answer.receipt.task = Some(Started {
        branch: branch.clone(),
        base: base.clone(),
        has_pull: question.is_none() && !task.diffstat.is_empty(),
    });
    if let Some(question) = question {
        let choices = question
            .choices
            .iter()
            .zip(1..)
            .take(9)
            .map(|(choice, n)| format!("{n}. {}\n", escape(choice)));
        text += &format!(
            "\n\n**{}**\n\n{}",
            escape(&question.text),
            choices.collect::<String>()
        );
        text += "\nAnswer here with `/agent revise` and a number, or your own words.";
    } else if task.diffstat.is_empty() {
        let remarks = task
            .evidence
            .iter()
            .flat_map(|evidence| &evidence.uncovered)
            .take(3);
        text += &format!(
            "\n\n{}\n`/agent revise NOTE` continues it.",
            remarks
                .map(|line| format!("- {}\n", escape(line)))
                .collect::<String>()
        );
    } else {
        let publication = Publication {
            head: job.api.repository.clone(),
            base: base.clone(),
            draft: false,
            asked_in: Some(call.number),
        };
        let number = match pull::publish(&job.api, &task, &publication) {
            Ok((pull, _)) => pull.number,
            Err(error) => {
                return Ok(Answer {
                    text: format!("{text} It has no pull request: {}", comment::error(&error)),
                    ..answer
                });
            }
        };
        text.extend((number != call.number).then(|| format!(" Its pull request is #{number}.")));
        text.extend(
            task.listed
                .stop_reason
                .filter(|&reason| reason != StopReason::Verified)
                .map(|_| " `/agent revise NOTE` on the pull request continues it."),
        );
        await_head(job, number, &tip.to_string())?;
        answer.judge = Some((
            number,
            Checks::Ran {
                head: tip.to_string(),
                checked: handoff.checked,
            },
        ));
    }
    Ok(Answer { text, ..answer })
}

/// GitHub's API learns of a push a moment after git does.
fn await_head(job: &Job, number: u64, head: &str) -> Result<()> {
    for _ in 0..10 {
        if job.api.pull(number)?.head.sha == head {
            break;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    Ok(())
}
