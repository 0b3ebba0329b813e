//! Outlook's `.msg`, with its body in each form that Outlook saves.

use std::io::{Cursor, Write};

use rightshape::document::Reader;

use super::pdf::{draw, pdf};
use super::{assert_fails, read};

const ATTACHMENT: &str = "/__attach_version1.0_#00000000";

fn unicode(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// From the storage, the tag and the bytes of each property.
fn message(code_page: u32, properties: &[(&str, &str, Vec<u8>)]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let table = [&[0; 32][..], &0x3fde_0003_u32.to_le_bytes(), &[0; 4], &u64::from(code_page).to_le_bytes()].concat();
    file.create_stream("/__properties_version1.0").unwrap().write_all(&table).unwrap();
    for (storage, tag, bytes) in properties {
        file.create_storage_all(format!("{storage}/")).unwrap();
        file.create_stream(format!("{storage}/__substg1.0_{tag}")).unwrap().write_all(bytes).unwrap();
    }
    file.into_inner().into_inner()
}

#[test]
fn a_message_gives_its_body_and_attachments() {
    let bytes = message(
        1252,
        &[
            ("", "0037001F", unicode("Rechnung für Mai")),
            ("", "1000001F", unicode("Anbei.\r\nGrüße")),
            ("", "0C1A001F", unicode("Ossel Tools")),
            (ATTACHMENT, "3707001F", unicode("bill.pdf")),
            (ATTACHMENT, "37010102", pdf(&[&draw(&[(50, 100, "Total 5.00")])])),
        ],
    );
    let expected = "From: Ossel Tools\nSubject: Rechnung für Mai\n\nAnbei.\nGrüße\n\nAttachment: bill.pdf\nTotal 5.00";
    assert_eq!(read("a.msg", &bytes).text, expected);
    assert_fails(&Reader::new(), "a.msg", &bytes[..600], "damaged");
}

#[test]
fn each_form_of_the_body_gives_the_same_text() {
    let wrapped = r"{\rtf1\ansi\ansicpg1252\fromhtml1 {\fonttbl{\f0 Arial;}{\f1 Symbol;}}{\*\htmltag64 <p>}\htmlrtf {\b\htmlrtf0 Summe \'96120.00 \'80\htmlrtf }\par\htmlrtf0{\*\htmltag84 <i hidden>}5{\*\htmltag92 </i>}}";
    let packed = |rtf| compressed_rtf::compress_rtf(rtf).unwrap();
    for (code_page, tag, body) in [
        (1252, "10090102", packed(wrapped)),
        (1252, "10090102", packed(r"{\rtf1 Summe \endash 120.00 \u8364?{\v 5}}")),
        (1252, "10090102", [&[0; 8][..], b"MELA\0\0\0\0", wrapped.as_bytes()].concat()),
        (65001, "10130102", "<p>Summe –120.00 €".into()),
        (1251, "10130102", b"<p>Summe \x96120.00 \x88".into()),
        (1252, "1000001E", b"Summe \x96120.00 \x80\0".into()),
    ] {
        assert_eq!(read("a.msg", message(code_page, &[("", tag, body)])).text, "Summe –120.00 €", "{tag}");
    }
}

#[test]
fn an_attached_message_is_read_and_a_mere_link_is_not() {
    let inner = format!("{ATTACHMENT}/__substg1.0_3701000D");
    let name = (ATTACHMENT, "3001001F", unicode("Bill"));
    let properties = [("", "1000001F", unicode("See below.")), name, (&inner, "1000001F", unicode("Total 5.00"))];
    assert_eq!(read("a.msg", message(1252, &properties)).text, "See below.\n\nAttachment: Bill\nTotal 5.00");
    assert_fails(
        &Reader::new(),
        "a.msg",
        message(1252, &properties[..2]),
        "attachment Bill: the message holds only a link",
    );
}
