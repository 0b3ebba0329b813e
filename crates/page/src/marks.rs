//! Tick boxes, with their labels.

use std::ops::Range;

use crate::{Layout, Line, trimmed};

const TICKED: [&str; 14] = ["[x]", "[X]", "[✓]", "[✔]", "[*]", "(x)", "(X)", "(•)", "☒", "☑", "✅", "⊠", "◉", "🗹"];
const EMPTY: [&str; 14] = ["[ ]", "[]", "[_]", "( )", "☐", "□", "⬜", "◻", "❏", "❐", "❑", "❒", "◯", "○"];
/// A longer line is prose.
const LONGEST_LINE: usize = 400;

/// One box of a form.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub is_ticked: bool,
    pub label: Range<usize>,
    /// What stands before the options on their line, such as the question that `yes` and `no` answer.
    pub question: Option<Range<usize>>,
}

impl Layout<'_> {
    /// The boxes of the document, in order.
    pub fn marks(&self) -> Vec<Mark> {
        let lines = self.grid().lines.iter().filter(|line| line.range.len() <= LONGEST_LINE);
        lines.flat_map(|line| self.marks_on(line)).collect()
    }

    fn marks_on(&self, line: &Line) -> Vec<Mark> {
        let content = &self.text[line.range.clone()];
        let mut boxes = Vec::new();
        for (signs, is_ticked) in [(&TICKED[..], true), (&EMPTY[..], false)] {
            let found = signs.iter().flat_map(|sign| content.match_indices(sign));
            boxes
                .extend(found.map(|(at, sign)| (line.range.start + at..line.range.start + at + sign.len(), is_ticked)));
        }
        boxes.sort_by_key(|(place, _)| place.start);
        let Some((last, _)) = boxes.last() else { return Vec::new() };

        // If the last box has no words after it in its cell, every label stands before its box.
        let after = &self.text[last.end..line.range.end];
        let own_cell = line.cell_at(last.start);
        let stands_alone = line.cells[own_cell] == *last;
        let rest = if stands_alone { after } else { self.text.get(last.end..line.cells[own_cell].end).unwrap_or("") };
        let label_follows = rest.contains(char::is_alphanumeric);

        let mut marks = Vec::new();
        let mut first_start = boxes[0].0.start;
        for (index, (place, is_ticked)) in boxes.iter().enumerate() {
            let label = if label_follows {
                let end = boxes.get(index + 1).map_or(line.range.end, |(next, _)| next.start);
                let label = trimmed(self.text, place.end..end);
                let label = trimmed(self.text, label.end - self.text[label.clone()].trim_start_matches('|').len()..end);
                label.start..label.end.min(line.cells[line.cell_at(label.start)].end).max(label.start)
            } else {
                let start = index.checked_sub(1).map_or(line.range.start, |before| boxes[before].0.end);
                let label = start..start + self.text[start..place.start].trim_end_matches([' ', '\t', '|', ':']).len();
                let cell = line.cells[line.cell_at(label.end.saturating_sub(1))].start;
                let lead = self.text[label.clone()].rfind([':', '?']).map_or(start, |at| start + at + 1);
                trimmed(self.text, lead.max(cell).min(label.end)..label.end)
            };
            first_start = first_start.min(label.start);
            marks.push(Mark { is_ticked: *is_ticked, label, question: None });
        }
        let question = trimmed(self.text, line.range.start..first_start);
        if self.text[question.clone()].contains(char::is_alphabetic) {
            marks.iter_mut().for_each(|mark| mark.question = Some(question.clone()));
        }
        marks.retain(|mark| !mark.label.is_empty());
        marks
    }
}

#[cfg(test)]
mod tests {
    use crate::Layout;
    use crate::print::Locale;

    #[test]
    fn a_label_stands_after_its_box_or_before_it() {
        for (text, ticked, question) in [
            ("Cover: [ ] Basic [x] Full plus [ ] None", "Full plus", Some("Cover:")),
            ("Smoker? yes ☐ no ☒", "no", Some("Smoker?")),
            ("Single ☐     monthly ☒", "monthly", None),
            ("| ☒ | Keep a copy |\n| ☐ | Shred |", "Keep a copy", None),
            ("   (X) By sea, 110 €      Dock 4", "By sea, 110 €", None),
        ] {
            let marks = Layout::new(text, Locale::default()).marks();
            let own: Vec<_> = marks.iter().filter(|mark| mark.is_ticked).collect();
            assert_eq!(own.iter().map(|mark| &text[mark.label.clone()]).collect::<Vec<_>>(), [ticked], "{text}");
            assert_eq!(own[0].question.clone().map(|range| &text[range]), question, "{text}");
        }
    }
}
