//! What every optimiser shares.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{
    Initialisation, TuneSettings,
    genes::{Genes, Space},
};
use crate::{evaluate::Tally, game::Generator};

/// A way to search for weights. Each generation it proposes genes, and is told how they did.
pub(super) trait Search {
    fn ask(&mut self, context: &mut Context) -> Vec<Genes>;
    /// Takes the tallies of the genes last asked for, in their order.
    fn tell(&mut self, context: &mut Context, results: Vec<Candidate>);
    /// The candidates that it holds, best first. Never empty once it has been told of any.
    fn standing(&self) -> Vec<Candidate>;
}

/// What a search may draw on in one generation.
pub(super) struct Context<'a> {
    pub settings: &'a TuneSettings,
    pub space: Space,
    pub generator: Generator,
    /// The share of the budget that is spent.
    pub done: f64,
}

impl Context<'_> {
    pub fn normal(&mut self) -> f32 {
        self.generator.sample(StandardNormal)
    }

    /// A population of random points, and under opposition their opposites too.
    pub fn anywhere(&mut self, initialisation: Initialisation) -> Vec<Genes> {
        let Self { settings, space, generator, .. } = self;
        let mut all: Vec<_> = (0..settings.population).map(|_| space.draw(generator)).collect();
        if initialisation == Initialisation::Opposition {
            all.extend(all.iter().map(|genes| space.opposite(genes)).collect::<Vec<_>>());
        }
        all.into_iter().map(|genes| space.normalised(genes)).collect()
    }

    /// A population of `centres`, then of their neighbours in turn, `reach` × `sigma` away. The
    /// centres play again, so that they meet the same pieces as their neighbours. With no centre,
    /// the points are random.
    pub fn around(&mut self, centres: &[Candidate], reach: f32) -> Vec<Genes> {
        if centres.is_empty() {
            return self.anywhere(Initialisation::Opposition);
        }
        let (space, population) = (self.space, self.settings.population);
        let spread = reach * self.settings.sigma * space.unit();
        let point = |(place, centre): (usize, &Candidate)| match place < centres.len() {
            true => centre.genes.clone(),
            false => space.normalised(centre.genes.iter().map(|at| at + spread * self.normal())),
        };
        centres.iter().cycle().take(population).enumerate().map(point).collect()
    }
}

/// Genes, and all that they have scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub genes: Genes,
    pub tally: Tally,
}

/// The `count` fittest of `candidates`, best first.
pub(super) fn fittest(mut candidates: Vec<Candidate>, count: usize) -> Vec<Candidate> {
    candidates.sort_by(|a, b| b.tally.fitness().total_cmp(&a.tally.fitness()));
    candidates.truncate(count);
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        game::Purpose,
        tune::{SearchMethod, state::State},
    };

    /// The distance from a known summit that `optimizer` ends at. If `saving`, its state goes
    /// through a checkpoint at every generation.
    fn miss(optimizer: SearchMethod, space: Space, saving: bool) -> f32 {
        let summit =
            space.normalised((0..space.len).map(|i| space.lowest() * 2.0 + 1.0 + i as f32));
        let distance =
            |genes: &Genes| genes.iter().zip(&summit).map(|(a, b)| (a - b).abs()).sum::<f32>();
        let (settings, mut state) = (TuneSettings::default(), State::new(optimizer));
        for generation in 0..60 {
            let generator = Purpose::Probe.stream(0, generation);
            let mut context =
                Context { settings: &settings, space, generator, done: generation as f64 / 60.0 };
            let evaluate = |genes| {
                let lines = f64::from(-10.0 * distance(&genes)).exp();
                Candidate { genes, tally: Tally { lines, deaths: 1.0, ..Tally::default() } }
            };
            let results = state.search().ask(&mut context).into_iter().map(evaluate).collect();
            state.search().tell(&mut context, results);
            if saving {
                state = serde_json::from_value(crate::store::to_json(&state)).unwrap();
            }
        }
        distance(&state.search().standing()[0].genes)
    }

    #[test]
    fn every_optimiser_finds_a_known_summit_with_or_without_checkpoints() {
        use SearchMethod::*;
        for optimizer in [Ga, HillClimbing, Annealing, Beam, CrossEntropy, CmaEs] {
            for signed in [true, false] {
                let space = Space { len: 9, signed };
                let found = miss(optimizer, space, false);
                // A random point is about 1 away, and a fixed step cannot come much nearer than 0.1.
                let limit = if optimizer == SearchMethod::CmaEs { 0.02 } else { 0.15 };
                assert!(found < limit, "{optimizer} is {found} away");
                assert_eq!(miss(optimizer, space, true), found, "{optimizer}");
            }
        }
    }
}
