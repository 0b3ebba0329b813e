//! Tests of `remote`, against mocks on loopback.

mod answers;
mod failures;
mod llama_server;
pub mod mock;
#[cfg(feature = "local")]
mod network;
#[cfg(feature = "cli")]
mod own_server;
mod rules;
mod schemas;
#[cfg(feature = "cli")]
mod services;

use std::sync::Arc;

use rightshape::model::{Catalog, Message, ModelEntry, RemoteEntry, Request, Role};
use serde_json::Value;

fn request() -> Request {
    Request::new(vec![Message::new(Role::System, "Extract."), Message::new(Role::User, "TOTAL 12.50")], 300)
}

fn request_under(schema: Value) -> Request {
    let mut request = request();
    request.schema = Some(Arc::new(schema));
    request
}

/// The entry that these lines of a `models.toml` describe.
fn entry(lines: &str) -> RemoteEntry {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("[models.test]\n{lines}")).unwrap();
    match Catalog::default().with_file(file.path()).unwrap().resolve("test") {
        Ok(ModelEntry::Remote(entry)) => entry,
        _ => panic!("not a remote model: {lines}"),
    }
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "`{part}` is not in: {message}");
}
