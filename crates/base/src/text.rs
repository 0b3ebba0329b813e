//! Bytes to text, the one way that every reader uses.

use std::io;
use std::path::Path;

/// Decodes UTF-8, or UTF-16 behind its byte order mark. The mark is dropped.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "the text is not UTF-8; save it as UTF-8")),
    }
}

/// The text of a file, as [`decode`] reads it.
pub fn read(path: &Path) -> io::Result<String> {
    decode(&std::fs::read(path)?)
}

/// The SHA-256 of `bytes`, in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A document's text: as [`decode`] reads it, or else in the `legacy` encoding that the user named.
pub fn decode_document(bytes: &[u8], legacy: Option<&'static encoding_rs::Encoding>) -> io::Result<String> {
    decode(bytes).or_else(|error| match legacy.map(|encoding| encoding.decode(bytes)) {
        Some((text, _, false)) => Ok(text.into_owned()),
        Some((_, encoding, true)) => Err(io::Error::new(
            error.kind(),
            format!("the text is neither UTF-8 nor {}; check --encoding", encoding.name()),
        )),
        None => {
            Err(io::Error::new(error.kind(), format!("{error}, or name its encoding, as in --encoding windows-1252")))
        }
    })
}
