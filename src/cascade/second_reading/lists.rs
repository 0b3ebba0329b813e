//! A list's second reading: the model lists its names alone, and its amounts. The check of rows ties the other cells
//! to those.

use std::collections::BTreeMap;

use rightshape_page::captions::Wanted;
use rightshape_page::table::Column;
use rightshape_page::{Layout, loose, name_as_phrase};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::question::introduction;
use super::{Doubt, Opinion, Shown};
use crate::cascade::Stage;
use crate::cascade::job::Job;
use crate::lint::{List, Violation};
use crate::shape::{FieldInfo, FieldKind};

/// A rank, as the readers' are: a long answer's own probability says little.
const AGREEMENT: f64 = 0.7;
const SHOWN_DIFFERENCES: usize = 3;

/// What each part of a long document gave for each column, by the column's pointer.
pub(in crate::cascade) type Listed = BTreeMap<String, Vec<Ways>>;
/// The values that one print can be read as.
type Ways = Vec<Value>;

impl Job<'_> {
    /// Lists the open lists of the part that was just drafted, while the model still holds it.
    pub fn list_part(&mut self) -> Result<(), Violation> {
        let Some(shown) = self.shown.take() else { return Ok(()) };
        for list in &self.judge.task.linter().lists {
            if self.judge.evidence().is_sure_of(&list.path.pointer()) {
                continue;
            }
            for field in self.telling_columns(list) {
                let values = self.list_again(list, field, &shown)?;
                self.listed.entry(field.path.pointer()).or_default().extend(values);
            }
        }
        Ok(())
    }

    /// `None` for a list that is not copied from the document.
    pub(super) fn compare_list(&mut self, list: &List, answer: &Value) -> Result<Option<Opinion>, Violation> {
        // The draft and the table's copy are two readings that share nothing.
        let copy = crate::lists::copied(list, self.judge.task.linter(), &self.judge.subject);
        let given = answer.pointer(&list.path.pointer());
        let drafted = self.attempts.iter().rfind(|attempt| attempt.stage == Stage::Draft);
        let drafted = drafted.and_then(|draft| self.judge.task.read(&draft.output, &self.judge.subject).ok());
        let drafted = drafted.as_ref().and_then(|draft| draft.value.pointer(&list.path.pointer()));
        if copy.is_some_and(|copy| [given, drafted].into_iter().all(|own| own.is_some_and(|own| copy.is(own)))) {
            return Ok(Some(Opinion::Supports(AGREEMENT)));
        }
        let mut opinion = None;
        for field in self.telling_columns(list) {
            opinion = Some(self.compare_column(list, field, answer)?);
            if matches!(opinion, Some(Opinion::Doubts(_))) {
                break;
            }
        }
        Ok(opinion)
    }

    fn compare_column(&mut self, list: &List, field: &FieldInfo, answer: &Value) -> Result<Opinion, Violation> {
        let second = match self.listed.remove(&field.path.pointer()) {
            Some(listed) => listed,
            None if self.shown.is_none() && self.parts("").is_some() => {
                let message = "no table bears these rows out, and the document is too long to list them again".into();
                return Ok(Opinion::Doubts(Doubt { probability: 1.0 - AGREEMENT, other: None, message }));
            }
            None => {
                let text = self.judge.subject.layout.text;
                let shown = self.shown.get_or_insert_with(|| Shown::new(text)).clone();
                self.list_again(list, field, &shown)?
            }
        };
        let first: Vec<_> = field.path.select(answer, "").into_iter().map(|(_, value)| value.clone()).collect();
        let known: FxHashSet<_> = first.iter().map(key).collect();
        let meant = |ways: &Ways| ways.iter().find(|way| known.contains(&key(way))).or(ways.first()).cloned();
        let second: Vec<_> = second.iter().filter_map(meant).collect();
        let (lacking, added) = (only_in(&first, &second), only_in(&second, &first));
        if lacking.is_empty() && added.is_empty() {
            return Ok(Opinion::Supports(AGREEMENT));
        }
        let differences = [("lacks", lacking), ("also has", added)].into_iter().filter(|(_, own)| !own.is_empty());
        let differences: Vec<_> = differences.map(|(verb, own)| format!("{verb} {}", own.join(", "))).collect();
        let message = format!("a second reading of {} {}; see which is meant", field.path, differences.join(", and "));
        Ok(Opinion::Doubts(Doubt { probability: 1.0 - AGREEMENT, other: Some(second.into()), message }))
    }

    /// The member that tells the rows apart best, and the amount.
    fn telling_columns<'l>(&self, list: &'l List) -> Vec<&'l FieldInfo> {
        let (task, subject) = (self.judge.task, &self.judge.subject);
        let rank = |field: &FieldInfo| {
            [FieldKind::Text, FieldKind::Number, FieldKind::Date].iter().position(|kind| *kind == field.kind)
        };
        let members = list.members.iter().filter(|member| {
            let field = &member.field;
            rank(field).is_some() && task.is_copied(field) && task.linter().source_name(&field.path, subject).is_none()
        });
        let amount = members.clone().find(|member| member.column == Some(Column::Amount));
        let naming = members.min_by_key(|member| (member.column != Some(Column::Name), rank(&member.field)));
        let mut fields: Vec<_> = [naming, amount].into_iter().flatten().map(|member| &member.field).collect();
        fields.dedup_by_key(|field| field.path.clone());
        fields
    }

    fn list_again(&mut self, list: &List, field: &FieldInfo, shown: &Shown) -> Result<Vec<Ways>, Violation> {
        let task = self.judge.task;
        let question = format!(
            "For each of the {}, copy {}. Answer with a JSON array of strings.",
            name_as_phrase(list.path.0.last().map_or("items", String::as_str)),
            introduction(task, field)
        );
        let schema = json!({"type": "array", "items": {"type": "string"}});
        let request = self.question_about(shown, question, schema, task.max_tokens());
        let completion = self.ask(Stage::SecondReading, request)?;
        let prints: Vec<String> = serde_json::from_str(&completion.text).unwrap_or_default();

        let layout = &self.judge.subject.layout;
        let value = |print: String| {
            let wanted = match field.kind {
                FieldKind::Number => Wanted::Number,
                FieldKind::Date => Wanted::Date,
                _ => return Some(vec![print.into()]),
            };
            let readings = Layout::new(&print, layout.locale).prints_in(&(0..print.len()), wanted);
            Some(readings.into_iter().next()?.readings)
        };
        Ok(prints.into_iter().filter(|print| print.contains(char::is_alphanumeric)).filter_map(value).collect())
    }
}

/// The first few of `values` that `others` lacks.
fn only_in(values: &[Value], others: &[Value]) -> Vec<String> {
    let others: FxHashSet<_> = others.iter().map(key).collect();
    values.iter().filter(|value| !others.contains(&key(value))).take(SHOWN_DIFFERENCES).map(Value::to_string).collect()
}

fn key(value: &Value) -> String {
    match value {
        Value::String(text) => loose(text),
        _ => value.as_f64().unwrap_or_default().to_string(),
    }
}
