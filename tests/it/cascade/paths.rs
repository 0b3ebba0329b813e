use rightshape::cascade::{Path, Stage};
use rightshape::document::Reader;
use rightshape::task::{Disclosure, Policy};
use rightshape::{Document, Task};
use serde_json::{Value, json};

use super::{GOOD, INVENTED, answering, cascade, receipt, two_tiers};
use crate::content::broken;
use crate::remote::mock::{Api, Mock, Reply};

fn task() -> Task {
    Task::load("receipt").unwrap()
}

#[test]
fn a_wrong_shape_is_mended_without_a_request() {
    let prose = "Pell Dairy of 4 Mill Yard charged 9.00 on 25/12/2018.";
    for (drafts, path) in [
        (&[GOOD][..], Path::FirstPass),
        (&[&GOOD.replace('}', ",}")], Path::Repaired),
        (&[prose, GOOD], Path::Reshaped),
    ] {
        let (first, upper) = (answering(drafts), answering(&[GOOD]));
        let record = two_tiers(&first, &upper).extract(&task(), &receipt());
        assert_eq!((record.path, upper.requests().len()), (path, 0));
        assert_eq!(
            record.value,
            json!({"company": "Pell Dairy", "date": "2018-12-25", "address": "4 Mill Yard", "total": 9.0})
        );
        assert!(first.requests()[0].schema().is_none(), "the draft is unconstrained");
    }
}

#[test]
fn an_invented_total_goes_up_exactly_once() {
    for api in [Api::OpenAi, Api::Anthropic, Api::Compatible] {
        let (first, upper) = (answering(&[INVENTED]), Mock::scripted(api, [Reply::text(GOOD).usage(1000, 50)]));
        let record = two_tiers(&first, &upper).extract(&task(), &receipt());
        assert_eq!(
            (record.is_accepted(), record.path, first.requests().len(), upper.requests().len()),
            (true, Path::Escalated, 1, 1)
        );
        let attempts: Vec<_> =
            record.attempts.iter().map(|attempt| (attempt.stage, attempt.violations.len(), attempt.cost_usd)).collect();
        assert_eq!((attempts, record.cost_usd), (vec![(Stage::Draft, 1, 0.0), (Stage::Escalation, 0, 0.015)], 0.015));
        let request = &upper.requests()[0];
        assert!(
            ["Cash 10.00", "19.0", "/total (ungrounded)"].iter().all(|part| request.prompt().contains(part)),
            "{}",
            request.prompt()
        );
        assert!(request.schema().is_some());
    }
}

#[test]
fn without_an_upper_tier_a_content_failure_is_a_failed_record() {
    let record = cascade(&answering(&[INVENTED])).extract(&task(), &receipt());
    assert_eq!((broken(&record), &record.value), (vec!["ungrounded /total".to_owned()], &Value::Null));
    assert_eq!(record.candidate.unwrap()["date"], "2018-12-25");
}

#[test]
fn a_cut_off_or_double_draft_is_not_reshaped_and_goes_up_as_text() {
    for (reply, rule) in
        [(Reply::cut_off(&GOOD[..40]), "truncated"), (Reply::text(format!("{GOOD} or {INVENTED}")), "ambiguous")]
    {
        let (first, upper) = (Mock::scripted(Api::Compatible, [reply]), answering(&[GOOD]));
        let record = two_tiers(&first, &upper).extract(&task(), &receipt());
        assert_eq!((first.requests().len(), record.attempts[0].violations[0].rule.as_str()), (1, rule));
        assert!(upper.requests()[0].prompt().contains(&GOOD[..40]));
    }
}

#[test]
fn sending_the_object_keeps_the_document_on_site() {
    let mut policy = Policy::default();
    policy.send = Disclosure::Object;
    let (first, upper) = (answering(&[INVENTED]), answering(&[GOOD]));
    assert!(two_tiers(&first, &upper).extract(&task().with_policy(policy).unwrap(), &receipt()).is_accepted());
    let sent = upper.requests()[0].body.to_string();
    assert!(sent.contains("19.0") && !sent.contains("Milk") && !sent.contains("Cash"), "{sent}");
}

#[test]
fn an_outage_keeps_the_local_candidate_and_an_outage_below_sends_nothing_up() {
    let down = || Mock::scripted(Api::Compatible, [Reply::error(429, "rate_limit_error", "slow down")]);
    let record = two_tiers(&answering(&[INVENTED]), &down()).extract(&task(), &receipt());
    assert_eq!(
        (broken(&record), record.is_retryable()),
        (vec!["ungrounded /total".to_owned(), "tier_unavailable".to_owned()], true)
    );
    assert_eq!((record.path, &record.candidate.unwrap()["total"]), (Path::FirstPass, &json!(19.0)));

    let upper = answering(&[GOOD]);
    assert_eq!(broken(&two_tiers(&down(), &upper).extract(&task(), &receipt())), ["tier_unavailable"]);
    assert_eq!(broken(&two_tiers(&down(), &upper).extract(&task(), &Document::new("blank", " \n"))), ["bad_input"]);
    assert!(upper.requests().is_empty());
}

#[test]
fn no_path_accepts_a_fake_id_a_blank_or_a_cent_off() {
    let mut ticket = Reader::new().read(&["grammars/ticket/sample.jsonl".into()]).next().unwrap().unwrap();
    // Both faulty values stand in the text, so grounding alone would let them through.
    ticket.text += " Not for C-1099, who was quoted 264.16.";
    let good: Value = serde_json::from_str(include_str!("../../../grammars/ticket/sample.json")).unwrap();
    let task = Task::load("ticket").unwrap();
    for (field, value, violation) in [
        ("total", json!(264.15), None),
        ("customer_id", json!("C-1099"), Some("unknown_reference /customer_id")),
        ("customer_id", json!("  "), Some("hollow_field /customer_id")),
        ("total", json!(264.16), Some("aggregate_mismatch /total")),
    ] {
        let mut answer = good.clone();
        answer[field] = value;
        let answer = answer.to_string();
        let prose = answer.replace(['{', '}', '[', ']', '"', ':'], " ").replace(',', " ; ");
        let upper = answering(&[&answer]);
        for (drafts, path) in [
            (&[answer.as_str()][..], Path::FirstPass),
            (&[&format!("```json\n{answer}\n```")], Path::Repaired),
            (&[&prose, &answer], Path::Reshaped),
            (&["{"], Path::Escalated),
        ] {
            let first = answering(drafts);
            let cascade = if path == Path::Escalated { two_tiers(&first, &upper) } else { cascade(&first) };
            let record = cascade.extract(&task, &ticket);
            assert_eq!((record.path, broken(&record)), (path, Vec::from_iter(violation.map(str::to_owned))));
        }
        assert_eq!(upper.requests().len(), 1);
    }
}
