//! The blocks of text in which single spaces are all that part the cells. A column is a place in a pattern of types that
//! the lines repeat: a code, some words, a number, a number.

use std::ops::Range;

use super::block::{Block, BlockColumn, BlockLine};
use super::content::is_figure;
use super::sheet::tokens;
use super::years::DayAndMonth;
use super::{Cell, Content, Side};
use crate::Layout;
use crate::print::{currency, parse_date};

/// Two lines are alike by chance too often.
const LEAST_ROWS: usize = 3;
/// A row's runs of words are this much longer, on average, than one word each.
const MOST_FURTHER_WORDS: usize = 6;
const LONGEST_LINE: usize = 300;
/// The most lines that do not fit between two that do.
const MAX_ODD_LINES: usize = 2;

/// A word, or a date or a number with all that goes with it.
#[derive(Clone, Debug)]
pub(super) struct Token {
    pub range: Range<usize>,
    pub content: Content,
}

pub(super) fn typed_tokens(line: &Range<usize>, layout: &Layout<'_>) -> Vec<Token> {
    if line.len() > LONGEST_LINE {
        return Vec::new();
    }
    let words: Vec<_> = tokens(layout.text, line).collect();
    let text = |index: usize| words.get(index).map_or("", |word| &layout.text[word.clone()]);
    let is_sign = |index: usize| matches!(text(index), "-" | "+" | "−" | "–");
    let is_currency = |index: usize| currency::is_code_or_sign(text(index));
    let mut all: Vec<Token> = Vec::new();
    let mut index = 0;
    while let Some(word) = words.get(index) {
        if let Some(halves) = glued_dates(word, layout) {
            all.extend(halves.map(|range| Token { range, content: Content::Date }));
            index += 1;
            continue;
        }
        let (mut start, mut end) = (index, index + 1);
        let date = layout.dates_in(word).first().filter(|date| !date.is_compact && date.range.start <= word.start + 1);
        let with_next = words.get(end).map(|next| &layout.text[word.start..next.end]);
        let is_day_and_month =
            |text: &str| text.contains(char::is_numeric) && DayAndMonth::parse(text, layout.locale).is_some();
        let content = if let Some(date) = date {
            end = words.partition_point(|word| word.start < date.range.end).max(end);
            end += usize::from(text(end).contains(':') && text(end).chars().all(|c| c.is_ascii_digit() || c == ':'));
            Content::Date
        } else if is_day_and_month(text(index)) {
            Content::Date
        } else if !(is_figure(text(index)) && is_figure(text(end))) && with_next.is_some_and(is_day_and_month) {
            end += 1;
            Content::Date
        } else {
            layout.content_at(word)
        };
        if content == Content::Number && has_cents(text(index)) {
            // `1 250,00`, `EUR - 40,00`, `4,00 S` and `821,96 -` are each one amount.
            let is_near = |before: usize| words[before + 1].start - words[before].end == 1;
            let leads = |start: usize, all: &[Token]| {
                start > 0 && all.last().is_some_and(|last| last.range == words[start - 1])
            };
            let digits = |index: usize| text(index).chars().take_while(char::is_ascii_digit).count();
            let is_thousands = |before: usize| {
                let own = text(before).trim_start_matches(['-', '+']);
                own.len() <= 3 && own.parse::<u16>().is_ok() && digits(before + 1) == 3 && text(index).contains(',')
            };
            while leads(start, &all) && index - start < 3 {
                let before = start - 1;
                if !((is_near(before) && (is_sign(before) || is_thousands(before))) || is_currency(before)) {
                    break;
                }
                all.pop();
                start = before;
            }
            // A sign or a currency between two amounts is the second one's, unless this is how the line ends.
            let trails = |after: usize| {
                let is_last = after + 1 == words.len();
                let is_mark =
                    text(after).starts_with(char::is_uppercase) && Side::of_mark(text(after), layout.packs()).is_some();
                let is_closing = is_currency(after) && start == index || is_sign(after) && is_last;
                after < words.len() && (is_mark || is_closing)
            };
            end += (end..end + 2).take_while(|&after| trails(after)).count();
        }
        all.push(Token { range: words[start].start..words[end - 1].end, content });
        index = end;
    }
    all
}

/// Two columns of dates that stand close together may come out of a PDF as one word: `01.04.203102.04.2031`.
fn glued_dates(word: &Range<usize>, layout: &Layout<'_>) -> Option<[Range<usize>; 2]> {
    let middle = word.start + word.len() / 2;
    let halves = [word.start..middle, middle..word.end];
    let is_date = |half: &Range<usize>| {
        let text =
            layout.text.get(half.clone()).filter(|text| text.matches('.').count() == 2 && text.get(2..3) == Some("."));
        text.is_some_and(|text| {
            parse_date(text, layout.locale).is_ok() || DayAndMonth::parse(text, layout.locale).is_some()
        })
    };
    halves.iter().all(is_date).then_some(halves)
}

/// Whether a figure ends in a mark and two digits.
pub(super) fn has_cents(text: &str) -> bool {
    let mut digits = text.trim_end_matches(|c: char| !c.is_ascii_digit()).chars().rev();
    digits.by_ref().take(2).all(|c| c.is_ascii_digit()) && matches!(digits.next(), Some('.' | ','))
}

/// The types of a line, with each run of words as one.
fn pattern(tokens: &[Token]) -> Vec<Content> {
    let mut pattern: Vec<Content> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let content = match token.content {
            Content::Code if index > 0 => Content::Words,
            // A dash among figures is an empty cell, and among words a word.
            Content::Blank if pattern.last() == Some(&Content::Number) => Content::Number,
            Content::Blank => Content::Words,
            content => content,
        };
        if content != Content::Words || pattern.last() != Some(&Content::Words) {
            pattern.push(content);
        }
    }
    pattern
}

/// The cells of a line, if it fits `pattern`. The first run of words takes whatever the other places leave.
fn fit(tokens: &[Token], pattern: &[Content]) -> Option<Vec<Cell>> {
    let stretchy = pattern.iter().position(|content| *content == Content::Words);
    let (head, tail) = stretchy.map_or((pattern, &[][..]), |at| (&pattern[..at], &pattern[at + 1..]));
    let holds = |token: &Token, content: Content| match content {
        Content::Number => matches!(token.content, Content::Number | Content::Blank),
        Content::Words => !token.content.is_typed(),
        Content::Code => token.content != Content::Words,
        _ => token.content == content,
    };
    let cell = |tokens: &[Token]| Some(Cell::at(tokens.first()?.range.start..tokens.last()?.range.end));
    let (mut rest, mut cells, mut last_cells) = (tokens, Vec::new(), Vec::new());
    for content in head {
        let (own, more) = rest.split_first().filter(|(own, _)| holds(own, *content))?;
        cells.push(Cell::at(own.range.clone()));
        rest = more;
    }
    for content in tail.iter().rev() {
        let most = if *content == Content::Words { rest.len() } else { 1 };
        let count = rest.iter().rev().take(most).take_while(|token| holds(token, *content)).count();
        let (more, own) = rest.split_at(rest.len() - count);
        last_cells.push(cell(own)?);
        rest = more;
    }
    match stretchy {
        Some(_) => cells.push(cell(rest)?),
        None if !rest.is_empty() => return None,
        None => {}
    }
    cells.extend(last_cells.into_iter().rev());
    Some(cells)
}

pub(super) fn blocks(layout: &Layout<'_>, is_taken: &[bool]) -> Vec<Block> {
    const MAX_PLACES: usize = 32;
    let lines = &layout.grid().lines;
    let typed = |(line, is_taken): (&crate::Line, &bool)| {
        // On a page, the cells of a line are told by their boxes.
        let has_cells = line.cells.len() > 1 && layout.has_boxes_in(&line.range);
        if *is_taken || has_cells || !layout.text[line.range.clone()].contains(char::is_numeric) {
            return Vec::new();
        }
        typed_tokens(&line.range, layout)
    };
    let tokens: Vec<_> = lines.iter().zip(is_taken).map(typed).collect();
    let patterns: Vec<_> = tokens.iter().map(|tokens| pattern(tokens)).collect();
    let (mut blocks, mut free_from, mut tried) = (Vec::new(), 0, 0);
    for seed in 0..lines.len() {
        let pattern = &patterns[seed];
        let runs_of_words = pattern.iter().filter(|content| **content == Content::Words).count();
        let is_repeated = patterns[seed + 1..].iter().take(MAX_ODD_LINES + 1).any(|next| next == pattern);
        let is_row =
            (2..=MAX_PLACES).contains(&pattern.len()) && runs_of_words <= 2 && pattern.iter().any(|own| own.is_typed());
        if seed < free_from.max(tried) || !is_row || !is_repeated {
            continue;
        }
        let fits = |index: usize| fit(&tokens[index], pattern);
        let first = (free_from..seed)
            .rev()
            .take_while(|&index| fits(index).is_some() && !is_header(&tokens[index], layout))
            .last()
            .unwrap_or(seed);
        let mut block = Block { columns: vec![BlockColumn::default(); pattern.len()], ..Block::default() };
        let mut last = first;
        for index in first..lines.len() {
            if index > last + 1 + MAX_ODD_LINES || is_taken[index] || (index > first && lines[index].follows_blank) {
                break;
            }
            let Some(cells) = fits(index) else { continue };
            (last + 1..index).for_each(|odd| add_odd_line(&mut block, &lines[odd].range, pattern, layout));
            // A figure at the end of the words may be one that the other lines lack.
            let is_unsure = patterns[index].len() > pattern.len() && patterns[index].starts_with(pattern);
            block.lines.push(BlockLine { cells, step: 1.0, is_unsure, ..BlockLine::default() });
            last = index;
        }
        tried = last;
        let next = patterns
            .get(last + 1)
            .filter(|next| !lines[last + 1].follows_blank && next.len() > 1 && next[1..].contains(&Content::Number));
        if next.is_some() && !layout.mentions("tables.sums", &layout.text[lines[last + 1].range.clone()]) {
            block.strays.push(lines[last + 1].range.clone());
        }
        if let Some(above) = first.checked_sub(1).filter(|above| *above >= free_from) {
            add_header(&mut block, above, pattern, layout);
        }
        // Prose fits a short pattern too, but seldom has it line after line.
        let alike = patterns[first..=last].iter().filter(|own| *own == pattern).count();
        let words = tokens[first..=last].iter().map(Vec::len).sum::<usize>() / (last + 1 - first);
        let is_prose = 2 * alike <= last + 1 - first || words > pattern.len() + MOST_FURTHER_WORDS;
        if !is_prose && alike + usize::from(block.has_header()) >= LEAST_ROWS {
            free_from = last + 1;
            blocks.push(block);
        }
    }
    blocks
}

fn is_header(tokens: &[Token], layout: &Layout<'_>) -> bool {
    let figures = tokens.iter().filter(|token| token.content == Content::Number);
    super::content::are_headings(figures.map(|token| &layout.text[token.range.clone()]))
}

/// A line of words may be a wrapped cell or a group heading. One with figures is a row that does not fit.
fn add_odd_line(block: &mut Block, line: &Range<usize>, pattern: &[Content], layout: &Layout<'_>) {
    let text = &layout.text[line.clone()];
    let column = pattern.iter().position(|content| *content == Content::Words);
    match column {
        _ if layout.is_page_number(text) => {}
        Some(column) if !text.split_whitespace().any(is_figure) => {
            let mut cells = vec![Cell::default(); pattern.len()];
            cells[column] = Cell {
                is_unsure: !text.trim().starts_with(char::is_lowercase),
                ..Cell::at(crate::trimmed(layout.text, line.clone()))
            };
            block.lines.push(BlockLine { cells, step: 1.0, ..BlockLine::default() });
        }
        _ if layout.mentions("tables.sums", text) => {}
        _ => block.strays.push(line.clone()),
    }
}

/// The line `above` is the header if it has a cell or a word for each column. Otherwise it is only the title.
fn add_header(block: &mut Block, above: usize, pattern: &[Content], layout: &Layout<'_>) {
    let lines = &layout.grid().lines;
    let mut words: Vec<Range<usize>> = Vec::new();
    for word in tokens(layout.text, &lines[above].range) {
        // `Unit price` and `Weight (kg)` are each one heading.
        let goes_on = layout.text[word.clone()].starts_with(|c: char| c.is_lowercase() || c == '(');
        match words.last_mut() {
            Some(last) if goes_on && layout.text[last.clone()].starts_with(char::is_uppercase) => last.end = word.end,
            _ => words.push(word),
        }
    }
    let each_word = tokens(layout.text, &lines[above].range).collect();
    let headings =
        [lines[above].cells.clone(), each_word, words].into_iter().find(|own: &Vec<_>| own.len() == pattern.len());
    let title_end = if headings.is_some() { above } else { above + 1 };
    block.title = lines[title_end.saturating_sub(2)..title_end].iter().map(|line| line.range.clone()).collect();
    for (column, heading) in block.columns.iter_mut().zip(headings.unwrap_or_default()) {
        column.tiers = vec![Some(heading)];
    }
}
