//! The model as a writer: it works with its tools until it says that it is done.

use minijinja::context;

use super::editor::Editor;
use super::guard::Guard;
use super::invented_tests::invented_tests;
use super::named_files::NamedFiles;
use super::tools::writing_tools;
use super::{
    Brief, Draft, DroppedCandidates, Ending, Problem, Writer, candidates, claims, no_model,
    review_feedback, weakening_feedback,
};
use crate::agent::{Agent, Asked, StepLimits, about};
use crate::code::Source;
use crate::error::Result;
use crate::git::{Oid, Repo};
use crate::record::Approach;
use crate::report::commit;
use crate::text;
use crate::verify::{self, FailingCheck};
use crate::workdir::Workdir;

/// How many replies in a row may bring nothing new.
const WASTED_REPLIES: usize = 3;

/// One in so many of a round's usual replies may follow each other without changing a file.
const IDLE_SHARE: usize = 3;

/// How many of the history's subjects show the model its style.
const SUBJECTS: usize = 5;

/// Our own model, for the rounds of one run.
pub struct ModelWriter {
    /// The files that the user lets change. With none, any may.
    listed: Vec<String>,
    /// Whether it has been given its tools, and so knows the tree from its own edits.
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

    /// Writes the first round: by candidates where they can help, and else with the tools.
    fn first_draft(
        &mut self,
        brief: &Brief,
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let Brief { intent, tree, .. } = *brief;
        let failing = verify::failing_checks(workdir, tree, intent, brief.checks)?;
        let browser = agent.browser(workdir.repo(), tree);
        begin_if_new(brief, &failing, workdir, agent)?;
        agent.mention(&browser, intent, &failing);
        let mut tally = DroppedCandidates::default();
        // Candidates need a model that can continue a text, and a failing check to choose among them.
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

    /// Tells the model what is wrong with its last draft, and lets it go on.
    fn retry(
        &mut self,
        brief: &Brief,
        problem: Problem,
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let browser = agent.browser(workdir.repo(), brief.tree);
        begin_if_new(brief, &[], workdir, agent)?;
        // The last draft was a candidate or an earlier run's, written outside the conversation, so
        // the model has seen neither that change nor its tools.
        if !self.is_at_work {
            agent.tell(&browser.change_since(workdir.base())?);
            self.hand_out_tools(brief, workdir, agent)?;
        }
        let mut failing: &[FailingCheck] = &[];
        let feedback = match problem {
            Problem::Checks(checks) => {
                failing = checks;
                browser.failures(brief.intent, checks)
            }
            Problem::Weakened(results) => weakening_feedback(results),
            Problem::Review(review) => review_feedback(review),
            Problem::Unproven(findings) => claims::feedback(findings),
        };
        agent.instruct("retry.md", context! { problem => feedback }, Vec::new())?;
        self.work(brief, failing, workdir, agent)
    }

    /// Tells the model to begin, and how.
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
            place => brief.place,
            may_ask => brief.may_ask(),
            checks => checks.map(|check| &check.command).collect::<Vec<_>>(),
            may_run_anything => workdir.can_run_models_commands(),
            subjects => subjects(brief, workdir.repo())?,
            ..about(brief.intent)
        };
        let browser = agent.browser(workdir.repo(), brief.tree);
        agent.instruct("work.md", values, writing_tools(&browser, brief.may_ask()))
    }

    /// Lets the model use its tools until it finishes or is stopped.
    fn work(
        &self,
        brief: &Brief,
        failing: &[FailingCheck],
        workdir: &mut Workdir,
        agent: &mut Agent,
    ) -> Result<Draft> {
        let repo = workdir.repo();
        let base = workdir.base();
        let browser = agent.browser(repo, brief.tree);
        let named = self.named_files(brief, workdir);
        let mut editor = Editor::new(
            workdir,
            browser,
            self.guard(),
            named,
            brief.checks,
            !failing.is_empty(),
            brief.may_ask().then(|| brief.intent.turn_id()),
        );
        if matches!(brief.problem, Some(Problem::Unproven(_))) {
            editor.allow_no_change();
        }
        let usual_steps = agent.usual_steps();
        let limits = StepLimits {
            replies: brief.target.policy.limits.steps.unwrap_or(usual_steps),
            wasted: WASTED_REPLIES,
            idle: usual_steps / IDLE_SHARE,
            is_spent: &|_, _| false,
        };
        // Each edit is whole, so the tree is worth keeping whatever has failed.
        let ending = agent
            .work(&mut editor, &limits)
            .unwrap_or_else(Ending::CutShort);
        let mut draft = editor.into_draft(ending, brief.intent);
        draft.approach = Some(Approach::Tools);
        draft.invented_tests = invented_tests(repo, base, brief.tree, draft.tree)?;
        Ok(draft)
    }
}

impl Writer for ModelWriter {
    fn name(&self) -> &'static str {
        "the model"
    }

    fn can_add_proof(&self) -> bool {
        // A model that has only continued a function's text has not shown that it can use tools.
        self.is_at_work
    }

    fn needs_model(&self) -> bool {
        true
    }

    fn require_ready(&self, workdir: &Workdir, tree: Oid) -> Result<()> {
        for path in &self.listed {
            self.guard().require_writable(workdir, tree, path)?;
            if let Some(bytes) = workdir.read(tree, path)? {
                // This fails for a file that is no text, which the model could not edit.
                Source::of_file(path, &bytes)?;
            } else {
                let notice = format!("{path} does not exist, so it will be created");
                workdir.events().notice(notice);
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
        // The model may edit a manifest, and so choose what a package manager runs.
        workdir.distrust_manifests();
        self.start.get_or_insert(brief.tree);
        match brief.problem {
            None => self.first_draft(brief, workdir, agent),
            Some(problem) => self.retry(brief, problem, workdir, agent),
        }
    }
}

/// Starts the conversation in a run that was resumed, whose model has not seen the request yet.
fn begin_if_new(
    brief: &Brief,
    failing: &[FailingCheck],
    workdir: &Workdir,
    agent: &mut Agent,
) -> Result<()> {
    if agent.has_begun() {
        return Ok(());
    }
    let asked = Asked {
        request: &brief.intent.request,
        notes: &brief.intent.notes(),
        options: brief.options,
        may_ask: false,
    };
    let browser = agent.browser(workdir.repo(), brief.tree);
    agent.begin(&browser, workdir.base(), brief.intent, &asked, failing)
}

/// Recent subjects of the target's commits, whose style the model's message should follow.
fn subjects(brief: &Brief, repo: &Repo) -> Result<Vec<String>> {
    // More are read than shown, because our own commits of records are left out.
    let latest = repo.subjects(None, brief.target.tip, 4 * SUBJECTS)?;
    let mut shown = Vec::new();
    for subject in latest.iter().filter(|subject| !commit::is_record(subject)) {
        let subject = text::shorten(subject, 100);
        if shown.len() < SUBJECTS && !shown.contains(&subject) {
            shown.push(subject);
        }
    }
    // A repository's first commit shows no style.
    Ok(if shown.len() > 1 { shown } else { Vec::new() })
}
