//! Bytes to text, the one way that every reader uses.

use std::io;
use std::path::Path;

/// Decodes UTF-8, or UTF-16 behind its byte order mark. The mark is dropped.
pub(crate) fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "the text is not UTF-8; save it as UTF-8")),
    }
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    decode(&std::fs::read(path)?)
}

/// The SHA-256 of `bytes`, in hex.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
