//! `serve`.

use std::path::PathBuf;

use clap::Args;

use super::Context;
use super::output::Status;
use super::task::ModelFlag;
use crate::error::{Context as _, Result};
use crate::web::{self, Settings};

#[derive(Args)]
pub struct Serve {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 7433)]
    port: u16,
    #[command(flatten)]
    model: ModelFlag,
    /// The SSH key that signs reviews; by default git's own signing key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<Status> {
        let (folder, output) = (context.folder.clone(), &context.output);
        let key = self.key.map(|key| folder.join(key));
        let settings = Settings {
            machine: context.machine.clone(),
            port: self.port,
            model: self.model.model,
            key,
            folder,
        };
        web::serve(settings, |address| {
            output.write(&match output.json {
                true => serde_json::to_string(address).context("write JSON")? + "\n",
                // A fragment is sent to no server, and lands in no log.
                false => format!(
                    "Open {}/#token={}\nCtrl-C ends the server\n",
                    address.url, address.token
                ),
            })
        })?;
        Ok(Status::Done)
    }
}
