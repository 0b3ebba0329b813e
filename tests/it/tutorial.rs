//! Runs the commands of `docs/tutorial.md` on a copy of its files.

use std::path::Path;
use std::process::Command;

use crate::cascade::command::finish;
use crate::serve::Daemon;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// Each `sh` block is run. A `csv` block after it is what the block's last command must print.
#[test]
fn the_tutorial_works_as_written() {
    let (folder, root) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(
        Command::new("cp").arg("-R").arg(root.join("examples/tutorial")).arg(folder.path()).status().unwrap().success()
    );
    let programs = Path::new(env!("CARGO_BIN_EXE_rightshape")).with_file_name("");
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(folder.path().join("tutorial"));
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell
    };

    let (mut printed, mut compared) = (String::new(), 0);
    for (language, block) in TUTORIAL.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "sh" if block.starts_with("rightshape review") => {
                Daemon::start(&mut shell(&format!("exec {} --listen 127.0.0.1:0", block.trim()))).says("http://");
            }
            "sh" => {
                for line in block.replace("\\\n", "").lines() {
                    let ran = finish(&mut shell(line));
                    assert_eq!(ran.status, i32::from(line.contains("# exits with 1")), "{line}\n{}", ran.err);
                    printed = ran.out;
                }
            }
            "csv" => {
                assert_eq!(printed.replace("\r\n", "\n"), block);
                compared += 1;
            }
            _ => {}
        }
    }
    assert_eq!(compared, 3);
}
