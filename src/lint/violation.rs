//! What a failed check reports.

use serde::{Deserialize, Serialize};

/// One broken rule.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// A name from [`rules`], or one that the task gave.
    pub rule: String,
    /// A JSON Pointer into the answer; empty for the answer as a whole.
    pub field: String,
    pub message: String,
}

impl Violation {
    pub fn new(rule: impl Into<String>, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { rule: rule.into(), field: field.into(), message: message.into() }
    }

    /// Whether it is an outage or a cap, so that another try may do better.
    pub fn is_retryable(&self) -> bool {
        use rules::{CANCELLED, ESCALATION_CAPPED, SPEND_CAPPED, TIER_UNAVAILABLE, TOKEN_CAPPED};
        [TIER_UNAVAILABLE, ESCALATION_CAPPED, SPEND_CAPPED, TOKEN_CAPPED, CANCELLED].contains(&self.rule.as_str())
    }

    /// Whether it is about what a model answered, rather than about the input or the machinery.
    pub fn is_content_failure(&self) -> bool {
        use rules::{BAD_INPUT, CONTEXT_OVERFLOW, INTERNAL_ERROR, MODEL_ERROR};
        !self.is_retryable()
            && ![BAD_INPUT, CONTEXT_OVERFLOW, MODEL_ERROR, INTERNAL_ERROR].contains(&self.rule.as_str())
    }
}

/// The stable names of the built-in rules. `docs/rules.md` says when each fails.
pub mod rules {
    pub const TRUNCATED: &str = "truncated";
    pub const AMBIGUOUS: &str = "ambiguous";
    pub const UNREADABLE: &str = "unreadable";
    pub const REFUSED: &str = "refused";

    pub const SCHEMA: &str = "schema";
    pub const BAD_ENUM: &str = "bad_enum";
    pub const OUT_OF_RANGE: &str = "out_of_range";
    pub const HOLLOW_FIELD: &str = "hollow_field";
    pub const UNGROUNDED: &str = "ungrounded";
    pub const ALTERED_VALUE: &str = "altered_value";
    pub const UNKNOWN_REFERENCE: &str = "unknown_reference";
    pub const AGGREGATE_MISMATCH: &str = "aggregate_mismatch";
    pub const DATE_ORDER: &str = "date_order";
    pub const UNCUED: &str = "uncued";
    pub const CONFLICTING_VALUES: &str = "conflicting_values";
    pub const LOW_CONFIDENCE: &str = "low_confidence";

    pub const BAD_INPUT: &str = "bad_input";
    pub const CONTEXT_OVERFLOW: &str = "context_overflow";
    pub const MODEL_ERROR: &str = "model_error";
    pub const TIER_UNAVAILABLE: &str = "tier_unavailable";
    pub const ESCALATION_CAPPED: &str = "escalation_capped";
    pub const SPEND_CAPPED: &str = "spend_capped";
    pub const TOKEN_CAPPED: &str = "token_capped";
    pub const CANCELLED: &str = "cancelled";
    pub const INTERNAL_ERROR: &str = "internal_error";
}
