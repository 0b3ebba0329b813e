//! A decimal with a wide exponent. Schemas bound numbers by 1e308, which fixed-point types cannot hold.

use std::cmp::Ordering;

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// `digits * 10^exponent`. Equality and order go by value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal {
    pub digits: i128,
    pub exponent: i32,
}

impl Decimal {
    pub const ZERO: Self = Self::new(0, 0);
    pub const ONE: Self = Self::new(1, 0);
    /// The largest double: JSON parsers refuse anything above it.
    pub const MAX: Self = Self::new(17_976_931_348_623_157, 292);

    pub const fn new(digits: i128, exponent: i32) -> Self {
        Self { digits, exponent }
    }

    pub fn from_json(number: &serde_json::Number) -> Self {
        match number.as_i128() {
            Some(whole) => Self::new(whole, 0),
            None => Self::from_f64(number.as_f64().unwrap_or(f64::MAX)),
        }
    }

    /// The shortest decimal that reads back as `value`, which is what the schema's author wrote.
    fn from_f64(value: f64) -> Self {
        let text = format!("{:e}", value.clamp(f64::MIN, f64::MAX));
        let (mantissa, exponent) = text.split_once('e').expect("`{:e}` prints an exponent");
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let digits = mantissa.replace('.', "").parse().expect("a double has at most 17 digits");
        Self::new(digits, exponent.parse::<i32>().expect("`{:e}` prints a whole exponent") - decimals)
    }

    /// The next value that is still greater after both are rounded to doubles, as validators do.
    pub fn next_double(self) -> Self {
        let rounded: f64 = format!("{}e{}", self.digits, self.exponent).parse().expect("a valid float literal");
        Self::from_f64(rounded.next_up())
    }

    pub fn negated(self) -> Self {
        Self::new(-self.digits, self.exponent)
    }

    pub fn shifted(self, places: i32) -> Self {
        Self::new(self.digits, self.exponent + places)
    }

    /// The same value without trailing zeros in its digits.
    pub fn trimmed(mut self) -> Self {
        while self.digits != 0 && self.digits % 10 == 0 {
            self = Self::new(self.digits / 10, self.exponent + 1);
        }
        self
    }

    pub fn is_whole(self) -> bool {
        self.exponent >= 0 || self.digits == 0 || self.trimmed().exponent >= 0
    }

    /// The `n` with `10^(n-1) <= |self| < 10^n`; zero for zero.
    pub fn order(self) -> i32 {
        self.digits.unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1 + self.exponent)
    }

    /// The digits at a lower exponent, unless they overflow.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        if self.digits == 0 || exponent == self.exponent {
            return Some(self.digits);
        }
        let power = *POWERS.get((self.exponent - exponent) as usize)?;
        // Most factors are small, and their product needs no check.
        match (i64::try_from(self.digits), i64::try_from(power)) {
            (Ok(digits), Ok(power)) => Some(i128::from(digits) * i128::from(power)),
            _ => self.digits.checked_mul(power),
        }
    }

    fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        let exponent = self.exponent.min(other.exponent);
        Some((self.digits_at(exponent)?, other.digits_at(exponent)?, exponent))
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        let (a, b, exponent) = self.aligned(other)?;
        Some(Self::new(a.checked_add(b)?, exponent))
    }

    /// The least multiple of the positive `step` that is not below `self`, unless it overflows.
    pub fn ceil_to(self, step: Self) -> Option<Self> {
        if step.digits == 1 && self.exponent >= step.exponent {
            return Some(self);
        }
        if self.order() < step.order() {
            return Some(if self.digits > 0 { step } else { Self::ZERO });
        }
        let (value, unit, _) = self.aligned(step)?;
        let count = value.div_euclid(unit) + i128::from(value.rem_euclid(unit) != 0);
        Some(Self::new(count.checked_mul(step.digits)?, step.exponent))
    }

    pub fn is_multiple_of(self, step: Self) -> bool {
        self.digits == 0 || self.ceil_to(step) == Some(self)
    }

    /// The least common multiple of two positive values, unless it overflows.
    pub fn lcm(self, other: Self) -> Option<Self> {
        let (a, b, exponent) = self.aligned(other)?;
        let (mut divisor, mut rest) = (a, b);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Some(Self::new((a / divisor).checked_mul(b)?, exponent).trimmed())
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.digits_at(exponent), other.digits_at(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            // Whichever overflows is the larger in size, so its sign decides.
            (None, _) => self.digits.cmp(&0),
            (_, None) => 0.cmp(&other.digits),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}
