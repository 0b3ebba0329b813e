//! Features of printed numbers and dates, the candidates for fields of those types.

use std::ops::Range;

use jiff::civil::Date;
use rightshape_page::Layout;
use rightshape_page::print::digit;
use rust_decimal::Decimal;
use rustc_hash::FxHashMap;

use super::lattice::{BAGS_PER_ITEM, Lattice};
use super::symbols::{Symbol, Word, Words, bucket, mix, symbol};

/// How many words of a line, other prints of a value, or figures on either side count as context.
const CONTEXT: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Quantity {
    Number(Decimal),
    Date(Date),
}

/// One reading of one print.
pub(super) struct Figure {
    pub quantity: Quantity,
    pub bytes: Range<usize>,
    words: Range<usize>,
    /// Which of the print's readings this is, and of how many: examples can teach that days come first.
    reading: Symbol,
    /// The print with its digits read as 0.
    pattern: Symbol,
}

pub(super) fn numbers(layout: &Layout<'_>, words: &Words) -> Vec<Figure> {
    let digits = layout
        .numbers()
        .iter()
        .map(|print| (print.range.clone(), print.readings.iter().copied().map(Quantity::Number).collect()));
    let spelled = layout.spelled().iter().filter(|number| !number.is_ordinal || layout.is_anniversary(number));
    let mut prints: Vec<_> = digits
        .chain(spelled.map(|number| (number.range.clone(), vec![Quantity::Number(number.value.into())])))
        .collect();
    prints.sort_by_key(|(range, _)| range.start);
    figures(layout.text, words, prints.into_iter())
}

pub(super) fn dates(layout: &Layout<'_>, words: &Words) -> Vec<Figure> {
    let prints = layout.dates().iter();
    figures(
        layout.text,
        words,
        prints.map(|print| (print.range.clone(), print.readings.iter().copied().map(Quantity::Date).collect())),
    )
}

fn figures(text: &str, words: &Words, prints: impl Iterator<Item = (Range<usize>, Vec<Quantity>)>) -> Vec<Figure> {
    let mut found = Vec::new();
    for (bytes, readings) in prints {
        let covered = words.covering(&bytes);
        let class = |c: char| digit(c).map_or(if c.is_alphabetic() { 'a' } else { c }, |_| '0');
        let pattern = symbol(text[bytes.clone()].chars().map(class));
        for (index, &quantity) in readings.iter().enumerate().filter(|_| !covered.is_empty()) {
            let reading = mix(index as Symbol, readings.len() as Symbol);
            found.push(Figure { quantity, bytes: bytes.clone(), words: covered.clone(), reading, pattern });
        }
    }
    found
}

/// One item for each figure.
pub(super) fn lattice(layout: &Layout<'_>, words: &Words, figures: &[Figure]) -> Lattice {
    let sheet = Sheet::new(words, figures);
    let mut lattice = Lattice::default();
    for (index, figure) in figures.iter().enumerate() {
        lattice.lines.push(sheet.line(figure) as u32);
        sheet.surroundings(&mut lattice, index);
        sheet.in_statement(&mut lattice, index, layout);
        sheet.standing(&mut lattice, index);
        sheet.arithmetic(&mut lattice, index);
        (0..BAGS_PER_ITEM).for_each(|_| lattice.close_bag());
    }
    lattice
}

struct Sheet<'a> {
    words: &'a Words,
    figures: &'a [Figure],
    /// The figures that print each quantity.
    prints: FxHashMap<Quantity, Vec<usize>>,
    /// By count of decimals, the figures in order, and their distinct quantities from the least.
    peers: FxHashMap<u32, (Vec<usize>, Vec<Quantity>)>,
}

impl Figure {
    fn number(&self) -> Option<Decimal> {
        if let Quantity::Number(number) = self.quantity { Some(number) } else { None }
    }

    /// Amounts are compared with amounts, and counts with counts.
    fn decimals(&self) -> u32 {
        self.number().map_or(0, |number| number.scale())
    }
}

impl<'a> Sheet<'a> {
    fn new(words: &'a Words, figures: &'a [Figure]) -> Self {
        let mut sheet = Self { words, figures, prints: FxHashMap::default(), peers: FxHashMap::default() };
        for (index, figure) in figures.iter().enumerate() {
            sheet.prints.entry(figure.quantity).or_default().push(index);
            let (indices, quantities) = sheet.peers.entry(figure.decimals()).or_default();
            indices.push(index);
            quantities.push(figure.quantity);
        }
        for (_, quantities) in sheet.peers.values_mut() {
            quantities.sort_unstable();
            quantities.dedup();
        }
        sheet
    }

    fn line(&self, figure: &Figure) -> usize {
        self.words.words[figure.words.start].line
    }

    /// The words of letters before a figure on its line, nearest first.
    fn caption(&self, figure: &Figure) -> impl Iterator<Item = &'a Word> + use<'a> {
        let before = &self.words.words[self.words.lines[self.line(figure)].start..figure.words.start];
        before.iter().rev().take(2 * CONTEXT).filter(|word| !word.is_digits).take(CONTEXT)
    }

    /// The figures with as many decimals that come before the one at `index`, and after it.
    fn neighbours(&self, index: usize) -> (&[usize], &[usize]) {
        let (peers, _) = &self.peers[&self.figures[index].decimals()];
        let place = peers.partition_point(|&peer| peer < index);
        (&peers[..place], &peers[place + 1..])
    }

    fn surroundings(&self, lattice: &mut Lattice, index: usize) {
        let (words, figure) = (self.words, &self.figures[index]);
        let (first, line) = (&words.words[figure.words.start], self.line(figure));
        let (previous, next) = (words.near(figure.words.start, -1), words.near(figure.words.end, 0));
        lattice.add("reading", [figure.reading]);
        lattice.add("pattern", [figure.pattern]);
        lattice.add("decimals", [figure.decimals()]);
        lattice.add("gap before", [first.gap]);
        lattice.add("gap after", [next.gap]);
        lattice.add("spacings", [first.spacing as Symbol, next.spacing as Symbol]);
        lattice.add("previous", [previous.form]);
        lattice.add("previous pair", [words.near(figure.words.start, -2).form, previous.form]);
        lattice.add("following", [next.form, next.spacing as Symbol]);
        lattice.add("following shape", [next.shape, next.gap]);
        lattice.add("place", [(8 * line / words.lines.len()) as Symbol]);
        lattice.add("line", [bucket(line)]);
        lattice.add("whole caption", [self.caption(figure).map(|word| word.form).fold(0, mix)]);
        let mut nearer = 0;
        for word in self.caption(figure) {
            lattice.add("caption", [word.stem]);
            lattice.add("caption pair", [word.stem, std::mem::replace(&mut nearer, word.stem)]);
        }
        for word in words.words[figure.words.end..].iter().take(CONTEXT).take_while(|word| word.line == line) {
            lattice.add("after", [word.form]);
        }
        words.above(first).take(CONTEXT).for_each(|word| lattice.add("over", [word.stem]));
        // The unit of `two (2) years`.
        let unit = (0..3).map(|offset| words.near(figure.words.end, offset)).find(|word| !word.is_digits);
        lattice.add_strong("unit", unit.map_or(0, |unit| unit.stem));
        // A sentence goes on over line ends.
        if words.line(line, 0).len() > CONTEXT && first.cell == [0, 0] {
            for offset in 1..=3 * CONTEXT as isize {
                lattice.add("earlier in sentence", [words.near(figure.words.start, -offset).form]);
                lattice.add(
                    "earlier pair",
                    [words.near(figure.words.start, -offset - 1).stem, words.near(figure.words.start, -offset).stem],
                );
                lattice.add("later in sentence", [(offset > 3).into(), words.near(figure.words.end, offset - 1).form]);
            }
        }
        for (offset, name) in [(-2, "above"), (-1, "just above"), (1, "just below"), (2, "below")] {
            let near = words.line(line, offset).iter().take(2 * CONTEXT);
            near.filter(|word| !word.is_digits).take(CONTEXT).for_each(|word| lattice.add(name, [word.stem]));
        }
    }

    /// What the readers that are code make of the figure and its line.
    fn in_statement(&self, lattice: &mut Lattice, index: usize, layout: &Layout<'_>) {
        let figure = &self.figures[index];
        let proposals = self.words.proposals(figure.words.start, 0);
        proposals.iter().for_each(|&proposal| lattice.add_strong("proposed", proposal));
        self.words
            .answered
            .iter()
            .filter(|answered| !proposals.contains(answered))
            .for_each(|&other| lattice.add_strong("passed over", other));
        let (statement, line) = (layout.statement(), self.line(figure));
        let is_item = statement.table.as_ref().is_some_and(|table| table.row_at(line).is_some());
        let own = statement.line(line);
        let is_amount = own.and_then(|own| own.amount(0)).is_some_and(|amount| amount.range == figure.bytes);
        let role = own.and_then(|own| own.role).map_or(0, |role| 1 + role as Symbol);
        lattice.add("role", [role, is_item.into(), is_amount.into()]);
    }

    /// How the figure compares with the others, and what is said where its value repeats.
    fn standing(&self, lattice: &mut Lattice, index: usize) {
        let figure = &self.figures[index];
        let prints = &self.prints[&figure.quantity];
        let place = prints.partition_point(|&print| print < index);
        lattice.add("repeats", [figure.decimals(), bucket(prints.len())]);
        lattice.add("nth print", [bucket(place), (place + 1 == prints.len()).into()]);
        let others = prints.iter().rev().filter(|&&other| other != index).take(CONTEXT);
        let mut said: Vec<_> =
            others.flat_map(|&other| self.caption(&self.figures[other])).map(|word| word.stem).collect();
        said.sort_unstable();
        said.dedup();
        said.into_iter().for_each(|stem| lattice.add("said elsewhere", [stem]));

        let (_, quantities) = &self.peers[&figure.decimals()];
        let smaller = quantities.partition_point(|&quantity| quantity < figure.quantity);
        lattice.add("larger", [figure.decimals(), bucket(quantities.len() - 1 - smaller)]);
        lattice.add("smaller", [figure.decimals(), bucket(smaller)]);
        let (before, after) = self.neighbours(index);
        lattice.add("figures before", [figure.decimals(), bucket(before.len())]);
        lattice.add("figures after", [figure.decimals(), bucket(after.len())]);
        let is_on_line = |other: &&usize| self.line(&self.figures[**other]) == self.line(figure);
        let left = before.iter().rev().take(CONTEXT).take_while(is_on_line).count();
        let right = after.iter().take(CONTEXT).take_while(is_on_line).count();
        lattice.add("column", [left as Symbol, right as Symbol]);

        let Some(number) = figure.number() else { return };
        lattice.add("sign", [number.is_zero().into(), number.is_sign_negative().into()]);
        lattice.add("last digit", [figure.decimals(), (number.mantissa() % 5 == 0).into()]);
        lattice.add("whole", [figure.decimals(), number.is_integer().into(), (number.mantissa() % 1000 == 0).into()]);
        // A figure that is printed again almost unchanged has been rounded or corrected.
        let is_close = |other: &usize| {
            let other = self.figures[*other].number().unwrap_or(number);
            (1..10).contains(&(other.mantissa() - number.mantissa()).abs())
        };
        let close = [before.iter().rev().take(CONTEXT).any(is_close), after.iter().take(CONTEXT).any(is_close)];
        lattice.add("close", [figure.decimals(), close[0].into(), close[1].into()]);
    }

    /// Whether two figures nearby add up to this one or differ by it, and what their captions say.
    fn arithmetic(&self, lattice: &mut Lattice, index: usize) {
        let figure = &self.figures[index];
        let units = |figure: &Figure| figure.number().map_or(0, |number| number.mantissa());
        let (before, after) = self.neighbours(index);
        let near: Vec<usize> =
            before[before.len().saturating_sub(CONTEXT)..].iter().chain(after.iter().take(CONTEXT)).copied().collect();
        let mut found = Vec::new();
        for (position, &a) in near.iter().enumerate().filter(|_| units(figure) != 0) {
            for &b in &near[position + 1..] {
                let (x, y) = (units(&self.figures[a]), units(&self.figures[b]).abs());
                let Some(operation) = [x + y, x - y, y - x].iter().position(|&result| result == units(figure)) else {
                    continue;
                };
                let order = Symbol::from(a < index) + Symbol::from(b < index);
                let relation =
                    mix(mix(figure.decimals(), order), if x == 0 || y == 0 { 3 } else { operation as Symbol });
                found.push(relation);
                for (operand, role) in [(a, 0), (b, 1)] {
                    found.extend(self.caption(&self.figures[operand]).map(|word| mix(mix(relation, role), word.stem)));
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter().for_each(|relation| lattice.add("arithmetic", [relation]));
    }
}
