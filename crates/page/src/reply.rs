//! Where a reply ends, and the message that it quotes begins.

use super::{Layout, loose};

impl Layout<'_> {
    /// The byte at which a quoted or forwarded message starts, if anything stands above it.
    pub fn quote_start(&self) -> Option<usize> {
        let packs = self.packs();
        // A mail's own header opens with `From:` too.
        let mut is_past_header = false;
        for (index, line) in self.grid().lines.iter().enumerate().skip(1) {
            let text = self.text[line.range.clone()].trim();
            is_past_header |= line.follows_blank;
            let is_sender = text.split_once(':').is_some_and(|(caption, rest)| {
                is_past_header && packs.has("mail.from", caption.trim_matches(['*', ' '])) && rest.contains('@')
            });
            // One line that opens with `>` may be a bound, as in `> 5 kg`.
            let is_marked = text.starts_with('>')
                && self.line(index + 1).is_some_and(|next| self.text[next.range.clone()].starts_with('>'));
            let is_attribution = text.ends_with(':') && packs.words("mail.wrote").occur_in(text);
            if is_sender || is_marked || is_attribution || packs.has("mail.quote_headers", &loose(text)) {
                return Some(line.range.start);
            }
        }
        None
    }
}
