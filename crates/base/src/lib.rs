//! The little that every crate of rightshape shares.
//!
//! | Item | Is |
//! |---|---|
//! | [`ErrorKind`] | What a caller matches an error on |
//! | [`text`] | Bytes to text, and hashes |
//! | [`files`] | Where a file is, and writing one whole or not at all |
//!
//! ```
//! assert_eq!(rightshape_base::text::decode(b"\xef\xbb\xbfTotal")?, "Total");
//! # Ok::<(), std::io::Error>(())
//! ```

#![deny(missing_docs, unsafe_code)]

mod error;
pub mod files;
pub mod text;

pub use error::ErrorKind;
