//! Which passages are read first.

use std::collections::BTreeSet;
use std::ops::Range;

use super::holders::Holders;

/// Beyond those that are needed, passages are added until there is one in this many,
const ONE_IN: usize = 3;
/// or this many in all.
const MOST: usize = 40;
const PER_FIELD: usize = 3;
const GAP: &str = "\n[…]\n";
const REST: &str = "\n\nThe passages that were left out above:";

pub(super) struct Selection<'a> {
    passages: &'a [Range<usize>],
    chosen: BTreeSet<usize>,
}

impl<'a> Selection<'a> {
    /// The opening, the end, the `proposed` places, all that could amend a field, and its best passages in turn. `None` if that comes to
    /// most of the document, or to more than is read in one go.
    pub fn new<'p>(
        passages: &'a [Range<usize>],
        holders: &[Holders],
        proposed: impl Iterator<Item = &'p Range<usize>>,
    ) -> Option<Self> {
        let room = (passages.len() / ONE_IN).min(MOST);
        // Parties, numbers and dates mostly stand at the top, often with no caption.
        let mut chosen: BTreeSet<_> = (0..room.div_ceil(4)).chain([passages.len() - 1]).collect();
        let holding = |at: usize| passages.partition_point(|passage| passage.end <= at);
        chosen.extend(proposed.flat_map(|place| [holding(place.start), holding(place.end.saturating_sub(1))]));
        chosen.extend(holders.iter().flat_map(|own| &own.amending));
        for rank in 0..PER_FIELD {
            for own in holders {
                let Some(&index) = own.ranked.get(rank) else { continue };
                if rank == 0 || chosen.len() < room {
                    chosen.extend(index..=index + usize::from(own.may_run_on));
                }
            }
        }
        chosen.retain(|&index| index < passages.len());
        let saves_enough = 3 * chosen.len() <= 2 * passages.len() && chosen.len() <= MOST + MOST / 2;
        saves_enough.then_some(Self { passages, chosen })
    }

    pub fn count(&self) -> usize {
        self.chosen.len()
    }

    pub fn text(&self, document: &str) -> String {
        self.joined(&self.chosen, document)
    }

    /// All of the document, with the chosen passages first: a model that has read those need not read them again.
    pub fn continued(&self, document: &str) -> String {
        let rest = (0..self.passages.len()).filter(|index| !self.chosen.contains(index)).collect();
        format!("{}{REST}{}", self.text(document), self.joined(&rest, document))
    }

    fn joined(&self, indices: &BTreeSet<usize>, document: &str) -> String {
        let mut joined = String::new();
        for &index in indices {
            if index > 0 && !indices.contains(&(index - 1)) {
                joined.push_str(GAP);
            }
            joined.push_str(&document[self.passages[index].clone()]);
        }
        joined
    }
}
