//! Threads for jobs that last microseconds, on cores that other work may share.
//!
//! Each thread starts on its own run of a job's tasks, so that it reads memory in order, and then takes from the
//! others' runs. A job never waits for a thread that has not joined it. One that lost its core in the middle of a task
//! must be waited for, so the others then sleep, and the system has an idle core to give it. A worker between
//! jobs soon offers its core, since the thread that will bring the next job may be waiting for that very one.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use crate::local::decoder::STACK_BYTES;

/// How long a thread spins before it sleeps.
const SPIN: Duration = Duration::from_micros(100);
/// How long a worker spins before it offers its core. The gaps inside a step are mostly shorter.
const OFFER: Duration = Duration::from_micros(10);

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
    /// The caller of a job, if it sleeps until the last worker has left.
    sleeper: Mutex<Option<Thread>>,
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
            sleeper: Mutex::default(),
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
        let is_over = || shared.state.load(Acquire) & MEMBERS == 0;
        // The caller offers its core to nobody: another program would keep it for a whole time slice.
        wait(is_over, SPIN, || {
            shared.swap_sleeper(Some(std::thread::current()));
            // The last worker may have left before it could know whom to wake.
            if !is_over() {
                std::thread::park();
            }
        });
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
            wait(|| self.state.load(Relaxed) / JOB != done || self.closing.load(Acquire), OFFER, std::thread::park);
            match self.state.fetch_update(Acquire, Relaxed, |state| (state & OPEN != 0).then_some(state + 1)) {
                Ok(state) => {
                    // SAFETY: the task lives until every member has left the job.
                    self.work(unsafe { *self.task.get() }, thread);
                    let is_last = self.state.fetch_sub(1, Release) & (OPEN | MEMBERS) == 1;
                    if is_last && let Some(caller) = self.swap_sleeper(None) {
                        caller.unpark();
                    }
                    done = state / JOB;
                }
                Err(state) => done = state / JOB,
            }
        }
    }

    fn swap_sleeper(&self, sleeper: Option<Thread>) -> Option<Thread> {
        std::mem::replace(&mut self.sleeper.lock().unwrap_or_else(PoisonError::into_inner), sleeper)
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

/// Spins, then from `offer` on lets other threads run, and from [`SPIN`] on sleeps.
fn wait(ready: impl Fn() -> bool, offer: Duration, sleep: impl Fn()) {
    let start = Instant::now();
    while !ready() {
        match start.elapsed() {
            waited if waited < offer => std::hint::spin_loop(),
            waited if waited < SPIN => std::thread::yield_now(),
            _ => sleep(),
        }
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

    #[test]
    fn a_caller_that_sleeps_for_a_slow_worker_is_woken() {
        let mut pool = Pool::new(2).unwrap();
        for delay in 0..40 {
            let (both, finished) = (std::sync::Barrier::new(2), AtomicUsize::new(0));
            pool.run(2, &|_, thread| {
                both.wait();
                std::thread::sleep(SPIN * delay / 10 * thread as u32);
                finished.fetch_add(1, Relaxed);
            });
            assert_eq!(finished.into_inner(), 2);
        }
    }
}
