//! Decodes the inside of a JSON string a byte at a time, since a token may end within a character or an escape.

/// The part of a character that has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Partial {
    #[default]
    None,
    Utf8 {
        bits: u16,
        left: u8,
        length: u8,
    },
    /// After a backslash. Here and below, `high` is a surrogate that waits for its pair, or zero.
    Backslash {
        high: u16,
    },
    Hex {
        high: u16,
        unit: u16,
        digits: u8,
    },
    Pair {
        high: u16,
    },
}

pub(super) enum Decoded {
    Char(u32),
    More(Partial),
    Quote,
    Invalid,
}

const NOTHING: (u32, u32) = (1, 0);

fn astral(high: u32, low: u32) -> u32 {
    0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)
}

/// Trims surrogates off a range that does not reach across all of them.
fn scalars(low: u32, high: u32) -> (u32, u32) {
    (low, if (0xD800..0xE000).contains(&high) { 0xD7FF } else { high })
}

impl Partial {
    #[inline]
    pub fn feed(self, byte: u8) -> Decoded {
        let lead =
            |mask: u8, length| Decoded::More(Self::Utf8 { bits: (byte & mask).into(), left: length - 1, length });
        match (self, byte) {
            (Self::None, b'"') => Decoded::Quote,
            (Self::None, b'\\') => Decoded::More(Self::Backslash { high: 0 }),
            (Self::None, 0x20..=0x7F) => Decoded::Char(byte.into()),
            (Self::None, 0xC2..=0xDF) => lead(0x1F, 2),
            (Self::None, 0xE0..=0xEF) => lead(0x0F, 3),
            (Self::None, 0xF0..=0xF4) => lead(0x07, 4),
            (Self::Utf8 { bits, left: 1, .. }, 0x80..=0xBF) => {
                Decoded::Char(u32::from(bits) << 6 | u32::from(byte & 63))
            }
            (Self::Utf8 { bits, left, length }, 0x80..=0xBF) => {
                Decoded::More(Self::Utf8 { bits: bits << 6 | u16::from(byte & 63), left: left - 1, length })
            }
            (Self::Backslash { high }, b'u') => Decoded::More(Self::Hex { high, unit: 0, digits: 0 }),
            (Self::Backslash { high: 0 }, b'"' | b'\\' | b'/') => Decoded::Char(byte.into()),
            (Self::Backslash { high: 0 }, b'b') => Decoded::Char(8),
            (Self::Backslash { high: 0 }, b't') => Decoded::Char(9),
            (Self::Backslash { high: 0 }, b'n') => Decoded::Char(10),
            (Self::Backslash { high: 0 }, b'f') => Decoded::Char(12),
            (Self::Backslash { high: 0 }, b'r') => Decoded::Char(13),
            (Self::Pair { high }, b'\\') => Decoded::More(Self::Backslash { high }),
            (Self::Hex { high, unit, digits }, _) => {
                let Some(digit) = char::from(byte).to_digit(16) else { return Decoded::Invalid };
                match (high, unit << 4 | digit as u16) {
                    (_, unit) if digits < 3 => Decoded::More(Self::Hex { high, unit, digits: digits + 1 }),
                    (0, high @ 0xD800..=0xDBFF) => Decoded::More(Self::Pair { high }),
                    (0, 0xDC00..=0xDFFF) => Decoded::Invalid,
                    (0, unit) => Decoded::Char(unit.into()),
                    (_, low @ 0xDC00..=0xDFFF) => Decoded::Char(astral(high.into(), low.into())),
                    _ => Decoded::Invalid,
                }
            }
            _ => Decoded::Invalid,
        }
    }

    /// The characters that this can still become, as inclusive ranges. Overlong forms and lone surrogates have none.
    pub fn candidates(self) -> [(u32, u32); 2] {
        match self {
            Self::None | Self::Backslash { high: 0 } | Self::Hex { high: 0, digits: 0, .. } => {
                [(0, char::MAX.into()), NOTHING]
            }
            Self::Utf8 { bits, left, length } => {
                let low = u32::from(bits) << (6 * left);
                let high = low | ((1 << (6 * left)) - 1);
                let least = [0x80, 0x800, 0x10000][usize::from(length) - 2];
                [scalars(low.max(least), high.min(char::MAX.into())), NOTHING]
            }
            Self::Backslash { high } | Self::Pair { high } => {
                [(astral(high.into(), 0xDC00), astral(high.into(), 0xDFFF)), NOTHING]
            }
            Self::Hex { high, unit, digits } => {
                let shift = 4 * (4 - digits);
                let first = u32::from(unit) << shift;
                let last = first | ((1 << shift) - 1);
                let (start, end) = if high == 0 { (0xD800, 0xDBFF) } else { (0xDC00, 0xDFFF) };
                let (from, to) = (first.max(start), last.min(end));
                match (high, from <= to) {
                    (0, true) => [scalars(first, last), (astral(from, 0xDC00), astral(to, 0xDFFF))],
                    (0, false) => [scalars(first, last), NOTHING],
                    (_, true) => [(astral(high.into(), from), astral(high.into(), to)), NOTHING],
                    (_, false) => [NOTHING; 2],
                }
            }
        }
    }
}
