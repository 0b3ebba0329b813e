//! The sums under the items: which amount is the subtotal, the tax, the total or the change.

mod tax_summary;
mod total;

use rust_decimal::Decimal;

use super::figures::{Figure, FigureLine, Look};
use super::terms::Role;
use super::{Statement, Table};

/// How many lines of amounts around a sum are searched for its parts.
const REACH: usize = 8;
/// Only this many lines under the items are weighed.
const MAX_LINES: usize = 200;

/// What the document prints for a role.
#[derive(Clone, Copy, Debug)]
pub enum Sum<'a> {
    /// Its caption is plain or the arithmetic bears it out, and it has no rival.
    Sure(&'a Figure),
    Likely(&'a Figure),
    /// The other sums leave no room for it.
    Absent,
    Unknown,
}

impl<'a> Sum<'a> {
    pub fn figure(self) -> Option<&'a Figure> {
        match self {
            Self::Sure(figure) | Self::Likely(figure) => Some(figure),
            Self::Absent | Self::Unknown => None,
        }
    }
}

/// A line under the items.
#[derive(Clone, Copy)]
struct SumLine<'a> {
    line: &'a FigureLine,
    amount: &'a Figure,
    role: Option<Role>,
    /// Whether other printed amounts add up to it, or it takes part in such a sum.
    adds_up: bool,
    /// It is the `Total` of a summary of taxes, and so their base or their sum.
    sums_up_taxes: bool,
    /// Such a summary adds up to it, and no line that is captioned as the total does.
    is_gross: bool,
}

pub struct Sums<'a> {
    statement: &'a Statement,
    entries: Vec<SumLine<'a>>,
    table: Option<&'a Table>,
    total: Option<usize>,
}

impl Statement {
    pub fn sums(&self) -> Sums<'_> {
        let mut summaries = self.tax_summaries();
        summaries.truncate(MAX_LINES);
        // The rows of such a summary add up too, but they are no items.
        let is_summary = |table: &&Table| {
            summaries.iter().any(|summary| {
                table.closing == Some(summary.total)
                    && summary.gross.is_some_and(|gross| table.rows[0].lines.start > gross)
            })
        };
        let table = self.table.as_ref().filter(|table| !is_summary(table));
        let items_end = table.and_then(|table| table.rows.last()).map_or(0, |row| row.lines.end);
        let is_item = |line: &FigureLine| table.is_some_and(|table| table.row_at(line.line).is_some());
        let is_confirmed = table.is_some_and(Table::is_confirmed);
        let mut entries = Vec::new();
        for line in &self.lines {
            let is_sum = line.line >= items_end
                || (line.role.is_some() && !is_confirmed)
                || Some(line.line) == table.and_then(|table| table.closing);
            let has_amount = line.money().next().is_some() || (line.role.is_some() && line.role != Some(Role::Count));
            let is_in_sentence = line.runs_on && !line.caption.is_plain();
            // A line of totals has the net, the tax and the gross, in any order.
            let largest = line.money().max_by_key(|money| money.value.abs()).filter(|_| line.role == Some(Role::Total));
            if let Some(amount) =
                largest.or(line.amount(0)).filter(|_| is_sum && has_amount && !is_item(line) && !is_in_sentence)
            {
                entries.push(SumLine {
                    line,
                    amount,
                    role: line.role,
                    adds_up: false,
                    sums_up_taxes: false,
                    is_gross: false,
                });
            }
        }
        // In a document with cents, a bare number beside `Tax` is a rate or a registration.
        if entries.iter().any(|entry| entry.amount.value.scale() == 2) {
            entries.retain(|entry| entry.amount.look == Look::Money || entry.amount.value.is_zero());
        }
        entries.truncate(MAX_LINES);
        let mut sums = Sums { statement: self, entries, table, total: None };
        sums.rename_by_place();
        sums.check_arithmetic();
        sums.heed(&summaries);
        sums.total = sums.choose_total();
        sums.name_the_uncaptioned();
        sums
    }
}

impl<'a> Sums<'a> {
    fn value(&self, index: usize) -> Decimal {
        self.entries[index].amount.value
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(move |&index| self.entries[index].role == Some(role))
    }

    /// The lines between the sum at `index` and an earlier sum that it builds on, and where that one is.
    fn parts_of(&self, index: usize) -> Option<(Option<usize>, Vec<usize>)> {
        let starts = (index.saturating_sub(REACH)..index).rev();
        let starts = starts.filter(|&start| {
            matches!(self.entries[start].role, None | Some(Role::Subtotal | Role::Net | Role::Total | Role::Due))
        });
        let items = self.table.filter(|_| index <= REACH).map(|table| (None, table.sum));
        starts.map(|start| (Some(start), self.value(start))).chain(items).find_map(|(start, base)| {
            let between = start.map_or(0, |start| start + 1)..index;
            let is_part =
                |&part: &usize| self.entries[part].role.is_none() || self.entries[part].line.adjustment().is_some();
            let parts: Vec<_> = between.filter(is_part).collect();
            let signed = |&part: &usize| self.entries[part].line.adjustment().unwrap_or(self.value(part));
            let sum = parts.iter().map(signed).try_fold(base, Decimal::checked_add)?;
            let is_new = start.is_none() || sum != base;
            (is_new && sum == self.value(index)).then_some((start, parts))
        })
    }

    /// Corrects the roles that a line's neighbours contradict.
    fn rename_by_place(&mut self) {
        let has_total = self
            .entries
            .iter()
            .any(|entry| entry.role == Some(Role::Total) && !entry.line.caption.mentions(Role::Count));
        for index in 0..self.entries.len() {
            let entry = self.entries[index];
            let follows_rounding = index > 0 && self.entries[index - 1].line.role == Some(Role::Rounding);
            let is_rounded = follows_rounding
                && entry.amount.value.abs() > Decimal::ONE
                && matches!(entry.role, Some(Role::Net | Role::Rounding));
            let is_counted =
                entry.line.caption.mentions(Role::Count) && matches!(entry.role, Some(Role::Count | Role::Total));
            // A `net` that tax is added to give is what is to be paid.
            let has_tax = |(_, parts): (_, Vec<usize>)| {
                parts.iter().any(|&part| self.entries[part].role == Some(Role::Tax) && !self.value(part).is_zero())
            };
            if is_rounded || (entry.role == Some(Role::Net) && self.parts_of(index).is_some_and(has_tax)) {
                self.entries[index].role = Some(Role::Total);
            } else if is_counted && has_total && self.with_role(Role::Subtotal).next().is_none() {
                self.entries[index].role = Some(Role::Subtotal);
            } else if is_counted && has_total {
                self.entries[index].role = Some(Role::Count);
            }
        }
    }

    fn check_arithmetic(&mut self) {
        for index in 0..self.entries.len() {
            let is_sum =
                matches!(self.entries[index].role, None | Some(Role::Subtotal | Role::Net | Role::Total | Role::Due));
            if let Some((start, parts)) = self.parts_of(index).filter(|_| is_sum) {
                for member in parts.into_iter().chain(start).chain([index]) {
                    self.entries[member].adds_up = true;
                }
            }
        }
    }

    /// What the payments say is owed: the cash less the change, or a card's amount.
    fn paid(&self) -> Option<Decimal> {
        let change = self.with_role(Role::Change).next();
        let payment = self.with_role(Role::Cash).next().or_else(|| self.with_role(Role::Paid).next());
        let payment = payment.or(change?.checked_sub(1))?;
        self.value(payment).abs().checked_sub(change.map_or(Decimal::ZERO, |change| self.value(change).abs()))
    }

    /// Whether a later sum is the one at `index` with a tax, a charge, a discount or a rounding.
    fn is_built_on(&self, index: usize) -> bool {
        (index + 1..self.entries.len()).take(REACH).any(|later| {
            let is_sum = matches!(self.entries[later].role, None | Some(Role::Total | Role::Due));
            let is_adjusted = |(start, parts): (Option<usize>, Vec<usize>)| {
                let is_charge = |&part: &usize| self.entries[part].role.is_some_and(|role| role != Role::Tip);
                start.is_some_and(|start| self.value(start) == self.value(index)) && parts.iter().any(is_charge)
            };
            is_sum && self.parts_of(later).is_some_and(is_adjusted)
        })
    }

    /// Gives a role to the lines whose caption is misread or unknown, where their place in a sum shows it.
    fn name_the_uncaptioned(&mut self) {
        let Some(total) = self.total else { return };
        self.entries[total].role.get_or_insert(Role::Total);
        if let Some((start, parts)) = self.parts_of(total) {
            let lacks = |sums: &Self, role| sums.with_role(role).next().is_none();
            if let Some(start) = start.filter(|_| lacks(self, Role::Subtotal) && lacks(self, Role::Net)) {
                self.entries[start].role = Some(Role::Subtotal);
            }
            let rated = parts
                .into_iter()
                .rfind(|&part| self.entries[part].role.is_none() && self.entries[part].line.percent().is_some());
            if let Some(part) = rated.filter(|_| lacks(self, Role::Tax)) {
                self.entries[part].role = Some(Role::Tax);
            }
        }
        for cash in (total + 1..self.entries.len().saturating_sub(1)).take(REACH) {
            let leaves_change = self.value(cash).checked_sub(self.value(cash + 1).abs()) == Some(self.value(total));
            if leaves_change && !self.value(cash + 1).is_zero() {
                for (index, role) in [(cash, Role::Cash), (cash + 1, Role::Change)] {
                    self.entries[index].role.get_or_insert(role);
                    self.entries[index].adds_up = true;
                }
                self.entries[total].adds_up = true;
            }
        }
    }

    pub fn get(&self, role: Role) -> Sum<'a> {
        match role {
            Role::Total => self.get_total(),
            Role::Subtotal => self.first_of(&[Role::Subtotal, Role::Net]),
            Role::Net => self.get_net(),
            Role::Tax => self.get_tax(),
            _ => self.first_of(&[role]),
        }
    }

    fn get_total(&self) -> Sum<'a> {
        let Some(total) = self.total else {
            // A summary of taxes is of a total, which was not found.
            let has_summary = self.entries.iter().any(|entry| entry.sums_up_taxes);
            return if has_summary { Sum::Unknown } else { self.absent(Role::Total) };
        };
        let entry = &self.entries[total];
        let value = self.value(total);
        let plain = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, other)| other.line.caption.is_plain() && !is_of_columns(other) && !other.sums_up_taxes);
        let mut others = plain
            .filter(|(_, other)| other.amount.value != value && matches!(other.role, Some(Role::Total | Role::Due)));
        // A total above under another caption is a step on the way. Under the same, it may be another bill's.
        let leads_up = |index: usize| {
            index < total && (self.entries[index].line.caption != entry.line.caption || self.is_built_on(index))
        };
        let is_topped =
            others.clone().any(|(index, other)| other.amount.value.abs() > value.abs() && !self.is_built_on(index));
        let is_unrivalled = entry.line.caption.is_plain()
            && !others.any(|(index, other)| other.role == Some(Role::Total) && !leads_up(index));
        let has_change = self.with_role(Role::Change).next().is_some();
        let is_sure = match self.paid() {
            Some(paid) if paid == value => entry.line.role.is_some(),
            Some(_) if has_change => entry.adds_up && is_unrivalled && !is_topped,
            _ => {
                (is_unrivalled || (entry.adds_up && entry.line.plain_role().is_some()))
                    && !is_topped
                    && !is_of_columns(entry)
            }
        };
        if is_sure && !self.is_built_on(total) && !self.statement.is_before_tax(value) {
            Sum::Sure(entry.amount)
        } else {
            Sum::Likely(entry.amount)
        }
    }

    /// The net is the sum that the tax is added to: a subtotal is one only if no charge follows it.
    fn get_net(&self) -> Sum<'a> {
        if self.with_role(Role::Net).next().is_some() {
            return self.first_of(&[Role::Net]);
        }
        let subtotal = self.first_of(&[Role::Subtotal]);
        let Some((figure, total)) = subtotal.figure().zip(self.get_total().figure()) else { return subtotal };
        let is_charge = |entry: &SumLine| {
            matches!(entry.role, Some(Role::Discount | Role::Shipping | Role::Service))
                && entry.adds_up
                && !entry.amount.value.is_zero()
        };
        let includes_tax = figure.value == total.value && self.taxes().any(|(_, tax)| !tax.value.is_zero());
        let mut after = self.entries.iter().filter(|entry| entry.amount.range.start > figure.range.start);
        if includes_tax || after.any(is_charge) { Sum::Absent } else { subtotal }
    }

    /// What the printed sums leave for tax: the total less the net, or less the subtotal and its other parts.
    fn tax_in_total(&self) -> Option<Decimal> {
        if let Some((_, parts)) = self.parts_of(self.total?) {
            let taxes = parts.into_iter().filter(|&part| self.entries[part].role == Some(Role::Tax));
            let sum = taxes.map(|part| self.value(part)).try_fold(Decimal::ZERO, Decimal::checked_add);
            if sum != Some(Decimal::ZERO) {
                return sum;
            }
        }
        self.get_total().figure()?.value.checked_sub(self.get_net().figure()?.value)
    }

    /// A line for each rate, and whether they make up the tax in the total.
    pub fn taxes_by_rate(&self) -> (Vec<(&'a FigureLine, &'a Figure)>, bool) {
        let sum = |taxes: &[(&FigureLine, &Figure)]| {
            taxes.iter().try_fold(Decimal::ZERO, |sum, (_, tax)| sum.checked_add(tax.value))
        };
        let mut taxes: Vec<_> = self.taxes().collect();
        let is_rated = taxes.iter().any(|(line, _)| line.rate().is_some());
        let in_total = self.tax_in_total();
        // Unless they add up as they are, a tax is printed again, or beside its sum.
        if sum(&taxes) != in_total {
            taxes.retain(|(line, _)| !is_rated || line.rate().is_some());
            taxes.dedup_by_key(|(line, tax)| (line.rate().map(|rate| rate.value), tax.value));
        }
        let as_one = if let Sum::Sure(tax) = self.get_tax() { Some(tax.value) } else { None };
        let is_borne_out = sum(&taxes).is_some_and(|sum| [in_total, as_one].contains(&Some(sum)));
        (taxes, is_borne_out)
    }

    /// The tax as one figure: the only one, or the sum of the others.
    fn get_tax(&self) -> Sum<'a> {
        let taxes: Vec<_> = self.taxes().map(|(_, amount)| amount).collect();
        let mut values: Vec<_> = taxes.iter().map(|tax| tax.value).filter(|value| !value.is_zero()).collect();
        let gap = self.tax_in_total();
        if values.len() > 1 && values.iter().copied().try_fold(Decimal::ZERO, Decimal::checked_add) == gap {
            return Sum::Absent;
        }
        values.sort();
        values.dedup();
        if values.len() < 2 {
            return self.first_of(&[Role::Tax]);
        }
        let all = values.iter().copied().try_fold(Decimal::ZERO, Decimal::checked_add);
        let is_sum = |tax: &&Figure| Some(tax.value) == gap || tax.value.checked_add(tax.value) == all;
        match taxes.into_iter().find(is_sum) {
            Some(tax) => Sum::Sure(tax),
            None if gap == all => Sum::Absent,
            None => Sum::Unknown,
        }
    }

    /// Each line of tax, with its amount.
    fn taxes(&self) -> impl Iterator<Item = (&'a FigureLine, &'a Figure)> {
        let taxes = self.entries.iter().filter(|entry| entry.role == Some(Role::Tax));
        taxes
            .filter(|entry| !entry.line.caption.is_base() || entry.line.money().count() > 1)
            .map(|entry| (entry.line, tax_on(entry)))
    }

    fn first_of(&self, roles: &[Role]) -> Sum<'a> {
        let Some(role) = roles.iter().copied().find(|&role| self.with_role(role).next().is_some()) else {
            return self.absent(roles[0]);
        };
        let rank = |&index: &usize| {
            let entry = &self.entries[index];
            (entry.adds_up, !entry.amount.value.is_zero(), entry.line.caption.is_plain(), std::cmp::Reverse(index))
        };
        let Some(best) = self.with_role(role).max_by_key(rank) else { return Sum::Unknown };
        let entry = &self.entries[best];
        let amount = if role == Role::Tax { tax_on(entry) } else { entry.amount };
        let is_alone = self.with_role(role).all(|other| self.value(other) == self.value(best));
        if entry.adds_up || (is_alone && entry.line.caption.is_plain()) {
            Sum::Sure(amount)
        } else {
            Sum::Likely(amount)
        }
    }

    /// Absence is known only where the amounts are understood: the items add up, and no line is left unexplained.
    fn absent(&self, role: Role) -> Sum<'a> {
        let is_understood = self.table.is_some_and(Table::is_confirmed)
            || matches!(self.total.map(|_| self.get_total()), Some(Sum::Sure(_)));
        let before_total = &self.entries[..self.total.unwrap_or(self.entries.len())];
        let has_columns = matches!(role, Role::Subtotal | Role::Net | Role::Tax)
            && self.entries.iter().any(|entry| entry.line.money().count() > 1);
        if is_understood && !has_columns && before_total.iter().all(|entry| entry.role.is_some()) {
            Sum::Absent
        } else {
            Sum::Unknown
        }
    }
}

impl Statement {
    /// Whether a tax is added to `value` to give a later sum.
    pub fn is_before_tax(&self, value: Decimal) -> bool {
        let table = self.table.as_ref().filter(|table| table.is_confirmed());
        let lines = self.lines.iter().filter(|line| table.is_none_or(|table| table.row_at(line.line).is_none()));
        let amounts: Vec<_> = lines.flat_map(|line| line.money().map(move |money| (line, money.value))).collect();
        amounts.windows(3).any(|run| {
            let [(_, base), (line, tax), (result, sum)] = run else { return false };
            let may_be_tax = line.role == Some(Role::Tax)
                || line.name.is_empty()
                || (line.role == Some(Role::Total) && line.money().count() > 2);
            let is_part = !tax.is_zero() && tax.abs() < base.abs() && tax.is_sign_negative() == base.is_sign_negative();
            let is_payment = matches!(result.role, Some(Role::Cash | Role::Paid | Role::Change))
                && !result.caption.mentions(Role::Total);
            *base == value && may_be_tax && is_part && !is_payment && base.checked_add(*tax) == Some(*sum)
        })
    }
}

/// Whether the line sums up several columns, such as base and tax, and none of them is the sum of the others.
fn is_of_columns(entry: &SumLine<'_>) -> bool {
    let others = entry.line.money().filter(|money| money.range != entry.amount.range);
    let rest = others.clone().try_fold(Decimal::ZERO, |sum, money| sum.checked_add(money.value));
    others.count() > 0 && rest != Some(entry.amount.value)
}

/// In a line of base, tax and gross, the tax is the smallest.
fn tax_on<'a>(entry: &SumLine<'a>) -> &'a Figure {
    let amounts = entry.line.money().filter(|money| !money.value.is_zero() || money.range == entry.amount.range);
    amounts.min_by_key(|money| money.value.abs()).unwrap_or(entry.amount)
}
