//! Which of a task's fields the examples can teach, and by which model.

use rightshape_page::Layout;
use serde_json::Value;

use super::labels::label_at;
use super::page::{Kind, Page};
use super::rows::{MAX_MEMBERS, align};
use super::{Covered, Method, tokens};
use crate::document::Document;
use crate::lint::List;
use crate::read::Brief;
use crate::read::Slot;
use crate::shape::{FieldInfo, FieldKind};

const IDS_SHOWN: usize = 10;
/// A list of single values that is this short, on average, is read as several answers to one question.
const SHORT_LIST: usize = 4;

/// A labelled document.
pub(super) struct Sample<'a> {
    pub document: &'a Document,
    pub labels: &'a Value,
    pub layout: &'a Layout<'a>,
    pub page: &'a Page,
}

/// The fields that the examples can teach, and a line for each thing that they cannot.
pub(super) fn survey(brief: &Brief, samples: &[Sample<'_>]) -> (Vec<Covered>, Vec<String>) {
    let (mut covered, mut remarks) = (Vec::new(), Vec::new());
    for slot in Slot::all(&brief.linter) {
        let path = slot.path();
        let labelled = samples.iter().filter_map(|sample| Some((sample, label_at(sample.labels, path)?)));
        let labelled: Vec<_> = labelled.filter(|(_, label)| !label.is_null()).collect();
        let method = match slot {
            Slot::Field(field) => kind_of(field, brief, &labelled).map(Method::Field),
            Slot::List(list) => method_of(list, brief, &labelled),
        };
        let field = match method {
            Ok(method) => Covered { path: path.clone(), method },
            Err(reason) => {
                remarks.push(format!("  {path}: not covered, as it is {reason}"));
                continue;
            }
        };

        let (mut found, mut lost, mut ids) = (0, 0, Vec::new());
        for (sample, label) in &labelled {
            let (own_found, own_lost) = count(&field, slot, label, sample);
            (found, lost) = (found + own_found, lost + own_lost);
            if own_lost > 0 {
                ids.push(sample.document.id.as_str());
            }
        }
        if lost > 0 {
            ids.sort_unstable();
            let more = if ids.len() > IDS_SHOWN { ", ..." } else { "" };
            let ids = ids[..ids.len().min(IDS_SHOWN)].join(", ");
            remarks.push(format!("  {path}: {lost} of {} labels not found in their text: {ids}{more}", found + lost));
        }
        match found {
            0 if lost == 0 => remarks.push(format!("  {path}: not covered, as no example has a value for it")),
            _ if found < lost => {
                remarks.push(format!("  {path}: not covered, as most of its labels are not in the text"))
            }
            _ => covered.push(field),
        }
    }
    (covered, remarks)
}

/// How many values of `label` stand in the text, and how many do not.
fn count(field: &Covered, slot: Slot<'_>, label: &Value, sample: &Sample<'_>) -> (usize, usize) {
    let (values, kind): (Vec<_>, _) = match (&field.method, slot) {
        (Method::Field(kind), _) => (vec![label], kind),
        (Method::Values(kind, _), _) => (field.listed(label).collect(), kind),
        (Method::Rows, Slot::List(list)) => {
            let alignment = align(list, label, &tokens::tokens(sample.layout, &sample.page.words), sample.layout);
            return (alignment.found, alignment.lost);
        }
        (Method::Rows, Slot::Field(_)) => return (0, 0),
    };
    let found = values.iter().filter(|value| !sample.page.find(kind, value, sample.layout).is_empty()).count();
    (found, values.len() - found)
}

fn kind_of(field: &FieldInfo, brief: &Brief, labelled: &[(&Sample<'_>, &Value)]) -> Result<Kind, &'static str> {
    let with_null = |choices: Vec<Value>| {
        Kind::Choice(choices.into_iter().filter(|choice| !choice.is_null()).chain([Value::Null]).collect())
    };
    match field.kind {
        FieldKind::Boolean => Ok(with_null(vec![true.into(), false.into()])),
        FieldKind::Choice => {
            // Only the members that the examples show can be learned, and an enum may have thousands.
            let is_shown = |choice: &&Value| {
                labelled.iter().any(|(_, label)| label.as_array().map_or(label == choice, |all| all.contains(choice)))
            };
            Ok(with_null(brief.outline()[field.shape].choices().filter(is_shown).cloned().collect()))
        }
        FieldKind::Object | FieldKind::Any => Err("not of one scalar type"),
        _ if !brief.is_copied(field) => Err("not copied from the document"),
        FieldKind::Text => Ok(Kind::Phrase),
        FieldKind::Number => Ok(Kind::Number),
        FieldKind::Date => Ok(Kind::Date),
    }
}

fn method_of(list: &List, brief: &Brief, labelled: &[(&Sample<'_>, &Value)]) -> Result<Method, &'static str> {
    if !list.is_flat || list.members.len() > MAX_MEMBERS {
        return Err("a list of nested or very wide rows");
    }
    let kinds =
        list.members.iter().map(|member| kind_of(&member.field, brief, labelled)).collect::<Result<Vec<_>, _>>()?;
    let rows: usize = labelled.iter().filter_map(|(_, label)| label.as_array()).map(Vec::len).sum();
    match (&kinds[..], &list.members[..]) {
        ([kind], [member]) if rows <= SHORT_LIST * labelled.len() || matches!(kind, Kind::Choice(_)) => {
            Ok(Method::Values(kind.clone(), member.key.clone()))
        }
        _ if list.members.iter().any(|member| member.field.kind == FieldKind::Boolean) => {
            Err("a list whose rows hold a boolean")
        }
        _ => Ok(Method::Rows),
    }
}
