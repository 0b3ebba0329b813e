//! Where an entry's requests go, and which key may go with them.

use reqwest::Url;
use reqwest::header::HeaderValue;

use crate::ErrorKind;
use crate::model::{Provider, RemoteEntry};

const MAX_QUOTED_CHARS: usize = 400;

/// An entry that cannot work as it stands. The message has the remedy, and never a key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("model `{model}`: {cause}")]
pub struct SetupError {
    model: String,
    cause: String,
}

impl SetupError {
    pub(super) fn new(model: &str, cause: String) -> Self {
        Self { model: model.to_owned(), cause }
    }

    /// What is wrong, for a caller to match.
    pub fn kind(&self) -> ErrorKind {
        if self.cause.contains("API key") { ErrorKind::Denied } else { ErrorKind::Invalid }
    }
}

struct Vendor {
    base_url: &'static str,
    host: &'static str,
    base_variable: &'static str,
    key_variables: &'static [&'static str],
    path: &'static str,
    /// Ends of a base URL that people paste, and that `path` supplies.
    surplus: &'static [&'static str],
}

const OPENAI: Vendor = Vendor {
    base_url: "https://api.openai.com/v1",
    host: "api.openai.com",
    base_variable: "OPENAI_BASE_URL",
    key_variables: &["OPENAI_API_KEY"],
    path: "/chat/completions",
    surplus: &["/chat/completions"],
};

const ANTHROPIC: Vendor = Vendor {
    base_url: "https://api.anthropic.com",
    host: "api.anthropic.com",
    base_variable: "ANTHROPIC_BASE_URL",
    key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    path: "/v1/messages",
    surplus: &["/v1/messages", "/v1"],
};

pub(super) struct Endpoint {
    pub url: Url,
    /// The base URL without its query, which may hold a secret.
    pub shown: String,
    pub is_vendor: bool,
    key: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Vendor {
    fn request_url(&self, base: &str, source: &str) -> Result<Url, String> {
        let url = Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| format!("{source} is not a URL that starts with http:// or https://"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(format!("{source} holds a user name or password; name the key's variable in `api_key_env`"));
        }
        let path = url.path().trim_end_matches('/');
        let path = self.surplus.iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path).to_owned();
        url.set_path(&(path + self.path));
        Ok(url)
    }
}

impl Endpoint {
    pub fn new(entry: &RemoteEntry) -> Result<Self, String> {
        let vendor = match entry.provider {
            Provider::OpenAi => OPENAI,
            Provider::Anthropic => ANTHROPIC,
        };
        let default_base = variable(vendor.base_variable);
        let default_url = vendor.request_url(default_base.as_deref().unwrap_or(vendor.base_url), vendor.base_variable);
        let url = entry.base_url.as_ref().map_or(default_url.clone(), |base| {
            vendor.request_url(base, "its base URL (`base_url`, --base-url or OLLAMA_HOST)")
        })?;
        let base_path = url.path().strip_suffix(vendor.path).unwrap_or_default();
        let shown = url.origin().ascii_serialization() + base_path;
        let is_vendor = url.host_str().is_some_and(|host| host.ends_with(vendor.host));
        if entry.on_site && is_vendor {
            return Err(format!("it is marked `on_site`, but points at {shown}; give it your server's `base_url`"));
        }

        let key = match &entry.api_key_env {
            Some(name) if !is_variable_name(name) => {
                return Err("`api_key_env` takes the name of an environment variable, not the key itself".into());
            }
            Some(name) => Some(variable(name).ok_or_else(|| format!("{name} is not set; set it to the API key"))?),
            // The vendor's variables hold the key for the default base URL, and for no other.
            None if default_url.as_ref() == Ok(&url) => {
                let key = vendor.key_variables.iter().copied().find_map(variable);
                if key.is_none() && is_vendor {
                    return Err(format!("{shown} needs an API key; set {}", vendor.key_variables[0]));
                }
                key
            }
            None if is_vendor => return Err(format!("{shown} needs an API key; name its variable in `api_key_env`")),
            None => None,
        };
        if key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err("its API key holds a space or a character beyond ASCII; copy it again".into());
        }
        Ok(Self { url, shown, is_vendor, key })
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", self.key.as_ref()?)).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    /// A server's words, fit for a record: one short line, without the key, which some servers echo.
    pub fn quote(&self, text: &str) -> String {
        let text = self.key.as_ref().map_or(text.to_owned(), |key| text.replace(key, "[key]"));
        // OpenAI echoes a wrong key's first and last characters around asterisks.
        let words = text.split_whitespace().map(|word| if word.contains("****") { "[key]" } else { word });
        let line = words.collect::<Vec<_>>().join(" ");
        line.chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect()
    }
}

/// Keys have hyphens, or are long runs of mixed case.
fn is_variable_name(name: &str) -> bool {
    let is_long_and_mixed = name.len() >= 32 && name.contains(char::is_lowercase) && name.contains(char::is_numeric);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !is_long_and_mixed
}
