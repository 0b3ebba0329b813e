//! The page and its files. They are served as they are written, so that no build step needs Node.

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

/// Where the scripts and the style sheets are served.
pub(super) const ASSETS: &str = "/assets/";
const PAGE: &str = include_str!("index.html");

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = files![
    "base.css",
    "screens.css",
    "main.js",
    "api.js",
    "ui.js",
    "words.js",
    "answers.js",
    "home.js",
    "setup.js",
    "design.js",
    "uploads.js",
    "results.js",
    "review.js",
    "decisions.js",
    "draft.js",
    "checks.js",
    "editor.js",
    "rows.js",
    "columns.js",
    "conflict.js",
    "viewer.js",
    "sheet.js",
    "vendor/preact.js",
    "vendor/hooks.js",
    "vendor/htm.js",
];

/// The page runs only these files and its own import map, talks only to this server, and cannot be framed.
fn policy() -> String {
    let map = PAGE.split_once("<script type=\"importmap\">").and_then(|(_, rest)| rest.split_once("</script>"));
    let hash = BASE64_STANDARD.encode(Sha256::digest(map.unwrap_or_default().0));
    format!(
        "default-src 'none'; script-src 'self' 'sha256-{hash}'; style-src 'self'; img-src data: blob:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let root = Router::new().route("/", get(([(header::CONTENT_SECURITY_POLICY, policy())], Html(PAGE))));
    FILES.iter().fold(root, |router, &(name, text)| {
        let kind = if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
        router.route(&format!("{ASSETS}{name}"), get(([(header::CONTENT_TYPE, kind)], text)))
    })
}
