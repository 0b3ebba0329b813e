//! The two pages, and the files that they share.

use axum::Router;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;

pub(super) const EXTRACT: &str = include_str!("extract.html");
pub(super) const REVIEW: &str = include_str!("review.html");
/// Where the scripts and the style sheet are served.
pub(super) const ASSETS: &str = "/assets/";

/// A page runs only these files, talks only to this server, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const FILES: [(&str, &str); 8] = [
    ("style.css", include_str!("style.css")),
    ("common.js", include_str!("common.js")),
    ("editor.js", include_str!("editor.js")),
    ("fields.js", include_str!("fields.js")),
    ("viewer.js", include_str!("viewer.js")),
    ("sheet.js", include_str!("sheet.js")),
    ("extract.js", include_str!("extract.js")),
    ("review.js", include_str!("review.js")),
];

/// `page` at the root, with its files.
pub(super) fn routes<S: Clone + Send + Sync + 'static>(page: &'static str) -> Router<S> {
    let root = Router::new().route("/", get(([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page))));
    FILES.into_iter().fold(root, |router, (name, text)| {
        let kind = if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
        router.route(&format!("{ASSETS}{name}"), get(([(header::CONTENT_TYPE, kind)], text)))
    })
}
