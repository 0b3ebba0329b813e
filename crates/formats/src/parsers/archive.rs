//! ZIP files: as a folder of documents, and as what DOCX and XLSX are packed in.

use std::fmt::Display;
use std::io::{Cursor, Read};

use rightshape_base::files::is_clutter;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{Format, Job, Pages, Parsed, check_nesting, check_pages, docx, too_large, xlsx};
use crate::Unreadable;

pub(super) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Archives inside archives.
const MAX_DEPTH: usize = 4;

/// What it holds decides what it is, since names are often wrong.
pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    names.sort();
    let has = |start: &str| names.iter().any(|name| name.starts_with(start));
    if has("word/document") {
        return docx::parse(&mut archive, &names, job);
    }
    if has("xl/workbook.xml") {
        return xlsx::parse(bytes, &mut archive, &names, job);
    }
    if has("[Content_Types].xml") || has("mimetype") {
        return Err(Unreadable::unsupported(
            "unsupported format (an office file that is neither DOCX nor XLSX); save it as PDF",
        ));
    }

    names.retain(|name| !name.ends_with('/') && !name.split('/').any(|part| part != "." && is_clutter(part)));
    check_pages(names.len(), job.limits())?;
    job.depth += 1;
    check_nesting(job.depth, MAX_DEPTH)?;
    let mut pages = Pages::default();
    for name in names {
        let bytes = unpack(&mut archive, &name, job)?;
        let clock = job.clock;
        let member = Format::detect(&name, &bytes).and_then(|format| clock.apart(|| job.parse(format, bytes)));
        pages.push_entry(&name.replace(char::is_control, " "), member, job.limits())?;
    }
    Ok(pages.parsed)
}

pub(super) fn damaged(cause: impl Display) -> Unreadable {
    Unreadable::damaged(format!("the file is damaged or cut off ({cause}); get a new copy"))
}

pub(super) fn unpack(archive: &mut Archive, name: &str, job: &mut Job) -> Result<Vec<u8>, Unreadable> {
    let part = archive.by_name(name).map_err(|error| match error {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => {
            Unreadable::encrypted("it is encrypted; save it without a password")
        }
        error => damaged(error),
    })?;
    let limit = job.limits().unpacked_bytes;
    let room = limit.saturating_sub(job.unpacked_bytes);
    let mut bytes = Vec::new();
    // The declared size refuses quickly, but it may lie.
    if part.size() > room || part.take(room.saturating_add(1)).read_to_end(&mut bytes).map_err(damaged)? as u64 > room {
        return Err(too_large("the unpacked content", limit));
    }
    job.unpacked_bytes += bytes.len() as u64;
    Ok(bytes)
}
