//! `serve`.

use std::path::PathBuf;

use clap::Args;

use super::CommandContext;
use super::output::ExitStatus;
use super::task::ModelFlag;
use crate::error::{Context as _, Result};
use crate::web::{self, Settings};

/// The arguments of `serve`.
#[derive(Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 7433)]
    port: u16,
    #[command(flatten)]
    model: ModelFlag,
    /// The SSH key that signs reviews; by default git's own signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl ServeArgs {
    /// Prints the page's address, and serves until it is interrupted.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        let output = &context.output;
        let settings = Settings {
            machine: context.machine.clone(),
            port: self.port,
            model: self.model.model,
            key: self.key.map(|key| context.folder.join(key)),
            folder: context.folder.clone(),
        };
        web::serve(settings, |address| {
            if output.json {
                // It takes one line, so that a caller can read it while the server goes on.
                let json = serde_json::to_string(address).context("write JSON")?;
                return output.write(&format!("{json}\n"));
            }
            // A fragment is sent to no server, and lands in no log.
            let link = format!("{}/#token={}", address.url, address.token);
            output.write(&format!("Open {link}\nCtrl-C ends the server\n"))
        })?;
        Ok(ExitStatus::Done)
    }
}
