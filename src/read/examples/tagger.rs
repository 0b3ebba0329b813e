//! A linear-chain conditional random field: it tags each token as the start of a cell, more of one, or neither.

use super::lattice::Lattice;
use super::scorer::{Descent, Dropout};

/// Tag 0 is outside every cell. Member `m` starts with `1 + 2m` and goes on with `2 + 2m`.
pub(super) type Tag = usize;
/// A bit for each tag that a token may have.
pub(super) type Allowed = u64;

/// What may part two tokens: a line end, a cell's edge, a space or nothing. Each has its own transition weights.
const JOINTS: usize = 4;
const PASSES: std::ops::RangeInclusive<usize> = 12..=40;
const MIN_STEPS: usize = 1500;

/// A document's tokens: one bag of features for each, with its joint in `lines`.
pub(super) struct Lesson<'a> {
    pub lattice: &'a Lattice,
    /// Where a label was not found in the text, several tags are allowed.
    pub allowed: &'a [Allowed],
}

pub(super) struct Tagger {
    tags: usize,
    /// The transitions by joint, then a row of `tags` weights for each feature.
    weights: Vec<f32>,
}

/// A token's probability of each tag, and the expected count of each transition.
struct Marginals {
    tags: Vec<f32>,
    transitions: Vec<f32>,
    log_total: f64,
}

impl Tagger {
    /// The first row of weights that belongs to a feature.
    pub fn first_feature(tags: usize) -> usize {
        JOINTS * tags
    }

    /// Maximises the likelihood of the allowed tags by AdaGrad, with dropout, and averages the later passes.
    pub fn fit(lessons: &[Lesson], spread: &[u32], tags: usize) -> Self {
        let mut tagger = Self { tags, weights: vec![0.0; spread.len() * tags] };
        let mut descent = Descent::new(tagger.weights.len());
        let mut dropout = Dropout::new(spread);
        let mut random = fastrand::Rng::with_seed(1);
        let mut order: Vec<_> = lessons.iter().collect();
        let passes = (MIN_STEPS / lessons.len().max(1)).clamp(*PASSES.start(), *PASSES.end());
        let averaged = passes - passes / 3;
        let mut mean = vec![0.0; tagger.weights.len()];
        for passes_left in (0..passes).rev() {
            random.shuffle(&mut order);
            for lesson in &order {
                dropout.salt = random.u32(..) | 1;
                tagger.gather(lesson, &dropout, &mut descent);
                descent.step(&mut tagger.weights);
            }
            if passes_left < averaged {
                mean.iter_mut().zip(&tagger.weights).for_each(|(mean, weight)| *mean += weight / averaged as f32);
            }
        }
        Self { tags, weights: mean }
    }

    /// Adds the gradient of one lesson: the expectation under its allowed tags, less that under all tags.
    fn gather(&self, lesson: &Lesson, dropout: &Dropout, descent: &mut Descent) {
        const SLIGHT: f32 = 1e-3;
        let scores = self.scores(lesson.lattice, |feature| dropout.strength(feature));
        let wanted = self.marginals(lesson.lattice, &scores, Some(lesson.allowed));
        let expected = self.marginals(lesson.lattice, &scores, None);
        if !wanted.log_total.is_finite() || !expected.log_total.is_finite() {
            return;
        }
        for (index, (wanted, expected)) in wanted.transitions.iter().zip(&expected.transitions).enumerate() {
            descent.add(index, wanted - expected);
        }
        for (index, (wanted, expected)) in wanted.tags.iter().zip(&expected.tags).enumerate() {
            let share = wanted - expected;
            if share.abs() > SLIGHT {
                for &feature in lesson.lattice.bag(index / self.tags).iter().filter(|&&feature| dropout.keeps(feature))
                {
                    descent.add(feature as usize * self.tags + index % self.tags, share);
                }
            }
        }
    }

    fn scores(&self, lattice: &Lattice, strength: impl Fn(u32) -> f32) -> Vec<f32> {
        let mut scores = vec![0.0; lattice.lines.len() * self.tags];
        for (token, own) in scores.chunks_mut(self.tags).enumerate() {
            for &feature in lattice.bag(token) {
                let (row, strength) = (&self.weights[feature as usize * self.tags..], strength(feature));
                own.iter_mut().zip(row).for_each(|(score, weight)| *score += weight * strength);
            }
        }
        scores
    }

    /// The index of a transition's weight, or `None` if a cell would go on that has not started.
    fn transition(&self, joint: u32, from: Tag, to: Tag) -> Option<usize> {
        let goes_on = to > 0 && to.is_multiple_of(2);
        (!goes_on || from == to || from + 1 == to).then_some((joint as usize * self.tags + from) * self.tags + to)
    }

    /// The forward-backward algorithm, rescaled at each token.
    fn marginals(&self, lattice: &Lattice, scores: &[f32], allowed: Option<&[Allowed]>) -> Marginals {
        let (tags, length) = (self.tags, lattice.lines.len());
        let factor = |index: usize| {
            let weight = self.transition((index / tags / tags) as u32, index / tags % tags, index % tags);
            weight.map_or(0.0, |weight| f64::from(self.weights[weight]).exp())
        };
        let factors: Vec<_> = (0..JOINTS * tags * tags).map(factor).collect();
        let step = |token: usize| &factors[lattice.lines[token] as usize * tags * tags..][..tags * tags];
        let is_allowed = |index: usize| allowed.is_none_or(|allowed| allowed[index / tags] >> (index % tags) & 1 == 1);
        let emitted: Vec<_> = (0..scores.len())
            .map(|index| if is_allowed(index) { f64::from(scores[index]).exp() } else { 0.0 })
            .collect();

        // Row 0 is the start, outside every cell.
        let mut forward = vec![0.0; (length + 1) * tags];
        forward[0] = 1.0;
        let mut scales = vec![0.0; length];
        for token in 0..length {
            let (before, own) = forward[token * tags..].split_at_mut(tags);
            for to in 0..tags {
                own[to] = emitted[token * tags + to]
                    * (0..tags).map(|from| before[from] * step(token)[from * tags + to]).sum::<f64>();
            }
            scales[token] = own[..tags].iter().sum();
            own[..tags].iter_mut().for_each(|value| *value /= scales[token]);
        }

        let log_total = scales.iter().map(|scale| scale.ln()).sum();
        let mut marginals =
            Marginals { tags: vec![0.0; scores.len()], transitions: vec![0.0; factors.len()], log_total };
        let (mut backward, mut earlier) = (vec![1.0; tags], vec![0.0; tags]);
        for token in (0..length).rev() {
            earlier.fill(0.0);
            for to in 0..tags {
                marginals.tags[token * tags + to] = (forward[(token + 1) * tags + to] * backward[to]) as f32;
                let onward = emitted[token * tags + to] * backward[to] / scales[token];
                for from in 0..tags {
                    let through = step(token)[from * tags + to] * onward;
                    earlier[from] += through;
                    marginals.transitions[(lattice.lines[token] as usize * tags + from) * tags + to] +=
                        (forward[token * tags + from] * through) as f32;
                }
            }
            std::mem::swap(&mut backward, &mut earlier);
        }
        marginals
    }

    /// The likeliest tags among those that are `possible`, by Viterbi's algorithm, and their probability.
    pub fn tag(&self, lattice: &Lattice, possible: &[Allowed]) -> (Vec<Tag>, f64) {
        let scores = self.scores(lattice, |_| 1.0);
        let mut best = vec![f64::NEG_INFINITY; self.tags];
        best[0] = 0.0;
        let mut origins = Vec::with_capacity(scores.len());
        for (token, &joint) in lattice.lines.iter().enumerate() {
            let arrive = |to: Tag| {
                let from = (0..self.tags).filter(|_| possible[token] >> to & 1 == 1);
                let ways = from.filter_map(|from| {
                    Some((best[from] + f64::from(self.weights[self.transition(joint, from, to)?]), from))
                });
                let (score, from) = ways.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::NEG_INFINITY, 0));
                origins.push(from);
                score + f64::from(scores[token * self.tags + to])
            };
            best = (0..self.tags).map(arrive).collect();
        }
        let mut tag = (0..self.tags).max_by(|&a, &b| best[a].total_cmp(&best[b])).unwrap_or(0);
        let probability = (best[tag] - self.marginals(lattice, &scores, Some(possible)).log_total).exp();
        let mut tags = vec![0; lattice.lines.len()];
        for token in (0..tags.len()).rev() {
            tags[token] = tag;
            tag = origins[token * self.tags + tag];
        }
        (tags, if probability.is_finite() { probability.min(1.0) } else { 0.0 })
    }
}
