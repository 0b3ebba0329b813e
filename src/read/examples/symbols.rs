//! The layout's words as symbols: the view that features are drawn from.

use std::ops::Range;

use rightshape_page::{Layout, loose};
use rustc_hash::FxHashMap;

/// Words beyond this many are not read, so their values get no evidence.
pub(super) const MAX_WORDS: usize = 200_000;

/// A hash that stands for a word, a shape or a feature. It is the same on every machine.
pub(super) type Symbol = u32;

pub(super) const fn mix(a: Symbol, b: Symbol) -> Symbol {
    let product = (((a as u64) << 32 | b as u64) ^ 0x243f_6a88_85a3_08d3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((product ^ product >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as Symbol
}

pub(super) fn symbol(chars: impl IntoIterator<Item = char>) -> Symbol {
    chars.into_iter().fold(1, |hash, c| mix(hash, c.into()))
}

/// The symbols of one word of the layout.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    /// In bytes.
    pub range: Range<usize>,
    pub line: usize,
    pub exact: Symbol,
    /// The word with every digit read as 0.
    pub form: Symbol,
    /// Its first letters, which survive endings and most misprints.
    pub stem: Symbol,
    /// Digits by their count; letters by case and rough length.
    pub shape: Symbol,
    /// The punctuation and spacing before it.
    pub gap: Symbol,
    pub spacing: Spacing,
    pub is_digits: bool,
    pub is_capitalised: bool,
    /// Whether a bracket is open before it on its line.
    pub in_brackets: bool,
    /// Its cell, counted from the left and from the right.
    pub cell: [usize; 2],
}

/// What sets a word off from the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Spacing {
    #[default]
    Line,
    Cell,
    Space,
    Attached,
}

pub(super) struct Words {
    pub words: Vec<Word>,
    /// The words of each line.
    pub lines: Vec<Range<usize>>,
    /// What the readers that are code propose: a symbol for the field and how surely, by where the value starts or ends.
    pub proposed: FxHashMap<usize, Vec<Symbol>>,
    /// The same symbols, for every field that they propose a value for, or none.
    pub answered: Vec<Symbol>,
}

impl Words {
    pub fn new(layout: &Layout<'_>) -> Self {
        const STEM_LETTERS: usize = 4;
        let grid = layout.grid();
        let mut words: Vec<Word> = Vec::with_capacity(grid.words.len().min(MAX_WORDS));
        for word in grid.words.iter().take(MAX_WORDS) {
            let (previous, line) = (words.last(), &grid.lines[word.line]);
            let print = &layout.text[word.range.clone()];
            let gap = &layout.text[previous.map_or(0, |previous| previous.range.end)..word.range.start];
            let cell = line.cell_at(word.range.start);
            let on_line = previous.filter(|previous| previous.line == word.line);
            let spacing = match on_line {
                None => Spacing::Line,
                Some(previous) if previous.cell[0] != cell => Spacing::Cell,
                Some(_) if gap.contains(char::is_whitespace) => Spacing::Space,
                Some(_) => Spacing::Attached,
            };
            let letters = loose(print);
            let length = letters.chars().count() as Symbol;
            let case =
                Symbol::from(print.starts_with(char::is_uppercase)) + Symbol::from(!print.contains(char::is_lowercase));
            let shape = if word.is_digits { mix(3, length.min(13)) } else { mix(case, length.min(4)) };
            let exact = symbol(letters.chars());
            let was_in_brackets = on_line.is_some_and(|previous| previous.in_brackets);
            words.push(Word {
                range: word.range.clone(),
                line: word.line,
                exact,
                form: if word.is_digits { shape } else { exact },
                stem: if word.is_digits { 0 } else { symbol(letters.chars().take(STEM_LETTERS)) },
                shape,
                gap: gap_symbol(gap),
                spacing,
                is_digits: word.is_digits,
                is_capitalised: print.starts_with(char::is_uppercase),
                in_brackets: gap.rfind(['(', ')']).map_or(was_in_brackets, |last| gap[last..].starts_with('(')),
                cell: [cell, line.cells.len() - 1 - cell],
            });
        }
        let lines = grid.lines.iter().map(|line| line.words.start..line.words.end.min(words.len()));
        Self {
            lines: lines.take_while(|line| !line.is_empty()).collect(),
            words,
            proposed: FxHashMap::default(),
            answered: Vec::new(),
        }
    }

    /// The words that overlap a range of bytes.
    pub fn covering(&self, bytes: &Range<usize>) -> Range<usize> {
        let start = self.words.partition_point(|word| word.range.end <= bytes.start);
        start..self.words.partition_point(|word| word.range.start < bytes.end)
    }

    /// The words of the line `offset` lines from `line`; none beyond the text.
    pub fn line(&self, line: usize, offset: isize) -> &[Word] {
        let line = line.checked_add_signed(offset).and_then(|line| self.lines.get(line));
        line.map_or(&[], |line| &self.words[line.clone()])
    }

    /// The words of the cell over `word`, counting cells from the right edge, which an address beside them leaves alone.
    pub fn above(&self, word: &Word) -> impl Iterator<Item = &Word> {
        const MAX_WORDS: usize = 40;
        let column = word.cell[1];
        self.line(word.line, -1)
            .iter()
            .rev()
            .take(MAX_WORDS)
            .filter(move |other| other.cell[1] == column && !other.is_digits)
    }

    /// The word `offset` words from `index`; a blank one beyond the text.
    pub fn near(&self, index: usize, offset: isize) -> &Word {
        static BLANK: std::sync::LazyLock<Word> = std::sync::LazyLock::new(Word::default);
        index.checked_add_signed(offset).and_then(|index| self.words.get(index)).unwrap_or(&BLANK)
    }

    /// What the other readers propose that starts (`side` is 0) or ends (1) with the word at `index`.
    pub fn proposals(&self, index: usize, side: usize) -> &[Symbol] {
        self.proposed.get(&(2 * index + side)).map_or(&[], Vec::as_slice)
    }
}

/// Line ends of every kind read alike, and so do runs of one character.
fn gap_symbol(gap: &str) -> Symbol {
    const MAX_MARKS: usize = 4;
    let mut previous = None;
    let marks = gap.chars().map(|c| match c {
        '\n' | '\r' | '\u{c}' => '\n',
        c if c.is_whitespace() => ' ',
        c => c,
    });
    symbol(marks.filter(|&c| previous.replace(c) != Some(c)).take(MAX_MARKS))
}

/// A count on a scale that grows coarser: 0, 1, 2, 3, 4-5, 6-7, 8-11, 12-15 and so on.
pub(super) fn bucket(count: usize) -> Symbol {
    match count.checked_ilog2() {
        None | Some(0) => count as Symbol,
        Some(log) => 2 * log + (count >> (log - 1) & 1) as Symbol,
    }
}
