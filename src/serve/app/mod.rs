//! The page's server: projects, each a task with its documents and its run.
//!
//! | File | Job |
//! |---|---|
//! | `project.rs` | One run, and what the page polls of it |
//! | `tasks.rs`, `samples.rs`, `proposals.rs` | Saying what to read: task folders, and fields from a sample |
//! | `uploads.rs`, `intake.rs` | Files into a project's folder, and the thread that reads them |
//! | `prints.rs` | What a person points at, types or pastes, as values |
//!
//! The routes for documents and decisions are in `../review.rs`. None of these routes is a public interface.

mod intake;
pub(super) mod prints;
mod project;
mod proposals;
mod samples;
mod tasks;
mod uploads;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use futures_util::FutureExt;
use serde_json::{Value, json};

pub(super) use self::project::Opened;
pub(crate) use self::project::Project;
use self::samples::Samples;
use super::error::{ApiError, Result};
use super::{access, pages, review};
use crate::cascade::Cascade;
use crate::document::Reader;
use crate::parallel::lock;
use crate::task::Task;

/// Of a request, where no file can be uploaded.
const MAX_DECISION_BYTES: usize = 20_000_000;
/// At shutdown, the time that requests and documents in flight get. What is cut off is done again at the next start.
const LAST_WORK: Duration = Duration::from_secs(3);

/// Lays the operator's locale and policy over a task.
pub(crate) type Govern = Box<dyn Fn(Task) -> anyhow::Result<Task> + Send + Sync>;

/// What it takes to make projects and read their documents.
pub(crate) struct Workspace {
    pub folder: PathBuf,
    /// One for all projects, so that a new project gets no new caps.
    pub cascade: Arc<Cascade>,
    pub reader: Reader,
    /// Those that a project may start from.
    pub tasks: Vec<Task>,
    pub govern: Govern,
    pub learns: bool,
    pub max_upload_bytes: usize,
}

pub(crate) struct App {
    /// `None` where the page only reviews a run.
    workspace: Option<Arc<Workspace>>,
    /// The name that the page offers for decisions.
    pub(super) by: String,
    projects: Mutex<BTreeMap<String, Arc<Project>>>,
    samples: Samples,
}

pub(super) type Shared = State<Arc<App>>;

impl App {
    /// Opens the workspace's projects beside `runs`, and goes on with the files that they have not read yet.
    pub fn new(workspace: Option<Workspace>, runs: impl IntoIterator<Item = Project>, by: String) -> Arc<Self> {
        let projects = Mutex::new(runs.into_iter().map(|run| (run.name.clone(), Arc::new(run))).collect());
        let app = Self { workspace: workspace.map(Arc::new), by, projects, samples: Samples::default() };
        for (name, error) in app.open_new_projects() {
            tracing::warn!("warning: the project `{name}` cannot be opened: {error}");
        }
        Arc::new(app)
    }

    /// Answers until `stop`.
    pub async fn serve(
        self: Arc<Self>,
        listener: std::net::TcpListener,
        key: Option<String>,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let guard = middleware::from_fn_with_state(key.as_deref().map(Arc::from), access::guard);
        let (routes, stop) = (self.routes::<()>().layer(guard), stop.shared());
        let serving =
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).with_graceful_shutdown(stop.clone());
        tokio::select! {
            outcome = serving => outcome,
            () = stop.then(|()| tokio::time::sleep(LAST_WORK)) => Ok(()),
        }
    }

    /// Stops reading.
    pub fn close(&self) {
        let projects: Vec<_> = lock(&self.projects).values().cloned().collect();
        let intakes = || projects.iter().filter_map(|project| project.intake.as_ref());
        intakes().for_each(|intake| intake.stop());
        let deadline = Instant::now() + LAST_WORK;
        intakes().for_each(|intake| intake.wait_for_stop(deadline));
    }

    pub(super) fn routes<S: Clone + Send + Sync + 'static>(self: Arc<Self>) -> Router<S> {
        let limit = self.workspace.as_ref().map_or(MAX_DECISION_BYTES, |workspace| workspace.max_upload_bytes);
        pages::routes()
            .merge(review::routes())
            .route("/app/home", get(home))
            .route("/app/projects", post(tasks::create))
            .route("/app/status", get(project::status))
            .route("/app/task", get(tasks::show).post(tasks::change))
            .route("/app/sample", post(samples::add))
            .route("/app/sample/page", get(samples::page))
            .route("/app/preview", post(samples::preview))
            .route("/app/file", post(uploads::add))
            .layer(DefaultBodyLimit::max(limit))
            .with_state(self)
    }

    fn workspace(&self) -> Result<&Arc<Workspace>> {
        let refusal = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "this page only reviews a run");
        self.workspace.as_ref().ok_or_else(refusal)
    }

    /// With no name, the only one.
    fn project(&self, name: Option<&str>) -> Result<Arc<Project>> {
        let projects = lock(&self.projects);
        let found = match name {
            Some(name) => projects.get(name),
            None if projects.len() == 1 => projects.values().next(),
            None => None,
        };
        found.cloned().ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "no_project", "there is no such project"))
    }

    /// Returns those that cannot be opened.
    fn open_new_projects(&self) -> Vec<(String, io::Error)> {
        let Some(workspace) = &self.workspace else { return Vec::new() };
        let (mut projects, mut broken) = (lock(&self.projects), Vec::new());
        // The folder is made with the first project.
        for entry in fs::read_dir(&workspace.folder).into_iter().flatten().flatten() {
            let (name, folder) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if projects.contains_key(&name) || name.starts_with('.') || !is_project(&folder) {
                continue;
            }
            match Project::open(name.clone(), &folder, workspace) {
                Ok(project) => drop(projects.insert(name, Arc::new(project))),
                Err(error) => broken.push((name, error)),
            }
        }
        broken
    }
}

fn is_project(folder: &Path) -> bool {
    folder.join(tasks::TASK).is_file() && folder.join(project::DOCUMENTS).is_dir()
}

pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| ApiError::internal("rightshape failed on this request; please report it"))?
}

/// For a file or a store that cannot be read or written.
pub(super) fn not_kept(error: io::Error) -> ApiError {
    ApiError::new(StatusCode::INSUFFICIENT_STORAGE, "not_kept", error)
}

async fn home(State(app): Shared) -> Result<Json<Value>> {
    off_thread(move || {
        let broken = app.open_new_projects().into_iter();
        let mut listed: Vec<_> =
            broken.map(|(name, error)| json!({"name": name, "broken": error.to_string()})).collect();
        let projects: Vec<_> = lock(&app.projects).values().cloned().collect();
        for project in projects {
            let broken = |error: io::Error| json!({"name": project.name, "broken": error.to_string()});
            listed.push(project.status().unwrap_or_else(broken));
        }
        let workspace = app.workspace.as_ref().map(|workspace| {
            let describe = |task: &Task| json!({"name": task.id().name, "schema": task.schema()});
            json!({
                "tasks": workspace.tasks.iter().map(describe).collect::<Vec<_>>(),
                "model": workspace.cascade.first_tier().name(),
                "max_upload_bytes": workspace.max_upload_bytes,
            })
        });
        Ok(Json(json!({"by": app.by, "workspace": workspace, "projects": listed})))
    })
    .await
}
