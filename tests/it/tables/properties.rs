//! Tables that are drawn at random, printed in three formats, and read back by code alone.

use fastrand::Rng;
use rightshape::triage;

use super::drawn::Table;
use super::printed::{Style, as_pdf, as_text, as_workbook};
use super::{by_code, file, rows};

/// `TABLES=2000` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TABLES").map_or(60, |count| count.parse().unwrap())
}

fn assert_reads_back(name: &str, may_merge: fn(Style) -> bool, print: fn(&Table, Style) -> Vec<u8>) {
    let mut faults = Vec::new();
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let style = Style::draw(&mut random);
        let table = Table::draw(&mut random, may_merge(style));
        let bytes = print(&table, style);
        let (task, document) = (table.task(), file(name, &bytes));
        let record = by_code(&task, &document);
        let read = rows(record.candidate.as_ref().unwrap_or(&record.value));
        if !record.is_accepted() || read != table.expected {
            // It is kept, to be looked at with `rightshape text --tables`.
            std::fs::write(format!("{}/{seed}-{name}", env!("CARGO_TARGET_TMPDIR")), &bytes).unwrap();
            let wrong = table.expected.iter().zip(&read).find(|(expected, read)| expected != read);
            let counts = (table.expected.len(), read.len());
            faults.push(format!(
                "seed {seed}: {:?} {counts:?} {wrong:?} {:?}",
                record.status,
                record.violations.first()
            ));
            continue;
        }

        // Whichever row an answer lacks, the check says so.
        let mut answer = record.value.clone();
        answer["stock"].as_array_mut().unwrap().remove(random.usize(..table.expected.len()));
        if triage(&task, &answer.to_string(), Some(&document)).is_accepted() {
            faults.push(format!("seed {seed}: an answer that lacks a row is accepted"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_drawn_table_reads_back_from_text() {
    assert_reads_back("a.txt", |_| true, |table, style| as_text(table, style).into_bytes());
}

#[test]
fn a_drawn_table_reads_back_from_a_pdf() {
    assert_reads_back("a.pdf", |style| style.is_ruled, as_pdf);
}

#[test]
fn a_drawn_table_reads_back_from_a_workbook() {
    assert_reads_back("a.xlsx", |_| true, as_workbook);
}

#[test]
fn no_text_fails_the_grids() {
    let mut random = Rng::with_seed(5);
    let pieces: Vec<_> = "Total,Date,Name,Balance,Debit,Credit,Page 2,é,合計,ש,-,+,(,),<,%,€,S,Dr,^,1,2.50,1.000,12 500,03.04.,12/03,4 May,\
        2031,12/03/2031,79228162514264337593543950335,\t,\t,\n,\n,\n,\n\n,\r\n, , ,  ,     ,|,;,\",**,---,\u{a0},\u{c}"
        .split(',')
        .chain([","])
        .collect();
    let task = super::list_task("entries", "totals included", "date:date name? amount:signed balance:number?");
    for _ in 0..1500 {
        // Lines that repeat make tables.
        let line: String = (0..random.usize(..12)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let piece =
            |random: &mut Rng| if random.u8(..4) == 0 { line.as_str() } else { *random.choice(&pieces).unwrap() };
        let text: String = (0..random.usize(..60)).map(|_| piece(&mut random)).collect();
        let record = by_code(&task, &rightshape::Document::new("test", &text));
        assert!(record.violations.iter().all(|violation| violation.rule != "internal_error"), "{text:?}");
    }
}
