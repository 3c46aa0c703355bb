//! `model pull` and `model list`.

use clap::Subcommand;
use serde_json::json;

use super::Context;
use super::output::Status;
use super::task::ModelFlag;
use crate::error::{Error, Result};
use crate::model::catalog::ALIASES;
use crate::model::{cached, pull};

#[derive(Subcommand)]
pub enum Model {
    /// Download a model, quantize it if need be, and print the path of its GGUF file
    Pull {
        /// The same as --model
        #[arg(value_name = "MODEL", conflicts_with = "model")]
        name: Option<String>,
        #[command(flatten)]
        flag: ModelFlag,
    },
    /// List the aliases, and which of them are downloaded
    List,
}

impl Model {
    pub fn run(self, context: &Context) -> Result<Status> {
        let Context { machine, folder, output } = context;
        match self {
            Self::Pull { name, flag } => {
                let choice = machine.choose_model(name.or(flag.model).as_deref(), folder)?;
                let choice = choice
                    .ok_or_else(|| Error::input("`none` is no model to pull").hint("git agent model list"))?;
                let file = pull(&choice, &machine.sources, &machine.events)?;
                output.result(&file, &format!("{}\n", file.path.display()))?;
            }
            Self::List => {
                let (mut values, mut text) = (Vec::new(), String::new());
                for alias in &ALIASES {
                    let (default, downloaded) =
                        (*alias == ALIASES[0], cached(alias, &machine.sources).is_some());
                    values.push(json!({"alias": alias.name, "repo": alias.repo, "default": default, "downloaded": downloaded}));
                    let marks = [(default, "  (default)"), (downloaded, "  (downloaded)")];
                    let marks: String =
                        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
                    text += &format!("{:20}{}  {}{marks}\n", alias.name, alias.download, alias.repo);
                }
                output.result(&values, &text)?;
            }
        }
        Ok(Status::Done)
    }
}
