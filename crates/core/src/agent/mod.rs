//! Agents: the one trait that they share, the kinds that ship, and the text that names them.

mod adversary;
mod beam;
mod budget;
mod deepen;
mod explain;
mod filtered;
mod heuristic;
mod look_ahead;
mod minimax;
mod network;
mod plan;
mod player;
mod random;
mod reduced;
mod scale;
mod scores;
mod source;
mod spec;
mod tree_search;

pub(crate) use adversary::Adversary;
pub(crate) use explain::{Explained, Explanation};
pub(crate) use filtered::{Filtered, Selection};
pub(crate) use network::NetworkAgent;
pub(crate) use plan::plan;
pub use player::Player;
pub(crate) use player::on_cpu;
pub use scores::Scores;
pub(crate) use source::Source;

use crate::game::{Placement, PlacementSet, Position, Rules};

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

fn every_placement(positions: &[Position]) -> Vec<PlacementSet> {
    positions.iter().map(|position| position.piece.placements()).collect()
}

/// A way to play. It is asked about many positions at once, from different games, so that it can
/// fill vector lanes and batches. An answer must depend on its own position alone.
///
/// Only [`score`](Self::score) is required. The others exist to skip work.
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

    /// How many games a thread should advance together for this agent.
    fn games_at_once(&self) -> usize {
        48
    }
}
