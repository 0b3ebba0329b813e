//! A second task, unlike receipts: hotel bookings in e-mails, generated from a seed with their labels.

use fastrand::Rng;
use serde_json::{Value, json};

pub fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "guest": {"type": "string", "description": "the person who will stay"},
            "reference": {"type": "string", "description": "the booking's reference"},
            "arrival": {"type": "string", "format": "date"},
            "nights": {"type": "integer"},
            "voucher": {"type": "string", "description": "the voucher code that was applied"},
            "room": {"enum": ["single", "double", "suite"]},
            "extras": {"type": "array", "items": {"type": "string"}}
        },
        "required": ["guest", "reference", "arrival", "nights"],
        "additionalProperties": false
    })
}

/// Rows of `{id, text, expected}`. Each value has a decoy of its own kind, and wording and order vary.
pub fn rows(seed: u64, count: usize) -> Vec<Value> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|index| row(&mut random, format!("mail-{seed}-{index}"))).collect()
}

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(choices.split('|').collect::<Vec<_>>()).unwrap()
}

fn name(random: &mut Rng) -> String {
    let word = |random: &mut Rng| {
        let parts = ["B|D|Fr|H|J|K|M|N|S|T|V|Å", "a|e|i|o|ü|ei|ou", "l|n|r|sk|nd|m|v", "a|en|o|ic|ard|son|"];
        parts.map(|choices| pick(random, choices)).concat()
    };
    format!("{}{}{}", word(random), pick(random, " | | | van | de la | J. "), word(random))
}

fn code(random: &mut Rng) -> String {
    let pattern = pick(random, "AA-0000|A0A0A0|0000000|AAA00|00-AA/000");
    let fill = |c| match c {
        'A' => random.uppercase(),
        '0' => random.digit(10),
        c => c,
    };
    pattern.chars().map(fill).collect()
}

fn row(random: &mut Rng, id: String) -> Value {
    let days = |count: i64| jiff::Span::new().days(count);
    let (guest, reference, nights) = (name(random), code(random), random.i64(1..15));
    let arrival = jiff::civil::date(2027, 1, 1) + days(random.i64(0..700));
    let style = pick(random, "%-d %B %Y|%b %-d, %Y|%Y-%m-%d|%d.%m.%Y");
    let print = |offset| (arrival + days(offset)).strftime(style).to_string();
    let (voucher, has_voucher) = (code(random), random.bool());
    let room = pick(random, "single|double|suite");

    let facts = [
        "The room is reserved for {guest}.|{guest} will be staying with us, at the request of {other}.|\
         Guest: {guest}\nBooked by: {other}|{other} has booked on behalf of {guest}.|We look forward to hosting {guest}.",
        "Your booking number is {reference}.|Please quote {reference} at the desk.|Confirmation: {reference}|\
         Booking {reference} replaces the cancelled booking {code}.|We cancelled {code} and issued {reference} instead.",
        "Check-in is on {arrival} and check-out on {departure}.|Arrival: {arrival}\nDeparture: {departure}|\
         The stay runs from {arrival} to {departure}.|Departure is on {departure}, after arriving on {arrival}.|\
         We expect the party on {arrival}.",
        "That is {nights} nights for {count} adults in a {room}.|Nights: {nights}\nAdults: {count}\nRoom: {room}|\
         We have held a {room} on floor {count} for {nights} nights.|It is a {nights}-night stay in a {room}.",
        if has_voucher {
            "Voucher {voucher} has been applied.|We took 10% off with the code {voucher}.|Promotion used: {voucher}"
        } else {
            "No discount applies.|Voucher {voucher} has expired and was not applied.|Use {voucher} for your next stay."
        },
        "Cancellation is free until {earlier}.|We received the deposit on {earlier}.|The spa is closed from {later}.",
        "Your member number is {code}.|The door code will be {code}.|Parking is free for the first {count} nights.",
    ];
    let mut body = facts.map(|choices| pick(random, choices));
    random.shuffle(&mut body);
    let body = body.join(pick(random, " |\n|\n\n"));
    let greeting = pick(random, "Dear {other},|Hello,|Sent: {earlier}\nTo: {other}\n\nGood morning,");
    let mut text = format!("{greeting}\n\n{body}\n\n{}\n{}", pick(random, "Kind regards,|Yours,|--"), name(random));
    for (key, value) in [
        ("guest", guest.clone()),
        ("other", name(random)),
        ("reference", reference.clone()),
        ("code", code(random)),
        ("voucher", voucher.clone()),
        ("arrival", print(0)),
        ("departure", print(nights)),
        ("earlier", print(-random.i64(2..40))),
        ("later", print(random.i64(-20..20))),
        ("nights", nights.to_string()),
        ("count", random.i64(1..6).to_string()),
        ("room", room.to_owned()),
    ] {
        text = text.replace(&format!("{{{key}}}"), &value);
    }
    let mut expected =
        json!({"guest": guest, "reference": reference, "arrival": arrival.to_string(), "nights": nights});
    if has_voucher {
        expected["voucher"] = voucher.into();
    }
    json!({"id": id, "text": text, "expected": expected})
}
