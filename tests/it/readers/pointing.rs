//! The model points at what the page offers, and that mends a draft as well as doubts it.

use std::sync::Arc;

use rightshape::{Cascade, Document, Record, Task};
use serde_json::{Value, json};

use super::bare;
use crate::content::broken;
use crate::remote::mock::{Api, Mock, Received, Reply};

fn task(fields: Value) -> Task {
    let required: Vec<_> = fields.as_object().unwrap().keys().collect();
    bare(json!({"type": "object", "properties": fields, "required": required}))
}

/// A server that gives `draft`, and then `pointed` for every question.
fn server(draft: Reply, pointed: Value) -> Mock {
    Mock::scripted(Api::Compatible, [draft, Reply::text(pointed)])
}

fn extract(own: &Mock, task: &Task, text: &str) -> Record {
    Cascade::new(Arc::new(own.model("on_site = true"))).extract(task, &Document::new("test", text))
}

#[test]
fn a_value_of_the_wrong_type_or_off_the_page_is_read_again() {
    for (shape, text, drafted, pointed, right) in [
        (json!({"type": "boolean"}), "Smoker? No", json!("Nope"), json!(false), json!(false)),
        (json!({"enum": ["male", "female"]}), "Sex M", json!("M"), json!("male"), json!("male")),
        (json!({"enum": ["sale", "dividend"]}), "Udbytte 2031", json!("udbytte"), json!("dividend"), json!("dividend")),
        (json!({"type": ["number", "null"]}), "Price: TBD", json!("to be told"), Value::Null, Value::Null),
        (json!({"type": "number"}), "Units 24.706 at 1.50", json!(24706), json!("24.706"), json!(24.706)),
    ] {
        let own = server(Reply::text(json!({"it": drafted})), json!({"it": pointed}));
        let record = extract(&own, &task(json!({"it": shape})), text);
        assert_eq!(record.answer().unwrap()["it"], right, "{text}: {record:?}");
        assert!(record.violations.iter().all(|violation| violation.rule == "low_confidence"), "{record:?}");
    }
}

#[test]
fn the_mask_has_only_the_pages_own_values_and_none() {
    let fields = json!({"sum": {"type": "number"}, "day": {"type": "string", "format": "date"}});
    let own = server(Reply::text(r#"{"sum": 1, "day": "x"}"#), json!({}));
    extract(&own, &task(fields), "On 14 May 2031 we took 12.50, and by 20 May 2031 gave back 3.00");
    let allowed = |key: &str| {
        let of_the_key = |request: &Received| Some(request.schema()?["properties"].get(key)?["enum"].clone());
        own.requests()[1..].iter().find_map(of_the_key).unwrap_or_else(|| panic!("{key}: {:?}", own.requests()))
    };
    assert_eq!(allowed("sum"), json!(["12.50", "3.00", null]));
    assert_eq!(allowed("day"), json!(["14 May 2031", "2031-05-14", "20 May 2031", "2031-05-20", null]));
}

#[test]
fn a_member_counts_for_more_with_a_printed_word_as_its_evidence() {
    let read = |word: &str| {
        let own = server(Reply::text(r#"{"deal": "x"}"#), json!({"word": word, "deal": "sale"}));
        let record = extract(&own, &task(json!({"deal": {"enum": ["sale", "gift"]}})), "Beleg 7\nVerkauf an Pell");
        record.fields["/deal"].clone()
    };
    let (printed, invented) = (read("Verkauf"), read("Vente"));
    assert_eq!((printed.span, invented.span), (Some([8, 15]), None));
    assert!(printed.confidence > invented.confidence, "{printed:?} {invented:?}");
}

#[test]
fn a_misspelt_text_is_asked_for_again_among_the_pages_words() {
    let answers = ["Mira Tel", "Mira Tel", "Mira Tell"].map(|name| Reply::text(json!({"guest": name})));
    let own = Mock::scripted(Api::Compatible, answers);
    let record = extract(&own, &task(json!({"guest": {"type": "string"}})), "For Mira Tell, with thanks");
    assert_eq!(record.answer().unwrap()["guest"], "Mira Tell");
    let runs = own.requests()[2].body["response_format"].to_string();
    assert!(runs.contains(r#""Mira Tell""#) && !runs.contains(r#""Mira Tel""#), "{runs}");
}

#[test]
fn the_fields_of_a_draft_that_was_cut_off_are_read_again() {
    let fields = json!({"host": {"type": "string"}, "fee": {"type": "number"}});
    let own = server(Reply::cut_off(r#"{"host": "Odo"#), json!({"host": "Odo Penn", "fee": "40.00"}));
    let record = extract(&own, &task(fields), "Odo Penn asks 40.00 for 2 nights");
    assert_eq!(record.answer(), Some(&json!({"host": "Odo Penn", "fee": 40.0})));
    assert!(!broken(&record).contains(&"truncated".into()), "{record:?}");
}

#[test]
fn the_whole_box_of_an_address_is_a_reading() {
    let text = "Deliver to   4 Mill Yard\n             Ludlow SY8 2PD\nCarrier      Ossel";
    let own = server(Reply::text(r#"{"site": "4 Mill Yard"}"#), json!({"site": "4 Mill Yard, Ludlow SY8 2PD"}));
    let record = extract(&own, &task(json!({"site": {"type": "string"}})), text);
    assert_eq!(record.answer().unwrap()["site"], "4 Mill Yard, Ludlow SY8 2PD");
}

#[test]
fn a_text_that_runs_on_into_a_code_or_another_fields_number_is_cut_there_or_doubted() {
    let fields = json!({"it": {"type": "string"}, "count": {"type": "integer"}});
    for (text, right, run_on) in [
        ("Sendung\nPalette JJD0149900772 14\nDanke", "JJD0149900772", "JJD0149900772 14"),
        (
            "Levering\nEiken plank geschaafd 8712345678906\n14 stuks",
            "Eiken plank geschaafd",
            "Eiken plank geschaafd 8712345678906",
        ),
    ] {
        let own = server(Reply::text(json!({"it": right, "count": 14})), json!({"it": run_on, "count": "14"}));
        let record = extract(&own, &task(fields.clone()), text);
        let is_offered = record.fields["/it"].readings.contains(&json!(right));
        assert!(is_offered || record.answer().unwrap()["it"] == right, "{record:?}");
    }
}

#[test]
fn a_currency_that_is_not_the_amounts_own_is_not_accepted() {
    let fields = json!({"paid": {"type": "number"}, "currency": {"type": "string"}});
    for (text, paid, drafted) in [
        ("Honorar USD 500.00\nKurs 0.9000\nÜberwiesen EUR 450.00", "450.00", "USD"),
        ("Hotel 1200.00 SEK\nDebitado 105.60 EUR", "105.60", "SEK"),
    ] {
        let answer = json!({"paid": paid, "currency": drafted});
        let record = extract(&server(Reply::text(&answer), answer), &task(fields.clone()), text);
        let is_doubted = record.violations.iter().any(|violation| violation.field == "/currency");
        assert!(is_doubted || record.answer().unwrap()["currency"] == "EUR", "{record:?}");
    }
}

#[test]
fn a_value_that_the_model_gives_twice_is_never_dropped_for_want_of_a_caption() {
    for (shape, text, given) in [
        (
            json!({"type": ["string", "null"]}),
            "Betreut durch\nAgentur Voss und Partner Nord,\nam Markt",
            json!("Agentur Voss und Partner Nord"),
        ),
        (json!({"type": ["boolean", "null"]}), "Tarifa no reembolsable", json!(false)),
    ] {
        let answer = json!({"it": given});
        let record = extract(&server(Reply::text(&answer), answer), &task(json!({"it": shape})), text);
        assert_eq!(record.answer().unwrap()["it"], given, "{record:?}");
    }
}

#[test]
fn the_next_heading_of_a_row_is_not_a_value() {
    for (text, right) in [
        ("Vessel\tFlag\tCall sign\nAnna Maersk\tDenmark\tOXBA2", "Anna Maersk"),
        ("Pier 4\tVessel\tMaster\tArrival\nLeith\tNordvik\tOdo Penn\t14 May 2031", "Nordvik"),
    ] {
        let record = super::read(&task(json!({"vessel": {"type": "string"}})), text);
        assert_eq!(record.answer().unwrap()["vessel"], right, "{record:?}");
    }
}

#[test]
fn a_miswritten_value_is_not_accepted_as_none() {
    for (shape, text, given) in
        [("number", "Vi sendte 42.50 i dag", json!(7)), ("string", "Ring 020 7946 0958", json!("0207946"))]
    {
        let (answer, task) = (json!({"it": given}), task(json!({"it": {"type": [shape, "null"]}})));
        let cascade = |own: &Mock| Cascade::new(Arc::new(own.model("on_site = true")));
        let (once, twice) = (server(Reply::text(&answer), json!({})), server(Reply::text(&answer), answer));
        for cascade in [cascade(&once).single_reading(), cascade(&twice)] {
            let record = cascade.extract(&task, &Document::new("test", text));
            assert!(!record.is_accepted() || !record.value["it"].is_null(), "{record:?}");
        }
    }
}

#[test]
fn pointing_that_repeats_the_descriptions_example_counts_for_less() {
    for (description, text, example, right) in [
        ("Where it is unloaded, such as Rotterdam", "Voss BV, Rotterdam, ships it to Leith", "Rotterdam", "Leith"),
        ("The drug (Ibuprofen)", "Stop Ibuprofen, and take Naproxen", "Ibuprofen", "Naproxen"),
    ] {
        let own = server(Reply::text(json!({"it": right})), json!({"it": example}));
        let record = extract(&own, &task(json!({"it": {"type": "string", "description": description}})), text);
        assert_eq!(record.answer().unwrap()["it"], right, "{record:?}");
    }
}

#[test]
fn a_number_is_given_without_its_sign_where_the_field_says_so() {
    for (description, right) in [("Tax withheld, without sign", 57.71), ("Positive if paid, negative if owed", -57.71)]
    {
        let own = server(Reply::text(r#"{"tax": "-57.71"}"#), json!({"tax": "-57.71"}));
        let record = extract(&own, &task(json!({"tax": {"type": "number", "description": description}})), "Tax -57.71");
        assert_eq!(record.value["tax"], right, "{record:?}");
    }
}

#[test]
fn a_paid_tier_gets_one_more_call_and_none_of_the_pages_figures_in_its_schema() {
    let fields = json!({"cost_centre": {"type": "string"}, "fee": {"type": "number"}, "host": {"type": "string"}});
    let draft = Reply::text(r#"{"cost_centre": "4 Mill Yard", "fee": 40, "host": "Odo Penn"}"#);
    let paid = server(draft, json!({"cost_centre": null, "fee": "40.00", "host": "Odo Penn"}));
    let document = Document::new("test", "Odo Penn\n4 Mill Yard\nFee: 40.00, tel 0161 4960");
    let record = Cascade::new(Arc::new(paid.model(""))).extract(&task(fields), &document);
    assert_eq!(broken(&record), ["low_confidence /cost_centre"]);
    assert_eq!(paid.requests().len(), 2);
    assert!(!paid.requests()[1].body["response_format"].to_string().contains("4960"));
}

#[test]
fn every_field_gets_its_verdict_also_when_another_has_failed() {
    let fields = json!({"share": {"type": "number", "maximum": 100}, "host": {"type": "string"}});
    let own =
        server(Reply::text(r#"{"share": 140, "host": "Odo Penn"}"#), json!({"share": "140", "host": "Mira Tell"}));
    let record = extract(&own, &task(fields), "Odo Penn\nMira Tell\nShare: 140% of 60");
    assert_eq!(broken(&record), ["out_of_range /share", "low_confidence /host"]);
}
