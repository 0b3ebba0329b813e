//! A mixture of experts, one expert at a time: its tokens are gathered, so that its weights are read once in a step,
//! and not at all if no token chose it.

use super::kernels::activations::Before;
use super::memory::Shared;
use super::pool::Pool;
use super::product::{Gating, Multiplier, Output};
use super::weights::Matrix;
use crate::local::decoder::{Config, Experts, Route, Routing, STEP_TOKENS};

pub struct Mixture {
    routing: Routing,
    config: Config,
    routes: Vec<Route>,
    scores: Vec<f32>,
    /// The hidden state as it was before any expert added to it.
    input: Vec<f32>,
    /// One expert's rows of the input, and then its output for them.
    rows: Vec<f32>,
}

impl Mixture {
    pub fn new(routing: Routing, config: &Config) -> Self {
        Self {
            routing,
            config: config.clone(),
            routes: Vec::new(),
            scores: vec![0.0; STEP_TOKENS * routing.experts],
            input: Vec::with_capacity(STEP_TOKENS * config.width),
            rows: vec![0.0; STEP_TOKENS * config.width],
        }
    }

    /// `hidden` has only the rows in use. A token's experts are added in the order of their numbers, whatever else is
    /// in the step.
    pub fn run(
        &mut self,
        pool: &mut Pool,
        multiplier: &mut Multiplier,
        norm: &[f32],
        experts: &Experts<Matrix>,
        hidden: &mut [f32],
    ) {
        let Self { routing, config, routes, scores, input, rows } = self;
        let (width, norm) = (config.width, Before::Norm(norm, config.epsilon));
        let (tokens, matrices) = (hidden.len() / width, std::slice::from_ref(&experts.router));
        multiplier.prepare(pool, matrices, norm, tokens, hidden);
        multiplier.multiply(pool, matrices, tokens, Output::overwriting(scores, routing.experts));
        routing.route(&scores[..tokens * routing.experts], routes);
        input.clear();
        input.extend_from_slice(hidden);

        let hidden = Shared::new(hidden);
        for (expert, route) in experts.experts.iter().zip(routes.iter()) {
            let tokens = route.rows.len();
            if tokens == 0 {
                continue;
            }
            let gathered = Shared::new(rows);
            pool.run(tokens, &|index, _| {
                // SAFETY: each task has its own row.
                let row = unsafe { gathered.part(index * width, width) };
                row.copy_from_slice(&input[route.rows[index] as usize * width..][..width]);
            });

            let gating = Gating { matrices: &expert.gate_up, norm, activation: config.architecture.activation, tokens };
            multiplier.gate(pool, &gating, rows, &expert.down);
            multiplier.multiply(pool, std::slice::from_ref(&expert.down), tokens, Output::overwriting(rows, width));

            pool.run(tokens, &|index, _| {
                // SAFETY: a route has each row at most once.
                let row = unsafe { hidden.part(route.rows[index] as usize * width, width) };
                let weight = route.weights[index];
                for (sum, value) in row.iter_mut().zip(&rows[index * width..]) {
                    *sum += weight * value;
                }
            });
        }
    }
}
