//! One run on the page: a project that takes files, or a run that was made elsewhere.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::intake::Intake;
use super::{App, Workspace, not_kept, off_thread};
use crate::document::Reader;
use crate::parallel::lock;
use crate::run::{Documents, Reviewer};
use crate::serve::error::{ApiError, Result};
use crate::store::Store;

/// In a project's folder, beside its task.
pub(super) const DOCUMENTS: &str = "documents";
pub(super) const RUN: &str = "run.jsonl";

pub(crate) struct Project {
    pub name: String,
    pub reviewer: Reviewer,
    pub reader: Reader,
    /// What a person should know of the export that follows the run.
    pub export_remark: Arc<Mutex<Option<String>>>,
    /// `None` if it takes no files.
    pub(super) intake: Option<Arc<Intake>>,
}

impl Project {
    /// A run that is only reviewed.
    pub fn of_run(reviewer: Reviewer, reader: Reader) -> Self {
        let name = reviewer.store.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, reviewer, reader, export_remark: Arc::default(), intake: None }
    }

    pub(super) fn open(name: String, folder: &Path, workspace: &Arc<Workspace>) -> io::Result<Self> {
        let folder = folder.canonicalize()?;
        let (run, documents) = (folder.join(RUN), folder.join(DOCUMENTS));
        if !run.exists() {
            File::options().append(true).create(true).open(&run)?;
        }
        let (store, reader) = (Arc::new(Store::join(&run)?), workspace.reader.clone().for_uploads(&documents));
        let reviewer = Reviewer::new(store.clone(), Vec::new(), Documents::new(&store, &reader, &[documents]));
        let intake = Intake::start(folder, workspace.clone(), reader.clone())?;
        Ok(Self { name, intake: Some(intake), ..Self::of_run(reviewer, reader) })
    }

    pub(super) fn intake(&self) -> Result<&Arc<Intake>> {
        let refusal = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "this run takes no files");
        self.intake.as_ref().ok_or_else(refusal)
    }

    pub(super) fn status(&self) -> io::Result<Value> {
        // Taken first: once it says that nothing is left, the counts are final.
        let progress = self.intake.as_ref().map(|intake| intake.progress());
        let store = &self.reviewer.store;
        let (counts, change, tasks) = store.read(|db| Ok((db.counts()?, db.last_record()?, db.tasks_in_use()?)))?;
        Ok(json!({
            "name": self.name,
            // Tells its drafts in a browser from those of another run of this name.
            "key": &rightshape_base::text::sha256(store.path().as_os_str().as_encoded_bytes())[..16],
            "counts": counts,
            "change": change,
            "tasks": tasks,
            "progress": progress,
            "export_remark": *lock(&self.export_remark),
        }))
    }
}

/// The project that a request's query names.
pub(in crate::serve) struct Opened(pub Arc<Project>);

impl FromRequestParts<Arc<App>> for Opened {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Named {
            project: Option<String>,
        }
        let Query(named) = Query::<Named>::try_from_uri(&parts.uri).map_err(ApiError::malformed)?;
        app.project(named.project.as_deref()).map(Self)
    }
}

pub(super) async fn status(Opened(project): Opened) -> Result<Json<Value>> {
    off_thread(move || project.status().map(Json).map_err(not_kept)).await
}
