//! A typed cell stays typed, and a formula needs a true saved value.

use fastrand::Rng;
use rightshape::triage;
use serde_json::json;

use super::markup::archive;
use super::{by_code, pick, read, task_for};

const LOCALES: [&str; 5] = ["de", "en-US", "en-GB", "fr", "ja"];

/// An XLSX file with one sheet, from what its sheet, its styles and its workbook hold.
pub fn workbook(sheet: &str, styles: &str, settings: &str) -> Vec<u8> {
    with_parts(sheet, styles, settings, &[])
}

fn with_parts(sheet: &str, styles: &str, settings: &str, more: &[(&str, String)]) -> Vec<u8> {
    let types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, target: &str| {
        format!("<Relationships><Relationship Id='a' Type='{types}/{kind}' Target='{target}'/></Relationships>")
    };
    let parts = [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            format!(
                "<workbook xmlns:r='{types}'><sheets><sheet name='One' sheetId='1' r:id='a'/></sheets>{settings}</workbook>"
            ),
        ),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        ("xl/worksheets/sheet1.xml", format!("<worksheet>{sheet}</worksheet>")),
        ("xl/worksheets/_rels/sheet1.xml.rels", link("vmlDrawing", "../drawings/controls.vml")),
        ("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>")),
    ];
    archive(&[&parts[..], more].concat())
}

pub fn text(cell: &str, text: &str) -> String {
    format!("<c r='{cell}' t='inlineStr'><is><t>{text}</t></is></c>")
}

/// A caption, and beside it a number in a format, which is a code or the number of a built-in one.
fn captioned(caption: &str, value: f64, format: &str) -> Vec<u8> {
    let styles = match format.strip_prefix("id ") {
        Some(id) => format!("<cellXfs><xf/><xf numFmtId='{id}'/></cellXfs>"),
        None => format!(
            "<numFmts><numFmt numFmtId='164' formatCode='{format}'/></numFmts><cellXfs><xf/><xf numFmtId='164'/></cellXfs>"
        ),
    };
    workbook(
        &format!("<sheetData><row r='1'>{}<c r='B1' s='1'><v>{value}</v></c></row></sheetData>", text("A1", caption)),
        &styles,
        "",
    )
}

#[test]
fn a_number_is_its_cells_under_any_locale() {
    let formats = [
        ("#,##0", 1.0),
        ("id 3", 1.0),
        ("0.000", 1000.0),
        ("#,##0.00", 100.0),
        ("#,##0;(#,##0)", 1.0),
        ("General", 1000.0),
        ("[$€-407] #,##0", 1.0),
        ("#,##0;[Red]#,##0", 1.0),
    ];
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let (format, divisor) = pick(random, &formats);
        let value = f64::from(random.i32(1001..99_999) * pick(random, &[1, 1, -1])) / divisor;
        let task = task_for("weight", json!({"type": "number"})).with_locale(pick(random, &LOCALES).parse().unwrap());
        let document = read("a.xlsx", captioned("Weight", value, format));
        assert_eq!(by_code(&task, &document).value["weight"].as_f64(), Some(value), "{format}: {}", document.text);
        let copied = json!({"weight": document.text.split('\t').nth(1)}).to_string();
        assert_eq!(triage(&task, &copied, Some(&document)).value["weight"].as_f64(), Some(value), "{copied}");
        for wrong in [value / 1000.0, value * 1000.0, -value] {
            assert!(
                !triage(&task, &json!({"weight": wrong}).to_string(), Some(&document)).is_accepted(),
                "{wrong}: {}",
                document.text
            );
        }
    }
}

#[test]
fn a_date_is_its_cells_under_any_locale() {
    let formats = [
        "yy/mm/dd", "dd/mm/yy", "m/d/yyyy", "d.m.yy", "d-mmm-yy", "id 14", "id 31", "id 57", "id 58", "id 22", "d mmm",
    ];
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let day = jiff::civil::date(random.i16(2005..2032), random.i8(1..13), random.i8(1..16));
        let serial = (day - jiff::civil::date(1899, 12, 30)).get_days();
        let task = task_for("delivery_date", json!({"type": "string", "format": "date"}));
        let task = task.with_locale(pick(random, &LOCALES).parse().unwrap());
        let document = read("a.xlsx", captioned("Delivery date", serial.into(), pick(random, &formats)));
        assert_eq!(by_code(&task, &document).value["delivery_date"], day.to_string(), "{}", document.text);
    }
}

#[test]
fn a_formula_without_a_true_saved_value_is_refused() {
    let task = task_for("total", json!({"type": "number"}));
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let [one, two] = [(); 2].map(|()| random.i32(1..500));
        let (formula, value) =
            pick(random, &[("SUM(B1:B2)", one + two), ("$B$1+B2", one + two), ("ROUND(B1*(B2+1),2)", one * (two + 1))]);
        let saved = pick(random, &[Some(value), Some(value), Some(0), Some(value + 7), None]);
        let cell =
            format!("<c r='B3'><f>{formula}</f>{}</c>", saved.map(|own| format!("<v>{own}</v>")).unwrap_or_default());
        let sheet = format!(
            "<sheetData><row r='1'>{}<c r='B1'><v>{one}</v></c></row><row r='2'>{}<c r='B2'><v>{two}</v></c></row><row r='3'>{}{cell}</row></sheetData>",
            text("A1", "Saw"),
            text("A2", "File"),
            text("A3", "Total")
        );
        let document = read("a.xlsx", workbook(&sheet, "", "<calcPr fullCalcOnLoad='1'/>"));
        let record = triage(&task, &json!({"total": saved.unwrap_or(one)}).to_string(), Some(&document));
        assert_eq!(record.is_accepted(), saved == Some(value), "{cell}: {:?}", record.violations);
        assert!(
            record
                .violations
                .iter()
                .all(|own| own.rule == "bad_input" && own.message.contains("sheet One: the formula in B3"))
        );
    }
}

#[test]
fn check_boxes_of_cells_of_fonts_and_of_forms_are_read() {
    let styles = "<fonts><font/><font><name val='Wingdings'/></font></fonts><cellXfs><xf/><xf fontId='1'/>\
        <xf><extLst><ext><xfpb:xfComplement i='0'/></ext></extLst></xf></cellXfs>";
    let sheet = format!(
        "<sheetData><row r='1'><c r='A1' s='1' t='inlineStr'><is><t>o</t></is></c>{}</row>\
         <row r='2'><c r='A2' s='2' t='b'><v>1</v></c>{}</row></sheetData>",
        text("B1", "Sea"),
        text("B2", "Air")
    );
    let control = "<xml><v:shape><v:textbox><div><font>By<br>road</font></div></v:textbox><x:ClientData ObjectType='Checkbox'>\
        <x:Anchor>0, 5, 1, 18, 1, 30, 3, 2</x:Anchor><x:Checked>1</x:Checked></x:ClientData></v:shape></xml>";
    let file = with_parts(&sheet, styles, "", &[("xl/drawings/controls.vml", control.into())]);
    assert_eq!(read("a.xlsx", file).text, "[ ]\tSea\n[x]\tAir\n[x] By road");
}
