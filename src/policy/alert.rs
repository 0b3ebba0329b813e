//! What a person is told when the escalation cap bites, or a batch waits.

use std::fmt;

use serde::Serialize;

/// Logged, and posted as JSON to the policy's webhook. It holds nothing of any document.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alert {
    /// `escalation_capped`, `kill_switch`, `kill_switch_failed`, `webhook_failed` or `tier_unavailable`.
    pub kind: &'static str,
    /// The task's name.
    pub task: String,
    /// Chat webhooks show the key `text`.
    #[serde(rename = "text")]
    pub message: String,
    /// The share of the latest documents that failed on content.
    pub share: f64,
    /// The share of escalations that the task's policy allows.
    pub max_share: f64,
}

impl Alert {
    #[cfg(feature = "remote")]
    pub(crate) fn post(&self, url: &str) -> Result<(), String> {
        let mut client = reqwest::blocking::Client::builder().timeout(std::time::Duration::from_secs(5));
        // A proxy's loopback is not ours.
        if reqwest::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(crate::model::server::is_loopback)) {
            client = client.no_proxy();
        }
        let response = client.build().and_then(|client| client.post(url).json(self).send()?.error_for_status());
        // A webhook's URL is often its secret.
        response.map(drop).map_err(|error| error.without_url().to_string())
    }

    #[cfg(not(feature = "remote"))]
    pub(crate) fn post(&self, _url: &str) -> Result<(), String> {
        Err("this build lacks the `remote` feature".into())
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({}): {}", self.kind, self.task, self.message)
    }
}
