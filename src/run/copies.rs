//! Files that a program has as bytes, and that lie at no place of their own.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io, iter, slice};

use rightshape_base::text::sha256;

use super::{Batch, BatchError, Identities, Input, Outcome};
use crate::document::{Document, Origin, ReadError, Reader};
use crate::parallel::lock;
use crate::store::about;

/// In the hidden folder, the folder that their places name. It is never made.
const GIVEN: &str = "given";

/// A file's name, and where its bytes lie for the time of a batch.
#[derive(Clone, Debug)]
pub struct NamedCopy {
    /// It gives the documents their ids, and tells the format where the bytes do not.
    pub name: String,
    /// The file that is read.
    pub bytes: PathBuf,
}

impl Batch<'_> {
    /// As [`read`](Self::read), for files such as uploads. A run knows each by its content, and keeps what a reviewer
    /// will need of it. No row in them may name another file.
    pub fn read_copies<E: From<BatchError>>(
        &self,
        reader: &Reader,
        copies: &[NamedCopy],
        sink: impl FnMut(usize, Outcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(store) = self.store() else {
            let mut namesakes = HashMap::new();
            // No file can lie below a file, so none is mistaken for the copy.
            let inputs = copies.iter().flat_map(|copy| copy.trace(reader, &copy.bytes));
            return self.work(inputs.map(|(_, read)| Ok(Input::by_id(numbered(read, &mut namesakes)))), sink).map(drop);
        };
        let reader = &store.guard_texts().and_then(|()| self.begin(store, reader)).map_err(BatchError::from)?;
        let identities = &Mutex::new(Identities::of(store, reader));
        let inputs = copies.iter().flat_map(|copy| -> Box<dyn Iterator<Item = io::Result<Input>> + Send> {
            let folder = match fs::read(&copy.bytes) {
                Ok(bytes) => store.kept(GIVEN).join(sha256(bytes)),
                Err(error) => return Box::new(iter::once(Err(about(&copy.bytes, error)))),
            };
            lock(identities).take_bytes_from(&copy.bytes);
            let documents = copy.trace(reader, &folder);
            Box::new(documents.filter_map(|(origin, read)| lock(identities).assign(&origin, read).transpose()))
        });
        self.work(inputs, sink).map(drop)
    }
}

impl NamedCopy {
    /// Its documents, as if it lay in `folder`.
    fn trace(
        &self,
        reader: &Reader,
        folder: &Path,
    ) -> impl Iterator<Item = (Origin, Result<Document, ReadError>)> + Send + use<> {
        // A name may come from anyone, and must not lead out of the folder.
        let name: PathBuf =
            Path::new(&self.name).components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let place = if name.as_os_str().is_empty() { folder.join("document") } else { folder.join(name) };
        reader.clone().for_uploads(folder).with_copy(&place, &self.bytes).trace(slice::from_ref(&place))
    }
}

/// Gives the second `scan.pdf` the id `scan.pdf#2`, as a run would.
fn numbered(
    mut read: Result<Document, ReadError>,
    namesakes: &mut HashMap<String, u64>,
) -> Result<Document, ReadError> {
    let id = match &mut read {
        Ok(document) => &mut document.id,
        Err(error) => &mut error.id,
    };
    let wanted = id.clone();
    while namesakes.contains_key(id) {
        let count = namesakes.entry(wanted.clone()).and_modify(|count| *count += 1).or_insert(1);
        *id = format!("{wanted}#{count}");
    }
    namesakes.insert(id.clone(), 1);
    read
}
