//! Continuous batching: each step advances every answer under way, and reads prompts with the room that is left.

mod guess;
mod prefixes;
mod recall;
mod repetition;
mod saved;
mod sequence;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use self::guess::Odds;
use self::prefixes::{Lease, Prefixes};
use self::recall::{Kept, Recalls};
pub use self::saved::SavedPrefixes;
pub use self::sequence::{Event, Sequence, failed};
use super::decoder::{Backend, Cache, Decoder, STEP_OUTPUTS, STEP_TOKENS, Step};
use crate::model::{Finish, ModelError};

/// A step with fewer sequences than this waits for memory, so a wrong guess costs it little.
const FEW_SEQUENCES: usize = 3;
/// How likely a guess must be to hold, in a step that waits for memory and in one that waits for arithmetic.
const IDLE_THRESHOLD: f32 = 0.2;
const BUSY_THRESHOLD: f32 = 0.55;

#[derive(Clone, Copy)]
pub struct Limits {
    /// At most [`STEP_OUTPUTS`].
    pub sequences: usize,
    /// The tokens that all caches may hold together. A sequence that needs more runs alone.
    pub cache_tokens: usize,
    pub speculation: bool,
}

struct Active<C> {
    sequence: Sequence,
    /// Lent to the step while the sequence is in one.
    cache: C,
    /// The cached prefix that it shares, and how many of its tokens.
    lease: Option<(Lease, usize)>,
    outcome: Option<Result<Finish, ModelError>>,
}

impl<C> Active<C> {
    fn leased_tokens(&self) -> usize {
        self.lease.as_ref().map_or(0, |(_, tokens)| *tokens)
    }

    /// The shared tokens of its prompt, if they are not cached yet.
    fn owed_prefix(&self) -> Option<&[u32]> {
        (self.leased_tokens() < self.sequence.shared).then(|| &self.sequence.tokens[..self.sequence.shared])
    }

    fn computes_the_start_of(&self, other: &Sequence) -> bool {
        let recalls = self.sequence.request.recall.as_ref().zip(other.request.recall.as_ref());
        self.owed_prefix() == Some(&other.tokens[..other.shared]) || recalls.is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    }

    fn reserved_tokens(&self) -> usize {
        self.sequence.limit - self.leased_tokens()
    }
}

pub struct Scheduler<B: Backend> {
    decoder: Decoder<B>,
    limits: Limits,
    waiting: VecDeque<Sequence>,
    active: Vec<Active<B::Cache>>,
    prefixes: Prefixes<B::Cache>,
    saved: Option<SavedPrefixes>,
    recalls: Recalls,
    odds: Odds,
    step: Step<B::Cache>,
    /// For each segment of the step, its index in `active`.
    members: Vec<usize>,
}

impl<B: Backend> Scheduler<B> {
    pub fn new(decoder: Decoder<B>, limits: Limits, saved: Option<SavedPrefixes>) -> Self {
        Self {
            decoder,
            limits,
            waiting: VecDeque::new(),
            active: Vec::new(),
            prefixes: Prefixes::new(),
            saved,
            recalls: Recalls::default(),
            odds: Odds::new(),
            step: Step::new(),
            members: Vec::new(),
        }
    }

    /// Answers requests until their sender is dropped.
    pub fn serve(mut self, requests: Receiver<Sequence>) {
        loop {
            if self.active.is_empty() && self.waiting.is_empty() {
                let Ok(sequence) = requests.recv() else { return };
                self.waiting.push_back(sequence);
            }
            self.waiting.extend(requests.try_iter());
            self.admit();
            // A panic costs the requests under way, not the model.
            let stepped = catch_unwind(AssertUnwindSafe(|| self.run_step()));
            if let Err(error) = stepped.unwrap_or_else(|_| Err(failed("a step panicked"))) {
                self.step.drain().for_each(drop);
                self.active.iter_mut().for_each(|active| _ = active.outcome.get_or_insert(Err(error.clone())));
            }
            for active in &mut self.active {
                if active.sequence.request.cancel.is_cancelled() {
                    active.outcome.get_or_insert(Err(ModelError::Cancelled));
                }
            }
            for active in self.active.extract_if(.., |active| active.outcome.is_some()) {
                let Active { sequence, cache, lease, outcome } = active;
                if let (Some(recall), Some(Ok(_))) = (&sequence.request.recall, &outcome) {
                    let tokens = sequence.tokens[..sequence.prompt_tokens].to_vec();
                    self.recalls.fill(recall, Kept { tokens, cache, lease });
                }
                sequence.finish(outcome.unwrap_or(Err(ModelError::Cancelled)));
            }
        }
    }

    fn admit(&mut self) {
        while let Some(index) = self.waiting.iter().position(|sequence| sequence.request.cancel.is_cancelled()) {
            self.waiting.remove(index).into_iter().for_each(|sequence| sequence.finish(Err(ModelError::Cancelled)));
        }
        while self.active.len() < self.limits.sequences {
            if self.admit_follow_up() {
                continue;
            }
            // A request whose prefix or recall another is computing waits for that, and then shares it.
            let is_ready =
                |sequence: &Sequence| self.active.iter().all(|active| !active.computes_the_start_of(sequence));
            let Some(index) = self.waiting.iter().position(is_ready) else { return };
            self.restore_prefix(index);
            let sequence = &self.waiting[index];
            let mut found = self.prefixes.find(&sequence.tokens[..sequence.shared]);
            loop {
                let reserved = self.recalls.tokens() + self.active.iter().map(Active::reserved_tokens).sum::<usize>();
                let cached = found.as_ref().map_or(0, |(cache, _)| cache.length());
                if reserved + self.prefixes.tokens() + sequence.limit - cached <= self.limits.cache_tokens {
                    break;
                } else if self.prefixes.evict() {
                    continue;
                } else if !self.active.is_empty() {
                    return;
                } else if self.recalls.evict() {
                    continue;
                } else if found.take_if(|(cache, lease)| cache.length() < lease.len()).is_none() {
                    break;
                }
            }
            let Some(mut sequence) = self.waiting.remove(index) else { return };
            let (cache, lease) = found.unzip();
            let cache = cache.unwrap_or_default();
            sequence.completion.usage.cache_read_tokens = cache.length() as u64;
            let lease = lease.map(|lease| (lease, cache.length()));
            self.active.push(Active { sequence, cache, lease, outcome: None });
        }
    }

    /// Brings a waiting sequence's prefix in from the disk, if it is there and not in memory. Each sequence tries once.
    fn restore_prefix(&mut self, index: usize) {
        let sequence = &mut self.waiting[index];
        let Some(saved) = self.saved.as_ref().filter(|_| sequence.request.shares_only_the_task) else { return };
        if std::mem::replace(&mut sequence.has_tried_the_disk, true) {
            return;
        }
        let tokens = saved.part(&sequence.tokens[..sequence.shared]);
        let in_memory = self.prefixes.find(tokens).map_or(0, |(cache, _)| cache.length());
        if in_memory < tokens.len()
            && let Some(cache) = saved.load(&self.decoder.backend, tokens)
        {
            self.prefixes.insert(tokens, &cache);
        }
    }

    /// A further question about a recalled prompt goes first and needs no room: it adds little, and then frees much.
    fn admit_follow_up(&mut self) -> bool {
        let is_follow_up =
            |sequence: &Sequence| sequence.request.recall.as_ref().is_some_and(|own| self.recalls.is_filled(own));
        let index = self.waiting.iter().position(is_follow_up);
        let Some(mut sequence) = index.and_then(|index| self.waiting.remove(index)) else { return false };
        let kept = sequence
            .request
            .recall
            .as_ref()
            .and_then(|recall| self.recalls.share::<B::Cache>(recall, &sequence.tokens));
        let Some((cache, lease)) = kept else {
            self.waiting.push_front(sequence);
            return true;
        };
        sequence.completion.usage.cache_read_tokens = cache.length() as u64;
        let lease = lease.map(|(lease, tokens)| (lease, tokens.min(cache.length())));
        self.active.push(Active { sequence, cache, lease, outcome: None });
        true
    }

    fn run_step(&mut self) -> Result<(), ModelError> {
        self.fill_step();
        if self.members.is_empty() {
            return Ok(());
        }
        let logits = self.decoder.forward(&mut self.step).map_err(failed)?;
        for (segment, &index) in self.step.drain().zip(&self.members) {
            let active = &mut self.active[index];
            active.cache = segment.cache;
            if let Some(prefix) = active.owed_prefix().filter(|prefix| prefix.len() <= active.cache.length()) {
                let written = prefix.len() - active.leased_tokens();
                if let Some(saved) = self.saved.as_ref().filter(|_| active.sequence.request.shares_only_the_task) {
                    saved.save(&self.decoder.backend, saved.part(prefix), &active.cache).ok();
                }
                active.lease = Some((self.prefixes.insert(prefix, &active.cache), prefix.len()));
                active.sequence.completion.usage.cache_write_tokens = written as u64;
            }
            let Some(logits) = logits.as_ref().filter(|_| segment.outputs > 0) else { continue };
            let known = active.sequence.tokens.len();
            // The request's `stop` runs in here, and its panic is its own.
            let advance = || active.sequence.advance(&mut self.decoder, logits, segment.output_row, &mut self.odds);
            match catch_unwind(AssertUnwindSafe(advance)).unwrap_or_else(|_| Err(failed("choosing a token panicked"))) {
                Ok((held, None)) => active.cache.truncate(known + held),
                Ok((_, Some(finish))) => active.outcome = Some(Ok(finish)),
                Err(error) => active.outcome = Some(Err(error)),
            }
        }
        Ok(())
    }

    /// Oldest first. Prompts are read in order, so every answer under way comes before the prompts still to read.
    fn fill_step(&mut self) {
        self.members.clear();
        let unread = |active: &Active<B::Cache>| active.sequence.tokens.len() - active.cache.length();
        let pending: usize = self.active.iter().map(unread).sum();
        let threshold = if pending < FEW_SEQUENCES { IDLE_THRESHOLD } else { BUSY_THRESHOLD };
        let count = self.active.len();
        for (index, active) in self.active.iter_mut().enumerate() {
            let (room, unread) = (STEP_TOKENS - self.step.tokens.len(), unread(active));
            if room == 0 {
                break;
            }
            let sequence = &mut active.sequence;
            if self.limits.speculation && unread <= room {
                let spare_outputs = STEP_OUTPUTS - self.step.outputs() - (count - index);
                sequence.guess(&self.odds, threshold, spare_outputs.min(room - unread));
            }
            let outputs = if unread <= room { 1 + sequence.guesses.len() } else { 0 };
            let known = sequence.tokens[active.cache.length()..].iter().copied().take(room);
            let tokens = known.chain(sequence.guesses.iter().map(|guess| guess.token));
            self.step.push(std::mem::take(&mut active.cache), tokens, outputs);
            self.members.push(index);
        }
    }
}
