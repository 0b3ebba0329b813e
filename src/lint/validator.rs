//! JSON Schema validation, with each error named as a rule.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use rightshape_mask::references::with_plain_references;
use serde_json::Value;

use super::{Violation, excerpt, rules};
use crate::shape::child_pointer;

pub(crate) struct Validator(jsonschema::Validator);

impl Validator {
    pub fn new(schema: &Value) -> Result<Self, String> {
        let validator = jsonschema::options().should_validate_formats(true).build(&with_plain_references(schema));
        validator.map(Self).map_err(|error| match error.kind() {
            Kind::Referencing(cause) => {
                format!("{cause}; a `$ref` must point into the same file, as in \"#/$defs/name\"")
            }
            _ => format!("not a valid JSON Schema at `#{}`: {}", error.instance_path(), excerpt(&error.to_string())),
        })
    }

    pub fn violations(&self, answer: &Value) -> Vec<Violation> {
        let mut found = Vec::new();
        self.0.iter_errors(answer).for_each(|error| name(&error, &mut found));
        found
    }
}

fn name(error: &ValidationError<'_>, found: &mut Vec<Violation>) {
    let pointer = error.instance_path().as_str();
    let rule = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if let Some(branch) = nearest(context, pointer) => {
            return branch.iter().for_each(|error| name(error, found));
        }
        Kind::Required { property } => {
            let pointer = child_pointer(pointer, property.as_str().unwrap_or_default());
            return found.push(Violation::new(rules::HOLLOW_FIELD, pointer, "the required field is missing"));
        }
        Kind::Enum { .. } | Kind::Constant { .. } => rules::BAD_ENUM,
        Kind::Minimum { .. }
        | Kind::Maximum { .. }
        | Kind::ExclusiveMinimum { .. }
        | Kind::ExclusiveMaximum { .. }
        | Kind::MultipleOf { .. }
        | Kind::MinLength { .. }
        | Kind::MaxLength { .. }
        | Kind::MinItems { .. }
        | Kind::MaxItems { .. } => rules::OUT_OF_RANGE,
        _ => rules::SCHEMA,
    };
    let message = error.masked_with(excerpt(&error.instance().to_string())).to_string();
    found.push(Violation::new(rule, pointer, message));
}

/// The errors of the branch that the value was evidently meant for: the right type and tag, and the fewest errors.
fn nearest<'a>(branches: &'a [Vec<ValidationError<'static>>], pointer: &str) -> Option<&'a [ValidationError<'static>]> {
    let distance = |error: &ValidationError<'_>| match error.kind() {
        Kind::Constant { .. } | Kind::Enum { .. } => 100,
        _ => 1,
    };
    let is_wrong_type = |error: &ValidationError<'_>| {
        matches!(error.kind(), Kind::Type { .. }) && error.instance_path().as_str() == pointer
    };
    let candidates = branches.iter().filter(|errors| !errors.is_empty() && !errors.iter().any(is_wrong_type));
    candidates.min_by_key(|errors| errors.iter().map(distance).sum::<usize>()).map(Vec::as_slice)
}
