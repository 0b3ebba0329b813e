//! Runs the scripts in `tests/clients`: unmodified Python clients, and a real browser.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Served, skip};
use crate::remote::mock::{Api, Mock, Reply};

/// Where `tests/clients/install.sh` puts it.
fn python() -> Option<PathBuf> {
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/clients/bin/python");
    if !python.exists() {
        skip("the Python clients are not installed; run tests/clients/install.sh");
    }
    python.exists().then_some(python)
}

/// The Python of the clients, and a browser.
pub fn browser() -> Option<(PathBuf, PathBuf)> {
    let python = python()?;
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let mut browsers =
        ["chromium", "google-chrome"].iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let browser = browsers.find(|path| path.is_file());
    if browser.is_none() {
        skip("install chromium to test the pages");
    }
    Some((python, browser?))
}

pub fn run(python: &Path, script: &str, url: &str, more: &[&Path]) {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients").join(script);
    let output = Command::new(python).arg("-B").arg(script).arg(url).args(more).env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_openai_and_instructor_packages_work() {
    let Some(python) = python() else { return };
    let small = Mock::start(Api::Compatible, |request| {
        let prompt = request.prompt();
        let replies = [
            ("Methuselah", r#"{"name": "Methuselah", "age": 969, "pets": []}"#),
            ("Ada", "```json\n{name: 'Ada', age: '36', pets: [{kind: 'Cat', name: null}],}\n```"),
            ("the first program", r#"{"name": "Lovelace"}"#),
            ("Total", "That is a bill."),
            ("get_weather returned: 9 degrees", "It is 9 degrees."),
            ("Ghent", r#"{"tool": "get_weather", "arguments": {"city": "Ghent"}}"#),
        ];
        Reply::text(replies.iter().find(|(cue, _)| prompt.contains(cue)).map_or("Hello there.", |(_, reply)| reply))
    });
    let (served, grounded) = (Served::on(&small, "--api-key sesame"), Served::on(&small, "--grounded"));
    run(&python, "sdks.py", &served.url, &[Path::new(&grounded.url)]);
    let failed = small.requests().into_iter().filter(|request| request.prompt().contains("Methuselah"));
    assert_eq!(failed.count(), 1, "the SDK retried a failed check");
}
