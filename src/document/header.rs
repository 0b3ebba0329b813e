//! Which line of a CSV file of documents is its header.

use super::rows::{FILE, TEXT};
use super::table::{Header, same_name};

/// The line that names the documents' column. A title may stand above it, and a cell below it may read "text".
pub(super) fn choose(lines: Vec<Header>) -> Option<Header> {
    let mut best: Option<usize> = None;
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| score(line) > 0) {
        let is_better = best.map(|best| &lines[best]).is_none_or(|best| {
            if line.end == best.end {
                return (score(line), line.names.len()) > (score(best), best.names.len());
            }
            score(line) > score(best) && (filled(line) > filled(best) || known(line) > 1)
        });
        if is_better && !is_data(line, &lines[..index]) {
            best = Some(index);
        }
    }
    lines.into_iter().nth(best?)
}

/// A line with `id` as well beats a title, or a line of some cell, that happens to read "Document".
fn score(line: &Header) -> usize {
    if !has(line, &TEXT) && !has(line, &FILE) {
        return 0;
    }
    1 + usize::from(has(line, &[TEXT[0], FILE[0]])) + usize::from(has(line, &["id"]))
}

/// Whether `line` goes on with a table that began above it.
fn is_data(line: &Header, above: &[Header]) -> bool {
    if known(line) > 1 {
        return false;
    }
    // Under a separator that the file does not use, every line is one cell.
    let width = |end: u64| above.iter().filter(|other| other.end == end).map(|other| other.names.len()).max();
    let is_alike = |other: &&Header| {
        other.end != line.end
            && other.separator == line.separator
            && width(other.end) == Some(line.names.len())
            && other.names.len() == line.names.len()
            && filled(other) >= line.names.len().min(2)
    };
    let mut alike: Vec<_> = above.iter().filter(is_alike).collect();
    alike.dedup_by_key(|other| other.end);
    // An empty line sets a title apart.
    let mut top = line.line;
    for other in above.iter().rev().filter(|other| other.separator == line.separator && filled(other) > 0) {
        if other.line + 1 >= top {
            top = other.line;
        }
    }
    let in_block = alike.iter().filter(|other| other.line >= top).count();
    let is_value = |cell: &String| cell.starts_with(char::is_numeric) || cell.split_whitespace().count() > 4;
    in_block > usize::from(line.names.len() == 1)
        || (!alike.is_empty() && line.names.iter().any(is_value))
        || alike.iter().any(|other| has(other, &["id"]))
}

fn has(line: &Header, names: &[&str]) -> bool {
    line.names.iter().any(|cell| names.iter().any(|name| same_name(cell, name)))
}

/// How many of the kinds of column that are read it names.
fn known(line: &Header) -> usize {
    let is_nested = |cell: &String| {
        ["context", "expected"].iter().any(|head| same_name(cell.split('.').next().unwrap_or_default(), head))
    };
    let kinds = [has(line, &TEXT) || has(line, &FILE), has(line, &["id"]), line.names.iter().any(is_nested)];
    kinds.into_iter().filter(|&is_named| is_named).count()
}

fn filled(line: &Header) -> usize {
    line.names.iter().filter(|name| !name.is_empty()).count()
}
