//! A heuristic as an agent.

use std::sync::LazyLock;

use crate::{
    agent::{
        Agent, Decision, Scores,
        interface::every_placement,
        score_with_hold,
        scores::{first_highest, highest},
    },
    game::{Piece, Placement, Position, Rules},
    heuristic::Heuristic,
};

/// Each piece's placements, in the order in which the kernel scores them.
static PLACEMENTS: LazyLock<[Vec<Placement>; 7]> =
    LazyLock::new(|| Piece::ALL.map(|piece| piece.placements().iter().collect()));

impl Heuristic {
    /// The scores of the current piece's placements.
    fn score_own(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let mut all = vec![Scores::NONE; positions.len()];
        self.visit_scores(rules, positions, &mut |index, scores| {
            for (placement, &score) in PLACEMENTS[positions[index].piece.index()].iter().zip(scores)
            {
                all[index].own[placement.action()] = score;
            }
        });
        all
    }
}

impl Agent for Heuristic {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        if !rules.has_hold() {
            return self.score_own(rules, positions);
        }
        score_with_hold(rules, positions, &every_placement(rules, positions), |asked, _| {
            self.score_own(rules, asked)
        })
    }

    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        if rules.has_hold() {
            return self.score(rules, positions).iter().map(Decision::from).collect();
        }
        let (mut all, placements) = (vec![Decision::default(); positions.len()], &*PLACEMENTS);
        self.visit_scores(rules, positions, &mut |index, scores| {
            all[index].placement =
                first_highest(scores).map(|best| placements[positions[index].piece.index()][best]);
        });
        all
    }

    fn best_scores(&self, rules: Rules, positions: &[Position]) -> Vec<f32> {
        if rules.has_hold() {
            return self.score(rules, positions).iter().map(Scores::highest).collect();
        }
        let mut all = vec![f32::NEG_INFINITY; positions.len()];
        self.visit_scores(rules, positions, &mut |index, scores| all[index] = highest(scores));
        all
    }
}
