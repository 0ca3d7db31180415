//! Keeping the CPU's threads busy in an agent that gets every game in one batch.

use std::sync::Arc;

use rayon::prelude::*;

use crate::{
    agent::{Agent, Scores, interface::every_placement, takes_one_batch},
    game::{PlacementSet, Position, Rules},
};

/// `judge`, made to share each batch among threads if `proposer` will hand it all games at once.
pub(crate) fn judge_for(proposer: &dyn Agent, judge: Arc<dyn Agent>) -> Arc<dyn Agent> {
    // A search takes one position at a time, and then so does the hybrid.
    let shares =
        takes_one_batch(proposer) && !takes_one_batch(&*judge) && judge.games_at_once() > 1;
    if shares { Arc::new(OnThreads(judge)) } else { judge }
}

struct OnThreads(Arc<dyn Agent>);

impl Agent for OnThreads {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let size = self.0.games_at_once();
        let batches = positions.par_chunks(size).zip(allowed.par_chunks(size));
        batches.flat_map_iter(|(own, allowed)| self.0.score_among(rules, own, allowed)).collect()
    }

    fn games_at_once(&self) -> usize {
        self.0.games_at_once()
    }

    fn status(&self) -> crate::Result<()> {
        self.0.status()
    }
}
