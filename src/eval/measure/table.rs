//! Tables that print as aligned text or as HTML.

use std::fmt;

pub(super) struct Table {
    pub title: String,
    /// The header, then the body. The first `names` columns hold names, and the rest figures.
    pub rows: Vec<Vec<String>>,
    pub names: usize,
}

impl Table {
    pub fn new(title: impl Into<String>, header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { title: title.into(), rows: vec![header.into_iter().map(Into::into).collect()], names: 1 }
    }

    pub fn row(&mut self, name: impl Into<String>, cells: impl IntoIterator<Item = String>) {
        self.rows.push(std::iter::once(name.into()).chain(cells).collect());
    }
}

/// A table with no body prints nothing.
impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.len() < 2 {
            return Ok(());
        }
        let width = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<_> = (0..).map_while(width).collect();
        writeln!(formatter, "{}", printable(&self.title))?;
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let (cell, padding) = (printable(cell), " ".repeat(width - cell.chars().count()));
                line += &if column < self.names { format!("  {cell}{padding}") } else { format!("  {padding}{cell}") };
            }
            writeln!(formatter, "{}", line.trim_end())?;
        }
        writeln!(formatter)
    }
}

/// Ids and names come from users' files, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Whole dollars from 1,000, cents from 1, and three significant digits below.
pub(super) fn dollars(amount: f64) -> String {
    match amount {
        1000.0.. => {
            let digits = format!("{amount:.0}");
            let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            format!("${}", groups.join(","))
        }
        1e-9..1.0 => format!("${amount:.*}", (2.0 - amount.log10().floor()) as usize),
        _ => format!("${amount:.2}"),
    }
}
