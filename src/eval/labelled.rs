//! Reads labelled documents, and says what is amiss with their labels.

use std::collections::BTreeSet;
use std::path::Path;

use crate::document::{Document, ReadError, Reader};
use crate::read::examples::{label_faults, labels};
use crate::task::Task;

/// Every document of a file with labels. It warns of the labels that cannot be used.
pub fn read_labelled(reader: &Reader, task: &Task, path: &Path) -> Result<Vec<Document>, ReadError> {
    const SHOWN: usize = 10;
    let documents = reader.read(&[path.to_owned()]).collect::<Result<Vec<_>, _>>()?;
    let faults = label_faults(task.brief(), &documents);
    for fault in faults.iter().take(SHOWN) {
        tracing::warn!("warning: {}: {fault}", path.display());
    }
    if faults.len() > SHOWN {
        tracing::warn!("warning: {}: {} more labels cannot be used", path.display(), faults.len() - SHOWN);
    }
    let labels: Vec<_> = labels(task.brief(), &documents).into_iter().flatten().collect();
    let is_unlabelled = |name: &&String| !labels.is_empty() && labels.iter().all(|label| label.get(name).is_none());
    let fields = task.asked_fields();
    let names: BTreeSet<_> = fields.iter().filter_map(|field| field.path.0.first()).filter(is_unlabelled).collect();
    for name in names {
        tracing::warn!("note: {}: no row labels `{name}`; in CSV, its column is `expected.{name}`", path.display());
    }
    Ok(documents)
}

/// [`read_labelled`], for labels that answers are scored against.
pub fn read_truth(reader: &Reader, task: &Task, path: &Path) -> Result<Vec<Document>, ReadError> {
    let documents = read_labelled(reader, task, path)?;
    let by_a_model = documents.iter().filter(|document| document.is_model_labelled).count();
    if by_a_model > 0 {
        tracing::warn!(
            "warning: {}: {by_a_model} of {} rows are model-labelled, so the result measures agreement with that \
             model, not accuracy. Check their labels, and then remove `provenance`",
            path.display(),
            documents.len()
        );
    }
    Ok(documents)
}
