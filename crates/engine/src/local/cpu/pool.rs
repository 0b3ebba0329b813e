//! Threads for jobs that last microseconds, on cores that other work may share.
//!
//! Each thread starts on its own run of a job's tasks, so that it reads memory in order, and then takes from the
//! others' runs. A job never waits for a thread that has not joined it.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::local::decoder::STACK_BYTES;

/// How long a thread spins before it gives up its core.
const SPIN: Duration = Duration::from_micros(100);

// The state holds the job's number, whether threads may still join it, and how many are in it.
const JOB: u64 = 1 << 32;
const OPEN: u64 = 1 << 31;
const MEMBERS: u64 = OPEN - 1;

type Task<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

struct Shared {
    state: AtomicU64,
    task: UnsafeCell<Task<'static>>,
    runs: Box<[Run]>,
    panicked: AtomicBool,
    closing: AtomicBool,
}

// SAFETY: `task` is written only while no worker is in a job, and read only by workers in one.
unsafe impl Sync for Shared {}

#[derive(Default)]
#[repr(align(128))]
struct Run {
    next: AtomicUsize,
    end: AtomicUsize,
}

impl Pool {
    /// `threads` counts the caller of [`Pool::run`].
    pub fn new(threads: usize) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            state: AtomicU64::new(0),
            task: UnsafeCell::new(&|_, _| {}),
            runs: (0..threads).map(|_| Run::default()).collect(),
            panicked: AtomicBool::new(false),
            closing: AtomicBool::new(false),
        });
        let mut pool = Self { shared, workers: Vec::new() };
        for thread in 1..threads {
            let shared = pool.shared.clone();
            let builder = std::thread::Builder::new().name("rightshape-cpu".into()).stack_size(STACK_BYTES);
            pool.workers.push(builder.spawn(move || shared.serve(thread))?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.shared.runs.len()
    }

    /// Calls `task(index, thread)` once for each index below `count`. No two calls with one `thread` overlap.
    pub fn run(&mut self, count: usize, task: Task) {
        if count <= 1 || self.workers.is_empty() {
            return (0..count).for_each(|index| task(index, 0));
        }
        let shared = &*self.shared;
        for (thread, run) in shared.runs.iter().enumerate() {
            run.next.store(count * thread / shared.runs.len(), Relaxed);
            run.end.store(count * (thread + 1) / shared.runs.len(), Relaxed);
        }
        // SAFETY: no worker is in a job, and this call returns only once none is in this one.
        unsafe { *shared.task.get() = std::mem::transmute::<Task, Task<'static>>(task) };
        shared.state.fetch_add(JOB | OPEN, Release);
        self.workers.iter().take(count - 1).for_each(|worker| worker.thread().unpark());
        shared.work(task, 0);
        shared.state.fetch_and(!OPEN, AcqRel);
        wait(|| shared.state.load(Acquire) & MEMBERS == 0, std::thread::yield_now);
        assert!(!shared.panicked.swap(false, Relaxed), "a kernel panicked");
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closing.store(true, Release);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn serve(&self, thread: usize) {
        let mut done = 0;
        while !self.closing.load(Acquire) {
            wait(|| self.state.load(Relaxed) / JOB != done || self.closing.load(Acquire), std::thread::park);
            match self.state.fetch_update(Acquire, Relaxed, |state| (state & OPEN != 0).then_some(state + 1)) {
                Ok(state) => {
                    // SAFETY: the task lives until every member has left the job.
                    self.work(unsafe { *self.task.get() }, thread);
                    self.state.fetch_sub(1, Release);
                    done = state / JOB;
                }
                Err(state) => done = state / JOB,
            }
        }
    }

    fn work(&self, task: Task, thread: usize) {
        let tasks = || {
            for run in self.runs[thread..].iter().chain(&self.runs[..thread]) {
                let end = run.end.load(Relaxed);
                while run.next.load(Relaxed) < end {
                    let index = run.next.fetch_add(1, Relaxed);
                    if index < end {
                        task(index, thread);
                    }
                }
            }
        };
        if catch_unwind(AssertUnwindSafe(tasks)).is_err() {
            self.panicked.store(true, Relaxed);
        }
    }
}

fn wait(ready: impl Fn() -> bool, rest: fn()) {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() < SPIN { std::hint::spin_loop() } else { rest() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_even_after_a_panic() {
        let mut pool = Pool::new(4).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| pool.run(9, &|index, _| assert_ne!(index, 7)))).is_err());
        for count in 0..300 {
            let calls: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            pool.run(count, &|index, _| _ = calls[index].fetch_add(1, Relaxed));
            assert!(calls.iter().all(|calls| calls.load(Relaxed) == 1));
        }
    }
}
