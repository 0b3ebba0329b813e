use rightshape::document::Reader;

use super::pdf::{draw, pdf};
use super::{assert_fails, read};

const HEAD: &str = "From: =?utf-8?q?B=C3=BCro?= <office@example.com>\r\nTo: accounts@example.org\r\n\
    Date: Tue, 3 Mar 2026 09:00:00 +0100\r\nSubject: Invoice\r\nMIME-Version: 1.0\r\n";
const SHOWN: &str =
    "From: Büro <office@example.com>\nTo: accounts@example.org\nDate: Tue, 3 Mar 2026 09:00:00 +0100\nSubject: Invoice";

pub fn mail(kind: &str, parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{kind}\r\n{part}\r\n")).collect();
    format!("{HEAD}Content-Type: multipart/{kind}; boundary={kind}\r\n\r\n{parts}--{kind}--\r\n")
}

pub fn attachment(name: &str, bytes: &[u8]) -> String {
    let encoded: String = bytes.iter().map(|byte| format!("={byte:02X}")).collect();
    format!(
        "Content-Type: application/octet-stream\r\nContent-Disposition: attachment; filename={name}\r\n\
         Content-Transfer-Encoding: quoted-printable\r\n\r\n{encoded}"
    )
}

pub const BODY: &str =
    "Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nGr=FC=DFe";

#[test]
fn attachments_follow_the_body_each_on_a_new_page() {
    let invoice = pdf(&[&draw(&[(50, 100, "Desk 200.00")]), &draw(&[(50, 100, "Total 240.00")])]);
    let document =
        read("a.eml", mail("mixed", &[BODY, &attachment("a.pdf", &invoice), &attachment("b.mp3", b"ID3\0")]));
    assert_eq!(
        document.text,
        format!("{SHOWN}\n\nGrüße\n\nAttachment: a.pdf\nDesk 200.00\n\nTotal 240.00\n\nAttachment: b.mp3 (not read)")
    );
    let page_of = |text| document.page_of(document.text.split(text).next().unwrap().chars().count());
    assert_eq!(["Grüße", "Desk", "Total"].map(page_of), [Some(1), Some(2), Some(3)]);
    assert_eq!(document.notes, ["attachment b.mp3 is no document, and was not read"]);
}

#[test]
fn of_two_alternatives_only_the_html_is_read() {
    let html = "Content-Type: text/html\r\n\r\n<table><tr><td>Total<td>5.00</table>";
    assert_eq!(read("no-extension", mail("alternative", &[BODY, html])).text, format!("{SHOWN}\n\nTotal\t5.00"));
}

#[test]
fn a_forwarded_message_is_read_but_not_without_end() {
    let forward = |inner: String| format!("Subject: Fwd\r\nContent-Type: message/rfc822\r\n\r\n{inner}");
    let original = format!("{HEAD}{BODY}");
    assert!(read("a.eml", forward(original.clone())).text.ends_with(&format!("{SHOWN}\n\nGrüße")));
    assert_fails(&Reader::new(), "a.eml", (0..100).fold(original, |inner, _| forward(inner)), "nested too deeply");
}

#[test]
fn a_broken_invoice_fails_its_message() {
    let reader = Reader::new();
    let cut_invoice = mail("mixed", &[BODY, &attachment("a.pdf", b"%PDF-1.4\n1 0 obj")]);
    assert_fails(&reader, "a.eml", &cut_invoice, "attachment a.pdf: the PDF is cut off");
    assert_fails(&reader, "a.eml", &cut_invoice[..cut_invoice.len() - 30], "the e-mail is damaged or cut off");
    assert_fails(&reader, "a.eml", mail("encrypted", &[BODY]), "encrypted");
}

#[test]
fn lines_that_the_sender_wrapped_are_joined() {
    let flowed = |options: &str, body: &str| {
        let text = read("a.eml", format!("{HEAD}Content-Type: text/plain; format=flowed{options}\r\n\r\n{body}")).text;
        text.replace(&format!("{SHOWN}\n\n"), "")
    };
    let body = "Pay to Ossel \r\nTools Ltd.\r\n From here\r\n> The total \r\n> is 5.00 \r\n>> Old\r\n-- \r\nPell";
    assert_eq!(flowed("", body), "Pay to Ossel Tools Ltd.\nFrom here\n> The total is 5.00 \n>> Old\n-- \nPell");
    assert_eq!(flowed("; delsp=yes", "DE8937040044 \r\n0532013000"), "DE89370400440532013000");
}
