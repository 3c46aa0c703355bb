//! `model pull`, `model list` and `model bench`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use super::Context;
use super::output::Status;
use super::task::ModelFlag;
use crate::error::{Error, Result};
use crate::model::address::{Address, PROVIDERS};
use crate::model::catalog::{Choice, DEFAULTS, aliases};
use crate::model::speed::Work;
use crate::model::{ModelFile, cached, measure, offered, pull};

#[derive(Subcommand)]
pub enum Model {
    /// Download a model, quantize it if need be, and print the path of its GGUF file
    Pull(Named),
    /// List the aliases, which of them are downloaded, and the models of your local server
    List {
        /// List only this server's models: a provider's name, such as `ollama`, or a URL
        server: Option<String>,
    },
    /// Measure how fast a model reads and writes on this machine
    Bench(Bench),
}

#[derive(Args)]
pub struct Named {
    /// The same as --model
    #[arg(value_name = "MODEL", conflicts_with = "model")]
    name: Option<String>,
    #[command(flatten)]
    flag: ModelFlag,
}

impl Named {
    fn pull(
        self,
        Context {
            machine, folder, ..
        }: &Context,
    ) -> Result<ModelFile> {
        let choice = machine.choose_model(self.name.or(self.flag.model).as_deref(), folder)?;
        let choice = choice
            .ok_or_else(|| Error::input("`none` is no model").hint("git agent model list"))?;
        pull(&choice, &machine.sources, &machine.events)
    }
}

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    model: Named,
    /// Also time reading and writing after this many tokens
    #[arg(long, value_name = "TOKENS", conflicts_with_all = ["prompt", "perplexity"])]
    depth: Option<usize>,
    /// Instead, time the greedy reply to the message in this file
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// Sample this many replies to --prompt, side by side and then one by one
    #[arg(long, value_name = "N", requires = "prompt", value_parser = clap::value_parser!(u8).range(1..))]
    candidates: Option<u8>,
    /// The most tokens in a reply to --prompt
    #[arg(long, value_name = "N", requires = "prompt", default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    /// Instead, compute the perplexity of the text in this file
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    perplexity: Option<PathBuf>,
}

impl Bench {
    fn work(&self, folder: &Path) -> Result<Work> {
        let read = |file: &Path| {
            std::fs::read_to_string(folder.join(file)).map_err(|cause| {
                Error::input(format!("cannot read {}: {cause}", file.display()))
                    .hint("name a UTF-8 text file")
            })
        };
        Ok(match (&self.prompt, &self.perplexity) {
            (Some(file), _) => Work::Reply {
                message: read(file)?,
                tokens: self.tokens.into(),
                candidates: self.candidates.map(Into::into),
            },
            (_, Some(file)) => Work::Perplexity(read(file)?),
            _ => Work::Tokens { depth: self.depth },
        })
    }
}

/// The models of the `named` server, or else of the chosen one if that is on this machine and running.
fn served(
    Context {
        machine, folder, ..
    }: &Context,
    named: Option<&str>,
) -> Result<Vec<String>> {
    let list =
        |address: &Address| offered(address, &machine.sources, &machine.model_settings(folder)?);
    let Some(named) = named else {
        let Ok(Some(Choice::Server(address))) = machine.choose_model(None, folder) else {
            return Ok(Vec::new());
        };
        return Ok(if address.is_loopback() {
            list(&address).unwrap_or_default()
        } else {
            Vec::new()
        });
    };
    let names = PROVIDERS.map(|provider| provider.name).join(", ");
    list(&Address::parse(named)?.ok_or_else(|| {
        Error::input("that is no server").hint(format!("give a URL, or one of {names}"))
    })?)
}

impl Model {
    pub fn run(self, context: &Context) -> Result<Status> {
        let Context {
            machine,
            folder,
            output,
        } = context;
        match self {
            Self::Pull(model) => {
                let file = model.pull(context)?;
                output.result(&file, &format!("{}\n", file.path.display()))?;
            }
            Self::Bench(bench) => {
                let (work, settings) = (bench.work(folder)?, machine.model_settings(folder)?);
                let speed = measure(
                    bench.model.pull(context)?,
                    &work,
                    &settings,
                    &machine.events,
                )?;
                output.result(&speed, &speed.text())?;
            }
            Self::List { server } => {
                let (mut values, mut text) = (Vec::new(), String::new());
                for alias in aliases().filter(|_| server.is_none()) {
                    let (default, downloaded) = (
                        *alias == DEFAULTS[0],
                        cached(alias, &machine.sources).is_some(),
                    );
                    values.push(json!({"alias": alias.name, "repo": alias.repo, "default": default, "downloaded": downloaded}));
                    let marks = [(default, "  (default)"), (downloaded, "  (downloaded)")];
                    let marks: String = marks
                        .into_iter()
                        .filter_map(|(applies, mark)| applies.then_some(mark))
                        .collect();
                    text += &format!(
                        "{:20}{}  {}{marks}\n",
                        alias.name, alias.download, alias.repo
                    );
                }
                for name in served(context, server.as_deref())? {
                    values.push(json!({"alias": name, "repo": "", "default": false, "downloaded": true, "served": true}));
                    text += &format!("{}\n", crate::text::one_line(&name));
                }
                output.result(&values, &text)?;
            }
        }
        Ok(Status::Done)
    }
}
