//! Keeps an export current while its run grows.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::files::refresh;
use crate::store::Store;

/// The pause between two looks at a growing run, unless writing its CSV takes more than a tenth of that.
const PAUSE: Duration = Duration::from_millis(300);

/// Runs `work`, and meanwhile keeps the run's export current. It is whole once this returns.
///
/// `on_remark` is told what a person should know of the export whenever that changes: where it went, or why it failed.
pub(crate) fn while_following<T>(
    store: &Store,
    mut on_remark: impl FnMut(Option<String>) + Send,
    work: impl FnOnce() -> T,
) -> T {
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut pause, mut written, mut remark, mut is_last) = (PAUSE, None, None, false);
            while !is_last {
                is_last = done.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
                let (now, started) = (store.read(|db| db.last_record()).ok(), Instant::now());
                if now == written {
                    continue;
                }
                // A failed write is tried again.
                let latest = match refresh(store) {
                    Ok(export) => {
                        written = now;
                        export.and_then(|export| export.remark())
                    }
                    Err(error) => Some(error.to_string()),
                };
                if latest != remark {
                    latest.iter().for_each(|latest| tracing::warn!("warning: {latest}"));
                    on_remark(latest.clone());
                }
                (pause, remark) = (PAUSE.max(10 * started.elapsed()), latest);
            }
        });
        let _working = working;
        work()
    })
}
