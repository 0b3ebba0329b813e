//! A mixture of experts, one expert at a time: its tokens are gathered, so that its weights are read once in a step,
//! and not at all if no token chose it.

use super::kernels::activations::Before;
use super::memory::Shared;
use super::pool::Pool;
use super::product::{Multiplier, Products};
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
    gates: Vec<f32>,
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
            gates: vec![0.0; STEP_TOKENS * 2 * config.feed_forward],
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
        let Self { routing, config, routes, scores, input, rows, gates } = self;
        let (width, norm) = (config.width, Before::Norm(norm, config.epsilon));
        let (tokens, matrices) = (hidden.len() / width, std::slice::from_ref(&experts.router));
        let router = Products { matrices, before: norm, tokens, stride: routing.experts, add: false };
        multiplier.multiply(pool, &router, hidden, scores);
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

            let stride = 2 * config.feed_forward;
            let gate_up = Products { matrices: &expert.gate_up, before: norm, tokens, stride, add: false };
            multiplier.multiply(pool, &gate_up, rows, gates);
            let (matrices, before) = (std::slice::from_ref(&expert.down), Before::Gate(config.architecture.activation));
            multiplier.multiply(pool, &Products { matrices, before, tokens, stride: width, add: false }, gates, rows);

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
