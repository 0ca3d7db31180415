//! An agent that sees only the thesis's reconstruction of the board.

use std::sync::Arc;

use crate::{
    agent::{Agent, Decision, Scores},
    game::{PlacementSet, Position, Rules},
};

/// Reduces the board once, before any search. Reducing again at each level would wipe out the
/// holes that the moves in question make.
pub(in crate::agent) struct Reduced(pub Arc<dyn Agent>);

fn reduce(rules: Rules, positions: &[Position]) -> Vec<Position> {
    positions.iter().map(|position| position.reduced(rules)).collect()
}

impl Agent for Reduced {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.0.score(rules, &reduce(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        self.0.score_among(rules, &reduce(rules, positions), allowed)
    }

    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        self.0.decide(rules, &reduce(rules, positions))
    }

    fn games_at_once(&self) -> usize {
        self.0.games_at_once()
    }

    fn status(&self) -> crate::Result<()> {
        self.0.status()
    }
}
