//! The sample that a person names fields by: what it proposes, and what a task would read from it.

use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::tasks::Design;
use super::uploads::{Named, plain_name};
use super::{Shared, not_kept, off_thread, proposals};
use crate::cascade::Cascade;
use crate::document::Document;
use crate::model::NoModel;
use crate::parallel::lock;
use crate::serve::error::{ApiError, Result};
use crate::serve::review::{jpeg, shown};
use crate::serve::turn::parse_json;

/// For as many people at once. A page whose sample has been dropped sends it again.
const KEPT: usize = 8;

/// The latest first.
#[derive(Default)]
pub(super) struct Samples(Mutex<Vec<Arc<Sample>>>);

struct Sample {
    hash: String,
    document: Document,
    /// What its pages are drawn from.
    file: NamedTempFile,
}

#[derive(Deserialize)]
pub(super) struct PageOf {
    sample: String,
    page: usize,
}

#[derive(Deserialize)]
struct Trial {
    sample: String,
    design: Design,
    /// Whose task is being changed.
    project: Option<String>,
    /// Otherwise only code reads, which takes no time.
    with_model: bool,
}

impl Samples {
    fn find(&self, hash: &str) -> Result<Arc<Sample>> {
        let found = lock(&self.0).iter().find(|sample| sample.hash == hash).cloned();
        found.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "no_sample", "send the sample again"))
    }
}

pub(super) async fn add(State(app): Shared, Query(Named { name }): Query<Named>, bytes: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let name = plain_name(&name);
        let read = app.workspace()?.reader.read_bytes(&name, &bytes);
        let document = read.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, "bad_input", error.message))?;
        let mut file = tempfile::Builder::new().suffix(&name).tempfile().map_err(not_kept)?;
        file.write_all(&bytes).map_err(not_kept)?;
        let (hash, fields) =
            (rightshape_base::text::sha256(&bytes), proposals::of(&document.layout(Default::default())));
        let answer = json!({"sample": hash, "document": shown(&document), "proposals": fields});
        let mut samples = lock(&app.samples.0);
        samples.insert(0, Arc::new(Sample { hash, document, file }));
        samples.truncate(KEPT);
        Ok(Json(answer))
    })
    .await
}

pub(super) async fn page(State(app): Shared, Query(PageOf { sample, page }): Query<PageOf>) -> Result<Response> {
    off_thread(move || {
        let (reader, sample) = (&app.workspace()?.reader, app.samples.find(&sample)?);
        let sheet = sample.document.sheets().iter().find(|sheet| sheet.page == page);
        let sheet = sheet.ok_or("the document has no such page".to_owned());
        jpeg(sheet.and_then(|sheet| reader.draw(sample.file.path(), sheet).map_err(|error| error.message)))
    })
    .await
}

pub(super) async fn preview(State(app): Shared, body: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let (workspace, Trial { sample, design, project, with_model }) = (app.workspace()?, parse_json(&body)?);
        let project = project.map(|name| app.project(Some(&name))).transpose()?;
        let intake = project.as_ref().map(|project| project.intake()).transpose()?;
        let task = design.task(workspace, intake.map(|intake| intake.folder.as_path()))?;
        let (task, sample) = ((workspace.govern)(task).map_err(ApiError::malformed)?, app.samples.find(&sample)?);
        let cascade = if with_model { workspace.cascade.clone() } else { Arc::new(Cascade::new(Arc::new(NoModel))) };
        cascade.ready_to_start(&task).map_err(ApiError::internal)?;
        let record = cascade.extract(&task, &sample.document);
        Ok(Json(json!({"answer": record.answer(), "fields": record.fields, "violations": record.violations})))
    })
    .await
}
