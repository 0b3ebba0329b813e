//! Page heads, footers and small print that a document repeats. A model reads them once.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::job::Job;
use crate::read::Slot;

/// Fewer lines than this may well be printed twice by chance.
const RUN: usize = 3;
/// Leaving out fewer bytes than this would save no more than the gap's sign takes.
const LEAST_CUT_BYTES: usize = 40;
const GAP: &str = "[…]\n";

impl Job<'_> {
    /// What a draft is made from. A repeat may count for rows, a summary or a judgment, so those get all of `text`.
    pub fn abridged<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let task = self.judge.task;
        let is_one_value = |slot: &Slot<'_>| match slot {
            Slot::Field(field) => task.brief().can_be_pointed_at(field, &self.judge.subject),
            Slot::List(_) => false,
        };
        let is_abridged = !self.is_hinted()
            && !self.reads_whole
            && task.is_guided()
            && Slot::all(task.linter()).iter().all(is_one_value);
        if is_abridged { without_repeats(text).into() } else { text.into() }
    }
}

/// `text` without the middle of each run of lines that it has printed before. A run's first line may be the value of a
/// new caption, and its last the caption of a new value.
fn without_repeats(text: &str) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let printed: Vec<_> = (0..lines.len()).filter(|&index| !lines[index].trim().is_empty()).collect();
    let (mut first_prints, mut is_cut) = (FxHashMap::default(), vec![false; lines.len()]);
    for (at, run) in printed.array_windows::<RUN>().enumerate() {
        let first_print = *first_prints.entry(run.map(|index| lines[index].trim())).or_insert(at);
        if first_print + RUN <= at {
            is_cut[run[1]..run[RUN - 1]].fill(true);
        }
    }

    let (mut kept, mut start) = (String::with_capacity(text.len()), 0);
    for alike in is_cut.chunk_by(|one, other| one == other) {
        let piece = lines[start..start + alike.len()].concat();
        kept.push_str(if alike[0] && piece.len() >= LEAST_CUT_BYTES { GAP } else { &piece });
        start += alike.len();
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "Pell Ltd\n4 Quay Road, Ossel\nRegistered in Wales, number 2723420\n\nAmount due\n";

    #[test]
    fn a_repeated_run_keeps_its_ends() {
        let text = format!("{HEAD}12.00\nSent by\n{}14.00", HEAD.replace('\n', " \r\n"));
        assert_eq!(without_repeats(&text), format!("{HEAD}12.00\nSent by\nPell Ltd \r\n[…]\nAmount due \r\n14.00"));
    }

    #[test]
    fn a_line_that_differs_or_follows_another_caption_stays() {
        let changed = format!("{HEAD}{}", HEAD.replace("2723420", "2723421"));
        let sum = "1,200.00 pounds, payable within thirty days of this letter\n";
        let moved = format!("Rent\n{sum}Signed\nDeposit\n{sum}Signed\n");
        for text in [&changed, &moved, ""] {
            assert_eq!(without_repeats(text), text);
        }
    }
}
