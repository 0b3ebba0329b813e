//! `/v1/extract` and `/v1/bucket`.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::header;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::{ApiError, Result};
use super::keep::Named;
use super::turn::{Turn, parse_json};
use super::{Server, Shared, chat, tasks};
use crate::cascade::{Options, Record};
use crate::document::{Document, ReadError, read_context};
use crate::eval::bucket::Forecast;
use crate::task::Task;

/// The keys of a JSON body, and the parts of a form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    task: Option<String>,
    schema: Option<Value>,
    model: Option<String>,
    locale: Option<String>,
    id: Option<Value>,
    text: Option<String>,
    context: Option<Value>,
    #[serde(default)]
    include_text: bool,
    /// So that a row of a labelled file can be posted as it is.
    #[serde(rename = "expected")]
    _expected: Option<IgnoredAny>,
    file: Option<IgnoredAny>,
}

struct Upload {
    name: String,
    bytes: Bytes,
}

struct Input {
    json: Bytes,
    upload: Option<Upload>,
}

struct Job {
    task: Task,
    document: std::result::Result<Document, ReadError>,
    named: Named,
    include_text: bool,
}

#[derive(Serialize)]
pub(super) struct Extracted {
    #[serde(flatten)]
    record: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub(super) async fn extract(State(server): Shared, request: Request) -> Result<Json<Extracted>> {
    let (turn, input) = receive(&server, request).await?;
    let Job { task, document, named, include_text } = turn.prepare(|server| input.job(server)).await?;
    match document {
        Ok(document) => {
            turn.work(move |server, cancel| {
                let record = server.extract(&task, &document, named, Options { cancel, ..Options::default() })?;
                Ok(Json(Extracted { record, text: include_text.then_some(document.text) }))
            })
            .await
        }
        Err(error) => {
            turn.prepare(move |server| {
                let record = server.keep(Record::bad_input(&task, &error.id, &error.message), &task, None, named)?;
                Ok(Json(Extracted { record, text: None }))
            })
            .await
        }
    }
}

/// Takes the body of an extraction or of a chat.
pub(super) async fn bucket(State(server): Shared, request: Request) -> Result<Json<Forecast>> {
    #[derive(Deserialize)]
    struct Kind {
        messages: Option<IgnoredAny>,
    }
    let (turn, input) = receive(&server, request).await?;
    turn.prepare(|server| {
        let (task, document) = if parse_json::<Kind>(&input.json)?.messages.is_some() {
            chat::first_check(server, &input.json)?
        } else {
            let Job { task, document, .. } = input.job(server)?;
            (task, document.map_err(ApiError::malformed)?)
        };
        Ok(Json(server.config.forecaster.forecast(&task, &document)))
    })
    .await
}

async fn receive(server: &Arc<Server>, request: Request) -> Result<(Turn, Input)> {
    let (head, body) = request.into_parts();
    let (turn, body) = Turn::begin(server, body).await?;
    let kind = head.headers.get(header::CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
    if !kind.is_some_and(|kind| kind.starts_with(b"multipart/")) {
        let is_json = |text: String| text.trim_start().starts_with(['{', '[']) || text.trim().is_empty();
        if !body.trim_ascii_start().starts_with(b"{") && !rightshape_base::text::decode(&body).is_ok_and(is_json) {
            return Err(ApiError::malformed(
                "the body is not JSON; upload a file, such as a PDF, as multipart/form-data (curl -F file=@a.pdf)",
            ));
        }
        return Ok((turn, Input { json: body, upload: None }));
    }
    let form = Multipart::from_request(Request::from_parts(head, body.into()), &()).await;
    Ok((turn, read_form(form.map_err(ApiError::malformed)?).await?))
}

async fn read_form(mut form: Multipart) -> Result<Input> {
    const MAX_PARTS: usize = 16;
    let broken = |error: axum::extract::multipart::MultipartError| ApiError::malformed(error.body_text());
    let (mut fields, mut upload) = (Map::new(), None);
    for _ in 0..MAX_PARTS {
        let Some(part) = form.next_field().await.map_err(broken)? else {
            return Ok(Input { json: Value::from(fields).to_string().into(), upload });
        };
        let (name, file_name) = (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
        let bytes = part.bytes().await.map_err(broken)?;
        if let Some(path) = file_name.filter(|_| name == "file") {
            let name = path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).unwrap_or("upload").to_owned();
            if upload.replace(Upload { name, bytes }).is_some() {
                return Err(ApiError::invalid("file", "a request takes one file; send one request for each"));
            }
            continue;
        }
        let about = |cause: &dyn std::fmt::Display| ApiError::malformed(format!("the part `{name}`: {cause}"));
        let text = rightshape_base::text::decode(&bytes).map_err(|error| about(&error))?;
        let value = match name.as_str() {
            _ if text.is_empty() => continue,
            "schema" | "context" | "include_text" => serde_json::from_str(&text).map_err(|error| about(&error))?,
            _ => text.into(),
        };
        fields.insert(name, value);
    }
    Err(ApiError::malformed(format!("the form has {MAX_PARTS} parts or more")))
}

impl Input {
    fn job(self, server: &Server) -> Result<Job> {
        let fields: Fields = parse_json(&self.json)?;
        if fields.file.is_some() {
            let message = "`file` cannot name a file or a URL; upload it as multipart/form-data (curl -F file=@a.pdf)";
            return Err(ApiError::invalid("file", message));
        }
        let served = &server.config.tasks;
        let of_model = server.task_of_model(fields.model.as_deref())?.map(|task| task.id().name.as_str());
        let mut task = match (fields.task.as_deref().or(of_model), fields.schema) {
            (name, None) => served.find(name)?.clone(),
            (None, Some(schema)) => {
                tasks::ensure_schema_fits(&schema, "schema")?;
                let task = Task::from_schema(&served.inline.id().name, schema).map_err(tasks::bad_schema("schema"))?;
                tasks::governed(task, &served.inline)?
            }
            (Some(_), Some(_)) => return Err(ApiError::invalid("schema", "give a `task` or a `schema`, not both")),
        };
        if let Some(tag) = fields.locale {
            task = task.with_locale(tag.parse().map_err(|error| ApiError::invalid("locale", error))?);
        }

        let named = if fields.id.is_some() { Named::ByClient } else { Named::ByServer };
        let id = match fields.id {
            Some(Value::String(id)) => Some(id),
            Some(Value::Number(id)) => Some(id.to_string()),
            Some(_) => return Err(ApiError::invalid("id", "`id` must be a string or a number")),
            None => self.upload.as_ref().map(|upload| upload.name.clone()),
        };
        let context = read_context(fields.context).map_err(|message| ApiError::invalid("context", message))?;
        let document = match (fields.text, self.upload) {
            (Some(text), None) => Ok(Document::new("", text)),
            (None, Some(Upload { name, bytes })) => server.config.reader.read_bytes(&name, &bytes),
            _ => return Err(ApiError::invalid("text", "give either `text` or an uploaded `file`")),
        };
        let document = match document.map(|document| Document { context, ..document }) {
            Ok(document) => Ok(Document { id: id.unwrap_or_else(|| document.hash()[..16].to_owned()), ..document }),
            Err(error) => Err(ReadError { id: id.unwrap_or_default(), ..error }),
        };
        Ok(Job { task, document, named, include_text: fields.include_text })
    }
}
