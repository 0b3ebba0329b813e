//! Files with several documents, of other kinds, or with their data inside.

use rightshape::{Document, Record, Task, triage};
use serde_json::{Value, json};

use super::read;
use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};

pub fn paper(title: &str, number: &str, net: u32) -> String {
    format!(
        "Ossel Tools Ltd\n4 Mill Yard\n\n{title}\n{title} no: {number}\nDate: 14 March 2031\n\nDescription\tAmount\nSaw\t{net}.00\n\
         File\t10.00\nTotal GBP\t{}.00\n",
        net + 10
    )
}

fn extract(desk: &Desk, flags: &str) -> Vec<Record> {
    desk.run(&format!("extract --model none {flags}")).records()
}

fn outcome(record: &Record) -> String {
    let outcome =
        record.violations.first().map_or_else(|| record.value["total"].to_string(), |fault| fault.rule.clone());
    format!("{} {outcome}", record.id)
}

pub fn outcomes(text: &str, flags: &str) -> Vec<String> {
    let desk = Desk::new(&[]);
    desk.write("a", text);
    extract(&desk, &format!("--task invoice a{flags}")).iter().map(outcome).collect()
}

pub fn mail(attachments: &[&str]) -> String {
    let part =
        |text| format!("--B\nContent-Type: text/plain\nContent-Disposition: attachment; filename=a.txt\n\n{text}\n");
    let parts: String = attachments.iter().map(part).collect();
    format!(
        "Date: 2 May 2031\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n\nYou owe a total of 99.00\n{parts}--B--\n"
    )
}

#[test]
fn several_documents_fail_together_and_split_apart() {
    let (one, two) = (paper("Invoice", "A-1", 20), paper("Invoice", "A-2", 30));
    for text in [format!("{one}\x0c{two}"), format!("{one}\n\n{two}"), mail(&[&one, "Our terms apply.", &two])] {
        assert_eq!(outcomes(&text, ""), ["a several_documents"], "{text}");
        assert_eq!(outcomes(&text, " --split"), ["a#1 30.0", "a#2 40.0"], "{text}");
    }
    let till = |total| format!("Pell Dairy\n25/12/2031\nMilk {total}\nTotal {total}\nCash 10.00\n");
    assert_eq!(outcomes(&format!("{}\x0c{}", till("7.00"), till("8.00")), " --split").len(), 2);
}

#[test]
fn a_repeated_header_or_a_copy_is_no_second_invoice() {
    let whole = paper("Invoice", "A-1", 20);
    let (head, rest) = whole.split_once("File").unwrap();
    let second_page = format!("{head}\x0c{}File{rest}", &head[..head.find("Saw").unwrap()]);
    for text in [second_page, format!("{whole}\x0cOur terms apply.\nLate fee 5.00")] {
        assert_eq!(outcomes(&text, " --split"), ["a 30.0"], "{text}");
    }
}

#[test]
fn an_invoice_is_read_apart_from_its_mail_and_keeps_its_place_in_it() {
    let document = read("a.eml", mail(&[&paper("Delivery note", "D-7", 5), &paper("Invoice", "A-1", 20)]));
    let answer = |date| json!({"vendor": "Ossel Tools Ltd", "invoice_number": "A-1", "date": date, "currency": "GBP", "total": 30});
    let check = |date| triage(&Task::load("invoice").unwrap(), &answer(date).to_string(), Some(&document));
    assert!(!check("2031-05-02").is_accepted());
    let record = check("2031-03-14");
    let number = &record.fields["/invoice_number"];
    let [start, end] = number.span.unwrap();
    assert_eq!((record.is_accepted(), &document.text[start..end], number.page), (true, "A-1", Some(3)));
}

#[test]
fn the_date_of_a_mail_is_not_that_of_the_invoice_in_its_body() {
    let document = read("a.eml", format!("From: a@example.com\nDate: 2 May 2031\n\n{}", paper("Invoice", "A-1", 20)));
    let answer = |date| json!({"vendor": "Ossel Tools Ltd", "invoice_number": "A-1", "date": date, "currency": "GBP", "total": 30});
    let passes =
        |date| triage(&Task::load("invoice").unwrap(), &answer(date).to_string(), Some(&document)).is_accepted();
    assert_eq!(["2031-05-02", "2031-03-14"].map(passes), [false, true]);
}

#[test]
fn the_sender_of_a_mail_is_not_taken_for_the_vendor() {
    let desk = Desk::new(&[]);
    desk.write("a.eml", &format!("From: Clerk <a@example.com>\nDate: 2 May 2031\n\n{}", paper("Invoice", "A-1", 20)));
    assert_eq!(extract(&desk, "--task invoice a.eml")[0].value["vendor"], "Ossel Tools Ltd");
}

#[test]
fn a_form_for_invoices_and_credits_keeps_its_printed_sign() {
    for title in ["TAX INVOICE / ADJUSTMENT NOTE", "Invoice/Credit Note"] {
        let text = paper("Invoice", "A-1", 20).replacen("Invoice", title, 1)
            + "As shown in part 2 of this\nCREDIT NOTE\nCopy\n";
        assert_eq!(outcomes(&text, ""), ["a 30.0"], "{title}");
    }
}

#[test]
fn another_kind_reaches_no_model() {
    let tier = Mock::scripted(Api::Compatible, [Reply::text("{}")]);
    let desk = Desk::new(&[("small", &tier), ("big", &tier)]);
    for title in ["Quotation", "Pro forma invoice", "Purchase order", "Delivery note", "Angebot", "Bon de livraison"] {
        desk.write("a", &paper(title, "A-1", 20));
        let records = desk.run("extract --task invoice --model small --escalate-to big a").records();
        assert_eq!(outcome(&records[0]), "a wrong_kind", "{title}");
    }
    assert!(tier.requests().is_empty());

    desk.write("own/schema.json", r#"{"properties": {"total": {"type": "number"}}}"#);
    for (kinds, expected) in [("'quote'", "a wrong_kind"), ("'quote', 'delivery_note'", "a 30.0")] {
        desk.write("own/task.toml", &format!("kinds = [{kinds}]"));
        desk.run("extract --task own --model none a --out run.jsonl");
        assert_eq!(outcome(&desk.current()[0]), expected);
    }
}

#[test]
fn a_credit_note_is_negative_unless_the_schema_can_mark_it() {
    let text = paper("Credit note", "C-1", 20);
    assert_eq!(outcomes(&text, ""), ["a -30.0"]);
    let check = |schema: Value, answer: Value| {
        triage(&Task::from_schema("bill", schema).unwrap(), &answer.to_string(), Some(&Document::new("a", &text))).value
    };
    let plain = json!({"properties": {"total": {"type": "number"}}});
    assert_eq!(
        (check(plain.clone(), json!({"total": 30})), check(plain, json!({"total": -30}))),
        (Value::Null, json!({"total": -30}))
    );
    let marking = json!({"properties": {"total": {"type": "number"}, "kind": {"enum": ["invoice", "credit_note"]}}});
    assert_eq!(check(marking, json!({"total": 30, "kind": "credit_note"}))["total"], 30);
}

#[test]
fn each_document_goes_to_its_task_and_one_export_holds_them_all() {
    let desk = Desk::new(&[]);
    desk.write("in/bill.txt", &format!("{}\x0c{}", paper("Invoice", "A-1", 20), paper("Quote", "Q-1", 30)));
    desk.write("in/lease.txt", "Tenant: Pell Dairy\nRent: 950.00\n");
    desk.write("in/poem.txt", "The moon is down.\nThe night is long.");
    desk.write(
        "in/till.txt",
        "Pell Dairy Ltd\n4 Mill Yard\nTAX INVOICE\n25/12/2031\nMilk 7.00\nTotal 7.00\nCash 10.00\nChange 3.00",
    );
    desk.write("lease.json", r#"{"properties": {"tenant": {"type": "string"}, "rent": {"type": "number"}}}"#);
    let line = "extract --model none --task invoice --task receipt --schema lease.json in --split --out run.jsonl --csv run.csv";
    desk.run(line);
    let before = desk.read("run.jsonl");
    desk.run(line);
    assert_eq!(desk.read("run.jsonl"), before);
    let csv = desk.read("run.csv");
    let mut sorted: Vec<_> =
        csv.lines().map(|row| row.split(',').step_by(2).take(2).collect::<Vec<_>>().join(" ")).collect();
    sorted.sort();
    sorted.dedup();
    let expected = [
        "id task",
        "in/bill.txt#1 invoice",
        "in/bill.txt#2 ",
        "in/lease.txt lease",
        "in/poem.txt ",
        "in/till.txt receipt",
    ];
    assert_eq!(sorted, expected);
    assert_eq!(csv.matches("fits none of the tasks").count(), 2);
}

#[test]
fn the_pieces_of_a_file_take_the_place_of_its_failure() {
    let desk = Desk::new(&[]);
    desk.write("a", &format!("{}\x0c{}", paper("Invoice", "A-1", 20), paper("Invoice", "A-2", 30)));
    for flags in ["", " --split"] {
        desk.run(&format!("extract --model none --task invoice a --out run.jsonl{flags}"));
    }
    assert!(desk.current().len() == 2 && desk.current().iter().all(Record::is_accepted));
}

const UBL: &str = r#"<?xml version="1.0"?><Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2">
<ID>A-1</ID><IssueDate>2031-03-14</IssueDate><InvoiceTypeCode>380</InvoiceTypeCode><DocumentCurrencyCode>GBP</DocumentCurrencyCode>
<AccountingSupplierParty><Party><PostalAddress><CityName>Tarnwick</CityName></PostalAddress>
<PartyLegalEntity><RegistrationName>Ossel Tools Ltd</RegistrationName></PartyLegalEntity></Party></AccountingSupplierParty>
<LegalMonetaryTotal><TaxInclusiveAmount>30.00</TaxInclusiveAmount></LegalMonetaryTotal>
<InvoiceLine><InvoicedQuantity>200</InvoicedQuantity><LineExtensionAmount>30.00</LineExtensionAmount><Item><Name>Nails</Name></Item>
<Price><PriceAmount>15</PriceAmount><BaseQuantity>100</BaseQuantity></Price></InvoiceLine></Invoice>"#;

const CII: &str = r#"<r:CrossIndustryInvoice xmlns:r="urn:r"><r:ExchangedDocument><ID>A-1</ID><TypeCode>380</TypeCode>
<IssueDateTime><DateTimeString format="102">20310314</DateTimeString></IssueDateTime></r:ExchangedDocument>
<r:SupplyChainTradeTransaction><ApplicableHeaderTradeAgreement><SellerTradeParty><Name>Ossel Tools Ltd</Name></SellerTradeParty>
</ApplicableHeaderTradeAgreement><ApplicableHeaderTradeSettlement><InvoiceCurrencyCode>GBP</InvoiceCurrencyCode>
<SpecifiedTradeSettlementHeaderMonetarySummation><GrandTotalAmount>30.00</GrandTotalAmount>
</SpecifiedTradeSettlementHeaderMonetarySummation></ApplicableHeaderTradeSettlement></r:SupplyChainTradeTransaction></r:CrossIndustryInvoice>"#;

#[test]
fn an_e_invoice_needs_no_model_and_is_text_for_another_schema() {
    let tier = Mock::scripted(Api::Compatible, [Reply::text("{}")]);
    let desk = Desk::new(&[("small", &tier)]);
    desk.write("a.xml", UBL);
    desk.write("credit.xml", &UBL.replace(">380<", ">381<"));
    let records = desk.run("extract --task payable --model small a.xml credit.xml").records();
    assert_eq!(
        records[0].value["line_items"],
        json!([{"description": "Nails", "quantity": 200, "unit_price": 0.15, "amount": 30.0}])
    );
    assert_eq!((outcome(&records[1]), tier.requests().len()), ("credit.xml -30.0".into(), 0));
    let text = read("upload", UBL).text;
    assert!(
        text.contains("Invoice number: A-1") && text.contains("city name: Tarnwick") && !text.contains('<'),
        "{text}"
    );
}

/// The print of invoice A-1, with `xml` inside.
fn hybrid(xml: &str) -> Vec<u8> {
    with_xml(&[paper("Invoice", "A-1", 20)], xml)
}

/// A PDF with a page for each text, and `xml` inside.
pub fn with_xml(pages: &[String], xml: &str) -> Vec<u8> {
    let page = |text: &String| {
        let lines = text.lines().zip(0..).flat_map(|(line, row)| {
            line.split('\t').zip(0..).map(move |(cell, column)| (50 + 200 * column, 100 + 14 * row, cell))
        });
        super::pdf::deflate(super::pdf::draw(&lines.collect::<Vec<_>>()).as_bytes())
    };
    let print = super::pdf::build(&pages.iter().map(page).collect::<Vec<_>>(), "", "", Some(xml));
    let last = 4 + 2 * pages.len();
    // The helper's last object, meant for a font, holds the XML.
    let swap = |file: Vec<u8>, old: &[u8], new: &[u8]| {
        let at = file.windows(old.len()).position(|window| window == old).unwrap();
        [&file[..at], new, &file[at + old.len()..]].concat()
    };
    let files = format!("/Type/Catalog/Names<</EmbeddedFiles<</Names[(a)<</F(factur-x.xml)/EF<</F {last} 0 R>>>>]>>>>");
    swap(swap(print, format!("/ToUnicode {last} 0 R").as_bytes(), b""), b"/Type/Catalog", files.as_bytes())
}

#[test]
fn a_print_that_disagrees_with_its_xml_fails_and_names_both() {
    let cascade = rightshape::Cascade::new(std::sync::Arc::new(rightshape::model::NoModel));
    let extract = |xml: &str| cascade.extract(&Task::load("invoice").unwrap(), &read("a.pdf", hybrid(xml)));
    let record = extract(CII);
    assert_eq!(
        (&record.readers[..], &record.value["line_items"][0]["amount"]),
        (&["e_invoice".into()][..], &json!(20.0)),
        "{record:?}"
    );
    for (old, new, both) in
        [("A-1", "A-9", ["A-9", "A-1"]), ("30.00", "20.00", ["20.0", "30.0"]), ("0314", "0315", ["03-15", "03-14"])]
    {
        let record = extract(&CII.replace(old, new));
        let names_both = |fault: &rightshape::lint::Violation| {
            both.iter().all(|value| fault.message.contains(value)) && !fault.is_content_failure()
        };
        assert!(record.violations.iter().any(names_both), "{:?}", record.violations);
    }
}

#[test]
fn a_covering_note_that_changes_the_amount_puts_the_total_in_doubt() {
    let mail = mail(&[&paper("Invoice", "A-1", 20)]);
    assert_eq!(outcomes(&mail, ""), ["a 30.0"]);
    assert_eq!(outcomes(&mail.replace("You owe a total of 99.00", "Pay 24.00 instead"), ""), ["a conflicting_values"]);
}

#[test]
fn a_run_keeps_the_packs_of_its_task() {
    let desk = Desk::new(&[]);
    desk.write("schema.json", r#"{"properties": {"day": {"type": "string", "format": "date"}}, "required": ["day"]}"#);
    desk.write("own.toml", "packs = ['./welsh.toml']");
    desk.write("welsh.toml", "words.months.3 = 'mawrth'");
    desk.write("a.txt", "5 Mawrth 2031");
    desk.run("extract --model none --task own.toml a.txt --out run.jsonl");
    desk.write("welsh.toml", "");
    desk.write("answer.json", r#"{"day": "5 Mawrth 2031"}"#);
    let resolved = desk.run("resolve run.jsonl a.txt answer.json");
    assert_eq!(resolved.status, 0, "{}", resolved.err);
    assert!(desk.read("run.jsonl").contains("2031-03-05"));
}

#[test]
fn runs_of_the_ready_tasks_from_before_their_roles_are_not_done_again() {
    for (task, released) in [
        ("receipt", "db18556e2c349caf5ecd14f877bd48be7081623fa31827538fa1936c0e40111d"),
        ("receipt --locale en-US", "a8f623860421e020fa4a8adda566962862a510b554d33a07103ba3d7acdf2707"),
        ("invoice", "cd8d5d78fc7f018982bbc1068e9a3b11dbd5a06a386907f254c55e1bb3cae73f"),
        ("payable", "d214bd2a77694863ddae477a00fbe1f15627759874c125c01716c38f5b1eaf2c"),
    ] {
        let desk = Desk::new(&[]);
        desk.write("a.txt", &paper("Invoice", "A-1", 20).replace("4 Mill Yard", "4 Mill Yard, 28195 Bremen"));
        let mut record = extract(&desk, &format!("--task {task} a.txt")).remove(0);
        record.task.hash = released.into();
        let stored = serde_json::to_string(&record).unwrap() + "\n";
        desk.write("run.jsonl", &stored);
        desk.run(&format!("extract --model none --task {task} a.txt --out run.jsonl"));
        assert_eq!(desk.read("run.jsonl"), stored, "{task}");
    }
}
