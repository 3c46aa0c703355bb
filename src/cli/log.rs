//! The diagnostic log: what ran and why. It is off unless `-v` or `GIT_AGENT_LOG` asks for it.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::environment;
use crate::error::{Error, Result};
use crate::{secrets, text};

const VARIABLE: &str = "GIT_AGENT_LOG";

/// Starts the log on standard error, if it is asked for.
pub fn start(is_verbose: bool) -> Result<()> {
    let targets = match environment::text(VARIABLE) {
        Some(wanted) => parse(&wanted)?,
        None if is_verbose => Targets::new().with_target("git_agent", Level::DEBUG),
        None => return Ok(()),
    };
    tracing_subscriber::fmt()
        .with_max_level(Level::TRACE)
        .with_timer(Uptime::default())
        .with_level(false)
        .with_writer(|| ScrubbedStderr)
        .finish()
        .with(targets)
        .init();
    Ok(())
}

/// Reads a level, such as `debug`, or levels for some modules, such as `git_agent::verify=debug`.
fn parse(wanted: &str) -> Result<Targets> {
    // Any other word would be taken for a module's name, and nothing would be logged.
    if let Ok(targets) = wanted.parse::<Targets>()
        && targets
            .iter()
            .all(|(module, _)| module.starts_with("git_agent"))
    {
        return Ok(targets);
    }
    let wanted = text::shorten(wanted, 80);
    Err(
        Error::input(format!("{VARIABLE} is `{wanted}`, which is no level"))
            .hint("set it to `debug`, or to one module's level, as in `git_agent::verify=debug`"),
    )
}

/// Standard error without secrets. The subscriber hands it each event whole.
struct ScrubbedStderr;

impl Write for ScrubbedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = text::printable(&secrets::scrub(&text::decode(event)));
        writeln!(io::stderr(), "{}", line.trim_end())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
