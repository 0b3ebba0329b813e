//! The draft's chat for a task that brings no demonstration of its own.
//!
//! A small model follows an example better than a rule. So it is shown one invented document under a schema of its
//! own, which teaches only the habits: copy the print, give null, and write one line.

use super::Task;
use crate::model::{Message, Role};

const RULES: &str = "You copy values from documents into JSON.
- Copy each value exactly as it is printed, without its caption. Put numbers and dates in quotes, with their printed separators.
- Never calculate or guess. If the document does not print a value for a field, give null.
- A list holds only its own rows, not the sums and payments under them.
- Answer with compact JSON on one line, with no code fence.";

const EXAMPLE_QUESTION: &str = "A bill for boat hire.
Answer with one JSON object with these fields:
- firm (text): Who issued the bill
- booking (text): Booking number
- day (date): Day of the hire
- lines (list of objects): What was hired
  - what (text)
  - count (number, optional): How many, if printed
  - rate (number, optional): Price of one, if printed
  - sum (number): Sum for the line
- net (number, optional): Sum before levy, if printed
- deposit (number, optional): Deposit, if printed
- levy (number, optional): Harbour levy, if printed
- due (number): What the customer owes

Document:
Tarnwick Boats Ltd
Booking No: K-2207\t3 May 2031
2 Canoe\t1.200\t2.400
Dry bag\t350
1 River map\t150
Hire\t2.900
Levy 10%\t290
To pay\t3.190
Paid\t5.000
Back\t1.810

Answer in JSON only, with the keys firm, booking, day, lines, net, deposit, levy, due.";

const EXAMPLE_ANSWER: &str = concat!(
    r#"{"firm":"Tarnwick Boats Ltd","booking":"K-2207","day":"3 May 2031","lines":["#,
    r#"{"what":"Canoe","count":"2","rate":"1.200","sum":"2.400"},"#,
    r#"{"what":"Dry bag","count":null,"rate":null,"sum":"350"},"#,
    r#"{"what":"River map","count":"1","rate":null,"sum":"150"}],"#,
    r#""net":"2.900","deposit":null,"levy":"290","due":"3.190"}"#
);

const READY: &str = "Send the document.";

impl Task {
    /// A gate certifies the prompt that it was calibrated with, so an older gate keeps the plain one.
    pub(crate) fn may_be_guided(&self) -> bool {
        self.gate().is_none_or(|gate| gate.guided)
    }

    /// Whether the task copies from documents and has no demonstration to show how.
    pub(crate) fn is_guided(&self) -> bool {
        self.may_be_guided()
            && self.definition.demonstrations.is_empty()
            && self.conversation.is_none()
            && !self.copied_fields().is_empty()
    }

    pub(super) fn guided_messages(&self) -> Vec<Message> {
        let about = [self.schema()["description"].as_str(), self.definition.instructions.as_deref()];
        let about: String = about.into_iter().flatten().map(|text| format!("{}\n", text.trim())).collect();
        let brief = format!("Now other documents, with other fields.\n{about}Answer with {}", self.definition.fields);
        vec![
            Message::new(Role::System, RULES),
            Message::new(Role::User, EXAMPLE_QUESTION),
            Message::new(Role::Assistant, EXAMPLE_ANSWER),
            Message::new(Role::User, brief),
            Message::new(Role::Assistant, READY),
        ]
    }

    pub(super) fn guided_question(&self, text: &str, notes: &str) -> Message {
        Message::new(
            Role::User,
            format!("Document:\n{}{notes}\n\nAnswer in JSON only{}.", text.trim(), self.key_list()),
        )
    }
}
