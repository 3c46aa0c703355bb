//! `model pull`, `model list` and `model bench`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::json;

use super::CommandContext;
use super::output::ExitStatus;
use super::task::ModelFlag;
use crate::error::{Error, Result};
use crate::model::address::{Address, PROVIDERS};
use crate::model::catalog::{Choice, DEFAULTS, aliases};
use crate::model::speed::Work;
use crate::model::{ModelFile, cached, fetch, measure, offered};

/// The subcommands of `model`.
#[derive(Subcommand)]
pub enum ModelCommand {
    /// Download a model, quantize it if need be, and print the path of its GGUF file
    Pull(ModelName),
    /// List the aliases, which of them are downloaded, and the models of your local server
    List {
        /// List only this server's models: a provider's name, such as `ollama`, or a URL
        server: Option<String>,
    },
    /// Measure how fast a model reads and writes on this machine
    Bench(BenchArgs),
}

/// A model, named by an argument or by `--model`.
#[derive(Args)]
pub struct ModelName {
    /// The same as --model
    #[arg(value_name = "MODEL", conflicts_with = "model")]
    name: Option<String>,
    #[command(flatten)]
    flag: ModelFlag,
}

impl ModelName {
    /// Finds the model's file, and downloads it if need be.
    fn pull(self, context: &CommandContext) -> Result<ModelFile> {
        let machine = &context.machine;
        let name = self.name.or(self.flag.model);
        let Some(choice) = machine.choose_model(name.as_deref(), &context.folder)? else {
            return Err(Error::input("`none` is no model").hint("git agent model list"));
        };
        let settings = machine.model_settings(&context.folder)?;
        fetch(&choice, &machine.sources, &settings, &machine.events)
    }
}

/// The arguments of `model bench`.
#[derive(Args)]
pub struct BenchArgs {
    #[command(flatten)]
    model: ModelName,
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

impl BenchArgs {
    /// Measures the model, and shows the figures.
    fn run(self, context: &CommandContext) -> Result<()> {
        let machine = &context.machine;
        // Bad input is found before gigabytes are downloaded.
        let work = self.work(&context.folder)?;
        let settings = machine.model_settings(&context.folder)?;
        let file = self.model.pull(context)?;
        let speed = measure(file, &work, &settings, &machine.events)?;
        context.output.result(&speed, &speed.text())
    }

    /// Says what the options ask to have measured.
    fn work(&self, folder: &Path) -> Result<Work> {
        if let Some(file) = &self.prompt {
            return Ok(Work::Reply {
                message: read_text(folder, file)?,
                tokens: self.tokens.into(),
                candidates: self.candidates.map(Into::into),
            });
        }
        match &self.perplexity {
            Some(file) => Ok(Work::Perplexity(read_text(folder, file)?)),
            None => Ok(Work::Tokens { depth: self.depth }),
        }
    }
}

/// Reads a file that an option names.
fn read_text(folder: &Path, file: &Path) -> Result<String> {
    std::fs::read_to_string(folder.join(file)).map_err(|cause| {
        Error::input(format!("cannot read {}: {cause}", file.display()))
            .hint("name a UTF-8 text file")
    })
}

/// Shows the aliases and the local server's models, or else only the models of `server`.
fn list(context: &CommandContext, server: Option<&str>) -> Result<()> {
    let mut values = Vec::new();
    let mut text = String::new();
    if server.is_none() {
        for alias in aliases() {
            let is_default = *alias == DEFAULTS[0];
            let is_downloaded = cached(alias, &context.machine.sources).is_some();
            values.push(json!({
                "alias": alias.name,
                "repo": alias.repo,
                "default": is_default,
                "downloaded": is_downloaded,
            }));
            text += &format!("{:20}{}  {}", alias.name, alias.download, alias.repo);
            if is_default {
                text += "  (default)";
            }
            if is_downloaded {
                text += "  (downloaded)";
            }
            text += "\n";
        }
    }
    let served = match server {
        Some(server) => models_at(context, &parse_server(server)?)?,
        None => models_of_local_server(context),
    };
    for name in served {
        values.push(json!({
            "alias": name,
            "repo": "",
            "default": false,
            "downloaded": true,
            "served": true,
        }));
        text += &format!("{}\n", crate::text::one_line(&name));
    }
    context.output.result(&values, &text)
}

/// Reads a provider's name or a URL.
fn parse_server(server: &str) -> Result<Address> {
    Address::parse(server)?.ok_or_else(|| {
        let names = PROVIDERS.map(|provider| provider.name).join(", ");
        Error::input("that is no server").hint(format!("give a URL, or one of {names}"))
    })
}

/// Asks a server which models it has.
fn models_at(context: &CommandContext, address: &Address) -> Result<Vec<String>> {
    let settings = context.machine.model_settings(&context.folder)?;
    offered(address, &context.machine.sources, &settings)
}

/// Lists the models of the configured server, if that is on this machine and running.
fn models_of_local_server(context: &CommandContext) -> Vec<String> {
    match context.machine.choose_model(None, &context.folder) {
        // Another machine is called only when the user names it.
        Ok(Some(Choice::Server(address))) if address.is_loopback() => {
            models_at(context, &address).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

impl ModelCommand {
    /// Carries out the subcommand.
    pub fn run(self, context: &CommandContext) -> Result<ExitStatus> {
        match self {
            Self::Pull(model) => {
                let file = model.pull(context)?;
                let text = format!("{}\n", file.path.display());
                context.output.result(&file, &text)?;
            }
            Self::Bench(bench) => bench.run(context)?,
            Self::List { server } => list(context, server.as_deref())?,
        }
        Ok(ExitStatus::Done)
    }
}
