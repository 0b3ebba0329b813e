//! Pictures to words, each with its box and its confidence: PaddleOCR's PP-OCR models, run in this process by `rten`.
//!
//! | Type | Is |
//! |---|---|
//! | [`Picture`] | A page in shades of grey |
//! | [`Ocr`] | A detector, which finds lines, and a recogniser, which reads one line |
//! | [`Word`] | What was read, where it stands in the picture, and where on the page once that is level |
//! | [`Ink`] | The dark spots of a picture, which need no model |
//! | [`ticks::TickBox`] | A box of a form, ticked or not |
//!
//! ```no_run
//! use rightshape_ocr::{Ocr, Picture};
//!
//! let ocr = Ocr::load("det/inference.onnx".as_ref(), "rec/inference.onnx".as_ref())?;
//! let blank = Picture::new(600, 800, vec![255; 600 * 800]).unwrap();
//! assert!(ocr.read(&blank)?.is_empty());
//! # Ok::<(), rightshape_ocr::Error>(())
//! ```

#![deny(unsafe_code)]

mod blobs;
mod detect;
mod ink;
mod level;
mod line;
mod network;
mod page;
mod picture;
mod recognise;
mod split;
mod strays;
pub mod ticks;

pub use ink::Ink;
pub use network::Error;
pub use page::{Ocr, Word};
pub use picture::Picture;

/// The middle value. `None` if there is none.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
