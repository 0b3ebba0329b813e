//! The draft's chat for a task that brings no demonstration of its own.
//!
//! A small model follows an example better than a rule. So it is shown two invented documents under a schema of their
//! own, which teach only the habits: copy the print, give null, and write one line.

use serde_json::Value;

use super::Task;
use super::key_order::sort_as_printed;
use super::prompt::{ListOrder, describe_fields, key_list};
use crate::model::{Message, Role};
use crate::shape::FieldKind;

const RULES: &str = "You copy values from documents into JSON.
- Copy each value exactly as it is printed, without its caption. Put numbers and dates in quotes, with their printed separators.
- Never calculate or guess. If the document does not print a value for a field, give null.
- A list holds only its own rows, not the sums and payments under them.
- Answer with JSON on one line, with no code fence.";

const EXAMPLE_FIELDS: &str = "Answer with one JSON object with these fields:
- order (text, optional): Order number
- subtotal (number, optional): Sum before tax, if printed
- tax (number, optional): Tax, if printed
- total (number): What the customer owes
- lines (list of objects): What was sold
  - name (text)
  - quantity (number, optional): How many, if printed
  - price (number, optional): Price of one, if printed
  - amount (number): Sum for the line";

const FULL_KEYS: [&str; 5] = ["order", "subtotal", "tax", "total", "lines"];
const FULL_DOCUMENT: &str = "Tarnwick Boats Ltd
Order No: K-2207
2 CANOE HIRE\t1.200\t2.400
1 RIVER MAP\t350
Goods\t2.750
VAT 10%\t275
Amount due\t3.025
Cash\t5.000
Change\t1.975";
const FULL_ANSWER: &str = concat!(
    r#"{"order": "K-2207", "subtotal": "2.750", "tax": "275", "total": "3.025", "lines": ["#,
    r#"{"name": "CANOE HIRE", "quantity": "2", "price": "1.200", "amount": "2.400"}, "#,
    r#"{"name": "RIVER MAP", "quantity": "1", "price": null, "amount": "350"}]}"#,
);

const SPARSE_KEYS: [&str; 5] = ["order", "total", "subtotal", "tax", "lines"];
const SPARSE_DOCUMENT: &str = "Ossel Cycles
Inner tub\t6.50
Repair\t18.00
Service charge\t3.00
TOTAL\t27.50
Card\t27.50";
const SPARSE_ANSWER: &str = concat!(
    r#"{"order": null, "total": "27.50", "subtotal": null, "tax": null, "lines": ["#,
    r#"{"name": "Inner tub", "quantity": null, "price": null, "amount": "6.50"}, "#,
    r#"{"name": "Repair", "quantity": null, "price": null, "amount": "18.00"}]}"#,
);

pub(super) const DOCUMENT_HEADING: &str = "Document:\n";
const READY: &str = "Send the document.";

impl Task {
    /// Whether the task copies from documents and has no demonstration to show how.
    pub(crate) fn is_guided(&self) -> bool {
        self.definition.demonstrations.is_empty()
            && self.conversation.is_none()
            && self.linter().leaves.iter().any(|field| self.is_copied(field))
    }

    pub(super) fn guided_messages(&self) -> Vec<Message> {
        let about = [self.schema()["description"].as_str(), self.definition.instructions.as_deref()];
        let about: String = about.into_iter().flatten().map(|text| format!("{}\n", text.trim())).collect();
        let fields = describe_fields(self.linter(), ListOrder::Last);
        vec![
            Message::new(Role::System, RULES),
            Message::new(Role::User, format!("{EXAMPLE_FIELDS}\n\n{}", question(FULL_DOCUMENT, &FULL_KEYS))),
            Message::new(Role::Assistant, FULL_ANSWER),
            Message::new(Role::User, question(SPARSE_DOCUMENT, &SPARSE_KEYS)),
            Message::new(Role::Assistant, SPARSE_ANSWER),
            Message::new(Role::User, format!("Now other documents, with other fields.\n{about}Answer with {fields}")),
            Message::new(Role::Assistant, READY),
        ]
    }

    pub(super) fn guided_question(&self, text: &str, notes: &str) -> Message {
        Message::new(Role::User, question(&format!("{}{notes}", text.trim()), &self.guided_keys(text)))
    }

    /// The copied numbers change places among themselves. Other keys stay, since a field may build on those before it.
    pub(super) fn guided_keys(&self, text: &str) -> Vec<&str> {
        let copied = self.copied_fields();
        let is_amount = |key: &str| copied.iter().any(|field| field.kind == FieldKind::Number && field.path.0 == [key]);
        let mut keys = self.asked_keys(ListOrder::Last);
        let mut amounts: Vec<_> = keys.iter().copied().filter(|key| is_amount(key)).collect();
        sort_as_printed(&mut amounts, text);
        for (key, amount) in keys.iter_mut().filter(|key| is_amount(key)).zip(amounts) {
            *key = amount;
        }
        keys
    }

    /// Moves the keys of a guided answer back to where the schema has them.
    pub(crate) fn restore_order(&self, answer: &mut Value) {
        if !self.is_guided() {
            return;
        }
        let Some(members) = answer.as_object_mut() else { return };
        let mut rest = std::mem::take(members);
        for property in self.outline()[self.outline().root].properties() {
            members.extend(rest.shift_remove_entry(&property.name));
        }
        members.extend(rest);
    }
}

fn question(text: &str, keys: &[&str]) -> String {
    format!("{DOCUMENT_HEADING}{text}\n\nAnswer in JSON only{}.", key_list(keys))
}
