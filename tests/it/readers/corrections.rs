//! A correction only helps.

use rightshape::task::Examples;
use rightshape::{Document, Task};
use serde_json::{Value, json};

use super::{accepted, bare, read};

fn task() -> Task {
    let fields =
        json!({"holder": {"type": "string"}, "premium": {"type": "number"}, "cover": {"enum": ["basic", "full"]}});
    bare(json!({"type": "object", "properties": fields, "required": ["holder", "premium", "cover"]}))
}

fn taught(examples: &[(String, Value)]) -> Task {
    let labelled = |(text, expected): &(String, Value)| {
        let mut document = Document::new("example", text);
        document.expected = Some(expected.clone());
        document
    };
    task().with_examples(Examples::learn(&task(), examples.iter().map(labelled).collect()).unwrap())
}

fn captioned(holder: &str, premium: u32, cover: &str) -> (String, Value) {
    let text = format!("Policy 4471\nHolder: {holder}\nPremium: {premium}.00\nCover: {cover}");
    (text, json!({"holder": holder, "premium": f64::from(premium), "cover": cover}))
}

/// No caption is a field's own word.
fn foreign(holder: &str, premium: u32, cover: &str) -> (String, Value) {
    let text = format!(
        "Ossel Verzekeringen\nPolis 4471 van de maatschappij\nWij verzekeren {holder} met ingang van heden\n\
         Eigen risico 150.00 per geval\nU betaalt {premium}.00 per jaar\nPakket {cover}\nMet vriendelijke groet"
    );
    (text, json!({"holder": holder, "premium": f64::from(premium), "cover": cover}))
}

#[test]
fn a_corrected_document_comes_back_as_corrected() {
    let (text, mut corrected) = captioned("Mira Tell", 120, "basic");
    (corrected["premium"], corrected["holder"]) = (json!(4471), json!("Mira Tell Jr"));
    let others = captioned("Odo Penn", 90, "full");
    assert_eq!(accepted(&taught(&[(text.clone(), corrected.clone()), others]), &text), corrected);
}

#[test]
fn one_example_does_not_outvote_captions() {
    let (text, right) = captioned("Odo Penn", 90, "full");
    assert_eq!(accepted(&task(), &text), right);
    for example in [captioned("Mira Tell", 120, "basic"), foreign("Mira Tell", 120, "basic")] {
        assert_eq!(accepted(&taught(&[example]), &text), right);
    }
}

#[test]
fn one_example_carries_its_fields_over_to_a_like_page() {
    let (text, right) = foreign("Odo van der Penn", 90, "full");
    let record = read(&taught(&[foreign("Mira Tell", 120, "basic")]), &text);
    assert_eq!(record.answer(), Some(&right), "{record:?}");
}

#[test]
fn the_ticked_option_is_the_answer() {
    for boxes in ["[ ] basic  [x] full", "basic ☐   full ☒", "\n( ) basic\n(X) full"] {
        let text = format!("Holder: Odo Penn\nPremium: 90.00\nCover: {boxes}");
        assert_eq!(read(&task(), &text).answer().unwrap()["cover"], "full", "{boxes}");
    }
}

#[test]
fn a_like_layout_does_not_vouch_for_a_member_that_one_word_changes() {
    // No member is printed. `Ruim` goes with full cover and `Sober` with basic, in two insurers' layouts.
    let policy = |is_ossel: bool, number: u32, word: &str, cover: &str| {
        let (mut text, mut right) = foreign("Mira Tell", 100 + number, word);
        if !is_ossel {
            text = format!("Wren Polissen\n{word} voor Mira Tell\nBedrag {}.00\nDank u wel", 100 + number);
        }
        right["cover"] = cover.into();
        (text, right)
    };
    let mut examples: Vec<_> = (0..6).map(|number| policy(true, number, "Ruim", "full")).collect();
    examples.extend((6..9).map(|number| policy(false, number, "Sober", "basic")));
    let cover = |word: &str| {
        let record = read(&taught(&examples), &policy(true, 50, word, "").0);
        let is_doubted = record.violations.iter().any(|violation| violation.field == "/cover");
        (record.answer().unwrap()["cover"].clone(), is_doubted)
    };
    assert_eq!(cover("Ruim"), (json!("full"), false));
    for word in ["Sober", "Anders"] {
        assert_ne!(cover(word), (json!("full"), false), "{word}");
    }
}

#[test]
fn a_member_is_not_accepted_for_its_layout_alone() {
    let policy = |office: &str, holder: &str, cover: &str| {
        let word = if cover == "full" { "Uitgebreid" } else { "Beperkt" };
        let (text, labels) = foreign(holder, 120, word);
        let heading: String = (1..6).map(|line| format!("{office} {office}straat {}\n", "x".repeat(line))).collect();
        (heading + &text, json!({"holder": labels["holder"], "premium": 120.0, "cover": cover}))
    };
    // Each office's examples happen to have one member.
    let holders = ["Mira Tell", "Odo Penn", "Ila Voss", "Bren Oak", "Suvi Lam", "Teo Rusk"];
    let offices = [("Gent", "basic"), ("Delft", "full"), ("Breda", "basic"), ("Venlo", "full")];
    let examples = offices.iter().flat_map(|(office, cover)| holders.map(|holder| policy(office, holder, cover)));
    let task = taught(&examples.collect::<Vec<_>>());
    for (office, cover) in [("Gent", "full"), ("Delft", "basic")] {
        let record = read(&task, &policy(office, "Kea Dorn", cover).0);
        assert!(!record.is_accepted() || record.value["cover"] == cover, "{record:?}");
    }
}
