//! One request on its way from prompt to completion.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use candle_core::Tensor;
use rightshape_mask::{MatchError, Matcher};

use super::guess::{Guess, Guesser, MOST_GUESSES, Odds};
use super::repetition::Repetition;
use crate::local::chat::{Chat, Prompt};
use crate::local::decoder::{Backend, Decoder};
use crate::model::{Completion, Finish, ModelError, Request, TokenScore};

const MOST_ALTERNATIVES: usize = 12;
/// In nats below the chosen token: one chance in 20,000.
const FURTHEST_ALTERNATIVE: f32 = 10.0;

/// What the scheduler tells the thread that waits for an answer.
pub enum Event {
    Text(String),
    Done(Result<Completion, ModelError>),
}

pub struct Sequence {
    /// The prompt, then the answer so far.
    pub tokens: Vec<u32>,
    pub prompt_tokens: usize,
    /// How many leading tokens other requests repeat.
    pub shared: usize,
    /// The most tokens that `tokens` may hold.
    pub limit: usize,
    /// The guesses in the current step.
    pub guesses: Vec<Guess>,
    pub completion: Completion,
    pub request: Request,
    pub has_tried_the_disk: bool,
    unsent_guess: Option<Guess>,
    chat: Arc<Chat>,
    events: Sender<Event>,
    matcher: Option<Matcher>,
    mask_time: Duration,
    sampler: Option<fastrand::Rng>,
    guesser: Guesser,
    repetition: Repetition,
    /// The start of a character that the next token will complete.
    partial: Vec<u8>,
    /// Those of the token that was just chosen.
    alternatives: Vec<(String, f32)>,
}

impl Sequence {
    pub fn new(
        request: &Request,
        chat: Arc<Chat>,
        prompt: Prompt,
        max_tokens: usize,
        matcher: Option<Matcher>,
    ) -> (Self, Receiver<Event>) {
        let Prompt { mut tokens, shared } = prompt;
        let expected = max_tokens.min(1024);
        tokens.reserve(expected);
        let mut completion = Completion::new(String::with_capacity(4 * expected));
        completion.scores.reserve(expected);
        completion.usage.input_tokens = tokens.len() as u64;
        let (events, receiver) = channel();
        let unshared = request.messages.iter().skip(request.shared_messages);
        let sequence = Self {
            prompt_tokens: tokens.len(),
            shared,
            limit: tokens.len() + max_tokens,
            guesses: Vec::with_capacity(MOST_GUESSES),
            completion,
            request: request.clone(),
            has_tried_the_disk: false,
            unsent_guess: None,
            events,
            matcher,
            mask_time: Duration::ZERO,
            sampler: (request.temperature > 0.0).then(|| fastrand::Rng::with_seed(request.seed)),
            guesser: Guesser::new(request.guesses.iter().map(|text| chat.encode(text)), &tokens, shared, expected),
            repetition: Repetition::new(unshared.map(|message| message.content.as_str())),
            partial: Vec::new(),
            alternatives: Vec::new(),
            chat,
            tokens,
        };
        (sequence, receiver)
    }

    /// Takes the tokens that the schema fixes from the start, so that they are read along with the prompt.
    pub fn begin(&mut self) -> Result<Option<Finish>, ModelError> {
        if self.tokens.len() == self.limit { Ok(Some(Finish::Length)) } else { self.fast_forward() }
    }

    pub fn guess(&mut self, odds: &Odds, threshold: f32, room: usize) {
        let room = room.min(MOST_GUESSES).min(self.limit - self.tokens.len() - 1);
        self.unsent_guess =
            self.guesser.guess(&self.tokens[self.prompt_tokens..], odds, threshold, room, &mut self.guesses);
        let useful = self.useful_guesses();
        self.unsent_guess = self.guesses.drain(useful..).next().or(self.unsent_guess);
    }

    /// How many of the guesses the schema allows, and leaves a choice after.
    fn useful_guesses(&self) -> usize {
        let matcher = self.matcher.as_ref().filter(|_| !self.guesses.is_empty());
        let Some(mut ahead) = matcher.cloned() else { return self.guesses.len() };
        let leaves_a_choice = |mut rest: Matcher| {
            let forced = rest.forced_tokens(|text| self.chat.encode(text));
            forced.into_iter().any(|token| rest.advance(token).is_err()) || !rest.is_finished()
        };
        let is_useful = |guess: &&Guess| ahead.advance(guess.token).is_ok() && leaves_a_choice(ahead.clone());
        self.guesses.iter().take_while(is_useful).count()
    }

    /// Chooses tokens from the step's logits, from `row` on, for as long as the guesses hold. Returns how many
    /// guesses held, and why the answer ended if it did.
    pub fn advance<B: Backend>(
        &mut self,
        decoder: &mut Decoder<B>,
        logits: &Tensor,
        row: usize,
        odds: &mut Odds,
    ) -> Result<(usize, Option<Finish>), ModelError> {
        let (start, mut held) = (self.tokens.len(), 0);
        let finish = loop {
            let (token, log_probability) = self.choose(decoder, logits, row + held).map_err(failed)?;
            if let Some(&guess) = self.guesses.get(held).or(self.unsent_guess.as_ref()) {
                odds.record(guess, guess.token == token);
            }
            if let Some(finish) = self.push(token, log_probability) {
                break Some(finish);
            }
            if let Some(finish) = self.fast_forward()? {
                break Some(finish);
            }
            let answer = &self.tokens[start..];
            held = answer.iter().zip(&self.guesses).take_while(|(token, guess)| **token == guess.token).count();
            if held < answer.len() {
                break None;
            }
        };
        self.guesses.clear();
        self.unsent_guess = None;
        Ok((held, finish))
    }

    /// A token, and its log-probability before the mask: a choice that the mask forced should not look certain.
    fn choose<B: Backend>(
        &mut self,
        decoder: &mut Decoder<B>,
        logits: &Tensor,
        row: usize,
    ) -> candle_core::Result<(u32, f32)> {
        let (mut token, mut logit) = decoder.backend.best(logits, row)?;
        let total = decoder.backend.log_sum_exp(logits, row, logit)?;
        if !total.is_finite() {
            candle_core::bail!("its logits are not finite, so its file is probably damaged");
        }
        if let Some(matcher) = &mut self.matcher {
            let start = Instant::now();
            // The likeliest token is usually legal, and then greedy decoding needs no mask.
            if self.sampler.is_none() && !self.request.weighs_choices && matcher.advance(token).is_ok() {
                self.mask_time += start.elapsed();
                return Ok((token, logit - total));
            }
            decoder.backend.apply_mask(logits, row, &matcher.mask())?;
            (token, logit) = decoder.backend.best(logits, row)?;
            if self.request.weighs_choices {
                self.alternatives = self.runners_up(&decoder.row(logits, row)?.to_vec1()?, token, total);
            }
            self.mask_time += start.elapsed();
        }
        if let Some(sampler) = &mut self.sampler {
            let logits: Vec<f32> = decoder.row(logits, row)?.to_vec1()?;
            token = sample(&logits, logit, self.request.temperature, sampler).unwrap_or(token);
            logit = logits[token as usize];
        }
        self.tell_matcher(token).map_err(candle_core::Error::msg)?;
        Ok((token, logit - total))
    }

    /// The likeliest tokens of a masked row besides `best`, with their log-probabilities before the mask.
    fn runners_up(&self, logits: &[f32], best: u32, total: f32) -> Vec<(String, f32)> {
        let least = logits[best as usize] - FURTHEST_ALTERNATIVE;
        let mut near: Vec<_> = (0..).zip(logits).filter(|&(token, &logit)| logit > least && token != best).collect();
        near.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        let spelled = |(token, logit): (u32, &f32)| {
            let bytes = self.chat.token_bytes().get(token as usize)?.as_ref()?;
            Some((String::from_utf8_lossy(bytes).into_owned(), logit - total))
        };
        near.into_iter().filter_map(spelled).take(MOST_ALTERNATIVES).collect()
    }

    fn tell_matcher(&mut self, token: u32) -> Result<(), MatchError> {
        let Some(matcher) = &mut self.matcher else { return Ok(()) };
        let start = Instant::now();
        matcher.advance(token)?;
        self.mask_time += start.elapsed();
        Ok(())
    }

    /// Takes the tokens that the schema leaves no choice about.
    fn fast_forward(&mut self) -> Result<Option<Finish>, ModelError> {
        let Some(matcher) = &mut self.matcher else { return Ok(None) };
        let start = Instant::now();
        let forced = matcher.forced_tokens(|text| self.chat.encode(text));
        self.mask_time += start.elapsed();
        for token in forced {
            self.tell_matcher(token).map_err(failed)?;
            if let Some(finish) = self.push(token, 0.0) {
                return Ok(Some(finish));
            }
        }
        Ok(None)
    }

    /// Adds a token that the matcher has taken already.
    fn push(&mut self, token: u32, log_probability: f32) -> Option<Finish> {
        self.completion.usage.output_tokens += 1;
        if self.chat.end_tokens().contains(&token) {
            return Some(Finish::Complete);
        }
        self.tokens.push(token);
        let last = self.tokens.len() == self.limit;
        let closed =
            self.matcher.as_ref().is_some_and(|matcher| matcher.is_finished() || (last && matcher.is_complete()));
        self.write(token, log_probability);
        if closed || self.request.stop.as_ref().is_some_and(|stop| stop(&self.completion.text)) {
            Some(Finish::Complete)
        } else if self.repetition.is_looping(&self.tokens[self.prompt_tokens..]) {
            Some(Finish::Repetition)
        } else {
            last.then_some(Finish::Length)
        }
    }

    /// Adds a token's text, as far as it makes whole characters.
    fn write(&mut self, token: u32, log_probability: f32) {
        let Completion { text, scores, .. } = &mut self.completion;
        let Some(Some(bytes)) = self.chat.token_bytes().get(token as usize) else { return };
        let start = text.len();
        self.partial.extend(bytes);
        let unfinished = self.partial.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_continue = std::str::from_utf8(unfinished).is_err_and(|error| error.error_len().is_none());
        let whole = self.partial.len() - if may_continue { unfinished.len() } else { 0 };
        text.push_str(&String::from_utf8_lossy(&self.partial[..whole]));
        self.partial.drain(..whole);
        // A token that ends inside a character has a share in all of that character.
        let alternatives = std::mem::take(&mut self.alternatives);
        scores.push(TokenScore { bytes: start..text.len() + self.partial.len(), log_probability, alternatives });
        if self.request.on_text.is_some() && whole > 0 {
            let _ = self.events.send(Event::Text(text[start..].to_owned()));
        }
    }

    pub fn finish(self, outcome: Result<Finish, ModelError>) {
        let mut completion = self.completion;
        let text = &completion.text;
        for TokenScore { bytes, .. } in &mut completion.scores {
            bytes.end = text.ceil_char_boundary(bytes.end);
        }
        completion.mask_seconds = self.mask_time.as_secs_f64();
        let forced = self.matcher.is_some_and(|matcher| matcher.was_forced_to_close());
        let result = outcome.map(|finish| {
            completion.finish = if forced && finish == Finish::Complete { Finish::ForcedClose } else { finish };
            completion
        });
        let _ = self.events.send(Event::Done(result));
    }
}

/// Draws from the softmax of `logits`, of which `largest` is the largest.
fn sample(logits: &[f32], largest: f32, temperature: f32, random: &mut fastrand::Rng) -> Option<u32> {
    let weights: Vec<_> = logits.iter().map(|logit| f64::from(((logit - largest) / temperature).exp())).collect();
    let mut left = random.f64() * weights.iter().sum::<f64>();
    let drawn = weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    });
    drawn.map(|token| token as u32)
}

pub fn failed(cause: impl std::fmt::Display) -> ModelError {
    ModelError::Failed(format!("the local model failed: {cause}"))
}
