//! A network as an agent. Its scores are logits, minus the log risk, or the lines to come.

use std::sync::OnceLock;

use crate::{
    Error, Result,
    agent::{Agent, Scores, every_placement},
    game::{PlacementSet, Position, Rules},
    network::{Afterstates, Blueprint, Evaluator, Head},
};

#[doc(hidden)]
pub struct NetworkAgent {
    blueprint: Blueprint,
    evaluator: Box<dyn Evaluator>,
    fault: OnceLock<Error>,
}

impl NetworkAgent {
    pub fn new(blueprint: &Blueprint, evaluator: Box<dyn Evaluator>) -> Self {
        Self { blueprint: blueprint.clone(), evaluator, fault: OnceLock::new() }
    }

    fn score_actions(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let inputs = self
            .blueprint
            .encode(positions.iter().map(|position| Some((position.board, position.piece))));
        let logits = self.evaluator.forward(&inputs)?;
        let rows = positions.iter().zip(allowed).zip(logits.chunks(self.blueprint.outputs()));
        Ok(rows
            .map(|((position, allowed), logits)| {
                let safe = rules.safe_placements(&position.board, position.piece);
                let open = safe.iter().filter(|&placement| allowed.contains(placement));
                open.map(|placement| (placement, logits[placement.action()])).collect()
            })
            .collect())
    }

    fn score_afterstates(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let count = allowed.iter().map(|set| set.len()).sum();
        let (mut boards, mut owners) =
            (Afterstates::with_capacity(count), Vec::with_capacity(count));
        crate::simd::natively(
            #[inline(always)]
            || {
                for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
                    boards.branch_from(&position.board);
                    for placement in allowed.iter() {
                        if let Some(landing) =
                            rules.land(&position.board, position.piece, placement)
                        {
                            boards.push(landing.board);
                            owners.push((index, placement, landing.lines));
                        }
                    }
                }
            },
        );

        let mut scores = vec![Scores::NONE; positions.len()];
        for ((index, placement, lines), output) in
            owners.into_iter().zip(self.evaluator.forward_afterstates(&self.blueprint, &boards)?)
        {
            let score = match self.blueprint.head {
                Head::Risk => -output,
                Head::Value => output + lines as f32,
                Head::Policy | Head::Afterstate => output,
            };
            scores[index].set(placement, score);
        }
        Ok(scores)
    }
}

impl Agent for NetworkAgent {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let scores = match self.blueprint.head {
            Head::Policy => self.score_actions(rules, positions, allowed),
            _ => self.score_afterstates(rules, positions, allowed),
        };
        scores.unwrap_or_else(|fault| {
            self.fault.get_or_init(|| fault);
            vec![Scores::NONE; positions.len()]
        })
    }

    fn games_at_once(&self) -> usize {
        self.evaluator.games_at_once()
    }

    fn status(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}
