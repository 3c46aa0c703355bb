//! Decides whether a command may download its model, which takes gigabytes.

use crate::ledger::Options;
use crate::model::catalog::Choice;
use crate::model::{self, Sources};
use crate::workspace::Workspace;
use crate::writer;

/// What a command wants a model for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The model writes the code, so the command cannot do without it.
    Writing,
    /// The model only reads a request or reviews a change.
    Reading,
}

impl Purpose {
    /// The model's part in a turn that is run with these options.
    pub fn in_turn(options: &Options) -> Self {
        if writer::choose(options).needs_model() {
            Self::Writing
        } else {
            Self::Reading
        }
    }
}

/// The model to load in place of `choice`. One that is not on this machine yet is loaded only if it
/// has to write or `--model` names it. Otherwise the user is told, and there is none.
pub fn model_to_load(
    workspace: &Workspace,
    choice: Option<Choice>,
    options: &Options,
    purpose: Purpose,
) -> Option<Choice> {
    let choice = choice?;
    #[cfg(test)]
    if workspace.machine.scripted.is_some() {
        return Some(choice);
    }
    if purpose == Purpose::Writing || options.model.is_some() {
        return Some(choice);
    }
    let present = without_download(workspace, choice);
    if present.is_none() {
        workspace.events().notice(
            "the model is not downloaded, so none reads the request or reviews the change; \
             `git agent model pull` fetches it",
        );
    }
    present
}

/// Whether `choice` runs in this process, from a file that is here already.
pub fn is_at_hand(workspace: &Workspace, choice: &Choice) -> bool {
    !matches!(choice, Choice::Server(_)) && without_download(workspace, choice.clone()).is_some()
}

/// `choice`, or the default's stand-in, if loading it downloads nothing.
fn without_download(workspace: &Workspace, choice: Choice) -> Option<Choice> {
    let sources = &workspace.machine.sources;
    match choice {
        Choice::Server(_) | Choice::Path(_) => Some(choice),
        Choice::Hub { .. } => {
            let offline = Sources {
                offline: true,
                ..sources.clone()
            };
            model::pull(&choice, &offline, workspace.events()).ok()?;
            Some(choice)
        }
        Choice::Default => {
            // A wrong setting is reported when the model is loaded.
            let settings = workspace.machine.model_settings(&workspace.folder);
            model::downloaded_default(sources, &settings.unwrap_or_default(), workspace.events())
        }
    }
}
