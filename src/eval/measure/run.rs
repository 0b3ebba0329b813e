//! Takes labelled documents through a cascade.

use super::score::Case;
use crate::cascade::{Path, Record, Stage, Status, for_each};
use crate::document::Document;
use crate::run::{Batch, BatchError, Outcome};

/// A record for each case, in order. `on_record` is told whether the record is new.
pub(crate) fn answer(
    batch: &Batch<'_>,
    workers: usize,
    cases: &[Case],
    mut on_record: impl FnMut(&Record, bool),
) -> Result<Vec<Record>, BatchError> {
    // Each case is scored on what was read in it, and on nothing that a person gave.
    let batch = &batch.clone().allowing_duplicates().without_learning();
    let ids = batch.ids(&cases.iter().map(|case| &case.document).collect::<Vec<_>>())?;
    let work =
        |(case, id): (&Case, String)| batch.process(Ok(Document { id, expected: None, ..case.document.clone() }));
    let mut records = Vec::with_capacity(cases.len());
    for_each(cases.iter().zip(ids), workers, work, |index, outcome| {
        outcome.map(|Outcome { record, is_new, .. }| {
            on_record(&record, is_new);
            records.push((index, Record { id: cases[index].document.id.clone(), ..record }));
        })
    })?;
    records.sort_by_key(|(index, _)| *index);
    Ok(records.into_iter().map(|(_, record)| record).collect())
}

/// The record that the free strategy gives for the same draft. `None` if only running it can tell.
pub(crate) fn without_reshape(record: &Record) -> Option<Record> {
    let stages: Vec<_> = record.attempts.iter().map(|attempt| attempt.stage).collect();
    match stages[..] {
        _ if !stages.contains(&Stage::Reshape) => Some(record.clone()),
        [Stage::Draft, Stage::Reshape] => {
            let draft = record.attempts[0].clone();
            Some(Record {
                status: Status::Failed,
                path: Path::FirstPass,
                value: serde_json::Value::Null,
                candidate: None,
                fields: Default::default(),
                confidence: None,
                violations: draft.violations.clone(),
                cost_usd: draft.cost_usd,
                attempts: vec![draft],
                ..record.clone()
            })
        }
        _ => None,
    }
}
