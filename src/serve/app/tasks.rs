//! A project's task: an ordinary `task.toml` and `schema.json`, written from what the page's form holds.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use rightshape_base::files;
use serde::Deserialize;
use serde_json::{Value, json};

use super::project::DOCUMENTS;
use super::uploads::plain_name;
use super::{Opened, Shared, Workspace, not_kept, off_thread};
use crate::serve::error::{ApiError, Result};
use crate::serve::tasks::{bad_schema, ensure_schema_fits};
use crate::serve::turn::parse_json;
use crate::shape::Locale;
use crate::task::{Task, starter_toml};

pub(super) const TASK: &str = "task.toml";
/// The name of every task that starts from no other. Escalation is capped by name, so a project cannot choose it.
const OWN_TASK: &str = "documents";

/// What a person has asked for.
#[derive(Deserialize)]
pub(super) struct Design {
    /// The name of the task that it starts from.
    base: Option<String>,
    schema: Value,
    locale: Option<String>,
}

#[derive(Deserialize)]
struct NewProject {
    name: String,
    design: Design,
}

impl Design {
    /// The text of its `task.toml`. That of an existing project keeps all but its locale.
    fn toml(&self, workspace: &Workspace, project: Option<&Path>) -> Result<String> {
        ensure_schema_fits(&self.schema, "schema")?;
        let text = match (project, &self.base) {
            (Some(folder), _) => fs::read_to_string(folder.join(TASK)).map_err(not_kept)?,
            (None, Some(name)) => {
                let base = workspace.tasks.iter().find(|task| task.id().name == *name);
                base.ok_or_else(|| ApiError::invalid("base", "there is no such task"))?.source().toml()
            }
            (None, None) => {
                starter_toml(&Task::from_schema(OWN_TASK, self.schema.clone()).map_err(bad_schema("schema"))?)
            }
        };
        if self.locale == key_of(&text, "locale") || (project.is_none() && self.locale.is_none()) {
            return Ok(text);
        }
        let mut lines = Vec::new();
        if let Some(tag) = &self.locale {
            tag.parse::<Locale>().map_err(|error| ApiError::invalid("locale", error))?;
            lines.push(format!("locale = {}", toml::Value::from(tag.as_str())));
        }
        lines.extend(text.lines().filter(|line| key_of(line, "locale").is_none()).map(str::to_owned));
        Ok(lines.join("\n") + "\n")
    }

    /// The task that saving would give.
    pub fn task(&self, workspace: &Workspace, project: Option<&Path>) -> Result<Task> {
        let (toml, folder) = (self.toml(workspace, project)?, project.unwrap_or(&workspace.folder));
        Task::from_texts(&toml, &folder.join(TASK), &self.schema.to_string()).map_err(bad_schema("schema"))
    }

    fn write(&self, toml: &str, folder: &Path) -> io::Result<()> {
        let schema = key_of(toml, "schema").unwrap_or("schema.json".into());
        files::replace(&folder.join(schema), |file| writeln!(file, "{:#}", self.schema))?;
        files::replace(&folder.join(TASK), |file| file.write_all(toml.as_bytes()))
    }
}

fn key_of(toml: &str, key: &str) -> Option<String> {
    Some(toml.parse::<toml::Table>().ok()?.get(key)?.as_str()?.to_owned())
}

impl Workspace {
    /// The task that reads the documents of the project in `folder`.
    pub(super) fn task_in(&self, folder: &Path) -> anyhow::Result<Task> {
        let (task, toml) = (Task::load(folder)?, fs::read_to_string(folder.join(TASK))?);
        // An unchanged copy of a served task stands for that task, with its examples and its gate.
        match self.tasks.iter().find(|served| served.schema() == task.schema() && served.source().toml() == toml) {
            Some(served) => Ok(served.clone()),
            None => (self.govern)(task),
        }
    }
}

pub(super) async fn create(State(app): Shared, body: Bytes) -> Result<Json<Value>> {
    off_thread(move || {
        let (workspace, NewProject { name, design }) = (app.workspace()?, parse_json(&body)?);
        let name = plain_name(&name);
        if name.is_empty() {
            return Err(ApiError::invalid("name", "a project needs a name"));
        }
        design.task(workspace, None)?;
        let (toml, folder) = (design.toml(workspace, None)?, workspace.folder.join(&name));
        let taken = || ApiError::new(StatusCode::CONFLICT, "name_taken", "there is a project or a folder of that name");
        if app.project(Some(&name)).is_ok() {
            return Err(taken());
        }
        fs::create_dir_all(&workspace.folder).map_err(not_kept)?;
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(taken()),
            made => made.map_err(not_kept)?,
        }
        // The folder of documents comes last, since it makes the folder a project.
        design.write(&toml, &folder).and_then(|()| fs::create_dir(folder.join(DOCUMENTS))).map_err(not_kept)?;
        match app.open_new_projects().into_iter().find(|(broken, _)| *broken == name) {
            Some((_, error)) => Err(not_kept(error)),
            None => Ok(Json(json!({"name": name}))),
        }
    })
    .await
}

pub(super) async fn show(Opened(project): Opened) -> Result<Json<Value>> {
    off_thread(move || {
        let folder = &project.intake()?.folder;
        let task = Task::load(folder).map_err(bad_schema("schema"))?;
        let locale = key_of(&fs::read_to_string(folder.join(TASK)).map_err(not_kept)?, "locale");
        Ok(Json(json!({"name": task.id().name, "schema": task.schema(), "locale": locale, "folder": folder.to_str()})))
    })
    .await
}

pub(super) async fn change(State(app): Shared, Opened(project): Opened, body: Bytes) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    struct Change {
        /// The schema that the person started from.
        was: Value,
        design: Design,
    }
    off_thread(move || {
        let (workspace, intake, Change { was, design }) = (app.workspace()?, project.intake()?, parse_json(&body)?);
        let folder = intake.folder.as_path();
        if Task::load(folder).is_ok_and(|now| *now.schema() != was && *now.schema() != design.schema) {
            return Err(ApiError::new(StatusCode::CONFLICT, "changed", "the fields were changed in the meantime"));
        }
        design.task(workspace, Some(folder))?;
        design.write(&design.toml(workspace, Some(folder))?, folder).map_err(not_kept)?;
        intake.take_new_task();
        Ok(Json(json!({"name": project.name})))
    })
    .await
}
