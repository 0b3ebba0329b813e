//! Repeats.

use super::{clerk, endings, invoice, invoices, mailbox, record};
use crate::cascade::command::Desk;

const EXTRACT: &str = "extract --task invoice --model small inbox --out run.jsonl";

#[test]
fn a_repeat_fails_names_the_first_in_the_order_of_the_inputs_and_never_goes_up() {
    let (small, big) = (clerk(), clerk());
    let desk = Desk::new(&[("small", &small), ("big", &big)]);
    for (name, number, remark) in [
        ("a", "R-7", "slow"),
        ("b", "R-7", "slow"),
        ("c", "r 7", "reminder"),
        ("d", "R-7", "smudged"),
        ("e", "R-8", ""),
    ] {
        desk.write(&format!("inbox/{name}"), &invoice(number, remark));
    }
    let refusing = format!("{EXTRACT} --duplicates --escalate-to big");
    assert_eq!(desk.run(&refusing).status, 1);
    let expected = ["inbox/a ok", "inbox/b duplicate", "inbox/c duplicate", "inbox/d duplicate", "inbox/e ok"];
    assert_eq!(endings(&desk), expected);
    assert_eq!(record(&desk, "inbox/b").violations[0].message, "it is a copy of `inbox/a`");
    assert_eq!(
        record(&desk, "inbox/c").violations[0].message,
        "it has the same vendor and invoice_number as `inbox/a`"
    );

    let before = desk.read("run.jsonl");
    desk.run(&refusing);
    desk.run(EXTRACT);
    assert_eq!((desk.read("run.jsonl"), small.requests().len(), big.requests().len()), (before, 4, 0));

    // A better scan may follow one that was turned down.
    desk.run("resolve run.jsonl inbox/a --reject illegible");
    desk.run(&refusing);
    assert_eq!(endings(&desk)[..4], ["inbox/a rejected", "inbox/b duplicate", "inbox/c ok", "inbox/d duplicate"]);
}

#[test]
fn repeats_pass_only_with_the_flag_and_are_found_in_an_earlier_run() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    for (name, remark) in [("a", "slow"), ("b", "slow"), ("c", "reminder")] {
        desk.write(&format!("inbox/{name}"), &invoice("R-7", remark));
    }
    assert_eq!(desk.run(&format!("{EXTRACT} --allow-duplicates")).status, 0);
    desk.run(EXTRACT);
    assert_eq!(endings(&desk), ["inbox/a ok", "inbox/b duplicate", "inbox/c duplicate"]);
    assert_eq!(desk.run(&format!("{EXTRACT} --allow-duplicates")).status, 0);
    assert_eq!(small.requests().len(), 3);
}

#[test]
fn a_correction_that_makes_a_repeat_is_pointed_out() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    desk.write("inbox/a", &invoice("R-7", ""));
    desk.write("inbox/b", &invoice("R-1", ""));
    desk.run(EXTRACT);
    desk.write("answer.json", &record(&desk, "inbox/a").value.to_string());
    assert!(desk.run("resolve run.jsonl inbox/b answer.json").err.contains("as `inbox/a`"));
    assert!(record(&desk, "inbox/b").review.unwrap().overruled.iter().any(|own| own.rule == "duplicate"));
}

#[test]
fn an_invoice_that_comes_as_a_file_and_in_its_mail_is_payable_once() {
    let desk = Desk::new(&[]);
    let text = include_str!("../../../grammars/payable/sample.txt");
    desk.write("inbox/a.txt", text);
    let part = "Content-Type: text/plain; charset=utf-8\nContent-Disposition: attachment; filename=a.txt";
    let body = format!("--cut\nContent-Type: text/plain\n\nPlease see the file.\n--cut\n{part}\n\n{text}\n--cut--\n");
    desk.write(
        "inbox/b.eml",
        &format!("From: a@example.org\nSubject: Ours\nContent-Type: multipart/mixed; boundary=cut\n\n{body}"),
    );
    let line = "extract --task payable --model none inbox";
    let rules = |flags: &str| {
        let records = desk.run(&format!("{line}{flags}")).records();
        records.iter().map(|record| record.violations.iter().map(|own| &*own.rule).collect()).collect::<Vec<String>>()
    };
    assert_eq!(
        (rules(""), rules(" --allow-duplicates")),
        (vec!["".into(), "duplicate".into()], vec![String::new(); 2])
    );
}

#[test]
fn an_undo_does_not_accept_an_invoice_twice() {
    let small = clerk();
    let desk = Desk::new(&[("small", &small)]);
    desk.write("inbox/a", &invoice("R-7", "faint"));
    desk.run(EXTRACT);
    desk.run("resolve run.jsonl inbox/a --reject illegible");
    desk.write("inbox/rescan.mbox", &mailbox(&[invoice("R-7", "")]));
    desk.run(EXTRACT);
    assert_eq!(invoices(&desk), ["R-7 ok", "R-7 rejected"]);
    assert!(desk.run("resolve run.jsonl inbox/a --undo").err.contains("as `inbox/rescan.mbox"));
    assert_eq!(invoices(&desk), ["R-7 duplicate", "R-7 ok"]);
    desk.run(EXTRACT);
    assert_eq!(invoices(&desk), ["R-7 duplicate", "R-7 ok"]);

    // A person may still say that they are two, and then both stay.
    desk.run("resolve run.jsonl inbox/a --set /total=5");
    assert_eq!((desk.run(EXTRACT).status, invoices(&desk)), (0, vec!["R-7 ok".to_owned(); 2]));
}
