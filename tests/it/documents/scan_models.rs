//! Where the OCR models come from: a hub on loopback, a carried folder, or nowhere.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::fixture;
use super::ocr::{has_tesseract, models};
use crate::cascade::command::{Desk, Ran, finish};
use crate::local::hub::{Log, serve, sha256};

const EXTRACT: &str = "extract --task receipt --model none";

/// Serves the repositories in `folder`. The Cyrillic recogniser is the default one under another name.
fn hub(folder: &Path) -> (String, Log) {
    let find = |name: &str| fs::read(folder.join(name)).map(|bytes| (sha256(&bytes), bytes)).unwrap();
    let files = ["det_onnx/inference.onnx", "rec_onnx/inference.onnx", "rec_onnx/inference.yml"];
    let files = files.map(|name| (name.split_once('/').unwrap(), find(&format!("PP-OCRv6_small_{name}"))));
    serve(move |request| {
        let path = request.split(' ').nth(1).unwrap();
        if path.starts_with("/api/models/paddlepaddle/") {
            let listing = json!({"sha": path.rsplit('/').next(), "siblings": [{"rfilename": "inference.onnx"}]});
            return ("200 -".into(), listing.to_string().into_bytes());
        }
        match files.iter().find(|((repo, name), _)| path.contains(repo) && path.ends_with(name)) {
            Some((_, (hash, bytes))) => {
                let body = if request.starts_with("head") { Vec::new() } else { bytes.clone() };
                (format!("200 -\r\nX-Linked-Etag: \"{hash}\"\r\nX-Linked-Size: {}", bytes.len()), body)
            }
            None => ("404 -".into(), Vec::new()),
        }
    })
}

fn desk() -> Desk {
    let desk = Desk::new(&[]);
    fs::copy(fixture("scan.png"), desk.path().join("scan.png")).unwrap();
    fs::write(desk.path().join("plain.pdf"), super::pdf::pdf(&[&super::pdf::draw(&[(50, 100, "Total 5.00")])]))
        .unwrap();
    desk
}

/// With a cache of its own, and with Tesseract only if `has_path`.
fn run(desk: &Desk, hub: &str, line: &str, has_path: bool) -> Ran {
    let mut command = desk.command(line);
    command.env("HF_ENDPOINT", hub).env("HF_HUB_CACHE", desk.path().join("hub")).env("RIGHTSHAPE_CACHE", desk.path());
    command.env_remove("RIGHTSHAPE_OCR").env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN");
    finish(if has_path { &mut command } else { command.env("PATH", "") })
}

fn engine(ran: &Ran) -> Option<String> {
    ran.records().last().unwrap_or_else(|| panic!("{}", ran.err)).ocr.clone()
}

#[test]
fn only_a_scan_causes_the_download_and_pull_carries_it() {
    let Some(folder) = models() else { return };
    let ((hub, asked), desk) = (hub(&folder), desk());
    let count = || asked.lock().unwrap().len();
    assert_eq!(engine(&run(&desk, &hub, &format!("{EXTRACT} plain.pdf receipt.txt"), false)), None);
    run(&desk, &hub, &format!("{EXTRACT} --offline scan.png"), false);
    assert_eq!(count(), 0);

    let ran = run(&desk, &hub, &format!("{EXTRACT} scan.png"), false);
    assert_eq!(engine(&ran).as_deref(), Some("pp-ocrv6-small"), "{}", ran.err);
    let after_download = count();
    assert_eq!(run(&desk, &hub, "pull pp-ocrv6-small --out carried", false).status, 0);
    assert_eq!(count(), after_download);
    assert_eq!(run(&desk, &hub, "pull pp-ocrv6-small --ocr-language rus+eng --out carried", false).status, 0);

    // Inside the air gap, there is no cache.
    fs::remove_dir_all(desk.path().join("hub")).unwrap();
    let before = count();
    for (flags, name) in [
        ("--models carried/models.toml", "pp-ocrv6-small"),
        ("--ocr carried --ocr-language ukr", "cyrillic-pp-ocrv5-mobile"),
    ] {
        let ran = run(&desk, &hub, &format!("{EXTRACT} {flags} scan.png"), false);
        assert_eq!(engine(&ran).as_deref(), Some(name), "{}", ran.err);
    }
    assert_eq!(count(), before);

    desk.write("carried/ocr/det.onnx", "damaged on the way");
    let ran = run(&desk, &hub, &format!("{EXTRACT} --ocr carried scan.png"), true);
    assert!(ran.status == 1 && (ran.out + &ran.err).contains("does not match its checksum"));
}

#[test]
fn without_the_models_tesseract_reads_and_without_both_the_error_names_both() {
    let ((hub, asked), desk) = (serve(|_| ("403 -".into(), Vec::new())), desk());
    let said = |ran: Ran| ran.out + &ran.err;
    let neither = said(run(&desk, &hub, &format!("{EXTRACT} scan.png"), false));
    assert!(neither.contains("rightshape pull") && neither.contains("apt install tesseract-ocr"), "{neither}");
    assert_eq!(run(&desk, &hub, &format!("{EXTRACT} --ocr easyocr scan.png"), true).status, 2);
    // An engine that was named has no stand-in.
    assert!(
        said(run(&desk, &hub, &format!("{EXTRACT} --ocr pp-ocrv6-small scan.png"), true)).contains("cannot download")
    );
    if !has_tesseract() {
        return;
    }
    asked.lock().unwrap().clear();
    fs::copy(fixture("skewed.jpg"), desk.path().join("other.jpg")).unwrap();
    let ran = run(&desk, &hub, &format!("{EXTRACT} scan.png other.jpg"), true);
    assert_eq!(engine(&ran).as_deref(), Some("tesseract"));
    assert_eq!((ran.err.matches("left to Tesseract").count(), asked.lock().unwrap().len()), (1, 1), "{}", ran.err);
}
