//! Cuts a line into words. The recogniser gives only the middle of each letter, and misses spaces, so the ink decides.

use std::ops::Range;

use crate::Picture;
use crate::recognise::{HEIGHT, Letter, Reading};

/// In heights of the line. A gap this wide parts words whatever the recogniser says: a typewriter leaves less beside
/// a full stop.
const PLAIN_GAP: f64 = 0.6;
/// A narrower gap, down to this, parts words if the recogniser gives a space some chance.
const LIKELY_GAP: f64 = 0.22;
const SOME_CHANCE: f32 = 0.1;

/// A word of a line.
pub(crate) struct Piece {
    pub text: String,
    /// Its ends, forward of the line's centre.
    pub span: Range<f64>,
    /// That of its least certain letter.
    pub confidence: f32,
}

pub(crate) fn words(reading: &Reading) -> Vec<Piece> {
    let (letters, inked) = (&reading.letters, inked_columns(&reading.strip));
    let Some((first, last)) = letters.first().zip(letters.last()) else { return Vec::new() };
    // No letter reaches further from its middle.
    let reach = 0.4 * HEIGHT as f64;
    let column = |at: f64| (at.max(0.0) as usize).min(inked.len());
    let ink_in = |from: f64, to: f64| (column(from)..column(to)).filter(|&at| inked[at]).map(|at| at as f64);

    let mut pieces = Vec::new();
    let mut push = |letters: &[Letter], from: f64, to: f64| {
        pieces.push(Piece {
            text: letters.iter().map(|letter| letter.text.as_str()).collect(),
            span: reading.forward(from)..reading.forward(to.max(from + 1.0)),
            confidence: letters.iter().map(|letter| letter.confidence).fold(1.0, f32::min),
        });
    };
    let (mut start, mut left) = (0, ink_in(first.at - reach, first.at).next().unwrap_or(first.at));
    for (index, pair) in letters.windows(2).enumerate() {
        let gap = widest_gap(&inked, column(pair[0].at)..column(pair[1].at));
        let width = (reading.forward(gap.end as f64) - reading.forward(gap.start as f64)) / reading.line.height;
        if pair[1].space > 0.5 || width > PLAIN_GAP || (pair[1].space > SOME_CHANCE && width > LIKELY_GAP) {
            push(&letters[start..=index], left, (gap.start as f64).min(pair[0].at + reach));
            (start, left) = (index + 1, (gap.end as f64).max(pair[1].at - reach));
        }
    }
    push(&letters[start..], left, ink_in(last.at, last.at + reach).next_back().unwrap_or(last.at));
    pieces
}

/// Whether each column has an upright edge. That holds for light print on dark too, and not for a shadow or a rule.
fn inked_columns(strip: &Picture) -> Vec<bool> {
    let width = strip.width();
    let mut edges = vec![0; width];
    // The neighbouring lines reach into the top and the bottom.
    for row in strip.pixels().chunks_exact(width).take(HEIGHT * 5 / 6).skip(HEIGHT / 5) {
        for (edge, near) in edges[1..].iter_mut().zip(row.windows(3)) {
            *edge = near[0].abs_diff(near[2]).max(*edge);
        }
    }
    let mut sorted = edges.clone();
    sorted.sort_unstable();
    let strong = sorted[width * 9 / 10];
    edges.into_iter().map(|edge| edge > strong / 3).collect()
}

/// The longest run of columns with no ink. Empty, and in the middle, if there is none.
fn widest_gap(inked: &[bool], within: Range<usize>) -> Range<usize> {
    let middle = within.start.midpoint(within.end);
    let (mut widest, mut start) = (middle..middle, within.start);
    for run in inked[within].chunk_by(|one, other| one == other) {
        if !run[0] && run.len() > widest.len() {
            widest = start..start + run.len();
        }
        start += run.len();
    }
    widest
}
