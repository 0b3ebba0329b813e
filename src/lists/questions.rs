//! The questions that only a language model can answer of a table. Each shows a title, headings and a few cells, and
//! allows only answers that the table offers.

use rightshape_page::grids::{Role, Row, Side};
use serde_json::{Map, Value, json};

use super::Wanted;
use super::choice::Choice;
use super::naming::Named;
use super::table::{Part, Source, Table};
use crate::model::{Completion, TokenScore};

/// A reply counts as sure from this probability up: more likely than all others together, with a margin.
const SURE: f64 = 0.6;
const SAMPLE_ROWS: usize = 2;
const LONGEST_CELL: usize = 32;
const LONGEST_TITLE: usize = 160;
const LONGEST_DESCRIPTION: usize = 200;
const NONE: &str = "none";

pub(crate) struct Question {
    /// Equal for all tables whose answer must be the same. It has the headings, and no cell.
    pub key: String,
    pub text: String,
    pub schema: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub value: Value,
    /// `None` if the model gives no probabilities.
    pub probability: Option<f64>,
}

/// Gives `None` if there is no model, or it gave no answer.
pub(crate) type Answers<'a> = &'a mut dyn FnMut(Question) -> Option<Reply>;

impl Reply {
    pub fn of(completion: &Completion) -> Option<Self> {
        let value: Value = serde_json::from_str(&completion.text).ok()?;
        // Only the choices count, and not how the JSON around them is spaced.
        let (mut choices, mut from) = (Vec::new(), 0);
        for choice in value.as_object()?.values().map(Value::to_string) {
            let colon = from + completion.text[from..].find("\":").unwrap_or(0);
            let Some(start) = completion.text[colon + 1..].find(&choice).map(|offset| colon + 1 + offset) else {
                continue;
            };
            choices.push(start + 1..start + choice.len());
            from = start + choice.len();
        }
        let is_in_choice =
            |token: &&TokenScore| choices.iter().any(|own| own.start < token.bytes.end && token.bytes.start < own.end);
        // A token's share among those that the mask allowed.
        let share = |token: &TokenScore| {
            let own = f64::from(token.log_probability).exp();
            let others: f64 = token.alternatives.iter().map(|(_, other)| f64::from(*other).exp()).sum();
            own / (own + others).max(f64::MIN_POSITIVE)
        };
        let probability = completion.scores.iter().filter(is_in_choice).map(share).reduce(|a, b| a * b);
        Some(Self { value, probability })
    }

    /// Each of several choices in one reply gets an equal share of its doubt.
    fn is_sure(&self, choices: usize) -> bool {
        self.probability.is_none_or(|probability| probability >= SURE.powi(choices as i32))
    }
}

fn cut(text: &str, most: usize) -> &str {
    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
}

/// A question with one answer among `choices`. It is an object, since some servers take no other schema.
fn one_of(key: String, text: String, choices: &[String], answers: Answers<'_>) -> Option<(String, bool)> {
    let text = format!("{text}\nAnswer as JSON: {{\"answer\": one of {}}}", json!(choices));
    let reply = answers(Question { key, text, schema: object([("answer".to_owned(), json!(choices))]) })?;
    Some((reply.value["answer"].as_str()?.to_owned(), reply.is_sure(1)))
}

fn object(choices: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties: Map<_, _> =
        choices.into_iter().map(|(name, own)| (name, json!({"type": "string", "enum": own}))).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

impl Wanted<'_> {
    fn introduction(&self) -> String {
        match cut(&self.list.description, LONGEST_DESCRIPTION) {
            "" => format!("`{}`", self.name()),
            about => format!("`{}` ({about})", self.name()),
        }
    }

    fn title(&self, part: &Part) -> String {
        cut(&self.layout.joined(&part.title), LONGEST_TITLE).to_owned()
    }

    fn member_name(&self, member: usize) -> String {
        let path = &self.list.members[member].field.path.0;
        path[self.list.path.0.len().min(path.len().saturating_sub(1))..].join(".")
    }

    fn samples(&self, table: &Table<'_>, source: Source) -> String {
        let text = |row: &Row| match source {
            Source::Column(index) if row.role == Role::Data => self.layout.cell_text(&row.cells[index]),
            Source::Group if row.role == Role::GroupHeading => self.layout.joined(&[row.place()]),
            Source::Sides { out, into } if row.role == Role::Data => {
                self.layout.cell_text(&row.cells[out]) + &self.layout.cell_text(&row.cells[into])
            }
            _ => String::new(),
        };
        let cells = table.grid.rows.iter().map(text).filter(|text| !text.is_empty()).take(SAMPLE_ROWS);
        cells.map(|text| cut(&text, LONGEST_CELL).to_owned()).collect::<Vec<_>>().join("; ")
    }

    /// The index of the table that the model picks, and whether it is sure.
    pub fn ask_which_table(&self, choices: &[Choice<'_>], answers: Answers<'_>) -> Option<(Option<usize>, bool)> {
        const MAX_COLUMNS: usize = 8;
        let mut letters: Vec<_> = ('A'..).take(choices.len()).map(String::from).collect();
        let (mut key, mut shown) = (String::new(), String::new());
        for (letter, choice) in letters.iter().zip(choices) {
            let table = choice.table;
            let columns = (0..table.grid.columns.len().min(MAX_COLUMNS)).map(Source::Column);
            let headings: Vec<_> = columns.clone().map(|source| table.heading(source).join(" ")).collect();
            let first = table.grid.data_rows().next().map_or(&[][..], |row| &row.cells[..headings.len()]);
            let first: Vec<_> =
                first.iter().map(|cell| cut(&self.layout.cell_text(cell), LONGEST_CELL).to_owned()).collect();
            let head = format!(
                "Table {letter}: {}\n{}\n",
                choice.parts().next().map(|part| self.title(part)).unwrap_or_default(),
                headings.join(" | ")
            );
            shown += &format!("{head}{}\n\n", first.join(" | "));
            key += &head;
        }
        let members: Vec<_> = (0..self.list.members.len()).map(|member| self.member_name(member)).collect();
        let question = format!("Which table lists {}, with {}?", self.introduction(), members.join(", "));
        letters.push(NONE.into());
        let (letter, is_sure) = one_of(key + &question, shown + &question, &letters, answers)?;
        Some((letters[..choices.len()].iter().position(|own| *own == letter), is_sure))
    }

    /// Settles the members that no heading plainly names. Returns whether the model is sure of them.
    pub fn ask_which_columns(&self, choice: &mut Choice<'_>, answers: Answers<'_>) -> Option<bool> {
        let table = choice.table;
        let open = (0..choice.named.len()).filter(|&member| !choice.named[member].is_plain);
        let open: Vec<_> = open.map(|member| (member, self.options(member, table, &choice.named))).collect();
        if open.iter().any(|(_, options)| options.is_empty()) {
            return None;
        }
        let offered =
            table.sources(self.layout).into_iter().filter(|source| open.iter().any(|(_, own)| own.contains(source)));
        let columns: String = offered
            .map(|source| format!("- {}: {}\n", json!(table.label(source)), self.samples(table, source)))
            .collect();
        let field = |(member, _): &(usize, Vec<Source>)| match &self.shape_of(&self.list.members[*member]).description {
            Some(about) => format!("- {}: {}\n", self.member_name(*member), cut(about, LONGEST_DESCRIPTION)),
            None => format!("- {}\n", self.member_name(*member)),
        };
        let fields: String = open.iter().map(field).collect();
        let title = choice.parts().next().map(|part| self.title(part)).unwrap_or_default();
        let text = format!(
            "Table: {title}\nIts columns, with their first cells:\n{columns}\nFields:\n{fields}\n\
             Which column holds each field? Answer as JSON, with the column's name, or \"{NONE}\" if it is not in the table."
        );
        let labels = |(member, options): &(usize, Vec<Source>)| {
            let labels = options.iter().map(|source| table.label(*source)).chain([NONE.to_owned()]);
            (self.member_name(*member), labels.collect())
        };
        let schema = object(open.iter().map(labels));
        // Without headings, only the cells tell one table from another.
        let has_headings = open.iter().flat_map(|(_, own)| own).all(|source| !table.heading(*source).is_empty());
        let key = if has_headings { format!("{}{fields}{schema}", self.list.path) } else { text.clone() };
        let reply = answers(Question { key, text, schema })?;

        let (mut is_sure, mut is_confirmed) = (true, true);
        for (member, options) in &open {
            let label = reply.value[self.member_name(*member)].as_str()?;
            let source = options.iter().copied().find(|source| table.label(*source) == label);
            let guess = choice.named[*member];
            let is_twice =
                source.is_some() && choice.named.iter().any(|other| other.is_plain && other.source == source);
            let is_lacking = source.is_none() && !self.may_be_null(&self.list.members[*member]);
            // A heading that shares words with the member's name speaks against any other.
            is_sure &= !is_twice && !is_lacking && (source == guess.source || guess.rank == 0.0);
            is_confirmed &= source.is_some() && source == guess.source && guess.rank > 0.0;
            let source = if is_lacking || is_twice { guess.source } else { source };
            choice.named[*member] = Named { source, is_plain: true, ..guess };
        }
        Some(is_sure && (is_confirmed || reply.is_sure(open.len())))
    }

    pub fn ask_yes_or_no(&self, shown: &str, question: &str, answers: Answers<'_>) -> Option<bool> {
        let text = format!("A list is wanted: {}.\n{shown}\n{question}", self.introduction());
        let (answer, is_sure) = one_of(text.clone(), text, &["yes".into(), "no".into()], answers)?;
        is_sure.then_some(answer == "yes")
    }

    /// Whether the list takes the rows of a table with this title.
    pub fn ask_about_part(&self, part: &Part, answers: Answers<'_>) -> Option<bool> {
        let shown = format!("A table has the title {}.", json!(self.title(part)));
        self.ask_yes_or_no(&shown, "Do that table's rows belong in the list?", answers)
    }

    /// Whether rows of a statement, whose amounts have no sign, are money in or money out.
    pub fn ask_which_side(&self, rows: &[&Row], answers: Answers<'_>) -> Option<Side> {
        const SHOWN_ROWS: usize = 3;
        let line = |row: &&Row| {
            let cells = row.cells.iter().filter_map(|cell| cell.pieces.first());
            cut(&self.layout.joined(&cells.cloned().collect::<Vec<_>>()), 3 * LONGEST_CELL).to_owned()
        };
        let lines: Vec<_> = rows.iter().take(SHOWN_ROWS).map(line).collect();
        let text = format!(
            "Entries on a statement of account:\n{}\n\nDid the account's holder receive this money (a deposit, income, \
             interest), or spend it (a purchase, a fee)?",
            lines.join("\n")
        );
        let (answer, is_sure) = one_of(text.clone(), text, &["received".into(), "spent".into()], answers)?;
        is_sure.then_some(if answer == "spent" { Side::Out } else { Side::In })
    }
}
