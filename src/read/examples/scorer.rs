//! A softmax over one field's candidates, linear in their features.

use std::ops::{Range, RangeInclusive};

use super::lattice::{BAGS_PER_ITEM, Candidate, Lattice};
use super::symbols::bucket;

/// The longest run that can be a candidate, in items.
pub(super) const MAX_RUN: usize = 96;

/// Weights that belong to a candidate as a whole come first; the features' follow.
const ABSENT: usize = 0;
const UNLISTED: usize = 1;
const LENGTHS: usize = 2;
const LINE_COUNTS: usize = LENGTHS + 16;
pub(super) const FIRST_FEATURE: usize = LINE_COUNTS + 8;

/// A candidate this far below the best has no probability worth adding.
const NEGLIGIBLE: f32 = 14.0;

/// Few examples get more passes.
const PASSES: RangeInclusive<usize> = 14..=50;
const MIN_STEPS: usize = 1500;

/// One labelled document.
pub(super) struct Lesson<'a> {
    pub lattice: &'a Lattice,
    /// Every candidate that spells the label.
    pub right: Vec<Candidate>,
    /// The candidates that are right too, and so take no part.
    pub hidden: Vec<Candidate>,
}

pub(super) struct Scorer {
    weights: Vec<f32>,
    longest: usize,
}

/// The scores of one document's candidates.
#[derive(Clone)]
pub(super) struct Scores {
    /// A run scores `opening[first] + closing[last]`, with the weights of its length and its count of lines.
    opening: Vec<f32>,
    closing: Vec<f32>,
    lines: Vec<u32>,
    whole: [f32; FIRST_FEATURE],
    longest: usize,
    /// The runs that take no part, with the runs within them.
    excused: Vec<Range<usize>>,
}

impl Scorer {
    /// Maximises the likelihood of the labels by AdaGrad. `spread` counts the documents that hold each feature.
    pub fn fit(lessons: &[Lesson], spread: &[u32], is_phrase: bool) -> Self {
        let lengths = lessons.iter().flat_map(|lesson| &lesson.right).map(|candidate| match candidate {
            Candidate::Run(run) => run.len(),
            _ => 0,
        });
        let longest = if is_phrase { (lengths.max().unwrap_or(0) * 5 / 4 + 3).min(MAX_RUN) } else { 1 };
        let mut scorer = Self { weights: vec![0.0; spread.len()], longest };
        let mut descent = Descent::new(spread.len());
        let mut dropout = Dropout::new(spread);
        let mut random = fastrand::Rng::with_seed(1);
        let mut order: Vec<_> = lessons.iter().collect();
        // The weights after each later pass are averaged, which steadies the probabilities.
        let passes = (MIN_STEPS / lessons.len().max(1)).clamp(*PASSES.start(), *PASSES.end());
        let averaged = passes - passes / 3;
        let mut mean = vec![0.0; spread.len()];
        for passes_left in (0..passes).rev() {
            random.shuffle(&mut order);
            for lesson in &order {
                dropout.salt = random.u32(..) | 1;
                let mut scores = scorer.score_with(lesson.lattice, |feature| dropout.strength(feature));
                if lesson.right == [Candidate::Absent] {
                    scores.hide(&lesson.hidden);
                } else {
                    // A run over two values stays in, as a wrong answer.
                    scores.excused.extend(lesson.hidden.iter().filter_map(Candidate::run).cloned());
                }
                descent.gather(lesson, &scores, &dropout);
                descent.step(&mut scorer.weights);
            }
            if passes_left < averaged {
                mean.iter_mut().zip(&scorer.weights).for_each(|(mean, weight)| *mean += weight / averaged as f32);
            }
        }
        mean[ABSENT] -= Self::overfit(lessons);
        Self { weights: mean, longest }
    }

    /// The longer the documents, the more their labels are memorised, and the lower a new document's right value
    /// scores beside those. "Absent" would then win too often, so it gives this much up.
    fn overfit(lessons: &[Lesson]) -> f32 {
        const RECEIPT_LINES: f32 = 30.0;
        let lines: f32 =
            lessons.iter().map(|lesson| lesson.lattice.lines.last().map_or(0.0, |&line| line as f32)).sum();
        (lines / lessons.len().max(1) as f32 / RECEIPT_LINES).ln().clamp(0.0, 1.5)
    }

    pub fn score(&self, lattice: &Lattice) -> Scores {
        self.score_with(lattice, |_| 1.0)
    }

    fn score_with(&self, lattice: &Lattice, strength: impl Fn(u32) -> f32) -> Scores {
        let weigh = |bag| {
            lattice.bag(bag).iter().map(|&feature| self.weights[feature as usize] * strength(feature)).sum::<f32>()
        };
        let mut held = 0.0;
        let (opening, closing) = (0..lattice.lines.len())
            .map(|item| {
                let [starts, ends, holds] = std::array::from_fn(|bag| weigh(BAGS_PER_ITEM * item + bag));
                let opening = starts - held;
                held += holds;
                (opening, ends + held)
            })
            .unzip();
        let whole = std::array::from_fn(|index| self.weights[index]);
        Scores { opening, closing, lines: lattice.lines.clone(), whole, longest: self.longest, excused: Vec::new() }
    }
}

impl Scores {
    /// The weights that a run takes as a whole.
    fn whole_run(&self, run: &Range<usize>) -> [usize; 2] {
        let breaks = (self.lines[run.end - 1] - self.lines[run.start]) as usize;
        [LENGTHS + bucket(run.len()) as usize, (LINE_COUNTS + breaks).min(FIRST_FEATURE - 1)]
    }

    /// Rules out every run that starts or ends within one of `candidates`.
    pub fn hide(&mut self, candidates: &[Candidate]) {
        for run in candidates.iter().filter_map(Candidate::run) {
            self.opening[run.clone()].fill(f32::NEG_INFINITY);
            self.closing[run.clone()].fill(f32::NEG_INFINITY);
        }
    }

    pub fn of(&self, candidate: &Candidate) -> f32 {
        match candidate {
            Candidate::Absent => self.whole[ABSENT],
            Candidate::Unlisted => self.whole[UNLISTED],
            Candidate::Run(run) if run.len() > self.longest => f32::NEG_INFINITY,
            Candidate::Run(run)
                if self.excused.iter().any(|other| other.start <= run.start && run.end <= other.end) =>
            {
                f32::NEG_INFINITY
            }
            Candidate::Run(run) => {
                let [length, lines] = self.whole_run(run);
                self.opening[run.start] + self.closing[run.end - 1] + self.whole[length] + self.whole[lines]
            }
        }
    }

    /// The candidates that matter with their scores, and the logarithm of the softmax's denominator.
    pub fn contenders(&self) -> (Vec<(Candidate, f32)>, f32) {
        let greatest = |weights: &[f32]| weights.iter().copied().fold(f32::MIN, f32::max);
        let bonus = greatest(&self.whole[LENGTHS..LINE_COUNTS]) + greatest(&self.whole[LINE_COUNTS..]);
        let mut found: Vec<_> = [Candidate::Absent, Candidate::Unlisted].map(|c| (c.clone(), self.of(&c))).into();
        let mut best = found[0].1.max(found[1].1);
        for (start, opening) in self.opening.iter().enumerate() {
            for (offset, closing) in self.closing[start..].iter().take(self.longest).enumerate() {
                if opening + closing + bonus > best - NEGLIGIBLE {
                    let candidate = Candidate::Run(start..start + offset + 1);
                    let score = self.of(&candidate);
                    best = best.max(score);
                    found.push((candidate, score));
                }
            }
        }
        found.retain(|(_, score)| *score > best - NEGLIGIBLE);
        let total = log_sum(found.iter().map(|(_, score)| *score));
        (found, total)
    }
}

fn log_sum(scores: impl Iterator<Item = f32> + Clone) -> f32 {
    let best = scores.clone().fold(f32::MIN, f32::max);
    best + scores.map(|score| (score - best).exp()).sum::<f32>().ln()
}

/// Hides features at random, rare ones most often, so that the scorer cannot lean on one sender's words alone.
pub(super) struct Dropout {
    /// Each feature's chance to stay, out of 256.
    stays: Vec<u8>,
    /// Picks the features of one step.
    pub salt: u32,
}

impl Dropout {
    const COMMON: f32 = 0.2;
    const RARE: f32 = 0.4;

    pub fn new(spread: &[u32]) -> Self {
        let stays = |documents: u32| 255.0 * (1.0 - Self::COMMON - Self::RARE / (documents.max(1) as f32).sqrt());
        Self { stays: spread.iter().map(|&documents| stays(documents) as u8).collect(), salt: 1 }
    }

    pub fn keeps(&self, feature: u32) -> bool {
        let draw = (feature ^ self.salt).wrapping_mul(0x9e37_79b9).rotate_left(15).wrapping_mul(self.salt) >> 24;
        draw < self.stays[feature as usize].into()
    }

    pub fn strength(&self, feature: u32) -> f32 {
        f32::from(u8::from(self.keeps(feature))) / (1.0 - Self::COMMON)
    }
}

/// AdaGrad over the few features that one lesson moves.
pub(super) struct Descent {
    gradient: Vec<f32>,
    touched: Vec<u32>,
    squares: Vec<f32>,
}

impl Descent {
    const RATE: f32 = 0.11;
    /// Keeps a feature's first, slight gradient from making a full step.
    const DAMPING: f32 = 0.5;

    pub fn new(features: usize) -> Self {
        Self { gradient: vec![0.0; features], touched: Vec::new(), squares: vec![Self::DAMPING; features] }
    }

    pub fn add(&mut self, feature: usize, amount: f32) {
        if self.gradient[feature] == 0.0 {
            self.touched.push(feature as u32);
        }
        self.gradient[feature] += amount;
    }

    /// Adds the gradient of one lesson: the features of its label, less those that the scorer expects.
    fn gather(&mut self, lesson: &Lesson, scores: &Scores, dropout: &Dropout) {
        const SLIGHT: f32 = 1e-3;
        let (contenders, total) = scores.contenders();
        let right_total = log_sum(lesson.right.iter().map(|candidate| scores.of(candidate)));
        if !right_total.is_finite() {
            return;
        }
        let wanted = lesson.right.iter().map(|candidate| (candidate, (scores.of(candidate) - right_total).exp()));
        let expected = contenders.iter().map(|(candidate, score)| (candidate, -(score - total).exp()));
        let mut ends = vec![[0.0; 2]; lesson.lattice.lines.len()];
        for (candidate, share) in wanted.chain(expected) {
            match candidate {
                Candidate::Absent => self.add(ABSENT, share),
                Candidate::Unlisted => self.add(UNLISTED, share),
                Candidate::Run(run) => {
                    ends[run.start][0] += share;
                    ends[run.end - 1][1] += share;
                    scores.whole_run(run).into_iter().for_each(|weight| self.add(weight, share));
                }
            }
        }
        let mut open = 0.0;
        for (item, [starts, ends]) in ends.into_iter().enumerate() {
            open += starts;
            for (bag, share) in [starts, ends, open].into_iter().enumerate().filter(|(_, share)| share.abs() > SLIGHT) {
                for &feature in
                    lesson.lattice.bag(BAGS_PER_ITEM * item + bag).iter().filter(|&&feature| dropout.keeps(feature))
                {
                    self.add(feature as usize, share);
                }
            }
            open -= ends;
        }
    }

    pub fn step(&mut self, weights: &mut [f32]) {
        for feature in self.touched.drain(..).map(|feature| feature as usize) {
            let gradient = std::mem::take(&mut self.gradient[feature]);
            self.squares[feature] += gradient * gradient;
            weights[feature] += Self::RATE * gradient / self.squares[feature].sqrt();
        }
    }
}
