//! Runs a stream of documents on several threads.

use std::sync::{Mutex, mpsc};
use std::sync::{MutexGuard, PoisonError};

/// Calls `work` on each item from `workers` threads, and `sink` on this thread with each result and its item's
/// index, as they finish. Items are drawn only as workers come free. An error from `sink` ends the batch.
pub fn for_each<T, R: Send, E>(
    items: impl Iterator<Item = T> + Send,
    workers: usize,
    work: impl Fn(T) -> R + Sync,
    mut sink: impl FnMut(usize, R) -> Result<(), E>,
) -> Result<(), E> {
    let items = Mutex::new(items.enumerate().fuse());
    let next = || items.lock().ok()?.next();
    std::thread::scope(|scope| {
        let (results, finished) = mpsc::sync_channel(0);
        for _ in 0..workers.max(1) {
            let (results, next, work) = (results.clone(), &next, &work);
            scope.spawn(move || {
                std::iter::from_fn(next).try_for_each(|(index, item)| results.send((index, work(item))).ok())
            });
        }
        drop(results);
        finished.into_iter().try_for_each(|(index, result)| sink(index, result))
    })
}

/// What these mutexes guard is sound between any two steps, so another thread's panic does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
