//! Turns a choice of model into a GGUF file on this machine.

mod checkpoint;
mod hub;
pub(super) mod quantize;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use super::catalog::{ALIASES, Alias, Choice};
use super::{ModelFile, Sources, local};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use hub::{Miss, Repository};

/// Downloads and quantizes as far as needed. A model that is already here needs no network.
pub fn pull(choice: &Choice, sources: &Sources, events: &Events) -> Result<ModelFile> {
    let (name, path) = match choice {
        Choice::Default => default(sources, events)?,
        Choice::Hub { repo, file } => {
            let repository = Repository::new(repo, sources, events);
            (repo.clone(), download(&repository, file.as_deref())?)
        }
        Choice::Server(address) => {
            return Err(Error::input(format!(
                "the model at {} is a server's, and has no file here",
                address.host
            ))
            .hint("name an alias, a Hugging Face id, a GGUF file or a model folder"));
        }
        Choice::Path(path) => {
            let path = std::path::absolute(path).context("find the model")?;
            (path.file_name().unwrap_or_default().to_string_lossy().into(), path)
        }
    };
    let path = if path.is_dir() { from_folder(&name, &path, sources, events)? } else { path };
    local::check(&path)?;
    Ok(ModelFile { name, path })
}

/// Where an alias has been downloaded to.
pub fn cached(alias: &Alias, sources: &Sources) -> Option<PathBuf> {
    let sources = Sources { offline: true, ..sources.clone() };
    download(&Repository::new(alias.repo, &sources, &Events::silent()), alias.file).ok()
}

fn default(sources: &Sources, events: &Events) -> Result<(String, PathBuf)> {
    for (index, alias) in ALIASES.iter().enumerate() {
        match download(&Repository::new(alias.repo, sources, events), alias.file) {
            Ok(path) => return Ok((alias.repo.into(), path)),
            Err(Miss::Refused { status: status @ (403 | 404), .. }) if index + 1 < ALIASES.len() => {
                let next = ALIASES[index + 1].name;
                events.notice(format!("the hub refuses {} (HTTP {status}); trying {next}", alias.name));
            }
            Err(Miss::Unreachable(error)) => {
                let here = ALIASES.iter().find_map(|other| Some((other, cached(other, sources)?)));
                let (other, path) = here.ok_or_else(|| error.clone())?;
                events.notice(format!("{error}; using {}, which is already here", other.name));
                return Ok((other.repo.into(), path));
            }
            Err(miss) => return Err(miss.into()),
        }
    }
    unreachable!("the last alias returns either way")
}

/// Fetches a GGUF file, or the files of a safetensors checkpoint, whose folder it returns.
fn download(repository: &Repository, file: Option<&str>) -> Result<PathBuf, Miss> {
    if let Some(file) = file {
        return repository.get(file);
    }
    if let Some(folder) = repository.snapshot() {
        if checkpoint::is_complete(&folder) {
            return Ok(folder);
        }
        if let Some(file) = best_gguf(file_names(&folder)) {
            return Ok(folder.join(file));
        }
    }
    match download_checkpoint(repository) {
        Err(miss @ Miss::Refused { status: 404, .. }) => match best_gguf(repository.list()?) {
            Some(file) => repository.get(&file),
            None => Err(miss),
        },
        result => result,
    }
}

fn download_checkpoint(repository: &Repository) -> Result<PathBuf, Miss> {
    let optional = |file: &str| match repository.get(file) {
        Err(Miss::Refused { status: 403 | 404, .. }) => Ok(None),
        found => found.map(Some),
    };
    let mut folder = repository.get("config.json")?;
    folder.pop();
    checkpoint::Config::read(&folder)?;
    repository.get("tokenizer.json")?;
    repository.get("tokenizer_config.json")?;
    optional("chat_template.jinja")?;
    optional(checkpoint::INDEX)?;
    for shard in checkpoint::shards(&folder)? {
        repository.get(&shard)?;
    }
    Ok(folder)
}

fn from_folder(name: &str, folder: &Path, sources: &Sources, events: &Events) -> Result<PathBuf> {
    match best_gguf(file_names(folder)) {
        Some(file) if !checkpoint::is_complete(folder) => Ok(folder.join(file)),
        _ if folder.join("config.json").exists() => quantize::once(name, folder, sources, events),
        _ => Err(Error::input(format!("{} holds no model", folder.display()))
            .hint("a model folder has one GGUF file, or config.json, tokenizer.json and safetensors")),
    }
}

fn file_names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The Q4_K_M file, or the only GGUF. Split copies (`-00001-of-00002`) cannot be loaded.
fn best_gguf(mut files: Vec<String>) -> Option<String> {
    files.retain(|file| file.ends_with(".gguf") && !file.contains("-of-0"));
    files.sort();
    let preferred = files.iter().find(|file| file.to_lowercase().ends_with("q4_k_m.gguf"));
    preferred.or(files.first().filter(|_| files.len() == 1)).cloned()
}
