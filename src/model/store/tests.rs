//! Downloads, against a hub on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::*;
use crate::event::Event;
use crate::model::settings::Settings;

const DEFAULT_FILE: &str = "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf";

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Default)]
struct State {
    /// By `owner/name/file`.
    files: HashMap<String, Vec<u8>>,
    /// The status for a repository that it does not have.
    refusal: u16,
    /// No connection sends a byte beyond this offset.
    breaks_at: Option<usize>,
    corrupts: bool,
    /// The answers that come before the usual ones.
    first: Vec<String>,
    requests: Vec<String>,
}

struct Hub {
    state: Arc<Mutex<State>>,
    sources: Sources,
    _cache: tempfile::TempDir,
}

fn fixture(file: &str) -> Vec<u8> {
    std::fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures/models/qwen3")
            .join(file),
    )
    .unwrap()
}

fn serve(mut stream: TcpStream, state: &mut State) {
    let lines = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let request = lines.collect::<Vec<_>>().join("\n");
    state.requests.push(request.clone());
    let path = request.split(' ').nth(1).unwrap();
    let mut answer = |head: String, body: &[u8]| {
        let _ = stream.write_all(
            &[
                format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").as_bytes(),
                body,
            ]
            .concat(),
        );
    };
    if !state.first.is_empty() {
        return answer(
            format!("{}\r\ncontent-length: 0", state.first.remove(0)),
            b"",
        );
    }
    if let Some(repo) = path
        .strip_prefix("/api/models/")
        .and_then(|rest| rest.strip_suffix("tree/main?recursive=true"))
    {
        let files = state.files.keys().filter_map(|key| key.strip_prefix(repo));
        let listing: Vec<_> = files
            .map(|path| serde_json::json!({"path": path}))
            .collect();
        if listing.is_empty() {
            let status = state.refusal;
            return answer(
                format!("{status} No\r\nretry-after: 0\r\ncontent-length: 0"),
                b"",
            );
        }
        return answer(
            "200 OK".into(),
            serde_json::to_string(&listing).unwrap().as_bytes(),
        );
    }
    let Some(key) = path.strip_prefix("/storage/") else {
        let parts: Vec<_> = path.split('/').collect();
        let repo = format!("{}/{}/", parts[1], parts[2]);
        let key = format!("{repo}{}", parts[5]);
        let head = match state.files.get(&key) {
            Some(bytes) => format!(
                "302 Found\r\nlocation: http://{}/storage/{key}\r\nx-repo-commit: {COMMIT}\r\nx-linked-etag: \"{:x}\"\r\nx-linked-size: {}",
                request
                    .lines()
                    .find_map(|line| line.strip_prefix("host: "))
                    .unwrap(),
                Sha256::digest(bytes),
                bytes.len()
            ),
            None if state.files.keys().any(|key| key.starts_with(&repo)) => "404 Not Found".into(),
            None => format!("{} No\r\nretry-after: 0", state.refusal),
        };
        return answer(format!("{head}\r\ncontent-length: 0"), b"");
    };
    let mut bytes = state.files[key].clone();
    bytes[0] ^= u8::from(state.corrupts);
    let from = request.lines().find_map(|line| {
        line.strip_prefix("range: bytes=")?
            .trim_end_matches('-')
            .parse()
            .ok()
    });
    let status = if from.is_some() {
        "206 Partial Content"
    } else {
        "200 OK"
    };
    let from = from.unwrap_or(0);
    answer(
        format!("{status}\r\ncontent-length: {}", bytes.len() - from),
        &bytes[from..state.breaks_at.unwrap_or(bytes.len())],
    );
}

impl Hub {
    fn with(files: &[(&str, &str)]) -> Self {
        let files = files
            .iter()
            .map(|(key, file)| (key.to_string(), fixture(file)))
            .collect();
        let state = Arc::new(Mutex::new(State {
            files,
            refusal: 403,
            ..State::default()
        }));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cache = tempfile::tempdir().unwrap();
        let sources = Sources {
            server_variables: HashMap::new(),
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            token: Some("secret".into()),
            offline: false,
            hub_cache: cache.path().join("hub"),
            quantized: cache.path().join("quantized"),
            prompt_cache: cache.path().join("prompts"),
        };
        let shared = state.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .for_each(|stream| serve(stream.unwrap(), &mut shared.lock().unwrap()))
        });
        Self {
            state,
            sources,
            _cache: cache,
        }
    }

    /// Serves only the last alias, as safetensors.
    fn without_qwen() -> Self {
        let names = [
            "config.json",
            "tokenizer.json",
            "tokenizer_config.json",
            "model.safetensors",
        ];
        let keys = names.map(|name| format!("{}/{name}", DEFAULTS[5].repo));
        Self::with(
            &keys
                .iter()
                .map(String::as_str)
                .zip(names)
                .collect::<Vec<_>>(),
        )
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn pull(&self, name: &str) -> Result<ModelFile> {
        pull(
            &Choice::parse(name, Path::new("/")).unwrap().unwrap(),
            &self.sources,
            &Events::silent(),
        )
    }

    fn pull_default(&self) -> (Result<ModelFile>, Vec<Event>) {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let sink = seen.clone();
        let file = pull(
            &Choice::Default,
            &self.sources,
            &Events::new(move |event| sink.lock().unwrap().push(event)),
        );
        (file, seen.lock().unwrap().clone())
    }
}

#[test]
fn a_broken_download_resumes_where_it_stopped() {
    let hub = Hub::with(&[("a/b/m.gguf", "model.gguf")]);
    hub.state().breaks_at = Some(1000);
    assert!(
        hub.pull("a/b:m.gguf")
            .unwrap_err()
            .message
            .contains("broke at 1000 of")
    );

    hub.state().breaks_at = None;
    assert_eq!(
        std::fs::read(hub.pull("a/b:m.gguf").unwrap().path).unwrap(),
        fixture("model.gguf")
    );
    let requests = &hub.state().requests;
    assert!(requests.last().unwrap().contains("range: bytes=1000-"));
    assert!(requests[0].contains("authorization: Bearer secret"));
}

#[test]
fn a_file_with_the_wrong_hash_is_discarded() {
    let hub = Hub::with(&[("a/b/m.gguf", "model.gguf")]);
    hub.state().corrupts = true;
    assert!(
        hub.pull("a/b:m.gguf")
            .unwrap_err()
            .message
            .contains("does not match the hub's hash")
    );
    hub.state().corrupts = false;
    assert!(hub.pull("a/b:m.gguf").is_ok());
}

#[test]
fn a_gguf_repository_gives_its_whole_q4_k_m_file() {
    let names = [
        "a/b/m-q4_k_m-00001-of-00002.gguf",
        "a/b/m-q4_k_m.gguf",
        "a/b/m-q8_0.gguf",
    ];
    let hub = Hub::with(&names.map(|name| (name, "model.gguf")));
    assert!(hub.pull("a/b").unwrap().path.ends_with("m-q4_k_m.gguf"));
}

#[test]
fn a_refused_default_gives_way_in_plain_words_and_a_named_model_never_does() {
    let hub = Hub::without_qwen();
    let (file, events) = hub.pull_default();
    assert_eq!(file.unwrap().name, DEFAULTS[5].repo);
    assert_eq!(
        events[0],
        Event::Notice("the hub refuses qwen3.5-4b (HTTP 403); trying qwen3-4b".into())
    );
    assert!(
        events
            .iter()
            .any(|event| matches!(event, Event::Progress { .. }))
    );
    assert!(
        hub.pull("qwen3-4b")
            .unwrap_err()
            .message
            .contains("HTTP 403")
    );
}

#[test]
fn the_default_is_qwen_where_the_hub_serves_it() {
    let hub = Hub::with(&[(DEFAULT_FILE, "model.gguf")]);
    assert_eq!(
        hub.pull_default().0.unwrap().name,
        "unsloth/Qwen3.5-4B-GGUF"
    );
}

#[test]
fn a_default_whose_file_has_left_its_repository_gives_way() {
    let other = DEFAULT_FILE.replace("Q4_K_M", "Q2_K");
    let next = format!("{}/{}", DEFAULTS[1].repo, DEFAULTS[1].file.unwrap());
    let hub = Hub::with(&[(&other, "model.gguf"), (&next, "model.gguf")]);
    assert_eq!(hub.pull_default().0.unwrap().name, DEFAULTS[1].repo);
}

#[test]
fn a_default_that_fails_its_trial_gives_way_and_a_named_model_is_used_all_the_same() {
    let next = format!("{}/{}", DEFAULTS[1].repo, DEFAULTS[1].file.unwrap());
    let hub = Hub::with(&[(DEFAULT_FILE, "model.gguf"), (&next, "model.gguf")]);
    let settings = Settings::default();
    let load = |choice: &Choice| {
        let said = Arc::new(Mutex::new(String::new()));
        let sink = said.clone();
        let events = Events::new(move |event| *sink.lock().unwrap() += &format!("{event:?}\n"));
        let model = crate::model::load(choice, &hub.sources, &settings, &events);
        let said = said.lock().unwrap().clone();
        (model.map(|model| model.name().to_owned()), said)
    };

    // Random weights fail. The stand-in has them too, so its verdict is turned into a pass.
    let (name, said) = load(&Choice::from(&DEFAULTS[1]));
    assert_eq!(name.unwrap(), DEFAULTS[1].repo);
    assert!(
        said.contains("failed its trial") && said.contains("all the same"),
        "{said}"
    );
    let trials = hub.sources.quantized.join("trials");
    std::fs::write(file::children(&trials).next().unwrap(), "\"passed\"").unwrap();

    let (name, said) = load(&Choice::Default);
    assert_eq!(name.unwrap(), DEFAULTS[1].repo);
    assert_eq!(said.matches("Trying ").count(), 1, "{said}");
    assert!(said.contains("; trying qwen3-4b"), "{said}");

    // The failure is remembered, so that file is not even loaded again.
    let (name, said) = load(&Choice::Default);
    assert_eq!(name.unwrap(), DEFAULTS[1].repo);
    assert_eq!(said.matches("Loading ").count(), 1, "{said}");
    assert!(
        said.contains("failed its trial") && !said.contains("Trying "),
        "{said}"
    );
    let silent = Events::silent();
    let fetched = crate::model::fetch(&Choice::Default, &hub.sources, &settings, &silent);
    assert_eq!(fetched.unwrap().name, DEFAULTS[1].repo);
    assert_eq!(
        crate::model::downloaded_default(&hub.sources, &settings, &silent),
        Some(Choice::from(&DEFAULTS[1]))
    );

    // A file that has changed is tried anew.
    let path = hub.pull("qwen3.5-4b").unwrap().path;
    let opened = std::fs::File::options().write(true).open(path).unwrap();
    opened.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(load(&Choice::Default).1.contains("Trying "));
}

#[test]
fn a_hub_that_is_down_starts_no_other_download_and_401_is_a_refusal() {
    let hub = Hub::without_qwen();
    hub.state().refusal = 503;
    assert!(
        hub.pull_default()
            .0
            .unwrap_err()
            .message
            .contains("HTTP 503")
    );
    assert!(
        hub.state()
            .requests
            .iter()
            .all(|request| request.contains(DEFAULTS[0].repo))
    );
    hub.state().refusal = 401;
    assert_eq!(hub.pull_default().0.unwrap().name, DEFAULTS[5].repo);
}

#[test]
fn the_wait_that_the_hubs_rate_limit_asks_for_is_announced_and_kept() {
    let hub = Hub::without_qwen();
    hub.state().first = vec!["429 Busy\r\nratelimit: \"resolvers\";r=0;t=1".into()];
    let (pulled, events) = hub.pull_default();
    pulled.unwrap();
    assert!(format!("{events:?}").contains("trying again in 1 s"));
}

#[test]
fn a_busy_mirror_an_expired_token_and_a_redirect_to_another_host_are_got_past() {
    let files = [("a/b/m-Q8_0.gguf", "model.gguf")];
    let mirror = Hub::with(&files);
    let origin = Hub::with(&files);
    let moved = format!(
        "308 Moved\r\nlocation: {}/a/b/resolve/main/m-Q8_0.gguf",
        origin.sources.endpoint
    );
    mirror.state().first = vec![
        "429 Busy\r\nretry-after: 0".into(),
        "401 Expired".into(),
        moved,
    ];
    mirror.pull("a/b:m-Q8_0.gguf").unwrap();
    assert!(
        !mirror.state().requests[2].contains("secret")
            && !origin.state().requests[0].contains("secret")
    );
}

#[test]
fn a_quantization_names_a_file_and_a_split_one_comes_whole() {
    let names = [
        "a/b/m-Q8_0-00001-of-00002.gguf",
        "a/b/m-Q8_0-00002-of-00002.gguf",
        "a/b/m-Q6_K.gguf",
    ];
    let hub = Hub::with(&names.map(|name| (name, "model.gguf")));
    let first = hub.pull("a/b:q8_0").unwrap().path;
    let second = first.with_file_name("m-Q8_0-00002-of-00002.gguf");
    assert!(
        hub.pull("a/b:Q2_K")
            .unwrap_err()
            .message
            .contains("m-Q6_K.gguf")
    );
    std::fs::remove_file(second).unwrap();
    assert!(
        hub.pull(first.to_str().unwrap())
            .unwrap_err()
            .message
            .contains("00002-of-00002.gguf is missing")
    );
}

#[test]
fn a_model_that_cannot_run_is_refused_by_its_header() {
    let hub = Hub::with(&[]);
    let mut bytes = fixture("model.gguf");
    let at = memchr::memmem::find(&bytes, b"qwen3").unwrap();
    bytes[at..at + 5].copy_from_slice(b"mamba");
    bytes.resize(8 << 20, 0);
    hub.state().files.insert("a/b/m.gguf".into(), bytes);
    hub.state().breaks_at = Some(4 << 20);
    let error = hub.pull("a/b:m.gguf").unwrap_err();
    assert!(
        error.message.contains("architecture is mamba") && !error.hint.unwrap().contains("again")
    );
}

#[test]
fn a_model_is_quantized_once_and_then_needs_no_network() {
    let mut hub = Hub::without_qwen();
    let path = hub.pull("smollm2-1.7b").unwrap().path;
    hub.state().requests.clear();
    assert_eq!(hub.pull("smollm2-1.7b").unwrap().path, path);

    hub.sources.offline = true;
    assert!(
        hub.pull("a/b")
            .unwrap_err()
            .message
            .contains("HF_HUB_OFFLINE")
    );
    let (file, events) = hub.pull_default();
    assert_eq!(file.unwrap().path, path);
    assert!(
        matches!(&events[..], [Event::Notice(text)] if text.contains("using smollm2-1.7b")),
        "{events:?}"
    );
    assert!(hub.state().requests.is_empty());
}

#[test]
fn a_model_cut_anywhere_is_called_truncated() {
    let hub = Hub::with(&[]);
    let folder = tempfile::tempdir().unwrap();
    for name in checkpoint::DESCRIPTIONS {
        std::fs::write(folder.path().join(name), fixture(name)).unwrap();
    }
    for (name, model) in [
        ("model.safetensors", folder.path().to_owned()),
        ("model.gguf", folder.path().join("model.gguf")),
    ] {
        let whole = fixture(name);
        for length in [0, 3, 30, 2000, whole.len() / 2, whole.len() - 100] {
            std::fs::write(folder.path().join(name), &whole[..length]).unwrap();
            let error = hub.pull(model.to_str().unwrap()).unwrap_err();
            assert!(
                error.message.contains("truncated"),
                "{name} at {length}: {error}"
            );
        }
    }
}
