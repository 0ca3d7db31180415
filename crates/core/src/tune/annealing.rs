//! Simulated annealing on the logarithm of fitness.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

/// The last temperature, as a share of the first.
const COLDEST: f64 = 0.02;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Annealing {
    current: Option<Candidate>,
    /// The fittest of the last generation, which the walk may have stepped away from.
    best: Option<Candidate>,
}

impl Search for Annealing {
    /// The current point and its neighbours. Steps shrink from twice `sigma` to about a quarter of it.
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        let reach = 2.0 * COLDEST.powf(context.done / 2.0) as f32;
        context.around(self.current.as_slice(), reach)
    }

    /// Offers each neighbour in turn, under Metropolis's rule.
    fn tell(&mut self, context: &mut Context, results: Vec<Candidate>) {
        let temperature = context.settings.first_temperature() * COLDEST.powf(context.done);
        let step = |current: Candidate, offer: Candidate| {
            let ratio = (offer.tally.fitness() + 1e-9) / (current.tally.fitness() + 1e-9);
            let is_taken = context.generator.random::<f64>() < ratio.powf(1.0 / temperature);
            if is_taken { offer } else { current }
        };
        self.current = results.iter().cloned().reduce(step);
        self.best = fittest(results, 1).pop();
    }

    fn standing(&self) -> Vec<Candidate> {
        self.best.iter().chain(&self.current).cloned().collect()
    }
}
