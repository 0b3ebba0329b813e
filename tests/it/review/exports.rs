//! Exports: their formats, their columns, and the files that they may replace.

use std::fs;
use std::io::Read;

use calamine::{Data, Reader, Xlsx};
use rightshape::cascade::RunFile;
use rightshape::lint::Violation;
use serde_json::{Value, json};

use super::{BILLS, bill, copy_folder, record, write_bill_task};
use crate::cascade::command::Desk;

fn one_bill() -> Desk {
    let desk = Desk::new(&[]);
    write_bill_task(&desk, &[], true);
    desk.write("inbox/a.txt", &bill(1));
    desk.write("inbox/b.txt", &bill(2));
    desk
}

/// A run of `order.json` in which `a` is accepted, `b` has two values in doubt, and `c` is rejected.
fn orders() -> Desk {
    let desk = Desk::new(&[]);
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let list = |items: Value| json!({"type": "array", "items": items});
    let [text, number] = ["string", "number"].map(|kind| json!({"type": kind}));
    let item = object(json!({"name": text, "price": number, "parts": list(object(json!({"code": text})))}));
    let date = json!({"type": "string", "format": "date"});
    let vendor = object(json!({"name": text}));
    let schema = json!({"id": text, "items": list(item), "date": date, "paid": {"type": "boolean"}, "vendor": vendor, "tags": list(text)});
    desk.write("order.json", &object(schema).to_string());
    desk.write("rows.csv", "id,text\na,One\nb,Two\nc,Three\n");
    desk.run("extract --schema order.json --model none rows.csv --out run.jsonl");
    let items = json!([{"name": "=Desk", "price": 200, "parts": [{"code": "007"}]}, {"name": "Lamp", "price": 7.5}]);
    let value = json!({"tags": ["x"], "vendor": {"name": "North"}, "paid": true, "date": "2031-03-04", "items": items, "id": "R-1"});
    desk.write("answer.json", &value.to_string());
    for id in ["a", "c"] {
        assert_eq!(desk.run(&format!("resolve run.jsonl {id} answer.json")).status, 0);
    }
    desk.run("resolve run.jsonl c --reject private");
    let mut doubted = record(&desk, "b");
    (doubted.status, doubted.value, doubted.candidate) =
        (rightshape::cascade::Status::Failed, Value::Null, Some(value));
    doubted.violations = ["/date", "/items/1/price"].map(|field| Violation::new("ungrounded", field, "no")).into();
    RunFile::open(desk.path().join("run.jsonl")).unwrap().append(&doubted).unwrap();
    desk
}

#[test]
fn a_workbook_has_typed_cells_a_sheet_for_each_list_and_marks_what_is_in_doubt() {
    let desk = orders();
    assert_eq!(desk.run("export run.jsonl --out out.XLSX").status, 0);
    let mut book: Xlsx<_> = calamine::open_workbook(desk.path().join("out.XLSX")).unwrap();
    assert_eq!(book.sheet_names(), ["documents", "items", "items.parts", "tags"]);
    let mut rows = |sheet: &str| {
        let cell = |cell: &Data| match cell {
            Data::String(text) => format!("'{text}"),
            Data::DateTime(date) => format!("day {}", date.as_f64()),
            other => other.to_string(),
        };
        let rows = book.worksheet_range(sheet).unwrap();
        let mut rows: Vec<_> =
            rows.rows().map(|row| row.iter().take(7).map(cell).collect::<Vec<_>>().join(" ")).collect();
        rows[1..].sort();
        rows
    };
    assert_eq!(
        rows("documents"),
        [
            "'id 'status 'value.id 'date 'paid 'vendor.name 'in_doubt",
            "'a 'accepted 'R-1 day 47911 true 'North ",
            "'b 'failed 'R-1 day 47911 true 'North '/date /items/1/price",
            "'c 'failed     'all",
        ]
    );
    assert_eq!(rows("items")[..3], ["'id 'row 'name 'price", "'a 1 '=Desk 200", "'a 2 'Lamp 7.5"]);
    assert_eq!(rows("items.parts"), ["'id 'parent_row 'row 'code", "'a 1 1 '007", "'b 1 1 '007"]);

    // Of the sheet of items, only one cell below the header has a style.
    let mut parts = zip::ZipArchive::new(fs::File::open(desk.path().join("out.XLSX")).unwrap()).unwrap();
    let mut part = |name: &str| {
        let mut text = String::new();
        parts.by_name(name).unwrap().read_to_string(&mut text).unwrap();
        text
    };
    let sheet = part("xl/worksheets/sheet2.xml");
    let styled: Vec<_> =
        sheet.split_once("</row>").unwrap().1.split("<c ").filter(|cell| cell.contains(" s=")).collect();
    assert!(
        matches!(styled[..], [cell] if cell.contains("<v>7.5</v>")) && part("xl/styles.xml").contains("FFEB9C"),
        "{styled:?}"
    );
}

#[test]
fn a_database_has_the_same_tables_and_no_value_that_is_in_doubt() {
    let desk = orders();
    for name in ["out.db", "out.sqlite"] {
        assert_eq!(desk.run(&format!("export run.jsonl --out {name}")).status, 0);
        let database = rusqlite::Connection::open(desk.path().join(name)).unwrap();
        let ask = |sql: &str| database.query_row(sql, (), |row| row.get::<_, String>(0)).unwrap();
        assert_eq!(
            ask("SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table'"),
            "documents,items,items.parts,tags"
        );
        let joined = "SELECT group_concat(json_array(id, date, paid, price), '' ORDER BY id, row) FROM documents JOIN items USING (id)";
        assert_eq!(ask(joined), r#"["a","2031-03-04",1,200]["a","2031-03-04",1,7.5]["b",null,1,200]["b",null,1,null]"#);
        assert_eq!(ask("SELECT code FROM \"items.parts\""), "007");
    }
}

#[test]
fn json_lines_has_the_current_records_and_another_ending_is_refused() {
    let desk = orders();
    desk.run("export run.jsonl --out out.jsonl");
    let records: Vec<rightshape::Record> =
        desk.read("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(records.len() == 3 && desk.current().iter().all(|record| records.contains(record)));
    let ran = desk.run("export run.jsonl --out out.parquet");
    assert!(ran.status == 2 && ran.err.contains(".xlsx") && !desk.path().join("out.parquet").exists(), "{}", ran.err);
}

#[test]
fn a_csv_has_a_failed_documents_sure_fields_only_if_asked() {
    let desk = orders();
    let rows_of_b = |flags: &str| {
        let csv = desk.run(&format!("export run.jsonl{flags}")).out;
        csv.lines()
            .filter(|line| line.starts_with("b,"))
            .map(|line| line.split(",first_pass").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(rows_of_b(""), ["b,failed,,,,,,,,"]);
    assert_eq!(
        rows_of_b(" --sure-fields"),
        [
            "b,failed,R-1,'=Desk,200,007,,true,North,x,/date /items/1/price",
            "b,failed,R-1,Lamp,,,,true,North,x,/date /items/1/price"
        ]
    );
}

#[test]
fn columns_follow_the_schema_whatever_the_data() {
    let desk = orders();
    desk.write("empty.txt", "");
    desk.run("extract --schema order.json --model none empty.txt --out other.jsonl");
    for run in ["run.jsonl", "other.jsonl"] {
        let header = "id,status,value.id,items.name,items.price,items.parts.code,date,paid,vendor.name,tags,path,model,violations";
        assert_eq!(desk.run(&format!("export {run}")).out.lines().next(), Some(header));
    }
}

#[test]
fn an_export_goes_beside_a_file_that_was_edited_or_was_never_ours() {
    let desk = one_bill();
    desk.write("ledger.csv", "year,sum\n2030,7\n");
    let ran = desk.run(&BILLS.replace("run.csv", "ledger.csv"));
    assert!(ran.status == 0 && ran.err.contains("the export is in ledger.new.csv"), "{}", ran.err);
    assert_eq!(
        (desk.read("ledger.csv"), desk.read("ledger.new.csv").lines().count()),
        ("year,sum\n2030,7\n".into(), 3)
    );

    // An edit that keeps the length and the time is one too. The export lies among the inputs, and is none.
    let line = BILLS.replace("run.csv", "inbox/run.csv");
    desk.run(&line);
    let (path, edited) = (desk.path().join("inbox/run.csv"), desk.read("inbox/run.csv").replace("1.5", "7.5"));
    let time = path.metadata().unwrap().modified().unwrap();
    desk.write("inbox/run.csv", &edited);
    fs::File::options().append(true).open(path).unwrap().set_modified(time).unwrap();
    assert!(desk.run(&line).err.contains("the export is in inbox/run.new.csv"));
    let mut daemon = crate::serve::Daemon::start(&mut desk.command(&format!("{line} --watch --settle 0")));
    daemon.says("watching");
    desk.write("inbox/c.txt", &bill(3));
    crate::serve::wait_until(|| desk.read("inbox/run.new.csv").contains("B-3"));
    assert_eq!((desk.read("inbox/run.csv"), desk.current().len()), (edited, 3));
    assert!(!desk.path().join("inbox/run.new-2.csv").exists());
}

#[test]
fn a_new_run_of_an_old_name_leaves_the_old_ones_csv() {
    let desk = one_bill();
    desk.run(&BILLS.replace("run.csv", "january.csv"));
    let january = desk.read("january.csv");
    fs::remove_file(desk.path().join("run.jsonl")).unwrap();
    desk.write("february/c.txt", &bill(3));
    desk.run("extract --task bill --model none february --out run.jsonl");
    assert_eq!(desk.run("resolve run.jsonl february/c.txt --reject private").status, 0);
    assert_eq!((desk.read("january.csv"), desk.current().len()), (january, 1));
}

#[test]
fn a_copy_of_the_folder_is_a_run_of_its_own() {
    let (desk, copy) = (one_bill(), Desk::new(&[]));
    desk.run(BILLS);
    let before = desk.read("run.csv");
    copy_folder(desk.path(), copy.path());
    assert_eq!(copy.run("resolve run.jsonl inbox/a.txt --reject private").err, "");
    assert!(copy.read("run.csv").contains("inbox/a.txt,failed"));
    assert_eq!((copy.read("run.csv"), desk.read("run.csv")), (copy.run("export run.jsonl").out, before));
}
