//! The forms that a table takes, each read by code alone.

use rightshape::Task;
use serde_json::json;

use super::printed::workbook;
use super::{accepted, assert_refused, by_code, file, list, list_task, rows};
use crate::documents::markup::{docx, paragraph};
use crate::documents::pdf::{draw, pdf};

#[test]
fn every_format_gives_the_same_rows() {
    let task = list_task("stock", "", "name note? count:integer");
    let html = "<p>Name the stock.<table><tr><th>Name<th>Note<th>Count<tr><td>Oak, planed<td><td>12<tr><td>Ash<td>Dry<td>7</table>";
    for (name, text) in [
        ("a.md", "| Name | Note | Count |\n|---|---|--:|\n| **Oak, planed** | | 12 |\n| Ash | Dry | 7 |"),
        ("a.txt", "Name,Note,Count\n\"Oak, planed\",,12\nAsh,Dry,7"),
        ("a.txt", "Name;Note;Count\nOak, planed;;12\nAsh;Dry;7"),
        ("a.txt", "Name\tNote\tCount\nOak, planed\t\t12\nAsh\tDry\t7"),
        (
            "a.txt",
            "Name          Note   Count\n-----------   ----   -----\nOak, planed             12\nAsh           Dry        7",
        ),
        ("a.html", html),
        ("a.eml", &format!("From: a@example.org\nSubject: Stock\nContent-Type: text/html\n\n{html}")),
    ] {
        assert_eq!(accepted(&task, name, text), ["Oak, planed||12", "Ash|Dry|7"], "{text}");
    }
}

#[test]
fn a_merged_cell_gives_its_value_to_each_row() {
    let task = list_task("depots", "", "region? depot pallets:integer");
    let html = "<table><tr><th>Region<th>Depot<th>Pallets<tr><td rowspan=2>North<td>Alnby<td>120<tr><td>Corfe<td>85<tr><td><td>Firle<td>47";
    let cell = |merge: &str, text: &str| format!("<w:tc><w:tcPr>{merge}</w:tcPr>{}</w:tc>", paragraph(text));
    let row =
        |merge: &str, [a, b, c]: [&str; 3]| format!("<w:tr>{}{}{}</w:tr>", cell(merge, a), cell("", b), cell("", c));
    let body = [
        row("", ["Region", "Depot", "Pallets"]),
        row("<w:vMerge w:val='restart'/>", ["North", "Alnby", "120"]),
        row("<w:vMerge/>", ["", "Corfe", "85"]),
        row("", ["", "Firle", "47"]),
    ];
    let expected = ["North|Alnby|120", "North|Corfe|85", "|Firle|47"];
    assert_eq!(accepted(&task, "a.html", html), expected);
    assert_eq!(accepted(&task, "a.docx", docx(&format!("<w:tbl>{}</w:tbl>", body.concat()))), expected);
}

#[test]
fn a_typed_cell_does_not_pass_through_text() {
    let text = |place: &str, text: &str| format!("<c r='{place}' t='inlineStr'><is><t>{text}</t></is></c>");
    let sheet = format!(
        "<sheetData><row r='1'>{}{}</row><row r='2'>{}<c r='B2'><v>1.125</v></c></row></sheetData>",
        text("A1", "Name"),
        text("B1", "Weight"),
        text("A2", "Oak")
    );
    let task = list_task("stock", "", "name weight:number").with_locale("de".parse().unwrap());
    assert_eq!(accepted(&task, "a.xlsx", workbook(&sheet)), ["Oak|1.125"]);
}

#[test]
fn single_spaces_part_cells_by_their_types() {
    let task = list_task("samples", "", "code site depth:number unit");
    let text = "Code Site Depth Unit\nB-1 North field 12.5 m\nB-2 Old quarry road 3 m\nB-3 Mill 140 cm\n";
    assert_eq!(
        accepted(&task, "a.txt", text),
        ["B-1|North field|12.5|m", "B-2|Old quarry road|3|m", "B-3|Mill|140|cm"]
    );
    assert_refused(&task, &format!("{text}B-4 Pond 2 7\nB-5 Weir 9 m\n"), "B-4 Pond");
}

#[test]
fn the_records_may_be_the_columns() {
    let task = list_task("plans", "", "plan seats:integer storage price:number");
    let text =
        "Plan\tBasic\tTeam\tFirm\nSeats\t1\t10\t200\nStorage\tSmall\tLarge\tUnlimited\nPrice\t4.50\t39.00\t610.00";
    assert_eq!(accepted(&task, "a.txt", text), ["Basic|1|Small|4.5", "Team|10|Large|39", "Firm|200|Unlimited|610"]);
}

#[test]
fn rows_may_be_nested_under_rows() {
    let mut orders = list("", "order customer");
    orders["items"]["properties"]["parts"] = list("", "part count:integer");
    let task = Task::from_schema("own", json!({"type": "object", "properties": {"orders": orders}})).unwrap();
    let text = "Order   Customer      Part    Count\nA-17    Pell Dairy    Hinge       4\n                      Bolt       12\nA-18    Wren Bakery   Latch       1\n";
    let record = by_code(&task, &file("a.txt", text));
    let parts = json!([{"part": "Hinge", "count": 4}, {"part": "Bolt", "count": 12}]);
    assert_eq!(
        record.value["orders"][0],
        json!({"order": "A-17", "customer": "Pell Dairy", "parts": parts}),
        "{:?}",
        record.violations
    );
    assert_eq!(record.value["orders"][1]["parts"], json!([{"part": "Latch", "count": 1}]));
}

#[test]
fn a_title_or_a_group_heading_shares_the_rows_out() {
    let lists = json!({"earnings": list("", "kind sum:number"), "deductions": list("", "kind sum:number")});
    let task = Task::from_schema("own", json!({"type": "object", "properties": lists})).unwrap();
    for text in [
        "Earnings\nKind\tSum\nWage\t900.00\nBonus\t50.00\n\nDeductions\nKind\tSum\nPension\t45.00\nUnion\t8.00",
        "Kind\tSum\nEarnings\nWage\t900.00\nBonus\t50.00\nDeductions\nPension\t45.00\nUnion\t8.00",
    ] {
        let value = by_code(&task, &file("a.txt", text)).value;
        assert_eq!(rows(&value), ["Wage|900", "Bonus|50"], "{text}");
        assert_eq!(rows(&json!({"own": value["deductions"]})), ["Pension|45", "Union|8"]);
    }
}

#[test]
fn the_description_says_whether_sums_are_rows() {
    let text = "Land\tFarms\nAlnby\t120\nCorfe\t85\nTotal\t205";
    for (description, count) in [("", 2), ("Each land, totals included", 3), ("Every land, without the Total row", 2)] {
        assert_eq!(accepted(&list_task("lands", description, "land farms:integer"), "a.txt", text).len(), count);
    }
    let task = list_task("stock", "", "name count:integer");
    let text = "Name\tCount\nSoap\t3\nTotal Care shampoo\t9\nTowel\t2";
    assert_eq!(accepted(&task, "a.txt", text), ["Soap|3", "Total Care shampoo|9", "Towel|2"]);
}

#[test]
fn a_table_beside_prose_has_none_of_it() {
    let prose = [
        "The larger farms sold most of their grain to the",
        "mills on the river, while those in the hills kept it",
        "for their own cattle and sold only what was left",
        "at the end of the winter, when prices were high.",
    ];
    let table = [["Land", "Farms"], ["Alnby", "120"], ["Corfe", "85"], ["Firle", "47"]];
    let mut content = String::new();
    for ((line, [land, farms]), row) in prose.into_iter().zip(table).zip(0..) {
        content += &draw(&[(40, 100 + 12 * row, line), (330, 100 + 14 * row, land), (420, 100 + 14 * row, farms)]);
    }
    let task = list_task("lands", "", "land farms:integer");
    assert_eq!(accepted(&task, "a.pdf", pdf(&[&content])), ["Alnby|120", "Corfe|85", "Firle|47"]);
}

#[test]
fn rules_tell_the_rows_of_a_table_of_words() {
    let lines = [
        (100, "Kind of", "Remedy"),
        (112, "fault", ""),
        (130, "Loose", "Tighten"),
        (142, "Handrail", "Both bolts"),
        (160, "Leak", "Seal"),
        (172, "", "Test"),
        (190, "Draught", "Fit a strip"),
    ];
    let content: String = lines.into_iter().map(|(y, left, right)| draw(&[(50, y, left), (200, y, right)])).collect();
    let rules: String = [88, 118, 148, 178, 196].map(|y| format!("45 {0} m 320 {0} l S\n", 800 - y)).concat();
    let task = list_task("faults", "", "kind_of_fault remedy");
    assert_eq!(
        accepted(&task, "a.pdf", pdf(&[&(content + &rules)])),
        ["Loose Handrail|Tighten Both bolts", "Leak|Seal Test", "Draught|Fit a strip"]
    );
}

#[test]
fn headings_over_columns_of_words_may_wrap() {
    let task = list_task("rooms", "", "room wheelchair_access induction_loop");
    for head in [
        "         Wheelchair    Induction\n         access        loop\n",
        "         Wheelchair    Induction\n         access at     loop for\n         the door      hearing\n",
    ] {
        let text = format!(
            "{head}Hall     Ramp          Fitted\nAttic    Stairs        Portable\nYard     Level         Absent\n"
        );
        let record = by_code(&task, &file("a.txt", &text));
        let expected = ["Hall|Ramp|Fitted", "Attic|Stairs|Portable", "Yard|Level|Absent"];
        assert_eq!(rows(record.answer().unwrap()), expected, "{text}");
    }
}

#[test]
fn a_headers_second_line_is_no_row_though_a_balance_stands_above() {
    let text = "Opening balance   30.06.2031   in EUR      495,55\n\
                Booking     Value       Text               Amount\n\
                day                                        in EUR\n\
                01.07.2031  01.07.2031  Fee                 -0,50\n\
                02.07.2031  02.07.2031  Rent              -400,05\n\
                04.07.2031  04.07.2031  Refund              12,00\n";
    let record = by_code(&list_task("entries", "", "text amount:number"), &file("a.txt", text));
    assert_eq!(rows(record.answer().unwrap()), ["Fee|-0.5", "Rent|-400.05", "Refund|12"]);
}

#[test]
fn a_greeting_is_no_header() {
    let task = list_task("results", "", "name remark");
    for text in
        ["Dear Ada,\nYour zinc is low, so eat well\nIron is fine, as before", "Hello;\nZinc low; eat\nIron fine; rest"]
    {
        assert_refused(&task, text, "no table");
    }
}

#[test]
fn a_label_may_wrap_above_its_figures_and_an_error_stand_under_them() {
    let task = list_task("lands", "", "land farms:number yield:number");
    let head = "Land                    Farms    Yield\nAlnby                     120      4.5\n";
    let wrapped =
        "Northern Corfe and the\n  Isles                    85      3.1\nFirle                      47      2.2";
    assert_eq!(
        accepted(&task, "a.txt", format!("{head}{wrapped}")),
        ["Alnby|120|4.5", "Northern Corfe and the Isles|85|3.1", "Firle|47|2.2"]
    );
    let errors = "                          (3)    (0.2)\nFirle                      47      2.2\n                          (1)    (0.4)";
    assert_eq!(accepted(&task, "a.txt", format!("{head}{errors}")), ["Alnby|120|4.5", "Firle|47|2.2"]);
}

#[test]
fn what_is_left_open_is_refused_with_its_reason() {
    let task = list_task("results", "", "name result:number");
    assert_refused(&task, "Name\tResult\nLead\t<0.5\nZinc\t2.5\nIron\t3.5", "is a bound");
    assert_refused(&task, "Name\tResult\nZinc\t2.5\nLead\tpending\nIron\t3.5\nTin\t1.5", "is not of its type");
    assert_refused(&task, "Name\tLimit\tFound\nZinc\t5\t2.5\nIron\t9\t3.5", "no heading plainly names");
    let text = "Bill\tState\nA-1\tPaid\nA-2\tOverdue\nA-3\tPaid";
    assert_refused(&list_task("overdue_bills", "", "bill state"), text, "only some");
}

#[test]
fn figures_keep_their_units_and_marks_out() {
    let task = list_task("stock", "", "name size area:number change:number");
    let text = "Name\tSize\tArea\tChange\nWater\t12 x 1,0l\t3 m²\t(1,275)\nTurf\t300 x 100\t4.5*\t+20\nTile\tS\t12\t−3";
    assert_eq!(accepted(&task, "a.txt", text), ["Water|12 x 1,0l|3|-1275", "Turf|300 x 100|4.5|20", "Tile|S|12|-3"]);
}
