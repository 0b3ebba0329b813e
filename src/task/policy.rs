//! What a task lets go to the upper tier.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use serde::Deserialize;

/// The `[escalation]` table of `task.toml`. It is not part of the task's hash.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// What the upper tier is shown.
    pub send: Disclosure,
    /// The cap on the escalated share, from 0 to 1. Without one, a remote tier gets 0.2, plus a gate's share of
    /// rejects, and a local tier gets none.
    pub max_share: Option<f64>,
    /// How many of the latest documents the cap looks at.
    pub window: usize,
    /// Turns the kill switch on. It is tripped for as long as this file exists.
    pub kill_switch: Option<PathBuf>,
    /// A URL that alerts are posted to.
    pub webhook: Option<String>,
    /// The cap on one document's tokens, in and out, across its attempts.
    pub max_document_tokens: Option<u64>,
    /// The cap on a run's spending, in US dollars.
    pub max_spend: Option<f64>,
    /// The cap on a day's spending, from midnight UTC, in US dollars.
    pub max_daily_spend: Option<f64>,
    /// Replaces personal data with placeholders in all that goes off site.
    pub redact: bool,
    /// More to redact: regular expressions, by the name that their placeholders get. A whole match is replaced, or
    /// only its group named `value`.
    pub patterns: BTreeMap<String, String>,
}

/// What an escalation's prompt holds.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Disclosure {
    /// The failed object, its violations and the document.
    #[default]
    Document,
    /// The failed object and its violations.
    Object,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            send: Disclosure::default(),
            max_share: None,
            window: 500,
            kill_switch: None,
            webhook: None,
            max_document_tokens: None,
            max_spend: None,
            max_daily_spend: None,
            redact: false,
            patterns: BTreeMap::new(),
        }
    }
}

impl Policy {
    pub(crate) fn caps_spending(&self) -> bool {
        self.max_spend.is_some() || self.max_daily_spend.is_some()
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        crate::redact::own_patterns(&self.patterns)?;
        self.validate_limits().map_err(str::to_owned)
    }

    fn validate_limits(&self) -> Result<(), &'static str> {
        if self.max_share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            Err("`max_share` is a share from 0 to 1: write 0.2 for 20%")
        } else if !(1..=100_000).contains(&self.window) {
            Err("`window` must be from 1 to 100000")
        } else if self.max_spend.is_some_and(|dollars| dollars.is_nan() || dollars < 0.0) {
            Err("`max_spend` must be zero or more US dollars")
        } else if self.max_daily_spend.is_some_and(|dollars| dollars.is_nan() || dollars < 0.0) {
            Err("`max_daily_spend` must be zero or more US dollars")
        } else if self.kill_switch.is_some() && self.send == Disclosure::Object {
            Err("a kill switch sends whole documents, which `send = \"object\"` forbids; drop one of the two")
        } else if self.webhook.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            Err("`webhook` must be an http:// or https:// URL")
        } else {
            Ok(())
        }
    }
}

impl FromStr for Disclosure {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "document" => Ok(Self::Document),
            "object" => Ok(Self::Object),
            _ => Err("use `document` or `object`"),
        }
    }
}
