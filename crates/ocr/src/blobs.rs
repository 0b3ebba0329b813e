//! Connected components of a mask, by runs and union-find.

use std::ops::Range;

use kurbo::{Affine, Point, Rect};

/// Pixels that touch each other, at a corner too.
#[derive(Default)]
pub(crate) struct Blob {
    /// Each with its row.
    runs: Vec<(u32, Range<u32>)>,
}

impl Blob {
    /// The middle of each pixel.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.runs.iter().flat_map(|(y, run)| run.clone().map(|x| Point::new(f64::from(x) + 0.5, f64::from(*y) + 0.5)))
    }

    pub fn area(&self) -> f64 {
        self.runs.iter().map(|(_, run)| run.len()).sum::<usize>() as f64
    }

    /// Those of its pixels' middles, once they are turned.
    pub fn bounds_under(&self, transform: Affine) -> Rect {
        let spots = self.points().map(|at| Rect::from_origin_size(transform * at, (0.0, 0.0)));
        spots.reduce(|one, other| one.union(other)).unwrap_or_default()
    }

    pub fn bounds(&self) -> Rect {
        let of_run =
            |(y, run): &(u32, Range<u32>)| Rect::new(run.start.into(), (*y).into(), run.end.into(), (y + 1).into());
        self.runs.iter().map(of_run).reduce(|one, other| one.union(other)).unwrap_or_default()
    }
}

/// In the order of their first pixels.
pub(crate) fn blobs(mask: &[bool], width: usize) -> Vec<Blob> {
    let mut runs: Vec<(u32, Range<u32>)> = Vec::new();
    let mut parents: Vec<usize> = Vec::new();
    let mut above = 0..0;
    for (row, y) in mask.chunks_exact(width).zip(0..) {
        let (first, mut x) = (runs.len(), 0);
        for stretch in row.chunk_by(|one, other| one == other) {
            let run = x..x + stretch.len() as u32;
            x = run.end;
            if !stretch[0] {
                continue;
            }
            let own = runs.len();
            parents.push(own);
            // Runs above that end to the left of this one touch no later one either.
            above.start += runs[above.clone()].iter().take_while(|(_, other)| other.end < run.start).count();
            for other in above.clone().take_while(|&other| runs[other].1.start <= run.end) {
                let (one, other) = (root(&mut parents, own), root(&mut parents, other));
                parents[one.max(other)] = one.min(other);
            }
            runs.push((y, run));
        }
        above = first..runs.len();
    }

    // A root is the first run of its blob, so its number is known before the other runs ask for it.
    let (mut blobs, mut numbers) = (Vec::<Blob>::new(), vec![0; runs.len()]);
    for (index, run) in runs.into_iter().enumerate() {
        let root = root(&mut parents, index);
        if root == index {
            numbers[root] = blobs.len();
            blobs.push(Blob::default());
        }
        blobs[numbers[root]].runs.push(run);
    }
    blobs
}

fn root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}
