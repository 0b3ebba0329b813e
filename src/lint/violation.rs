//! What a failed check reports.

use serde::{Deserialize, Serialize};

/// One broken rule.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(from = "Stored", into = "Stored")]
#[non_exhaustive]
pub struct Violation {
    /// A name from [`rules`], or one that the task gave.
    pub rule: String,
    /// A JSON Pointer into the answer; empty for the answer as a whole.
    pub field: String,
    /// The fault, in words for a person or a model.
    pub message: String,
    /// What may be done about it.
    pub class: ViolationClass,
}

/// What can be done about a violation.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ViolationClass {
    /// The answer is at fault. Only this class goes up to a bigger model.
    Content,
    /// A tier gave no answer, and may on another try.
    Outage,
    /// A limit of the policy stopped the document, and may not on another run.
    Cap,
    /// The input or the set-up is at fault, and no other try or tier would do better.
    Final,
}

/// The class of each built-in rule that is not about content.
const CLASSES: [(&str, ViolationClass); 14] = [
    (rules::TIER_UNAVAILABLE, ViolationClass::Outage),
    (rules::DISK_FULL, ViolationClass::Outage),
    (rules::CANCELLED, ViolationClass::Outage),
    (rules::ESCALATION_CAPPED, ViolationClass::Cap),
    (rules::SPEND_CAPPED, ViolationClass::Cap),
    (rules::TOKEN_CAPPED, ViolationClass::Cap),
    (rules::WRONG_KIND, ViolationClass::Final),
    (rules::SEVERAL_DOCUMENTS, ViolationClass::Final),
    (rules::DUPLICATE, ViolationClass::Final),
    (rules::REJECTED, ViolationClass::Final),
    (rules::BAD_INPUT, ViolationClass::Final),
    (rules::CONTEXT_OVERFLOW, ViolationClass::Final),
    (rules::MODEL_ERROR, ViolationClass::Final),
    (rules::INTERNAL_ERROR, ViolationClass::Final),
];

/// A violation in a record. Its class is written only where it is not that of the built-in rule of its name.
#[derive(Deserialize, Serialize)]
struct Stored {
    rule: String,
    field: String,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class: Option<ViolationClass>,
}

impl Violation {
    /// A violation of a built-in rule, with that rule's class. Any other name is a rule about content.
    pub fn new(rule: impl Into<String>, field: impl Into<String>, message: impl Into<String>) -> Self {
        let rule = rule.into();
        Self { class: built_in_class(&rule), rule, field: field.into(), message: message.into() }
    }

    /// A violation of a task's own rule, which is about content whatever its name.
    pub(crate) fn of_content(rule: impl Into<String>, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { class: ViolationClass::Content, ..Self::new(rule, field, message) }
    }

    /// Whether it is an outage or a cap, so that another try may do better.
    pub fn is_retryable(&self) -> bool {
        matches!(self.class, ViolationClass::Outage | ViolationClass::Cap)
    }

    /// Whether it is about what a model answered, rather than about the input or the machinery.
    pub fn is_content_failure(&self) -> bool {
        self.class == ViolationClass::Content
    }
}

fn built_in_class(rule: &str) -> ViolationClass {
    CLASSES.iter().find(|(name, _)| *name == rule).map_or(ViolationClass::Content, |(_, class)| *class)
}

impl From<Stored> for Violation {
    fn from(Stored { rule, field, message, class }: Stored) -> Self {
        Self { class: class.unwrap_or(built_in_class(&rule)), rule, field, message }
    }
}

impl From<Violation> for Stored {
    fn from(Violation { rule, field, message, class }: Violation) -> Self {
        Self { class: (class != built_in_class(&rule)).then_some(class), rule, field, message }
    }
}

/// The stable names of the built-in rules. `docs/failures.md` says when each fails.
pub mod rules {
    /// The answer is cut off.
    pub const TRUNCATED: &str = "truncated";
    /// The text gives two answers, or a number or date reads two ways.
    pub const AMBIGUOUS: &str = "ambiguous";
    /// The text holds no answer.
    pub const UNREADABLE: &str = "unreadable";
    /// The provider declined to answer.
    pub const REFUSED: &str = "refused";

    /// A keyword of the schema fails that no other rule covers.
    pub const SCHEMA: &str = "schema";
    /// A value is not in its `enum` or `const`.
    pub const BAD_ENUM: &str = "bad_enum";
    /// A value breaks a bound on its size, length, count or multiple.
    pub const OUT_OF_RANGE: &str = "out_of_range";
    /// A required value is missing, blank, null or a placeholder.
    pub const HOLLOW_FIELD: &str = "hollow_field";
    /// The document does not hold the value.
    pub const UNGROUNDED: &str = "ungrounded";
    /// A reshaped answer adds, swaps, picks or drops a value of its draft.
    pub const ALTERED_VALUE: &str = "altered_value";
    /// An ID is not in its source set.
    pub const UNKNOWN_REFERENCE: &str = "unknown_reference";
    /// Parts do not add up, or a list lacks a row.
    pub const AGGREGATE_MISMATCH: &str = "aggregate_mismatch";
    /// A start is after its end.
    pub const DATE_ORDER: &str = "date_order";
    /// The field's caption plainly stands beside another value.
    pub const UNCUED: &str = "uncued";
    /// Two parts of one document give different values.
    pub const CONFLICTING_VALUES: &str = "conflicting_values";
    /// A second reading doubts a value, or the answer is below the gate.
    pub const LOW_CONFIDENCE: &str = "low_confidence";

    /// The document cannot be read, or is empty.
    pub const BAD_INPUT: &str = "bad_input";
    /// The prompt does not fit the model's context, even in parts.
    pub const CONTEXT_OVERFLOW: &str = "context_overflow";
    /// The model rejected this request.
    pub const MODEL_ERROR: &str = "model_error";
    /// An outage, a rate limit, a time-out, a bad key or no credit.
    pub const TIER_UNAVAILABLE: &str = "tier_unavailable";
    /// Too large a share of recent documents went up.
    pub const ESCALATION_CAPPED: &str = "escalation_capped";
    /// The call could pass a cap on spending.
    pub const SPEND_CAPPED: &str = "spend_capped";
    /// The document used up its tokens.
    pub const TOKEN_CAPPED: &str = "token_capped";
    /// The document is not of the task's kind.
    pub const WRONG_KIND: &str = "wrong_kind";
    /// The file holds more than one document.
    pub const SEVERAL_DOCUMENTS: &str = "several_documents";
    /// The same bytes, or the same key fields, came before.
    pub const DUPLICATE: &str = "duplicate";
    /// A person turned the document down.
    pub const REJECTED: &str = "rejected";
    /// An answer could not have been kept, so nothing was sent.
    pub const DISK_FULL: &str = "disk_full";
    /// The caller left.
    pub const CANCELLED: &str = "cancelled";
    /// A fault in rightshape.
    pub const INTERNAL_ERROR: &str = "internal_error";
}
