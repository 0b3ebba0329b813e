use std::sync::Arc;

use rightshape::cascade::Stage;
use rightshape::{Cascade, Document, Record, Task};
use serde_json::json;

use crate::content::broken;
use crate::remote::mock::{Api, Mock, Reply};

/// Extracts with a reader that copies what its part holds, and makes a total up where it has none.
fn extract(pages: &[&str]) -> Record {
    let reader = Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let after = |label: &str| prompt.lines().filter_map(|line| line.strip_prefix(label)).collect::<Vec<_>>();
        match after("Smudge").is_empty() {
            true => Reply::text(json!({"total": after("Total ").first().unwrap_or(&"777"), "skus": after("Item ")})),
            false => Reply::cut_off("{\"total\": "),
        }
    });
    let record = extract_with(&reader, pages);
    assert_eq!(record.attempts.len(), pages.len());
    record
}

fn extract_with(reader: &Mock, pages: &[&str]) -> Record {
    let schema = json!({"required": ["total"], "properties": {"total": {"type": "number"}, "skus": {"type": "array", "items": {"type": "string"}}}});
    let text = pages.iter().map(|page| format!("Page\n{page}\n{}\n\n", "Terms apply. ".repeat(80))).collect::<String>();
    Cascade::new(Arc::new(reader.model("context = 2450")))
        .single_reading()
        .extract(&Task::from_schema("order", schema).unwrap(), &Document::new("long", text))
}

#[test]
fn equal_rows_are_kept_where_each_part_prints_its_own() {
    let record = extract(&["Item A-1\nItem A-1", "Item Parking 5.00", "Item Parking 5.00\nTotal 9.50"]);
    assert_eq!(record.value["skus"], json!(["A-1", "A-1", "Parking 5.00", "Parking 5.00"]), "{:?}", record.violations);
}

#[test]
fn equal_rows_are_known_by_their_figure_where_their_words_are_not_printed() {
    let reader = Mock::scripted(Api::Compatible, [Reply::text(r#"{"moves": [{"kind": "debit", "sum": 5}]}"#)]);
    let row = json!({"properties": {"kind": {"enum": ["debit", "credit"]}, "sum": {"type": "number"}}});
    let task = Task::from_schema("bank", json!({"properties": {"moves": {"type": "array", "items": row}}})).unwrap();
    let page = |line| format!("{line}\n{}\n\n", "Terms apply. ".repeat(80));
    let text = ["Parking 5.00", "Parking 5.00", "No moves", "Parking 5.00"].map(page).concat();
    let record = Cascade::new(Arc::new(reader.model("context = 2450")))
        .single_reading()
        .extract(&task, &Document::new("long", text));
    assert_eq!(record.answer().unwrap()["moves"].as_array().unwrap().len(), 3, "{record:?}");
}

#[test]
fn a_name_that_is_mentioned_again_is_listed_once() {
    let record = extract(&["Item Ossel", "Item Ossel\nItem Pell\nTotal 9.50"]);
    assert_eq!(record.value["skus"], json!(["Ossel", "Pell"]));
    assert_eq!(record.notes, ["/skus: \"Ossel\" was given by two parts, and is listed once"]);
}

#[test]
fn a_part_that_is_refused_fails_the_document() {
    for refusal in [Reply::refusal("No."), Reply::text("I am sorry, but I cannot help with that.")] {
        let answers = [Reply::text(r#"{"total": 9.50, "skus": ["A-1"]}"#), refusal, Reply::text("{}")];
        let record = extract_with(&Mock::scripted(Api::Compatible, answers), &["Item A-1\nTotal 9.50", "Item B-2"]);
        assert!(!record.is_accepted() && record.violations[0].message.starts_with("part 2 of 2"), "{record:?}");
    }
}

#[test]
fn two_values_for_one_field_are_not_guessed_between() {
    assert_eq!(broken(&extract(&["Total 9.50", "Total 12.00"])), ["conflicting_values /total"]);
}

#[test]
fn a_part_with_no_answer_fails_the_document() {
    assert_eq!(broken(&extract(&["Total 9.50", "Smudge"])), ["truncated"]);
}

/// Extracts one field from a document whose middle holds `line`, and returns the length of each prompt.
fn extract_from_passages(line: &str) -> (Record, Vec<usize>) {
    let reader = Mock::start(Api::Compatible, |request| {
        Reply::text(json!({"deposit": request.prompt().contains("950").then_some(950)}))
    });
    let task = Task::from_schema("lease", json!({"properties": {"deposit": {"type": ["number", "null"]}}})).unwrap();
    let terms = "Terms apply to all.\n".repeat(500);
    let record = Cascade::new(Arc::new(reader.model("")))
        .single_reading()
        .extract(&task, &Document::new("long", terms.clone() + line + &terms));
    (record, reader.requests().iter().map(|request| request.prompt().len()).collect())
}

#[test]
fn the_likeliest_passages_are_read_first_and_the_rest_only_if_a_field_is_missing() {
    let (record, prompts) = extract_from_passages("Deposit: 950.00\n");
    assert!(matches!(prompts[..], [0..5000]) && record.value["deposit"] == 950, "{prompts:?}");
    assert!(record.notes[0].starts_with("read from the likeliest"));

    let (record, prompts) = extract_from_passages("Bond: 950\n");
    assert!(matches!(prompts[..], [0..5000, 20_000..30_000]) && record.value["deposit"] == 950, "{prompts:?}");
}

#[test]
fn a_second_draft_starts_as_the_first_did_and_has_every_line_once() {
    let reader = Mock::start(Api::Compatible, |_| Reply::text(json!({"deposit": null})));
    let task = Task::from_schema("lease", json!({"properties": {"deposit": {"type": ["number", "null"]}}})).unwrap();
    let lines: Vec<_> = (100..900).map(|number| format!("Clause K{number}X applies to all.\n")).collect();
    let cascade = Cascade::new(Arc::new(reader.model("on_site = true"))).single_reading();
    cascade.extract(&task, &Document::new("long", lines.concat()));

    let prompts: Vec<_> = reader.requests().iter().map(|request| request.prompt()).collect();
    let [first, second] = &prompts[..] else { panic!("{} prompts", prompts.len()) };
    let passages = &first[..first.rfind("applies to all.").unwrap()];
    assert!(second.starts_with(passages));
    assert!(lines.iter().all(|line| second.matches(line.trim()).count() == 1));
}

/// The prompts for a contract with one period in its middle, from a reader that finds no term.
fn contract_prompts(has_list: bool, is_whole: bool) -> Vec<String> {
    let answer = json!({"term_length": null, "term_unit": null, "host": "Pell Ltd"});
    let reader = Mock::start(Api::Compatible, move |_| Reply::text(&answer));
    let unit = json!({"enum": ["years", "months", null]});
    let mut properties =
        json!({"term_length": {"type": ["integer", "null"]}, "term_unit": unit, "host": {"type": "string"}});
    if has_list {
        properties["parties"] = json!({"type": "array", "items": {"type": "string"}});
    }
    let task = Task::from_schema("contract", json!({"properties": properties})).unwrap();
    let terms = "Each side keeps the other's secrets.\n".repeat(220);
    let text = format!("Between Pell Ltd and its guest.\n{terms}Notice takes ten days.\n{terms}");
    let cascade = Cascade::new(Arc::new(reader.model(""))).single_reading();
    let cascade = if is_whole { cascade.read_whole() } else { cascade };
    assert!(cascade.extract(&task, &Document::new("long", text)).is_accepted());
    reader.requests().iter().map(|request| request.prompt()).collect()
}

#[test]
fn every_page_is_searched_for_periods_and_a_list_is_read_whole() {
    let [prompt] = &contract_prompts(false, false)[..] else {
        panic!("a term that no other passage could hold was looked for again")
    };
    assert!(prompt.len() < 8000 && prompt.contains("ten days"), "{prompt}");
    assert!(contract_prompts(true, false)[0].len() > 16_000 && contract_prompts(false, true)[0].len() > 16_000);
}

#[test]
fn a_value_in_a_form_that_code_does_not_know_is_still_read() {
    let number = json!({"type": ["integer", "null"]});
    let unit = json!({"enum": ["years", "months", null]});
    for (field, other, line) in [
        ("term_length", "term_unit", "Die Laufzeit beträgt 24 Monate."),
        ("rentAmount", "rentPeriod", "The rent is 24 pounds."),
    ] {
        let reader = Mock::start(Api::Compatible, move |request| {
            Reply::text(json!({field: request.prompt().contains(line).then_some(24), other: null}))
        });
        let task = Task::from_schema("lease", json!({"properties": {field: number, other: unit}})).unwrap();
        let opening = if other == "rentPeriod" { "Notice takes ten days.\n" } else { "" };
        let terms = "Each side keeps the other's secrets.\n".repeat(220);
        let document = Document::new("long", format!("{opening}{terms}{line}\n{terms}"));
        let record = Cascade::new(Arc::new(reader.model(""))).single_reading().extract(&task, &document);
        assert_eq!(record.value[field], 24, "{:?}", record.violations);
    }
}

#[test]
fn a_passage_that_could_amend_a_value_is_never_left_unread() {
    let terms = "Each side keeps the other's secrets.\n".repeat(220);
    for (kind, clause, rider) in [
        (json!({"type": "number"}), "Rent: 950.00", "Rider 2. From May the sum in clause 4 is £1,100 instead."),
        (json!({"type": "string", "format": "date"}), "Rent: 1 May 2031", "Put off until 9 June 2031."),
        (json!({"type": "string"}), "Rent: in cash", "Henceforth the rent goes by transfer."),
    ] {
        let reader = Mock::scripted(Api::Compatible, [Reply::text("{}")]);
        let task = Task::from_schema("lease", json!({"properties": {"rent": kind}})).unwrap();
        let text = format!("{clause}\n{terms}{rider}\n{terms}{terms}");
        Cascade::new(Arc::new(reader.model(""))).extract(&task, &Document::new("long", text));
        let prompt = reader.requests()[0].prompt();
        assert!(prompt.contains(clause) && prompt.contains(rider) && prompt.len() < 12_000, "{rider}");
    }
}

#[test]
fn a_second_reading_does_not_make_up_for_a_lost_part() {
    let reader = Mock::start(Api::Compatible, |request| match request.prompt().contains("Smudge") {
        true => Reply::cut_off("{\"total\": "),
        false => Reply::text(r#"{"total": "9.50"}"#),
    });
    let task = Task::from_schema("order", json!({"properties": {"total": {"type": "number"}}})).unwrap();
    let text = ["Total 9.50", "Smudge"].map(|page| format!("{page}\n{}\n\n", "Terms apply. ".repeat(180))).concat();
    let record = Cascade::new(Arc::new(reader.model("context = 2450"))).extract(&task, &Document::new("long", text));
    assert!(broken(&record).contains(&"truncated".into()), "{record:?}");
}

#[test]
fn a_failure_that_the_rest_cannot_mend_does_not_have_it_read() {
    let reader = Mock::start(Api::Compatible, |_| Reply::text(json!({"start": "2031-12-24"})));
    let task = Task::from_schema("lease", json!({"properties": {"start": {"type": "string", "format": "date"}}}));
    let dates: String =
        (13..25).map(|day| format!("{}Visit on {day} May 2031.\n", "Terms apply to all.\n".repeat(80))).collect();
    let cascade = Cascade::new(Arc::new(reader.model(""))).single_reading();
    let record = cascade.extract(&task.unwrap(), &Document::new("long", dates));
    assert_eq!((broken(&record), reader.requests().len()), (vec!["ungrounded /start".into()], 1));
    assert_eq!(reader.requests()[0].prompt().matches("May 2031").count(), 12);
}

#[test]
fn a_repeated_page_head_is_read_once_unless_rows_are_asked_for() {
    let head = "Pell Ltd\nRegistered in Wales at 4 Quay Road, Ossel, under its own name\nDear guest,\n";
    let document = Document::new("letter", format!("{head}Odo Penn\n{head}Mira Tell\n"));
    let (name, names) = (json!({"type": "string"}), json!({"type": "array", "items": {"type": "string"}}));
    for (field, is_whole, prints) in [(&name, false, 1), (&name, true, 2), (&names, false, 2)] {
        let reader = Mock::start(Api::Compatible, |_| Reply::text("{}"));
        let task = Task::from_schema("stay", json!({"properties": {"guest": field}})).unwrap();
        let cascade = Cascade::new(Arc::new(reader.model("on_site = true")));
        if is_whole { cascade.read_whole() } else { cascade }.extract(&task, &document);
        let prompt = reader.requests()[0].prompt();
        assert_eq!(prompt.matches("Quay Road").count(), prints, "{prompt}");
        assert!(prompt.contains("Dear guest,\nMira Tell"), "{prompt}");
    }
}

#[test]
fn a_doubt_has_the_rest_read_only_if_no_passage_names_its_field() {
    let terms = "Each side keeps the other's secrets.\n".repeat(220);
    for (opening, drafts) in [("Our guest, or so we hope, is one of these.", 1), ("We hope to see one of these.", 2)] {
        let reader = Mock::start(Api::Compatible, |request| {
            let is_pointing = request.prompt().ends_with("with the key guest.");
            Reply::text(json!({"guest": if is_pointing { "Odo Penn" } else { "Mira Tell" }}))
        });
        let task = Task::from_schema("stay", json!({"properties": {"guest": {"type": "string"}}})).unwrap();
        let document = Document::new("long", format!("Odo Penn\nMira Tell\n{opening}\n{terms}"));
        let record = Cascade::new(Arc::new(reader.model("on_site = true"))).extract(&task, &document);
        assert_eq!(broken(&record), ["low_confidence /guest"]);
        assert_eq!(record.attempts.iter().filter(|attempt| attempt.stage == Stage::Draft).count(), drafts);
    }
}
