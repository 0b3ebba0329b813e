//! The report as one HTML page, with no script and nothing to fetch.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use serde_json::Value;

use super::report::{Report, Wording};
use super::statistics::percent;
use super::table::Table;
use super::tally::{ENDINGS, ending};
use crate::cascade::{Field, Record};

const STYLE: &str = include_str!("page.css");
/// As many as `page.css` defines.
const FIELD_COLOURS: usize = 6;

/// A record to show, with its document's text if that was given.
pub(crate) struct Exhibit {
    pub record: Record,
    pub text: Option<String>,
}

pub(crate) struct Page<'a> {
    pub report: &'a Report,
    pub title: &'a str,
    /// Failures first.
    pub exhibits: &'a [Exhibit],
}

/// Text that stays text in an element or a quoted attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(c)),
            c => write!(out, "{c}"),
        })
    }
}

impl Display for Page<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (report, title) = (self.report, Escaped(self.title));
        writeln!(
            out,
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>{title} · rightshape</title><style>{STYLE}</style><main><h1>{title}</h1><dl>"
        )?;
        for (name, value) in report.headlines() {
            writeln!(out, "<div><dt>{name}</dt><dd>{value}</dd></div>")?;
        }
        writeln!(out, "</dl>")?;

        let failed = self.exhibits.partition_point(|exhibit| !exhibit.record.is_accepted());
        let (failures, accepted) = self.exhibits.split_at(failed);
        exhibits(out, "Failed documents", failures, report.total.ended("failed"))?;

        let paths = report.days.iter().map(|day| {
            let share = |ending| (ending, day.tally.per_document(day.tally.ended(ending) as f64));
            ENDINGS.map(share).to_vec()
        });
        table(out, &report.paths(), paths.collect())?;
        table(out, &report.rules(), bars(report.rule_counts().iter().map(|&(_, count)| count as f64).collect()))?;
        table(out, &report.policies(), bars(report.pricing.policies().map(|(_, cost)| cost.unwrap_or(0.0)).into()))?;
        table(out, &report.rates(Wording::Plain), Vec::new())?;
        exhibits(out, "Accepted documents", accepted, report.total.accepted.count)?;
        writeln!(out, "</main></html>")
    }
}

fn exhibits(out: &mut Formatter<'_>, title: &str, shown: &[Exhibit], all: usize) -> fmt::Result {
    if !shown.is_empty() {
        let count = if shown.len() < all { format!(" (the first {} of {all})", shown.len()) } else { String::new() };
        writeln!(out, "<h2>{title}{count}</h2>")?;
    }
    shown.iter().enumerate().try_for_each(|(index, shown)| exhibit(out, shown, index < 3))
}

/// The segments of one bar: a class, and a share of the full width.
type Bar = Vec<(&'static str, f64)>;

fn bars(values: Vec<f64>) -> Vec<Bar> {
    let greatest = values.iter().copied().fold(0.0, f64::max);
    values.iter().filter(|_| greatest > 0.0).map(|value| vec![("plain", value / greatest)]).collect()
}

/// A table, with a bar beside each row that has one.
fn table(out: &mut Formatter<'_>, table: &Table, bars: Vec<Bar>) -> fmt::Result {
    let [header, body @ ..] = table.rows.as_slice() else { return Ok(()) };
    if body.is_empty() {
        return Ok(());
    }
    let class = |column| if column < table.names { "name" } else { "figure" };
    // On a phone, each row of a wide table becomes a block of captioned figures.
    let wide = if header.len() > 3 { " class=\"wide\"" } else { "" };
    write!(out, "<h2>{}</h2><div class=\"scroll\"><table{wide}><tr>", Escaped(&table.title))?;
    for (column, cell) in header.iter().enumerate() {
        let key =
            if ENDINGS.contains(&cell.as_str()) { format!("<i class=\"key {cell}\"></i>") } else { String::new() };
        write!(out, "<th class=\"{}\">{key}{}", class(column), Escaped(cell))?;
    }
    for (index, row) in body.iter().enumerate() {
        write!(out, "\n<tr>")?;
        for (column, cell) in row.iter().enumerate() {
            write!(
                out,
                "<td class=\"{}\" data-name=\"{}\">{}",
                class(column),
                Escaped(&header[column]),
                Escaped(cell)
            )?;
        }
        if let Some(bar) = bars.get(index) {
            write!(out, "<td class=\"chart\"><div aria-hidden=\"true\">")?;
            for (class, share) in bar.iter().filter(|(_, share)| *share > 0.0) {
                write!(out, "<i class=\"{class}\" style=\"width:{}\"></i>", percent(*share))?;
            }
            write!(out, "</div>")?;
        }
    }
    writeln!(out, "</table></div>")
}

fn exhibit(out: &mut Formatter<'_>, Exhibit { record, text }: &Exhibit, is_open: bool) -> fmt::Result {
    let (ending, open) = (ending(record), if is_open { " open" } else { "" });
    let confidence = |confidence: Option<f64>| confidence.map(percent).unwrap_or_default();
    write!(
        out,
        "<details{open}><summary><i class=\"key {ending}\"></i><b>{}</b> {ending} <small>{}</small></summary>\
         <div class=\"exhibit\"><div><table>\
         <tr><th class=\"name\">Field<th class=\"name\">Value<th class=\"figure\">Confidence",
        Escaped(&record.id),
        record.confidence.map(|own| format!("confidence {}", percent(own))).unwrap_or_default(),
    )?;
    let answer = record.answer().unwrap_or(&Value::Null);
    for (index, (pointer, field)) in fields_in_order(record).enumerate() {
        let value = match answer.pointer(pointer).unwrap_or(&Value::Null) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        write!(
            out,
            "<tr><td class=\"name\"><span class=\"field{}\">{}</span><td dir=\"auto\">{}<td class=\"figure\">{}",
            index % FIELD_COLOURS,
            Escaped(pointer),
            Escaped(&value),
            confidence(field.confidence),
        )?;
    }
    write!(out, "</table><ul>")?;
    for violation in &record.violations {
        let [rule, field, message] = [&violation.rule, &violation.field, &violation.message].map(|text| Escaped(text));
        write!(out, "<li><b>{rule}</b> {field} {message}")?;
    }
    write!(out, "</ul></div>")?;
    match text {
        Some(text) => marked(out, text, record)?,
        None => write!(out, "<p>No input has the text that this record was made from.</p>")?,
    }
    writeln!(out, "</div></details>")
}

/// Row 2 comes before row 10.
fn fields_in_order(record: &Record) -> impl Iterator<Item = (&String, &Field)> {
    let mut fields: Vec<_> = record.fields.iter().collect();
    fields.sort_by_cached_key(|&(pointer, _)| {
        pointer.split('/').map(|name| (name.parse::<usize>().ok(), name)).collect::<Vec<_>>()
    });
    fields.into_iter()
}

/// The text with each field's span marked. Where spans overlap, the mark names them all.
fn marked(out: &mut Formatter<'_>, text: &str, record: &Record) -> fmt::Result {
    let spans =
        fields_in_order(record).enumerate().filter_map(|(index, (pointer, field))| Some((index, pointer, field.span?)));
    let spans: Vec<_> = spans.collect();
    let edges: BTreeSet<usize> = spans.iter().flat_map(|(_, _, span)| *span).chain([usize::MAX]).collect();
    let (mut chars, mut start) = (text.chars(), 0);
    // The parser drops one line break after the tag.
    writeln!(out, "<pre>")?;
    for end in edges {
        let piece: String = chars.by_ref().take(end - start).collect();
        let over: Vec<_> = spans.iter().filter(|(_, _, [from, to])| (*from..*to).contains(&start)).collect();
        match over.last().filter(|_| !piece.is_empty()) {
            Some((index, ..)) => {
                let names = over.iter().map(|(_, pointer, _)| pointer.as_str()).collect::<Vec<_>>().join(", ");
                let colour = index % FIELD_COLOURS;
                write!(out, "<mark class=\"field{colour}\" title=\"{}\">{}</mark>", Escaped(&names), Escaped(&piece))?;
            }
            None => Escaped(&piece).fmt(out)?,
        }
        start = end;
    }
    write!(out, "</pre>")
}
