//! Which record belongs to each row of a file whose rows have no ids, after rows were edited, added or deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

/// A row by its number and the fingerprint of its text. In the file, that is its place; in the run, its id's end.
pub(super) type Numbered = (u64, u64);

/// The number in the run for each place in the file that has a record to find or to replace.
///
/// A row finds the record of its text. Any other row replaces a record whose text has left the file: one between those
/// of its neighbours if there is one, since that is most likely its own.
pub(super) fn align(rows: &[Numbered], records: &[Numbered]) -> HashMap<u64, u64> {
    let mut by_text: HashMap<u64, VecDeque<u64>> = HashMap::new();
    for (number, text) in records.iter().copied().collect::<BTreeMap<_, _>>() {
        by_text.entry(text).or_default().push_back(number);
    }
    let mut numbers: Vec<_> = rows.iter().map(|(_, text)| by_text.get_mut(text)?.pop_front()).collect();
    let found: BTreeSet<u64> = numbers.iter().flatten().copied().collect();
    let mut left: BTreeSet<u64> = by_text.into_values().flatten().collect();

    let mut end = 0;
    while let Some(start) = (end..rows.len()).find(|&index| numbers[index].is_none()) {
        end = (start..rows.len()).find(|&index| numbers[index].is_some()).unwrap_or(rows.len());
        let below = numbers.get(end).copied().flatten().unwrap_or(u64::MAX);
        let above = found.range(..below).next_back().map_or(0, |number| number + 1);
        let between: Vec<u64> = left.range(above..below).rev().take(end - start).copied().collect();
        for (slot, number) in numbers[start..end].iter_mut().zip(between.into_iter().rev()) {
            *slot = left.take(&number);
        }
    }
    for slot in numbers.iter_mut().filter(|slot| slot.is_none()) {
        *slot = left.pop_last();
    }
    rows.iter().zip(numbers).filter_map(|(&(place, _), number)| Some((place, number?))).collect()
}
