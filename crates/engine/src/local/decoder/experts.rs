//! A mixture of experts: its weights, and which tokens go to which expert.

use super::Loaded;
use super::keys::Keys;

/// One layer's mixture.
pub struct Experts<M> {
    /// Gives each token a score for each expert.
    pub router: M,
    pub experts: Vec<Expert<M>>,
}

pub struct Expert<M> {
    pub gate_up: [M; 2],
    pub down: M,
}

#[derive(Clone, Copy, Debug)]
pub struct Routing {
    pub experts: usize,
    /// How many of them each token goes to.
    used: usize,
    /// Whether a token's weights are made to add up to one.
    renormalises: bool,
}

/// The rows of a step that go to one expert, and the weight of its output for each.
#[derive(Clone, Default)]
pub struct Route {
    pub rows: Vec<u32>,
    pub weights: Vec<f32>,
}

impl Routing {
    pub(super) fn read(keys: &Keys) -> Loaded<Self> {
        let (experts, used) = (keys.size("expert_count", None)?, keys.size("expert_used_count", None)?);
        if used > experts {
            return Err(keys.invalid("expert_used_count"));
        }
        Ok(Self { experts, used, renormalises: keys.flag("expert_weights_norm").unwrap_or(true) })
    }

    /// Fills `routes` with one for each expert. `scores` has a row for each token.
    pub fn route(&self, scores: &[f32], routes: &mut Vec<Route>) {
        routes.resize(self.experts, Route::default());
        for route in routes.iter_mut() {
            route.rows.clear();
            route.weights.clear();
        }
        let mut ranked = Vec::with_capacity(self.experts);
        for (row, scores) in (0..).zip(scores.chunks_exact(self.experts)) {
            ranked.clear();
            ranked.extend(0..self.experts);
            ranked.select_nth_unstable_by(self.used - 1, |&one, &other| scores[other].total_cmp(&scores[one]));
            let chosen = &ranked[..self.used];

            // A softmax over all experts, renormalised over the chosen, is a softmax over the chosen.
            let largest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let weight = |&expert: &usize| (scores[expert] - largest).exp();
            let total: f32 = if self.renormalises { chosen } else { &ranked }.iter().map(weight).sum();
            for expert in chosen {
                routes[*expert].rows.push(row);
                routes[*expert].weights.push(weight(expert) / total);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_shares_of_all_experts_or_of_the_chosen() {
        let scores = [[1.0, 6.0, 2.0, 1.0], [6.0, 2.0, 1.0, 1.0]].concat().into_iter().map(f32::ln).collect::<Vec<_>>();
        for (renormalises, [large, small]) in [(false, [60, 20]), (true, [75, 25])] {
            let mut routes = Vec::new();
            Routing { experts: 4, used: 2, renormalises }.route(&scores, &mut routes);
            let percent = |route: &Route| route.weights.iter().map(|weight| (100.0 * weight).round() as u32).collect();
            let found: Vec<(_, Vec<_>)> = routes.iter().map(|route| (route.rows.clone(), percent(route))).collect();
            let unused = (vec![], vec![]);
            assert_eq!(
                found,
                [(vec![1], vec![large]), (vec![0, 1], vec![large, small]), (vec![0], vec![small]), unused]
            );
        }
    }
}
