//! Turns a choice of model into a GGUF file on this machine.

pub(super) mod checkpoint;
pub(super) mod files;
mod hub;
pub(super) mod quantize;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use super::catalog::{Alias, Choice, DEFAULTS};
use super::{ModelFile, Sources, local};
use crate::error::{Context, Error, Result};
use crate::event::Events;
use crate::{file, text};
use hub::{HubError, HubRepository};

/// Downloads and quantizes as far as needed. A model that is already here needs no network.
pub fn pull(choice: &Choice, sources: &Sources, events: &Events) -> Result<ModelFile> {
    let (name, path) = match choice {
        Choice::Default => {
            let position = first_served(&DEFAULTS, sources, events)?;
            return pull(&Choice::from(&DEFAULTS[position]), sources, events);
        }
        Choice::Hub { repo, file } => {
            let repository = HubRepository::new(repo, sources, events);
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
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (name.into_owned(), path)
        }
    };
    let path = if path.is_dir() {
        from_folder(&name, &path, sources, events)?
    } else {
        path
    };
    local::check(&path)?;
    Ok(ModelFile { name, path })
}

/// Where an alias has been downloaded to.
pub fn cached(alias: &Alias, sources: &Sources) -> Option<PathBuf> {
    let sources = Sources {
        offline: true,
        ..sources.clone()
    };
    download(
        &HubRepository::new(alias.repo, &sources, &Events::silent()),
        alias.file,
    )
    .ok()
}

/// Fetches the first of `aliases` that the hub serves, and returns its position. Without a network,
/// any of them that is already here will do.
pub fn first_served(aliases: &[Alias], sources: &Sources, events: &Events) -> Result<usize> {
    for (index, alias) in aliases.iter().enumerate() {
        match download(&HubRepository::new(alias.repo, sources, events), alias.file) {
            Ok(_) => return Ok(index),
            Err(HubError::Refused {
                status: status @ (401 | 403 | 404),
                ..
            }) if index + 1 < aliases.len() => {
                let next = aliases[index + 1].name;
                events.notice(format!(
                    "the hub refuses {} (HTTP {status}); trying {next}",
                    alias.name
                ));
            }
            Err(HubError::NoSuchFile(error)) if index + 1 < aliases.len() => {
                let next = aliases[index + 1].name;
                events.notice(format!("{}: {error}; trying {next}", alias.name));
            }
            Err(HubError::Unreachable(error)) => {
                let here = aliases
                    .iter()
                    .position(|other| cached(other, sources).is_some())
                    .ok_or_else(|| error.clone())?;
                events.notice(format!(
                    "{error}; using {}, which is already here",
                    aliases[here].name
                ));
                return Ok(here);
            }
            Err(error) => return Err(error.into()),
        }
    }
    unreachable!("the last alias returns either way")
}

/// Fetches a GGUF file, or the files of a safetensors checkpoint, whose folder it returns.
fn download(repository: &HubRepository, file: Option<&str>) -> Result<PathBuf, HubError> {
    if let Some(file) = file
        && file.ends_with(".gguf")
    {
        return download_parts(repository, file);
    }
    // What is already here is used without asking the hub.
    if let Some(folder) = repository.snapshot() {
        if file.is_none() && checkpoint::is_complete(&folder) {
            return Ok(folder);
        }
        if let Some(here) = files::choose(file_names(&folder), file) {
            return download_parts(repository, &here);
        }
    }
    if file.is_none() {
        match download_checkpoint(repository) {
            // A repository of GGUF files lacks a checkpoint's files, though it may have a
            // config.json.
            Err(missing @ HubError::Refused { status: 404, .. }) => {
                if files::models(repository.list()?).is_empty() {
                    return Err(missing);
                }
            }
            result => return result,
        }
    }
    let listed = repository.list()?;
    let Some(chosen) = files::choose(listed.clone(), file) else {
        let models = files::models(listed);
        let available = if models.is_empty() {
            "none".into()
        } else {
            text::some_of(&models)
        };
        let wanted = file.unwrap_or("Q4_K_M");
        let message = format!("there is no {wanted} among its GGUF files: {available}");
        let error = Error::input(text::one_line(&message))
            .hint("name one, as owner/name:Q8_0 or owner/name:file.gguf");
        return Err(HubError::NoSuchFile(error));
    };
    download_parts(repository, &chosen)
}

/// Fetches all parts of a GGUF model, and returns the first, which leads to the others.
fn download_parts(repository: &HubRepository, file: &str) -> Result<PathBuf, HubError> {
    let mut paths = Vec::new();
    for part in files::parts_of(file) {
        paths.push(repository.get(&part)?);
    }
    Ok(paths.swap_remove(0))
}

/// Fetches the files of a safetensors checkpoint, and returns their folder.
fn download_checkpoint(repository: &HubRepository) -> Result<PathBuf, HubError> {
    let mut folder = repository.get("config.json")?;
    folder.pop();
    // A model that cannot be converted is refused before its weights are fetched.
    checkpoint::CheckpointConfig::read(&folder)?;
    repository.get("tokenizer.json")?;
    repository.get("tokenizer_config.json")?;
    for optional in ["chat_template.jinja", checkpoint::INDEX] {
        match repository.get(optional) {
            Ok(_)
            | Err(HubError::Refused {
                status: 403 | 404, ..
            }) => {}
            Err(error) => return Err(error),
        }
    }
    for shard in checkpoint::shards(&folder)? {
        repository.get(&shard)?;
    }
    Ok(folder)
}

/// The GGUF file for a model's folder: its checkpoint, quantized, or else the one that it holds.
fn from_folder(name: &str, folder: &Path, sources: &Sources, events: &Events) -> Result<PathBuf> {
    match files::choose(file_names(folder), None) {
        Some(file) if !checkpoint::is_complete(folder) => Ok(folder.join(file)),
        _ if folder.join("config.json").exists() => quantize::once(name, folder, sources, events),
        _ => Err(
            Error::input(format!("{} holds no model", folder.display())).hint(
                "a model folder has one GGUF file, or config.json, tokenizer.json and safetensors",
            ),
        ),
    }
}

/// The files in `folder`, and those one folder down, where the parts of a split model often are.
fn file_names(folder: &Path) -> Vec<String> {
    let all = file::children(folder).flat_map(|child| file::children(&child).chain([child]));
    all.filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_str()?.into()))
        .collect()
}
