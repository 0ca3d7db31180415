//! A network as an agent. Its scores are logits, minus the log risk, or the lines to come.

use std::sync::{Arc, OnceLock};

use crate::{
    Error, Result,
    agent::{Agent, Decision, Scores, interface::every_placement},
    game::{PlacementSet, Position, Rules},
    network::{Afterstates, Blueprint, Evaluator, Head, Move, Mover, Shortlist},
};

pub(crate) struct NetworkAgent {
    blueprint: Blueprint,
    evaluator: Arc<dyn Evaluator>,
    /// If there is one, it does all the work, and the CPU makes no placements.
    mover: Option<Box<dyn Mover>>,
    fault: OnceLock<Error>,
}

impl NetworkAgent {
    pub fn new(blueprint: &Blueprint, evaluator: Box<dyn Evaluator>) -> Self {
        let (blueprint, mover) = (blueprint.clone(), evaluator.mover());
        Self { blueprint, evaluator: evaluator.into(), mover, fault: OnceLock::new() }
    }

    /// The `answers`, or `count` of `blank` if there was a fault, which is kept.
    fn unless_faulty<T: Clone>(&self, answers: Result<Vec<T>>, blank: T, count: usize) -> Vec<T> {
        answers.unwrap_or_else(|fault| {
            self.fault.get_or_init(|| fault);
            vec![blank; count]
        })
    }

    /// The mover's moves, if there is one.
    fn moves(&self, rules: Rules, positions: &[Position]) -> Option<Vec<Move>> {
        let none = Move { placement: None, score: f32::NEG_INFINITY, candidates: 0 };
        let moves = self.mover.as_ref()?.moves(rules, positions);
        Some(self.unless_faulty(moves, none, positions.len()))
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

        let encoded = || self.evaluator.forward(&self.blueprint.encode_boards(&boards.boards));
        let outputs = self.evaluator.forward_afterstates(&boards).map_or_else(encoded, Ok)?;
        let mut scores = vec![Scores::NONE; positions.len()];
        for ((index, placement, lines), output) in owners.into_iter().zip(outputs) {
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
        let scores = match (&self.mover, self.blueprint.head) {
            (Some(mover), _) => mover
                .scores(rules, positions, allowed)
                .map(|all| all.into_iter().map(Scores).collect()),
            (None, Head::Policy) => self.score_actions(rules, positions, allowed),
            (None, _) => self.score_afterstates(rules, positions, allowed),
        };
        self.unless_faulty(scores, Scores::NONE, positions.len())
    }

    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        let decision = |Move { placement, candidates, .. }| Decision { placement, candidates };
        match self.moves(rules, positions) {
            Some(moves) => moves.into_iter().map(decision).collect(),
            None => self.score(rules, positions).iter().map(Decision::from).collect(),
        }
    }

    fn best_scores(&self, rules: Rules, positions: &[Position]) -> Vec<f32> {
        match self.moves(rules, positions) {
            Some(moves) => moves.iter().map(|best| best.score).collect(),
            None => self.score(rules, positions).iter().map(Scores::highest).collect(),
        }
    }

    fn games_at_once(&self) -> usize {
        self.evaluator.games_at_once()
    }

    fn status(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    fn with_own_shortlist(&self, shortlist: &Shortlist) -> Option<Arc<dyn Agent>> {
        let mover = Some(self.mover.as_ref()?.shortlisted(shortlist));
        let (blueprint, evaluator) = (self.blueprint.clone(), self.evaluator.clone());
        Some(Arc::new(Self { blueprint, evaluator, mover, fault: OnceLock::new() }))
    }
}
