use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rightshape::document::Reader;

use super::{assert_fails, limited, read};

/// A PDF with a content stream for each page, in which `/F` is Helvetica.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let streams: Vec<Vec<u8>> = pages.iter().map(|content| deflate(content.as_bytes())).collect();
    assemble(&streams, "", "")
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// One page, whose font maps its codes to Unicode by `map`.
pub fn with_character_map(content: &str, map: &str) -> Vec<u8> {
    build(&[deflate(content.as_bytes())], "", "", Some(map))
}

pub fn assemble(streams: &[Vec<u8>], in_page: &str, in_trailer: &str) -> Vec<u8> {
    build(streams, in_page, in_trailer, None)
}

pub fn build(streams: &[Vec<u8>], in_page: &str, in_trailer: &str, map: Option<&str>) -> Vec<u8> {
    let to_unicode = map.map(|_| format!("/ToUnicode {} 0 R", 4 + 2 * streams.len())).unwrap_or_default();
    let kids: String = (0..streams.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects: Vec<Vec<u8>> = vec![
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]>>", streams.len()).into(),
        format!("<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding{to_unicode}>>").into(),
    ];
    for stream in streams {
        let contents = objects.len() + 2;
        objects.push(
            format!("<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {contents} 0 R{in_page}>>")
                .into(),
        );
        let head = format!("<</Filter/FlateDecode/Length {}>>\nstream\n", stream.len());
        objects.push([head.as_bytes(), stream, b"\nendstream"].concat());
    }
    objects.extend(map.map(|map| format!("<</Length {}>>\nstream\n{map}\nendstream", map.len()).into()));
    write(&objects, in_trailer)
}

/// One page with further fonts and other resources, which may refer to `more` objects from number 6 on.
pub fn with_objects(content: &str, fonts: &str, resources: &str, more: &[Vec<u8>]) -> Vec<u8> {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        "<</Type/Pages/Kids[4 0 R]/Count 1/MediaBox[0 0 600 800]>>".into(),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".into(),
        format!("<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R{fonts}>>{resources}>>/Contents 5 0 R>>").into(),
        stream("", content.as_bytes()),
    ];
    write(&[&objects, more].concat(), "")
}

pub fn stream(head: &str, bytes: &[u8]) -> Vec<u8> {
    [format!("<<{head}/Length {}>>\nstream\n", bytes.len()).as_bytes(), bytes, b"\nendstream"].concat()
}

fn write(objects: &[Vec<u8>], in_trailer: &str) -> Vec<u8> {
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), String::from("0000000000 65535 f \n"));
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let (size, start) = (objects.len() + 1, file.len());
    write!(
        file,
        "xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R{in_trailer}>>\nstartxref\n{start}\n%%EOF\n"
    )
    .unwrap();
    file
}

/// Draws each text in 10 points, at a distance from the left and the top.
pub fn draw(texts: &[(u32, u32, &str)]) -> String {
    texts.iter().map(|(x, y, text)| format!("BT /F 10 Tf {x} {} Td ({text}) Tj ET\n", 800 - y)).collect()
}

/// Lines 12 points apart, drawn in one go.
fn block(x: u32, lines: &[&str]) -> String {
    draw(&lines.iter().zip(0..).map(|(&line, index)| (x, 100 + 12 * index, line)).collect::<Vec<_>>())
}

fn text(content: &str) -> String {
    read("a.pdf", pdf(&[content])).text
}

#[test]
fn rows_are_kept_even_if_drawn_by_columns() {
    let table = block(400, &["Amount", "200.00", "7.50"])
        + &block(50, &["Item", "Oak desk", "Lamp"])
        + &block(300, &["Qty", "2", "1"]);
    assert_eq!(text(&table), "Item\tQty\tAmount\nOak desk\t2\t200.00\nLamp\t1\t7.50");
}

#[test]
fn a_label_stays_with_its_value() {
    let numbers =
        block(50, &["Invoice no", "Date", "Contact"]) + &block(200, &["R-1042", "3 March 2026", "Sales desk"]);
    assert_eq!(text(&numbers), "Invoice no\tR-1042\nDate\t3 March 2026\nContact\tSales desk");
    let words = block(50, &["Payment", "Carrier"]) + &block(200, &["Bank transfer", "Own van"]);
    assert_eq!(text(&words), "Payment\tBank transfer\nCarrier\tOwn van");
    let uneven =
        draw(&[(50, 100, "Payment"), (50, 115, "Carrier"), (200, 104, "Bank transfer"), (200, 119, "Own van")]);
    assert_eq!(text(&uneven), text(&words));
    let above = block(50, &["Date:", "03/20/2026"]) + &block(200, &["Due:", "04/04/2026"]);
    assert_eq!(text(&above), "Date: 03/20/2026\nDue: 04/04/2026");
}

#[test]
fn blocks_side_by_side_follow_each_other() {
    let addresses =
        block(50, &["Bill to:", "North Ltd", "12 Mill Lane"]) + &block(300, &["Ship to:", "South Ltd", "4 Quay Road"]);
    assert_eq!(text(&addresses), "Bill to:\nNorth Ltd\n12 Mill Lane\n\nShip to:\nSouth Ltd\n4 Quay Road");
    assert_eq!(text(&(draw(&[(320, 85, "Invoice")]) + &addresses)), format!("Invoice\n\n{}", text(&addresses)));
    let by_rows = draw(&[
        (50, 100, "North Ltd"),
        (300, 100, "Invoice:"),
        (400, 100, "1042"),
        (50, 112, "12 Mill Lane"),
        (300, 112, "Date:"),
        (400, 112, "2026-03-03"),
    ]);
    assert_eq!(text(&by_rows), "North Ltd\n12 Mill Lane\n\nInvoice:\t1042\nDate:\t2026-03-03");
}

#[test]
fn columns_of_prose_are_read_down_then_across() {
    let line = |side, row| format!("the {side} column goes on with line {row}");
    let content: String = (0..6)
        .map(|row| (row, 100 + 12 * row + 20 * (row / 3)))
        .map(|(row, y)| draw(&[(50, y, &line("left", row)), (300, y, &line("right", row))]))
        .collect();
    let expected: Vec<String> =
        ["left", "right"].iter().flat_map(|side| (0..6).map(move |row| line(side, row))).collect();
    assert_eq!(text(&content).lines().filter(|line| !line.is_empty()).collect::<Vec<_>>(), expected);
}

#[test]
fn numbers_centred_beside_a_wrapped_cell_join_its_row() {
    let row = draw(&[(50, 100, "Oak desk with"), (50, 112, "two drawers"), (300, 106, "2"), (400, 106, "200.00")]);
    assert_eq!(text(&row), "Oak desk with\t2\t200.00\ntwo drawers");
}

#[test]
fn words_are_neither_split_nor_glued() {
    for (operators, expected) in [
        ("[(T) 80 (otal) -250 (d) -30 (ue)] TJ", "Total due"),
        ("3 Tc (TAX INVOICE) Tj", "TAX INVOICE"),
        ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
        ("2 Tr (Outlined twice) Tj", "Outlined twice"),
        ("[(2) -700 (100,00)] TJ", "2\t100,00"),
        ("(2 100,00) Tj", "2 100,00"),
        ("(29) Tj /F 6 Tf 4 Ts (99) Tj", "29.99"),
        ("(Total ............ 12.50) Tj", "Total\t12.50"),
        ("(Geb\\374hr \\200) Tj", "Gebühr €"),
    ] {
        assert_eq!(text(&format!("BT /F 10 Tf 50 700 Td {operators} ET")), expected, "{operators}");
    }
}

#[test]
fn turned_text_stays_whole() {
    let margin = "BT /F 10 Tf 0 1 -1 0 20 650 Tm (Copy for the buyer) Tj ET\n";
    let body = block(50, &["Invoice number 7 of the year", "Total 5.00"]);
    assert_eq!(text(&(margin.to_owned() + &body)), "Invoice number 7 of the year\nTotal 5.00\n\nCopy for the buyer");
    let turned = assemble(&[deflate(body.as_bytes())], "/Rotate 90", "");
    assert_eq!(read("a.pdf", turned).text, "Invoice number 7 of the year\nTotal 5.00");
}

#[test]
fn a_filled_form_field_is_read() {
    let field = "/Annots[<</Subtype/Widget/FT/Tx/V(42.50)/Rect[200 696 300 710]>>]";
    let form = assemble(&[deflate(block(50, &["Total:"]).as_bytes())], field, "");
    assert_eq!(read("a.pdf", form).text, "Total:\t42.50");
}

#[test]
fn pages_are_counted_in_characters_blank_ones_too() {
    let document = read("a.pdf", pdf(&[&block(50, &["\\351\\351"]), "", &block(50, &["last"])]));
    assert_eq!(document.text, "éé\n\nlast");
    assert_eq!([0, 4].map(|offset| document.page_of(offset)), [Some(1), Some(3)]);
}

#[test]
fn a_bad_pdf_names_the_cause() {
    let (reader, page) = (Reader::new(), block(50, &["Total 5.00"]));
    let whole = pdf(&[&page, &page]);
    assert_fails(&reader, "a.pdf", &whole[..whole.len() * 2 / 3], "cut off");
    assert_fails(&reader, "a.pdf", "<html>Not found</html>", "is not a PDF");
    assert_fails(&reader, "a.pdf", "%PDF-1.4\nnothing\n%%EOF", "damaged");
    assert_fails(&reader, "a.pdf", pdf(&[""]), "empty");
    assert_fails(
        &reader,
        "a.pdf",
        assemble(&[deflate(page.as_bytes()), vec![0xff; 40]], "", ""),
        "page 2: the PDF is damaged",
    );
    assert_fails(&limited(|limits| limits.pages = 1), "a.pdf", &whole, "too many pages");
    let key = "5a".repeat(32);
    let encryption = format!("/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{key}>/U<{key}>>>");
    assert_fails(&reader, "a.pdf", assemble(&[deflate(page.as_bytes())], "", &encryption), "encrypted");
}

#[test]
fn a_field_has_its_box_until_the_text_is_changed() {
    let task =
        rightshape::Task::from_schema("sum", serde_json::json!({"properties": {"total": {"type": "number"}}})).unwrap();
    let mut document = read(
        "a.pdf",
        pdf(&[&draw(&[(72, 700, "Terms")]), &draw(&[(72, 400, "Total ........"), (300, 400, "119.00")])]),
    );
    let boxes = |document: &rightshape::Document| {
        rightshape::triage(&task, r#"{"total": 119}"#, Some(document)).fields["/total"].boxes.clone()
    };
    let [found] = boxes(&document)[..] else { panic!("{:?}", boxes(&document)) };
    assert_eq!(found.page, 2);
    assert!((0.48..0.51).contains(&found.left) && found.right > found.left + 0.03, "{found:?}");
    assert!((0.47..0.53).contains(&found.top) && found.bottom > found.top, "{found:?}");
    document.text.insert(0, ' ');
    assert!(boxes(&document).is_empty());
}
