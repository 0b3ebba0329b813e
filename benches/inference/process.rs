//! Whole processes, from their start to their last answer: `rightshape extract` against llama-server.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rightshape::document::{Document, Reader};
use rightshape::task::Task;
use serde_json::{Value, json};

use crate::{Arguments, summary};

const POLL: Duration = Duration::from_millis(20);
/// As the peer gives.
const ONE_READING: &[&str] = &["--single-reading"];
const MAX_TOKENS: usize = 256;
const SLOT_CONTEXT: usize = 2560;

pub struct Bench<'a> {
    arguments: &'a Arguments,
    model: &'a Path,
    task: Task,
    documents: Vec<Document>,
    /// Empty at the start of each part.
    cache: tempfile::TempDir,
}

struct Run {
    seconds: f64,
    /// Known only on Linux.
    peak_bytes: f64,
    input_tokens: u64,
    output_tokens: u64,
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { seconds, peak_bytes, input_tokens, output_tokens } = self;
        write!(f, "{seconds:.1} s, peak {:.0} MB, {input_tokens} tokens in, {output_tokens} out", peak_bytes / 1e6)
    }
}

impl<'a> Bench<'a> {
    pub fn new(arguments: &'a Arguments, model: &'a Path, receipts: &Path) -> Result<Self> {
        let documents: Vec<_> = Reader::new().read(&[receipts.into()]).collect::<Result<_, _>>()?;
        ensure!(documents.len() >= arguments.count.max(1), "{} holds too few receipts for --count", receipts.display());
        Ok(Self { arguments, model, task: Task::load("receipt")?, documents, cache: tempfile::tempdir()? })
    }

    pub fn one(&self) -> Result<()> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let mut twice_read = Vec::new();
        // It leaves the task's prefix on disk.
        println!("one receipt, rightshape, first run: {}", self.rightshape(&self.documents[..1], ONE_READING)?);
        for _ in 0..self.arguments.rounds.get() {
            ours.push(self.rightshape(&self.documents[..1], ONE_READING)?);
            twice_read.push(self.rightshape(&self.documents[..1], &[])?);
            if let Some(folder) = &self.arguments.llama {
                theirs.push(self.llama_server(folder, 1, &self.documents[..1])?);
            }
        }
        let print = |engine, runs: &[Run]| {
            let (median, samples) = summary(runs.iter().map(|run| run.seconds).collect());
            println!("one receipt, {engine}: {samples} s; the first of them {}", runs[0]);
            median
        };
        let seconds = print("rightshape", &ours);
        print("rightshape with its second reading", &twice_read);
        if !theirs.is_empty() {
            println!("one receipt: {:.2} times", print("llama.cpp", &theirs) / seconds);
        }
        Ok(())
    }

    pub fn many(&self) -> Result<()> {
        let (count, documents) = (self.arguments.count, &self.documents[..self.arguments.count]);
        let ours = self.rightshape(documents, &[])?;
        println!("{count} receipts, rightshape: {ours}");
        let Some(folder) = &self.arguments.llama else { return Ok(()) };
        let mut best = f64::INFINITY;
        for &slots in &self.arguments.slots {
            let theirs = self.llama_server(folder, slots, documents)?;
            println!("{count} receipts, llama.cpp with {slots} slots: {theirs}");
            best = best.min(theirs.seconds);
        }
        println!("{count} receipts: {:.2} times", best / ours.seconds);
        Ok(())
    }

    pub fn growth(&self) -> Result<()> {
        for count in [self.arguments.count, 10 * self.arguments.count] {
            let documents: Vec<_> = self.documents.iter().cycle().take(count).cloned().collect();
            println!("{count} receipts: {}", self.rightshape(&documents, ONE_READING)?);
        }
        for copies in [1, 10] {
            let document = Document::new("long", vec![self.documents[0].text.as_str(); copies].join("\n"));
            println!(
                "one receipt at {copies} times its length: {}",
                self.rightshape(&[document], &["--single-reading", "--read-whole"])?
            );
        }
        Ok(())
    }

    fn rightshape(&self, documents: &[Document], flags: &[&str]) -> Result<Run> {
        let (mut input, output) = (tempfile::NamedTempFile::with_suffix(".jsonl")?, tempfile::NamedTempFile::new()?);
        for (index, document) in documents.iter().enumerate() {
            writeln!(input, "{}", json!({"id": index.to_string(), "text": document.text}))?;
        }
        let mut command = Command::new(env!("CARGO_BIN_EXE_rightshape"));
        command.args(["extract", "--task", "receipt"]).args(flags).env("RIGHTSHAPE_CACHE", self.cache.path());
        command.args(["--threads", &self.arguments.threads.to_string(), "--model"]);
        let mut process = Process::start(command.arg(self.model).arg(input.path()).stdout(output.reopen()?))?;
        let mut peak_bytes = f64::NAN;
        while process.child.try_wait()?.is_none() {
            peak_bytes = peak_bytes.max(process.peak_bytes());
            std::thread::sleep(POLL);
        }
        let seconds = process.start.elapsed().as_secs_f64();
        let records: Vec<Value> =
            serde_json::Deserializer::from_reader(output).into_iter().collect::<Result<_, _>>()?;
        ensure!(records.len() == documents.len(), "rightshape wrote {} records; run {command:?}", records.len());
        let attempts = || records.iter().filter_map(|record| record["attempts"].as_array()).flatten();
        let total = |key| attempts().filter_map(|attempt| attempt[key].as_u64()).sum();
        Ok(Run { seconds, peak_bytes, input_tokens: total("input_tokens"), output_tokens: total("output_tokens") })
    }

    fn llama_server(&self, folder: &Path, slots: usize, documents: &[Document]) -> Result<Run> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build()?;
        let mut command = Command::new(folder.join("llama-server"));
        command.arg("-m").arg(self.model).args(["--host", "127.0.0.1"]).stdout(Stdio::null());
        let numbers =
            [("--port", port.into()), ("-t", self.arguments.threads), ("-np", slots), ("-c", slots * SLOT_CONTEXT)];
        command.args(numbers.iter().flat_map(|(option, value)| [option.to_string(), value.to_string()]));
        let mut server = Process::start(&mut command)?;
        let url = |path| format!("http://127.0.0.1:{port}/{path}");
        while !client.get(url("health")).send().is_ok_and(|response| response.status().is_success()) {
            ensure!(server.child.try_wait()?.is_none(), "llama-server ended; run {command:?}");
            std::thread::sleep(POLL);
        }

        let queue = Mutex::new(documents.iter());
        let ask_in_turn = || -> Result<Vec<Value>> {
            let post = |document| client.post(url("v1/chat/completions")).json(&self.request(document)).send();
            let next = || queue.lock().expect("no panic").next();
            std::iter::from_fn(next).map(|document| Ok(post(document)?.error_for_status()?.json()?)).collect()
        };
        let answers = std::thread::scope(|scope| {
            let clients: Vec<_> = (0..slots).map(|_| scope.spawn(ask_in_turn)).collect();
            clients.into_iter().map(|client| client.join().expect("no panic")).collect::<Result<Vec<_>>>()
        })?;
        let total = |key| answers.iter().flatten().filter_map(|answer| answer["usage"][key].as_u64()).sum();
        Ok(Run {
            seconds: server.start.elapsed().as_secs_f64(),
            peak_bytes: server.peak_bytes(),
            input_tokens: total("prompt_tokens"),
            output_tokens: total("completion_tokens"),
        })
    }

    /// rightshape's own prompt, under the task's schema.
    fn request(&self, document: &Document) -> Value {
        let messages = self.task.messages(document);
        let message = |message: &rightshape::model::Message| json!({"role": format!("{:?}", message.role).to_lowercase(), "content": message.content});
        json!({
            "messages": messages.iter().map(message).collect::<Vec<_>>(),
            "response_format": {"type": "json_schema", "json_schema": {"name": "receipt", "schema": self.task.schema()}},
            "temperature": 0,
            "max_tokens": MAX_TOKENS,
            "cache_prompt": true,
        })
    }
}

/// A child that does not outlive the benchmark.
struct Process {
    child: Child,
    start: Instant,
}

impl Process {
    fn start(command: &mut Command) -> Result<Self> {
        let start = Instant::now();
        Ok(Self { child: command.stderr(Stdio::null()).spawn().with_context(|| format!("{command:?}"))?, start })
    }

    fn peak_bytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(f64::NAN) * 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
