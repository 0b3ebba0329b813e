//! Quoted mail is older than the reply above it.

use fastrand::Rng;
use rightshape::{Document, triage};
use serde_json::json;

use super::{by_code, pick, read, task_for};

fn thread(random: &mut Rng, reply: &str, quoted: &str) -> Document {
    let head = "From: desk@one.example\nDate: Tue, 11 Mar 2031 10:00:00 +0000\nSubject: Re: Order\nMIME-Version: 1.0\n";
    let marked = format!("> Hello,\n> {quoted}");
    let (kind, body) = match random.u8(..6) {
        0 => ("plain", format!("{reply}\n\nOn Monday, Buying wrote:\n{marked}")),
        1 => ("plain", format!("{reply}\n\n{marked}")),
        2 => (
            "plain",
            format!(
                "{reply}\n\n-----Original Message-----\nFrom: Buying\nSent: 10 March 2031 09:12\nSubject: Order\n\n{quoted}"
            ),
        ),
        3 => (
            "plain",
            format!(
                "{reply}\n\nOd: Buying <buy@two.example>\nWysłano: 10.03.2031 09:12\nDo: Desk\nTemat: Order\n\n{quoted}"
            ),
        ),
        4 => (
            "html",
            format!(
                "<p>{}<div>W dniu 10.03.2031 o 09:12, buy@two.example pisze:</div><blockquote>{quoted}</blockquote>",
                reply.replace('\n', "<br>")
            ),
        ),
        _ => ("plain", format!("{marked}\n\n{reply}")),
    };
    read("a.eml", format!("{head}Content-Type: text/{kind}; charset=utf-8\n\n{body}\n"))
}

#[test]
fn a_quoted_value_does_not_outlast_the_reply_that_changes_it() {
    let date = json!({"type": "string", "format": "date"});
    let fields = [
        (
            "delivery_date",
            date.clone(),
            "Delivery date: 20 March 2031",
            "We will come on 27 March 2031.",
            json!("2031-03-20"),
            json!("2031-03-27"),
        ),
        (
            "delivery_date",
            date,
            "Delivery date: 20 March 2031",
            "Delivery date: 2 April 2031",
            json!("2031-03-20"),
            json!("2031-04-02"),
        ),
        (
            "pallets",
            json!({"type": "integer"}),
            "Pallets: 12",
            "Please make that 14, if you can.",
            json!(12),
            json!(14),
        ),
        (
            "order_number",
            json!({"type": "string"}),
            "Order number: PL-2280",
            "Sorry, it should be PL-2290.",
            json!("PL-2280"),
            json!("PL-2290"),
        ),
        (
            "service",
            json!({"enum": ["Standard", "Express"]}),
            "Service: Standard",
            "Send it by Express instead.",
            json!("Standard"),
            json!("Express"),
        ),
    ];
    for seed in 0..90 {
        let random = &mut Rng::with_seed(seed);
        let (name, schema, quoted, reply, old, new) = &fields[seed as usize % fields.len()];
        let task = task_for(name, schema.clone());
        let passes = |value, document: &Document| {
            triage(&task, &json!({*name: value}).to_string(), Some(document)).is_accepted()
        };
        let changed = thread(random, reply, quoted);
        assert_eq!([passes(old, &changed), passes(new, &changed)], [false, true], "{}", changed.text);
        assert_ne!(by_code(&task, &changed).value[name], *old, "{}", changed.text);
        let thanks =
            pick(random, &["Thank you, that is fine by us.", "Agreed.\n\nPell Ltd, 4 Mill Yard\nTel 01632 960123"]);
        let kept = thread(random, thanks, quoted);
        assert!(passes(old, &kept), "{}", kept.text);
    }
}

#[test]
fn a_journey_and_a_quotation_in_markdown_are_no_quoted_mail() {
    let task = task_for("departure", json!({"type": "string", "format": "date"}));
    for text in [
        "Subject: Tickets\n\nYou booked these on 2 May 2031.\n\nFrom: Berlin\nDeparture: 4 May 2031 10:30\nTo: Paris\nSeat: 4",
        "You booked these on 2 May 2031.\n\n> Departure: 4 May 2031\n> Seat: 4",
    ] {
        assert!(
            triage(&task, r#"{"departure": "2031-05-04"}"#, Some(&Document::new("a", text))).is_accepted(),
            "{text}"
        );
    }
}
