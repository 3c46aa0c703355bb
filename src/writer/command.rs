//! The user's `--with` command. It goes on from its own last attempt, as another agent would expect.

use std::time::Duration;

use serde::Serialize;

use super::{Brief, Draft, Ending, Problem, Writer, weakened, wish};
use crate::agent::Agent;
use crate::checks::{self, Exit};
use crate::error::{Error, Result};
use crate::record::Intent;
use crate::verify::{Captured, FailingCheck, Verifier};
use crate::{text, yaml};

pub struct Command(pub String);

#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    intent: &'a Intent,
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<String>,
}

impl Writer for Command {
    fn name(&self) -> &'static str {
        "a command"
    }

    fn write(&mut self, brief: &Brief, verifier: &mut Verifier, _: Option<&mut Agent>) -> Result<Draft> {
        let feedback = brief.problem.and_then(|problem| match problem {
            Problem::Checks(all) => {
                Some(FailingCheck::worst(all)?.describe(brief.intent, checks::useful_lines))
            }
            Problem::Weakened(results) => Some(weakened(results)),
            Problem::Review(review) => Some(wish(review)),
        });
        let input = yaml::write(&Input { intent: brief.intent, feedback })?;
        let Captured { finished, tree, dropped } = verifier.capture(brief.tree, |verifier, folder| {
            verifier.events().step(format!("Running {}", text::shorten(&self.0, 100)));
            verifier.shell_at("").run_own(&self.0, folder, &input, Duration::MAX, verifier.events())
        })?;
        if !dropped.is_empty() {
            let dropped = text::some_of(&dropped);
            verifier
                .events()
                .notice(format!("git ignores these, so they are neither committed nor checked: {dropped}"));
        }
        let failed = |how: String| Ending::Failed(Error::failure(format!("the --with command {how}")));
        let ending = match finished.map(|finished| finished.exit) {
            Ok(Exit::Status(0)) => Ending::Done,
            Ok(Exit::Status(status)) => failed(format!("exited with status {status}")),
            Ok(Exit::TimedOut) => failed("ran out of time".into()),
            Err(error) => Ending::Failed(error),
        };
        Ok(Draft::new(tree, ending))
    }
}
