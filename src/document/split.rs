//! Cuts a long text into parts that fit a model's context.

use std::ops::Range;

/// Byte ranges that cover `text` in order, each of at most `max_tokens` (or one character, if even that is more).
///
/// `page_starts` counts characters. A part ends at the strongest break that leaves it at least a third full: a page,
/// a paragraph, a line, a sentence, a word. The work for a part depends on its size alone, so time is linear.
pub(crate) fn split(
    text: &str,
    page_starts: &[usize],
    max_tokens: usize,
    count_tokens: &dyn Fn(&str) -> usize,
) -> Vec<Range<usize>> {
    let fits = |part: &str| count_tokens(part) <= max_tokens;
    let offsets = text.char_indices().enumerate();
    let pages: Vec<usize> =
        offsets.filter(|(index, _)| page_starts.binary_search(index).is_ok()).map(|(_, (offset, _))| offset).collect();
    let mut parts = Vec::new();
    let mut start = 0;
    loop {
        let rest = &text[start..];
        let mut room = longest_fit(rest, max_tokens.saturating_mul(4), &fits);
        if room == rest.len() {
            parts.push(start..text.len());
            return parts;
        }
        let length = loop {
            let page = pages[..pages.partition_point(|&page| page <= start + room)].last();
            let length = natural_end(&rest[..room], page.map(|page| page.saturating_sub(start)));
            // A shorter text can, rarely, have more tokens.
            room = rest.floor_char_boundary(length - 1);
            if room == 0 || fits(&rest[..length]) {
                break length;
            }
        };
        parts.push(start..start + length);
        start += length;
    }
}

/// The length of the longest prefix that fits, to within a percent or two, and at least one character.
fn longest_fit(text: &str, guess: usize, fits: &dyn Fn(&str) -> bool) -> usize {
    let mut good = text.ceil_char_boundary(1);
    let mut bad = text.ceil_char_boundary(guess.max(good));
    while fits(&text[..bad]) {
        if bad == text.len() {
            return bad;
        }
        (good, bad) = (bad, text.ceil_char_boundary(bad.saturating_mul(2)));
    }
    loop {
        let middle = text.floor_char_boundary(good.midpoint(bad));
        if middle <= good || bad - good <= good / 64 {
            return good;
        }
        if fits(&text[..middle]) { good = middle } else { bad = middle }
    }
}

fn natural_end(window: &str, page: Option<usize>) -> usize {
    const BREAKS: [&[&str]; 4] =
        [&["\n\n", "\n\r\n"], &["\n"], &[". ", "! ", "? ", "。", "！", "？"], &[" ", "\t", "\u{a0}", "，", "、"]];
    let last = |marks: &&[&str]| marks.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max();
    page.into_iter().chain(BREAKS.iter().filter_map(last)).find(|&end| end > window.len() / 3).unwrap_or(window.len())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn parts<'a>(text: &'a str, page_starts: &[usize], max_characters: usize) -> Vec<&'a str> {
        split(text, page_starts, max_characters, &|part| part.chars().count())
            .into_iter()
            .map(|part| &text[part])
            .collect()
    }

    #[test]
    fn the_strongest_break_wins() {
        assert_eq!(parts("ééé ééé\nb\n\nc d e f", &[0, 8], 14), ["ééé ééé\n", "b\n\nc d e f"]);
        assert_eq!(parts("one two\n\nthree\nfour five", &[], 18), ["one two\n\n", "three\nfour five"]);
        assert_eq!(parts("It is 1.5 m. So it is", &[], 18), ["It is 1.5 m. ", "So it is"]);
        assert_eq!(parts("abcdefg", &[], 3), ["abc", "def", "g"]);
        assert_eq!(parts("short", &[0], 5), ["short"]);
        assert_eq!(parts("", &[], 5), [""]);
    }

    #[test]
    fn parts_cover_any_text_and_fit() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let pieces = ["a", "word", " ", "\n", "\n\n", ". ", "é", "漢", "🙂"];
            let text: String = (0..random.usize(1..200)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let limit = random.usize(0..40);
            let found = parts(&text, &[0, random.usize(1..50), 90], limit);
            assert_eq!(found.concat(), text);
            assert!(found.iter().all(|part| (1..=limit.max(1)).contains(&part.chars().count())), "{found:?}");
        }
    }

    #[test]
    fn ten_times_the_text_takes_ten_times_the_counting() {
        let counted = |pages: usize| {
            let bytes = Cell::new(0);
            split(&"A line of an invoice, 12.50\n".repeat(100 * pages), &[], 500, &|part| {
                bytes.set(bytes.get() + part.len());
                part.len() / 3
            });
            bytes.get()
        };
        assert!(counted(500) < 11 * counted(50));
    }
}
