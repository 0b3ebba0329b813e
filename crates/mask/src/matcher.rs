//! One decoding under a grammar.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::error::MatchError;
use super::grammar::Grammar;
use super::machine::{Head, Machine, Threads, Whitespace};
use super::tokens::{self, Budget, CONTEXT_TOKENS, Closing, Mask, Plan, Scratch, Vocabulary};

/// The most tokens between two positions that are kept. Rolling back reads at most so many again.
const MOST_TOKENS_BETWEEN: usize = 16;

/// The state after some tokens. It links to an earlier one, which makes cloning and rolling back cheap.
struct Position {
    threads: Threads,
    length: usize,
    /// The tokens since `before`.
    tokens: SmallVec<[u32; MOST_TOKENS_BETWEEN]>,
    has_ended: bool,
    was_forced: bool,
    /// Under a budget: a way to close in time, if one is known.
    closing: Option<Closing>,
    /// The rest of the closing that is being followed.
    plan: Option<Plan>,
    before: Option<Arc<Position>>,
}

impl Position {
    /// One that no budget has had a say in.
    fn new(threads: Threads, tokens: &[u32], before: Option<Arc<Self>>) -> Self {
        let length = before.as_ref().map_or(0, |before| before.length) + tokens.len();
        let tokens = SmallVec::from_slice(tokens);
        Self { threads, length, tokens, has_ended: false, was_forced: false, closing: None, plan: None, before }
    }

    /// The position, if it has room for another token and nobody else holds it.
    fn extendable(position: &mut Arc<Self>) -> Option<&mut Self> {
        if position.has_ended || !(1..MOST_TOKENS_BETWEEN).contains(&position.tokens.len()) {
            return None;
        }
        Arc::get_mut(position)
    }
}

impl Drop for Position {
    /// Unlinks in a loop: the text may have more tokens than the stack has frames.
    fn drop(&mut self) {
        let mut next = self.before.take();
        while let Some(mut position) = next.and_then(Arc::into_inner) {
            next = position.before.take();
        }
    }
}

/// The last mask. Within a string the threads often stay as they are, and then so does the mask.
#[derive(Clone)]
struct Memo {
    mask: Mask,
    /// The threads have changed since, and only the mask's memory is of use.
    is_stale: bool,
    /// With this many tokens left after the next, the budget takes nothing from the mask.
    ample: Option<usize>,
}

/// What the budget made of the mask at the current position.
#[derive(Clone)]
struct Narrowed {
    mask: Mask,
    plan: Option<Plan>,
}

/// Follows one output, token by token. Cloning it takes constant time.
#[derive(Clone)]
pub struct Matcher {
    grammar: Grammar,
    vocabulary: Vocabulary,
    whitespace: Whitespace,
    budget: Option<usize>,
    position: Arc<Position>,
    memo: Option<Memo>,
    narrowed: Option<Narrowed>,
    scratch: Scratch,
}

impl Matcher {
    pub(super) fn new(grammar: Grammar, vocabulary: Vocabulary) -> Self {
        let (whitespace, position) = (Whitespace::default(), Arc::new(Position::new(Machine::start(), &[], None)));
        Self {
            grammar,
            vocabulary,
            whitespace,
            budget: None,
            position,
            memo: None,
            narrowed: None,
            scratch: Scratch::default(),
        }
    }

    /// Sets the layout. Call it before [`with_budget`](Self::with_budget) and the first token.
    pub fn with_whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, memo: None, narrowed: None, ..self }
    }

    /// Allows `tokens` in all, not counting the end of text. As they run out, the mask narrows to the tokens after which
    /// the value can still be closed. Fails if even a short instance does not fit.
    pub fn with_budget(self, tokens: usize) -> Result<Self, MatchError> {
        let (length, left) = (self.position.length, tokens.saturating_sub(self.position.length));
        let needed = self
            .planner()
            .plan(&self.position.threads, left.max(1024))
            .map_or(left.saturating_add(1), |plan| plan.len());
        if needed > left {
            return Err(MatchError::Budget { needed: needed.saturating_add(length), given: tokens });
        }
        Ok(Self { budget: Some(tokens), memo: None, narrowed: None, ..self })
    }

    fn machine(&self) -> Machine<'_> {
        self.grammar.machine(self.whitespace)
    }

    fn planner(&self) -> Budget<'_> {
        Budget { machine: self.machine(), vocabulary: &self.vocabulary }
    }

    /// The tokens that may come next. The end of text is among them if the value is complete.
    pub fn mask(&mut self) -> Mask {
        let left = self.budget.map(|budget| budget.saturating_sub(self.position.length));
        if self.position.has_ended || left == Some(0) {
            return self.planner().exhausted(&self.position.threads);
        }
        let mut memo = match self.memo.take() {
            Some(memo) if !memo.is_stale => memo,
            stale => {
                if let Some(Memo { mask, .. }) = stale
                    && !mask.is_shared()
                {
                    self.scratch.spare = Some(mask);
                }
                let machine = self.grammar.machine(self.whitespace);
                let mask = tokens::fill_mask(machine, &self.vocabulary, &self.position.threads, &mut self.scratch);
                Memo { mask, is_stale: false, ample: None }
            }
        };
        if let Some(left) = left
            && self.narrowed.is_none()
        {
            self.narrowed = self.narrow(&mut memo, left - 1);
        }
        let mask = self.narrowed.as_ref().map_or(&memo.mask, |narrowed| &narrowed.mask).clone();
        self.memo = Some(memo);
        mask
    }

    /// What remains of the mask if only `left` tokens may follow the next one; `None` if all of it does.
    fn narrow(&self, memo: &mut Memo, left: usize) -> Option<Narrowed> {
        let (planner, threads) = (self.planner(), &self.position.threads);
        if memo.ample.is_some_and(|ample| ample <= left) {
            return None;
        }
        // With no token to spare, looking for other ways to close would cost a closing for each token of the mask.
        if let Some(plan) = self.position.plan.clone().filter(|plan| plan.len() > left) {
            let mut mask = planner.exhausted(threads);
            Budget::allow_plan(&mut mask, &plan);
            return Some(Narrowed { mask, plan: Some(plan) });
        }
        let closing = planner.closing(threads, left + 1);
        let steepest = planner.steepest_token(self.grammar.steepest_steps());
        memo.ample = closing.as_ref().map(|bytes| bytes.len().saturating_add(steepest));
        if memo.ample.is_some_and(|ample| ample <= left) {
            return None;
        }
        let (mut mask, most) = planner.narrow(threads, &memo.mask, left);
        if mask == memo.mask {
            memo.ample = Some(most);
            return None;
        }
        // The search is greedy, so the closing that let the last token in may be shorter than a fresh one.
        let inherited = self.position.closing.as_ref().and_then(Closing::exact);
        let spelled = closing.as_deref().into_iter().chain(inherited).filter_map(|bytes| planner.spell(bytes));
        let plan = self.position.plan.clone().into_iter().chain(spelled).min_by_key(|plan| plan.len());
        if plan.as_ref().is_some_and(|plan| plan.len() > left) {
            mask = planner.exhausted(threads);
        }
        Budget::allow_plan(&mut mask, plan.as_deref().unwrap_or_default());
        // With no way to close in sight, an unfinished text is better than a dead end.
        let mask = if mask.tokens().next().is_some() { mask } else { memo.mask.clone() };
        Some(Narrowed { mask, plan })
    }

    /// Accepts a token, or changes nothing. It needs no mask, so a greedy decoder can offer its best token first and ask
    /// for the mask only if that is refused.
    pub fn advance(&mut self, token: u32) -> Result<(), MatchError> {
        if self.advance_in_place(token) {
            return Ok(());
        }
        let rejected = Err(MatchError::Rejected { token });
        let before = &self.position;
        let (threads, has_ended) = match self.vocabulary.token(token) {
            Some(bytes) if !before.has_ended => (self.machine().feed(&before.threads, bytes), false),
            None if self.vocabulary.is_end_of_text(token) && self.is_complete() => (before.threads.clone(), true),
            _ => return rejected,
        };
        if threads.is_empty() {
            return rejected;
        }
        // A narrowed mask has settled the question already.
        let closing = if self.narrowed.is_none() { self.closing_in_time(token, &threads) } else { None };
        if self.budget.is_some() && closing.is_none() && !self.mask().allows(token) {
            return rejected;
        }
        self.scratch.opened.clear();
        let (before, narrowed) = (&self.position, self.narrowed.take());
        if let Some(memo) = &mut self.memo {
            memo.is_stale = memo.is_stale || threads != before.threads;
        }
        let is_cut_short = self.budget == Some(before.length) && !self.is_finished();
        let was_forced = before.was_forced || is_cut_short || (narrowed.is_some() && !self.is_finished());
        let plan = narrowed
            .and_then(|narrowed| narrowed.plan)
            .filter(|plan| plan.first() == Some(&token))
            .map(|plan| Plan::from(&plan[1..]));
        // Without a budget a position follows from its tokens alone, so the last one can move on in place.
        if self.budget.is_none()
            && !has_ended
            && let Some(position) = Position::extendable(&mut self.position)
        {
            position.threads = threads;
            position.tokens.push(token);
            position.length += 1;
            return Ok(());
        }
        let (length, tokens, before) = (self.position.length + 1, smallvec![token], Some(self.position.clone()));
        self.position = Arc::new(Position { threads, length, tokens, has_ended, was_forced, closing, plan, before });
        Ok(())
    }

    /// Takes a token that the mask is known to allow. It cannot fail halfway, so the threads need no copy.
    fn advance_in_place(&mut self, token: u32) -> bool {
        let (Some(memo), Some(mut bytes)) = (&mut self.memo, self.vocabulary.token(token)) else { return false };
        if self.budget.is_some() || memo.is_stale || !memo.mask.allows(token) {
            return false;
        }
        let Some(position) = Position::extendable(&mut self.position) else { return false };
        let threads = &mut position.threads;
        // The mask may have read the opening quote already.
        if !self.scratch.opened.is_empty() {
            if let [b'"', rest @ ..] = bytes.trim_ascii_start() {
                std::mem::swap(threads, &mut self.scratch.opened);
                (bytes, memo.is_stale) = (rest, true);
            }
            self.scratch.opened.clear();
        }
        memo.is_stale |= self.grammar.machine(self.whitespace).feed_in_place(threads, bytes);
        position.tokens.push(token);
        position.length += 1;
        true
    }

    /// A way to close `threads`, which `token` leads to, if the budget has room for both.
    fn closing_in_time(&self, token: u32, threads: &Threads) -> Option<Closing> {
        let (planner, before) = (self.planner(), &self.position);
        let left = self.budget?.checked_sub(before.length + 1)?;
        let fits = |closing: &Closing| {
            closing.most_bytes() <= left
                || closing.exact().and_then(|bytes| planner.spell(bytes)).is_some_and(|plan| plan.len() <= left)
        };
        let inherited = before.closing.as_ref().and_then(|closing| {
            let longest_ending = usize::try_from(self.grammar.steepest_steps().1).unwrap_or(usize::MAX);
            closing.after(self.vocabulary.token(token).unwrap_or_default(), &before.threads, threads, longest_ending)
        });
        inherited.filter(fits).or_else(|| planner.closing(threads, left).map(Closing::new).filter(fits))
    }

    fn history(&self) -> impl Iterator<Item = &Arc<Position>> {
        std::iter::successors(Some(&self.position), |position| position.before.as_ref())
    }

    /// Takes back the last `tokens` tokens.
    pub fn roll_back(&mut self, tokens: usize) -> Result<(), MatchError> {
        let held = self.position.length;
        let length = held.checked_sub(tokens).ok_or(MatchError::RollBack { asked: tokens, held })?;
        let later = self.history().take_while(|position| position.length >= length).last().unwrap_or(&self.position);
        let earlier = match &later.before {
            Some(before) if later.length > length => {
                let tokens = &later.tokens[..length - before.length];
                let bytes: Vec<&[u8]> = tokens.iter().filter_map(|&token| self.vocabulary.token(token)).collect();
                let threads = self.machine().feed(&before.threads, &bytes.concat());
                Arc::new(Position::new(threads, tokens, Some(before.clone())))
            }
            _ => later.clone(),
        };
        (self.position, self.memo, self.narrowed) = (earlier, None, None);
        Ok(())
    }

    /// The tokens that must come next, which the caller can [`advance`](Self::advance) and feed to the model in one
    /// step. `tokenize` must encode text without adding control tokens. The end of the forced text is held back where
    /// a longer token could span it.
    pub fn forced_tokens(&mut self, tokenize: impl FnMut(&str) -> Vec<u32>) -> Vec<u32> {
        let context = || {
            let recent = self.history().flat_map(|position| position.tokens.iter().rev()).take(CONTEXT_TOKENS);
            let mut context: Vec<&[u8]> = recent.filter_map(|&token| self.vocabulary.token(token)).collect();
            context.reverse();
            context.concat()
        };
        let mut forced =
            tokens::forced_tokens(self.machine(), &self.vocabulary, &self.position.threads, context, tokenize);
        // Every closing starts with the forced text, so they fit if one does byte by byte.
        let known = self.position.closing.as_ref().filter(|_| self.narrowed.is_none()).and_then(Closing::exact);
        let most = known.map_or(usize::MAX, <[u8]>::len);
        if !forced.is_empty() && self.budget.is_some_and(|budget| budget.saturating_sub(self.position.length) < most) {
            let mut ahead = self.clone();
            forced.truncate(forced.iter().take_while(|&&token| ahead.advance(token).is_ok()).count());
        }
        forced
    }

    /// Whether the text so far is a valid instance.
    pub fn is_complete(&self) -> bool {
        Machine::is_complete(&self.position.threads)
    }

    /// Whether the value is complete and cannot grow, so that decoding can stop without another step.
    pub fn is_finished(&self) -> bool {
        self.position.has_ended || self.position.threads.iter().all(|thread| thread.head == Head::Done)
    }

    /// Whether a token was chosen from a mask that the budget had narrowed. The output is then valid, but may not be
    /// what the model meant to write.
    pub fn was_forced_to_close(&self) -> bool {
        self.position.was_forced
    }
}

impl std::fmt::Debug for Matcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Matcher({} tokens)", self.position.length)
    }
}
