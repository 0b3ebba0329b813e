//! `/v1/extract` and `/v1/examples`.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ANSWER, Answered, RECEIPT, Served, saying, send};

pub(super) fn upload(served: &Served, fields: &[(&str, &str)], name: &str, bytes: &[u8]) -> Answered {
    let head = |name: &str| format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"");
    let parts: String = fields.iter().map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", head(name))).collect();
    let body = [format!("{parts}{}; filename=\"{name}\"\r\n\r\n", head("file")).as_bytes(), bytes, b"\r\n--cut--\r\n"]
        .concat();
    send(
        served
            .request(Method::POST, "/v1/extract")
            .header("content-type", "multipart/form-data; boundary=cut")
            .body(body),
    )
}

#[test]
fn gives_the_record_that_the_command_gives() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "--task receipt --out run.jsonl");
    served.desk.write("a.txt", RECEIPT);
    let expected = served.desk.run("extract --task receipt --model small a.txt").records().remove(0);
    let by_text = served.post("/v1/extract", json!({"id": "a.txt", "text": RECEIPT, "expected": {"total": 99.25}}));
    let by_file = upload(&served, &[], "C:/scans/a.txt", RECEIPT.replace('\n', "\r\n").as_bytes());
    for answered in [by_text, by_file] {
        served.assert_described("Record", &answered.json);
        let mut record: rightshape::Record = serde_json::from_value(answered.json).unwrap();
        (record.time, record.attempts[0].seconds) = (expected.time, expected.attempts[0].seconds);
        assert_eq!(record, expected);
    }
    assert!(small.requests().iter().all(|request| request.body == small.requests()[0].body));
    assert_eq!(served.desk.read("run.jsonl").lines().count(), 2);
}

#[test]
fn takes_a_schema_a_context_and_any_format() {
    let small = saying(&[r#"{"vendor": "V2"}"#]);
    let served = Served::on(&small, "");
    let schema = json!({"type": "object", "properties": {"vendor": {"type": "string"}}, "required": ["vendor"]});
    let fields =
        [("schema", &*schema.to_string()), ("context", r#"{"vendor": ["V1", "V2"]}"#), ("include_text", "true")];
    let record = upload(&served, &fields, "a.html", b"<html><body><p>Vendor <b>V2</b></p></body></html>").json;
    assert_eq!((&record["value"]["vendor"], record["text"].as_str().unwrap().trim()), (&json!("V2"), "Vendor V2"));

    let record =
        served.post("/v1/extract", json!({"schema": schema, "text": "V2", "context": {"vendor": ["V1", 7]}})).json;
    assert_eq!(record["violations"][0]["rule"], "unknown_reference");
    let record = upload(&served, &[("task", "receipt")], "broken.pdf", b"%PDF-1.7 and no more").json;
    assert_eq!((&record["id"], &record["violations"][0]["rule"]), (&json!("broken.pdf"), &json!("bad_input")));
}

#[test]
fn callers_cannot_name_a_file_a_url_or_a_model() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "--max-body 1");
    served.desk.write("own.json", "{}");
    for (body, status, code) in [
        (json!({"task": "receipt", "file": "receipt.txt"}), 400, "invalid_request"),
        (json!({"task": "receipt", "url": small.base_url()}), 400, "invalid_request"),
        (json!({"task": "own.json", "text": "a"}), 404, "task_not_found"),
        (json!({"schema": "own.json", "text": "a"}), 400, "invalid_schema"),
        (json!({"task": "receipt", "text": "a", "model": "smollm2-135m"}), 404, "model_not_found"),
        (json!({"text": "a"}), 400, "invalid_request"),
        (json!({"task": "receipt", "text": "a".repeat(5_000_000)}), 413, "body_too_large"),
    ] {
        served.post("/v1/extract", body).assert_error(status, code);
    }
    send(served.request(Method::POST, "/v1/extract").body("[".repeat(100_000))).assert_error(400, "invalid_request");
    // A row that names a file is only text here.
    let record =
        upload(&served, &[("task", "receipt"), ("include_text", "true")], "a.jsonl", br#"{"file": "receipt.txt"}"#);
    assert_eq!(record.json["text"], r#"{"file": "receipt.txt"}"#);
    assert_eq!(small.requests().len(), 1);
}

#[test]
fn a_correction_is_normalised_and_replaces_the_one_before() {
    let small = saying(&[ANSWER]);
    let served = Served::on(&small, "");
    let save = |total: &str| {
        let mut expected: Value = serde_json::from_str(ANSWER).unwrap();
        expected["total"] = total.into();
        served.post("/v1/examples", json!({"task": "receipt", "id": "a", "text": RECEIPT, "expected": expected}))
    };
    assert_eq!(save("77.10").json["warnings"][0]["rule"], "ungrounded");
    assert_eq!(save("RM 21.40").json["examples"], 1);
    save("lots").assert_error(422, "schema");
    let row: Value = serde_json::from_str(&served.desk.read("corrections/receipt.jsonl")).unwrap();
    assert_eq!(row, json!({"id": "a", "text": RECEIPT, "expected": serde_json::from_str::<Value>(ANSWER).unwrap()}));
}
