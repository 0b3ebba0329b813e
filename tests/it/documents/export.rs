use rightshape::cascade::RunFile;
use rightshape::eval::export_csv;
use serde_json::{Value, json};

use super::fixture;
use super::run_file::{record, scratch};

/// The lines of the export, without the last three columns.
fn export(values: &[(&str, Value)]) -> Vec<String> {
    let (_folder, path) = scratch();
    let run = RunFile::open(&path).unwrap();
    values.iter().for_each(|(id, value)| run.append(&record(id, value.clone())).unwrap());
    let mut csv = Vec::new();
    export_csv(&path, &mut csv).unwrap();
    String::from_utf8(csv).unwrap().lines().map(|line| line.rsplitn(4, ',').last().unwrap().to_owned()).collect()
}

#[test]
fn fields_are_flattened_and_items_become_rows() {
    let items = json!([{"name": "Desk", "sum": 200}, {"name": "Lamp", "sum": 7.5}]);
    let lines = export(&[
        ("a", json!({"outdated": true})),
        (
            "a",
            json!({"id": "R-7", "vendor": {"name": "North"}, "tags": ["x", "y"], "items": items, "taxes": [{"rate": 20}]}),
        ),
        ("b", json!({"id": "R-8", "vendor": null, "tags": [], "items": []})),
    ]);
    let expected = [
        "id,status,value.id,vendor.name,tags,items.name,items.sum,taxes.rate",
        "a,accepted,R-7,North,x; y,Desk,200,",
        "a,accepted,R-7,North,x; y,Lamp,7.5,",
        "a,accepted,R-7,North,x; y,,,20",
        "b,accepted,R-8,,,,,",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn text_never_becomes_a_formula() {
    let lines =
        export(&[("=id", json!({"@key": "=1+1", "phone": "+44 20", "tab": "\tx", "list": ["-a"], "credit": -4.5}))]);
    assert_eq!(lines, ["id,status,'@key,phone,tab,list,credit", "'=id,accepted,'=1+1,'+44 20,'\tx,'-a,-4.5"]);
}

#[test]
fn a_failed_document_shows_its_reasons_and_no_values() {
    let mut csv = Vec::new();
    export_csv(fixture("run-v1.jsonl"), &mut csv).unwrap();
    assert_eq!(
        String::from_utf8(csv).unwrap(),
        "id,status,total,path,model,violations\na.pdf,accepted,42.5,first_pass,smollm2-135m,\n\
         b.pdf,failed,,first_pass,smollm2-135m,ungrounded at /total: the document does not hold 99\n"
    );
}
