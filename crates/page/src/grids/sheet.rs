//! A page as lines of chunks, whatever the order of its text. Widths are in ems, and heights in those of a line.

use std::ops::Range;

use super::Content;
use super::content::is_figure;
use crate::{Layout, PageBox, PlacedWord};

/// Text that is this many times as high as the rest, and lies over it, is a watermark.
const WATERMARK: f32 = 2.2;
/// Chunks whose middles are closer than this stand on one line.
const LEVEL: f32 = 0.4;
/// A space that only groups thousands is narrower.
pub(super) const WIDE_SPACE: f32 = 0.5;
const LEAST_WORDS_OF_PROSE: usize = 6;
/// The lines of a paragraph follow each other within this.
const PROSE_STEP: f32 = 1.9;

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub range: Range<usize>,
    pub span: Range<f32>,
}

/// Words that stand close together on one line.
#[derive(Clone, Debug)]
pub(super) struct Chunk {
    /// In the order of the text; never empty.
    pub words: Vec<Word>,
    pub span: Range<f32>,
    pub y: f32,
    pub height: f32,
    pub content: Content,
    /// Whether it is a line of a paragraph. That is part of a table only where it stands within one.
    pub is_prose: bool,
}

#[derive(Debug)]
pub(super) struct SheetLine {
    /// From the left.
    pub chunks: Vec<Chunk>,
    pub y: f32,
}

/// A straight line: where it lies, and from where to where it runs.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub at: f32,
    pub span: Range<f32>,
}

#[derive(Default)]
pub(super) struct Sheet {
    pub page: usize,
    /// The share of the page's width that an em is.
    pub em: f32,
    /// From the top.
    pub lines: Vec<SheetLine>,
    /// Text that runs another way than the rest, as headings over narrow columns do.
    pub turned: Vec<Chunk>,
    /// Each kind in the order of `at`.
    pub level_rules: Vec<Rule>,
    pub upright_rules: Vec<Rule>,
}

pub(super) fn overlap(one: &Range<f32>, other: &Range<f32>) -> f32 {
    one.end.min(other.end) - one.start.max(other.start)
}

pub(super) fn middle(span: &Range<f32>) -> f32 {
    f32::midpoint(span.start, span.end)
}

pub(super) fn union(one: &Range<f32>, other: &Range<f32>) -> Range<f32> {
    one.start.min(other.start)..one.end.max(other.end)
}

pub(super) fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

impl Chunk {
    fn new(words: Vec<Word>, y: f32, height: f32, layout: &Layout<'_>) -> Self {
        let span = words.iter().fold(words[0].span.clone(), |all, word| union(&all, &word.span));
        let content = layout.content_at(&(words[0].range.start..words[words.len() - 1].range.end));
        Self { words, span, y, height, content, is_prose: false }
    }

    pub fn range(&self) -> Range<usize> {
        self.words[0].range.start..self.words[self.words.len() - 1].range.end
    }

    /// Its parts, with a cut between each two words that `parts` says are in different cells.
    pub fn split(&self, layout: &Layout<'_>, parts: impl Fn(&Word, &Word) -> bool) -> Vec<Self> {
        let runs = self.words.chunk_by(|before, after| !parts(before, after));
        runs.map(|words| match words.len() == self.words.len() {
            true => self.clone(),
            false => Self::new(words.to_vec(), self.y, self.height, layout),
        })
        .collect()
    }
}

impl SheetLine {
    pub fn cells(&self) -> impl Iterator<Item = &Chunk> + Clone {
        self.chunks.iter().filter(|chunk| !chunk.is_prose)
    }
}

impl Sheet {
    /// `words` are those of one page, in the order of the text.
    pub fn of_page(words: &[&PlacedWord], rules: &[PageBox], layout: &Layout<'_>) -> Option<Self> {
        let level = || words.iter().filter(|word| word.slant == 0);
        let height = median(level().map(|word| word.level().bottom - word.level().top))?;
        let letter_width = |word: &&PlacedWord| {
            (word.level().right - word.level().left) / layout.text[word.range.clone()].chars().count().max(1) as f32
        };
        // A letter is about half an em wide.
        let em = 2.0 * median(level().map(letter_width))?;
        if !(em > 0.0 && height > 0.0) {
            return None;
        }
        // A table in Hebrew or Arabic is read as its mirror image.
        let is_right_to_left =
            |word: &&&PlacedWord| layout.text[word.range.clone()].contains(|c| ('\u{590}'..'\u{900}').contains(&c));
        let has_letters = |word: &&&PlacedWord| layout.text[word.range.clone()].contains(char::is_alphabetic);
        let is_mirrored = 2 * level().filter(is_right_to_left).count() > level().filter(has_letters).count();
        let across = |area: &PageBox| match is_mirrored {
            true => (1.0 - area.right) / em..(1.0 - area.left) / em,
            false => area.left / em..area.right / em,
        };
        let down = |area: &PageBox| area.top / height..area.bottom / height;

        let mut sheet = Self { page: words[0].area.page, em, ..Self::default() };
        for rule in rules {
            match rule.right - rule.left > rule.bottom - rule.top {
                true => sheet.level_rules.push(Rule { at: middle(&down(rule)), span: across(rule) }),
                false => sheet.upright_rules.push(Rule { at: middle(&across(rule)), span: down(rule) }),
            }
        }
        sheet.level_rules = joined_rules(std::mem::take(&mut sheet.level_rules));
        sheet.upright_rules = joined_rules(std::mem::take(&mut sheet.upright_rules));

        let between = |a: &PlacedWord, b: &PlacedWord| layout.text.get(a.range.end..b.range.start).unwrap_or("\n");
        // The parser puts a value that stands under its caption on the caption's line.
        let is_same_line = |a: &&PlacedWord, b: &&PlacedWord| {
            let is_level = a.slant != 0 || overlap(&down(&a.level()), &down(&b.level())) > -LEVEL;
            a.slant == b.slant && is_level && !between(a, b).contains('\n')
        };
        let mut lines = Vec::new();
        for line in words.chunk_by(is_same_line) {
            let chunk = |words: &[&PlacedWord]| {
                let tall = words.iter().map(|word| down(&word.level())).reduce(|all, own| union(&all, &own));
                let tall = tall.unwrap_or_default();
                let own = words.iter().map(|word| Word { range: word.range.clone(), span: across(&word.level()) });
                Chunk::new(own.collect(), middle(&tall), tall.end - tall.start, layout)
            };
            let chunks = line.chunk_by(|a, b| !between(a, b).contains('\t')).map(chunk);
            if line[0].slant != 0 {
                sheet.turned.extend(chunks);
                continue;
            }
            lines.push(chunks.filter(|chunk| chunk.height < WATERMARK || chunk.content.is_typed()).collect());
        }
        sheet.arrange(lines, layout);
        Some(sheet)
    }

    /// Text in which runs of spaces align the columns. `lines` are indices of the layout's lines.
    pub fn of_text(page: usize, lines: &[usize], layout: &Layout<'_>) -> Self {
        const LETTERS_ON_A_LINE: f32 = 100.0;
        let mut sheet = Self { page, em: 2.0 / LETTERS_ON_A_LINE, ..Self::default() };
        let (mut all, mut y, mut end) = (Vec::new(), 0.0, layout.grid().lines[lines[0]].range.start);
        for line in lines.iter().map(|&index| &layout.grid().lines[index]) {
            let between = &layout.text[end..line.range.start];
            y += between.matches('\n').count() as f32;
            // A line of dashes is a rule, and takes no room.
            if between.contains("---") || between.contains("===") {
                y -= 1.0;
                sheet.level_rules.push(Rule { at: y - 0.5, span: 0.0..f32::MAX });
            }
            end = line.range.end;
            let (mut at, mut column) = (line.range.start, 0);
            let mut word = |range: Range<usize>| {
                let left = column + layout.text[at..range.start].chars().count();
                (at, column) = (range.end, left + layout.text[range.clone()].chars().count());
                Word { range, span: left as f32 / 2.0..column as f32 / 2.0 }
            };
            let cells = line.cells.iter().filter(|cell| !cell.is_empty());
            let chunks =
                cells.map(|cell| Chunk::new(tokens(layout.text, cell).map(&mut word).collect(), y, 1.0, layout));
            all.push(chunks.collect());
        }
        sheet.arrange(all, layout);
        sheet
    }

    /// Sets `lines`, each a line of the text, where they stand.
    fn arrange(&mut self, mut lines: Vec<Vec<Chunk>>, layout: &Layout<'_>) {
        lines.retain(|line| {
            let is_furniture = |first: &Chunk| layout.is_page_number(&layout.text[first.range()]);
            !(line.is_empty() || line.len() == 1 && is_furniture(&line[0]))
        });
        lines.sort_by(|a, b| a[0].y.total_cmp(&b[0].y));
        mark_prose(&mut lines, layout);
        // Between the upright rules of a table, even a paragraph is a cell.
        for chunk in lines.iter_mut().flatten().filter(|chunk| chunk.is_prose) {
            let crossing = |across: Range<f32>| {
                self.upright_rules_in(&across).iter().filter(|rule| rule.span.contains(&chunk.y)).count()
            };
            let (left, right) = (crossing(f32::MIN..chunk.span.start), crossing(chunk.span.end..f32::MAX));
            chunk.is_prose = left == 0 || right == 0 || left + right < 3;
        }
        let mut lines: Vec<_> = lines.into_iter().map(|chunks| self.line(chunks, layout)).collect();
        lines.sort_by(|a, b| a.y.total_cmp(&b.y));
        for line in lines {
            // A text layer that runs by column gives each cell a line of its own.
            let collides = |last: &SheetLine| {
                last.chunks.iter().any(|own| line.chunks.iter().any(|other| overlap(&own.span, &other.span) > 0.0))
            };
            match self.lines.last_mut() {
                Some(last) if line.y - last.y < LEVEL && !collides(last) => last.chunks.extend(line.chunks),
                _ => self.lines.push(line),
            }
        }
        for line in &mut self.lines {
            line.chunks.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
        }
    }

    fn line(&self, chunks: Vec<Chunk>, layout: &Layout<'_>) -> SheetLine {
        let cells = chunks.iter().filter(|chunk| !chunk.is_prose);
        let y = median(cells.map(|chunk| chunk.y)).unwrap_or(chunks[0].y);
        let split = |chunk: &Chunk| {
            if chunk.is_prose || chunk.words.len() == 1 {
                return vec![chunk.clone()];
            }
            let text = |word: &Word| &layout.text[word.range.clone()];
            let is_numeric = |word: &Word| !text(word).contains(char::is_alphabetic);
            // Only figures follow from here on. Among words, `4 40` may be a size.
            let figures_from = chunk.words.iter().rfind(|word| !is_numeric(word)).map_or(0, |word| word.range.end);
            chunk.split(layout, |before, after| {
                let gap = before.span.end..after.span.start;
                let are_figures = before.range.start >= figures_from
                    && is_figure(text(before))
                    && text(after).contains(char::is_numeric)
                    && !text(after).starts_with('^')
                    && !layout.is_in_date(before.range.start);
                (are_figures && !is_one_number(text(before), text(after), &gap)) || self.is_ruled_between(&gap, chunk.y)
            })
        };
        SheetLine { chunks: chunks.iter().flat_map(split).collect(), y }
    }

    fn is_ruled_between(&self, gap: &Range<f32>, y: f32) -> bool {
        self.upright_rules_in(gap).iter().any(|rule| rule.span.contains(&y))
    }

    pub fn upright_rules_in(&self, across: &Range<f32>) -> &[Rule] {
        rules_in(&self.upright_rules, across)
    }

    pub fn level_rules_in(&self, down: &Range<f32>) -> &[Rule] {
        rules_in(&self.level_rules, down)
    }
}

fn rules_in<'r>(rules: &'r [Rule], range: &Range<f32>) -> &'r [Rule] {
    let index = |at: f32| rules.partition_point(|rule| rule.at < at);
    rules.get(index(range.start)..index(range.end)).unwrap_or_default()
}

/// Whether the space in `12 500` only groups thousands.
fn is_one_number(before: &str, after: &str, gap: &Range<f32>) -> bool {
    let digits = |text: &str| text.chars().take_while(char::is_ascii_digit).count();
    let before = before.trim_start_matches(|c: char| !c.is_ascii_digit());
    gap.end - gap.start <= WIDE_SPACE && before.len() <= 3 && digits(before) == before.len() && digits(after) == 3
}

/// What stands between the spaces of `range`.
pub(super) fn tokens<'t>(text: &'t str, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'t> {
    let mut start = range.start;
    text[range.clone()].split([' ', '\t']).filter_map(move |token| {
        let own = start..start + token.len();
        start = own.end + 1;
        (!token.is_empty()).then_some(own)
    })
}

/// A rule is often drawn cell by cell, or as dots.
fn joined_rules(mut rules: Vec<Rule>) -> Vec<Rule> {
    const NEAR: f32 = 0.15;
    rules.sort_by(|a, b| a.at.total_cmp(&b.at));
    let mut joined: Vec<Rule> = Vec::new();
    for straight in rules.chunk_by_mut(|a, b| b.at - a.at < NEAR / 2.0) {
        let (at, first) = (straight[0].at, joined.len());
        straight.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
        for rule in straight {
            match joined[first..].last_mut() {
                Some(last) if rule.span.start < last.span.end + NEAR => last.span = union(&last.span, &rule.span),
                _ => joined.push(Rule { at, span: rule.span.clone() }),
            }
        }
    }
    joined.retain(|rule| rule.span.end - rule.span.start > 0.5);
    joined
}

/// Marks the paragraphs: three long lines or more under each other, many of which start in lower case, and the short
/// lines that end them.
fn mark_prose(lines: &mut [Vec<Chunk>], layout: &Layout<'_>) {
    const LEAST_LINES: usize = 3;
    const INDENT: f32 = 2.0;
    struct Paragraph {
        members: Vec<(usize, usize)>,
        span: Range<f32>,
        y: f32,
        long_lines: usize,
        lower_case: usize,
        short_run: usize,
    }
    let (mut open, mut closed): (Vec<Paragraph>, Vec<Paragraph>) = (Vec::new(), Vec::new());
    for (row, line) in lines.iter().enumerate() {
        closed.extend(open.extract_if(.., |paragraph| line[0].y - paragraph.y > 2.0 * PROSE_STEP));
        for (column, chunk) in line.iter().enumerate() {
            let is_long = chunk.words.len() >= LEAST_WORDS_OF_PROSE && chunk.content == Content::Words;
            let is_lower_case = layout.text[chunk.range()].starts_with(char::is_lowercase);
            let goes_on = |paragraph: &&mut Paragraph| {
                let is_alone = line.iter().filter(|other| overlap(&other.span, &paragraph.span) > 0.0).count() == 1;
                let step = chunk.y - paragraph.y;
                let follows = if is_long {
                    step < PROSE_STEP * chunk.height.max(1.0)
                } else {
                    paragraph.short_run < 2 && !chunk.content.is_typed()
                };
                (chunk.span.start - paragraph.span.start).abs() < INDENT && is_alone && follows
            };
            let found = open.iter_mut().rev().find(goes_on);
            let paragraph = match found {
                Some(paragraph) => paragraph,
                None if is_long => {
                    let span = chunk.span.clone();
                    open.push(Paragraph {
                        members: Vec::new(),
                        span,
                        y: 0.0,
                        long_lines: 0,
                        lower_case: 0,
                        short_run: 0,
                    });
                    let last = open.len() - 1;
                    &mut open[last]
                }
                None => continue,
            };
            paragraph.members.push((row, column));
            (paragraph.span, paragraph.y) = (union(&paragraph.span, &chunk.span), chunk.y);
            paragraph.long_lines += usize::from(is_long);
            paragraph.lower_case += usize::from(is_long && is_lower_case);
            paragraph.short_run = if is_long { 0 } else { paragraph.short_run + 1 };
        }
    }
    for paragraph in closed.into_iter().chain(open) {
        if paragraph.long_lines >= LEAST_LINES && 2 * paragraph.lower_case >= paragraph.long_lines {
            paragraph.members.into_iter().for_each(|(row, column)| lines[row][column].is_prose = true);
        }
    }

    // A heading or a short paragraph between two others is part of their column.
    const NEAR_LINES: usize = 12;
    let mut between = Vec::new();
    for (row, line) in lines.iter().enumerate() {
        for (column, chunk) in line.iter().enumerate().filter(|(_, chunk)| !chunk.is_prose) {
            let has_it_alone = |prose: &Chunk| {
                let is_alone = line.iter().filter(|other| overlap(&other.span, &prose.span) > 0.0).count() == 1;
                prose.is_prose
                    && prose.words.len() >= LEAST_WORDS_OF_PROSE
                    && is_alone
                    && (chunk.span.start - prose.span.start).abs() < INDENT
            };
            let above = lines[..row].iter().rev().take(NEAR_LINES).flatten().any(has_it_alone);
            let below = lines[row + 1..].iter().take(NEAR_LINES).flatten().any(has_it_alone);
            if (above && below) || ((above || below) && chunk.words.len() >= LEAST_WORDS_OF_PROSE) {
                between.push((row, column));
            }
        }
    }
    between.into_iter().for_each(|(row, column)| lines[row][column].is_prose = true);
}
