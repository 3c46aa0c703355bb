//! Finds out which model is meant, and what its server says about it.

use std::time::Duration;

use serde_json::{Value, json};

use super::Server;
use super::client::Client;
use super::learnt::Learnt;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::model::Sources;
use crate::model::address::{Address, Protocol};
use crate::model::settings::Settings;
use crate::text;

/// For a server that does not state its context.
pub(super) const ASSUMED_CONTEXT: usize = 4096;
const ASSUMED_HOSTED_CONTEXT: usize = 128_000;
/// Ollama's own default is too small for a task, and a model's largest may not fit in memory.
const OLLAMA_CONTEXT: usize = 16_384;
const TIMEOUT: Duration = Duration::from_secs(600);

fn open(address: &Address, sources: &Sources, settings: &Settings) -> Result<(Address, Client)> {
    let address = address.relocated(|name| sources.server_variables.get(name).cloned())?;
    Client::new(&address, sources, settings.timeout.unwrap_or(TIMEOUT))
        .map(|client| (address, client))
}

fn listing(client: &Client, address: &Address) -> Result<Result<Vec<Value>>> {
    let page = client.ask(&format!("{}/models", address.base), None)?;
    Ok(page.map(|page| page["data"].as_array().cloned().unwrap_or_default()))
}

fn ids(listed: &[Value]) -> Vec<&str> {
    listed
        .iter()
        .filter_map(|model| model["id"].as_str())
        .collect()
}

/// The `--model` value of each model that a server offers.
pub fn offered(address: &Address, sources: &Sources, settings: &Settings) -> Result<Vec<String>> {
    let (address, client) = open(address, sources, settings)?;
    Ok(ids(&listing(&client, &address)??)
        .into_iter()
        .map(|id| address.naming(id))
        .collect())
}

fn only_model(address: &Address, listed: &[Value]) -> Result<String> {
    let problem = match ids(listed)[..] {
        [only] => return Ok(only.into()),
        [] => "lists no model".into(),
        ref ids => format!(
            "has several models: {}",
            text::one_line(&text::some_of(ids))
        ),
    };
    Err(
        Error::input(format!("{} {problem}", address.host)).hint(format!(
            "name one: --model {}",
            text::shell_word(&address.naming("MODEL"))
        )),
    )
}

fn size(places: &[&Value]) -> Option<usize> {
    places
        .iter()
        .find_map(|place| place.as_u64().filter(|&size| size > 0))
        .map(|size| size as usize)
}

impl Server {
    pub fn connect(
        address: &Address,
        sources: &Sources,
        settings: &Settings,
        events: &Events,
    ) -> Result<Self> {
        let (address, client) = open(address, sources, settings)?;
        events.step(format!("Connecting to {}", address.host));
        let (model, listed) = match (&address.model, listing(&client, &address)?) {
            (Some(named), listed) => (named.clone(), listed.unwrap_or_default()),
            (None, listed) => {
                listed.and_then(|listed| Ok((only_model(&address, &listed)?, listed)))?
            }
        };
        // llama-server calls a model by its file's path.
        let is_path = model.starts_with(['/', '.', '~']) || model.ends_with(".gguf");
        let short = model
            .rsplit(['/', '\\'])
            .next()
            .filter(|_| is_path)
            .unwrap_or(&model);
        let mut server = Self {
            name: format!("{} at {}", text::shorten(short, 100), address.host),
            remote_host: (!address.is_loopback()).then(|| address.host.clone()),
            protocol: address
                .provider
                .map_or(Protocol::Chat, |provider| provider.protocol),
            learnt: Learnt::default(),
            context: 0,
            most_reply: usize::MAX,
            takes_template_options: false,
            client,
            address,
            model,
        };
        server.learnt.thinks = server.address.is_hosted();
        let stated = server.examine(&listed)?;
        let host = &server.address.host;
        server.context = settings.context.or(stated).unwrap_or_else(|| {
            if server.address.is_hosted() {
                return ASSUMED_HOSTED_CONTEXT;
            }
            events.notice(format!(
                "{host} does not state its context, so {ASSUMED_CONTEXT} tokens are assumed; `git config agent.context N` sets it"
            ));
            ASSUMED_CONTEXT
        });
        if let Some(host) = &server.remote_host {
            let is_clear =
                server.address.base.starts_with("http:") && !server.address.is_loopback();
            let clear = if is_clear { ", without encryption" } else { "" };
            events.notice(format!("code will leave this machine for {host}{clear}"));
        }
        Ok(server)
    }

    /// A page beside the usual ones. Null if there is none.
    fn page(&self, path: &str, question: Option<&Value>) -> Value {
        let root = self
            .address
            .base
            .trim_end_matches("/openai")
            .trim_end_matches("/v1");
        self.client
            .ask(&format!("{root}{path}"), question)
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    }

    /// Returns the context, where the server states it.
    fn examine(&mut self, listed: &[Value]) -> Result<Option<usize>> {
        let entry = listed
            .iter()
            .find(|entry| entry["id"] == self.model)
            .unwrap_or(&Value::Null);
        self.takes_template_options = ["vllm", "sglang", "llamacpp"]
            .iter()
            .any(|own| entry["owned_by"] == *own);
        let described = match () {
            () if self.address.is("anthropic") => {
                &self.page(&format!("/v1/models/{}", self.model), None)
            }
            () if self.address.is("gemini") => &self.page(
                &format!("/models/{}", self.model.trim_start_matches("models/")),
                None,
            ),
            () => entry,
        };
        let most = [
            &described["max_tokens"],
            &described["outputTokenLimit"],
            &entry["top_provider"]["max_completion_tokens"],
        ];
        self.most_reply = size(&most).unwrap_or(usize::MAX);
        let keys = [
            "max_model_len",
            "context_length",
            "max_input_tokens",
            "inputTokenLimit",
        ];
        let stated = size(&keys.map(|key| &described[key]));
        if self.address.is_hosted() || stated.is_some() {
            return Ok(stated);
        }
        if self.protocol == Protocol::Ollama
            || self.page("/api/version", None)["version"].is_string()
        {
            let shown = self.page("/api/show", Some(&json!({"model": self.model})));
            if self.protocol == Protocol::Ollama || shown["model_info"].is_object() {
                return Ok(Some(self.examine_ollama(&shown)));
            }
        }
        let properties = self.page("/props", None);
        if let Some(context) = size(&[&properties["default_generation_settings"]["n_ctx"]]) {
            self.takes_template_options = true;
            if properties["chat_template_caps"]["supports_tools"] == false {
                self.learnt.leave_out("tools");
            }
            return Ok(Some(context));
        }
        // LM Studio's.
        Ok(size(&[
            &self.page(&format!("/api/v0/models/{}", self.model), None)["loaded_context_length"]
        ]))
    }

    fn examine_ollama(&mut self, shown: &Value) -> usize {
        self.protocol = Protocol::Ollama;
        if shown["capabilities"]
            .as_array()
            .is_some_and(|all| !all.contains(&json!("tools")))
        {
            self.learnt.leave_out("tools");
        }
        // A local Ollama passes a cloud model's prompts on.
        let is_cloud = self.model.ends_with(":cloud") || self.model.ends_with("-cloud");
        if let Some(url) = shown["remote_host"]
            .as_str()
            .or(is_cloud.then_some("ollama.com"))
        {
            self.remote_host = url
                .rsplit("://")
                .next()
                .map(|host| text::shorten(host, 100));
        }
        let info = &shown["model_info"];
        let most = size(&[&info[format!(
            "{}.context_length",
            info["general.architecture"].as_str().unwrap_or_default()
        )]]);
        // Another size would load the model again.
        let running = self.page("/api/ps", None);
        let is_ours = |entry: &&Value| {
            entry["model"] == self.model || entry["model"] == format!("{}:latest", self.model)
        };
        let loaded = running["models"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_ours);
        let loaded = loaded
            .and_then(|entry| size(&[&entry["context_length"]]))
            .unwrap_or(0);
        loaded.max(OLLAMA_CONTEXT).min(most.unwrap_or(usize::MAX))
    }
}
