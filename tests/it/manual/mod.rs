//! The manual: its links lead somewhere, its flags exist, and its guides work as written.

mod flags;
mod guides;
mod links;

use std::fs;
use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(page: &str) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

/// Every page, by its path from the root.
fn pages() -> Vec<String> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let docs = names.map(|name| format!("docs/{}", name.display())).filter(|page| page.ends_with(".md"));
    docs.chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from)).collect()
}

/// The language and the text of each fenced block.
fn code_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// With `RIGHTSHAPE_WRITE_DOCS` set, first brings the page up to date.
fn assert_is_current(page: &str, current: &str) {
    if std::env::var_os("RIGHTSHAPE_WRITE_DOCS").is_some() {
        fs::write(root().join(page), current).unwrap();
    }
    let written = read(page);
    let difference = written.lines().zip(current.lines()).find(|(written, current)| written != current);
    assert!(written == current, "{page} is stale at {difference:?}; run this test with RIGHTSHAPE_WRITE_DOCS=1");
}
