//! What a labelled row says besides its document: a schema of its own, and the group that it belongs to.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Extras {
    pub schema: Option<Value>,
    group: Option<String>,
}

/// A part of a set that has no split of its own.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// The two thirds that the readers were written with
    Seen,
    /// The third that was held aside
    Aside,
}

pub fn extras(labelled: &Path) -> anyhow::Result<Vec<Extras>> {
    let text = std::fs::read_to_string(labelled)?;
    Ok(text.lines().filter(|line| !line.trim().is_empty()).map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Every third group is held aside, in the order of the file. With fewer than three groups, every third row is.
pub fn parts(rows: &[Extras]) -> Vec<Part> {
    let mut groups = Vec::new();
    let group_of = |row: &Extras| {
        groups.iter().position(|own| *own == row.group).unwrap_or_else(|| {
            groups.push(row.group.clone());
            groups.len() - 1
        })
    };
    let mut numbers: Vec<_> = rows.iter().map(group_of).collect();
    if groups.len() < 3 {
        numbers = (0..rows.len()).collect();
    }
    numbers.into_iter().map(|number| if number % 3 == 2 { Part::Aside } else { Part::Seen }).collect()
}

pub fn is_in_large_group(rows: &[Extras], row: usize) -> bool {
    rows.iter().filter(|other| other.group == rows[row].group).count() >= 10
}

/// The indices of the last `count` rows of each group that has ten or more.
pub fn last_of_large_groups(rows: &[Extras], count: usize) -> Vec<usize> {
    let later = |row: usize| rows[row + 1..].iter().filter(|other| other.group == rows[row].group).count();
    (0..rows.len()).filter(|&row| is_in_large_group(rows, row) && later(row) < count).collect()
}
