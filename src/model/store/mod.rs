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
            (
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                path,
            )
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
        &Repository::new(alias.repo, &sources, &Events::silent()),
        alias.file,
    )
    .ok()
}

fn default(sources: &Sources, events: &Events) -> Result<(String, PathBuf)> {
    for (index, alias) in DEFAULTS.iter().enumerate() {
        match download(&Repository::new(alias.repo, sources, events), alias.file) {
            Ok(path) => return Ok((alias.repo.into(), path)),
            Err(Miss::Refused {
                status: status @ (401 | 403 | 404),
                ..
            }) if index + 1 < DEFAULTS.len() => {
                let next = DEFAULTS[index + 1].name;
                events.notice(format!(
                    "the hub refuses {} (HTTP {status}); trying {next}",
                    alias.name
                ));
            }
            Err(Miss::Unreachable(error)) => {
                let here = DEFAULTS
                    .iter()
                    .find_map(|other| Some((other, cached(other, sources)?)));
                let (other, path) = here.ok_or_else(|| error.clone())?;
                events.notice(format!(
                    "{error}; using {}, which is already here",
                    other.name
                ));
                return Ok((other.repo.into(), path));
            }
            Err(miss) => return Err(miss.into()),
        }
    }
    unreachable!("the last alias returns either way")
}

/// Fetches a GGUF file, or the files of a safetensors checkpoint, whose folder it returns.
fn download(repository: &Repository, file: Option<&str>) -> Result<PathBuf, Miss> {
    // The first part leads to the others.
    let get_all = |file: &str| {
        let parts = files::parts_of(file)
            .into_iter()
            .map(|part| repository.get(&part));
        parts
            .collect::<Result<Vec<_>, _>>()
            .map(|mut parts| parts.swap_remove(0))
    };
    if let Some(file) = file.filter(|file| file.ends_with(".gguf")) {
        return get_all(file);
    }
    if let Some(folder) = repository.snapshot() {
        if file.is_none() && checkpoint::is_complete(&folder) {
            return Ok(folder);
        }
        if let Some(here) = files::choose(file_names(&folder), file) {
            return get_all(&here);
        }
    }
    if file.is_none() {
        match download_checkpoint(repository) {
            // A repository of GGUF files may have a config.json too.
            Err(miss @ Miss::Refused { status: 404, .. })
                if files::models(repository.list()?).is_empty() =>
            {
                return Err(miss);
            }
            Err(Miss::Refused { status: 404, .. }) => {}
            result => return result,
        }
    }
    let listed = repository.list()?;
    let Some(chosen) = files::choose(listed.clone(), file) else {
        let has = Some(text::some_of(&files::models(listed))).filter(|has| !has.is_empty());
        let message = format!(
            "there is no {} among its GGUF files: {}",
            file.unwrap_or("Q4_K_M"),
            has.as_deref().unwrap_or("none")
        );
        return Err(Error::input(text::one_line(&message))
            .hint("name one, as owner/name:Q8_0 or owner/name:file.gguf")
            .into());
    };
    get_all(&chosen)
}

fn download_checkpoint(repository: &Repository) -> Result<PathBuf, Miss> {
    let optional = |file: &str| match repository.get(file) {
        Err(Miss::Refused {
            status: 403 | 404, ..
        }) => Ok(None),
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

/// Also those one folder down, where the parts of a split model often are.
fn file_names(folder: &Path) -> Vec<String> {
    let all = file::children(folder).flat_map(|child| file::children(&child).chain([child]));
    all.filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_str()?.into()))
        .collect()
}
