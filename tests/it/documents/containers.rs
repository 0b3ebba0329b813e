//! Each attachment and each member of an archive ends in a record, or is counted with its reason.

use fastrand::Rng;
use rightshape::Task;
use rightshape::document::{Reader, Reason};

use super::inbox::{outcomes, paper};
use super::mail::{BODY, attachment, mail};
use super::markup::archive;
use super::office::read_file;
use super::{assert_fails, by_code, limited, pick};
use crate::cascade::command::Desk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    /// It is another bill, so the mail holds several.
    Several,
    Unreadable,
    PassedOver(Reason),
}

fn companions() -> Vec<(&'static str, Vec<u8>, Fate)> {
    let rtf = format!("{{\\rtf1 {}}}", paper("Invoice", "A-2", 30).replace('\n', "\\par ").replace('\t', "\\tab "));
    let polish = "Rachunek nr 7/2031\nData: 14.03.2031\n\nPiła\t100,00\nPodatek\t23,00\nRazem\t123,00";
    let hours = "Hours worked\n14 March 2031\n\nSawing\t20.00\nFiling\t10.00\nTotal\t30.00";
    vec![
        ("b.rtf", rtf.into(), Fate::Several),
        ("b.txt", polish.into(), Fate::Several),
        ("b.txt", paper("Invoice", "A-1", 90).into(), Fate::Several),
        ("b.rar", b"Rar!\x1a\x07\0".into(), Fate::Unreadable),
        ("b.pages", b"PK\x03\x04".into(), Fate::Unreadable),
        ("winmail.dat", b"\x78\x9f\x3e\x22\0".into(), Fate::Unreadable),
        ("b.zip", archive(&[("c.ppt", "\0")]), Fate::Unreadable),
        ("copy.txt", paper("Invoice", "A-1", 20).into(), Fate::PassedOver(Reason::Copy)),
        ("note.txt", paper("Delivery note", "D-7", 5).into(), Fate::PassedOver(Reason::OtherKind)),
        ("hours.txt", hours.into(), Fate::PassedOver(Reason::Enclosure)),
        (
            "terms.txt",
            "Since 1 May 2030, a fee of 40.00 EUR is due for each reminder that we send.".into(),
            Fate::PassedOver(Reason::Enclosure),
        ),
        ("smime.p7s", b"0\x82\0".into(), Fate::PassedOver(Reason::NoDocument)),
        ("logo.gif", b"GIF89a\0".into(), Fate::PassedOver(Reason::NoDocument)),
    ]
}

#[test]
fn an_invoice_is_accepted_only_if_all_else_in_its_mail_is_accounted_for() {
    let (task, companions) = (Task::load("invoice").unwrap(), companions());
    for seed in 0..80 {
        let random = &mut Rng::with_seed(seed);
        let first = &companions[seed as usize % companions.len()];
        let others: Vec<_> =
            [first].into_iter().chain((0..random.u8(..3)).map(|_| &companions[random.usize(7..13)])).collect();
        let mut parts: Vec<_> = others.iter().map(|(name, bytes, _)| attachment(name, bytes)).collect();
        parts.push(attachment("a.txt", paper("Invoice", "A-1", 20).as_bytes()));
        random.shuffle(&mut parts);
        let parts: Vec<_> = [BODY].into_iter().chain(parts.iter().map(String::as_str)).collect();
        let outcome =
            Reader::new().read_bytes("a.eml", mail("mixed", &parts).as_bytes()).map(|own| by_code(&task, &own));
        match (first.2, outcome) {
            (Fate::Unreadable, Err(error)) => {
                assert!(error.message.starts_with(&format!("attachment {}", first.0)), "{error}")
            }
            (Fate::Several, Ok(record)) => assert_eq!(record.violations[0].rule, "several_documents", "{seed}"),
            (Fate::PassedOver(_), Ok(record)) => {
                let mut fates: Vec<_> = record.passed_over.iter().map(|part| Fate::PassedOver(part.reason)).collect();
                let mut expected: Vec<_> = others.iter().map(|(.., fate)| *fate).collect();
                fates.sort();
                expected.sort();
                assert_eq!((record.is_accepted(), fates), (true, expected), "{seed}: {:?}", record.violations);
            }
            (fate, outcome) => panic!("{seed}: {} should end as {fate:?}: {outcome:?}", first.0),
        }
    }
}

#[test]
fn the_closing_summary_counts_what_was_passed_over() {
    let desk = Desk::new(&[]);
    let invoice = attachment("a.txt", paper("Invoice", "A-1", 20).as_bytes());
    desk.write("in/a.eml", &mail("mixed", &[BODY, &invoice, &attachment("smime.p7s", b"0\x82\0")]));
    let ran = desk.run("extract --model none --task invoice in --out run.jsonl");
    assert!(ran.status == 0 && ran.err.contains("passed over: 1 as no document"), "{}", ran.err);
    desk.write("in/b.eml", &mail("mixed", &[BODY, &invoice, &attachment("b.rar", b"Rar!\0")]));
    assert_eq!(desk.run("extract --model none --task invoice in --out run.jsonl").status, 1);
}

#[test]
fn an_invoice_in_the_body_is_not_lost_beside_an_attached_one() {
    let body = |number, net| format!("Content-Type: text/plain\r\n\r\n{}", paper("Invoice", number, net));
    let with = |body: &str| mail("mixed", &[body, &attachment("a.txt", paper("Invoice", "A-1", 20).as_bytes())]);
    assert_eq!(outcomes(&with(&body("A-1", 20)), ""), ["a 30.0"]);
    assert_eq!(outcomes(&with(&body("A-2", 30)), ""), ["a several_documents"]);
    assert_eq!(outcomes(&with(&body("A-2", 30)), " --split"), ["a#1 40.0", "a#2 30.0"]);
}

#[test]
fn a_mail_that_is_cut_off_anywhere_fails() {
    let whole = mail("mixed", &[BODY, &attachment("a.txt", b"one"), &attachment("b.txt", b"two")]);
    for end in whole.find("--mixed").unwrap()..whole.len() - "--\r\n".len() {
        assert_fails(&Reader::new(), "a.eml", &whole[..end], "cut off");
    }
}

#[test]
fn each_member_of_an_archive_has_its_own_end() {
    for seed in 0..30 {
        let random = &mut Rng::with_seed(seed);
        let names: Vec<_> = (0..random.usize(2..6))
            .map(|index| format!("{}{index}.txt", pick(random, &["a", "../a", "/a", "b/a"])))
            .collect();
        let members: Vec<_> =
            names.iter().enumerate().map(|(index, name)| (name.as_str(), format!("text {index}"))).collect();
        let mut bytes = archive(&members);
        // No writer gives two members one name, or a wrong checksum, so the bytes are changed.
        for at in 0..bytes.len() - 6 {
            if bytes[at] == b'a' && bytes[at + 2..].starts_with(b".txt") {
                bytes[at + 1] = b'0';
            }
        }
        let entry = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
        bytes[entry + 16] ^= 1;
        let read = read_file(&Reader::new(), "a.zip", &bytes);
        let mut texts: Vec<_> = read.iter().flatten().map(|document| document.text.clone()).collect();
        texts.sort();
        assert_eq!(read.len(), names.len(), "{read:?}");
        assert_eq!(texts, members[1..].iter().map(|(_, text)| text.clone()).collect::<Vec<_>>());
    }
}

#[test]
fn rows_in_an_archive_are_documents_and_hidden_files_are_counted() {
    let rows = "id,text,file\nr1,one,\nr2,,b.txt\nr3,,c.txt\n";
    let bytes = archive(&[("d/a.csv", rows), ("d/b.txt", "two"), ("d/.e.txt", "x"), ("table.csv", "Item,Sum\nSaw,5")]);
    let read = read_file(&Reader::new(), "a.zip", bytes);
    let texts: Vec<_> = read.iter().map(|own| own.as_ref().map_or("failed", |document| &document.text)).collect();
    assert_eq!(texts, ["one", "two", "failed", "two", "Item,Sum\nSaw,5"]);
    assert!(read[0].as_ref().unwrap().id.ends_with("a.zip/d/a.csv#r1"));
    let hidden: Vec<_> =
        read.iter().flatten().flat_map(|document| document.passed_over()).map(|own| &*own.part).collect();
    assert_eq!(hidden, ["d/.e.txt"]);
}

#[test]
fn an_archive_past_a_limit_is_told_its_own_remedy() {
    let three = archive(&[("a.txt", "a"), ("b.txt", "b"), ("c.txt", "c")]);
    assert_fails(
        &limited(|limits| limits.pages = 2),
        "a.zip",
        &three,
        "too many files: the limit is 2; save them to a folder",
    );
    let deep = (0..4).fold(archive(&[("a.txt", "a")]), |inner, _| archive(&[("a.zip", inner)]));
    assert_fails(&Reader::new(), "a.zip", deep, "unpack the outer ones");
}
