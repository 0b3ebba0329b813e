//! Readies the lines of a table for the `csv` crate, which miscounts lines that end in CRLF, and in a file that is parted
//! by tabs takes any cell that starts with a quote for one that is quoted.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};

use super::table::Stream;

pub(super) struct PlainLines {
    input: Stream,
    /// The number of columns, if they are parted by tabs.
    tabbed_columns: Option<usize>,
    limit: u64,
    line: Cursor<Vec<u8>>,
    ahead: VecDeque<Vec<u8>>,
    is_in_quotes: bool,
}

impl PlainLines {
    pub fn new(input: Stream, tabbed_columns: Option<usize>, limit: u64) -> Self {
        Self { input, tabbed_columns, limit, line: Cursor::default(), ahead: VecDeque::new(), is_in_quotes: false }
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        self.input.by_ref().take(self.limit).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        Ok(line)
    }

    fn closes_before_the_next_row(&mut self, columns: usize) -> io::Result<bool> {
        const MAX_LINES: usize = 2000;
        for index in 0..MAX_LINES {
            if index == self.ahead.len() {
                let line = self.read_line()?;
                self.ahead.push_back(line);
            }
            let line = &self.ahead[index];
            if line.is_empty() || line.split(|&byte| byte == b'\t').count() == columns {
                return Ok(false);
            }
            if quotes(line) % 2 == 1 {
                break;
            }
        }
        Ok(true)
    }

    /// Quotes the cells whose first quote is part of their text, as in `"Deluxe" lamp` or `"unclosed`.
    fn requote(&mut self, line: Vec<u8>, columns: usize) -> io::Result<Vec<u8>> {
        let is_row = |line: &[u8]| line.split(|&byte| byte == b'\t').count() == columns;
        if self.is_in_quotes {
            self.is_in_quotes = quotes(&line).is_multiple_of(2);
            return Ok(line);
        }
        let content = line.strip_suffix(b"\n").unwrap_or(&line);
        let cells: Vec<&[u8]> = content.split(|&byte| byte == b'\t').collect();
        let is_open = |cell: &[u8]| cell.starts_with(b"\"") && quotes(cell) % 2 == 1;
        let is_stray =
            |cell: &[u8]| cell.starts_with(b"\"") && (is_open(cell) || !cell.trim_ascii_end().ends_with(b"\""));
        if !cells.iter().any(|cell| is_stray(cell)) {
            return Ok(line);
        }
        // A quoted cell with tabs or line ends in it gives a line of too many cells, or lines of too few.
        if cells.iter().any(|cell| is_open(cell)) && (!is_row(content) || self.closes_before_the_next_row(columns)?) {
            self.is_in_quotes = quotes(content) % 2 == 1;
            return Ok(line);
        }
        let quoted = |cell: &[u8]| {
            let parts: Vec<_> = cell.split(|&byte| byte == b'"').collect();
            [b"\"", &parts.join(&b"\"\""[..])[..], b"\""].concat()
        };
        let cells: Vec<_> =
            cells.into_iter().map(|cell| if is_stray(cell) { quoted(cell) } else { cell.to_vec() }).collect();
        Ok([&cells.join(&b'\t')[..], &line[content.len()..]].concat())
    }
}

fn quotes(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'"').count()
}

impl Read for PlainLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty() {
            let line = self.ahead.pop_front().map_or_else(|| self.read_line(), Ok)?;
            self.line = Cursor::new(match self.tabbed_columns {
                Some(columns) => self.requote(line, columns)?,
                None => line,
            });
        }
        self.line.read(buffer)
    }
}
