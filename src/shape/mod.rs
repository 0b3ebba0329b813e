//! Parse, repair and normalise an answer, with no model.
//!
//! Repair touches shape only: it never invents, rounds or chooses a value.

mod keys;
mod normalise;
mod outline;
mod path;
mod placeholders;
mod prose;
mod repair;
mod snap;
mod syntax;
mod transcript;

pub(crate) use keys::same_key;
pub(crate) use normalise::{Answer, Context, Snag, period};
pub(crate) use outline::{Outline, Property, Shape, ShapeId, Types, same_name};
pub(crate) use path::{FieldInfo, FieldKind, FieldPath, child_pointer};
pub(crate) use placeholders::Placeholders;
pub(crate) use prose::without_thinking;
pub use repair::RepairError;
pub(crate) use repair::{is_complete, read_answer, same_value};
pub use rightshape_page::print::{DateOrder, DecimalMark, Locale, UnknownLocale};
use serde_json::Value;
pub(crate) use transcript::Amounts;

/// Finds the answer in `text` and normalises it towards `schema`. It does not check the content.
///
/// ```
/// use rightshape::shape::{Locale, repair};
/// use serde_json::json;
///
/// let schema = json!({"properties": {"total": {"type": "number"}}});
/// let value = repair("Sure: {total: '1.234,50 €',}", &schema, Locale::default())?;
/// assert_eq!(value, json!({"total": 1234.5}));
/// # Ok::<(), rightshape::shape::RepairError>(())
/// ```
pub fn repair(text: &str, schema: &Value, locale: Locale) -> Result<Value, RepairError> {
    let context = Context { locale, document: None, placeholders: &Placeholders::default(), computed: &[] };
    read_answer(text, &Outline::new(schema), &context).map(|answer| answer.value)
}
