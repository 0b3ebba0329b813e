//! The signs of a statement's amounts: from their column, their marks, or the balances around them.

use std::collections::BTreeMap;

use rightshape_page::grids::{Content, Role, Side, phrase_in};
use rightshape_page::loose_words;
use rust_decimal::Decimal;
use rustc_hash::FxHashSet;

use super::Wanted;
use super::entries::Entry;
use super::questions::Answers;
use super::table::{Source, Table};
use super::wishes::Polarity;
use crate::lint::Member;

/// How many amounts outside the rows are tried as the opening and the closing balance.
const MAX_BALANCES: usize = 400;

/// Each mix of their signs is tried.
const MAX_MIXED_ROWS: usize = 14;

/// What the signs of one member rest on.
#[derive(Default)]
pub(super) struct Signs {
    pub doubt: Option<&'static str>,
    /// Whether the amounts are what parts two balances, or make a printed sum, so that no row can be missing.
    pub add_up: bool,
}

impl Wanted<'_> {
    /// Gives `entries`, which are those of `source`, the signs that `member` asks for.
    pub fn sign(
        &self,
        member: &Member,
        table: &Table<'_>,
        source: Source,
        entries: &mut [Entry],
        answers: Answers<'_>,
    ) -> Signs {
        let polarity = self.polarity(member);
        let (mut flows, mut signs) = (vec![None; entries.len()], Signs::default());
        // Whether the signs are those of money in and out, and not just printed ones.
        let mut is_sided = true;
        match source {
            Source::Group => return signs,
            Source::Sides { out, into } => {
                let [out, into] = [out, into].map(|column| self.layout.amounts(&table.grid, column, false));
                // A minus under `Debit` undoes a debit, unless all debits are printed so.
                let are_all_negative =
                    out.iter().filter_map(|own| own.value()).all(|own| own.signed() <= Decimal::ZERO);
                for (flow, (out, into)) in flows.iter_mut().zip(out.into_iter().zip(into)) {
                    let out = out.value().map(|own| if are_all_negative { -own.value.abs() } else { -own.value });
                    *flow = out.filter(|own| !own.is_zero()).or(into.value().map(|own| own.value)).or(out);
                }
            }
            Source::Column(column) => (flows, is_sided) = self.flows(table, column, polarity, &mut signs, answers),
        }
        let of_rows =
            flows.iter().zip(&table.grid.rows).filter(|(_, row)| row.role == Role::Data).filter_map(|(flow, _)| *flow);
        signs.add_up |= self.is_printed_change(table, of_rows.sum_checked());
        for (entry, flow) in entries.iter_mut().zip(flows) {
            let Some(flow) = flow.filter(|_| !entry.value.is_null()) else { continue };
            let value = match polarity {
                Polarity::Unsigned => flow.abs(),
                Polarity::Negative(Side::In) if is_sided => -flow,
                _ => flow,
            };
            entry.value = self.number(member, value);
        }
        signs
    }

    /// The amounts of one column, and whether money out is negative in them.
    fn flows(
        &self,
        table: &Table<'_>,
        column: usize,
        polarity: Polarity,
        signs: &mut Signs,
        answers: Answers<'_>,
    ) -> (Vec<Option<Decimal>>, bool) {
        let (rows, packs) = (&table.grid.rows, self.layout.packs());
        let mut amounts: Vec<_> =
            self.layout.amounts(&table.grid, column, false).into_iter().map(|own| own.value()).collect();
        // The marks may have a column of their own.
        let mark = |row: &rightshape_page::grids::Row| {
            Some(self.layout.cell_text(row.cells.get(column + 1)?)).filter(|text| !text.is_empty())
        };
        let side = |mark: &str| {
            if mark == "-" { Some(Side::Out) } else { Side::of_mark(mark, packs).or(Side::of_heading(mark, packs)) }
        };
        let is_of_marks = table
            .grid
            .columns
            .get(column + 1)
            .is_some_and(|next| next.content == Content::Words || next.heading.is_empty());
        let is_wanted = matches!(polarity, Polarity::Negative(_))
            || table
                .grid
                .columns
                .get(column + 1)
                .is_some_and(|next| next.heading.is_empty() || table.has_lost_sides(column + 1, self.layout));
        if is_of_marks && is_wanted && table.grid.data_rows().filter_map(mark).all(|mark| side(&mark).is_some()) {
            for (amount, row) in amounts.iter_mut().zip(rows) {
                amount
                    .iter_mut()
                    .for_each(|amount| amount.side = amount.side.or(mark(row).and_then(|mark| side(&mark))));
            }
        }
        let mut flows: Vec<_> = amounts.iter().map(|amount| Some(amount.as_ref()?.signed())).collect();
        let data = || {
            amounts
                .iter()
                .zip(rows)
                .filter(|(_, row)| row.role == Role::Data)
                .filter_map(|(amount, row)| Some(((*amount)?, row)))
        };
        let plain: Vec<_> =
            data().filter(|(own, _)| own.side.is_none() && own.value > Decimal::ZERO).map(|(_, row)| row).collect();
        let has_in = data().any(|(own, _)| own.side == Some(Side::In));
        let has_out = data().any(|(own, _)| own.signed() < Decimal::ZERO);
        let is_declared = matches!(polarity, Polarity::Negative(_));
        let has_lost_sides = table.has_lost_sides(column, self.layout);
        let turn_plain = |flows: &mut [Option<Decimal>]| {
            for (flow, amount) in
                flows.iter_mut().zip(&amounts).filter(|(_, amount)| amount.is_some_and(|own| own.side.is_none()))
            {
                *flow = amount.map(|own| -own.value);
            }
        };

        if plain.is_empty() || polarity == Polarity::Unsigned {
            return (flows, true);
        }
        if has_in && !has_out {
            // Only credits are marked. On a bill they are the negative ones, and a `+` is only a plus.
            let is_lettered =
                data().any(|(own, row)| own.side.is_some() && !self.layout.cell_text(&row.cells[column]).contains('+'));
            if is_declared || is_lettered {
                turn_plain(&mut flows);
            }
            if !is_declared && is_lettered {
                flows.iter_mut().flatten().for_each(|flow| *flow = -*flow);
            }
            return (flows, is_declared);
        }
        if !is_declared && !has_lost_sides {
            return (flows, false);
        }
        if let Some(side) = table.side_of(column, self.layout) {
            if side == Side::Out {
                turn_plain(&mut flows);
            }
            return (flows, true);
        }

        let first = rows.first().map_or(0, |row| row.place().start);
        let is_card =
            phrase_in(packs.words("tables.cards"), &loose_words(&self.layout.text[..first]).collect::<Vec<_>>())
                .is_some();
        if let Some(changes) = self.by_running_balance(table, column, &flows) {
            signs.add_up = true;
            let is_mixed = changes.iter().flatten().any(|own| own.is_sign_negative());
            if !has_out && is_mixed {
                // A card's balance is what is owed.
                return (
                    changes.into_iter().map(|own| own.map(|own| if is_card { -own } else { own })).collect(),
                    true,
                );
            }
        }
        if 2 * plain.len() < data().count() {
            return (flows, true);
        }
        if !has_out && let Some(changes) = self.by_balances(table, &flows) {
            signs.add_up = true;
            return (changes.into_iter().map(|own| own.map(|own| if is_card { -own } else { own })).collect(), true);
        }
        let sum = data().map(|(own, _)| own.signed()).sum_checked();
        let adds_up = signs.add_up || self.is_printed_change(table, sum);
        if !has_out && !adds_up && (has_lost_sides || (!is_card && self.layout.balances().len() > 1)) {
            signs.doubt =
                Some("the text has lost the columns that tell money in from money out, and no balance settles it");
            for (row, side) in self.sides_by_text(table, answers) {
                flows[row] = flows[row].map(|own| if side == Side::Out { -own } else { own });
            }
            return (flows, true);
        }

        // A bank prints money in as a plain amount, and a card's issuer money out.
        let side = if is_card { Side::Out } else { Side::In };
        let is_shown = has_out && (adds_up || !is_card);
        if !is_shown && self.ask_which_side(&plain, answers) != Some(side) {
            signs.doubt = Some("nothing says whether an amount with no sign is money in or money out");
        }
        if is_card {
            turn_plain(&mut flows);
        }
        (flows, true)
    }

    /// The side that the model gives each row, by the words that open its text. It is a guess, and settles no doubt.
    fn sides_by_text(&self, table: &Table<'_>, answers: Answers<'_>) -> Vec<(usize, Side)> {
        const MOST_KINDS: usize = 8;
        const TELLING_WORDS: usize = 2;
        let grid = &table.grid;
        let Some(column) = grid.columns.iter().position(|column| column.content == Content::Words) else {
            return Vec::new();
        };
        let mut kinds: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
        for (index, row) in grid.rows.iter().enumerate().filter(|(_, row)| row.role == Role::Data) {
            let text = self.layout.cell_text(&row.cells[column]);
            let words = loose_words(&text).filter(|word| !word.starts_with(char::is_numeric));
            kinds.entry(words.take(TELLING_WORDS).collect()).or_default().push(index);
        }
        if kinds.len() > MOST_KINDS {
            return Vec::new();
        }
        let mut sides = Vec::new();
        for rows in kinds.values() {
            if let Some(side) = self.ask_which_side(&[&grid.rows[rows[0]]], answers) {
                sides.extend(rows.iter().map(|&row| (row, side)));
            }
        }
        sides
    }

    /// The signs that lead from the first balance to the last: all the same, or the one mix of them that does.
    fn by_balances(&self, table: &Table<'_>, amounts: &[Option<Decimal>]) -> Option<Vec<Option<Decimal>>> {
        let balances = self.layout.balances();
        let opening = *balances.first()?;
        let closing = balances.iter().rfind(|own| **own != opening)?;
        let cents = |amount: Decimal| {
            i64::try_from(amount.checked_mul(Decimal::ONE_HUNDRED)?).ok().filter(|own| own.abs() < 1 << 40)
        };
        let rows: Vec<_> = (0..amounts.len())
            .filter(|&row| table.grid.rows[row].role == Role::Data && amounts[row].is_some_and(|own| !own.is_zero()))
            .collect();
        let sizes: Vec<_> = rows.iter().map(|&row| cents(amounts[row]?)).collect::<Option<_>>()?;
        let (change, total) = (cents(closing.checked_sub(opening)?)?, sizes.iter().sum::<i64>());
        let signed = |is_out: &dyn Fn(usize) -> bool| {
            let mut signed = amounts.to_vec();
            rows.iter()
                .enumerate()
                .filter(|(place, _)| is_out(*place))
                .for_each(|(_, &row)| signed[row] = signed[row].map(|own| -own));
            Some(signed)
        };
        if change.abs() == total {
            return signed(&|_| change < 0);
        }
        // With more mixes than this, one would fit by chance more than once in fifty times.
        if sizes.len() > MAX_MIXED_ROWS || 50 << sizes.len() > total {
            return None;
        }
        let out_of = |mix: &u32| {
            sizes.iter().enumerate().filter(|(place, _)| mix >> place & 1 == 1).map(|(_, size)| size).sum::<i64>()
        };
        let mut fitting = (0..1 << sizes.len()).filter(|mix| total - 2 * out_of(mix) == change);
        let mix = fitting.next().filter(|_| fitting.next().is_none())?;
        signed(&|place| mix >> place & 1 == 1)
    }

    /// How each row changes the balance beside it, if all do so by their amount. The rows may run either way.
    fn by_running_balance(
        &self,
        table: &Table<'_>,
        column: usize,
        amounts: &[Option<Decimal>],
    ) -> Option<Vec<Option<Decimal>>> {
        let grid = &table.grid;
        let balance = (column + 1..grid.columns.len()).find(|&other| grid.columns[other].content == Content::Number)?;
        let balances: Vec<_> =
            self.layout.amounts(grid, balance, false).into_iter().map(|own| Some(own.value()?.signed())).collect();
        let others = self.amounts_outside(table);
        let in_order = |order: &mut dyn Iterator<Item = usize>| {
            let (mut changes, mut before) = (vec![None; amounts.len()], None::<Decimal>);
            for index in order.filter(|&index| grid.rows[index].role == Role::Data) {
                let (amount, after) = (amounts[index]?.abs(), balances[index]?);
                let fits = |change: &Decimal| match (before, after.checked_sub(*change)) {
                    (Some(before), opening) => opening == Some(before),
                    (None, opening) => opening.is_some_and(|opening| others.contains(&opening.abs())),
                };
                changes[index] = Some([amount, -amount].into_iter().find(fits)?);
                before = Some(after);
            }
            Some(changes)
        };
        in_order(&mut (0..amounts.len())).or_else(|| in_order(&mut (0..amounts.len()).rev()))
    }

    /// Whether `sum` is printed outside the rows, or is what parts two amounts there.
    fn is_printed_change(&self, table: &Table<'_>, sum: Option<Decimal>) -> bool {
        let Some(sum) = sum.filter(|sum| !sum.is_zero() && sum.scale() > 0) else { return false };
        let others = self.amounts_outside(table);
        let leads_to_other = |opening: &Decimal| {
            [*opening, -*opening]
                .iter()
                .any(|own| own.checked_add(sum).is_some_and(|closing| others.contains(&closing.abs())))
        };
        others.contains(&sum.abs()) || others.iter().any(leads_to_other)
    }

    /// The amounts with cents on the lines that open no row, without their signs.
    fn amounts_outside(&self, table: &Table<'_>) -> FxHashSet<Decimal> {
        let lines = self.layout.grid();
        let cells = table.grid.data_rows().flat_map(|row| &row.cells).filter_map(|cell| cell.pieces.first());
        let taken: FxHashSet<_> = cells.map(|piece| lines.line_at(piece.start)).collect();
        let outside = self.layout.numbers().iter().filter(|number| !taken.contains(&lines.line_at(number.range.start)));
        let amounts: Vec<_> =
            outside.flat_map(|number| &number.readings).filter(|own| own.scale() == 2).map(Decimal::abs).collect();
        amounts.iter().take(MAX_BALANCES / 2).chain(amounts.iter().rev().take(MAX_BALANCES / 2)).copied().collect()
    }
}

trait SumChecked: Iterator<Item = Decimal> + Sized {
    fn sum_checked(mut self) -> Option<Decimal> {
        self.try_fold(Decimal::ZERO, Decimal::checked_add)
    }
}

impl<I: Iterator<Item = Decimal>> SumChecked for I {}
