//! One independent estimate of an agent's rate of deaths: plain games, and the rare boards that
//! splitting follows from them.
//!
//! The plain games are never steered. While one is on an [ordinary](super::rarity) board, it stands
//! for itself, with a weight of 1. When it reaches a rare board, it hands a copy over to splitting,
//! and counts for nothing until it is ordinary again. Splitting resamples its boards in bins, keeping
//! their weight, and drops any that becomes ordinary. So every board is accounted for once, and none
//! weighs more than a plain game: a flaw is met at least as often as those games alone would meet it.

use std::{array, ops::Sub};

use rayon::prelude::*;

use super::{
    Tally,
    burn_in::Ages,
    rarity::{self, Census, Profile, Signs},
    resampling::{SortKey, Walker, resample},
    rough::decisions,
};
use crate::{
    agent::{Agent, Decision, Scores},
    env::{Env, Turn},
    game::{Generator, Placement, Position, Rules},
};

/// The census is revised at each power of two from this step on.
const FIRST_CENSUS: u64 = 8;
/// About how many boards each census counts, if there are so many.
const CENSUS_BOARDS: u64 = 1 << 16;

/// Sees every move of a replica, and may give each board a trail that its copies inherit.
pub(crate) trait Witness: Send {
    /// The default is that of a new game.
    type Trail: Clone + Default + Send;

    /// The trail of the board that `placement` left.
    fn moved(
        &self,
        trail: &Self::Trail,
        position: &Position,
        placement: Option<Placement>,
    ) -> Self::Trail;

    /// The last move of `trail` lost in `step`, counted from 1, and adds `weight` to the deaths.
    fn died(&mut self, trail: Self::Trail, weight: f64, step: u64);
}

impl Witness for () {
    type Trail = ();

    fn moved(&self, (): &(), _: &Position, _: Option<Placement>) {}

    fn died(&mut self, (): (), _: f64, _: u64) {}
}

/// The copies that a bin is resampled to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Copies {
    pub by_danger: usize,
    /// For every other bin. With 0, those are not used.
    pub by_rarity: usize,
}

/// What a replica has counted.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// What happened in the plain games.
    pub played: Tally,
    /// The weight of the deaths, on ordinary boards and on followed ones.
    pub deaths: f64,
    /// The moves on followed boards.
    pub followed_moves: u64,
}

impl Counts {
    /// The lines and deaths that give the estimate, and all moves.
    pub fn weighted(&self) -> Tally {
        Tally { deaths: self.deaths, moves: self.played.moves + self.followed_moves, ..self.played }
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        let (now, then) = (self.played, earlier.played);
        Self {
            played: Tally {
                lines: now.lines - then.lines,
                deaths: now.deaths - then.deaths,
                moves: now.moves - then.moves,
                candidates: now.candidates - then.candidates,
                clears: array::from_fn(|size| now.clears[size] - then.clears[size]),
                points: None,
            },
            deaths: self.deaths - earlier.deaths,
            followed_moves: self.followed_moves - earlier.followed_moves,
        }
    }
}

/// How a board came about.
#[derive(Clone, Default)]
struct Past<T> {
    /// The last step after which it was [tidy](Rules::is_tidy), or began.
    tidy_at: u64,
    trail: T,
}

struct Lane<T> {
    weight: f64,
    past: Past<T>,
}

pub(super) struct Replica<W: Witness> {
    rules: Rules,
    generator: Generator,
    /// Each weighs 1 on an ordinary board, and 0 on a rare one.
    games: Env<Lane<W::Trail>>,
    followed: Env<Lane<W::Trail>>,
    census: Census,
    steps: u64,
    pub counts: Counts,
    pub ages: Ages,
    pub witness: W,
}

/// The agent's moves on followed boards, and its score for each.
#[derive(Default)]
struct Answers {
    decisions: Vec<Decision>,
    scores: Vec<f32>,
}

impl Answers {
    fn of(agent: &dyn Agent, rules: Rules, positions: &[Position]) -> Self {
        let mut answers = Self::default();
        for positions in positions.chunks(agent.games_at_once().max(64)) {
            let scores = agent.score(rules, positions);
            // An agent may still move where it scores nothing.
            let unscored = positions.iter().zip(&scores).filter(|(_, own)| **own == Scores::NONE);
            let unscored: Vec<_> = unscored.map(|(position, _)| *position).collect();
            let mut others = decisions(agent, rules, &unscored).into_iter();
            answers.decisions.extend(scores.iter().map(|own| match *own == Scores::NONE {
                true => others.next().unwrap_or_default(),
                false => own.into(),
            }));
            answers.scores.extend(scores.iter().map(Scores::highest));
        }
        answers
    }
}

/// The rare boards that a step has left, to be resampled.
struct Rare<T> {
    walkers: Vec<Walker<Past<T>>>,
    signs: Vec<Signs>,
}

impl<W: Witness> Replica<W> {
    pub fn new(witness: W, rules: Rules, mut generator: Generator, plain_games: usize) -> Self {
        let mut games = Env::empty(rules);
        for _ in 0..plain_games {
            let lane = Lane { weight: 1.0, past: Past::default() };
            games.push(rules.first_position(&mut generator), lane);
        }
        Self {
            rules,
            generator,
            games,
            followed: Env::empty(rules),
            census: Census::new(),
            steps: 0,
            counts: Counts::default(),
            ages: Ages::default(),
            witness,
        }
    }

    /// Gives every board one move, and resamples the followed ones.
    pub fn step(&mut self, agent: &dyn Agent, copies: Copies) {
        let plain = decisions(agent, self.rules, self.games.positions());
        let followed = Answers::of(agent, self.rules, self.followed.positions());
        self.play(&plain, (&followed.decisions, &followed.scores), copies);
    }

    /// [`Self::step`] for each of `replicas`, with all their boards in one batch.
    pub fn step_together(replicas: &mut [Self], agent: &dyn Agent, copies: Copies) {
        let Self { rules, steps, counts, .. } = replicas[0];
        let all = |part: fn(&Self) -> &[Position]| -> Vec<_> {
            replicas.iter().flat_map(part).copied().collect()
        };
        let (mut followed, games) =
            (all(|replica| replica.followed.positions()), all(|replica| replica.games.positions()));
        let first_game = followed.len();
        // Only its decisions show how many candidates an agent of two stages had.
        let apart =
            (steps == 0 || counts.played.candidates > 0).then(|| decisions(agent, rules, &games));
        followed.extend(games.iter().filter(|_| apart.is_none()));
        let answers = Answers::of(agent, rules, &followed);
        let plain = apart.as_deref().unwrap_or(&answers.decisions[first_game..]);

        let (mut games, mut boards) = (0..0, 0..0);
        let shares = replicas.iter_mut().map(|replica| {
            games = games.end..games.end + replica.games.positions().len();
            boards = boards.end..boards.end + replica.followed.positions().len();
            (replica, games.clone(), boards.clone())
        });
        shares.collect::<Vec<_>>().into_par_iter().for_each(|(replica, games, boards)| {
            let own = (&answers.decisions[boards.clone()], &answers.scores[boards]);
            replica.play(&plain[games], own, copies)
        });
    }

    fn play(&mut self, plain: &[Decision], followed: (&[Decision], &[f32]), copies: Copies) {
        self.steps += 1;
        let room = followed.0.len() + plain.len() / 8;
        let mut rare = Rare { walkers: Vec::with_capacity(room), signs: Vec::with_capacity(room) };
        self.play_followed(followed, &mut rare);
        self.play_games(plain, &mut rare);
        self.refill(&rare, copies);
        if self.steps >= FIRST_CENSUS && self.steps.is_power_of_two() {
            self.census.revise();
        }
    }

    fn play_followed(&mut self, (moves, scores): (&[Decision], &[f32]), rare: &mut Rare<W::Trail>) {
        let Self { rules, followed, census, steps, counts, ages, witness, .. } = self;
        let opinions = rarity::opinions(*rules, followed.positions(), moves, scores);
        counts.followed_moves += moves.len() as u64;
        followed.advance(
            #[inline(always)]
            |lane| moves[lane].placement,
            #[inline(always)]
            |Turn { lane, position, outcome }, &mut Lane { weight, ref past }| {
                let trail = witness.moved(&past.trail, position, moves[lane].placement);
                let Some((landing, left)) = outcome else {
                    counts.deaths += weight;
                    ages.add(*steps - past.tidy_at, weight);
                    witness.died(trail, weight, *steps);
                    return None;
                };
                let (board, profile) = (landing.board, Profile::of(&landing.board));
                if !rules.is_tidy(&board) && !census.is_ordinary(&profile) {
                    let past = Past { tidy_at: past.tidy_at, trail };
                    rare.walkers.push(Walker { board, queue: left.queue, weight, past });
                    rare.signs.push(Signs { profile, weight, opinion: Some(opinions[lane]) });
                }
                // Resampling fills the lanes anew.
                None
            },
        );
    }

    fn play_games(&mut self, moves: &[Decision], rare: &mut Rare<W::Trail>) {
        let Self { rules, generator, games, census, steps, counts, ages, witness, .. } = self;
        let surveyed = CENSUS_BOARDS.div_ceil(*steps) as usize;
        counts.played.moves += moves.len() as u64;
        games.advance(
            #[inline(always)]
            |lane| moves[lane].placement,
            #[inline(always)]
            |Turn { lane, position, outcome }, Lane { weight, past }| {
                counts.played.candidates += u64::from(moves[lane].candidates);
                past.trail = witness.moved(&past.trail, position, moves[lane].placement);
                let Some((landing, left)) = outcome else {
                    counts.played.deaths += 1.0;
                    counts.deaths += *weight;
                    ages.add(*steps - past.tidy_at, *weight);
                    witness.died(std::mem::take(&mut past.trail), *weight, *steps);
                    (*weight, past.tidy_at) = (1.0, *steps);
                    return Some(rules.first_position(generator));
                };
                counts.played.lines += f64::from(landing.lines);
                if landing.lines > 0 {
                    counts.played.clears[landing.lines as usize - 1] += 1;
                }
                let (board, profile) = (landing.board, Profile::of(&landing.board));
                if lane < surveyed {
                    census.count(&profile);
                }
                if rules.is_tidy(&board) {
                    (*weight, past.tidy_at) = (1.0, *steps);
                } else if census.is_ordinary(&profile) {
                    *weight = 1.0;
                } else if *weight > 0.0 {
                    let (queue, past) = (left.queue, past.clone());
                    rare.walkers.push(Walker { board, queue, weight: 1.0, past });
                    rare.signs.push(Signs { profile, weight: 1.0, opinion: None });
                    *weight = 0.0;
                }
                Some(rules.next_position(left, generator))
            },
        );
    }

    fn refill(&mut self, Rare { walkers, signs }: &Rare<W::Trail>, copies: Copies) {
        let bins = rarity::rarest_bins(signs, copies.by_danger as f64 / copies.by_rarity as f64);
        let key =
            |(index, bin): (usize, u16)| SortKey::new((bin, signs[index].profile.danger), index);
        let mut order: Vec<_> = bins.into_iter().enumerate().map(key).collect();
        order.sort_unstable();
        for keys in order.chunk_by(|a, b| a.bin() == b.bin()) {
            let bin = keys.iter().map(|key| &walkers[key.index()]);
            let by_danger = rarity::is_by_danger(keys[0].bin());
            let usual = if by_danger { copies.by_danger } else { copies.by_rarity };
            let weight: f64 = bin.clone().map(|walker| walker.weight).sum();
            let count = usual.max(weight.ceil() as usize);
            resample(self.rules, &mut self.generator, bin, count, |position, weight, past| {
                self.followed.push(position, Lane { weight, past: past.clone() })
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Purpose;

    #[test]
    fn followed_boards_stand_for_the_games_that_handed_them_over() {
        let agent = crate::heuristic::published("bcts").unwrap();
        let mut replica = Replica::new((), Rules::default(), Purpose::Probe.stream(0, 0), 2000);
        let (mut handed_over, mut followed) = (0.0, 0.0);
        for _ in 0..400 {
            replica.step(&agent, Copies { by_danger: 5, by_rarity: 2 });
            handed_over += replica.games.games().iter().map(|lane| 1.0 - lane.weight).sum::<f64>();
            followed += replica.followed.games().iter().map(|lane| lane.weight).sum::<f64>();
            assert!(replica.followed.games().iter().all(|lane| lane.weight <= 1.0 + 1e-9));
        }
        assert!((followed / handed_over - 1.0).abs() < 0.1, "{followed} for {handed_over}");
        assert!(replica.followed.positions().iter().any(|position| position.board.height() > 15));
    }
}
