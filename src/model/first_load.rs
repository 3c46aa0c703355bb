//! Has a local model prove itself when its file is first loaded, and finds a default that does.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::catalog::{Choice, DEFAULTS};
use super::local::{self, Local};
use super::settings::Settings;
use super::{Model, ModelFile, Sources, store, trial};
use crate::error::{Error, Kind, Result};
use crate::event::Events;
use crate::file;

/// A context that the user has set below this cannot hold the trial.
const LEAST_CONTEXT: usize = 1024;

/// How a model's trial went.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Passed,
    /// With what the model did wrong.
    Failed(String),
}

/// The place where the verdict on one model's file is remembered.
struct VerdictFile(PathBuf);

impl VerdictFile {
    fn of(model: &ModelFile, sources: &Sources, settings: &Settings) -> Self {
        // The fault may be the device's, so another device gets a trial of its own.
        let key = (local::identity(&model.path), settings.device);
        Self(sources.quantized.join("trials").join(file::name_for(key)))
    }

    fn read(&self) -> Option<Verdict> {
        serde_json::from_slice(&file::read(&self.0).ok()?).ok()
    }

    /// Where the folder is read-only, the model is just tried again next time.
    fn write(&self, verdict: &Verdict) {
        if let Ok(bytes) = serde_json::to_vec(verdict) {
            let _ = file::replace(&self.0, &bytes);
        }
    }

    /// Fails if the model is known to have failed.
    fn require_no_failure(&self, model: &ModelFile) -> Result<()> {
        match self.read() {
            Some(Verdict::Failed(fault)) => Err(failed(&model.name, &fault)),
            Some(Verdict::Passed) | None => Ok(()),
        }
    }
}

fn failed(name: &str, fault: &str) -> Error {
    Error::failure(format!("{name} failed its trial: {fault}"))
        .hint("choose a model with --model; one that you name is used whatever its trial shows")
}

/// Fetches and loads a local model. A default that fails gives way to the next alias, and a model
/// that the user named is used all the same.
pub fn open(
    choice: &Choice,
    sources: &Sources,
    settings: &Settings,
    events: &Events,
) -> Result<Local> {
    let mut model = open_tried(choice, sources, settings, events)?;
    model.use_disk(&sources.prompt_cache, settings.prompt_cache_bytes());
    Ok(model)
}

/// [`open`], with nothing of the trial left for the disk.
fn open_tried(
    choice: &Choice,
    sources: &Sources,
    settings: &Settings,
    events: &Events,
) -> Result<Local> {
    // No other model would help with a device that does not work.
    let device = local::choose_device(settings.device, events)?;
    if *choice == Choice::Default {
        return first_default(sources, events, |file| {
            let remembered = VerdictFile::of(&file, sources, settings);
            remembered.require_no_failure(&file)?;
            let mut model = Local::open_on(device.clone(), file, settings, events)?;
            match verdict(&mut model, &remembered, events)? {
                Some(Verdict::Failed(fault)) => Err(failed(model.name(), &fault)),
                Some(Verdict::Passed) | None => Ok(model),
            }
        });
    }
    let file = store::pull(choice, sources, events)?;
    let remembered = VerdictFile::of(&file, sources, settings);
    let mut model = Local::open_on(device, file, settings, events)?;
    if let Some(Verdict::Failed(fault)) = verdict(&mut model, &remembered, events)? {
        let failure = failed(model.name(), &fault);
        events.notice(format!("{failure}; using it all the same"));
    }
    Ok(model)
}

/// Fetches the file that [`open`] would load, as far as that is known without loading any.
pub fn fetch(
    choice: &Choice,
    sources: &Sources,
    settings: &Settings,
    events: &Events,
) -> Result<ModelFile> {
    if *choice != Choice::Default {
        return store::pull(choice, sources, events);
    }
    first_default(sources, events, |file| {
        VerdictFile::of(&file, sources, settings).require_no_failure(&file)?;
        Ok(file)
    })
}

/// A choice that loads the default, or a stand-in for it, and downloads nothing.
pub fn downloaded_default(
    sources: &Sources,
    settings: &Settings,
    events: &Events,
) -> Option<Choice> {
    for alias in &DEFAULTS {
        if store::cached(alias, sources).is_none() {
            continue;
        }
        let named = Choice::from(alias);
        // A file that cannot be used is reported when it is loaded.
        let Ok(file) = store::pull(&named, sources, events) else {
            return Some(named);
        };
        match VerdictFile::of(&file, sources, settings).read() {
            Some(Verdict::Failed(_)) => {}
            Some(Verdict::Passed) if *alias == DEFAULTS[0] => return Some(Choice::Default),
            // Loading the default would fetch an earlier alias, or a later one after a failure.
            Some(Verdict::Passed) | None => return Some(named),
        }
    }
    None
}

/// Fetches the default and its stand-ins in turn, until `accept` takes one.
fn first_default<T>(
    sources: &Sources,
    events: &Events,
    accept: impl Fn(ModelFile) -> Result<T>,
) -> Result<T> {
    let mut untried = &DEFAULTS[..];
    loop {
        let position = store::first_served(untried, sources, events)?;
        let file = store::pull(&Choice::from(&untried[position]), sources, events)?;
        untried = &untried[position + 1..];
        match (accept(file), untried.first()) {
            (Err(error), Some(next)) if error.kind == Kind::Failure => {
                events.notice(format!("{error}; trying {}", next.name));
            }
            (result, _) => return result,
        }
    }
}

/// The remembered verdict, or else that of a trial now. `None` if the model cannot be tried.
fn verdict(
    model: &mut Local,
    remembered: &VerdictFile,
    events: &Events,
) -> Result<Option<Verdict>> {
    if let Some(verdict) = remembered.read() {
        return Ok(Some(verdict));
    }
    // Weights that have never loaded may be damaged, and then another alias is wanted now.
    model.wait_for_weights(events)?;
    if model.context() < LEAST_CONTEXT {
        return Ok(None);
    }
    events.step(format!("Trying {} (once)", model.name()));
    let fault = trial::fault(model);
    model.forget_conversations();
    let verdict = match fault {
        Ok(None) => Verdict::Passed,
        Ok(Some(fault)) => Verdict::Failed(fault),
        // An error, such as a lack of memory, may not come again, and so is not remembered.
        Err(error) if error.kind == Kind::Failure => {
            return Ok(Some(Verdict::Failed(error.message)));
        }
        Err(error) => return Err(error),
    };
    remembered.write(&verdict);
    Ok(Some(verdict))
}
