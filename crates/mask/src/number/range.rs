//! An interval of numbers, thinned by `multipleOf` and its negation.

use std::sync::OnceLock;

use super::Decimal;
use crate::error::TooComplex;

/// Significant digits that survive a round trip through a double.
const EXACT_DIGITS: i32 = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    pub value: Decimal,
    pub open: bool,
}

impl Bound {
    pub fn closed(value: Decimal) -> Self {
        Self { value, open: false }
    }

    fn flipped(self) -> Self {
        Self { open: !self.open, ..self }
    }

    fn negated(self) -> Self {
        Self { value: self.value.negated(), ..self }
    }

    /// The tighter of two lower bounds.
    fn higher(self, other: Self) -> Self {
        if (self.value, self.open) >= (other.value, other.open) { self } else { other }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Range {
    low: Bound,
    high: Bound,
    step: Option<Decimal>,
    not_steps: Vec<Decimal>,
    /// Draft 4 does not count `1.0` as an integer.
    bare_integers: bool,
    sides: OnceLock<[Option<Side>; 2]>,
}

/// The sizes, ends included, that a number of one sign may be written with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub low: Decimal,
    pub high: Decimal,
}

impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        (self.low, self.high, self.step, &self.not_steps) == (other.low, other.high, other.step, &other.not_steps)
    }
}

impl Range {
    pub fn all(bare_integers: bool) -> Self {
        let high = Bound::closed(Decimal::MAX);
        Self { low: high.negated(), high, step: None, not_steps: Vec::new(), bare_integers, sides: OnceLock::new() }
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut range = Self { not_steps: self.not_steps.clone(), sides: OnceLock::new(), ..*self };
        change(&mut range);
        range
    }

    pub fn above(&self, low: Bound) -> Self {
        self.changed(|range| range.low = range.low.higher(low))
    }

    pub fn below(&self, high: Bound) -> Self {
        self.changed(|range| range.high = range.high.negated().higher(high.negated()).negated())
    }

    pub fn only(&self, value: Decimal) -> Self {
        self.above(Bound::closed(value)).below(Bound::closed(value))
    }

    /// The one value between the bounds, if they are equal.
    pub fn single(&self) -> Option<Decimal> {
        (self.low == self.high).then_some(self.low.value)
    }

    pub fn multiples_of(&self, step: Decimal) -> Result<Self, TooComplex> {
        let step = match self.step {
            Some(own) => own.lcm(step).ok_or(TooComplex("the common multiple is too large"))?,
            None => step.trimmed(),
        };
        Ok(self.changed(|range| range.step = Some(step)))
    }

    /// True only if the range certainly has no member.
    pub fn is_empty(&self) -> bool {
        let past = |value: Decimal| value > self.high.value || (value == self.high.value && self.high.open);
        if past(self.low.value) {
            return true;
        }
        if self.low.value == self.high.value && (self.low.open || self.is_struck_out(self.low.value)) {
            return true;
        }
        self.step.is_some_and(|step| self.is_struck_out(step) || first_multiple(self.low, step).is_some_and(past))
    }

    fn is_struck_out(&self, value: Decimal) -> bool {
        self.not_steps.iter().any(|&step| value.is_multiple_of(step))
    }

    pub fn intersect(&self, other: &Self) -> Result<Option<Self>, TooComplex> {
        if self.low.value > other.high.value || other.low.value > self.high.value {
            return Ok(None);
        }
        let mut range = self.above(other.low).below(other.high);
        if let Some(step) = other.step {
            range = range.multiples_of(step)?;
        }
        range.not_steps.extend(other.not_steps.iter().filter(|step| !self.not_steps.contains(step)));
        Ok((!range.is_empty()).then_some(range))
    }

    pub fn subtract(&self, other: &Self) -> Result<Vec<Self>, TooComplex> {
        if self.intersect(other)?.is_none() {
            return Ok(vec![self.clone()]);
        }
        let mut pieces = vec![self.below(other.low.flipped()), self.above(other.high.flipped())];
        let within = self.above(other.low).below(other.high);
        pieces.extend(other.step.map(|step| within.changed(|range| range.not_steps.push(step))));
        for &step in &other.not_steps {
            pieces.push(within.multiples_of(step)?);
        }
        pieces.retain(|piece| !piece.is_empty());
        Ok(pieces)
    }

    /// The pieces between the `sorted` values that can still be written.
    pub fn around(&self, sorted: &[Decimal]) -> Vec<Self> {
        let mut pieces = Vec::new();
        let mut rest = self.clone();
        for &value in sorted.iter().filter(|&&value| self.low.value <= value && value <= self.high.value) {
            pieces.push(rest.below(Bound { value, open: true }));
            rest = rest.above(Bound { value, open: true });
        }
        pieces.push(rest);
        pieces.retain(Self::is_writable);
        pieces
    }

    pub fn is_writable(&self) -> bool {
        self.side(false).is_some() || self.side(true).is_some()
    }

    /// Whether the members, if there are any, are too large to be written exactly.
    pub fn is_out_of_reach(&self) -> bool {
        self.low.value >= self.largest_size(false) || self.high.value.negated() >= self.largest_size(true)
    }

    /// How many members can be written, counting no further than `enough`.
    pub fn count_up_to(&self, enough: u64) -> u64 {
        let mut count = 0;
        for negative in [false, true] {
            let Some(side) = self.side(negative) else { continue };
            let mut next = self.first_from(side, Decimal::ZERO);
            while let Some(value) = next.filter(|_| count < enough) {
                count += u64::from(!negative || value != Decimal::ZERO);
                next = self.first_from(side, value.next_double()).filter(|&after| after > value);
            }
        }
        count
    }

    /// Whether every number between the bounds is a member.
    pub(super) fn is_dense(&self) -> bool {
        self.step.is_none() && self.not_steps.is_empty()
    }

    /// Whether the members are all integers between the bounds, or all numbers.
    fn has_all_integers(&self) -> bool {
        self.not_steps.is_empty() && self.step.is_none_or(|step| step == Decimal::ONE)
    }

    /// True only if every multiple of `10^scale` between the bounds is a member.
    pub(super) fn has_all_at(&self, scale: i32) -> bool {
        self.not_steps.is_empty() && self.step.is_none_or(|step| step.digits == 1 && step.exponent <= scale)
    }

    /// True only if no member has a digit other than zero at `10^scale`.
    pub(super) fn has_only_zero_at(&self, scale: i32) -> bool {
        self.step.is_some_and(|step| scale < step.exponent)
    }

    /// True only if every positive integer of up to `length` digits is a member that can be written.
    pub fn has_all_counts(&self, length: u16) -> bool {
        let spans = |side: &Side| side.low <= Decimal::ONE && Decimal::new(1, length.into()) <= side.high;
        i32::from(length) <= EXACT_DIGITS && self.has_all_at(0) && self.side(false).is_some_and(spans)
    }

    pub(super) fn forbids_point(&self) -> bool {
        self.bare_integers && self.step.is_some_and(Decimal::is_whole)
    }

    pub(super) fn side(&self, negative: bool) -> Option<&Side> {
        self.sides.get_or_init(|| [self.make_side(false), self.make_side(true)])[usize::from(negative)].as_ref()
    }

    fn make_side(&self, negative: bool) -> Option<Side> {
        let (low, high) = if negative { (self.high.negated(), self.low.negated()) } else { (self.low, self.high) };
        let low = low.higher(Bound { value: Decimal::ZERO, open: negative && self.forbids_point() });
        let high = high.negated().higher(Bound::closed(self.largest_size(negative).negated()));
        let inward = |bound: Bound| match self.step {
            Some(step) => first_multiple(bound, step),
            None => Some(if bound.open { bound.value.next_double() } else { bound.value }),
        };
        let side = Side { low: inward(low)?, high: inward(high)?.negated() };
        // A minus sign that could only lead to `-0` would be a trap.
        let smallest = if negative { Decimal::new(5, -324) } else { Decimal::ZERO };
        self.first_from(&side, smallest).map(|_| side)
    }

    /// Past this size, a validator that reads doubles could disagree with exact arithmetic.
    fn largest_size(&self, negative: bool) -> Decimal {
        match self.step {
            _ if self.has_all_integers() && self.forbids_point() => {
                Decimal::new(if negative { -i128::from(i64::MIN) } else { u64::MAX.into() }, 0)
            }
            _ if self.has_all_integers() => Decimal::MAX,
            Some(step) if step.is_whole() => Decimal::new(1 << 53, 0),
            Some(step) => Decimal::new(1, EXACT_DIGITS + step.exponent),
            None => Decimal::new(1, EXACT_DIGITS - 1),
        }
    }

    /// The least size on `side`, at or above `start`, that is a member.
    pub(super) fn first_from(&self, side: &Side, start: Decimal) -> Option<Decimal> {
        let start = start.max(side.low);
        if start > side.high {
            return None;
        }
        if self.is_dense() {
            return Some(start);
        }
        let grid = self.step.unwrap_or_else(|| Decimal::new(1, start.order().max(0) - EXACT_DIGITS));
        // Struck-out multiples never come in long runs, unless all are struck out.
        std::iter::successors(start.ceil_to(grid), |value| value.checked_add(grid))
            .take(64)
            .find(|&value| !self.is_struck_out(value))
            .filter(|&value| value <= side.high)
    }
}

fn first_multiple(low: Bound, step: Decimal) -> Option<Decimal> {
    let first = low.value.ceil_to(step)?;
    if low.open && first == low.value { first.checked_add(step).or(Some(first.next_double())) } else { Some(first) }
}
