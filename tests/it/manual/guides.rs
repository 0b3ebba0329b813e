//! Follows the guides in a shell. Each `sh` block is a script, and a `csv` or `text` block is what the last one printed.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{assert_is_current, read, root};
use crate::cascade::command::finish;
use crate::serve::Daemon;

const TUTORIAL: &str = "docs/tutorial.md";

/// The page, with what its commands printed in place of the outputs that it shows.
fn follow(text: &str, folder: &Path) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_rightshape")).with_file_name("");
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(folder);
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell
    };

    let mut pieces: Vec<String> = text.split("```").map(String::from).collect();
    let (mut printed, mut outputs) = (String::new(), 0);
    for piece in pieces.iter_mut().skip(1).step_by(2) {
        let (language, block) = piece.split_once('\n').unwrap();
        match language {
            "sh" if block.starts_with("rightshape review") => {
                Daemon::start(&mut shell(&format!("exec {} --listen 127.0.0.1:0", block.trim()))).says("http://");
            }
            "sh" => {
                // The script must go on after a command that is meant to fail.
                let script = block.replace("# exits with 1", "&& exit 9 || [ $? = 1 ]");
                let ran = finish(&mut shell(&script));
                assert_eq!(ran.status, 0, "{block}\n{}", ran.err);
                printed = ran.out.replace("\r\n", "\n");
            }
            "csv" | "text" => {
                let mut lines: Vec<_> = printed.split_inclusive('\n').collect();
                if language == "csv" {
                    // Documents finish in any order.
                    lines[1..].sort_by_key(|row| row.split(',').next());
                }
                *piece = format!("{language}\n{}", lines.concat());
                outputs += 1;
            }
            _ => {}
        }
    }
    assert!(outputs > 0);
    pieces.join("```")
}

#[test]
fn the_guides_work_as_written() {
    for page in ["docs/learning.md", "docs/schema-changes.md", "docs/tables.md"] {
        let folder = TempDir::new().unwrap();
        let copied = Command::new("cp").arg("-R").arg(root().join("examples/invoices/.")).arg(folder.path()).status();
        assert!(copied.unwrap().success());
        assert_is_current(page, &follow(&read(page), folder.path()));
    }
}

#[test]
#[ignore = "runs smollm3-3b, and downloads its 6.2 GB unless it is in the cache"]
fn the_tutorial_works_as_written() {
    assert_is_current(TUTORIAL, &follow(&read(TUTORIAL), TempDir::new().unwrap().path()));
}

#[test]
fn the_tutorial_needs_its_model_only_for_the_letter() {
    let text = read(TUTORIAL).replace("rightshape extract", "rightshape extract --model none");
    let followed = follow(&text, TempDir::new().unwrap().path());
    assert_eq!(followed.lines().count(), text.lines().count(), "{followed}");
    for (printed, shown) in followed.lines().zip(text.lines()) {
        let is_letter = shown.starts_with("mail/letter.txt,");
        assert_eq!(printed, if is_letter { "mail/letter.txt,failed,,," } else { shown });
    }
}
