//! The one trait that all agents share.

use std::sync::Arc;

use super::Scores;
use crate::{
    Result,
    game::{Placement, PlacementSet, Position, Rules},
    network::Shortlist,
};

/// An agent that asks for this many games at once gets them all in one batch.
const ONE_BATCH: usize = 4096;

/// Whether `agent` wants every game in one batch, and not a batch from each thread.
pub(crate) fn takes_one_batch(agent: &dyn Agent) -> bool {
    agent.games_at_once() >= ONE_BATCH
}

/// An agent's move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// `None` gives up the game.
    pub placement: Option<Placement>,
    /// How many placements passed the agent's first stage, or 0 if it has one stage.
    pub candidates: u8,
}

impl From<&Scores> for Decision {
    fn from(scores: &Scores) -> Self {
        Self { placement: scores.best(), candidates: 0 }
    }
}

pub(super) fn every_placement(rules: Rules, positions: &[Position]) -> Vec<PlacementSet> {
    positions.iter().map(|position| rules.moves(position)).collect()
}

/// A way to play. It is asked about many positions at once, from different games, so that it can
/// fill vector lanes and batches. An answer must depend on its own position alone.
///
/// Only [`score`](Self::score) is required. Most of the others exist to skip work.
pub trait Agent: Send + Sync {
    /// For each position, a score for each placement that it would consider. Higher is better.
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores>;

    /// The scores of only each position's `allowed` placements.
    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let mut scores = self.score(rules, positions);
        scores.iter_mut().zip(allowed).for_each(|(scores, &allowed)| scores.keep(allowed));
        scores
    }

    /// The best placement in each position; the lowest action number among equals.
    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        self.score(rules, positions).iter().map(Decision::from).collect()
    }

    /// The best score in each position, or −∞ where there is none.
    fn best_scores(&self, rules: Rules, positions: &[Position]) -> Vec<f32> {
        self.score(rules, positions).iter().map(Scores::highest).collect()
    }

    /// How many games a thread should advance together for this agent. From 4,096 on,
    /// [`measure`](crate::evaluate::measure) puts all games in one batch, on the calling thread.
    fn games_at_once(&self) -> usize {
        48
    }

    /// Whether its answers so far were sound. An agent that fails answers [`Scores::NONE`], and from
    /// then on gives its error here. Whatever plays it looks here after each batch, and stops with
    /// that error. [`Fallible`](super::Fallible) does this for any function.
    fn status(&self) -> Result<()> {
        Ok(())
    }

    /// Itself behind `shortlist`, if it has a faster way to that than asking the heuristic first.
    #[doc(hidden)]
    fn with_own_shortlist(&self, _shortlist: &Shortlist) -> Option<Arc<dyn Agent>> {
        None
    }

    /// For a `Player`: what it is under `rules`, and the warnings for its results there.
    #[doc(hidden)]
    #[allow(clippy::type_complexity)]
    fn fitted_to(&self, _rules: Rules) -> Result<Option<(Arc<dyn Agent>, Vec<String>)>> {
        Ok(None)
    }
}
