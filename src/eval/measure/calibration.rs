//! Picks the lowest threshold whose error rate the labelled documents can certify.
//!
//! Thresholds are tested from the highest down, each by an exact binomial test. A sequence that stops at its first
//! failure needs no correction for multiple tests, but one unlucky error near the top would end it. So the risk is
//! split between three starting points, and a sequence that reaches the next one hands its part on (the fallback
//! procedure). Which thresholds are tested depends on the confidences alone, never on the labels.

use super::statistics::{at_most, percent, upper_bound};

/// The probability that a gate keeps its promise.
pub(super) const ASSURANCE: f64 = 0.9;
const RISK: f64 = 1.0 - ASSURANCE;
/// Where a sequence starts, as a share of the answers, and the part of the risk that is in use from there on.
const STARTS: [(f64, f64); 3] = [(0.1, 0.1), (0.25, 0.25), (0.5, 1.0)];

/// A labelled document whose answer passed lint.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outcome {
    pub confidence: f64,
    pub is_wrong: bool,
}

/// What a threshold accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cut {
    pub threshold: f64,
    pub accepted: usize,
    pub wrong: usize,
}

/// Why no gate could be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CalibrationError {
    /// The error to certify is not between 0 and 1.
    #[error("--max-error must lie between 0 and 1, such as 0.05")]
    NotAShare,
    /// The task has a gate already.
    #[error("calibrating makes a gate, so the task must have none")]
    HasGate,
    /// Some documents got no verdict.
    #[error("an outage or a cap stopped {stopped} answers; with --records, another run does only those")]
    Stopped {
        /// How many.
        stopped: usize,
    },
    /// The run over the labelled documents failed.
    #[error(transparent)]
    Batch(#[from] crate::run::BatchError),
    /// Even with no wrong answer, these documents could not certify the error.
    #[error(
        "too few labels: an error of at most {} needs at least {needed} labelled documents whose answers pass lint, \
         all of them right, and there are {have}. Label more, or raise --max-error",
        percent(*max_error)
    )]
    TooFew {
        /// The labelled documents whose answers pass lint.
        have: usize,
        /// How many it takes.
        needed: usize,
        /// The error that was to be certified.
        max_error: f64,
    },
    /// Too many confident answers are wrong.
    #[error(
        "no threshold certifies an error of at most {}: of the {accepted} most confident answers, {wrong} are wrong. {remedy}",
        percent(*max_error)
    )]
    TooManyErrors {
        /// The most confident answers that were tried.
        accepted: usize,
        /// The wrong among them.
        wrong: usize,
        /// The error that was to be certified.
        max_error: f64,
        /// What would help, in a sentence.
        remedy: String,
    },
}

/// The fewest answers that can certify `max_error`.
fn fewest_needed(max_error: f64) -> usize {
    (RISK.ln() / (-max_error).ln_1p()).ceil() as usize
}

pub(super) fn ensure_enough(have: usize, max_error: f64) -> Result<(), CalibrationError> {
    let needed = fewest_needed(max_error);
    if have < needed { Err(CalibrationError::TooFew { have, needed, max_error }) } else { Ok(()) }
}

/// Every distinct threshold, from the highest.
pub(super) fn cuts(mut outcomes: Vec<Outcome>) -> Vec<Cut> {
    outcomes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let (mut accepted, mut wrong) = (0, 0);
    let cut = |tied: &[Outcome]| {
        accepted += tied.len();
        wrong += tied.iter().filter(|outcome| outcome.is_wrong).count();
        Cut { threshold: tied[0].confidence, accepted, wrong }
    };
    outcomes.chunk_by(|a, b| a.confidence == b.confidence).map(cut).collect()
}

pub(super) fn certify(outcomes: Vec<Outcome>, max_error: f64) -> Result<Cut, CalibrationError> {
    let have = outcomes.len();
    ensure_enough(have, max_error)?;
    let cuts = cuts(outcomes);
    let mut certified = None;
    // The risk that failed sequences have used up.
    let mut spent = 0.0;
    for (cut, released) in schedule(&cuts, have, max_error) {
        if released > spent && at_most(cut.wrong, cut.accepted, max_error) <= released - spent {
            certified = Some(cut);
        } else {
            spent = released;
        }
    }
    certified.ok_or_else(|| shortfall(&cuts, have, max_error))
}

/// The cuts to test, each with the risk released up to it: those that can pass with one more error than the one
/// before, and the last. The cuts between would only be more chances to fail.
fn schedule(cuts: &[Cut], answers: usize, max_error: f64) -> Vec<(Cut, f64)> {
    let mut tests = Vec::new();
    let mut errors = 0;
    for &cut in cuts {
        let start = STARTS.iter().rfind(|(share, _)| cut.accepted as f64 >= share * answers as f64);
        let Some(released) = start.map(|(_, part)| part * RISK) else { continue };
        let before = errors;
        while at_most(errors, cut.accepted, max_error) <= released {
            errors += 1;
        }
        if errors > before || cut.accepted == answers {
            tests.push((cut, released));
        }
    }
    tests
}

/// Says what would help, from the most confident half: there the main sequence starts.
fn shortfall(cuts: &[Cut], answers: usize, max_error: f64) -> CalibrationError {
    let start = answers.div_ceil(2).max(fewest_needed(max_error));
    let Cut { accepted, wrong, .. } = cuts[cuts.partition_point(|cut| cut.accepted < start)];
    let would_pass = |scale: &f64| {
        let (wrong, accepted) = ((wrong as f64 * scale).ceil(), accepted as f64 * scale);
        at_most(wrong as usize, accepted as usize, max_error) <= RISK * 0.75
    };
    let more = std::iter::successors(Some(1.2), |scale| Some(scale * 1.1)).take(48).find(would_pass);
    let other = match more {
        Some(scale) => format!("About {:.0} labelled answers would do at this rate", (answers as f64 * scale).ceil()),
        None => "More labels alone would not help: add --examples or use a larger model".into(),
    };
    let bound = (upper_bound(wrong, accepted, RISK * 0.75) * 100.0).ceil() / 100.0;
    let remedy = if bound < 1.0 { format!("{other}; or try --max-error {bound}") } else { other };
    CalibrationError::TooManyErrors { accepted, wrong, max_error, remedy }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranked(answers: usize, wrong_ranks: &[usize]) -> Vec<Outcome> {
        let outcome = |rank| Outcome { confidence: 1.0 - rank as f64 / 1e3, is_wrong: wrong_ranks.contains(&rank) };
        (0..answers).map(outcome).collect()
    }

    /// Calibrates many times on uniform confidences, where `error` gives the chance that an answer is wrong.
    /// Returns how often the promise was broken, and the mean share that the gates accept.
    fn simulate(answers: usize, error: impl Fn(f64) -> f64) -> (f64, f64) {
        const TRIALS: usize = 1000;
        let mut random = fastrand::Rng::with_seed(5);
        let (mut broken, mut accepted) = (0.0, 0.0);
        for _ in 0..TRIALS {
            let draw = |_| {
                let confidence = random.f64();
                Outcome { confidence, is_wrong: random.f64() < error(confidence) }
            };
            if let Ok(Cut { threshold, .. }) = certify((0..answers).map(draw).collect(), 0.05) {
                let above = (0..200).map(|step| threshold + (1.0 - threshold) * (f64::from(step) + 0.5) / 200.0);
                broken += f64::from(above.map(&error).sum::<f64>() / 200.0 > 0.05);
                accepted += 1.0 - threshold;
            }
        }
        (broken / TRIALS as f64, accepted / TRIALS as f64)
    }

    #[test]
    fn the_promise_holds_in_simulation() {
        type ErrorRate = fn(f64) -> f64;
        let worlds: [(&str, ErrorRate); 5] = [
            ("useless evidence, just over the limit", |_| 0.0501),
            ("honest evidence", |confidence| (1.0 - confidence).powi(3)),
            ("a gentle slope", |confidence| 0.08 - 0.04 * confidence),
            ("a cliff", |confidence| if confidence > 0.4 { 0.01 } else { 0.6 }),
            ("confident errors", |confidence| if confidence > 0.9 { 0.3 } else { 0.025 }),
        ];
        for (name, error) in worlds {
            for answers in [60, 300] {
                let (broken, _) = simulate(answers, error);
                // 10%, and two standard errors of the simulation.
                assert!(broken <= 0.119, "{name}, {answers} answers: broken in {broken}");
            }
        }
    }

    #[test]
    fn good_evidence_is_not_wasted() {
        let (_, accepted) = simulate(300, |confidence| if confidence > 0.25 { 0.01 } else { 0.5 });
        assert!(accepted > 0.68, "{accepted}");
    }

    #[test]
    fn errors_at_the_very_top_do_not_end_the_search() {
        assert_eq!(certify(ranked(300, &[0, 1, 2]), 0.05).unwrap().accepted, 300);
    }

    #[test]
    fn a_small_clean_top_is_found() {
        let wrong: Vec<_> = (150..900).collect();
        assert!((100..=152).contains(&certify(ranked(900, &wrong), 0.05).unwrap().accepted));
    }

    #[test]
    fn tied_answers_stand_or_fall_together() {
        let tied = |wrong| (0..100).map(|rank| Outcome { confidence: 0.0, is_wrong: rank >= 100 - wrong }).collect();
        assert_eq!(certify(tied(1), 0.05).unwrap(), Cut { threshold: 0.0, accepted: 100, wrong: 1 });
        assert!(certify(tied(4), 0.05).is_err());
    }

    #[test]
    fn says_how_many_labels_it_needs() {
        assert_eq!(certify(ranked(45, &[]), 0.05).unwrap().accepted, 45);
        assert!(matches!(certify(ranked(44, &[]), 0.05), Err(CalibrationError::TooFew { needed: 45, .. })));
        let message = certify(ranked(60, &[3]), 0.05).unwrap_err().to_string();
        assert!(message.contains("labelled answers would do"), "{message}");
    }
}
