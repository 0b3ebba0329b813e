//! The task's prefix on disk, with smollm2-135m.

use std::fs;
use std::path::PathBuf;

use rightshape::local::gguf_path;
use rightshape::model::{Catalog, ModelEntry};

use super::RECEIPT;
use super::command::{Desk, finish};

/// Each field's confidence, which shows the least change in the arithmetic.
fn extract(desk: &Desk, arguments: &str, megabytes: &str) -> String {
    let ModelEntry::Local(entry) = Catalog::default().resolve("smollm2-135m").unwrap() else { unreachable!() };
    let mut command = desk.command(&format!("extract --single-reading {arguments} --model"));
    command.arg(gguf_path(&entry, false).unwrap());
    command.env("RIGHTSHAPE_CACHE", desk.path()).env("RIGHTSHAPE_PREFIX_CACHE_MB", megabytes);
    let record = finish(&mut command).records().remove(0);
    format!("{} {:?}", record.attempts[0].output, record.fields)
}

fn saved(desk: &Desk) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = fs::read_dir(desk.path().join("prefixes")).into_iter().flatten().flatten();
    entries.map(|entry| (entry.path(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn a_saved_prefix_changes_no_bit_holds_no_document_and_is_mended_and_bounded() {
    const RECEIPTS: &str = "--task receipt receipt.txt";
    let desk = Desk::new(&[]);
    let computed = extract(&desk, RECEIPTS, "0");
    assert!(saved(&desk).is_empty());

    desk.write("other.txt", &format!("Another shop\n{RECEIPT}"));
    extract(&desk, "--task receipt other.txt", "100");
    let [(path, bytes)] = &saved(&desk)[..] else { panic!("not one file") };
    let used = || path.metadata().unwrap().modified().unwrap();
    let written = used();
    assert_eq!(extract(&desk, RECEIPTS, "100"), computed);
    assert!(used() > written, "the file was not used");

    // Written again beside another document, it is the same.
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 0x40;
    for damaged in [&flipped[..], &bytes[..1000]] {
        fs::write(path, damaged).unwrap();
        assert_eq!(extract(&desk, RECEIPTS, "100"), computed);
        assert!(fs::read(path).unwrap() == *bytes);
    }

    desk.write("shop.json", r#"{"properties": {"motto": {"type": "string"}}}"#);
    extract(&desk, "--schema shop.json receipt.txt", &(bytes.len() / 1_000_000 + 1).to_string());
    assert!(saved(&desk).len() == 1 && !path.exists());
}
