//! A heuristic as an agent.

use std::sync::LazyLock;

use crate::{
    agent::{
        Agent, Decision, Scores,
        scores::{first_highest, highest},
    },
    game::{Piece, Placement, Position, Rules},
    heuristic::Heuristic,
};

/// Each piece's placements, in the order in which the kernel scores them.
static PLACEMENTS: LazyLock<[Vec<Placement>; 7]> =
    LazyLock::new(|| Piece::ALL.map(|piece| piece.placements().iter().collect()));

impl Agent for Heuristic {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let mut all = vec![Scores::NONE; positions.len()];
        self.visit_scores(rules, positions, &mut |index, scores| {
            for (placement, &score) in PLACEMENTS[positions[index].piece.index()].iter().zip(scores)
            {
                all[index].0[placement.action()] = score;
            }
        });
        all
    }

    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        let mut all = vec![Decision::default(); positions.len()];
        self.visit_scores(rules, positions, &mut |index, scores| {
            all[index].placement =
                first_highest(scores).map(|best| PLACEMENTS[positions[index].piece.index()][best]);
        });
        all
    }

    fn best_scores(&self, rules: Rules, positions: &[Position]) -> Vec<f32> {
        let mut all = vec![f32::NEG_INFINITY; positions.len()];
        self.visit_scores(rules, positions, &mut |index, scores| all[index] = highest(scores));
        all
    }
}
