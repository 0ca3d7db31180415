//! The agent that plays any placement that does not lose.

use rand::RngExt;

use super::{Agent, Scores};
use crate::game::{Position, Purpose, Rules};

pub(super) struct Random;

impl Agent for Random {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let score = |position: &Position| {
            let mut generator = Purpose::Probe.stream(position.luck.into(), 0);
            let safe = rules.safe_placements(&position.board, position.piece);
            safe.iter().map(|placement| (placement, generator.random())).collect()
        };
        positions.iter().map(score).collect()
    }
}
