//! A network as an agent. Its scores are logits, minus the log risk, or the lines or points to come.

use std::sync::{Arc, OnceLock};

use crate::{
    Error, Result,
    agent::{Agent, Decision, Scores, interface::every_placement, score_with_hold},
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

    /// The mover's moves, if there is one. It cannot choose a hold.
    fn moves(&self, rules: Rules, positions: &[Position]) -> Option<Vec<Move>> {
        let none = Move { placement: None, score: f32::NEG_INFINITY, candidates: 0 };
        let moves = self.mover.as_ref().filter(|_| !rules.has_hold())?.moves(rules, positions);
        Some(self.unless_faulty(moves, none, positions.len()))
    }

    fn score_actions(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let inputs = self.blueprint.encode_positions(positions);
        let logits = self.evaluator.forward(&inputs)?;
        let rows = positions.iter().zip(allowed).zip(logits.chunks(self.blueprint.outputs()));
        Ok(rows
            .map(|((position, allowed), logits)| {
                let open = rules
                    .safe_moves(position)
                    .iter()
                    .filter(|&placement| allowed.contains(placement));
                open.filter_map(|placement| Some((placement, *logits.get(placement.action())?)))
                    .collect()
            })
            .collect())
    }

    fn score_afterstates(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<Scores>> {
        let (count, sight) = (allowed.iter().map(|set| set.len()).sum(), self.blueprint.context());
        let (mut boards, mut owners) =
            (Afterstates::with_capacity(count), Vec::with_capacity(count));
        crate::simd::natively(
            #[inline(always)]
            || {
                for (index, (position, allowed)) in positions.iter().zip(allowed).enumerate() {
                    boards.branch_from(&position.board);
                    let context = sight.after(rules, position.queue);
                    for placement in allowed.iter() {
                        if let Some(landing) =
                            rules.land(&position.board, position.piece, placement)
                        {
                            boards.push(landing.board, context | sight.cleared(landing.lines));
                            owners.push((index, placement, landing.lines));
                        }
                    }
                }
            },
        );

        let encoded = || self.evaluator.forward(&self.blueprint.encode(boards.rows().map(Some)));
        let outputs = self.evaluator.forward_afterstates(&boards).map_or_else(encoded, Ok)?;
        let mut scores = vec![Scores::NONE; positions.len()];
        let rewards = self.blueprint.rules.scoring().unwrap_or_default().rewards();
        for ((index, placement, lines), output) in owners.into_iter().zip(outputs) {
            let score = match self.blueprint.head {
                Head::Risk => -output,
                Head::Value => output + lines as f32,
                Head::Points => output + rewards[lines as usize],
                Head::Policy | Head::Afterstate => output,
            };
            scores[index].set(placement, score);
        }
        Ok(scores)
    }
}

impl Agent for NetworkAgent {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let is_policy = self.blueprint.head == Head::Policy;
        let score = |positions: &[Position], allowed: &[PlacementSet]| {
            let scores = match &self.mover {
                Some(mover) => mover
                    .scores(rules, positions, allowed)
                    .map(|all| all.into_iter().map(Scores::of).collect()),
                None if is_policy => self.score_actions(rules, positions, allowed),
                None => self.score_afterstates(rules, positions, allowed),
            };
            self.unless_faulty(scores, Scores::NONE, positions.len())
        };
        if is_policy {
            score(positions, allowed)
        } else {
            score_with_hold(rules, positions, allowed, score)
        }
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
        shortlist.heuristic.classic_gains()?;
        let mover = Some(self.mover.as_ref()?.shortlisted(shortlist));
        let (blueprint, evaluator) = (self.blueprint.clone(), self.evaluator.clone());
        Some(Arc::new(Self { blueprint, evaluator, mover, fault: OnceLock::new() }))
    }
}
