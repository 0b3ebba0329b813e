//! The pages of a scan, on their way to an upper tier that sees pictures.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::ocr::models;
use super::photos::smudged;
use crate::cascade::command::{Desk, Ran, finish};
use crate::remote::mock::{Api, Mock, Reply};

/// Escalates a scan whose total OCR is unsure of, to a tier that gives the total as OCR read it.
fn escalate(api: Api, entry: &str, flags: &str) -> Option<(Ran, Vec<Value>)> {
    static SCAN: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| smudged(&[]));
    let (folder, scan) = (models()?, SCAN.as_ref()?);
    let upper = Mock::start(api, |request| {
        Reply::text(json!({"total": if request.body.to_string().contains("128.00") { 128 } else { 123 }}))
    });
    let desk = Desk::new(&[("upper", &upper)]);
    desk.write(
        "models.toml",
        &format!("{}prices = {{ input = 10.0, output = 1.0 }}\n{entry}", desk.read("models.toml")),
    );
    desk.write("sum.json", r#"{"properties": {"total": {"type": "number"}}}"#);
    std::fs::write(desk.path().join("scan.png"), scan).unwrap();
    let line = format!("extract --schema sum.json --model none --escalate-to upper scan.png {flags}");
    let ran = finish(desk.command(line.trim()).env("RIGHTSHAPE_OCR", folder));
    Some((ran, upper.requests().into_iter().map(|request| request.body).collect()))
}

fn last_content(body: &Value) -> &Value {
    &body["messages"].as_array().unwrap().last().unwrap()["content"]
}

#[test]
fn a_tier_that_sees_pictures_gets_the_page_and_settles_the_doubt() {
    for (api, pointer) in [(Api::Anthropic, "/0/source/data"), (Api::OpenAi, "/0/image_url/url")] {
        let Some((ran, sent)) = escalate(api, "sees_pictures = true", "") else { return };
        let content = last_content(&sent[0]);
        let data = content.pointer(pointer).unwrap().as_str().unwrap().trim_start_matches("data:image/jpeg;base64,");
        let page = image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
        assert_eq!((page.width(), page.height()), (440, 220));
        assert!(content[1]["text"].as_str().unwrap().contains("Pell Dairy"));
        assert!(ran.records()[0].is_accepted() && ran.err.contains("pages go too"), "{}{}", ran.out, ran.err);
    }
}

#[test]
fn no_picture_leaves_unless_the_tier_and_the_policy_allow_it() {
    for (entry, flags) in [("", ""), ("sees_pictures = true", "--send object"), ("sees_pictures = true", "--redact")] {
        let Some((ran, sent)) = escalate(Api::OpenAi, entry, flags) else { return };
        assert!(last_content(&sent[0]).is_string(), "{entry} {flags}");
        // It saw no more than OCR did.
        assert!(!ran.records()[0].is_accepted(), "{}", ran.out);
    }
}

#[test]
fn pictures_count_against_the_caps() {
    for (cap, rule) in [("--max-document-tokens 6000", "token_capped"), ("--max-spend 0.05", "spend_capped")] {
        let Some((ran, sent)) = escalate(Api::OpenAi, "sees_pictures = true", cap) else { return };
        assert!(sent.is_empty() && ran.out.contains(rule), "{}", ran.out);
        assert_eq!(escalate(Api::OpenAi, "", cap).unwrap().1.len(), 1, "{cap}");
    }
}
