//! Watches one request to the hub: shows its progress, and ends it if it stalls.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hf_hub::HFError;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::ProgressBar;

/// Xet counts only whole pieces of up to 64 MiB, and fetches four at once, so a slow line shows no progress for a long
/// time. Its own time-out of 300 s ends a dead connection; this limit only backs that up.
const XET_STALL_LIMIT: Duration = Duration::from_secs(2 * 3600);
/// Where no bar can be drawn, a file of this many bytes gets a line for each tenth.
const LOGGED_BYTES: u64 = 500_000_000;

/// Clones share their state.
#[derive(Clone)]
pub(super) struct Download {
    bar: ProgressBar,
    is_xet: Arc<AtomicBool>,
}

impl Download {
    pub fn new(bar: ProgressBar) -> Self {
        Self { bar, is_xet: Arc::default() }
    }

    /// The bytes that the hub announced.
    pub fn length(&self) -> Option<u64> {
        self.bar.length()
    }

    /// Runs `call` for as long as it makes progress. Some of hf-hub's requests have no time limit of their own.
    pub fn watch<T: Send + 'static>(
        &self,
        stall_limit: Duration,
        call: impl FnOnce() -> Result<T, HFError> + Send + 'static,
    ) -> Result<T, HFError> {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(call()).ok());
        let mut stalled = Duration::ZERO;
        loop {
            let position = self.bar.position();
            match receiver.recv_timeout(stall_limit) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => return Err(HFError::Other("the hub's client stopped".into())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.bar.position() != position {
                stalled = Duration::ZERO;
                continue;
            }
            stalled += stall_limit;
            if !self.is_xet.load(Ordering::Relaxed) || stalled >= XET_STALL_LIMIT {
                return Err(HFError::Other(format!("the hub sent nothing for {} s", stalled.as_secs())));
            }
        }
    }

    fn advance(&self, done: u64) {
        let (before, total) = (self.bar.position(), self.bar.length().unwrap_or(0));
        self.bar.set_position(done.max(before));
        if self.bar.is_hidden() && total >= LOGGED_BYTES && done * 10 / total > before * 10 / total {
            eprintln!("{}: {}%", self.bar.message(), done * 100 / total);
        }
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => self.bar.set_length(*total_bytes),
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                self.advance(files.iter().map(|file| file.bytes_completed).sum());
            }
            // Only Xet sends these, ten times a second.
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => {
                self.is_xet.store(true, Ordering::Relaxed);
                self.advance(*bytes_completed);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A download that shows no progress for many times the limit, after this first event.
    fn watch_silence_after(event: DownloadEvent) -> Result<(), HFError> {
        let download = Download::new(ProgressBar::hidden());
        download.on_progress(&ProgressEvent::Download(event));
        download.watch(Duration::from_millis(5), || {
            std::thread::sleep(Duration::from_millis(500));
            Ok(())
        })
    }

    #[test]
    fn silence_ends_a_plain_download_but_not_one_through_xet() {
        assert!(watch_silence_after(DownloadEvent::Progress { files: Vec::new() }).is_err());
        let poll = DownloadEvent::AggregateProgress { bytes_completed: 0, total_bytes: 1 << 30, bytes_per_sec: None };
        assert!(watch_silence_after(poll).is_ok());
    }
}
