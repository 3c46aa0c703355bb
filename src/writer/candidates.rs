//! A tactic for a small model: where a check fails and one function is to blame, that function is
//! written several times side by side, and the check chooses.

use std::collections::HashSet;

use super::files::Files;
use super::guard::Guard;
use super::{Brief, DroppedCandidates};
use crate::agent::Agent;
use crate::error::{Kind, Result};
use crate::git::Oid;
use crate::record::Approach;
use crate::verify::{self, FailingCheck};
use crate::workdir::Workdir;

/// The longest body that is written whole. A longer one takes minutes, where an edit takes seconds.
const MOST_BODY_BYTES: usize = 2500;

/// No further batch is drawn once this many are written: two minutes on a small processor.
const MOST_TOKENS: usize = 2500;

/// How many candidates are written together, which the engine does in little more than the time of one.
const BATCH: u32 = 4;

/// Has the model bring the documents at `paths` up to date, and returns the tree with those new
/// texts under which the checks of `failing` still pass.
pub fn with_documents(
    brief: &Brief,
    paths: &[String],
    failing: &[FailingCheck],
    guard: Guard,
    workdir: &mut Workdir,
    agent: &mut Agent,
) -> Result<Oid> {
    let mut tree = brief.tree;
    for path in paths {
        let browser = agent.browser(workdir.repo(), tree);
        let Some(old) = unless_refused(browser.source(path))? else {
            continue;
        };
        let change = browser.change_since(workdir.base())?;
        let Some(text) = agent.rewrite_document(path, old.text(), &change, brief.intent)? else {
            continue;
        };
        let files = Files {
            workdir,
            browser,
            guard,
        };
        if let Some(written) = unless_refused(files.replace(path, &text))?
            && verify::mends(workdir, written, brief.intent, failing)?
        {
            tree = written;
        }
    }
    Ok(tree)
}

/// Turns the refusal of a file or its new text into `None`. A failure of git or the disk stays an error.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::Input => Ok(None),
        other => other.map(Some),
    }
}

/// Finds the first candidate under which all of `failing` pass. `tally` counts those before it.
pub fn first_that_passes(
    brief: &Brief,
    failing: &[FailingCheck],
    guard: Guard,
    workdir: &mut Workdir,
    agent: &mut Agent,
    tally: &mut DroppedCandidates,
) -> Result<Option<(Oid, Approach)>> {
    let browser = agent.browser(workdir.repo(), brief.tree);
    let function = agent.one_function(&browser, brief.intent)?;
    let Some(function) = function.filter(|function| function.body_bytes() <= MOST_BODY_BYTES)
    else {
        return Ok(None);
    };
    let most = u32::try_from(brief.target.policy.limits.candidates).unwrap_or(u32::MAX);
    let last_token = agent.cost().tokens_out + MOST_TOKENS;
    let mut seen = HashSet::new();
    for batch in 0.. {
        // The likeliest text is tried alone first, because it is often right.
        let is_sampled = batch > 0;
        let wanted = if is_sampled { BATCH } else { 1 };
        let size = wanted.min(most.saturating_sub(tally.dropped)) as usize;
        if size == 0 || agent.cost().tokens_out > last_token {
            break;
        }
        // A wrong body draws the model into repeating it, and a docstring says enough without it.
        let approach = if batch % 2 == 1 && function.has_docstring() {
            Approach::Afresh
        } else {
            Approach::Body
        };
        agent.note_step(&format!(
            "write {} in {}: {}",
            function.name,
            function.path,
            crate::text::count(size, "candidate")
        ));
        let texts = agent.rewrite(&function, brief.intent, approach, &vec![is_sampled; size])?;
        agent.charge_last_step();
        for text in texts {
            let Ok(text) = text else {
                tally.refused += 1;
                tally.dropped += 1;
                continue;
            };
            let files = Files {
                workdir,
                browser,
                guard,
            };
            let written = unless_refused(files.replace(&function.path, &text))?;
            let is_new = seen.insert(text);
            match written {
                Some(tree) if is_new => {
                    if verify::mends(workdir, tree, brief.intent, failing)? {
                        return Ok(Some((tree, approach)));
                    }
                }
                // A text that cannot be saved is mostly the old function again.
                _ => tally.duplicates += 1,
            }
            tally.dropped += 1;
        }
    }
    Ok(None)
}
