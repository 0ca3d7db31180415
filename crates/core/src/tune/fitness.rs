//! Measuring candidates. All those measured together meet the same random numbers.

use rayon::prelude::*;

use super::{
    Fitness, TuneSettings,
    genes::{Genes, Space},
    search::{Candidate, fittest},
};
use crate::{
    Progress, Result,
    agent::{Agent, Player, on_cpu},
    evaluate::{Bins, Games, RoughReplica, Tally},
    game::{Purpose, Rules},
    heuristic::Heuristic,
    store::cancel,
};

/// Candidates in the final, besides their mean.
const FINALISTS: usize = 7;
/// Rounds of the final. The worse half drops out after each, and the rest play twice as much.
const ROUNDS: u64 = 3;

pub(super) struct FitnessEvaluator<'a> {
    pub settings: &'a TuneSettings,
    pub space: Space,
    pub seed: u64,
    rules: Rules,
}

impl<'a> FitnessEvaluator<'a> {
    pub fn new(settings: &'a TuneSettings, rules: Rules, seed: u64) -> Result<Self> {
        let space =
            Space { len: settings.features.names().len(), signed: !settings.features.is_cost() };
        Ok(Self { settings, space, seed, rules: settings.fitness_rules(rules)? })
    }

    fn heuristic(&self, genes: &[f32]) -> Result<Heuristic> {
        Ok(Heuristic::new(self.settings.features, genes)?.reduced(self.settings.reduced))
    }

    /// One generation's worth of play, on the pieces of `purpose` and `round`.
    fn trial(&self, genes: &[f32], purpose: Purpose, round: u64) -> Result<Tally> {
        let heuristic = self.heuristic(genes)?;
        // Only a player searches through a preview.
        let searcher = (self.rules.preview() > 0)
            .then(|| Player::of("", heuristic.clone().into(), &on_cpu))
            .transpose()?;
        let agent: &dyn Agent = searcher.as_deref().unwrap_or(&heuristic);
        let TuneSettings { fitness, games, game_cap, steps, .. } = *self.settings;
        let tally = if fitness == Fitness::Games || self.rules.scoring().is_some() {
            Games { cap: game_cap, ..Games::new(agent, self.rules, purpose, self.seed) }
                .play_here(round * games..(round + 1) * games)
        } else {
            let generator = purpose.stream(self.seed, round);
            let mut replica = RoughReplica::new(self.rules, generator, Bins::Coarse);
            while replica.steps < replica.burn_in + steps && !cancel::requested() {
                replica.step(agent);
            }
            replica.tally
        };
        cancel::check().map(|()| tally)
    }

    pub fn evaluate(&self, all: Vec<Genes>, generation: u64) -> Result<Vec<Candidate>> {
        let evaluate = |genes: Genes| {
            Ok(Candidate { tally: self.trial(&genes, Purpose::Fitness, generation)?, genes })
        };
        all.into_par_iter().with_max_len(1).map(evaluate).collect()
    }

    /// Picks the winner on fresh games: a fitness that won a place by luck says little.
    pub fn choose(&self, standing: Vec<Candidate>, progress: &dyn Progress) -> Result<Heuristic> {
        let better_half =
            standing[..standing.len().div_ceil(2)].iter().map(|candidate| &candidate.genes);
        let entrants = [self.space.centre(better_half)]
            .into_iter()
            .chain(standing.iter().take(FINALISTS).map(|candidate| candidate.genes.clone()));
        let mut finalists: Vec<_> =
            entrants.map(|genes| Candidate { genes, tally: Tally::default() }).collect();
        for round in 0..ROUNDS {
            progress.update("final", round, ROUNDS, &|| {
                format!("{} finalists on fresh games", finalists.len())
            });
            for finalist in &mut finalists {
                let trials = (12 << round..24u64 << round)
                    .into_par_iter()
                    .map(|trial| self.trial(&finalist.genes, Purpose::Selection, trial));
                finalist.tally += trials.collect::<Result<Vec<_>>>()?.iter().sum();
            }
            let half = finalists.len().div_ceil(2);
            finalists = fittest(finalists, half);
        }
        self.heuristic(&finalists[0].genes)
    }
}
