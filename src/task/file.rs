//! The keys of `task.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rightshape_page::kinds::Kind;
use serde::Deserialize;
use toml::Spanned;

use super::Policy;
use crate::lint::Check;
use crate::shape::{DateOrder, DecimalMark};

pub(super) const FORMAT: u32 = 2;

type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TaskFile {
    pub format: Option<u32>,
    pub name: Option<String>,
    pub version: Option<toml::Value>,
    pub schema: Option<PathBuf>,
    pub instructions: Option<String>,
    pub locale: Option<Text>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub placeholders: Option<Vec<String>>,
    pub max_tokens: Option<std::num::NonZeroUsize>,
    pub packs: Option<Spanned<Vec<Text>>>,
    pub kinds: Vec<Kind>,
    pub key_fields: Vec<Text>,
    pub judgment: Option<Text>,
    pub fields: BTreeMap<Text, FieldTable>,
    pub sources: BTreeMap<Text, SourceTable>,
    pub rules: RuleTables,
    #[serde(alias = "examples")]
    pub demonstrations: Vec<ExampleTable>,
    pub escalation: Option<Spanned<Policy>>,
}

impl TaskFile {
    /// A file that names no format is of the first one that has its keys.
    pub fn format(&self) -> u32 {
        self.format.unwrap_or(if self.packs.is_some() { 2 } else { 1 })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FieldTable {
    pub role: Option<Text>,
    pub grounded: Option<bool>,
    pub source: Option<Text>,
    pub check: Option<Check>,
    pub currency_of: Option<Text>,
    pub computed: Option<Text>,
    pub cues: Vec<String>,
    pub weak_cues: Vec<String>,
    #[serde(alias = "other_labels")]
    pub other_captions: Vec<String>,
    pub largest: bool,
    pub table: bool,
    pub adds_up_to: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SourceTable {
    pub values: Option<Vec<toml::Value>>,
    pub file: Option<PathBuf>,
    pub column: Option<String>,
    #[serde(alias = "label")]
    pub name_column: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RuleTables {
    pub sum: Vec<SumTable>,
    pub date_order: Vec<DateOrderTable>,
    pub assert: Vec<AssertTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SumTable {
    pub each: Option<Text>,
    pub parts: Vec<Text>,
    pub total: Text,
    pub tolerance: Option<Spanned<toml::Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DateOrderTable {
    pub each: Option<Text>,
    pub start: Text,
    pub end: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AssertTable {
    pub name: Text,
    pub each: Option<Text>,
    pub that: Text,
    pub field: Option<Text>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExampleTable {
    pub text: String,
    pub answer: Text,
    #[serde(default)]
    pub context: BTreeMap<String, Vec<String>>,
}

/// A string as it is, and a number as it is written.
pub(super) fn plain(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
