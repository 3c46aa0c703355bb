//! Finds out which model is meant, and what its server says about it.

use std::time::Duration;

use serde_json::{Value, json};

use super::Server;
use super::client::ServerClient;
use super::quirks::Quirks;
use crate::error::{Error, Result};
use crate::event::Events;
use crate::model::Sources;
use crate::model::address::{Address, Protocol};
use crate::model::settings::Settings;
use crate::text;

/// The context, in tokens, of a server that does not state its own.
pub(super) const ASSUMED_CONTEXT: usize = 4096;
/// The same for a provider, whose models all have long contexts.
const ASSUMED_HOSTED_CONTEXT: usize = 128_000;
/// Ollama's own default is too small for a task, and a model's largest may not fit in memory.
const OLLAMA_CONTEXT: usize = 16_384;
/// The limit on a reply, where the server does not state how much its model can write.
const ASSUMED_REPLY_TOKENS: usize = 32_768;
/// How long one reply may take, unless git's `agent.timeout` says otherwise.
const TIMEOUT: Duration = Duration::from_secs(600);

/// The server's address once the environment's variables are applied, and a client for it.
fn open(
    address: &Address,
    sources: &Sources,
    settings: &Settings,
) -> Result<(Address, ServerClient)> {
    let address = address.relocated(|name| sources.server_variables.get(name).cloned())?;
    let client = ServerClient::new(&address, sources, settings.timeout.unwrap_or(TIMEOUT))?;
    Ok((address, client))
}

/// The entries of the server's list of models. The inner error is its refusal to list them.
fn listing(client: &ServerClient, address: &Address) -> Result<Result<Vec<Value>>> {
    let page = client.fetch_json(&format!("{}/models", address.base), None)?;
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
    let listed = listing(&client, &address)??;
    Ok(ids(&listed).iter().map(|id| address.naming(id)).collect())
}

/// The model that is meant when the user names none, which is clear only if the server has one.
fn only_model(address: &Address, listed: &[Value]) -> Result<String> {
    let problem = match ids(listed)[..] {
        [only] => return Ok(only.into()),
        [] => "lists no model".into(),
        ref ids => format!(
            "has several models: {}",
            text::one_line(&text::some_of(ids))
        ),
    };
    let example = text::shell_word(&address.naming("MODEL")).to_string();
    Err(Error::input(format!("{} {problem}", address.host))
        .hint(format!("name one: --model {example}")))
}

/// The first of `values` that is a positive number.
fn first_size(values: &[&Value]) -> Option<usize> {
    let size = values
        .iter()
        .find_map(|value| value.as_u64().filter(|&size| size > 0))?;
    Some(size as usize)
}

/// A model's name without the folders that llama-server has in it, since a record holds no path.
fn without_folders(model: &str) -> &str {
    let is_path = model.starts_with(['/', '.', '~']) || model.ends_with(".gguf");
    match model.rsplit_once(['/', '\\']) {
        Some((_, file)) if is_path => file,
        _ => model,
    }
}

impl Server {
    /// Reaches the server, settles which model is meant, and finds out its limits.
    pub fn connect(
        address: &Address,
        sources: &Sources,
        settings: &Settings,
        events: &Events,
    ) -> Result<Self> {
        let (address, client) = open(address, sources, settings)?;
        events.step(format!("Connecting to {}", address.host));
        let listed = listing(&client, &address)?;
        let (model, listed) = match &address.model {
            // A server may serve a model that is named even though it refuses to list any.
            Some(named) => (named.clone(), listed.unwrap_or_default()),
            None => {
                let listed = listed?;
                (only_model(&address, &listed)?, listed)
            }
        };
        let short = without_folders(&model);
        let mut server = Self {
            name: format!("{} at {}", text::shorten(short, 100), address.host),
            remote_host: (!address.is_loopback()).then(|| address.host.clone()),
            protocol: address
                .provider
                .map_or(Protocol::Chat, |provider| provider.protocol),
            quirks: Quirks::default(),
            context: 0,
            max_reply_tokens: usize::MAX,
            takes_template_options: false,
            client,
            address,
            model,
        };
        // Providers' models usually think, so they get room for that from the first request on.
        server.quirks.thinks = server.address.is_hosted();
        let stated = server.examine(&listed);
        server.context = match settings.context.or(stated) {
            Some(context) => context,
            None => server.assume_context(events),
        };
        if let Some(host) = &server.remote_host {
            // The host may also be one that a server on this machine passes prompts on to.
            let is_unencrypted =
                server.address.base.starts_with("http:") && !server.address.is_loopback();
            let warning = if is_unencrypted {
                ", without encryption"
            } else {
                ""
            };
            events.notice(format!("code will leave this machine for {host}{warning}"));
        }
        Ok(server)
    }

    /// The context of a server that states none. A guess that may well be too low is announced.
    fn assume_context(&self, events: &Events) -> usize {
        if self.address.is_hosted() {
            return ASSUMED_HOSTED_CONTEXT;
        }
        let host = &self.address.host;
        events.notice(format!(
            "{host} does not state its context, so {ASSUMED_CONTEXT} tokens are assumed; \
             `git config agent.context N` sets it"
        ));
        ASSUMED_CONTEXT
    }

    /// Fetches a route that only some servers have, by its path from the root. Null if it fails.
    fn page(&self, path: &str, question: Option<&Value>) -> Value {
        let root = self
            .address
            .base
            .trim_end_matches("/openai")
            .trim_end_matches("/v1");
        match self.client.fetch_json(&format!("{root}{path}"), question) {
            Ok(Ok(page)) => page,
            _ => Value::Null,
        }
    }

    /// Finds out what the server and the model can do. Returns the context, where it is stated.
    fn examine(&mut self, listed: &[Value]) -> Option<usize> {
        let entry = listed
            .iter()
            .find(|entry| entry["id"] == self.model)
            .unwrap_or(&Value::Null);
        self.takes_template_options = ["vllm", "sglang", "llamacpp"]
            .iter()
            .any(|own| entry["owned_by"] == *own);
        // These two describe a model on a route of its own.
        let described = if self.address.is("anthropic") {
            &self.page(&format!("/v1/models/{}", self.model), None)
        } else if self.address.is("gemini") {
            let model = self.model.trim_start_matches("models/");
            &self.page(&format!("/models/{model}"), None)
        } else {
            entry
        };
        let most = [
            &described["max_tokens"],
            &described["outputTokenLimit"],
            &entry["top_provider"]["max_completion_tokens"],
        ];
        self.max_reply_tokens = first_size(&most).unwrap_or(ASSUMED_REPLY_TOKENS);
        let keys = [
            "max_model_len",
            "context_length",
            "max_input_tokens",
            "inputTokenLimit",
        ];
        let stated = first_size(&keys.map(|key| &described[key]));
        // A provider has none of the local servers' routes, so it is not asked for them.
        if self.address.is_hosted() || stated.is_some() {
            return stated;
        }
        self.examine_own_routes()
    }

    /// Tells Ollama, llama-server and LM Studio by the routes that only they have, and returns
    /// the context that those state.
    fn examine_own_routes(&mut self) -> Option<usize> {
        if self.protocol == Protocol::Ollama
            || self.page("/api/version", None)["version"].is_string()
        {
            let shown = self.page("/api/show", Some(&json!({"model": self.model})));
            // Other programs have an `/api/version` too.
            if self.protocol == Protocol::Ollama || shown["model_info"].is_object() {
                return Some(self.examine_ollama(&shown));
            }
        }
        let llama_server = self.page("/props", None);
        if let Some(context) = first_size(&[&llama_server["default_generation_settings"]["n_ctx"]])
        {
            self.takes_template_options = true;
            if llama_server["chat_template_caps"]["supports_tools"] == false {
                self.quirks.leave_out("tools");
            }
            return Some(context);
        }
        let route = format!("/api/v0/models/{}", self.model);
        let mut lm_studio = self.page(&route, None);
        // It states the context only of a model that is loaded, and any request loads one.
        if lm_studio["state"] == "not-loaded" {
            let greeting = json!({
                "model": self.model,
                "messages": [{"role": "user", "content": "Hello"}],
                "max_tokens": 1,
            });
            // If this fails, so does the first real request, which reports the cause.
            let _ = self.client.chat(Protocol::Chat, &greeting, &|_| true);
            lm_studio = self.page(&route, None);
        }
        first_size(&[&lm_studio["loaded_context_length"]])
    }

    /// Takes in what Ollama's `/api/show` says of the model, and returns the context to ask for.
    fn examine_ollama(&mut self, shown: &Value) -> usize {
        self.protocol = Protocol::Ollama;
        if shown["capabilities"]
            .as_array()
            .is_some_and(|all| !all.contains(&json!("tools")))
        {
            self.quirks.leave_out("tools");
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
        let architecture = info["general.architecture"].as_str().unwrap_or_default();
        let largest = first_size(&[&info[format!("{architecture}.context_length")]]);
        // Asking for another size than the one that is loaded would load the model again.
        let loaded = self.loaded_ollama_context().unwrap_or(0);
        loaded
            .max(OLLAMA_CONTEXT)
            .min(largest.unwrap_or(usize::MAX))
    }

    /// The context with which Ollama has the model in memory now, if it has.
    fn loaded_ollama_context(&self) -> Option<usize> {
        let running = self.page("/api/ps", None);
        let tagged = format!("{}:latest", self.model);
        let entry = running["models"]
            .as_array()?
            .iter()
            .find(|entry| entry["model"] == self.model || entry["model"] == tagged)?;
        first_size(&[&entry["context_length"]])
    }
}
