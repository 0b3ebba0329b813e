//! The scores of several models, strategies and runs, side by side.

use std::collections::BTreeSet;
use std::fmt;

use rightshape_page::loose;
use serde::Serialize;

use super::accuracy::Accuracy;
use super::report::or_dash;
use super::score::{Case, Score};
use super::statistics::{Share, percent};
use super::table::{Table, dollars};
use super::tally::ENDINGS;
use crate::cascade::Record;
use crate::shape::FieldPath;
use crate::task::Task;

/// The runs of one model under one strategy. Each has a record for every case, in order.
pub(crate) struct Contender {
    pub name: String,
    pub runs: Vec<Vec<Record>>,
}

/// The cases whose label for `field` some example has too, and the others, each with a title.
pub(crate) fn split_by_novelty(task: &Task, cases: &[Case], field: &str) -> Result<[(String, Vec<usize>); 2], String> {
    let path = task.outline().locate(task.outline().root, &FieldPath::parse(field))?.path;
    let label = |case: &Case| {
        let values = path.select(case.labels.as_ref()?, "");
        values.first().map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), loose))
    };
    let examples = task.examples().map(|examples| examples.documents().to_vec()).unwrap_or_default();
    let known: BTreeSet<_> = Case::all(task, examples).iter().filter_map(label).collect();
    let labels = cases.iter().enumerate().filter_map(|(index, case)| Some((index, label(case)?)));
    let (seen, unseen): (Vec<_>, Vec<_>) = labels.partition(|(_, label)| known.contains(label));
    let group = |what, members: Vec<(usize, String)>| {
        (format!("{path} {what} in the examples"), members.into_iter().map(|(index, _)| index).collect())
    };
    Ok([group("seen", seen), group("not seen", unseen)])
}

/// The results on one set of documents.
#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    title: String,
    #[serde(rename = "results")]
    contestants: Vec<Contestant>,
    /// What the examples' likeliest values score with no model.
    span_model: Option<Accuracy>,
}

/// The scores of a [`Contender`].
#[derive(Debug, Serialize)]
struct Contestant {
    name: String,
    runs: Vec<Score>,
}

impl Contestant {
    /// The share of one run, or the mean and the range of several.
    fn share(&self, of: impl Fn(&Score) -> Share) -> String {
        match self.runs.as_slice() {
            [run] => of(run).to_string(),
            _ => self.figure(|run| of(run).rate(), percent),
        }
    }

    fn figure(&self, of: impl Fn(&Score) -> Option<f64>, print: impl Fn(f64) -> String) -> String {
        let mut values: Vec<_> = self.runs.iter().filter_map(of).collect();
        values.sort_by(f64::total_cmp);
        let mean = print(values.iter().sum::<f64>() / values.len() as f64);
        match values.as_slice() {
            [] => "-".into(),
            [_] => mean,
            [least, .., greatest] => format!("{mean} ({} to {})", print(*least), print(*greatest)),
        }
    }
}

impl Comparison {
    /// Scores the cases at the indices in `members`.
    pub fn new(title: String, task: &Task, cases: &[Case], entries: &[Contender], members: &[usize]) -> Self {
        let score = |run: &Vec<Record>| Score::new(task, members.iter().map(|&index| (&cases[index], &run[index])));
        let contestant =
            |entry: &Contender| Contestant { name: entry.name.clone(), runs: entry.runs.iter().map(score).collect() };
        let span_model = Accuracy::of_examples(task, members.iter().map(|&index| &cases[index]));
        Self { title, contestants: entries.iter().map(contestant).collect(), span_model }
    }

    fn table(&self, title: &str) -> Table {
        Table::new(title, [""].into_iter().chain(self.contestants.iter().map(|contestant| contestant.name.as_str())))
    }

    fn cells(&self, cell: impl Fn(&Contestant) -> String) -> Vec<String> {
        self.contestants.iter().map(cell).collect()
    }

    fn shares(&self, of: impl Fn(&Score) -> Share) -> Vec<String> {
        self.cells(|contestant| contestant.share(&of))
    }

    fn runs(&self) -> impl Iterator<Item = &Score> {
        self.contestants.iter().flat_map(|contestant| &contestant.runs)
    }

    fn content(&self) -> Table {
        let mut table = self.table("Content, after repair");
        table.rows[0].extend(self.span_model.as_ref().map(|_| "examples alone".into()));
        let mut row = |name: &str, of: &dyn Fn(&Accuracy) -> Share| {
            let alone = self.span_model.as_ref().map(|accuracy| of(accuracy).to_string());
            table.row(name, self.shares(|run| of(&run.content)).into_iter().chain(alone));
        };
        row("fields right", &|accuracy| accuracy.fields_right);
        row("documents right", &|accuracy| accuracy.documents_right);
        let first = self.runs().next().map(|run| &run.content).or(self.span_model.as_ref());
        if first.is_some_and(|accuracy| accuracy.rows_right.of > 0) {
            row("rows right (F1)", &|accuracy| accuracy.rows_right);
            row("cells right", &|accuracy| accuracy.cells_right);
        }
        for (pointer, _) in first.iter().flat_map(|accuracy| &accuracy.by_field) {
            row(pointer, &|accuracy| accuracy.of_field(pointer));
        }
        table
    }

    fn format(&self) -> Table {
        let mut table = self.table("Format");
        table.row("format compliance", self.shares(|run| run.format_compliance));
        table.row("fields right, parse-first", self.shares(|run| run.parse_first.fields_right));
        table.row("documents right, parse-first", self.shares(|run| run.parse_first.documents_right));
        table
    }

    fn acceptance(&self) -> Table {
        let mut table = self.table("Acceptance");
        table.row("accepted", self.shares(|run| run.tally.accepted));
        table.row("wrong among accepted", self.shares(|run| run.wrong_among_accepted));
        // Runs repeat the same documents, so pooling them would narrow the interval falsely.
        let widest = |contestant: &Contestant| {
            let intervals = contestant.runs.iter().filter(|run| run.wrong_among_accepted.of > 0);
            let both =
                intervals.map(|run| run.wrong_among_accepted_interval).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
            both.map_or("-".into(), |[low, high]| format!("{} to {}", percent(low), percent(high)))
        };
        table.row("  95% interval", self.cells(widest));
        if self.runs().any(|run| run.tally.accepted != run.tally.accepted_locally) {
            table.row("accepted locally", self.shares(|run| run.tally.accepted_locally));
            table.row("wrong among those", self.shares(|run| run.wrong_among_accepted_locally));
        }
        for ending in ENDINGS {
            table.row(ending, self.shares(|run| Share { count: run.tally.ended(ending), of: run.tally.documents() }));
        }
        table
    }

    fn rules(&self) -> Table {
        let mut table = self.table("Rules broken per 100 calls");
        for rule in self.runs().flat_map(|run| run.tally.rules.keys()).collect::<BTreeSet<_>>() {
            table.row(
                rule,
                self.cells(|of| of.figure(|run| run.tally.per_100_calls(rule), |rate| format!("{rate:.1}"))),
            );
        }
        table
    }

    fn effort(&self) -> Table {
        let mut table = self.table("Per document");
        let mut row = |name, total: fn(&Score) -> f64, print: fn(f64) -> String| {
            table.row(name, self.cells(|of| of.figure(|run| Some(run.tally.per_document(total(run))), print)));
        };
        row("input tokens", |run| run.tally.input_tokens as f64, |tokens| format!("{tokens:.0}"));
        row("output tokens", |run| run.tally.output_tokens as f64, |tokens| format!("{tokens:.0}"));
        row("seconds in calls", |run| run.tally.seconds, |seconds| format!("{seconds:.2}"));
        row("cost", |run| run.tally.cost_usd, dollars);
        table
    }

    fn curve(&self) -> Table {
        let mut table = self.table("Error against share accepted, most confident first");
        for tenths in 1..=10 {
            let point = |run: &Score| {
                run.curve.iter().find(|point| point.accepted.count * 10 >= tenths * point.accepted.of).copied()
            };
            if self.runs().any(|run| point(run).is_some()) {
                let wrong = self.shares(|run| point(run).map(|point| point.wrong).unwrap_or_default());
                table.row(format!("{tenths}0% accepted"), wrong);
            }
        }
        table
    }

    /// The content alone.
    pub fn in_short(&self) -> String {
        format!("== {} ==\n\n{}", self.title, self.content())
    }

    /// A line for each document of each run.
    pub fn by_document(&self) -> String {
        let header = ["id", "path", "wrong fields", "rules", "confidence", "tokens", "seconds"];
        let mut text = String::new();
        for contestant in &self.contestants {
            for (run, number) in contestant.runs.iter().zip(1..) {
                let mut table = Table { names: 4, ..Table::new(format!("{}, run {number}", contestant.name), header) };
                for document in &run.documents {
                    let cells = [
                        document.path.into(),
                        document.wrong_fields.as_ref().map_or("(no labels)".into(), |fields| fields.join(" ")),
                        document.rules.join(" "),
                        or_dash(document.confidence, percent),
                        document.tokens.to_string(),
                        format!("{:.2}", document.seconds),
                    ];
                    table.row(&document.id, cells);
                }
                text += &table.to_string();
            }
        }
        text
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "== {} ==\n", self.title)?;
        let tables = [self.content(), self.format(), self.acceptance(), self.rules(), self.effort(), self.curve()];
        let shown = if self.contestants.is_empty() { 1 } else { tables.len() };
        tables[..shown].iter().try_for_each(|table| table.fmt(formatter))
    }
}
