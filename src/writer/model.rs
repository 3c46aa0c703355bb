//! The model as a writer: it works with its tools until it says that it is done.

use minijinja::context;

use super::guard::Guard;
use super::named_files::{NamedFiles, untouched_reason};
use super::tools::{Claim, Editor, Finish, writing_tools};
use super::{Brief, Draft, Ending, Problem, Tally, Writer, candidates, no_model, weakened, wish};
use crate::agent::{Agent, Asked, StepLimits, Toolbox, about};
use crate::code::Source;
use crate::error::Result;
use crate::git::{Entry, Oid, Repo};
use crate::lang::Parsed;
use crate::record::Approach;
use crate::report::commit;
use crate::verify::{self, FailingCheck};
use crate::workdir::Workdir;
use crate::{audit, text};

/// Replies in a row that may bring nothing new, and that may change no file.
const WASTED_REPLIES: usize = 3;
const IDLE_REPLIES: usize = 20;

/// How many of the history's subjects show the model its style.
const SUBJECTS: usize = 5;

pub struct ModelWriter {
    listed: Vec<String>,
    /// It has been given its tools, and knows the tree from its own edits.
    is_at_work: bool,
    /// The tree that the run's first round started from.
    start: Option<Oid>,
}

impl ModelWriter {
    pub fn new(listed: Vec<String>) -> Self {
        Self {
            listed,
            is_at_work: false,
            start: None,
        }
    }

    fn guard(&self) -> Guard<'_> {
        Guard {
            listed: &self.listed,
        }
    }

    fn named_files(&self, brief: &Brief, workdir: &Workdir) -> NamedFiles {
        let start = self.start.unwrap_or(brief.tree);
        NamedFiles::new(brief.intent, workdir.base(), start)
    }

    fn first_draft(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let Brief {
            intent,
            options,
            tree,
            ..
        } = *brief;
        let failing = verify::failing_checks(workdir, tree, intent, brief.checks)?;
        let browser = agent.browser(workdir.repo(), tree);
        if !agent.has_begun() {
            let asked = Asked {
                request: &intent.request,
                notes: &intent.notes(),
                options,
                may_ask: false,
            };
            agent.begin(&browser, workdir.base(), intent, &asked, &failing)?;
        }
        agent.mention(&browser, intent, &failing);
        let mut tally = Tally::default();
        if agent.continues() && !failing.is_empty() {
            let found = candidates::first_that_passes(
                brief,
                &failing,
                self.guard(),
                workdir,
                agent,
                &mut tally,
            )?;
            if let Some((tree, approach)) = found {
                let candidate = Brief { tree, ..*brief };
                let draft = self
                    .complete_candidate(&candidate, &failing, workdir, agent)
                    // The candidate passes, so it is kept whatever stops the rest.
                    .unwrap_or_else(|error| Draft::new(tree, Ending::CutShort(error)));
                return Ok(Draft {
                    approach: draft.approach.or(Some(approach)),
                    tally,
                    ..draft
                });
            }
        }
        self.hand_out_tools(brief, workdir, agent)?;
        Ok(Draft {
            tally,
            ..self.work(brief, &failing, workdir, agent)?
        })
    }

    /// Goes on from a candidate that passes, which is `brief.tree`, to the other files that the
    /// request names. Short documents are written whole, and the rest is left to the tools.
    fn complete_candidate(
        &mut self,
        brief: &Brief,
        failing: &[FailingCheck],
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let repo = workdir.repo();
        let named = self.named_files(brief, workdir);
        let others = named.untouched(repo, brief.tree)?;
        let tree =
            candidates::with_documents(brief, &others, failing, self.guard(), workdir, agent)?;
        let left = named.untouched(repo, tree)?;
        if left.is_empty() {
            return Ok(match agent.commit_message(&subjects(brief, repo)?) {
                Ok(message) => Draft {
                    message,
                    ..Draft::new(tree, Ending::Done)
                },
                Err(error) => Draft::new(tree, Ending::CutShort(error)),
            });
        }
        let brief = Brief { tree, ..*brief };
        agent.tell(&agent.browser(repo, tree).change_since(workdir.base())?);
        self.hand_out_tools(&brief, workdir, agent)?;
        agent.tell(&format!(
            "The checks pass now. The task also names {}, which you have not changed.",
            left.join(", ")
        ));
        self.work(&brief, failing, workdir, agent)
    }

    fn retry(
        &mut self,
        brief: &Brief,
        problem: Problem,
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let browser = agent.browser(workdir.repo(), brief.tree);
        if !self.is_at_work {
            agent.tell(&browser.change_since(workdir.base())?);
            self.hand_out_tools(brief, workdir, agent)?;
        }
        let (problem, failing) = match problem {
            Problem::Checks(all) => (browser.failures(brief.intent, all), all),
            Problem::Weakened(results) => (weakened(results), &[][..]),
            Problem::Review(review) => (wish(review), &[][..]),
        };
        agent.instruct("retry.md", context! { problem }, Vec::new())?;
        self.work(brief, failing, workdir, agent)
    }

    fn hand_out_tools(
        &mut self,
        brief: &Brief,
        workdir: &Workdir,
        agent: &mut Agent,
    ) -> Result<()> {
        self.is_at_work = true;
        let checks = brief
            .checks
            .iter()
            .filter(|check| brief.intent.example(check).is_none());
        let values = context! {
            listed => self.listed,
            checks => checks.map(|check| &check.command).collect::<Vec<_>>(),
            may_run_anything => workdir.can_run_models_commands(),
            subjects => subjects(brief, workdir.repo())?,
            ..about(brief.intent)
        };
        agent.instruct("work.md", values, writing_tools())
    }

    fn work(
        &self,
        brief: &Brief,
        failing: &[FailingCheck],
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let (repo, base) = (workdir.repo(), workdir.base());
        let browser = agent.browser(repo, brief.tree);
        let named = self.named_files(brief, workdir);
        let mut editor = Editor::new(
            workdir,
            browser,
            self.guard(),
            named,
            brief.checks,
            !failing.is_empty(),
        );
        let replies = brief.target.policy.limits.steps;
        let limits = StepLimits {
            replies,
            wasted: WASTED_REPLIES,
            idle: IDLE_REPLIES,
            is_spent: &|_, _| false,
        };
        let end = agent.work(&mut editor, &limits);
        let tree = editor.tree();
        let untouched = editor.untouched()?;
        let mut remarks = editor.lock_problems;
        let (ending, message) = match end {
            Ok(Ok(finish)) if finish.outcome == Claim::Done => {
                let ending = ending_of(&finish, &untouched, &mut remarks);
                (ending, Some(finish.message))
            }
            Ok(Ok(Finish { message, .. })) => (
                Ending::GaveUp(format!(
                    "the model gave up: {}",
                    text::shorten(&message, 500)
                )),
                None,
            ),
            Ok(Err(reason)) => (Ending::GaveUp(reason), None),
            Err(error) => (Ending::CutShort(error), None),
        };
        let invented = new_tests(repo, base, brief.tree, tree)?;
        Ok(Draft {
            message,
            approach: Some(Approach::Tools),
            remarks,
            invented,
            ..Draft::new(tree, ending)
        })
    }
}

impl Writer for ModelWriter {
    fn name(&self) -> &'static str {
        "the model"
    }

    fn needs_model(&self) -> bool {
        true
    }

    fn require_ready(&self, workdir: &Workdir, tree: Oid) -> Result<()> {
        for path in &self.listed {
            self.guard().require_writable(workdir, tree, path)?;
            match workdir.read(tree, path)? {
                Some(bytes) => drop(Source::of_file(path, &bytes)?),
                None => workdir
                    .events()
                    .notice(format!("{path} does not exist, so it will be created")),
            }
        }
        Ok(())
    }

    fn write(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        agent: Option<&mut Agent>,
    ) -> Result<Draft> {
        let agent = agent.ok_or_else(no_model)?;
        workdir.distrust_manifests();
        self.start.get_or_insert(brief.tree);
        match brief.problem {
            None => self.first_draft(brief, workdir, agent),
            Some(problem) => self.retry(brief, problem, workdir, agent),
        }
    }
}

/// How the work ends when the model says "done". The reasons that it gives go into `remarks`.
fn ending_of(finish: &Finish, untouched: &[String], remarks: &mut Vec<String>) -> Ending {
    if let Some(reason) = finish.why_untested() {
        remarks.push(format!(
            "the model says that no test shows the change: {reason}"
        ));
    }
    if untouched.is_empty() {
        return Ending::Done;
    }
    let Some(reason) = finish.why_unchanged() else {
        return Ending::GaveUp(untouched_reason(untouched));
    };
    remarks.push(format!(
        "{}. It says: {reason}",
        untouched_reason(untouched)
    ));
    Ending::Done
}

fn subjects(brief: &Brief, repo: &Repo) -> Result<Vec<String>> {
    let latest = repo.subjects(None, brief.target.tip, 4 * SUBJECTS)?;
    let of_code = latest.iter().filter(|subject| !commit::is_record(subject));
    let shown: Vec<_> = of_code
        .take(SUBJECTS)
        .map(|subject| text::shorten(subject, 100))
        .collect();
    // A repository's first commit shows no style.
    Ok(if shown.len() > 1 { shown } else { Vec::new() })
}

/// The tests that `after` has and neither `base` nor `before` had in any changed file, each as `path: name`.
fn new_tests(repo: &Repo, base: Oid, before: Oid, after: Oid) -> Result<Vec<String>> {
    let names = |path: &str, side: Option<Entry>| -> Result<Vec<String>> {
        let bytes = side
            .filter(|entry| entry.is_file())
            .map(|entry| repo.blob(entry.id))
            .transpose()?;
        let source = bytes.and_then(|bytes| Source::decode(&bytes));
        let tests = source.and_then(|source| Some(Parsed::new(path, source.text())?.tests()));
        Ok(tests.into_iter().flatten().map(|(name, _)| name).collect())
    };
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for change in audit::code_changes(repo, before, after)? {
        old.extend(
            [
                names(&change.path, change.before)?,
                names(&change.path, repo.entry(base, &change.path)?)?,
            ]
            .concat(),
        );
        new.extend(
            names(&change.path, change.after)?
                .into_iter()
                .map(|name| (change.path.clone(), name)),
        );
    }
    Ok(new
        .into_iter()
        .filter(|(_, name)| !old.contains(name))
        .map(|(path, name)| format!("{path}: {name}"))
        .collect())
}
