//! HTML and DOCX.

use std::io::{Cursor, Write};

use rightshape::document::Reader;
use zip::write::SimpleFileOptions;

use super::{assert_fails, limited, read};

#[test]
fn html_shows_what_a_browser_would() {
    let page = "<!doctype html><title>Tab</title><style>p {}</style><script>let total = 1</script><!-- note -->
        <h1>Invoice <b>R</b>-7</h1><p>Nuts &amp;amp; bolts &lt;5&nbsp;mm&gt;<br>second
        line<p style='display: none'>preview<ul><li>one<li>two</ul><pre>a\nb</pre><input value=42>";
    assert_eq!(
        read("a.html", page).text,
        "Invoice R-7\n\nNuts &amp; bolts <5 mm>\nsecond line\none\ntwo\n\na\nb\n\n42"
    );
}

#[test]
fn html_tables_keep_rows_and_part_blocks() {
    let page = "<table><tr><td>North Ltd<br>Mill Lane<td>South Ltd<br>Quay Road
        <tr><td><table><tr><th>Item<th>Qty<th>Sum<tr><td><p>Desk<p>oak<td> <td>200.00</table></table>
        <table><tr><td>Net:<br>Tax:<td>200.00<br>40.00</table>
        <div style='display:flex'> <div>Total</div> <div>240.00</div> </div>";
    assert_eq!(
        read("a.htm", page).text,
        "North Ltd\nMill Lane\n\nSouth Ltd\nQuay Road\n\nItem\tQty\tSum\nDesk oak\t\t200.00\nNet:\t200.00\nTax:\t40.00\nTotal\t240.00"
    );
}

#[test]
fn html_is_read_in_its_declared_encoding() {
    assert_eq!(read("a.html", b"<meta charset=\"windows-1252\"><p>Geb\xfchr \x80").text, "Gebühr €");
    assert_fails(&Reader::new(), "a.html", b"<p>Geb\xfchr", "not UTF-8");
}

#[test]
fn deep_html_is_refused() {
    assert_eq!(read("a.html", "<div>".repeat(200) + "deep").text, "deep");
    for page in ["<div>".repeat(300), "<div>".repeat(200_000), "<x-y>".repeat(300)] {
        assert_fails(&Reader::new(), "a.html", page + "deep", "nested too deeply");
    }
}

pub fn archive(parts: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_ref()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    archive(&[("word/document.xml", &format!("<w:document><w:body>{body}</w:body></w:document>"))])
}

pub fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

#[test]
fn docx_gives_headers_tables_text_boxes_and_footers() {
    let row = |cells: [&str; 2]| {
        format!("<w:tr>{}</w:tr>", cells.map(|cell| format!("<w:tc>{}</w:tc>", paragraph(cell))).concat())
    };
    let text_box = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("Paid"));
    let body = format!(
        "<w:document>{}<w:tbl>{}{}</w:tbl><w:p><w:r><mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback></w:r></w:p></w:document>",
        paragraph("Nuts &amp; bolts &#8364;"),
        row(["Item", "Sum"]),
        row(["Desk", "200.00"])
    );
    let (header, footer) = (paragraph("North Ltd"), paragraph("IBAN XX00"));
    let file = archive(&[
        ("word/footer1.xml", footer.as_str()),
        ("word/document.xml", &body),
        ("word/header1.xml", &header),
        ("word/header2.xml", &header),
        ("word/embeddings/sheet.xlsx", ""),
    ]);
    let document = read("a.docx", file);
    assert_eq!(document.text, "North Ltd\n\nNuts & bolts €\nItem\tSum\nDesk\t200.00\n\nPaid\n\nIBAN XX00");
    assert_eq!(document.notes, ["word/embeddings/sheet.xlsx is embedded, and was not read"]);
}

#[test]
fn docx_leaves_out_deleted_and_hidden_text() {
    let body = "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>To</w:t></w:r><w:r><w:t>tal</w:t><w:tab/></w:r>
        <w:del><w:r><w:delText>90</w:delText></w:r></w:del><w:r><w:rPr><w:vanish/></w:rPr><w:t>70</w:t></w:r>
        <w:r><w:instrText>SUM</w:instrText></w:r><w:ins><w:r><w:rPr><w:vanish w:val='0'/></w:rPr><w:t>80</w:t></w:r></w:ins></w:p>";
    assert_eq!(read("a.docx", docx(body)).text, "Total\t80");
}

#[test]
fn a_bad_docx_names_the_cause() {
    let (reader, whole) = (Reader::new(), docx(&paragraph("Total 5.00")));
    assert_fails(&reader, "a.docx", &whole[..whole.len() / 2], "cut off");
    assert_fails(&reader, "a.docx", archive(&[("word/document.xml", "<w:p><w:t>Tot")]), "cut off");
    assert_fails(&reader, "a.docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted");
    assert_fails(&reader, "upload", archive(&[("[Content_Types].xml", "")]), "unsupported");
    assert_fails(&reader, "a.docx", docx(&"<w:sdt>".repeat(100_000)), "nested too deeply");
    let bomb = docx(&" ".repeat(2_000_000));
    assert_fails(&limited(|limits| limits.unpacked_bytes = 1_000_000), "a.docx", bomb, "unpacked content is too large");
}
