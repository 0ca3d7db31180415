//! The agent that plays any placement that does not lose.

use rand::RngExt;

use crate::{
    agent::{Agent, Scores},
    game::{Position, Purpose, Rules},
};

pub(in crate::agent) struct Random;

impl Agent for Random {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let score = |position: &Position| {
            let mut generator = Purpose::Probe.stream(position.luck.into(), 0);
            let safe = rules.safe_moves(position);
            safe.iter().map(|placement| (placement, generator.random())).collect()
        };
        positions.iter().map(score).collect()
    }
}
