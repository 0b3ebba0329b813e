//! English numbers in words, up to 999: `six`, `twenty-four`, `one hundred and eighty`, `twenty-first`.

use std::ops::Range;

use super::is_letter;

const CARDINALS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth";
/// A number that goes on with one of these is larger or smaller than its first words say.
const SCALES: &str = "hundred thousand million billion half halves third thirds quarter quarters fourths fifths point";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpelledNumber {
    /// In bytes.
    pub range: Range<usize>,
    pub value: u32,
    pub is_ordinal: bool,
}

/// Every number in words, in order. A piece of a larger number, or of a fraction, is none.
pub fn find_spelled(text: &str) -> Vec<SpelledNumber> {
    let mut found = Vec::new();
    let mut position = 0;
    while let Some(offset) = text[position..].find(is_letter) {
        let start = position + offset;
        let words = number_words(text, start);
        let Some(last) = words.last() else {
            position = word_at(text, start).end;
            continue;
        };
        position = last.end;
        let words: Vec<_> = words.iter().map(|word| &text[word.clone()]).collect();
        found.extend(value_of(&words).map(|(value, is_ordinal)| SpelledNumber {
            range: start..position,
            value,
            is_ordinal,
        }));
    }
    found
}

fn word_at(text: &str, start: usize) -> Range<usize> {
    start..text[start..].find(|c| !is_letter(c)).map_or(text.len(), |length| start + length)
}

/// The run of number words from `start`. It passes over the `and` of `hundred and six` and of `two and a half`.
fn number_words(text: &str, start: usize) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut word = word_at(text, start);
    let mut links = 0;
    loop {
        let print = &text[word.clone()];
        let is_scale = index_in(SCALES, print).is_some();
        let follows_scale = words.last().is_some_and(|last| index_in(SCALES, &text[last.clone()]).is_some());
        let is_number = index_in(CARDINALS, print).or(index_in(ORDINALS, print)).is_some();
        let opens_half = text[word.end..].get(1..5).is_some_and(|next| next.eq_ignore_ascii_case("half"));
        if is_scale || (is_number && (links == 0 || follows_scale || opens_half)) {
            words.push(word.clone());
            links = 0;
        } else if !words.is_empty() && index_in("and a", print) == Some(links) {
            links += 1;
        } else {
            return words;
        }
        let rest = text[word.end..].trim_start_matches([' ', '\u{a0}', '\r', '\n', '-', '‐', '‑']);
        word = word_at(text, text.len() - rest.len());
    }
}

fn value_of(words: &[&str]) -> Option<(u32, bool)> {
    let one_word = |word| {
        let value = |index: u32| if index <= 20 { index } else { (index - 18) * 10 };
        let cardinal = index_in(CARDINALS, word).map(|index| (value(index), false));
        cardinal.or_else(|| Some((value(index_in(ORDINALS, word)?), true)))
    };
    match *words {
        [count, hundred, ref rest @ ..] if hundred.eq_ignore_ascii_case("hundred") && rest.len() <= 2 => {
            let (count @ 1..=9, false) = one_word(count)? else { return None };
            let (rest, is_ordinal) = if rest.is_empty() { (0, false) } else { value_of(rest)? };
            (rest < 100).then_some((count * 100 + rest, is_ordinal))
        }
        [word] => one_word(word),
        [tens, units] => match (one_word(tens)?, one_word(units)?) {
            ((tens @ 20.., false), (units @ 1..=9, is_ordinal)) => Some((tens + units, is_ordinal)),
            _ => None,
        },
        _ => None,
    }
}

fn index_in(words: &'static str, word: &str) -> Option<u32> {
    if !super::is_among(words, word) {
        return None;
    }
    words.split(' ').zip(0..).find_map(|(known, index)| known.eq_ignore_ascii_case(word).then_some(index))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<u32> {
        find_spelled(text).iter().map(|number| number.value).collect()
    }

    #[test]
    fn reads_whole_numbers_only() {
        assert_eq!(found("Six months, twenty-\nfour days, ONE HUNDRED AND EIGHTY, the thirty-first"), [6, 24, 180, 31]);
        assert_eq!(found("two and three"), [2, 3]);
        assert_eq!(found("someone, two thousand and six, two and a half, one-third, five million"), [0; 0]);
    }
}
