//! Folders, and bad files among good ones.

use std::fs;

use rightshape::document::Reader;

use super::{assert_fails, fixture, limited, read};

#[test]
fn a_folder_is_walked_by_name_and_bad_files_do_not_stop_it() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for name in
        ["b.txt", "a/z.md", "a/.hidden", ".git/x.txt", "~$lock.docx", "Thumbs.db", "c.pdf", "d.txt", "run.jsonl"]
    {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), "some text").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root, root.join("a/loop")).unwrap();

    let (reader, inputs) = (Reader::new().exclude(root.join("a/../run.jsonl")), [root.join(".")]);
    let name = |id: &str| id.strip_prefix(root.to_str().unwrap()).unwrap().to_owned();
    let found: Vec<_> =
        reader.read(&inputs).map(|item| item.map(|ok| name(&ok.id)).map_err(|bad| name(&bad.id))).collect();
    assert_eq!(found, [Ok("/a/z.md".into()), Ok("/b.txt".into()), Err("/c.pdf".into()), Ok("/d.txt".into())]);
    assert_eq!(reader.count(&inputs), Some(4));
    assert_eq!(reader.count(&["-".into()]), None);
}

#[test]
fn an_earlier_run_in_the_inbox_is_one_error() {
    let found: Vec<_> = Reader::new().read(&[fixture("run-v1.jsonl")]).collect();
    assert!(matches!(&found[..], [Err(error)] if error.message.contains("records of a run")), "{found:?}");
}

#[test]
fn text_is_kept_but_for_its_line_ends() {
    assert_eq!(read("a.md", "\u{feff}# Title\r\n\r\n| a |  b |\r").text, "# Title\n\n| a |  b |\n");
    assert_eq!(read("a.txt", "é\x0csecond\x0c").page_starts, [0, 2]);
}

#[test]
fn a_bad_file_names_the_cause() {
    let reader = Reader::new();
    assert_fails(&reader, "a.txt", "", "empty");
    assert_fails(&reader, "a.txt", " \n", "empty");
    assert_fails(&reader, "a.txt", b"Geb\xfchr", "not UTF-8");
    assert_fails(&reader, "a.exe", b"MZ\x90\0", "unsupported format");
    assert_fails(&reader, "a.epub", "PK", "unsupported format");
    assert_fails(&limited(|limits| limits.bytes = 4), "a.txt", "Total", "too large: the limit is 4 bytes");
}

#[cfg(feature = "cli")]
mod isolated {
    use std::time::Duration;

    use super::super::pdf::{assemble, deflate, draw, pdf};
    use super::*;

    fn isolated(reader: Reader) -> Reader {
        reader.isolate(env!("CARGO_BIN_EXE_rightshape"), ["parse-document"])
    }

    #[test]
    fn a_child_gives_the_same_document() {
        let file = pdf(&[&draw(&[(50, 100, "one")]), &draw(&[(50, 100, "two")])]);
        assert_eq!(isolated(Reader::new()).read_bytes("a.pdf", &file).unwrap(), read("a.pdf", &file));
    }

    #[test]
    fn a_child_that_dies_fails_one_document() {
        assert_fails(&Reader::new().isolate("false", [""; 0]), "a.html", "<p>x", "the parser crashed");
    }

    #[test]
    fn a_child_is_stopped_at_its_limits() {
        let busy = assemble(&[deflate("q Q ".repeat(10_000_000).as_bytes())], "", "");
        let hasty = isolated(limited(|limits| limits.time = Duration::from_millis(10)));
        assert_fails(&hasty, "a.pdf", &busy, "longer than the limit");
        if cfg!(target_os = "linux") {
            assert_fails(&isolated(limited(|limits| limits.memory_bytes = 30_000_000)), "a.pdf", &busy, "more memory");
        }
    }

    #[test]
    fn without_tesseract_the_error_says_how_to_install_it() {
        let reader =
            Reader::new().isolate("env", ["PATH=/nowhere", env!("CARGO_BIN_EXE_rightshape"), "parse-document"]);
        let reader = reader.ocr("tesseract").unwrap();
        assert_fails(&reader, "scan.pdf", fs::read(fixture("scan.pdf")).unwrap(), "apt install tesseract-ocr");
    }
}
