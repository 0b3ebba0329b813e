//! Files to text, with the boxes of its words.
//!
//! | Type | Is |
//! |---|---|
//! | [`format::Format`] | What a file is, told from its bytes and its name |
//! | [`format::Parsed`] | Its text, pages and words, and the files inside it |
//! | [`Limits`] | What reading one file may cost. [`guard`] holds a parser to them, in a thread or a child process |
//! | [`Unreadable`] | Why a file gave no text |
//!
//! ```
//! use rightshape_formats::format::{Format, Options, plain_text};
//!
//! let bytes = b"Total: 42.50\r\n";
//! assert_eq!(Format::detect("note.txt", bytes)?, Format::Text);
//! assert_eq!(plain_text(bytes, &Options::default())?.text, "Total: 42.50\n");
//! # Ok::<(), rightshape_formats::Unreadable>(())
//! ```
//!
//! Every format but plain text needs the `parsers` feature.

#![deny(unsafe_code)]

mod error;
pub mod format;
pub mod guard;
pub mod limits;
#[cfg(feature = "parsers")]
mod parsers;
pub mod scans;
pub mod structure;

pub use error::Unreadable;
pub use limits::Limits;
