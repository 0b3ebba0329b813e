//! A server of the user's own that is named with no `models.toml`: `ollama/NAME`, or a name and a base URL.

use std::net::IpAddr;

use super::{Provider, RemoteEntry, SchemaMode};

const OLLAMA_PREFIX: &str = "ollama/";
const OLLAMA_PORT: u16 = 11434;

impl RemoteEntry {
    /// `model` at a server that speaks OpenAI's API, such as llama-server or vLLM. A URL with no path gets `/v1`.
    /// It is on site only if it is on loopback.
    pub fn on_server(model: &str, base_url: &str) -> Self {
        let base_url = base_url.trim().trim_end_matches('/');
        let (authority, path) = split_path(base_url.split_once("://").map_or(base_url, |(_, rest)| rest));
        let ollama_model = ollama_model(model);
        Self {
            provider: Provider::OpenAi,
            model: ollama_model.unwrap_or(model).to_owned(),
            base_url: Some(if path.is_empty() { format!("{base_url}/v1") } else { base_url.to_owned() }),
            api_key_env: None,
            prices: None,
            on_site: is_loopback(split_port(authority).0) && !is_relayed(model),
            sees_pictures: false,
            schema_mode: SchemaMode::Native,
            context: None,
            timeout_seconds: None,
            retries: None,
            concurrency: None,
            effort: ollama_model.map(|model| least_effort(model).to_owned()),
            ca_file: None,
            is_named_as_own: !is_relayed(model),
        }
    }

    /// What `ollama/NAME` stands for, if `name` has that form.
    pub(super) fn on_ollama(name: &str) -> Option<Self> {
        ollama_model(name)?;
        Some(Self::on_server(name, &ollama_url(&std::env::var("OLLAMA_HOST").unwrap_or_default())))
    }

    /// Whether it is the user's own server, whose calls cost nothing.
    pub fn is_own_server(&self) -> bool {
        (self.is_named_as_own || self.on_site) && self.prices.is_none()
    }
}

/// Whether a URL's host is this machine. No name is looked up, since its address could change before the request.
pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

fn ollama_model(name: &str) -> Option<&str> {
    let (prefix, model) = name.split_at_checked(OLLAMA_PREFIX.len())?;
    (prefix.eq_ignore_ascii_case(OLLAMA_PREFIX) && !model.is_empty()).then_some(model)
}

/// Ollama passes the requests for a model with the tag `cloud` or `SIZE-cloud` on to its maker's service.
fn is_relayed(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    model.ends_with(":cloud") || model.ends_with("-cloud")
}

/// Ollama's models think unless told not to, which copying does not need. gpt-oss always thinks.
fn least_effort(model: &str) -> &'static str {
    if model.contains("gpt-oss") { "low" } else { "none" }
}

/// The API's address, from an `OLLAMA_HOST` in which the scheme, the host and the port may each be missing.
fn ollama_url(variable: &str) -> String {
    let given = variable.trim().trim_matches(['"', '\'']).trim_end_matches('/');
    let (scheme, rest) = given.split_once("://").unzip();
    let (authority, path) = split_path(rest.unwrap_or(given));
    let (host, port) = split_port(authority);
    // The variable also tells the server where to listen, and "everywhere" includes loopback.
    let host = match host.trim_matches(['[', ']']) {
        "" | "0.0.0.0" => "127.0.0.1".to_owned(),
        "::" => "[::1]".to_owned(),
        host if host.contains(':') => format!("[{host}]"),
        host => host.to_owned(),
    };
    // As in Ollama's own client, a scheme brings its usual port.
    let port = match (port, scheme) {
        (Some(port), _) => format!(":{port}"),
        (None, None) => format!(":{OLLAMA_PORT}"),
        (None, Some(_)) => String::new(),
    };
    format!("{}://{host}{port}{}/v1", scheme.unwrap_or("http"), path.trim_end_matches("/v1"))
}

fn split_path(address: &str) -> (&str, &str) {
    address.split_at(address.find('/').unwrap_or(address.len()))
}

fn split_port(authority: &str) -> (&str, Option<&str>) {
    match authority.rsplit_once(':') {
        // The colons of an IPv6 address part no port.
        Some((host, port)) if port.parse::<u16>().is_ok() && (!host.contains(':') || host.ends_with(']')) => {
            (host, Some(port))
        }
        _ => (authority, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_is_read_in_each_of_its_forms() {
        for (variable, url) in [
            ("", "http://127.0.0.1:11434/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":8000", "http://127.0.0.1:8000/v1"),
            ("[::]:8000", "http://[::1]:8000/v1"),
            ("::1", "http://[::1]:11434/v1"),
            (" \"gpu.example\" ", "http://gpu.example:11434/v1"),
            ("https://gpu.example/ollama/", "https://gpu.example/ollama/v1"),
            ("http://localhost:11434/v1", "http://localhost:11434/v1"),
        ] {
            assert_eq!(ollama_url(variable), url);
        }
    }

    #[test]
    fn only_loopback_is_on_site_by_itself() {
        for url in ["http://localhost:8080", "http://127.0.0.2/v1", "https://[::1]:8000/v1/", "http://LOCALHOST"] {
            assert!(RemoteEntry::on_server("m", url).on_site, "{url}");
        }
        for url in ["http://10.0.0.5:8000", "http://localhost.example/v1", "http://127.0.0.1:80@gpu.example/v1"] {
            let entry = RemoteEntry::on_server("m", url);
            assert!(!entry.on_site && entry.is_own_server(), "{url}");
        }
        let relayed = RemoteEntry::on_server("ollama/gpt-oss:120b-cloud", "http://localhost:11434");
        assert!(!relayed.on_site && !relayed.is_own_server());
    }
}
