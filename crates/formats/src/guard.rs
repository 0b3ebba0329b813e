//! Keeps a parser's panic, hang, stack overflow or hunger for memory from ending the batch.

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rightshape_base::ErrorKind;

use super::Limits;
use super::format::{Format, Options, Parsed};
use super::limits::size;
use crate::Unreadable;

/// Time is counted in ticks, not read from a clock, so that a suspended machine fails no document.
pub const TICK: Duration = Duration::from_millis(10);
const STACK_BYTES: usize = 64 << 20;
const REMEDY: &str = "the file is probably damaged; get a new copy, or print it to a new PDF";

#[derive(Clone, Debug)]
pub struct Isolation {
    pub program: PathBuf,
    pub args: Vec<OsString>,
}

/// The time that a parser has used.
#[derive(Default)]
pub struct Clock {
    ticks: AtomicU32,
    is_paused: AtomicBool,
}

#[cfg(feature = "parsers")]
impl Clock {
    /// For work that keeps to a limit of its own.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_paused.store(true, Relaxed);
        let outcome = work();
        self.is_paused.store(false, Relaxed);
        outcome
    }

    /// For work that has the whole time limit to itself.
    pub fn apart<T>(&self, work: impl FnOnce() -> T) -> T {
        let ticks = self.ticks.swap(0, Relaxed);
        let outcome = work();
        self.ticks.store(ticks, Relaxed);
        outcome
    }
}

/// `None` where the system does not tell.
pub fn resident_bytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

/// Runs `parse` on a thread, and gives up on it at a limit. Only the end of the process stops that thread.
fn watch(
    limits: Limits,
    owns_process: bool,
    parse: impl FnOnce(&Clock) -> Result<Parsed, Unreadable> + Send + 'static,
) -> Result<Parsed, Unreadable> {
    let clock = Arc::new(Clock::default());
    let (sender, receiver) = mpsc::channel();
    let shared = Arc::clone(&clock);
    let parser = thread::Builder::new().name("parser".into()).stack_size(STACK_BYTES);
    parser
        .spawn(move || drop(sender.send(parse(&shared))))
        .map_err(|error| Unreadable::new(ErrorKind::Io, format!("no parser could start: {error}")))?;
    loop {
        match receiver.recv_timeout(TICK) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Unreadable::damaged(format!("the parser panicked: {REMEDY}")));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if TICK * clock.ticks.fetch_add(u32::from(!clock.is_paused.load(Relaxed)), Relaxed) > limits.time {
            return Err(Unreadable::too_large(format!(
                "parsing took longer than the limit of {:?}: {REMEDY}",
                limits.time
            )));
        }
        if owns_process && resident_bytes(std::process::id()).is_some_and(|bytes| bytes > limits.memory_bytes) {
            return Err(Unreadable::too_large(format!(
                "parsing needs more memory than the limit of {}: {REMEDY}",
                size(limits.memory_bytes)
            )));
        }
    }
}

pub fn parse_in_thread(format: Format, bytes: Vec<u8>, options: Options) -> Result<Parsed, Unreadable> {
    watch(options.limits, false, move |clock| format.parse(bytes, &options, clock))
}

/// Sends a line of JSON and the file. The child enforces the limits itself, and answers in JSON.
pub fn parse_in_child(
    isolation: &Isolation,
    format: Format,
    bytes: &[u8],
    options: &Options,
) -> Result<Parsed, Unreadable> {
    let mut command = Command::new(&isolation.program);
    command.args(&isolation.args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // Ctrl-C goes to the whole group, and must not be recorded as a damaged file.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let cannot_run =
        |error| Unreadable::missing_tool(format!("the parser {} cannot be run: {error}", isolation.program.display()));
    let mut child = command.spawn().map_err(cannot_run)?;
    if let Some(mut input) = child.stdin.take() {
        // A child that died before it read everything is reported below, by its status.
        let _ = input.write_all(format!("{}\n", serde_json::json!([format, options])).as_bytes());
        let _ = input.write_all(bytes);
    }
    let output = child.wait_with_output().map_err(cannot_run)?;
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        Err(Unreadable::damaged(format!("the parser crashed or ran out of memory ({}): {REMEDY}", output.status)))
    })
}

/// The whole job of the child process that [`Reader::isolate`](super::Reader::isolate) starts: parses one file from
/// standard input, and answers on standard output. Exit with the result at once.
pub fn parse_for_parent() -> ExitCode {
    #[cfg(unix)]
    end_with_parent();
    let answer = || -> io::Result<()> {
        let (mut request, mut bytes) = (String::new(), Vec::new());
        io::stdin().lock().read_line(&mut request)?;
        let (format, options): (Format, Options) = serde_json::from_str(&request)?;
        io::stdin().read_to_end(&mut bytes)?;
        let outcome = watch(options.limits, true, move |clock| format.parse(bytes, &options, clock));
        io::stdout().write_all(&serde_json::to_vec(&outcome)?)?;
        io::stdout().flush()
    };
    if answer().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A killed batch leaves no child behind to work through a long scan.
#[cfg(unix)]
fn end_with_parent() {
    use std::os::unix::process::parent_id;

    let parent = parent_id();
    thread::spawn(move || {
        while parent_id() == parent {
            thread::sleep(10 * TICK);
        }
        std::process::exit(1)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_fails_one_document() {
        let message = watch(Limits::default(), false, |_| panic!("a parser's bug")).unwrap_err().message;
        assert!(message.starts_with("the parser panicked"), "{message}");
    }

    #[test]
    fn a_hang_fails_one_document() {
        let (_keep_waiting, never) = mpsc::channel();
        let limits = Limits { time: 3 * TICK, ..Limits::default() };
        let message = watch(limits, false, move |_| never.recv().map_err(Unreadable::invalid)).unwrap_err().message;
        assert!(message.starts_with("parsing took longer than the limit of 30ms"), "{message}");
    }
}
