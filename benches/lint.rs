//! Repair plus the content check, on answers and documents of growing size: `cargo bench --bench lint`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rightshape::{Document, Task, triage};

fn main() {
    let receipt = Document::new("receipt", include_str!("../grammars/receipt/sample.txt"));
    let answer =
        format!("Here it is:\n```json\n{}\n```", include_str!("../grammars/receipt/sample.json").replace('}', ",}"));
    report("receipt", "receipt", &receipt, &answer, true);
    for rows in [10, 100, 1000, 4000] {
        let (document, answer) = invoice(rows);
        report(&format!("invoice, {rows} rows"), "invoice", &document, &answer, true);
        let swapped = answer.replace("amount: '$", "amount: '$1");
        report(&format!("{rows} wrong amounts"), "invoice", &document, &swapped, false);
        report(&format!("{rows} wrong names"), "invoice", &document, &answer.replace("size", "no"), false);
    }
}

/// An invoice, and an answer to it with bare keys, single quotes and trailing commas.
fn invoice(rows: usize) -> (Document, String) {
    let (mut lines, mut items, mut total) = (String::new(), String::new(), 0);
    for row in 0..rows {
        let price = 10 + row;
        lines += &format!("Brass hinge, size {row}\t1\t${price}.00\n");
        items += &format!("{{description: 'Brass hinge, size {row}', amount: '${price}.00',}},\n");
        total += price;
    }
    let text = format!("Ossel Tools\nInvoice no: OT-7741\nInvoice date: 18 November 2026\n{lines}Total ${total}.00\n");
    let head = "vendor: 'Ossel Tools', invoice_number: 'OT-7741', date: '18 November 2026', currency: '$'";
    (Document::new("invoice", text), format!("```json\n{{{head}, total: '{total}.00', line_items: [{items}]}}\n```"))
}

fn report(name: &str, task: &str, document: &Document, answer: &str, is_right: bool) {
    let task = Task::load(task).expect("a ready task");
    let record = triage(&task, answer, Some(document));
    assert_eq!(record.is_accepted(), is_right, "{name}: {:?}", record.violations);
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < Duration::from_millis(500) {
        let start = Instant::now();
        black_box(triage(&task, black_box(answer), Some(document)));
        times.push(start.elapsed());
    }
    times.sort();
    let median = times[times.len() / 2].as_secs_f64() * 1e6;
    println!(
        "{name:24} {:7} bytes of answer, {:6} of document: median {median:8.1} µs",
        answer.len(),
        document.text.len()
    );
}
