//! Playing by Monte Carlo tree search. The judge's scores stand in for random games, which would
//! all end at once with no lines.

use std::sync::Arc;

use super::{
    budget::{Budget, Purse},
    scale::Judge,
};
use crate::{
    agent::{Agent, Scores, interface::every_placement},
    game::{Afterstate, Placement, PlacementSet, Position, Rules},
    search::{Branch, Opened, Tree, Turn, mcts},
};

/// The share of a prior that is spread evenly, so that no placement is shut out.
const DOUBT: f32 = 0.1;

/// A placement's score is its number of visits, and the one chosen gets a half more.
pub(in crate::agent) struct TreeSearch {
    pub judge: Judge,
    pub budget: Budget,
    pub exploration: f32,
    /// A network, and the temperature that makes probabilities of its scores.
    pub prior: Option<(Arc<dyn Agent>, f32)>,
}

struct State {
    /// The sum of the move scores so far, each less [`Game::toll`].
    carried: f32,
    phase: Phase,
}

enum Phase {
    Dealt(Position, Box<Scores>),
    Placed(Placement, Afterstate),
}

struct Game<'a> {
    search: &'a TreeSearch,
    rules: Rules,
    purse: Purse,
    /// The best score at the root, from which values are measured.
    reference: f32,
    /// That placement's move score. Taking it off each move lets lines of any length be compared.
    toll: f32,
}

impl Game<'_> {
    fn worth(&self, state: &State, score: f32) -> f32 {
        self.search.judge.scale.utility(state.carried + score - self.reference)
    }

    fn placements(&self, state: &State, position: Position, scores: &Scores) -> Vec<Branch<State>> {
        let shares = self.search.prior.as_ref().map(|(network, temperature)| {
            let scored = scores.placements().collect();
            network.score_among(self.rules, &[position], &[scored])[0].softmax(*temperature)
        });
        let even = 1.0 / scores.iter().count() as f32;
        let place = |(placement, score): (Placement, f32)| {
            let (landing, left) = self.rules.play(&position, placement)?;
            let carried = state.carried + self.search.judge.scale.move_score(self.rules, &landing)
                - self.toll;
            Some(Branch {
                state: State { carried, phase: Phase::Placed(placement, left) },
                prior: shares.map_or(even, |shares| {
                    DOUBT * even + (1.0 - DOUBT) * shares[placement.action()]
                }),
                guess: Some(self.worth(state, score)),
            })
        };
        scores.iter().filter_map(place).collect()
    }

    /// Every piece is scored at once: pieces differ by far more than placements do, so a sample of
    /// them would say little.
    fn pieces(&mut self, state: &State, left: Afterstate) -> Vec<Branch<State>> {
        let positions: Vec<_> = left.futures(self.rules).collect();
        self.purse.spend(positions.len());
        let deal = |(&position, scores): (&Position, Scores)| Branch {
            prior: 1.0 / positions.len() as f32,
            guess: Some(self.worth(state, scores.highest())),
            state: State { phase: Phase::Dealt(position, Box::new(scores)), ..*state },
        };
        let scores = self.search.judge.agent.score(self.rules, &positions);
        positions.iter().zip(scores).map(deal).collect()
    }
}

impl Tree for Game<'_> {
    type State = State;

    fn open(&mut self, state: &State) -> Opened<State> {
        match &state.phase {
            Phase::Dealt(position, scores) => Opened {
                turn: Turn::Maximiser,
                value: self.worth(state, scores.highest()),
                branches: self.placements(state, *position, scores),
            },
            // Each outcome has a guess, so the node needs no estimate of its own.
            Phase::Placed(_, left) => {
                Opened { turn: Turn::Chance, value: 0.0, branches: self.pieces(state, *left) }
            }
        }
    }

    /// Descents into lost games cost no nodes, so they are counted too.
    fn is_spent(&self, descents: u64) -> bool {
        self.purse.is_empty() || descents >= 2 * self.search.budget.nodes()
    }
}

impl TreeSearch {
    fn search(&self, rules: Rules, position: &Position, scores: Scores) -> Scores {
        let Some(best) = scores.best().and_then(|best| rules.outcome(position, best)) else {
            return scores;
        };
        let (reference, toll) = (scores.highest(), self.judge.scale.move_score(rules, &best));
        let mut game = Game { search: self, rules, purse: self.budget.open(), reference, toll };
        game.purse.spend(1);
        let root = State { carried: 0.0, phase: Phase::Dealt(*position, Box::new(scores)) };
        let score = |(rank, (state, visits)): (usize, (State, u32))| match state.phase {
            Phase::Placed(placement, _) => {
                Some((placement, visits as f32 + if rank == 0 { 0.5 } else { 0.0 }))
            }
            Phase::Dealt(..) => None,
        };
        mcts(&mut game, root, self.exploration).into_iter().enumerate().filter_map(score).collect()
    }
}

impl Agent for TreeSearch {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        self.score_among(rules, positions, &every_placement(rules, positions))
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let scores = self.judge.agent.score_among(rules, positions, allowed);
        let search = |(position, scores)| self.search(rules, position, scores);
        positions.iter().zip(scores).map(search).collect()
    }

    fn games_at_once(&self) -> usize {
        1
    }

    fn status(&self) -> crate::Result<()> {
        self.judge.agent.status().and(self.prior.iter().try_for_each(|(prior, _)| prior.status()))
    }
}
