//! ZIP files: as a folder of documents, and as what office files are packed in.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::io::{Cursor, Read};

use rightshape_base::files::is_clutter;
use zip::ZipArchive;
use zip::result::ZipError;

use super::workbook::xlsx;
use super::{Format, Job, Pages, Parsed, check_entries, docx, odf, pptx};
use crate::Unreadable;
use crate::structure::{PassedOver, Reason};

pub(super) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Archives inside archives.
const MAX_DEPTH: usize = 4;
/// The fixed part of an entry in the central directory. The lengths of its name, its extras and its comment are at 28.
const ENTRY_BYTES: usize = 46;

/// What it holds decides what it is, since names are often wrong.
pub(super) fn parse(bytes: &[u8], job: &mut Job) -> Result<Parsed, Unreadable> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    names.sort();
    let has = |name: &str| names.iter().any(|own| own == name);
    let main = names.iter().find(|name| name.starts_with("word/document") && name.ends_with(".xml"));
    let is_office = main.is_some() || has("xl/workbook.xml") || has("[Content_Types].xml") || has("mimetype");
    if !is_office {
        return folder(bytes, archive, job);
    }
    // Programs differ in which of the two they show.
    if archive.has_duplicate_names() {
        return Err(damaged("two of its parts have one name"));
    }
    match main {
        Some(main) => docx::parse(&mut archive, main, &names, job),
        None if has("xl/workbook.xml") => xlsx::parse(bytes, &mut archive, job),
        None if has("ppt/presentation.xml") => pptx::parse(&mut archive, job),
        None if has("content.xml") || has("encrypted-package") => odf::parse(&mut archive, &names, job),
        None => Err(Unreadable::unsupported("unsupported format (an office file of another kind); save it as PDF")),
    }
}

fn folder(bytes: &[u8], archive: Archive, job: &mut Job) -> Result<Parsed, Unreadable> {
    let (bytes, names) = with_all_entries(bytes, &archive)?;
    let mut archive = ZipArchive::new(Cursor::new(&*bytes)).map_err(damaged)?;
    if archive.len() != names.len() {
        return Err(damaged("its files cannot be told apart"));
    }
    let mut files: Vec<_> = names.into_iter().zip(0..).filter(|(name, _)| !name.ends_with('/')).collect();
    files.sort();
    let is_hidden = |name: &str| name.split(['/', '\\']).any(|part| part != "." && part != ".." && is_clutter(part));
    let (hidden, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(name, _)| is_hidden(name));
    check_entries(files.len(), "files", job.limits())?;
    job.depth += 1;
    if job.depth > MAX_DEPTH {
        return Err(Unreadable::too_large(format!(
            "it lies too deep in archives and messages: the limit is {MAX_DEPTH}; unpack the outer ones"
        )));
    }

    let (mut pages, mut repeats) = (Pages::default(), HashMap::new());
    for (name, index) in files {
        let member = match unpack(&mut archive, index, job) {
            // The limit is the whole archive's. Any other fault is this file's alone.
            Err(error) if error.may_pass() => return Err(error),
            unpacked => unpacked.and_then(|bytes| {
                let (format, clock) = (Format::detect(&name, &bytes)?, job.clock);
                clock.apart(|| job.parse(format, bytes))
            }),
        };
        let name = name.replace(char::is_control, " ");
        let count = repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        pages.push_entry(&if *count == 1 { name } else { format!("{name}#{count}") }, member, job.limits())?;
    }
    let hidden: Vec<_> = hidden.into_iter().map(|(name, _)| PassedOver::new(name, Reason::Hidden)).collect();
    if let Some(first) = pages.parsed.members.iter_mut().find(|member| member.error.is_none()) {
        first.passed_over.extend(hidden.iter().cloned());
    }
    pages.parsed.passed_over.extend(hidden);
    Ok(pages.parsed)
}

/// The name of each entry, and bytes in which the `zip` crate finds them all in that order.
///
/// It keeps only the last of several entries with one name, so the later ones get other names in a copy.
fn with_all_entries<'a>(bytes: &'a [u8], archive: &Archive) -> Result<(Cow<'a, [u8]>, Vec<String>), Unreadable> {
    let known: Vec<String> =
        archive.file_names().map(|name| name.map(String::from)).collect::<Result<_, _>>().map_err(damaged)?;
    if !archive.has_duplicate_names() {
        return Ok((bytes.into(), known));
    }
    let (mut copy, mut names, mut is_taken) = (bytes.to_vec(), Vec::new(), vec![false; known.len()]);
    let mut at = archive.central_directory_start() as usize;
    while let Some(entry) = bytes.get(at..at + ENTRY_BYTES).filter(|entry| entry.starts_with(b"PK\x01\x02")) {
        let [name, extras, comment] =
            [28, 30, 32].map(|at| usize::from(u16::from_le_bytes([entry[at], entry[at + 1]])));
        let name = at + ENTRY_BYTES..at + ENTRY_BYTES + name;
        let index = bytes.get(name.clone()).and_then(|raw| archive.index_for_name_raw(raw));
        let index = index.ok_or_else(|| damaged("its files cannot be told apart"))?;
        if std::mem::replace(&mut is_taken[index], true) {
            let unique = format!("\u{1}{}", names.len()).into_bytes();
            copy[name.clone()].iter_mut().zip(unique.iter().cycle()).for_each(|(byte, new)| *byte = *new);
        }
        names.push(known[index].clone());
        at = name.end + extras + comment;
    }
    Ok((copy.into(), names))
}

pub(super) fn damaged(cause: impl Display) -> Unreadable {
    Unreadable::damaged(format!("the file is damaged or cut off ({cause}); get a new copy"))
}

pub(super) fn unpack(archive: &mut Archive, index: usize, job: &mut Job) -> Result<Vec<u8>, Unreadable> {
    let part = archive.by_index(index).map_err(|error| match error {
        ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => {
            Unreadable::encrypted("it is encrypted; save it without a password")
        }
        error => damaged(error),
    })?;
    // The declared size refuses quickly, but it may lie.
    let (declared, mut bytes) = (part.size(), Vec::new());
    job.count_unpacked(declared)?;
    let room = job.limits().unpacked_bytes - job.unpacked_bytes;
    let outcome = part.take(declared.saturating_add(room).saturating_add(1)).read_to_end(&mut bytes);
    job.count_unpacked((bytes.len() as u64).saturating_sub(declared))?;
    outcome.map_err(damaged)?;
    Ok(bytes)
}
