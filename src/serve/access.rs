//! Who may call: the key's holder or, without a key, programs on this machine. Never another site's page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use rightshape_base::text::sha256;

use super::error::{ApiError, Result};

/// These hold nothing of any caller or document.
const NEED_NO_KEY: [&str; 3] = ["/", "/health", "/openapi.json"];

pub(super) async fn guard(State(key): State<Option<Arc<str>>>, request: Request, next: Next) -> Result<Response> {
    if let Err(error) = check(key.as_deref(), request.uri().path(), request.headers()) {
        return Err(error.after_draining(request.into_body()).await);
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

fn check(key: Option<&str>, path: &str, headers: &HeaderMap) -> Result<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_foreign = match (text("sec-fetch-site"), text("origin")) {
        // A link from elsewhere may open the page.
        (Some(site), _) => !["same-origin", "none"].contains(&site) && path != "/",
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host")),
        (None, None) => false,
    };
    if is_foreign {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_origin", "pages of other sites may not call this"));
    }
    match key {
        // A site that points its own name at 127.0.0.1 is the same origin in the browser's eyes.
        None if text("host").is_some_and(|host| !is_loopback(host)) => {
            let message = "without a key, only localhost and loopback addresses are served; set RIGHTSHAPE_API_KEY";
            Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_host", message))
        }
        Some(_) if NEED_NO_KEY.contains(&path) || path.starts_with(super::pages::ASSETS) => Ok(()),
        Some(key) if !text("authorization").is_some_and(|given| bears(given, key)) => {
            let message = match text("authorization") {
                Some(_) => "that key is wrong; send the server's key as `Authorization: Bearer KEY`",
                None => "send the server's key as `Authorization: Bearer KEY`",
            };
            Err(ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message))
        }
        _ => Ok(()),
    }
}

/// Compares hashes, so that the time it takes tells nothing about the key.
fn bears(authorization: &str, key: &str) -> bool {
    let (scheme, given) = authorization.split_once(' ').unwrap_or_default();
    scheme.eq_ignore_ascii_case("bearer") && sha256(given.trim()) == sha256(key)
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
