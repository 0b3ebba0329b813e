//! A run file as a reviewer has it: beside a batch that may still be writing, and beside other reviewers.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::RecordHead;
use super::log::{Keyed, Log, about, to_line};
use super::turns::Turns;
use crate::record::Record;

/// What a guest knows of the file's lines.
pub(crate) trait Follower: Default {
    /// Is shown every line once, in order.
    fn follow(&mut self, offset: u64, record: Record);
}

pub(crate) struct RunGuest<F> {
    path: PathBuf,
    turns: Turns,
    log: Log,
    follower: F,
}

/// The file, while nobody else adds to it.
pub(crate) struct Turn<'a, F> {
    log: &'a mut Log,
    pub follower: &'a mut F,
}

impl Keyed for Record {
    const NAME: &str = RecordHead::NAME;
    const FORMAT: u32 = Record::FORMAT;
    fn format_and_key(&self) -> (u32, &str) {
        (self.format, &self.id)
    }
}

impl<F: Follower> RunGuest<F> {
    pub fn join(path: &Path) -> io::Result<Self> {
        let join = || {
            let (turns, mut follower) = (Turns::at(path)?, F::default());
            let log = turns.take(|| Log::join(path, |offset, record| follower.follow(offset, record)))?;
            Ok(Self { path: path.into(), turns, log, follower })
        };
        // A mistyped path must not get a folder beside it.
        path.metadata().and_then(|_| join()).map_err(|error| about(path, error))
    }

    /// Catches up with the others, and runs `step` before any of them writes again.
    pub fn in_turn<T>(&mut self, step: impl FnOnce(&mut Turn<'_, F>) -> io::Result<T>) -> io::Result<T> {
        let Self { path, turns, log, follower } = self;
        let outcome = turns.take(|| {
            if !log.catch_up(|offset, record| follower.follow(offset, record))? {
                let mut fresh = F::default();
                *log = Log::join(path, |offset, record| fresh.follow(offset, record))?;
                *follower = fresh;
            }
            step(&mut Turn { log, follower })
        });
        outcome.map_err(|error| about(path, error))
    }
}

impl<F: Follower> Turn<'_, F> {
    pub fn at(&self, offset: u64) -> io::Result<Record> {
        self.log.at(offset)
    }

    /// Returns once the record is on the disk.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        let offset = self.log.bytes();
        self.log.append(&record.id, &to_line(record)?, Duration::ZERO)?;
        self.follower.follow(offset, record.clone());
        Ok(())
    }
}
