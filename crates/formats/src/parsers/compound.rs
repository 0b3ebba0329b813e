//! Office's older container. Its streams say what it is: a Word document, a workbook or an Outlook message.

use std::io::{Cursor, Read};

use super::archive::damaged;
use super::workbook::xls;
use super::{Job, Parsed, doc, outlook};
use crate::Unreadable;

pub(super) type Compound<'a> = cfb::CompoundFile<Cursor<&'a [u8]>>;

pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let mut file = Compound::open(Cursor::new(bytes)).map_err(|cause| {
        Unreadable::damaged(format!("the file is damaged, cut off or encrypted ({cause}); get a new copy"))
    })?;
    if file.is_stream("EncryptedPackage") {
        return Err(Unreadable::encrypted("the file is encrypted; save it without a password"));
    }
    if file.is_stream("WordDocument") {
        return doc::parse(bytes, &mut file, job);
    }
    for name in ["Workbook", "Book"] {
        if let Some(workbook) = stream(&mut file, name, job)? {
            return xls::parse(bytes, &workbook, job.limits());
        }
    }
    if file.read_root_storage().any(|entry| entry.name().starts_with(outlook::PROPERTY)) {
        return outlook::read(&mut file, "", job);
    }
    let kind = if file.is_stream("PowerPoint Document") { ".ppt" } else { "an old Office file" };
    Err(Unreadable::unsupported(format!("unsupported format ({kind}); save it as PDF")))
}

/// `None` if there is no such stream.
pub(super) fn stream(file: &mut Compound, path: &str, job: &mut Job) -> Result<Option<Vec<u8>>, Unreadable> {
    if !file.is_stream(path) {
        return Ok(None);
    }
    let (mut stream, mut bytes) = (file.open_stream(path).map_err(damaged)?, Vec::new());
    // Streams may share their sectors, and so be larger together than their file.
    job.count_unpacked(stream.len())?;
    stream.read_to_end(&mut bytes).map_err(damaged)?;
    Ok(Some(bytes))
}
