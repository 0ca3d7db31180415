//! The cross-entropy method, with the added noise of Szita and Lőrincz (2006).

use serde::{Deserialize, Serialize};

use super::{
    Initialisation,
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

/// The best of the last generation. The next is drawn from a normal distribution fitted to them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CrossEntropy {
    elite: Vec<Candidate>,
}

impl Search for CrossEntropy {
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        if self.elite.is_empty() {
            return context.anywhere(Initialisation::Opposition);
        }
        let (space, count) = (context.space, self.elite.len() as f32);
        // Without noise the spread collapses long before the mean arrives. It fades to 0.
        let noise = (context.settings.sigma * space.unit() * (1.0 - context.done as f32)).powi(2);
        let fit = |i: usize| {
            let genes = self.elite.iter().map(|candidate| candidate.genes[i]);
            let mean = genes.clone().sum::<f32>() / count;
            let variance = genes.map(|gene| (gene - mean).powi(2)).sum::<f32>() / count;
            (mean, (variance + noise).sqrt())
        };
        let normals: Vec<_> = (0..space.len).map(fit).collect();
        let population = context.settings.population;
        let draw = |_| {
            space.normalised(normals.iter().map(|(mean, spread)| mean + spread * context.normal()))
        };
        (0..population).map(draw).collect()
    }

    fn tell(&mut self, context: &mut Context, results: Vec<Candidate>) {
        self.elite = fittest(results, context.settings.elite_count());
    }

    fn standing(&self) -> Vec<Candidate> {
        self.elite.clone()
    }
}
