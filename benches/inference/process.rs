//! Whole processes, from their start to their last answer: `rightshape extract` against llama-server.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rightshape::document::Document;
use rightshape::task::Task;
use serde_json::{Value, json};

use crate::chart::Ratios;
use crate::inputs::{Job, rows, schema_beside};
use crate::{Arguments, summary};

const POLL: Duration = Duration::from_millis(20);
/// As the peer gives.
const ONE_READING: &[&str] = &["--single-reading"];
const TABLES: usize = 5;
const CONTRACTS: usize = 6;

/// What llama-server is given for an answer, and for each slot, in tokens.
#[derive(Clone, Copy)]
struct Lengths {
    answer: usize,
    context: usize,
}

const OF_FIELDS: Lengths = Lengths { answer: 256, context: 3072 };
const OF_A_TABLE: Lengths = Lengths { answer: 4096, context: 8192 };

pub struct Bench<'a> {
    arguments: &'a Arguments,
    model: &'a Path,
    /// Empty at the start of each part.
    cache: tempfile::TempDir,
}

#[derive(Default)]
struct Run {
    seconds: f64,
    /// Known only on Linux.
    peak_bytes: f64,
    input_tokens: u64,
    output_tokens: u64,
    /// Whether a long document's passages were read, alone or before the rest.
    has_read_passages: bool,
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { seconds, peak_bytes, input_tokens, output_tokens, .. } = self;
        write!(f, "{seconds:.1} s, peak {:.0} MB, {input_tokens} tokens in, {output_tokens} out", peak_bytes / 1e6)
    }
}

impl<'a> Bench<'a> {
    pub fn new(arguments: &'a Arguments, model: &'a Path) -> Result<Self> {
        Ok(Self { arguments, model, cache: tempfile::tempdir()? })
    }

    pub fn one(&self, receipts: &Path) -> Result<()> {
        let job = [Job::new(&rows(receipts, 1)?, None)?];
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let mut twice_read = Vec::new();
        // It leaves the task's prefix on disk.
        println!("one receipt, rightshape, first run: {}", self.rightshape(&job, ONE_READING)?);
        for _ in 0..self.arguments.rounds.get() {
            ours.push(self.rightshape(&job, ONE_READING)?);
            twice_read.push(self.rightshape(&job, &[])?);
            if let Some(folder) = &self.arguments.llama {
                theirs.push(self.llama_server(folder, 1, &job, OF_FIELDS)?);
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

    pub fn receipts(&self, set: &Path, ratios: &mut Ratios) -> Result<()> {
        self.fields("receipts", Job::new(&rows(set, self.arguments.count)?, None)?, ratios)
    }

    pub fn trades(&self, set: &Path, ratios: &mut Ratios) -> Result<()> {
        self.fields("trades", Job::new(&rows(set, self.arguments.count)?, Some(&schema_beside(set)?))?, ratios)
    }

    fn fields(&self, noun: &str, job: Job, ratios: &mut Ratios) -> Result<()> {
        let (work, job) = (format!("{} {noun}", job.documents.len()), [job]);
        let once = Bench::new(self.arguments, self.model)?.rightshape(&job, ONE_READING)?;
        let ours = self.compare(&work, &job, OF_FIELDS, ratios)?;
        let share = 100.0 * (1.0 - once.seconds / ours.seconds);
        println!("{work}, rightshape with a single reading: {once}; pointing takes {share:.0}% of the time");
        Ok(())
    }

    /// Each document has a schema of its own, and so a process of its own.
    pub fn tables(&self, set: &Path, ratios: &mut Ratios) -> Result<()> {
        let job = |row: &Value| Job::new(std::slice::from_ref(row), Some(&row["schema"]));
        let jobs: Vec<_> = rows(set, TABLES)?.iter().map(job).collect::<Result<_>>()?;
        self.compare(&format!("{TABLES} report tables"), &jobs, OF_A_TABLE, ratios)?;
        Ok(())
    }

    fn compare(&self, work: &str, jobs: &[Job], lengths: Lengths, ratios: &mut Ratios) -> Result<Run> {
        let ours = self.rightshape(jobs, &[])?;
        println!("{work}, rightshape: {ours}");
        let Some(folder) = &self.arguments.llama else { return Ok(ours) };
        let mut best = f64::INFINITY;
        for &slots in &self.arguments.slots {
            let theirs = self.llama_server(folder, slots, jobs, lengths)?;
            println!("{work}, llama.cpp with {slots} slots: {theirs}");
            best = best.min(theirs.seconds);
        }
        ratios.add(work, "llama-server", best / ours.seconds);
        Ok(ours)
    }

    pub fn contracts(&self, set: &Path) -> Result<()> {
        // A list needs every page.
        let mut schema = schema_beside(set)?;
        let fields = schema["properties"].as_object_mut().context("the schema has no properties")?;
        fields.retain(|_, field| field["type"] != "array");
        schema["required"] = json!([]);

        // It leaves the task's prefix on disk.
        self.rightshape(&[Job::new(&[json!({"text": "No agreement"})], Some(&schema))?], ONE_READING)?;
        let mut sum = 0.0;
        for row in rows(set, CONTRACTS)? {
            let job = [Job::new(std::slice::from_ref(&row), Some(&schema))?];
            let ours = self.rightshape(&job, &["--locale", "en-US"])?;
            if !ours.has_read_passages {
                println!("contract {}: {ours}; read whole from the start", row["id"]);
                sum += 1.0;
                continue;
            }
            let whole = self.rightshape(&job, &["--locale", "en-US", "--read-whole"])?;
            println!("contract {}: {ours}; whole: {whole}; {:.2} times", row["id"], whole.seconds / ours.seconds);
            sum += whole.seconds / ours.seconds;
        }
        println!("{CONTRACTS} contracts: {:.2} times on the mean", sum / CONTRACTS as f64);
        Ok(())
    }

    pub fn growth(&self, receipts: &Path) -> Result<()> {
        let rows = rows(receipts, self.arguments.count)?;
        for count in [rows.len(), 10 * rows.len()] {
            let job = Job::new(&Vec::from_iter(rows.iter().cycle().take(count).cloned()), None)?;
            println!("{count} receipts: {}", self.rightshape(&[job], ONE_READING)?);
        }
        let text = rows.first().and_then(|row| row["text"].as_str()).context("the first receipt has no text")?;
        for copies in [1, 10] {
            let job = Job::new(&[json!({"text": vec![text; copies].join("\n")})], None)?;
            let run = self.rightshape(&[job], &["--single-reading", "--read-whole"])?;
            println!("one receipt at {copies} times its length: {run}");
        }
        Ok(())
    }

    /// One process for each job, in turn.
    fn rightshape(&self, jobs: &[Job], flags: &[&str]) -> Result<Run> {
        let mut run = Run { peak_bytes: f64::NAN, ..Run::default() };
        for job in jobs {
            let output = tempfile::NamedTempFile::new()?;
            let mut command = Command::new(env!("CARGO_BIN_EXE_rightshape"));
            command.args(["extract", "--task"]).arg(&job.task_name).env("RIGHTSHAPE_CACHE", self.cache.path());
            command.args(flags).args(["--threads", &self.arguments.threads.to_string(), "--model"]);
            let mut process = Process::start(command.arg(self.model).arg(&job.input).stdout(output.reopen()?))?;
            while process.child.try_wait()?.is_none() {
                run.peak_bytes = run.peak_bytes.max(process.peak_bytes());
                std::thread::sleep(POLL);
            }
            run.seconds += process.start.elapsed().as_secs_f64();

            let records: Vec<Value> =
                serde_json::Deserializer::from_reader(output).into_iter().collect::<Result<_, _>>()?;
            let count = records.len();
            ensure!(count == job.documents.len(), "rightshape wrote {count} records; run {command:?}");
            let attempts = || records.iter().filter_map(|record| record["attempts"].as_array()).flatten();
            let total = |key| attempts().filter_map(|attempt| attempt[key].as_u64()).sum::<u64>();
            run.input_tokens += total("input_tokens");
            run.output_tokens += total("output_tokens");
            let is_drafted_twice = attempts().filter(|attempt| attempt["stage"] == "draft").count() > count;
            let is_noted = |record: &Value| record["notes"].to_string().contains("read from the likeliest");
            run.has_read_passages |= is_drafted_twice || records.iter().any(is_noted);
        }
        Ok(run)
    }

    fn llama_server(&self, folder: &Path, slots: usize, jobs: &[Job], lengths: Lengths) -> Result<Run> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build()?;
        let mut command = Command::new(folder.join("llama-server"));
        command.arg("-m").arg(self.model).args(["--host", "127.0.0.1"]).stdout(Stdio::null());
        let numbers =
            [("--port", port.into()), ("-t", self.arguments.threads), ("-np", slots), ("-c", slots * lengths.context)];
        command.args(numbers.iter().flat_map(|(option, value)| [option.to_string(), value.to_string()]));
        let mut server = Process::start(&mut command)?;
        let url = |path| format!("http://127.0.0.1:{port}/{path}");
        while !client.get(url("health")).send().is_ok_and(|response| response.status().is_success()) {
            ensure!(server.child.try_wait()?.is_none(), "llama-server ended; run {command:?}");
            std::thread::sleep(POLL);
        }

        let requests = jobs.iter().flat_map(|job| job.documents.iter().map(|own| request(&job.task, own, lengths)));
        let queue = Mutex::new(requests);
        let ask_in_turn = || -> Result<Vec<Value>> {
            let post = |request| client.post(url("v1/chat/completions")).json(&request).send();
            let next = || queue.lock().expect("no panic").next();
            std::iter::from_fn(next).map(|request: Value| Ok(post(request)?.error_for_status()?.json()?)).collect()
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
            has_read_passages: false,
        })
    }
}

/// rightshape's own prompt, under the task's schema.
fn request(task: &Task, document: &Document, lengths: Lengths) -> Value {
    let messages = task.messages(document);
    let message = |message: &rightshape::model::Message| json!({"role": format!("{:?}", message.role).to_lowercase(), "content": message.content});
    json!({
        "messages": messages.iter().map(message).collect::<Vec<_>>(),
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": task.schema()}},
        "temperature": 0,
        "max_tokens": lengths.answer,
        "cache_prompt": true,
    })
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
