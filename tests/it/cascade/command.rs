//! The command, as a user runs it.

use std::path::Path;
use std::process::{Command, Stdio};

use rightshape::Record;
use serde_json::json;

use super::{GOOD, INVENTED, RECEIPT, answering};
use crate::content::broken;
use crate::remote::mock::Mock;

/// A folder to run the command in.
pub struct Desk(tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn records(&self) -> Vec<Record> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Desk {
    pub fn new(models: &[(&str, &Mock)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write(
            "models.toml",
            &models.iter().map(|(name, mock)| mock.toml(name) + "retries = 0\n").collect::<String>(),
        );
        desk.write("receipt.txt", RECEIPT);
        desk
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rightshape"));
        command
            .args(line.split(' '))
            .current_dir(self.path())
            .env("RIGHTSHAPE_MODELS", "models.toml")
            .stdin(Stdio::null());
        command.args(drafts_alone(line));
        command
    }

    /// The current records of `run.jsonl`.
    pub fn current(&self) -> Vec<Record> {
        rightshape::cascade::RunFile::read(self.path().join("run.jsonl")).unwrap().map(Result::unwrap).collect()
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }
}

/// The flag for a command whose first tier is a mock, since its script is of drafts alone.
pub fn drafts_alone(line: &str) -> Option<&'static str> {
    let has_a_cascade = ["extract ", "eval ", "serve ", "worker "].iter().any(|own| line.starts_with(own));
    let is_settled = ["--model none", "--model smollm2", "--single-reading"].iter().any(|own| line.contains(own));
    let is_gated = line.contains("--gate") && !line.contains("--model");
    (has_a_cascade && !is_settled && !is_gated).then_some("--single-reading")
}

/// `command`, for which the disk is full once a file has `blocks` of 512 bytes.
pub fn on_a_small_disk(command: &Command, blocks: u32) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args()).current_dir(command.get_current_dir().unwrap());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?)))).stdin(Stdio::null());
    shell
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

#[test]
fn one_bad_document_does_not_stop_the_rest() {
    let small = answering(&[GOOD]);
    let desk = Desk::new(&[("small", &small)]);
    desk.write(
        "rows.jsonl",
        &format!(
            "{}\nnot json\n{}\n",
            json!({"id": "a", "text": RECEIPT, "expected": {"total": "SECRET"}}),
            json!({"id": "b", "file": "receipt.txt"})
        ),
    );
    let ran = desk.run("extract --task receipt --model small rows.jsonl absent.txt receipt.txt");
    let accepted: Vec<_> = ran.records().iter().map(Record::is_accepted).collect();
    assert_eq!((ran.status, accepted), (1, vec![true, false, true, false, true]));
    assert!(ran.err.contains("3 first_pass, 2 failed"), "{}", ran.err);
    assert!(small.requests().iter().all(|request| !request.prompt().contains("SECRET")));
}

#[test]
fn standard_input_is_a_document_or_an_answer() {
    let small = answering(&[GOOD]);
    let desk = Desk::new(&[("small", &small)]);
    let piped = |line, file| finish(desk.command(line).stdin(std::fs::File::open(desk.path().join(file)).unwrap()));
    assert_eq!(piped("extract --task receipt --model small -", "receipt.txt").status, 0);

    desk.write("answer.txt", INVENTED);
    assert_eq!(piped("triage --task receipt -", "answer.txt").status, 0);
    let ran = piped("triage --task receipt --document receipt.txt -", "answer.txt");
    assert_eq!((ran.status, broken(&ran.records()[0])), (1, vec!["ungrounded /total".to_owned()]));
}

#[test]
fn a_flag_changes_the_date_order() {
    let desk = Desk::new(&[]);
    desk.write("answer.txt", &GOOD.replace("25/12", "03/04"));
    for (flag, date) in [
        ("--date-order day-first ", "2018-04-03"),
        ("--date-order month-first ", "2018-03-04"),
        ("--locale en-US ", "2018-03-04"),
    ] {
        assert_eq!(desk.run(&format!("triage --task receipt {flag}answer.txt")).records()[0].value["date"], date);
    }
}

#[test]
fn a_run_that_cannot_start_says_why() {
    let big = answering(&[GOOD]);
    let desk = Desk::new(&[("big", &big)]);
    desk.write("bad.json", r#"{"type": "objet"}"#);
    desk.write("bad.gguf", "not a model");
    for (arguments, cause) in [
        ("--task reciept receipt.txt", "Use one of receipt"),
        ("--schema bad.json receipt.txt", "bad.json: not a usable JSON Schema: `type` at #"),
        ("--task receipt absent.txt", "absent.txt: no such file"),
        ("--task receipt --model smol receipt.txt", "smollm2-135m"),
        ("--task receipt --model bad.gguf receipt.txt", "bad.gguf"),
        ("--task receipt --model big --offline receipt.txt", "on_site = true"),
        ("--task receipt --escalate-to big --offline receipt.txt", "--offline forbids"),
        ("--task receipt --model big --max-spend 1 receipt.txt", "needs the prices of `big`"),
    ] {
        let ran = desk.run(&format!("extract {arguments}"));
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(cause), "{arguments}: {}", ran.err);
    }
    assert!(big.requests().is_empty());
}

#[test]
fn offline_opens_no_connection_but_to_an_endpoint_on_site() {
    // Every way out leads to this listener: the hub's address and all proxies.
    let trap = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    trap.set_nonblocking(true).unwrap();
    let url = format!("http://{}", trap.local_addr().unwrap());
    let (desk, site) = (Desk::new(&[]), answering(&[GOOD]));
    desk.write("models.toml", &(site.toml("site") + "on_site = true\n"));
    assert_eq!(desk.run("pull smollm2-135m --out carried").status, 0);
    let offline = |line: &str| {
        let ways_out = ["HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &url));
        let caches = ["HF_HOME", "HF_HUB_CACHE", "RIGHTSHAPE_CACHE"].map(|name| (name, "empty"));
        finish(desk.command(line).envs(ways_out).envs(caches))
    };

    let uncached = offline("extract --task receipt --offline receipt.txt");
    assert!(uncached.status == 2 && uncached.err.contains("pull"), "{}", uncached.err);
    let carried = offline("extract --task receipt --offline --model carried receipt.txt");
    assert!(carried.records()[0].attempts[0].output_tokens > 0, "{}", carried.err);
    assert_eq!(offline("extract --task receipt --offline --model site receipt.txt").status, 0);
    assert_eq!(trap.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn init_writes_a_task_that_works_and_overwrites_nothing() {
    let desk = Desk::new(&[]);
    desk.write("answer.json", r#"{"shop": "Pell", "date": "25/12/2018", "paid": true, "rows": [{"price": 2}]}"#);
    for line in [
        "init a --fields shop,date,paid:bool,note?,rows[].price",
        "init b --sample answer.json",
        "init c --schema a/schema.json",
    ] {
        let folder = &line[5..6];
        assert_eq!((desk.run(line).status, desk.run(line).status), (0, 2));
        let value = desk.run(&format!("triage --task {folder} answer.json")).records().remove(0).value;
        assert_eq!(value, json!({"shop": "Pell", "date": "2018-12-25", "paid": true, "rows": [{"price": 2}]}));
        assert!(desk.run(&format!("check --task {folder}")).out.contains("is accepted: paid\n"));
    }
    assert!(desk.run("completions bash").out.contains("--escalate-to"));
}

#[test]
fn none_needs_no_model_and_sends_its_doubts_up() {
    let upper = answering(&[GOOD]);
    let desk = Desk::new(&[("big", &upper)]);
    desk.write("invoice.txt", include_str!("../../../grammars/invoice/sample.txt"));
    let ran = desk.run("extract --task invoice --model none --offline invoice.txt");
    assert_eq!(ran.status, 0, "{}", ran.out);
    assert_eq!(
        ran.records()[0].value,
        include_str!("../../../grammars/invoice/sample.json").parse::<serde_json::Value>().unwrap()
    );

    let ran = desk.run("extract --task receipt --model none --escalate-to big receipt.txt");
    assert_eq!((ran.status, ran.records()[0].path.as_str()), (0, "escalated"));
    assert!(
        desk.run("extract --task receipt --model big --escalate-to none receipt.txt").err.contains("answers nothing")
    );
}
