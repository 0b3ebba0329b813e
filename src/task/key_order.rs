//! The order in which a guided draft is asked for its amounts.
//!
//! A small model gives the first amount that it meets to the first key that could take it. Asked for `subtotal` and
//! then `total` of a receipt that prints only a total, it shifts every amount up by one key.

use rightshape_page::loose;

/// Sorts `names` so that those which caption a number in `text` come first, in printed order.
pub(super) fn sort_as_printed(names: &mut [&str], text: &str) {
    let mut spellings: Vec<_> = names.iter().map(|name| (*name, loose(name))).collect();
    spellings.retain(|(_, spelling)| !spelling.is_empty());
    // `Subtotal` captions `subtotal`, not `total`.
    spellings.sort_by_key(|(_, spelling)| std::cmp::Reverse(spelling.len()));

    let mut printed = Vec::new();
    for caption in text.lines().flat_map(captions) {
        let named = spellings.iter().find(|(_, spelling)| caption.contains(spelling));
        if let Some((name, _)) = named.filter(|(name, _)| !printed.contains(name)) {
            printed.push(*name);
        }
    }
    names.sort_by_key(|name| printed.iter().position(|other| other == name).unwrap_or(usize::MAX));
}

/// The letters before each number of a line.
fn captions(line: &str) -> impl Iterator<Item = String> {
    let before_last_digit = line.rfind(char::is_numeric).map_or("", |end| &line[..end]);
    before_last_digit.split(char::is_numeric).map(loose).filter(|caption| !caption.is_empty())
}
