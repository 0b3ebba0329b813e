//! A document on its way to a worker: a line of JSON, then the bytes of its file if it has not been parsed.

use std::collections::BTreeMap;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::terms::Terms;
use crate::cascade::Record;
use crate::document::{Document, Placement, Unparsed};

pub(super) const FORMAT: u32 = 1;
/// That of a job with terms, so that a worker which would not heed them refuses it.
const FORMAT_WITH_TERMS: u32 = 2;

/// Labels stay with the submitter.
#[derive(Deserialize, Serialize)]
struct Head {
    format: u32,
    id: String,
    text: String,
    context: BTreeMap<String, Vec<String>>,
    notes: Vec<String>,
    /// The name of the file whose bytes follow.
    file: Option<String>,
    /// Those of a document that was parsed here, as one that was split from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pages: Option<(Vec<usize>, Placement)>,
    /// The record of an earlier run that an outage or a cap stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    previous: Option<Record>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    terms: Option<Terms>,
}

pub(super) fn encode(
    document: &Document,
    previous: Option<Record>,
    terms: Option<Terms>,
) -> serde_json::Result<Vec<u8>> {
    let Document { id, text, context, notes, unparsed, page_starts, placement, .. } = document;
    let has_pages = !page_starts.is_empty() || *placement != Placement::default();
    let mut job = serde_json::to_vec(&Head {
        format: if terms.is_some() { FORMAT_WITH_TERMS } else { FORMAT },
        id: id.clone(),
        text: text.clone(),
        context: context.clone(),
        notes: notes.clone(),
        file: unparsed.as_ref().map(|file| file.name.clone()),
        pages: has_pages.then(|| (page_starts.clone(), placement.clone())),
        previous,
        terms,
    })?;
    job.push(b'\n');
    unparsed.iter().for_each(|file| job.extend_from_slice(&file.bytes));
    Ok(job)
}

pub(super) fn decode(job: &[u8]) -> anyhow::Result<(Document, Option<Record>, Option<Terms>)> {
    let (head, bytes) = job.split_at(job.iter().position(|&byte| byte == b'\n').map_or(job.len(), |end| end + 1));
    let Head { format, id, text, context, notes, file, pages, previous, terms } = serde_json::from_slice(head)?;
    ensure!(format <= FORMAT_WITH_TERMS, "it has format {format}, from a newer release; upgrade this worker");
    let unparsed = file.map(|name| Unparsed { name, bytes: bytes.to_vec() });
    let (page_starts, placement) = pages.unwrap_or_default();
    Ok((Document { context, notes, unparsed, page_starts, placement, ..Document::new(id, text) }, previous, terms))
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_1_reads_and_writes_back() {
        let job = b"{\"format\":1,\"id\":\"a\",\"text\":\"\",\"context\":{\"ids\":[\"7\"]},\"notes\":[],\"file\":\"a.pdf\"}\n%PDF\n\xff";
        let (document, ..) = super::decode(job).unwrap();
        assert_eq!(document.unparsed.as_ref().unwrap().bytes, b"%PDF\n\xff");
        assert_eq!(super::encode(&document, None, None).unwrap(), job);
    }

    #[test]
    fn format_2_reads_and_writes_back() {
        let job = include_bytes!("../../tests/data/formats/job-2.json");
        let (document, _, terms) = super::decode(job).unwrap();
        assert_eq!(super::encode(&document, None, terms).unwrap(), job);
    }
}
