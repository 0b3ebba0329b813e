//! Where a reply ends and the message that it quotes begins, and so which of two lines is the newer.

use super::{Layout, loose, times};

/// The header of a quoted message has its time within this many lines.
const HEADER_LINES: usize = 4;
/// How the text of an e-mail starts, and how it names each attachment.
const OWN_HEADERS: [&str; 4] = ["From: ", "To: ", "Date: ", "Subject: "];
const ATTACHMENT: &str = "Attachment: ";

/// The messages of one text.
#[derive(Default)]
pub(crate) struct Thread {
    quote_start: Option<usize>,
    /// For each line, how many replies ago it was written. `None` for what programs add, such as headers.
    ages: Vec<Option<usize>>,
}

impl Layout<'_> {
    /// The byte at which a quoted or forwarded message starts, if anything stands above it.
    pub fn quote_start(&self) -> Option<usize> {
        self.thread().quote_start
    }

    /// Whether the byte at `one` is in a reply, and that at `other` in a message that the reply quotes.
    pub fn is_newer(&self, one: usize, other: usize) -> bool {
        let age = |at| *self.thread().ages.get(self.grid().line_at(at))?;
        age(one).zip(age(other)).is_some_and(|(one, other)| one < other)
    }

    fn thread(&self) -> &Thread {
        self.thread.get_or_init(|| self.find_thread())
    }

    fn find_thread(&self) -> Thread {
        let lines = &self.grid().lines;
        let header_lines = 1 + lines.iter().skip(1).take_while(|line| !line.follows_blank).count();
        let is_mail = OWN_HEADERS.iter().any(|name| self.unquoted(0).0.starts_with(name));
        let subject = (0..header_lines).find_map(|index| self.unquoted(index).0.strip_prefix("Subject: "));
        let (mut thread, mut is_attached, mut older, mut opening) = (Thread::default(), false, 0, None);
        for (index, line) in lines.iter().enumerate() {
            let (text, marks) = self.unquoted(index);
            is_attached |= line.follows_blank && text.starts_with(ATTACHMENT);
            // A mail's own header opens with `From:` too.
            let names_sender = index >= header_lines && self.names_sender(index, subject);
            let is_introduced = index > 0 && self.introduces_quote(text);
            // One line that opens with `>` may be a bound, as in `> 5 kg`.
            let is_marked = index > 0 && marks > 0 && (thread.quote_start.is_some() || self.unquoted(index + 1).1 > 0);
            if names_sender || is_introduced || is_marked {
                thread.quote_start.get_or_insert(line.range.start);
            }

            // Outside a mail, a form may have a sender and Markdown a quotation, and neither is older than the rest.
            let is_dated = || (1..=HEADER_LINES).any(|offset| is_dated_header(self.unquoted(index + offset).0));
            let opens = is_introduced || (names_sender && (is_mail || is_dated()));
            if opens {
                opening = Some(index);
                // Where the quote has no marks, all that follows is older.
                older += usize::from(self.unquoted(index + 1).1 <= marks);
            }
            let depth = if is_marked && (is_mail || opening.is_some()) { marks } else { 0 };
            let is_header = opens
                || (is_mail && index < header_lines)
                || (opening.is_some_and(|at| index <= at + HEADER_LINES) && is_dated_header(text));
            thread.ages.push((!is_header && !is_attached).then_some(older + depth));
        }
        thread
    }

    /// The text of a line after its marks of quotation, and how many those are.
    fn unquoted(&self, index: usize) -> (&str, usize) {
        let line = self.line(index).map_or("", |line| self.text[line.range.clone()].trim());
        let text = line.trim_start_matches(['>', ' ']);
        (text, line[..line.len() - text.len()].matches('>').count())
    }

    /// `On 4 May, Pell wrote:`, or `Original message`.
    fn introduces_quote(&self, text: &str) -> bool {
        let packs = self.packs();
        // In any language, such a line has the sender's address and the time.
        let is_attribution = text.ends_with(':')
            && (packs.words("mail.wrote").occur_in(text) || (text.contains('@') && times(text).next().is_some()));
        is_attribution || packs.has("mail.quote_headers", &loose(text))
    }

    /// Whether a line is the first of a quoted header, as `From: Pell <pell@example.com>` is.
    fn names_sender(&self, index: usize, subject: Option<&str>) -> bool {
        let Some((caption, sender)) = self.unquoted(index).0.split_once(':') else { return false };
        let is_known = self.packs().has("mail.from", caption.trim_matches(['*', ' ']));
        if is_known == sender.contains('@') {
            return is_known;
        }
        // In another language, or with a bare name, the time and the subject that the reply repeats must follow.
        let mut values = (2..=HEADER_LINES).filter_map(|offset| self.unquoted(index + offset).0.rsplit_once(": "));
        is_dated_header(self.unquoted(index + 1).0)
            && subject.is_some_and(|subject| values.any(|(_, value)| subject.ends_with(value)))
    }
}

fn is_dated_header(text: &str) -> bool {
    text.split_once(": ").is_some_and(|(caption, rest)| caption.split(' ').count() <= 2 && times(rest).next().is_some())
}
