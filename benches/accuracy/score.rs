//! Fields are the values outside lists. A row is right if all its cells are, in any order of rows.

use std::collections::BTreeMap;
use std::fmt;

use rightshape::Record;
use rightshape::cascade::Status;
use serde_json::Value;

/// The confidence from which a model is not asked about a field.
const SURE: f64 = 0.95;

#[derive(Default)]
pub struct Score {
    documents: usize,
    fields: usize,
    right_fields: usize,
    expected_rows: usize,
    given_rows: usize,
    right_rows: usize,
    accepted: usize,
    accepted_wrong: usize,
    refused_right: usize,
    /// The fields and cells of accepted documents.
    accepted_values: usize,
    wrong_values: usize,
    /// The fields that no violation names.
    unnamed: usize,
    unnamed_wrong: usize,
    pub true_answers_passed: usize,
    /// The accepted documents of which code is so sure that no model is asked, and the wrong ones among them.
    sure: usize,
    sure_wrong: usize,
    output_tokens: u64,
    paths: BTreeMap<String, usize>,
}

impl Score {
    /// Counts one answer, and returns its mistakes.
    pub fn add(&mut self, expected: &Value, answer: &Value, record: &Record) -> Vec<String> {
        let mut mistakes = Vec::new();
        for (name, label) in expected.as_object().into_iter().flatten() {
            let given = &answer[name];
            if let Value::Array(rows) = label {
                mistakes.extend(self.add_rows(rows, given.as_array().map_or(&[], Vec::as_slice)));
                continue;
            }
            self.fields += 1;
            if record.violations.iter().all(|violation| !violation.field.is_empty() && violation.field[1..] != *name) {
                self.unnamed += 1;
                self.unnamed_wrong += usize::from(!is_same(label, given));
            }
            if is_same(label, given) {
                self.right_fields += 1;
            } else {
                mistakes.push(format!("{name}: {given}, not {label}"));
            }
        }
        let is_accepted = record.status == Status::Accepted;
        if is_accepted {
            for (name, label) in expected.as_object().into_iter().flatten() {
                let (wrong, all) = count_values(label, &answer[name]);
                self.wrong_values += wrong;
                self.accepted_values += all;
            }
        }
        let is_sure = is_accepted
            && record.attempts.is_empty()
            && record.fields.values().all(|field| field.confidence.is_none_or(|own| own >= SURE));
        self.sure += usize::from(is_sure);
        self.sure_wrong += usize::from(is_sure && !mistakes.is_empty());
        self.documents += 1;
        self.accepted += usize::from(is_accepted);
        self.accepted_wrong += usize::from(is_accepted && !mistakes.is_empty());
        self.refused_right += usize::from(!is_accepted && mistakes.is_empty());
        self.output_tokens += record.attempts.iter().map(|attempt| attempt.output_tokens).sum::<u64>();
        *self.paths.entry(format!("{:?}", record.path)).or_default() += 1;
        mistakes
    }

    /// The figures of one line of the table.
    pub fn cells(&self) -> [String; 10] {
        let percent = |part: usize, whole: usize| format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64);
        let rows = (self.expected_rows > 0).then(|| percent(2 * self.right_rows, self.expected_rows + self.given_rows));
        let [documents, accepted, wrong, refused] =
            [self.documents, self.accepted, self.accepted_wrong, self.refused_right].map(|count| count.to_string());
        let values = format!("{} of {}", self.wrong_values, self.accepted_values);
        [
            documents,
            percent(self.right_fields, self.fields),
            rows.unwrap_or_default(),
            accepted,
            wrong,
            values,
            refused,
            percent(self.unnamed, self.fields),
            percent(self.unnamed_wrong, self.unnamed),
            percent(self.true_answers_passed, self.documents),
        ]
    }

    fn add_rows(&mut self, expected: &[Value], given: &[Value]) -> Vec<String> {
        self.expected_rows += expected.len();
        self.given_rows += given.len();
        let mut unmatched: Vec<_> = given.iter().collect();
        let mut mistakes = Vec::new();
        for row in expected {
            match unmatched.iter().position(|other| is_same(row, other)) {
                Some(index) => {
                    unmatched.remove(index);
                    self.right_rows += 1;
                }
                None => mistakes.push(format!("- {row}")),
            }
        }
        mistakes.extend(unmatched.iter().map(|row| format!("+ {row}")));
        mistakes
    }
}

/// The wrong values of a field or a list, and all of them. A row's cells are held against the most alike given row, and
/// every cell of a row too many is wrong.
fn count_values(label: &Value, given: &Value) -> (usize, usize) {
    let Value::Array(rows) = label else { return (usize::from(!is_same(label, given)), 1) };
    let size = |row: &Value| row.as_object().map_or(1, |cells| cells.len());
    let right_cells = |row: &Value, other: &Value| match row {
        Value::Object(cells) => cells.iter().filter(|(name, cell)| is_same(cell, &other[name])).count(),
        _ => usize::from(is_same(row, other)),
    };
    let mut unmatched: Vec<_> = given.as_array().into_iter().flatten().collect();
    let mut right = 0;
    for row in rows {
        if let Some(index) = (0..unmatched.len()).rev().max_by_key(|&index| right_cells(row, unmatched[index])) {
            right += right_cells(row, unmatched.remove(index));
        }
    }
    let all: usize = rows.iter().chain(unmatched).map(size).sum();
    (all - right, all)
}

/// Strings compare on letters and digits, and null is the same as a missing key.
pub fn is_same(label: &Value, given: &Value) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    match (label, given) {
        (Value::String(label), Value::String(given)) => letters(label) == letters(given),
        (Value::Number(label), Value::Number(given)) => label.as_f64() == given.as_f64(),
        (Value::Object(cells), Value::Object(_)) => cells.iter().all(|(name, cell)| is_same(cell, &given[name])),
        _ => label == given,
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        let (right, fields) = (self.right_fields, self.fields);
        write!(formatter, "{} documents; fields {:.1}% ({right} of {fields})", self.documents, percent(right, fields))?;
        if self.expected_rows > 0 {
            write!(formatter, "; rows {:.1}%", percent(2 * self.right_rows, self.expected_rows + self.given_rows))?;
        }
        write!(formatter, "; accepted {}, of which wrong {}", self.accepted, self.accepted_wrong)?;
        write!(formatter, ", in {} of {} values", self.wrong_values, self.accepted_values)?;
        write!(formatter, "; right but refused {}", self.refused_right)?;
        let unnamed = (percent(self.unnamed, fields), percent(self.unnamed_wrong, self.unnamed));
        write!(formatter, "; fields not in doubt {:.1}%, of which wrong {:.1}%", unnamed.0, unnamed.1)?;
        write!(formatter, "; true answers that pass {}", self.true_answers_passed)?;
        write!(formatter, "; sure without a model {}, of which wrong {}", self.sure, self.sure_wrong)?;
        write!(formatter, "; {} output tokens; {:?}", self.output_tokens, self.paths)
    }
}
