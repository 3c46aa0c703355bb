//! `serve`: a local page and a JSON API over the same workflows as the command line.
//!
//! One thread has the model and takes its jobs in turn. Everything else is read from git on each
//! request, so reads do not wait for it, and a restart loses nothing that was acknowledged.

mod assets;
mod change;
mod feed;
mod guard;
mod previews;
mod read;
mod refusal;
mod review;
mod worker;
mod write;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde::Serialize;

use crate::audit::Subject;
use crate::error::{Context, Error, Kind, Result};
use crate::interrupt;
use crate::record::TaskId;
use crate::workspace::{Machine, Workspace};
use refusal::Refusal;
use worker::Worker;

/// Room for the longest request, and its criteria.
const MAX_BODY_BYTES: usize = 256 << 10;
const POLL: Duration = Duration::from_millis(50);

pub struct Settings {
    pub folder: PathBuf,
    pub machine: Machine,
    pub port: u16,
    /// As `--model` gives it.
    pub model: Option<String>,
    /// Signs reviews, in place of git's own key.
    pub key: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Address {
    pub url: String,
    pub port: u16,
    pub token: String,
}

struct Server {
    settings: Settings,
    address: Address,
    worker: Worker,
    previews: previews::Previews,
}

type Shared = axum::extract::State<Arc<Server>>;

impl Server {
    /// Runs `act` where it may block, on the repository as it is now.
    async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        act: impl FnOnce(&Self, &Workspace) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let server = self.clone();
        let run = move || {
            act(
                &server,
                &Workspace::open(&server.settings.folder, server.settings.machine.clone())?,
            )
        };
        tokio::task::spawn_blocking(run)
            .await
            .context("finish the request")?
    }

    /// A draft that waits to be started has a job, and no branch yet.
    fn task_named(&self, workspace: &Workspace, name: &str) -> Result<TaskId, Refusal> {
        match name
            .to_owned()
            .try_into()
            .ok()
            .filter(|id| self.worker.is_busy_with(id))
        {
            Some(id) => Ok(id),
            None => Ok(find(workspace, name)?.require_task()?.clone()),
        }
    }
}

fn find(workspace: &Workspace, name: &str) -> Result<Subject, Refusal> {
    Subject::find(&workspace.repo, Some(name), None).map_err(|error| match error.kind {
        Kind::Input => Refusal::new(
            StatusCode::NOT_FOUND,
            Error {
                hint: None,
                ..error
            },
        ),
        _ => error.into(),
    })
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/api/status", get(read::status))
        .route("/api/tasks", get(read::tasks))
        .route("/api/tasks/{task}", get(read::task))
        .route("/api/tasks/{task}/gate", get(read::gate))
        .route("/api/tasks/{task}/events", get(read::events))
        .route("/api/inbox", get(change::inbox))
        .route("/api/changes/{task}", get(change::change))
        .route("/api/diff", get(change::diff))
        .route("/api/insights", get(read::insights))
        .route("/api/preview", post(write::preview))
        .route("/api/preview/events", get(read::preview_events))
        .route("/api/preview/stop", post(write::stop_preview))
        .route("/api/generate", post(write::generate))
        .route("/api/tasks/{task}/continue", post(write::go_on))
        .route("/api/tasks/{task}/verify", post(write::verify))
        .route("/api/tasks/{task}/stop", post(write::stop))
        .route("/api/tasks/{task}/approve", post(review::approve))
        .route("/api/tasks/{task}/reject", post(review::reject))
        .route("/api/tasks/{task}/merge", post(review::merge))
        .fallback(assets::get)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(
            server.clone(),
            guard::guard,
        ))
        .with_state(server)
}

/// Returns after a signal, once a running task has recorded its end.
pub fn serve(settings: Settings, announce: impl FnOnce(&Address) -> Result<()>) -> Result<()> {
    let workspace = Workspace::open(&settings.folder, settings.machine.clone())?;
    workspace
        .machine
        .choose_model(settings.model.as_deref(), &settings.folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("start the server")?;
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind((
            Ipv4Addr::LOCALHOST,
            settings.port,
        )))
        .map_err(|cause| {
            Error::failure(format!("cannot listen on port {}: {cause}", settings.port))
                .hint("pass another --port, or 0 for any free one")
        })?;
    let port = listener.local_addr().context("read the port")?.port();
    let mut secret = [0; 24];
    getrandom::fill(&mut secret).context("make a token")?;
    let token = secret.iter().map(|byte| format!("{byte:02x}")).collect();
    let address = Address {
        url: format!("http://127.0.0.1:{port}"),
        port,
        token,
    };

    interrupt::arm();
    announce(&address)?;
    let (worker, thread) = Worker::start(&settings);
    let routes = routes(Arc::new(Server {
        settings,
        address,
        worker,
        previews: Default::default(),
    }));
    runtime.spawn(async move { axum::serve(listener, routes).await });
    runtime.block_on(async {
        while !thread.is_finished() {
            tokio::time::sleep(POLL).await;
        }
        // Streams send their last event.
        tokio::time::sleep(POLL * 3).await;
    });
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::failure("the model's thread has crashed")))
}
