//! Task prefixes on disk, so that a second process does not compute them again.
//!
//! A file is named by the hash of the weights' identity, the kernels and the tokens. It holds the cache as the backend
//! writes it, and then a CRC-32 of the name and those bytes. Any failure here only costs the time to compute the prefix.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crc32fast::Hasher;

use crate::local::decoder::Backend;
use crate::local::store;

const DEFAULT_MEGABYTES: u64 = 1000;
/// A shorter prefix is computed about as quickly as it is found.
const FEWEST_TOKENS: usize = 64;

pub struct SavedPrefixes {
    folder: PathBuf,
    /// All that a file's contents depend on, but its tokens.
    maker: String,
    /// Backends save whole pages only: the rest of a last one holds the start of a document.
    page_tokens: usize,
    most_bytes: u64,
}

impl SavedPrefixes {
    /// `None` if this backend saves nothing, or the user wants nothing saved.
    pub fn new<B: Backend>(backend: &B, weights: &str) -> Option<Self> {
        let megabytes = std::env::var("RIGHTSHAPE_PREFIX_CACHE_MB").ok().and_then(|text| text.trim().parse().ok());
        let most_bytes = megabytes.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1_000_000);
        let (revision, page_tokens) = backend.saved_form().filter(|_| most_bytes > 0)?;
        let maker = format!("{weights} {} {revision}", backend.name());
        Some(Self { folder: store::cache_dir().join("prefixes"), maker, page_tokens, most_bytes })
    }

    /// The part of a prefix that is saved. It may be empty.
    pub fn part<'a>(&self, prefix: &'a [u32]) -> &'a [u32] {
        let length = prefix.len() / self.page_tokens * self.page_tokens;
        if length < FEWEST_TOKENS { &[] } else { &prefix[..length] }
    }

    pub fn load<B: Backend>(&self, backend: &B, tokens: &[u32]) -> Option<B::Cache> {
        let (path, mut sum) = self.place(tokens);
        let mut file = File::open(&path).ok()?;
        let mut fill = |bytes: &mut [u8]| file.read_exact(bytes).map(|()| sum.update(bytes));
        let cache = backend.restore(tokens.len(), &mut fill).ok();
        let mut stored = [0; 4];
        let is_sound = file.read_exact(&mut stored).is_ok() && stored == sum.finalize().to_le_bytes();
        if cache.is_none() || !is_sound {
            fs::remove_file(&path).ok();
            return None;
        }
        file.set_modified(SystemTime::now()).ok();
        cache
    }

    /// `cache` starts with `tokens`.
    pub fn save<B: Backend>(&self, backend: &B, tokens: &[u32], cache: &B::Cache) -> io::Result<()> {
        let (path, mut sum) = self.place(tokens);
        let bytes = (tokens.len() * backend.cache_bytes_per_token() + size_of::<u32>()) as u64;
        if tokens.is_empty() || bytes > self.most_bytes || path.exists() {
            return Ok(());
        }
        fs::create_dir_all(&self.folder)?;
        shrink(&self.folder, self.most_bytes - bytes)?;
        // Only its owner can read such a file. It needs no sync, as the checksum finds a torn one.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        for page in backend.pages(cache, tokens.len()) {
            sum.update(page);
            file.write_all(page)?;
        }
        file.write_all(&sum.finalize().to_le_bytes())?;
        file.persist(path)?;
        Ok(())
    }

    fn place(&self, tokens: &[u32]) -> (PathBuf, Hasher) {
        let name = rightshape_base::text::sha256(format!("{} {tokens:?}", self.maker));
        let mut sum = Hasher::new();
        sum.update(name.as_bytes());
        (self.folder.join(name), sum)
    }
}

/// Deletes the least recently used files, until the rest fit in `room` bytes.
fn shrink(folder: &Path, room: u64) -> io::Result<()> {
    let described = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(described).collect();
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > room {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}
