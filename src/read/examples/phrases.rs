//! Features of runs of words, the candidates for a string.

use rustc_hash::FxHashMap;

use super::lattice::Lattice;
use super::symbols::{Spacing, Symbol, Word, Words, bucket, mix};

/// How many words of a line or beside a boundary count as context.
const CONTEXT_WORDS: usize = 8;

/// One item for each word.
pub(super) fn lattice(words: &Words) -> Lattice {
    let mut pairs: FxHashMap<Symbol, usize> = FxHashMap::default();
    for pair in words.words.windows(2) {
        *pairs.entry(mix(pair[0].exact, pair[1].exact)).or_default() += 1;
    }
    let outlines: Vec<_> = (0..words.lines.len()).map(|line| LineOutline::new(words.line(line, 0))).collect();
    let mut lattice = Lattice::default();
    for (index, word) in words.words.iter().enumerate() {
        lattice.lines.push(word.line as u32);
        for outward in [-1, 1] {
            boundary(&mut lattice, words, &outlines, index, outward);
            lattice.close_bag();
        }
        let previous = words.near(index, -1);
        lattice.add("word", [word.form]);
        lattice.add("stem", [word.stem]);
        lattice.add("shape", [word.shape]);
        lattice.add("gap", [word.gap]);
        lattice.add("pair", [previous.form, word.form]);
        lattice.add("shapes", [previous.shape, word.gap, word.shape]);
        lattice.add("repeats", [bucket(pairs.get(&mix(previous.exact, word.exact)).copied().unwrap_or(0))]);
        lattice.add("in brackets", [word.in_brackets.into()]);
        if word.spacing == Spacing::Line {
            lattice.add("line opens", [word.form]);
            lattice.add("line digits", [outlines[word.line].digit_share]);
            lattice.add("line shape", [outlines[word.line].shape]);
        }
        lattice.close_bag();
    }
    lattice
}

/// The look of a line, apart from its words.
#[derive(Clone, Copy, Default)]
struct LineOutline {
    shape: Symbol,
    digit_share: Symbol,
    length: Symbol,
}

impl LineOutline {
    fn new(words: &[Word]) -> Self {
        let size = |word: &Word| word.range.len();
        let (digits, all): (usize, usize) =
            (words.iter().filter(|word| word.is_digits).map(size).sum(), words.iter().map(size).sum());
        let mut kinds: Vec<_> = words.iter().map(|word| if word.is_digits { word.shape } else { 0 }).collect();
        kinds.dedup();
        Self {
            shape: kinds.into_iter().fold(1, mix),
            digit_share: 1 + (4 * digits).div_ceil(all.max(1)) as Symbol,
            length: bucket(all / 4),
        }
    }
}

/// The features of a run that starts (`outward` is -1) or ends (1) with the word at `index`.
fn boundary(lattice: &mut Lattice, words: &Words, outlines: &[LineOutline], index: usize, outward: isize) {
    let at = |steps: isize| words.near(index, steps * outward);
    let (edge, inner, outer, beyond) = (at(0), at(-1), at(1), at(2));
    let (cut, inner_cut, outer_cut) = if outward < 0 { (edge, inner, outer) } else { (outer, edge, beyond) };
    let side = Symbol::from(outward > 0);
    let spacing = mix(side, cut.spacing as Symbol);

    words
        .proposals(index, side as usize)
        .iter()
        .for_each(|&proposal| lattice.add_strong("proposed", mix(side, proposal)));
    lattice.add("spacing", [spacing]);
    lattice.add("cut", [side, cut.gap]);
    lattice.add("cut in brackets", [side, (edge.in_brackets && outer.in_brackets).into()]);
    lattice.add("edge", [side, edge.form]);
    lattice.add("edge stem", [side, edge.stem]);
    lattice.add("edge shape", [spacing, edge.shape]);
    lattice.add("edge pair", [side, edge.exact, inner.exact]);
    lattice.add("edge shapes", [side, edge.shape, inner_cut.gap, inner.shape]);
    lattice.add("inner", [side, inner.form]);
    lattice.add("outer", [side, outer.form]);
    lattice.add("outer stem", [side, outer.stem]);
    lattice.add("outer shape", [spacing, outer.shape]);
    lattice.add("outer pair", [side, outer.form, beyond.form]);
    // The words around a value carry over to other documents, as its own seldom do.
    if cut.spacing == Spacing::Space && !outer.is_digits {
        lattice
            .add_strong("context", mix(mix(side, outer.form), if beyond.line == edge.line { beyond.stem } else { 0 }));
    }
    lattice.add("outer shapes", [side, outer.shape, outer_cut.gap, beyond.shape]);
    lattice.add("beyond", [side, beyond.form]);
    lattice.add("across", [side, edge.exact, outer.exact]);
    lattice.add_strong(
        "capitals",
        mix(mix(spacing, cut.gap), Symbol::from(edge.is_capitalised) + 2 * Symbol::from(outer.is_capitalised)),
    );
    lattice.add("across shapes", [side, edge.shape, cut.gap, outer.shape]);
    lattice.add("line", [side, bucket(edge.line)]);
    lattice.add("line roughly", [side, bucket(edge.line / 4)]);
    lattice.add("place", [side, (8 * edge.line / words.lines.len()) as Symbol]);
    if cut.spacing == Spacing::Attached {
        return;
    }
    if cut.spacing != Spacing::Space && outward < 0 {
        words.above(edge).take(CONTEXT_WORDS / 2).for_each(|word| lattice.add("over", [word.form]));
        lattice.add("whole cell over", [words.above(edge).map(|word| word.form).fold(0, mix)]);
    }
    if cut.spacing != Spacing::Line {
        let on_line = (1..=CONTEXT_WORDS as isize / 2).map(at).take_while(|word| word.line == edge.line);
        on_line.for_each(|word| lattice.add("beside", [side, word.form]));
        return;
    }
    for (steps, name) in [(0, "own"), (1, "next"), (2, "second")] {
        let outline = edge.line.checked_add_signed(steps * outward).and_then(|line| outlines.get(line));
        let outline = outline.copied().unwrap_or_default();
        lattice.add(name, [side, 0, outline.shape]);
        lattice.add(name, [side, 1, outline.digit_share]);
        lattice.add(name, [side, 2, outline.length]);
        for word in words.line(edge.line, steps * outward).iter().take(CONTEXT_WORDS) {
            lattice.add(name, [side, 3, word.form]);
        }
    }
}
