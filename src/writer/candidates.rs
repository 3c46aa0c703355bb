//! A tactic for a small model: where a check fails and one function is to blame, that function is
//! written several times side by side, and the check chooses.

use std::collections::HashSet;

use super::files::Files;
use super::guard::Guard;
use super::{Brief, Tally};
use crate::agent::Agent;
use crate::error::{Kind, Result};
use crate::git::Oid;
use crate::record::Approach;
use crate::verify::{self, FailingCheck};
use crate::workdir::Workdir;

/// A longer body takes minutes to write, where an edit takes seconds.
const MOST_BODY_BYTES: usize = 2500;

/// No further batch is drawn once this many are written: two minutes on a small processor.
const MOST_TOKENS: usize = 2500;

/// The engine writes this many in little more than the time of one.
const BATCH: u32 = 4;

/// `brief.tree` with as many of the documents at `paths` brought up to date as the model manages
/// while `failing` stays mended.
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

/// `None` where a file or its new text is refused. A failure of git or the disk stays an error.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == Kind::Input => Ok(None),
        other => other.map(Some),
    }
}

/// The first candidate that mends all of `failing`.
pub fn first_that_passes(
    brief: &Brief,
    failing: &[FailingCheck],
    guard: Guard,
    workdir: &mut Workdir,
    agent: &mut Agent,
    tally: &mut Tally,
) -> Result<Option<(Oid, Approach)>> {
    let browser = agent.browser(workdir.repo(), brief.tree);
    let function = agent.one_function(&browser, brief.intent)?;
    let Some(function) = function.filter(|function| function.body_bytes() <= MOST_BODY_BYTES)
    else {
        return Ok(None);
    };
    let (most, mut seen) = (
        u32::try_from(brief.target.policy.limits.candidates).unwrap_or(u32::MAX),
        HashSet::new(),
    );
    let last_token = agent.cost().tokens_out + MOST_TOKENS;
    for batch in 0.. {
        let size = if batch == 0 { 1 } else { BATCH }.min(most.saturating_sub(tally.dropped));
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
            crate::text::count(size as usize, "candidate")
        ));
        let texts = agent.rewrite(
            &function,
            brief.intent,
            approach,
            &vec![batch > 0; size as usize],
        )?;
        agent.charge_last_step();
        for text in texts {
            let files = Files {
                workdir,
                browser,
                guard,
            };
            match text.as_ref().map(|text| {
                (
                    seen.insert(text.clone()),
                    files.replace(&function.path, text),
                )
            }) {
                Ok((true, Ok(tree))) if verify::mends(workdir, tree, brief.intent, failing)? => {
                    return Ok(Some((tree, approach)));
                }
                Ok((_, Err(error))) if error.kind != Kind::Input => return Err(error),
                Ok((true, Ok(_))) => {}
                Ok(_) => tally.duplicates += 1,
                Err(_) => tally.refused += 1,
            }
            tally.dropped += 1;
        }
    }
    Ok(None)
}
