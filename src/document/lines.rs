//! The lines of a stream, in bounded memory.

use std::io::{self, BufRead, Read};

pub(crate) struct Line {
    /// Counted from 1.
    pub number: u64,
    /// With its line end, if it has one.
    pub bytes: Vec<u8>,
    /// The line was longer than the limit, and `bytes` is only its start.
    pub is_cut: bool,
}

/// Yields the lines that are not blank, and ends after an error.
pub(crate) struct Lines<R> {
    input: R,
    limit: u64,
    number: u64,
    has_failed: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R, limit: usize) -> Self {
        Self { input, limit: limit as u64, number: 0, has_failed: false }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            let length = self.input.by_ref().take(self.limit.saturating_add(1)).read_until(b'\n', &mut bytes)? as u64;
            if length == 0 {
                return Ok(None);
            }
            self.number += 1;
            let is_cut = length > self.limit && !bytes.ends_with(b"\n");
            if is_cut {
                self.input.skip_until(b'\n')?;
            }
            if bytes.starts_with("\u{feff}".as_bytes()) {
                bytes.drain(.."\u{feff}".len());
            }
            if is_cut || !bytes.trim_ascii().is_empty() {
                return Ok(Some(Line { number: self.number, bytes, is_cut }));
            }
        }
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let line = self.read();
        self.has_failed = line.is_err();
        line.transpose()
    }
}
