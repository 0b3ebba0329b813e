//! Counts, and sorted and filtered pages of documents.

use std::collections::BTreeMap;
use std::io;

use rusqlite::params_from_iter;
use rusqlite::types::Value as Cell;
use serde::Serialize;
use serde_json::Value;

use crate::shape::FieldPath;
use crate::store::{Db, State};

/// Which documents to list, and in what order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    /// Empty for all.
    pub states: Vec<State>,
    pub task: Option<String>,
    /// Stands in the id or in a value, in any case of the letters A to Z.
    pub search: Option<String>,
    /// The JSON Pointer of the one field that `search` looks at.
    pub search_in: Option<String>,
    pub order: Order,
    pub is_descending: bool,
    pub offset: u32,
    pub limit: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Order {
    /// Failures first, then the accepted from the least certain on, then those that were decided.
    #[default]
    Queue,
    Arrival,
    Id,
    /// By the value at this JSON Pointer. Documents with none come last.
    Field(String),
}

/// One line of a list.
#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    pub id: String,
    pub revision: i64,
    pub state: State,
    pub task: String,
    /// The first broken rule.
    pub rule: Option<String>,
    /// JSON Pointers. An empty one stands for the whole answer.
    pub in_doubt: Value,
    /// The value or the candidate.
    pub answer: Value,
}

impl Db<'_> {
    pub fn counts(self) -> io::Result<BTreeMap<State, i64>> {
        let sql = "SELECT state, sum(documents) AS sum FROM counts WHERE state < 5 GROUP BY state HAVING sum > 0";
        Ok(self.all(sql, (), |row| Ok((State::in_row(row, 0)?, row.get(1)?)))?.into_iter().collect())
    }

    /// How many documents `listing` has on all its pages.
    pub fn count(self, listing: &Listing) -> io::Result<i64> {
        let (condition, parameters) = listing.condition();
        let source = if listing.search.is_some() { "count(*) FROM documents" } else { "sum(documents) FROM counts" };
        self.number(&format!("SELECT {source} WHERE {condition}"), params_from_iter(parameters))
    }

    pub fn list(self, listing: &Listing) -> io::Result<Vec<Summary>> {
        let (mut condition, mut parameters) = listing.condition();
        let way = if listing.is_descending { "DESC" } else { "ASC" };
        let order = match &listing.order {
            Order::Queue => format!("state {way}, rank {way}, number {way}"),
            Order::Arrival => format!("number {way}"),
            Order::Id => format!("id {way}"),
            Order::Field(pointer) => {
                parameters.push(json_path(pointer).into());
                format!("answer ->> ? COLLATE NOCASE {way} NULLS LAST, number")
            }
        };
        // The index of states suits only the queue's order; a plus sign keeps SQLite from taking it.
        if !matches!(listing.order, Order::Queue) {
            condition.insert(0, '+');
        }
        let Listing { limit, offset, .. } = listing;
        parameters.extend([i64::from(*limit).into(), i64::from(*offset).into()]);
        // Only numbers are sorted, so that long answers do not fill the memory.
        let sql = format!("SELECT number FROM documents WHERE {condition} ORDER BY {order} LIMIT ? OFFSET ?");
        let numbers = self.all(&sql, params_from_iter(parameters), |row| row.get(0))?;
        numbers.into_iter().filter_map(|number| self.summary(number).transpose()).collect()
    }

    fn summary(self, number: i64) -> io::Result<Option<Summary>> {
        let sql = "SELECT id, revision, state, task, rule, in_doubt, answer FROM documents WHERE number = ?";
        let json = |text: Option<String>| text.and_then(|text| text.parse().ok()).unwrap_or_default();
        self.one(sql, [number], |row| {
            Ok(Summary {
                id: row.get(0)?,
                revision: row.get(1)?,
                state: State::in_row(row, 2)?,
                task: row.get(3)?,
                rule: row.get(4)?,
                in_doubt: json(row.get(5)?),
                answer: json(row.get(6)?),
            })
        })
    }
}

impl Listing {
    fn condition(&self) -> (String, Vec<Cell>) {
        let states: Vec<_> = self.states.iter().map(|&state| (state as i64).to_string()).collect();
        let mut condition = match &states[..] {
            [] => "state < 5".to_owned(),
            states => format!("state IN ({})", states.join(", ")),
        };
        let mut parameters = Vec::new();
        if let Some(task) = &self.task {
            condition += " AND task = ?";
            parameters.push(task.clone().into());
        }
        let Some(search) = &self.search else { return (condition, parameters) };
        let is_plain = Value::from(search.as_str()).to_string().len() == search.len() + 2;
        let search = Cell::from(search.to_ascii_lowercase());
        if let Some(pointer) = &self.search_in {
            condition += " AND instr(lower(answer ->> ?), ?)";
            parameters.extend([json_path(pointer).into(), search]);
        } else {
            // Few answers have to be taken apart, since most do not hold the word anywhere in their JSON.
            condition += " AND (instr(lower(id), ?) OR instr(lower(answer), ?) AND \
                          EXISTS (SELECT 1 FROM json_tree(answer) WHERE instr(lower(atom), ?)))";
            parameters.extend([search.clone(), if is_plain { search.clone() } else { String::new().into() }, search]);
        }
        (condition, parameters)
    }
}

/// `/vendor/name` as SQLite writes it: `$."vendor"."name"`.
fn json_path(pointer: &str) -> String {
    FieldPath::parse(pointer).0.into_iter().fold("$".into(), |path, name| format!("{path}.{}", Value::from(name)))
}
