//! `serve`: a local page and a JSON API over the same workflows as the command line.
//!
//! One thread has the model and takes its jobs in turn. Everything else is read from git on each
//! request, so reads do not wait for it, and a restart loses nothing that was acknowledged.

mod assets;
mod change;
mod events;
mod feed;
mod form;
mod guard;
mod jobs;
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
use tokio::net::TcpListener;

use crate::audit::Subject;
use crate::error::{Context, Error, Kind, Result};
use crate::interrupt;
use crate::record::TaskId;
use crate::workspace::{Machine, Workspace};
use previews::Previews;
use refusal::Refusal;
use worker::Worker;

/// The largest body, which has room for the longest request and its criteria.
const MAX_BODY_BYTES: usize = 256 << 10;

/// How long a thread or a stream sleeps before it looks for news again.
const POLL: Duration = Duration::from_millis(50);

/// How the server was asked to run.
pub struct Settings {
    pub folder: PathBuf,
    pub machine: Machine,
    /// The port to listen on, or 0 for any free one.
    pub port: u16,
    /// The model, as `--model` gives it.
    pub model: Option<String>,
    /// The key that signs reviews, in place of git's own.
    pub key: Option<PathBuf>,
}

/// Where the server listens, and the token that lets a caller in.
#[derive(Serialize)]
pub struct Address {
    pub url: String,
    pub port: u16,
    pub token: String,
}

impl Address {
    /// The address of `listener`, with a new token.
    fn of(listener: &TcpListener) -> Result<Self> {
        let port = listener.local_addr().context("read the port")?.port();
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).context("make a token")?;
        Ok(Self {
            url: format!("http://127.0.0.1:{port}"),
            port,
            token: secret.iter().map(|byte| format!("{byte:02x}")).collect(),
        })
    }
}

/// What all routes share.
struct Server {
    settings: Settings,
    address: Address,
    worker: Worker,
    previews: Previews,
}

type ServerState = axum::extract::State<Arc<Server>>;

impl Server {
    /// Runs `act` where it may block, on the repository as it is now.
    async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        act: impl FnOnce(&Self, &Workspace) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let server = self.clone();
        // The runtime has one thread, so a call of git on it would hold up every other request.
        let running = tokio::task::spawn_blocking(move || {
            let settings = &server.settings;
            let workspace = Workspace::open(&settings.folder, settings.machine.clone())?;
            act(&server, &workspace)
        });
        running.await.context("finish the request")?
    }

    /// The id of the task that `name` means.
    fn task_named(&self, workspace: &Workspace, name: &str) -> Result<TaskId, Refusal> {
        // A draft that waits to be started has a job, and no branch yet.
        if let Ok(id) = TaskId::try_from(name.to_owned())
            && self.worker.is_busy_with(&id)
        {
            return Ok(id);
        }
        Ok(find(workspace, name)?.require_task()?.clone())
    }
}

/// The task or branch that a route's path names.
fn find(workspace: &Workspace, name: &str) -> Result<Subject, Refusal> {
    match Subject::find(&workspace.repo, Some(name), None) {
        Err(error) if error.kind == Kind::Input => Err(Refusal::new(StatusCode::NOT_FOUND, error)),
        found => Ok(found?),
    }
}

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/api/status", get(read::status))
        .route("/api/tasks", get(read::tasks))
        .route("/api/tasks/{task}", get(read::task))
        .route("/api/tasks/{task}/gate", get(read::gate))
        .route("/api/tasks/{task}/events", get(events::of_task))
        .route("/api/inbox", get(change::inbox))
        .route("/api/changes/{task}", get(change::change))
        .route("/api/diff", get(change::diff))
        .route("/api/insights", get(read::insights))
        .route("/api/preview", post(write::preview))
        .route("/api/preview/events", get(events::of_preview))
        .route("/api/preview/stop", post(write::stop_preview))
        .route("/api/generate", post(write::generate))
        .route("/api/tasks/{task}/continue", post(write::continue_task))
        .route("/api/tasks/{task}/verify", post(write::verify))
        .route("/api/tasks/{task}/stop", post(write::stop))
        .route("/api/tasks/{task}/approve", post(review::approve))
        .route("/api/tasks/{task}/reject", post(review::reject))
        .route("/api/tasks/{task}/publish", post(review::publish))
        .route("/api/tasks/{task}/merge", post(review::merge))
        .fallback(assets::get)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(
            server.clone(),
            guard::guard,
        ))
        .with_state(server)
}

/// Listens on loopback alone, since whoever gets in can run commands.
async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|cause| {
            Error::failure(format!("cannot listen on port {port}: {cause}"))
                .hint("pass another --port, or 0 for any free one")
        })
}

/// Serves until a signal comes, and returns once a running task has recorded its end.
pub fn serve(settings: Settings, announce: impl FnOnce(&Address) -> Result<()>) -> Result<()> {
    // A folder or a model that is wrong is reported now, and not at the first request.
    let workspace = Workspace::open(&settings.folder, settings.machine.clone())?;
    workspace
        .machine
        .choose_model(settings.model.as_deref(), &settings.folder)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("start the server")?;
    let listener = runtime.block_on(listen(settings.port))?;
    let address = Address::of(&listener)?;

    // This comes before the address is announced, so that a caller who signals at once still gets
    // an orderly end.
    interrupt::arm();
    announce(&address)?;
    let (worker, thread) = Worker::start(&settings);
    let routes = routes(Arc::new(Server {
        settings,
        address,
        worker,
        previews: Previews::default(),
    }));
    runtime.spawn(async move { axum::serve(listener, routes).await });
    runtime.block_on(async {
        // Joining the thread here would block the runtime, which has the requests to serve.
        while !thread.is_finished() {
            tokio::time::sleep(POLL).await;
        }
        // This gives the streams time to send their last event.
        tokio::time::sleep(POLL * 3).await;
    });
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::failure("the model's thread has crashed")))
}
