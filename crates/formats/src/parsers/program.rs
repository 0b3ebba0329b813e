//! Runs the programs that read pictures, under the limits of time and memory.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command};
use std::time::Duration;

use super::super::guard::{TICK, resident_bytes};
use super::super::limits::size;
use super::{Job, Limits};
use crate::Unreadable;

const INSTALL_HEIF: &str = "HEIC photos need the `heif-convert` program, which was not found; install it with \
    `apt install libheif-examples`, `dnf install libheif-tools` or `brew install libheif`";

pub(super) fn heic_as_jpeg(heic: &[u8], job: &Job) -> Result<Vec<u8>, Unreadable> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("in.heic"), heic)?;
    let mut command = Command::new("heif-convert");
    command.args(["-q", "95", "in.heic", "out.jpg"]).current_dir(folder.path());
    let (has_succeeded, _, log) = job.clock.paused(|| run(command, &[], INSTALL_HEIF, job.limits()))?;
    if !has_succeeded {
        let cause = log.lines().next().unwrap_or("no message");
        return Err(Unreadable::damaged(format!("the HEIC image cannot be decoded ({cause}); save it as JPEG")));
    }
    // Several pictures are written under numbered names.
    fs::read(folder.path().join("out.jpg"))
        .map_err(|_| Unreadable::unsupported("it holds several pictures; save each as JPEG"))
}

/// Whether it succeeded, its output and its log. Files stand in for pipes, which would each need a thread.
pub(super) fn run(
    mut command: Command,
    image: &[u8],
    missing: &str,
    limits: &Limits,
) -> Result<(bool, String, String), Unreadable> {
    let (mut input, output, log) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(image)?;
    input.rewind()?;
    let spawned = command.stdin(input).stdout(output.try_clone()?).stderr(log.try_clone()?).spawn();
    let mut child = spawned.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Unreadable::missing_tool(missing),
        _ => Unreadable::missing_tool(format!(
            "the `{}` program cannot be run: {error}",
            command.get_program().display()
        )),
    })?;
    let has_succeeded =
        wait(&mut child, &log, limits).inspect_err(|_| drop(child.kill().and_then(|()| child.wait())))?;
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok((has_succeeded, text(output)?, text(log)?))
}

/// Tesseract logs the start of each page, which starts the time limit afresh.
fn wait(child: &mut Child, log: &File, limits: &Limits) -> Result<bool, Unreadable> {
    let allowed = limits.time.saturating_mul(4);
    let (mut spent, mut logged) = (Duration::ZERO, 0);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(TICK);
        let length = log.metadata()?.len();
        (spent, logged) = (if length > logged { TICK } else { spent + TICK }, length);
        let limit = if spent > allowed {
            format!("{allowed:?} a page")
        } else if resident_bytes(child.id()).is_some_and(|bytes| bytes > limits.memory_bytes) {
            format!("{} of memory", size(limits.memory_bytes))
        } else {
            continue;
        };
        return Err(Unreadable::too_large(format!("OCR needs more than the limit of {limit}; scan it at 300 dpi")));
    }
}
