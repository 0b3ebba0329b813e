//! Continuous batching: each step advances every answer under way, and reads prompts with the room that is left.

mod guess;
mod prefixes;
mod recall;
mod recent;
mod repetition;
mod saved;
mod sequence;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use self::guess::Odds;
use self::prefixes::{Lease, Prefixes, common_length};
use self::recall::{Kept, Recalls};
use self::recent::Recent;
pub use self::saved::SavedPrefixes;
pub use self::sequence::{Event, Sequence, failed};
use super::decoder::{Backend, Cache, Decoder, STEP_OUTPUTS, STEP_TOKENS, Step};
use crate::model::{Finish, ModelError};

/// A step with fewer sequences than this waits for memory, so a wrong guess costs it little.
const FEW_SEQUENCES: usize = 3;
/// How likely a guess must be to hold, in a step that waits for memory and in one that waits for arithmetic.
const IDLE_THRESHOLD: f32 = 0.2;
const BUSY_THRESHOLD: f32 = 0.55;
/// A question waits for another's prompt to be read if that spares it this many tokens, which take longer than a step.
const WORTH_WAITING_FOR: usize = 32;

#[derive(Clone, Copy)]
pub struct Limits {
    /// At most [`STEP_OUTPUTS`]. Further questions about a prompt that is under way may go beyond it.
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
    /// How many of its tokens its recall holds, and so has counted in the budget.
    recalled: usize,
    /// It is a further question about a recalled prompt.
    is_follow_up: bool,
    outcome: Option<Result<Finish, ModelError>>,
}

impl<C: Cache> Active<C> {
    fn leased_tokens(&self) -> usize {
        self.lease.as_ref().map_or(0, |(_, tokens)| *tokens)
    }

    /// The shared tokens of its prompt, if they are not cached yet.
    fn owed_prefix(&self) -> Option<&[u32]> {
        (self.leased_tokens() < self.sequence.shared).then(|| &self.sequence.tokens[..self.sequence.shared])
    }

    fn has_the_recall_of(&self, other: &Sequence) -> bool {
        let recalls = self.sequence.request.recall.as_ref().zip(other.request.recall.as_ref());
        recalls.is_some_and(|(own, other)| Arc::ptr_eq(own, other))
    }

    /// Whether their recall will hold much more of the other's prompt once this one's is read.
    fn extends_the_recall_of(&self, other: &Sequence) -> bool {
        let prompt = &self.sequence.tokens[..self.sequence.prompt_tokens];
        self.has_the_recall_of(other)
            && self.cache.length() < prompt.len()
            && common_length(prompt, &other.tokens) >= self.recalled + WORTH_WAITING_FOR
    }

    fn computes_the_start_of(&self, other: &Sequence) -> bool {
        self.owed_prefix() == Some(&other.tokens[..other.shared]) || self.extends_the_recall_of(other)
    }

    fn reserved_tokens(&self) -> usize {
        self.sequence.limit - self.leased_tokens().max(self.recalled)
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
    recent: Recent<B::Cache>,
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
            recent: Recent::new(),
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
            self.shrink_recent();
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
            self.retire();
        }
    }

    /// Answers the requests that have an outcome.
    fn retire(&mut self) {
        for active in self.active.extract_if(.., |active| active.outcome.is_some()) {
            let Active { sequence, cache, lease, is_follow_up, outcome, .. } = active;
            // Questions about one document would push all other documents out.
            if !is_follow_up && matches!(outcome, Some(Ok(_))) {
                self.recent.insert(Kept { tokens: sequence.tokens[..cache.length()].to_vec(), cache, lease });
            }
            sequence.finish(outcome.unwrap_or(Err(ModelError::Cancelled)));
        }
        self.shrink_recent();
    }

    fn shrink_recent(&mut self) {
        let room = self.spare_tokens();
        self.recent.shrink(room);
    }

    fn admit(&mut self) {
        while let Some(index) = self.waiting.iter().position(|sequence| sequence.request.cancel.is_cancelled()) {
            self.waiting.remove(index).into_iter().for_each(|sequence| sequence.finish(Err(ModelError::Cancelled)));
        }
        loop {
            if self.admit_follow_up() {
                continue;
            }
            if self.active.len() >= self.limits.sequences {
                return;
            }
            // A request whose prefix or recall another is computing waits for that, and then shares it.
            let is_ready =
                |sequence: &Sequence| self.active.iter().all(|active| !active.computes_the_start_of(sequence));
            let Some(index) = self.waiting.iter().position(is_ready) else { return };
            self.restore_prefix(index);
            let sequence = &self.waiting[index];
            let mut found = self.prefixes.find(&sequence.tokens[..sequence.shared]);
            // The last token is left to give logits.
            let recent = self.recent.find(&sequence.tokens[..sequence.prompt_tokens - 1]).unwrap_or_default();
            let limit = sequence.limit;
            loop {
                let cached = found.as_ref().map_or(0, |(cache, _)| cache.length());
                if limit - cached <= self.spare_tokens() {
                    break;
                } else if self.prefixes.evict() || self.recent.evict() {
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
            let lease = lease.map(|lease| (lease, cache.length()));
            let cache = if recent.length() > cache.length() { recent } else { cache };
            sequence.completion.usage.cache_read_tokens = cache.length() as u64;
            self.active.push(Active { sequence, cache, lease, recalled: 0, is_follow_up: false, outcome: None });
        }
    }

    /// What the budget has left beside the prefixes, the recalls, and all that the requests under way may come to hold.
    fn spare_tokens(&mut self) -> usize {
        let reserved: usize = self.active.iter().map(Active::reserved_tokens).sum();
        self.limits.cache_tokens.saturating_sub(self.recalls.tokens() + self.prefixes.tokens() + reserved)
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
    /// In a full batch, it still joins the other questions about that prompt if the budget has room.
    fn admit_follow_up(&mut self) -> bool {
        let is_full = self.active.len() >= self.limits.sequences;
        let is_ready = |sequence: &Sequence| {
            sequence.request.recall.as_ref().is_some_and(|own| self.recalls.is_filled(own))
                && !self.active.iter().any(|active| active.extends_the_recall_of(sequence))
                && (!is_full || self.active.iter().any(|active| active.has_the_recall_of(sequence)))
        };
        let Some(index) = self.waiting.iter().position(is_ready) else { return false };
        let room = self.spare_tokens();
        let sequence = &self.waiting[index];
        let recall = sequence.request.recall.as_ref();
        let kept = recall.and_then(|recall| self.recalls.share::<B::Cache>(recall, &sequence.tokens));
        // An empty recall is now forgotten, so the request is admitted as any other.
        let Some((mut cache, mut lease)) = kept else { return true };
        if is_full && (self.active.len() >= STEP_OUTPUTS || sequence.limit - cache.length() > room) {
            return false;
        }

        // The recalled prompt may have had other instructions.
        let recalled = cache.length();
        if let Some((prefix, held)) = self.prefixes.find(&sequence.tokens[..sequence.shared])
            && prefix.length() > recalled
        {
            lease = Some((held, prefix.length()));
            cache = prefix;
        }
        let Some(mut sequence) = self.waiting.remove(index) else { return false };
        sequence.completion.usage.cache_read_tokens = cache.length() as u64;
        let lease = lease.map(|(lease, tokens)| (lease, tokens.min(cache.length())));
        self.active.push(Active { sequence, cache, lease, recalled, is_follow_up: true, outcome: None });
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
                let written = (prefix.len() as u64).saturating_sub(active.sequence.completion.usage.cache_read_tokens);
                if let Some(saved) = self.saved.as_ref().filter(|_| active.sequence.request.shares_only_the_task) {
                    saved.save(&self.decoder.backend, saved.part(prefix), &active.cache).ok();
                }
                active.lease = Some((self.prefixes.insert(prefix, &active.cache), prefix.len()));
                active.sequence.completion.usage.cache_write_tokens = written;
            }
            // Other questions can share a prompt as soon as it is read.
            let prompt = &active.sequence.tokens[..active.sequence.prompt_tokens];
            if let Some(recall) = &active.sequence.request.recall
                && (segment.position + 1..=active.cache.length()).contains(&prompt.len())
            {
                let kept = Kept { tokens: prompt.to_vec(), cache: active.cache.clone(), lease: active.lease.clone() };
                self.recalls.fill(recall, kept);
                active.recalled = prompt.len();
            }
            let Some(logits) = logits.as_ref().filter(|_| segment.outputs > 0) else { continue };
            let known = active.sequence.tokens.len();
            // The request's `stop` runs in here, and its panic is its own.
            let advance = || active.sequence.advance(&mut self.decoder, logits, segment.output_row, &mut self.odds);
            match catch_unwind(AssertUnwindSafe(advance)).unwrap_or_else(|_| Err(failed("choosing a token panicked"))) {
                Ok((held, finish)) => {
                    active.cache.truncate(known + held);
                    active.outcome = finish.map(Ok);
                }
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
