//! Positioned words to text: a row on one line, a tab between its cells, a blank line between blocks.
//!
//! Distances are in font sizes.

use std::collections::BTreeMap;
use std::ops::Range;

use hayro::kurbo::{Affine, Rect, Size};
use rightshape_page::grids::Markup;
use rightshape_page::{PageBox, PlacedWord};

use super::{Parsed, bidi, columns, gaps, is_value, mark_before_cents};

/// The least gap that parts two words with no space character between them.
pub(super) const WORD_GAP: f64 = 0.13;
const CELL_GAP: f64 = 1.0;
/// Two numbers are parted sooner, lest they read as one with a space for thousands.
const NUMBER_GAP: f64 = 0.5;
/// A little more than a typewriter's space.
const WIDEST_SPACE: f64 = 0.65;
/// The distance between baselines that starts a new block.
const BLOCK_STEP: f64 = 2.1;
const LEADER_MARKS: usize = 6;

/// Coordinates run along and across the text's own direction; `y` is the baseline, and grows downwards.
#[derive(Clone, Debug)]
pub(super) struct Word {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    /// In degrees.
    pub angle: i16,
    pub follows_space: bool,
    /// If OCR read it: its box in the picture before that was straightened, and how sure OCR was, out of 100.
    pub scanned: Option<(Rect, f64)>,
}

impl Word {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && (self.y - other.y).abs() < 0.7 * self.size.max(other.size)
    }

    /// Its box along its own direction. Letters rise about four fifths of their size above the baseline.
    fn level(&self) -> Rect {
        Rect::new(self.left, self.y - 0.8 * self.size, self.right, self.y + 0.2 * self.size)
    }

    /// Its box on the page.
    pub fn area(&self) -> Rect {
        match self.scanned {
            Some((area, _)) => area,
            None if self.angle == 0 => self.level(),
            None => Affine::rotate(f64::from(self.angle).to_radians()).transform_rect_bbox(self.level()),
        }
    }

    pub fn scaled(self, by: f64) -> Self {
        let scanned = self.scanned.map(|(area, confidence)| (area.scale_from_origin(by), confidence));
        Self { left: self.left * by, right: self.right * by, y: self.y * by, size: self.size * by, scanned, ..self }
    }

    fn placed(&self, range: Range<usize>, frame: Frame) -> PlacedWord {
        let (page, level, area) = (frame.page, self.level(), self.area());
        // `max` also turns a coordinate that is not a number into 0.
        let share = |edge: f64, whole: f64| (((edge / whole).max(0.0) * 1e4).round().min(1e4) / 1e4) as f32;
        let [left, right] = [area.x0, area.x1].map(|x| share(x, page.width));
        let [top, bottom] = [area.y0, area.y1].map(|y| share(y, page.height));
        let slant = (self.angle - frame.angle).rem_euclid(360);
        let as_read = Affine::rotate(f64::from(slant).to_radians()).transform_rect_bbox(level);
        PlacedWord {
            turned: frame.is_turned.then(|| frame.shares(as_read)),
            slant,
            range,
            area: PageBox::new(1, [left, top, right, bottom]),
            confidence: self.scanned.map(|(_, confidence)| (confidence / 100.0).clamp(0.0, 1.0) as f32),
        }
    }
}

/// A page as it is read.
#[derive(Clone, Copy)]
struct Frame {
    page: Size,
    /// The direction of most of its text.
    angle: i16,
    is_turned: bool,
}

impl Frame {
    fn shares(self, area: Rect) -> PageBox {
        let whole = if self.is_turned { Size::new(self.page.max_side(), self.page.max_side()) } else { self.page };
        let edges = [area.x0 / whole.width, area.y0 / whole.height, area.x1 / whole.width, area.y1 / whole.height];
        PageBox::new(1, edges.map(|edge| if edge.is_finite() { edge.clamp(-2.0, 2.0) as f32 } else { 0.0 }))
    }

    fn rule(self, line: &hayro::kurbo::Line) -> PageBox {
        let back = Affine::rotate(-f64::from(self.angle).to_radians());
        self.shares(Rect::from_points(back * line.p0, back * line.p1))
    }
}

/// Words that are close together on one line.
#[derive(Debug)]
pub(super) struct Cell {
    pub span: Word,
    /// When its first word was drawn.
    pub order: usize,
    /// When each of its words was drawn, from the left.
    words: Vec<usize>,
}

impl Cell {
    fn append(&mut self, joint: &str, next: Self) {
        self.span.text.extend([joint, &next.span.text]);
        self.span.right = self.span.right.max(next.span.right);
        self.words.extend(next.words);
        self.order = self.order.min(next.order);
    }
}

/// Cells from left to right; never empty.
pub(super) type Line = Vec<Cell>;

/// Adds those of `others` that stand where `words` has none.
pub(super) fn fill_in(words: &mut Vec<Word>, mut others: Vec<Word>) {
    others.retain(|other| !words.iter().any(|word| word.overlaps(other)));
    words.extend(others);
}

/// `words` come in drawing order. Text that runs another way than most, such as a note in the margin, comes last.
pub(super) fn page(mut words: Vec<Word>, rules: &[hayro::kurbo::Line], size: Size) -> Parsed {
    mark_notes(&mut words);
    let is_right_to_left = bidi::is_mostly_right_to_left(words.iter().flat_map(|word| word.text.chars()));
    let mut by_angle: BTreeMap<i16, Vec<Cell>> = BTreeMap::new();
    for (order, span) in words.iter().cloned().enumerate() {
        let cells = by_angle.entry(span.angle).or_default();
        match cells.last_mut().filter(|last| is_next_in_phrase(&last.span, &span)) {
            Some(last) => last.append(" ", Cell { span, order, words: vec![order] }),
            None => cells.push(Cell { span, order, words: vec![order] }),
        }
    }
    let mut directions: Vec<Vec<Cell>> = by_angle.into_values().collect();
    directions.sort_by_key(|words| std::cmp::Reverse(words.len()));
    let angle = directions.first().map_or(0, |most| most[0].span.angle);
    let blocks =
        directions.into_iter().flat_map(|words| columns::blocks(lines(words).into_iter().map(join_words).collect()));
    let mut order = Vec::new();
    let mut text_of = |block| {
        let mut rows = join_rows(block);
        rows.iter_mut().for_each(|row| in_reading_order(row, is_right_to_left, &mut words));
        block_text(&rows, &mut order)
    };
    let text = blocks.map(&mut text_of).collect::<Vec<_>>().join("\n\n");
    let is_turned =
        words.iter().any(|word| word.scanned.is_some_and(|(area, _)| (area.x0 - word.left).abs() > 0.02 * size.width));
    let frame = Frame { page: size, angle, is_turned: is_turned || angle != 0 };
    let markup = Markup { rules: rules.iter().map(|line| frame.rule(line)).collect(), ..Markup::default() };
    Parsed { words: place(&text, order.into_iter().map(|index| &words[index]), frame), markup, ..text.into() }
}

/// Raised digits after a number are the mark of a footnote, and no cents, if a note further down opens with them.
fn mark_notes(words: &mut [Word]) {
    let is_mark = |word: &Word| word.text.len() <= 2 && word.text.parse::<u8>().is_ok();
    let mut notes: BTreeMap<String, f64> = BTreeMap::new();
    for (index, pair) in words.windows(2).enumerate() {
        let opens_line = index == 0 || (words[index - 1].y - pair[0].y).abs() > 0.7 * pair[1].size;
        let is_before_words = pair[1].text.starts_with(char::is_alphabetic)
            && (0.0..1.5 * pair[1].size).contains(&(pair[1].left - pair[0].right));
        if is_mark(&pair[0]) && opens_line && is_before_words {
            notes.insert(pair[0].text.clone(), pair[0].y);
        }
    }
    for index in 1..words.len() {
        let (number, mark) = (&words[index - 1], &words[index]);
        let is_raised = (0.15..0.7).contains(&((number.y - mark.y) / number.size)) && mark.size < 0.9 * number.size;
        let is_attached = (mark.left - number.right).abs() < NUMBER_GAP * number.size;
        let is_bare = number.text.ends_with(|c: char| c.is_ascii_digit()) && !number.text.starts_with(['$', '€', '£']);
        if is_raised && is_attached && is_bare && notes.get(&mark.text).is_some_and(|&y| y > number.y) {
            (words[index].left, words[index].follows_space) = (number.right, false);
            words[index].text.insert(0, '^');
        }
    }
}

/// Puts a row with Hebrew or Arabic in the order of reading. Each such cell is then placed as one word.
fn in_reading_order(row: &mut Line, is_right_to_left: bool, words: &mut Vec<Word>) {
    let mut has_such_cells = false;
    for cell in row.iter_mut().filter(|cell| cell.span.text.contains(bidi::is_right_to_left)) {
        let scanned = cell.words.iter().filter_map(|&word| words[word].scanned);
        cell.span.scanned = scanned.reduce(|(one, sure), (other, surer)| (one.union(other), sure.min(surer)));
        cell.span.text = bidi::reorder(&cell.span.text);
        cell.words = vec![words.len()];
        words.push(cell.span.clone());
        has_such_cells = true;
    }
    if is_right_to_left
        || (has_such_cells && bidi::is_mostly_right_to_left(row.iter().flat_map(|cell| cell.span.text.chars())))
    {
        row.reverse();
    }
}

/// Finds `words`, which are in the order of `text`, in it. A word that lost its row of dots is found without it.
fn place<'a>(text: &str, words: impl Iterator<Item = &'a Word>, frame: Frame) -> Vec<PlacedWord> {
    let mut placed = Vec::new();
    let mut end = 0;
    for word in words {
        for piece in between_leaders(&word.text) {
            let piece = piece.trim();
            let skipped = text[end..].len() - text[end..].trim_start().len();
            let near = &text[end..text.ceil_char_boundary(end + skipped + piece.len() + LEADER_MARKS)];
            let found = near.find(piece).filter(|&offset| !near[..offset].contains(char::is_alphanumeric));
            let kept = piece.trim_matches(['.', '·', '…', '_']);
            let found = found.map(|offset| (offset, piece)).or_else(|| near.find(kept).map(|offset| (offset, kept)));
            if let Some((offset, piece)) = found.filter(|(_, piece)| piece.contains(|c| !".·…_".contains(c))) {
                placed.push(word.placed(end + offset..end + offset + piece.len(), frame));
                end += offset + piece.len();
            }
        }
    }
    placed
}

/// A phrase stays whole even where other text is printed over it.
fn is_next_in_phrase(before: &Word, after: &Word) -> bool {
    let gap = (after.left - before.right) / before.size;
    after.follows_space && (after.y - before.y).abs() < 0.05 * before.size && (0.0..NUMBER_GAP).contains(&gap)
}

fn lines(mut words: Vec<Cell>) -> Vec<Line> {
    words.sort_by(|one, other| one.span.y.total_cmp(&other.span.y));
    let mut lines: Vec<Line> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if word.span.y - line[0].span.y < 0.3 * word.span.size.min(line[0].span.size) => line.push(word),
            _ => lines.push(vec![word]),
        }
    }
    lines
}

fn join_words(mut words: Line) -> Line {
    words.sort_by(|one, other| one.span.left.total_cmp(&other.span.left));
    words.dedup_by(|word, kept| {
        word.span.text == kept.span.text && word.span.left - kept.span.left < 0.2 * kept.span.size
    });
    let mut cells: Line = Vec::new();
    for word in words {
        match cells.last_mut().and_then(|cell| Some((joint(&cell.span, &word.span)?, cell))) {
            Some((joint, cell)) => cell.append(joint, word),
            None => cells.push(word),
        }
    }
    cells
}

/// What stands between two neighbours in one cell; `None` if they are in different cells.
fn joint(before: &Word, after: &Word) -> Option<&'static str> {
    let gap = (after.left - before.right) / before.size.max(after.size);
    let is_digit = |character: char| character.is_ascii_digit();
    let are_numbers = before.text.ends_with(is_digit) && after.text.starts_with(is_digit);
    let number_gap = if after.follows_space { WIDEST_SPACE } else { NUMBER_GAP };
    if gap > if are_numbers { number_gap } else { CELL_GAP } {
        return None;
    }
    // Raised digits are cents or a footnote mark, and must not become more digits of the number before.
    let is_raised = are_numbers && (before.y - after.y).abs() > 0.15 * before.size;
    if is_raised
        && gap < NUMBER_GAP
        && after.y < before.y
        && let Some(mark) = mark_before_cents(&before.text, &after.text)
    {
        return Some(mark);
    }
    Some(if gap.abs() < WORD_GAP && !after.follows_space && !is_raised { "" } else { " " })
}

fn size_of(line: &Line) -> f64 {
    line.iter().map(|cell| cell.span.size).fold(0.0, f64::max)
}

/// Whether a blank line's worth of space lies between two lines.
pub(super) fn are_apart(above: &Line, below: &Line) -> bool {
    below[0].span.y - above[0].span.y > BLOCK_STEP * size_of(above).max(size_of(below))
}

/// Adds the words to `order` as they are written.
fn block_text(rows: &[Line], order: &mut Vec<usize>) -> String {
    let gaps = gaps::empty_cells(rows);
    let mut text = String::new();
    let mut index = 0;
    while let Some(row) = rows.get(index) {
        // The rows of a roomy table stay together.
        if let Some(above) = rows[..index].last() {
            text.push_str(if are_apart(above, row) && (above.len() < 2 || above.len() != row.len()) {
                "\n\n"
            } else {
                "\n"
            });
        }
        match rows.get(index + 1).filter(|below| are_captions_of(row, below)) {
            Some(values) => {
                let pairs =
                    row.iter().zip(values).map(|(caption, value)| format!("{} {}", caption.span.text, value.span.text));
                text.push_str(&pairs.collect::<Vec<_>>().join("\n"));
                order.extend(
                    row.iter().zip(values).flat_map(|(caption, value)| caption.words.iter().chain(&value.words)),
                );
                index += 1;
            }
            None => {
                order.extend(row.iter().flat_map(|cell| &cell.words));
                let mut cells = Vec::new();
                for (column, cell) in row.iter().enumerate() {
                    cells.extend(std::iter::repeat_n("", gaps[index].get(column).copied().unwrap_or(0)));
                    cells.extend(between_leaders(&cell.span.text));
                }
                text.push_str(&cells.join("\t"));
            }
        }
        index += 1;
    }
    text
}

/// A row of dots or a line to write on only leads the eye from one cell to the next.
fn between_leaders(cell: &str) -> Vec<&str> {
    let is_leader = |character| matches!(character, '.' | '·' | '…' | '_' | ' ');
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(offset) = cell[at..].find(is_leader) {
        let rest = &cell[at + offset..];
        let run = &rest[..rest.find(|character| !is_leader(character)).unwrap_or(rest.len())];
        at += offset + run.len();
        if run.chars().filter(|&character| character != ' ').count() >= LEADER_MARKS {
            parts.push(&cell[start..at - run.len()]);
            // The point of ".50" is no part of the leader before it.
            start = at - usize::from(run.ends_with(" .") && !run.ends_with(" . .") && at < cell.len());
        }
    }
    parts.push(&cell[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// Joins lines that are only a little out of level: raised letters, and cells that are centred in their row.
fn join_rows(lines: Vec<Line>) -> Vec<Line> {
    let mut rows: Vec<Line> = Vec::new();
    for line in lines {
        let fits = |row: &&mut Line| {
            let top = row.iter().map(|cell| cell.span.y).fold(f64::MAX, f64::min);
            let collides = |cell: &Cell| {
                let slack = WORD_GAP * cell.span.size;
                row.iter()
                    .any(|other| cell.span.left + slack < other.span.right && other.span.left + slack < cell.span.right)
            };
            line[0].span.y - top < 0.8 * size_of(row).min(size_of(&line)) && !line.iter().any(collides)
        };
        match rows.last_mut().filter(fits) {
            Some(row) => *row = join_words(row.drain(..).chain(line).collect()),
            None => rows.push(line),
        }
    }
    rows
}

/// Whether each cell of `captions` ends in a colon and has its value below it.
fn are_captions_of(captions: &Line, values: &Line) -> bool {
    captions.len() == values.len()
        && !are_apart(captions, values)
        && values.iter().any(|value| is_value(&value.span.text))
        && captions.iter().zip(values).all(|(Cell { span: caption, .. }, Cell { span: value, .. })| {
            caption.text.ends_with(':')
                && !value.text.ends_with(':')
                && caption.left < value.right
                && value.left < caption.right
        })
}
