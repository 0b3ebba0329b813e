//! Takes labelled documents through a cascade, and turns the records into a gate.

use std::io;

use rustc_hash::FxHashSet;

use super::calibration::{ASSURANCE, CalibrationError, certify};
use super::score::Case;
use crate::cascade::{Cascade, Options, Path, Record, RunFile, Stage, Status, Step, for_each};
use crate::document::Document;
use crate::read::examples::text_key;
use crate::task::{Examples, Gate, Task};

/// A record for each case, in order. Those that `kept` holds are reused, and new ones are added to it.
/// `on_record` is told whether the record is new.
pub(crate) fn answer(
    cascade: &Cascade,
    task: &Task,
    cases: &[Case],
    options: &Options,
    kept: Option<&RunFile>,
    mut on_record: impl FnMut(&Record, bool),
) -> io::Result<Vec<Record>> {
    let work = |case: &Case| -> io::Result<(Record, bool)> {
        let document = Document { expected: None, ..case.document.clone() };
        let previous = kept.map(|kept| kept.current(&document.id)).transpose()?.flatten();
        if let Some(done) = previous.filter(|record| cascade.next_step(task, &document, record, false) == Step::Done) {
            return Ok((done, false));
        }
        let record = cascade.extract_with(task, &document, options);
        kept.map(|kept| kept.append(&record)).transpose()?;
        Ok((record, true))
    };
    let mut records = Vec::with_capacity(cases.len());
    for_each(cases.iter(), cascade.concurrency(), work, |index, outcome| {
        outcome.map(|(record, is_new)| {
            on_record(&record, is_new);
            records.push((index, record));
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

/// The labelled cases, each text once: a copy is no new evidence.
pub(crate) fn distinct_labelled(cases: Vec<Case>) -> Vec<Case> {
    let mut seen = FxHashSet::default();
    cases.into_iter().filter(|case| case.labels.is_some() && seen.insert(text_key(&case.document))).collect()
}

/// The gate that these records of `model` certify.
pub(crate) fn gate(
    task: &Task,
    model: &str,
    cases: &[Case],
    records: &[Record],
    max_error: f64,
) -> Result<Gate, CalibrationError> {
    let outcomes = cases.iter().zip(records).filter_map(|(case, record)| case.outcome(record));
    let cut = certify(outcomes.collect(), max_error)?;
    Ok(Gate {
        format: Gate::FORMAT,
        task: task.id().clone(),
        model: model.to_owned(),
        guided: task.may_be_guided(),
        examples: task.examples().map(Examples::hash).map(str::to_owned),
        threshold: cut.threshold,
        max_error,
        assurance: ASSURANCE,
        documents: cases.len(),
        accepted: cut.accepted,
        wrong: cut.wrong,
    })
}
