//! A number in the writing. A prefix is legal if it can still reach a member of its range.

use super::range::Side;
use super::{Decimal, Range};

/// From here on only an integer's trailing zeros may follow, so the digits fit their type.
const FULL: u128 = 10u128.pow(29);
/// Enough for the smallest double.
const MAX_DECIMALS: i16 = 350;
const MAX_EXPONENT: i32 = 330;
const MAX_EXPONENT_DIGITS: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Start,
    Minus,
    Integer,
    Point,
    Fraction,
    Exponent {
        negative: Option<bool>,
        size: u16,
        digits: u8,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Prefix {
    /// A `u128` in halves, which keeps threads small.
    digits: [u64; 2],
    scale: i16,
    negative: bool,
    phase: Phase,
}

impl Prefix {
    /// Every byte that a number can hold, those that finish one soonest first.
    pub const BYTES: &[u8] = b".0123456789-+eE";

    fn digits(self) -> u128 {
        u128::from(self.digits[0]) | u128::from(self.digits[1]) << 64
    }

    fn size(self) -> Decimal {
        Decimal::new(self.digits() as i128, self.scale.into())
    }

    /// The least size that no further decimals can reach.
    fn ceiling(self) -> Decimal {
        Decimal::new(self.digits() as i128 + 1, self.scale.into())
    }

    fn pushed(self, digit: u8, phase: Phase, scale: i16) -> Self {
        let digits = self.digits() * 10 + u128::from(digit);
        Self { digits: [digits as u64, (digits >> 64) as u64], scale, phase, ..self }
    }

    pub fn step(self, range: &Range, byte: u8) -> Option<Self> {
        let digit = byte.wrapping_sub(b'0');
        let full = self.digits() >= FULL;
        let next = match (self.phase, byte) {
            (Phase::Start, b'-') => Self { negative: true, phase: Phase::Minus, ..self },
            (Phase::Start | Phase::Minus, b'0'..=b'9') => self.pushed(digit, Phase::Integer, 0),
            (Phase::Integer, b'0') if full => Self { scale: self.scale + 1, ..self },
            (Phase::Integer, b'0'..=b'9') if !full && self.digits() != 0 => self.pushed(digit, Phase::Integer, 0),
            (Phase::Integer, b'.') if !full && !range.forbids_point() => Self { phase: Phase::Point, ..self },
            (Phase::Point | Phase::Fraction, b'1'..=b'9') if range.has_only_zero_at(i32::from(self.scale) - 1) => {
                return None;
            }
            (Phase::Point | Phase::Fraction, b'0'..=b'9') if !full && self.scale > -MAX_DECIMALS => {
                self.pushed(digit, Phase::Fraction, self.scale - 1)
            }
            (Phase::Integer | Phase::Fraction, b'e' | b'E') if range.is_dense() => {
                Self { phase: Phase::Exponent { negative: None, size: 0, digits: 0 }, ..self }
            }
            (Phase::Exponent { negative: None, .. }, b'+' | b'-') => {
                Self { phase: Phase::Exponent { negative: Some(byte == b'-'), size: 0, digits: 0 }, ..self }
            }
            (Phase::Exponent { negative, size, digits }, b'0'..=b'9') if digits < MAX_EXPONENT_DIGITS => {
                let negative = negative.or(Some(false));
                let size = size * 10 + u16::from(digit);
                Self { phase: Phase::Exponent { negative, size, digits: digits + 1 }, ..self }
            }
            _ => return None,
        };
        next.is_viable(range, range.side(next.negative)?).then_some(next)
    }

    fn is_viable(self, range: &Range, side: &Side) -> bool {
        match self.phase {
            Phase::Start | Phase::Minus => true,
            Phase::Integer if self.digits() != 0 => {
                let mut places = 0;
                while let Some(member) = range.first_from(side, self.size().shifted(places)) {
                    if member < self.ceiling().shifted(places) {
                        return true;
                    }
                    places += 1;
                }
                false
            }
            Phase::Integer | Phase::Point | Phase::Fraction => {
                range.first_from(side, self.size()).is_some_and(|member| member < self.ceiling())
            }
            Phase::Exponent { negative, size, digits } => {
                let (least, most) = self.exponents(side);
                let reaches = |negative: bool| {
                    let (least, most) = if negative { (-most, -least) } else { (least, most) };
                    (0..=MAX_EXPONENT_DIGITS - digits).any(|more| {
                        let span = 10i32.pow(more.into());
                        (i32::from(size) * span).max(least) <= ((i32::from(size) + 1) * span - 1).min(most)
                    })
                };
                negative.map_or_else(|| reaches(false) || reaches(true), reaches)
            }
        }
    }

    /// The least and the greatest exponent that put the mantissa on `side`.
    fn exponents(self, side: &Side) -> (i32, i32) {
        let size = self.size();
        if size == Decimal::ZERO {
            return if side.low == Decimal::ZERO { (-MAX_EXPONENT, MAX_EXPONENT) } else { (1, 0) };
        }
        if side.high == Decimal::ZERO {
            return (1, 0);
        }
        let (least, most) = (side.low.order() - size.order(), side.high.order() - size.order());
        let least = least + i32::from(size.shifted(least) < side.low);
        let least = if side.low == Decimal::ZERO { -MAX_EXPONENT } else { least };
        (least, most - i32::from(size.shifted(most) > side.high))
    }

    /// The number's value, if it may end here.
    pub fn value(self, range: &Range) -> Option<Decimal> {
        let side = range.side(self.negative)?;
        let size = match self.phase {
            Phase::Integer | Phase::Fraction => self.size(),
            Phase::Exponent { negative, size, digits: 1.. } => {
                self.size().shifted(if negative == Some(true) { -i32::from(size) } else { size.into() })
            }
            _ => return None,
        };
        (range.first_from(side, size) == Some(size)).then(|| if self.negative { size.negated() } else { size })
    }

    /// True only if every run of up to `length` digits may follow.
    pub fn takes_all_digits(self, range: &Range, length: u16) -> bool {
        let Some(side) = range.side(self.negative) else { return false };
        let room = self.digits() < 10u128.pow(20) && length <= 9 && self.scale > 9 - MAX_DECIMALS;
        room && match self.phase {
            Phase::Integer => {
                self.digits() != 0
                    && range.has_all_at(0)
                    && self.ceiling().shifted(length.into()) <= side.high
                    && (side.low <= self.size() || self.ceiling().shifted(side.low.order() + 9) <= side.high)
            }
            Phase::Point | Phase::Fraction => {
                range.has_all_at(i32::from(self.scale) - i32::from(length))
                    && side.low <= self.size()
                    && self.ceiling() <= side.high
            }
            _ => false,
        }
    }

    /// True only if no digit may follow.
    pub fn takes_no_digit(self, range: &Range) -> bool {
        self.phase == Phase::Integer
            && (self.digits() == 0 || range.side(self.negative).is_none_or(|side| self.size().shifted(1) > side.high))
    }

    /// A short way to end the number.
    pub fn closing(mut self, range: &Range) -> Vec<u8> {
        let mut bytes = Vec::new();
        while self.value(range).is_none() {
            let steps = || Self::BYTES.iter().filter_map(|&byte| Some((byte, self.step(range, byte)?)));
            let Some((byte, next)) = steps().find(|(_, next)| next.value(range).is_some()).or_else(|| steps().next())
            else {
                break;
            };
            bytes.push(byte);
            self = next;
        }
        bytes
    }
}
