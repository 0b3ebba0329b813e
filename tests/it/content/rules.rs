use rightshape::document::Reader;
use rightshape::{Document, Task, triage};
use serde_json::{Value, json};

use super::{against, broken, task, task_in};

pub fn schema() -> Value {
    let date = json!({"type": "string", "format": "date"});
    json!({"type": "object", "properties": {
        "customer": {"type": "string"},
        "priority": {"anyOf": [{"enum": ["low", "high", "none"]}, {"type": "null"}]},
        "discount": {"type": "number", "maximum": 100},
        "start": date,
        "end": date,
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "tax": {"type": "number"},
        "total": {"type": "number"},
    }, "$defs": {"item": {"type": "object", "required": ["sku"], "properties": {
        "sku": {"type": "string"}, "qty": {"type": "integer"}, "price": {"type": "number"}, "amount": {"type": "number"},
    }}}})
}

fn broken_by(toml: &str, answer: Value) -> Vec<String> {
    broken(&triage(&task(&schema(), toml), &answer.to_string(), None))
}

#[test]
fn every_violation_is_reported_with_its_rule_and_pointer() {
    let toml = "[sources.skus]\nvalues = ['A-1']\n[fields.'items.sku']\nsource = 'skus'\n[[rules.date_order]]\nstart = 'start'\nend = 'end'";
    let answer = json!({"priority": "soon", "discount": 140, "start": "2031-02-02", "end": "2031-02-01",
        "items": [{"sku": "A-1"}, {"sku": "A-2"}, {"sku": " N/A "}, {}]});
    let mut found = broken_by(toml, answer);
    found.sort();
    let expected = [
        "bad_enum /priority",
        "date_order /start",
        "hollow_field /items/2/sku",
        "hollow_field /items/3/sku",
        "out_of_range /discount",
        "unknown_reference /items/1/sku",
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_enum_member_or_an_allowed_null_is_not_hollow() {
    let mut schema = schema();
    schema["required"] = json!(["customer", "priority"]);
    let hollow = |toml, customer: Value, priority: Value| {
        broken(&triage(&task(&schema, toml), &json!({"customer": customer, "priority": priority}).to_string(), None))
    };
    assert_eq!(hollow("", json!("Wren"), json!("None")), [""; 0]);
    assert_eq!(hollow("", json!("Wren"), Value::Null), [""; 0]);
    for customer in [json!(""), json!(" \t"), json!("unknown"), json!("--"), Value::Null] {
        assert_eq!(hollow("", customer, json!("low")), ["hollow_field /customer"]);
    }
    assert_eq!(hollow("placeholders = ['k.A.']", json!("K.A."), json!("low")), ["hollow_field /customer"]);
    assert_eq!(hollow("placeholders = ['k.A.']", json!("NA"), json!("low")), [""; 0]);
}

#[test]
fn sums_are_exact_unless_a_tolerance_is_set() {
    let rule = "[[rules.sum]]\nparts = ['items.amount', 'tax']\ntotal = 'total'\n";
    let answer =
        |total: f64| json!({"items": [{"sku": "a", "amount": 0.1}, {"sku": "b", "amount": 0.2}], "total": total});
    assert_eq!(broken_by(rule, answer(0.3)), [""; 0]);
    assert_eq!(broken_by(rule, answer(0.31)), ["aggregate_mismatch /total"]);
    assert_eq!(broken_by(&format!("{rule}tolerance = 0.01"), answer(0.31)), [""; 0]);
    assert_eq!(broken_by(rule, json!({"items": [], "total": 5})), ["aggregate_mismatch /total"]);
    assert_eq!(broken_by(rule, json!({"tax": 1, "total": 5})), [""; 0]);
}

#[test]
fn a_named_expression_reaches_into_lists() {
    let toml = "[[rules.assert]]\nname = 'line'\neach = 'items'\nthat = 'amount == qty * price and amount <= total'";
    let items =
        json!([{"sku": "a", "qty": 3, "price": 1.1, "amount": 3.3}, {"sku": "b", "qty": 2, "price": 1, "amount": 3}]);
    assert_eq!(broken_by(toml, json!({"items": items, "total": 9})), ["line /items/1/amount"]);
}

#[test]
fn expressions_give_what_the_manual_says() {
    let answer = json!({"customer": "DE89 3704 0044 0532 0130 00", "priority": "low", "start": "2031-01-30", "end": "2031-03-01",
        "items": [{"sku": "4539578763621486", "qty": 2, "price": 1.25}, {"sku": "EUR", "qty": 1, "price": 4}], "total": 6.5});
    let fails = |that: &str| {
        !broken_by(&format!("[[rules.assert]]\nname = 'own'\nthat = \"{that}\""), answer.clone()).is_empty()
    };
    for truth in [
        "sum(items, qty * price) == total",
        "1 + 2 * 3 - 4 / 2 == 5",
        "count(items) == 2 and max(items.price) == 4 and min(total, 3) == 3",
        "end - start == 30 and start + 2 == '2031-02-01'",
        "priority in ['low', 'none'] and not present(tax) and tax == null",
        "round(abs(-total) / 4, 2) == 1.63",
        "iban(customer) and any(items, luhn(sku)) and any(items, currency(sku)) and not all(items, luhn(sku))",
        "matches(customer, '^DE[0-9 ]+$') and len(priority) == 3",
    ] {
        assert!(!fails(truth) && fails(&format!("not ({truth})")), "{truth}");
    }
    assert!(!fails("tax > 0") && !fails("tax <= 0"), "a rule on an absent field is skipped");
    assert!(fails("tax > 0 and total < 0") && fails("total / 0 == 1"));
}

#[test]
fn built_in_checks_catch_one_wrong_digit() {
    for (check, good, bad) in [
        ("iban", "GB82WEST12345698765432", "GB82WEST12345698765433"),
        ("luhn", "7992 7398 713", "7992 7398 714"),
        ("currency", "chf", "CHX"),
    ] {
        let toml = format!("[fields.customer]\ncheck = '{check}'");
        assert_eq!(broken_by(&toml, json!({"customer": good})), [""; 0]);
        assert_eq!(broken_by(&toml, json!({"customer": bad})), [format!("{check} /customer")]);
    }
}

#[test]
fn computed_fields_are_not_asked_for_and_need_no_grounding() {
    let task = task(
        &schema(),
        "[fields.total]\ncomputed = 'sum(items.amount)'\n[fields.'items.amount']\ncomputed = 'qty * price'",
    );
    let record =
        against(&task, &json!({"items": [{"sku": "A", "qty": 3, "price": 1.1}], "total": 99}), "3 of A at 1.10");
    assert_eq!(record.value, json!({"items": [{"sku": "A", "qty": 3, "price": 1.1, "amount": 3.3}], "total": 3.3}));
    let turns = task.messages(&Document::new("a", "text"));
    let prompt = &turns.iter().rfind(|turn| turn.content.contains("these fields")).unwrap().content;
    assert!(prompt.contains("- price") && !prompt.contains("total") && !prompt.contains("amount"), "{prompt}");
}

#[test]
fn a_large_source_set_shows_its_nearest_entries_and_checks_all() {
    let folder = tempfile::tempdir().unwrap();
    let rows: String = (0..100_000).map(|number| format!("SKU-{number:06};Part {number}\r\n")).collect();
    std::fs::write(
        folder.path().join("skus.csv"),
        format!("\u{feff}Stock list\r\n\r\nSKU;Name\r\n{rows}X-1;Brass hinge\r\n"),
    )
    .unwrap();
    let toml =
        "[sources.skus]\nfile = 'skus.csv'\ncolumn = 'sku'\nlabel = 'name'\n[fields.'items.sku']\nsource = 'skus'";
    let task = task_in(&folder, &schema(), toml).unwrap();
    let text = "Send sku-073219, a brass hinge and SKU-100000.";

    let prompt = task.messages(&Document::new("a", text)).pop().unwrap().content;
    assert!(
        prompt.contains("\"SKU-073219\"") && prompt.contains("\"X-1\" (Brass hinge)") && prompt.len() < 1500,
        "{prompt}"
    );
    let items = ["SKU-073219", "X-1", "SKU-100000", "SKU-000007"].map(|sku| json!({"sku": sku}));
    assert_eq!(
        broken(&against(&task, &json!({"items": items}), text)),
        ["unknown_reference /items/2/sku", "ungrounded /items/3/sku"]
    );
}

#[test]
fn a_request_brings_its_own_source_sets() {
    let mut document = Document::new("a", "C-1 or C-2");
    let named = task(&schema(), "[sources.customers]\n[fields.customer]\nsource = 'customers'");
    assert_eq!(broken(&triage(&named, r#"{"customer": "C-1"}"#, Some(&document))), ["unknown_reference /customer"]);
    for (task, set) in [(named, "customers"), (Task::from_schema("bare", schema()).unwrap(), "customer")] {
        document.context = [(set.to_owned(), vec!["C-1".to_owned()])].into();
        assert!(triage(&task, r#"{"customer": "C-1"}"#, Some(&document)).is_accepted());
        assert_eq!(broken(&triage(&task, r#"{"customer": "C-2"}"#, Some(&document))), ["unknown_reference /customer"]);
    }
}

#[test]
fn the_hash_follows_schema_prompt_and_rules_but_not_layout_or_policy() {
    let hash = |schema: &Value, toml| task(schema, toml).id().hash.clone();
    let plain = hash(&schema(), "instructions = \"\"\"a\nb\"\"\"");
    assert_eq!(
        plain,
        hash(&schema(), "\u{feff}# note\r\ninstructions = \"\"\"a\r\nb\"\"\"\r\n[escalation]\r\nwindow = 9")
    );
    assert_ne!(plain, hash(&schema(), "instructions = 'c'"));
    assert_ne!(plain, hash(&schema(), "instructions = \"a\\nb\"\n[fields.customer]\ngrounded = false"));
    assert_ne!(plain, hash(&json!({"type": "object"}), "instructions = \"a\\nb\""));
}

#[test]
fn each_ready_task_accepts_its_sample_and_its_examples() {
    for name in Task::ready_names() {
        let (task, folder) = (Task::load(name).unwrap(), std::path::Path::new("grammars").join(name));
        let sample = ["sample.txt", "sample.jsonl"]
            .map(|file| folder.join(file))
            .into_iter()
            .find(|path| path.exists())
            .unwrap();
        let document = Reader::new().read(&[sample]).next().unwrap().unwrap();
        let record = triage(&task, &std::fs::read_to_string(folder.join("sample.json")).unwrap(), Some(&document));
        assert!(record.is_accepted(), "{name}: {:?}", record.violations);

        let file: toml::Table = std::fs::read_to_string(folder.join("task.toml")).unwrap().parse().unwrap();
        for example in file.get("demonstrations").into_iter().flat_map(|examples| examples.as_array().unwrap()) {
            let mut document = Document::new("example", example["text"].as_str().unwrap());
            document.context = example.get("context").map(|sets| sets.clone().try_into().unwrap()).unwrap_or_default();
            let record = triage(&task, example["answer"].as_str().unwrap(), Some(&document));
            assert!(record.is_accepted(), "{name}: {:?}", record.violations);
        }
    }
}
