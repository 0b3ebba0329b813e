//! Paths and uploads to documents.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader};
use std::iter;
use std::path::{Path, PathBuf};

use rightshape_base::text::sha256;
use rightshape_formats::Unreadable;
use rightshape_formats::format::{self, Format, Options, Parsed};
use rightshape_formats::guard::{self, Isolation};
use rightshape_formats::limits::too_large;
use rightshape_formats::scans;
use rightshape_formats::structure::{Member, Sheet};
use serde::{Deserialize, Serialize};

use super::ids::{self, Ids, Origin, RowOrigin};
use super::ocr::{self, Choice};
use super::placement::Placement;
use super::rows::{self, Content, Row, Rows, Source};
use super::scanned::Scanned;
use super::table::{self, Stream};
use super::walk::Walk;
use super::{Document, Limits, ReadError, Unparsed, entries};

/// Reads files, folders and rows as documents.
///
/// ```
/// use rightshape::document::Reader;
///
/// let document = Reader::new().read_bytes("note.txt", b"Total: 42.50\r\n")?;
/// assert_eq!(document.text, "Total: 42.50\n");
/// # Ok::<(), rightshape::document::ReadError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Reader {
    options: Options,
    ocr: Choice,
    isolation: Option<Isolation>,
    excluded: Vec<PathBuf>,
    is_deferring: bool,
    splits: bool,
    /// Where readings that took OCR are kept.
    scans: Option<PathBuf>,
    /// A file, and the copy that is read in its place.
    copy: Option<(PathBuf, PathBuf)>,
    /// The folder of the files, if they came over the network.
    uploads: Option<PathBuf>,
}

/// What decides the text that a reader gives for a file.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct ReaderSettings {
    ocr: Option<String>,
    ocr_language: Option<String>,
    encoding: Option<String>,
    split: bool,
}

pub(super) type Traced = (Origin, Result<Document, ReadError>);
type Documents = Box<dyn Iterator<Item = Traced> + Send>;

enum Opened {
    Rows(Rows),
    Whole(Stream),
}

impl Reader {
    /// A reader with the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// The engine that reads scans: `pp-ocrv6-small`, a folder with its models, or `tesseract`.
    ///
    /// The default is what `RIGHTSHAPE_OCR` names, or else the first, which is downloaded when a scan is met. If that
    /// fails, Tesseract reads.
    pub fn ocr(mut self, name: &str) -> Result<Self, ReadError> {
        self.ocr.named = Some(ocr::checked(name).map_err(|cause| ReadError::new(name, cause))?);
        Ok(self)
    }

    /// Downloads no OCR models, if `is_offline`.
    #[must_use]
    pub fn offline(mut self, is_offline: bool) -> Self {
        self.ocr.is_offline = is_offline;
        self
    }

    /// Takes the default OCR models from `folder`, and not from the hub.
    #[cfg(feature = "cli")]
    pub fn ocr_models_in(mut self, folder: Option<PathBuf>) -> Self {
        self.ocr.folder = folder;
        self
    }

    /// The language of scans, as Tesseract names it: `eng` (the default), or several like `deu+fra`. It picks the
    /// recogniser.
    #[must_use]
    pub fn ocr_language(mut self, language: impl Into<String>) -> Self {
        self.options.ocr_language = Some(language.into());
        self
    }

    /// The encoding of text, rows, HTML and e-mail that are not Unicode and name none, by a label of the WHATWG
    /// standard such as `windows-1252` or `shift_jis`.
    pub fn encoding(mut self, label: &str) -> Result<Self, ReadError> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let unknown = || {
            ReadError::new(
                label,
                Unreadable::invalid("no encoding has this label; try windows-1252, iso-8859-2 or shift_jis"),
            )
        };
        self.options.encoding = Some(encoding.ok_or_else(unknown)?.name().into());
        Ok(self)
    }

    /// Gives a document for each one that a file holds, such as the invoices of a scanned pile: `pile.pdf#1`, `#2`.
    #[must_use]
    pub fn split(self) -> Self {
        Self { splits: true, ..self }
    }

    /// Refuses files past `limits`.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// Parses everything but plain text in a child process, which must call
    /// [`parse_for_parent`](super::parse_for_parent).
    ///
    /// Without this, a parser's panic or hang still fails only its document, but a stack overflow or a lack of memory
    /// ends the process.
    #[must_use]
    pub fn isolate(mut self, program: impl Into<PathBuf>, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.isolation = Some(Isolation { program: program.into(), args: args.into_iter().map(Into::into).collect() });
        self
    }

    /// Leaves a file out of the folders that are read: the run's own output.
    #[must_use]
    pub fn exclude(mut self, path: impl Into<PathBuf>) -> Self {
        self.excluded.push(path.into());
        self
    }

    pub(crate) fn keeping_scans_in(self, folder: PathBuf) -> Self {
        Self { scans: Some(folder), ..self }
    }

    /// Takes the bytes of `file` from `copy`.
    pub(crate) fn with_copy(self, file: &Path, copy: &Path) -> Self {
        Self { copy: Some((file.into(), copy.into())), ..self }
    }

    /// For files that others have put into `folder`: their ids start there, and no row may name another file.
    #[cfg(feature = "cli")]
    pub(crate) fn for_uploads(self, folder: &Path) -> Self {
        Self { uploads: Some(folder.into()), ..self }
    }

    fn id_of(&self, path: &Path) -> String {
        ids::of_path(self.uploads.as_ref().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path))
    }

    pub(crate) fn settings(&self) -> ReaderSettings {
        let Options { ocr_language, encoding, .. } = self.options.clone();
        ReaderSettings { ocr: self.ocr.named.clone(), ocr_language, encoding, split: self.splits }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn with_settings(mut self, settings: ReaderSettings) -> Self {
        (self.options.ocr_language, self.options.encoding) = (settings.ocr_language, settings.encoding);
        self.ocr.named = settings.ocr.or(self.ocr.named);
        Self { splits: settings.split, ..self }
    }

    /// The files of `inputs`, or why one cannot be listed.
    pub(crate) fn files(
        &self,
        inputs: &[PathBuf],
    ) -> impl Iterator<Item = Result<PathBuf, (PathBuf, Unreadable)>> + use<> {
        Walk::new(inputs, &self.excluded)
    }

    /// A page of the document that was read from `file`, as a JPEG.
    #[cfg(feature = "cli")]
    pub(crate) fn draw(&self, file: &Path, sheet: &Sheet) -> Result<Vec<u8>, Unreadable> {
        let bytes = self.open_file(file, true).and_then(|input| table::read_whole(input, &self.options.limits));
        let bytes = bytes.map_err(Unreadable::from)?;
        self.draw_from(Format::detect(&file.to_string_lossy(), &bytes)?, &bytes, sheet)
    }

    pub(super) fn draw_from(&self, format: Format, bytes: &[u8], sheet: &Sheet) -> Result<Vec<u8>, Unreadable> {
        let parsed =
            self.parse_guarded(format, bytes, &Options { draws: Some(sheet.clone()), ..self.options.clone() })?;
        parsed.picture.ok_or_else(|| Unreadable::invalid("the file has changed since it was read"))
    }

    /// Leaves every format but plain text unparsed, for [`finish`](Self::finish) on another machine.
    #[cfg(feature = "cli")]
    pub(crate) fn deferring(self) -> Self {
        Self { is_deferring: true, ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn finish(&self, mut document: Document) -> Result<Document, ReadError> {
        let Some(Unparsed { name, bytes }) = document.unparsed.take() else { return Ok(document) };
        let parsed = self.parse(&name, &bytes).map_err(|cause| {
            ReadError::new(&document.id, if name == document.id { cause } else { cause.within(&name) })
        })?;
        let notes = [parsed.notes, document.notes].concat();
        Ok(Document {
            text: parsed.text,
            page_starts: parsed.page_starts,
            notes,
            placement: parsed.placement,
            ..document
        })
    }

    /// Streams the documents of files, folders and `-` (standard input), in a stable order and with unique ids.
    pub fn read(&self, inputs: &[PathBuf]) -> impl Iterator<Item = Result<Document, ReadError>> + Send + use<> {
        self.trace(inputs).map(|(_, outcome)| outcome)
    }

    /// [`read`](Self::read), with where each document lies.
    pub(crate) fn trace(&self, inputs: &[PathBuf]) -> impl Iterator<Item = Traced> + Send + use<> {
        let (reader, mut ids) = (self.clone(), Ids::default());
        let documents = Walk::new(inputs, &self.excluded).flat_map(move |path| match path {
            Ok(path) => reader.documents(&path),
            Err((path, cause)) => {
                let error = ReadError::new(reader.id_of(&path), cause);
                Box::new(iter::once((Origin { is_away: true, ..Origin::file(&path) }, Err(error))))
            }
        });
        let (splits, options) = (self.splits, self.options.clone());
        let documents = documents.flat_map(move |traced| entries::unpack(traced, &options));
        let documents = documents.flat_map(move |traced| if splits { split(traced) } else { vec![traced] });
        documents.map(move |(origin, mut outcome)| {
            match &mut outcome {
                Ok(document) => document.notes.extend(ids.claim(&mut document.id)),
                Err(error) => drop(ids.claim(&mut error.id)),
            }
            (origin, outcome)
        })
    }

    /// Reads one document. `name` becomes its id, and tells the format where the bytes do not.
    pub fn read_bytes(&self, name: &str, bytes: &[u8]) -> Result<Document, ReadError> {
        let document = self.parse(name, bytes).map_err(|cause| ReadError::new(name, cause))?;
        Ok(Document { id: name.into(), ..document })
    }

    /// How many items [`read`](Self::read) will yield, without parsing any document. `None` if an input is a stream,
    /// which counting would use up, or only parsing could tell.
    pub fn count(&self, inputs: &[PathBuf]) -> Option<u64> {
        if self.splits || inputs.iter().any(|path| is_stream(path)) {
            return None;
        }
        let count = |path: Result<PathBuf, _>| {
            let Ok(path) = path else { return Some(1) };
            match format::extension(&path.to_string_lossy()).as_str() {
                "zip" | "mbox" | "mbx" => None,
                extension if extension == "json" || rows_format(&path).is_some() => match self.open(&path) {
                    Ok(Opened::Rows(rows)) => Some(rows.count().max(1) as u64),
                    _ => Some(1),
                },
                _ => Some(1),
            }
        };
        Walk::new(inputs, &self.excluded).map(count).sum()
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        let limits = &self.options.limits;
        let mut input: Stream = if path == Path::new("-") {
            Box::new(BufReader::new(io::stdin()))
        } else {
            Box::new(BufReader::new(self.open_file(path, rows_format(path).is_none())?))
        };
        let may_be_array = is_stream(path) || format::extension(&path.to_string_lossy()) == "json";
        Ok(match rows_format(path) {
            Some(read_rows) => Opened::Rows(read_rows(input, &self.options)?),
            None if may_be_array && let Some(rows) = rows::json_array(&mut input, &self.options)? => Opened::Rows(rows),
            None if is_stream(path) && rows::starts_as_json_lines(&mut input, limits)? => {
                Opened::Rows(rows::json_lines(input, &self.options)?)
            }
            None => Opened::Whole(input),
        })
    }

    fn open_file(&self, path: &Path, is_read_whole: bool) -> io::Result<File> {
        let copy = self.copy.as_ref().filter(|(file, _)| file == path).map(|(_, copy)| copy.as_path());
        let file = File::open(copy.unwrap_or(path)).map_err(|error| {
            io::Error::new(io::ErrorKind::NotFound, format!("the file cannot be opened: {error}; check the path"))
        })?;
        if is_read_whole && file.metadata()?.len() > self.options.limits.bytes {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large("the file", self.options.limits.bytes)));
        }
        Ok(file)
    }

    fn documents(&self, path: &Path) -> Documents {
        let id = self.id_of(path);
        let bytes = match self.open(path) {
            Ok(Opened::Rows(rows)) => {
                let mut rows = rows.peekable();
                if rows.peek().is_some() {
                    let (reader, path) = (self.clone(), path.to_owned());
                    return Box::new(rows.zip(1..).map(move |(row, number)| reader.row(row, &path, number)));
                }
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file is empty: it has no rows"))
            }
            Ok(Opened::Whole(input)) => table::read_whole(input, &self.options.limits),
            Err(error) => Err(error),
        };
        let file = bytes.as_ref().ok().map(|bytes| (path.to_owned(), sha256(bytes)));
        let origin = Origin { is_away: bytes.as_ref().is_err_and(is_out_of_reach), file, ..Origin::file(path) };
        let outcome = match bytes.map_err(Unreadable::from).and_then(|bytes| self.parse(&id, &bytes)) {
            Ok(document) => Ok(Document { id, ..document }),
            Err(cause) => Err(ReadError::new(id, cause)),
        };
        Box::new(iter::once((origin, outcome)))
    }

    fn row(&self, mut row: Row, table: &Path, number: u64) -> Traced {
        if self.uploads.is_some() && matches!(row.content, Ok(Content { source: Source::File(_), .. })) {
            row.content = Err(Unreadable::invalid("a row names another file; add that file itself"));
        }
        let (folder, table_id) = (table.parent().unwrap_or(table), self.id_of(table));
        let mut origin = Origin { row: Some(RowOrigin { number, id: row.id.clone() }), ..Origin::file(table) };
        let id = match (row.id, &row.content) {
            (Some(id), _) => id,
            (None, Ok(Content { source: Source::File(file), .. })) => {
                let path = folder.join(file.trim());
                origin = Origin::file(&path);
                ids::of_path(&path)
            }
            (None, _) => format!("{table_id}#{number}"),
        };
        let Content { source, context, expected, is_model_labelled } = match row.content {
            Ok(content) => content,
            Err(cause) => {
                return (origin, Err(ReadError::new(id, Unreadable::new(cause.kind, format!("{table_id}, {cause}")))));
            }
        };
        let document = match source {
            Source::Text(text) => Ok(Document::new("", text)),
            Source::File(file) => {
                // Lists written on Windows name their files with backslashes.
                let typed = folder.join(file.trim());
                let path = if typed.exists() { typed } else { folder.join(file.trim().replace('\\', "/")) };
                let input = match path.metadata() {
                    Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file; name one file")),
                    _ => self.open_file(&path, true),
                };
                let bytes = input.and_then(|input| table::read_whole(input, &self.options.limits));
                origin.is_away = bytes.as_ref().is_err_and(is_out_of_reach);
                origin.file = bytes.as_ref().ok().map(|bytes| (path.clone(), sha256(bytes)));
                let name = ids::of_path(&path);
                let parsed = bytes.map_err(Unreadable::from).and_then(|bytes| self.parse(&name, &bytes));
                parsed.map_err(|cause| ReadError::new(&id, cause.within(&name)))
            }
        };
        (origin, document.map(|document| Document { id, context, expected, is_model_labelled, ..document }))
    }

    fn parse(&self, name: &str, bytes: &[u8]) -> Result<Document, Unreadable> {
        let limits = &self.options.limits;
        if bytes.len() as u64 > limits.bytes {
            return Err(too_large("the file", limits.bytes));
        }
        let format = Format::detect(name, bytes)?;
        let parsed = match format {
            Format::Text => format::plain_text(bytes, &self.options)?,
            // How many documents a file holds has to be known here.
            format if self.is_deferring && !self.splits && !matches!(format, Format::Zip | Format::Mailbox) => {
                let unparsed = Some(Unparsed { name: name.into(), bytes: bytes.to_vec() });
                return Ok(Document { unparsed, ..Document::default() });
            }
            format => self.parse_once(format, bytes)?,
        };
        if let [Member { error: Some(error), entry: Some(entry), .. }] = &parsed.members[..] {
            return Err(error.clone().within(entry));
        }
        if parsed.text.trim().is_empty() && parsed.members.iter().all(|member| member.error.is_none()) {
            return Err(Unreadable::damaged(
                "the document is empty: no text was found in it; check that it is the right file",
            ));
        }
        let mut placement = Placement::new(&parsed.text, parsed.words, parsed.markup, parsed.members, parsed.sheets);
        placement.scanned = parsed.ocr.map(|engine| Scanned::new(engine, self, format, bytes));
        placement.passed_over = parsed.passed_over;
        let document = Document {
            text: parsed.text,
            page_starts: parsed.page_starts,
            notes: parsed.notes,
            placement,
            ..Document::default()
        };
        Ok(document.with_e_invoices_placed())
    }

    /// Takes the reading of a scan from where it is kept, if it is.
    fn parse_once(&self, format: Format, bytes: &[u8]) -> Result<Parsed, Unreadable> {
        let named = self.ocr.named.as_deref();
        let place = self.scans.as_ref().map(|folder| scans::place(folder, format, bytes, &self.options, named));
        if let Some(parsed) = place.as_deref().and_then(scans::recall) {
            return Ok(parsed);
        }
        let parse = |needs_ocr: bool| {
            let ocr = self.ocr.engine(self.options.ocr_language.as_deref(), needs_ocr);
            self.parse_guarded(format, bytes, &Options { ocr, ..self.options.clone() })
        };
        // Only a scan causes a download, and only the parser can tell that a file holds one.
        let mut parsed = parse(false)?;
        if parsed.needs_ocr {
            parsed = parse(true)?;
        }
        if let Some(place) = place {
            scans::remember(&place, &parsed);
        }
        Ok(parsed)
    }

    fn parse_guarded(&self, format: Format, bytes: &[u8], options: &Options) -> Result<Parsed, Unreadable> {
        match &self.isolation {
            Some(isolation) => guard::parse_in_child(isolation, format, bytes, options),
            None => guard::parse_in_thread(format, bytes.to_vec(), options.clone()),
        }
    }
}

fn split((origin, outcome): Traced) -> Vec<Traced> {
    let mut parts = match outcome {
        Ok(document) => document.split_up(),
        error => return vec![(origin, error)],
    };
    if parts.len() == 1 {
        return vec![(origin, Ok(parts.remove(0)))];
    }
    let numbered = |(part, number): (Document, u32)| {
        (origin.inside(&format!("#{number}")), Ok(Document { id: format!("{}#{number}", part.id), ..part }))
    };
    parts.into_iter().zip(1..).map(numbered).collect()
}

/// Whether the system withheld the file, rather than that its content is at fault.
fn is_out_of_reach(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error().is_some()
}

pub(crate) fn holds_rows(path: &Path) -> bool {
    rows_format(path).is_some()
}

pub(super) fn rows_format(path: &Path) -> Option<fn(Stream, &Options) -> io::Result<Rows>> {
    match format::extension(&path.to_string_lossy()).as_str() {
        "jsonl" | "ndjson" => Some(rows::json_lines),
        "csv" | "tsv" => Some(rows::csv),
        _ => None,
    }
}

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
        || path == Path::new("/dev/stdin")
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}
