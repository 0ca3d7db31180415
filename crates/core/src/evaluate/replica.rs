//! One population of weighted boards that follows an agent.
//!
//! After each move, boards are sorted into bins of danger and every bin is resampled to the same
//! number, keeping its weight. Dangerous boards are thus followed far more often than they occur,
//! with weights that undo the favour.
//!
//! A board that dies starts again empty, so mean lines a game is the steady rate of lines over the
//! steady rate of deaths. Both are counted, and nothing assumes that games are long.

use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{Bins, Tally, rarity};
use crate::{
    agent::{Agent, Decision, Scores},
    env::{Env, Turn},
    game::{Board, Generator, Piece, Placement, Position, Queue, Rules},
};

/// The last steps of the burn-in have the full population. Those before need only carry weight to
/// the right boards, which one in [`THINNING`] does without bias.
const FULL_BURN_IN: u64 = 150;
const THINNING: usize = 3;

/// How boards are put in bins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sorting {
    By(Bins),
    /// Each by whatever is [rarest](rarity) about it.
    Rarest,
}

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

    /// The last move of `trail` lost, and adds `weight` to the deaths.
    fn died(&mut self, trail: Self::Trail, weight: f64);
}

impl Witness for () {
    type Trail = ();

    fn moved(&self, (): &(), _: &Position, _: Option<Placement>) {}

    fn died(&mut self, (): (), _: f64) {}
}

pub(crate) struct Replica<W: Witness = ()> {
    rules: Rules,
    generator: Generator,
    sorting: Sorting,
    boards_per_bin: usize,
    /// Its boards, each with its weight and trail.
    env: Env<(f64, W::Trail)>,
    /// Steps left before counting starts.
    pub(super) burn_in: u64,
    pub tally: Tally,
    pub witness: W,
}

/// A board that awaits its piece.
struct Walker<T> {
    board: Board,
    queue: Queue,
    weight: f64,
    trail: T,
}

/// What an agent says of some positions.
#[derive(Default)]
struct Answers {
    decisions: Vec<Decision>,
    /// The score of each move, if the bins go by it.
    scores: Vec<f32>,
}

impl Answers {
    fn of(agent: &dyn Agent, rules: Rules, positions: &[Position], sorting: Sorting) -> Self {
        let mut answers = Self::default();
        for positions in positions.chunks(agent.games_at_once().max(64)) {
            if sorting != Sorting::Rarest {
                answers.decisions.extend(agent.decide(rules, positions));
                continue;
            }
            let scores = agent.score(rules, positions);
            // An agent may still move where it scores nothing.
            let unscored = positions.iter().zip(&scores).filter(|(_, own)| **own == Scores::NONE);
            let unscored: Vec<_> = unscored.map(|(position, _)| *position).collect();
            let mut others =
                if unscored.is_empty() { Vec::new() } else { agent.decide(rules, &unscored) }
                    .into_iter();
            answers.decisions.extend(scores.iter().map(|own| match *own == Scores::NONE {
                true => others.next().unwrap_or_default(),
                false => own.into(),
            }));
            answers.scores.extend(scores.iter().map(Scores::highest));
        }
        answers
    }
}

impl Replica {
    pub fn new(
        rules: Rules,
        generator: Generator,
        bins: Bins,
        boards_per_bin: usize,
        burn_in: u64,
    ) -> Self {
        Self::watched_by((), rules, generator, Sorting::By(bins), boards_per_bin, burn_in)
    }
}

impl<W: Witness> Replica<W> {
    pub fn watched_by(
        witness: W,
        rules: Rules,
        mut generator: Generator,
        sorting: Sorting,
        boards_per_bin: usize,
        burn_in: u64,
    ) -> Self {
        let queue = Queue::start(rules, &mut generator);
        let mut replica = Self {
            rules,
            generator,
            sorting,
            boards_per_bin,
            env: Env::empty(rules),
            burn_in,
            tally: Tally::default(),
            witness,
        };
        let first = Walker { board: Board::EMPTY, queue, weight: 1.0, trail: Default::default() };
        replica.refill(std::iter::once(&first));
        replica
    }

    /// Gives every board one move, and resamples.
    pub fn step(&mut self, agent: &dyn Agent) {
        let answers = Answers::of(agent, self.rules, self.env.positions(), self.sorting);
        self.play(&answers.decisions, &answers.scores);
    }

    /// [`Self::step`] for each of `replicas`, which sort alike, with all their boards in one batch.
    pub(super) fn step_together(replicas: Vec<&mut Self>, agent: &dyn Agent) {
        let positions: Vec<_> =
            replicas.iter().flat_map(|replica| replica.env.positions()).copied().collect();
        let answers = Answers::of(agent, replicas[0].rules, &positions, replicas[0].sorting);
        let (mut start, mut shares) = (0, Vec::new());
        for replica in replicas {
            let own = start..start + replica.env.positions().len();
            start = own.end;
            shares.push((replica, own));
        }
        shares.into_par_iter().for_each(|(replica, own)| {
            let scores = answers.scores.get(own.clone()).unwrap_or_default();
            replica.play(&answers.decisions[own], scores)
        });
    }

    fn play(&mut self, decisions: &[Decision], scores: &[f32]) {
        let Self { rules, env, tally, generator, sorting, burn_in, witness, .. } = self;
        let regrets = match sorting {
            Sorting::Rarest => rarity::regrets(*rules, env.positions(), decisions),
            Sorting::By(_) => Vec::new(),
        };
        let bins = if let Sorting::By(bins) = *sorting { bins } else { Bins::Standard };
        let mut walkers = Vec::with_capacity(decisions.len());
        // Sort keys: the bin, the finer danger, then the index.
        let mut order = Vec::with_capacity(decisions.len());
        env.advance(
            #[inline(always)]
            |lane| decisions[lane].placement,
            #[inline(always)]
            |Turn { lane, position, landing }, &mut (weight, ref trail)| {
                let counted = if *burn_in > 0 { 0.0 } else { weight };
                tally.moves += 1;
                tally.candidates += u64::from(decisions[lane].candidates);
                let trail = witness.moved(trail, position, decisions[lane].placement);
                let (board, queue, trail) = if let Some(landing) = landing {
                    tally.lines += counted * f64::from(landing.lines);
                    (landing.board, position.queue, trail)
                } else {
                    tally.deaths += counted;
                    witness.died(trail, counted);
                    (Board::EMPTY, Queue::start(*rules, generator), Default::default())
                };
                let (bin, danger) = bins.place(&board);
                order.push(u64::from(bin) << 48 | u64::from(danger) << 32 | lane as u64);
                walkers.push(Walker { board, queue, weight, trail });
                // Resampling fills the lanes anew.
                None
            },
        );
        if self.sorting == Sorting::Rarest {
            let signs = walkers.iter().zip(&order).enumerate().map(|(lane, (walker, key))| {
                let (board, weight, place) = (&walker.board, walker.weight, key >> 32);
                let place = ((place >> 16) as u16, place as u16);
                rarity::Signs { board, weight, place, score: scores[lane], regret: regrets[lane] }
            });
            let bins = rarity::bins(&signs.collect::<Vec<_>>());
            (order.iter_mut().zip(bins))
                .for_each(|(key, bin)| *key = u64::from(bin) << 48 | *key << 16 >> 16);
        }
        self.burn_in = self.burn_in.saturating_sub(1);
        order.sort_unstable();
        for bin in order.chunk_by(|a, b| a >> 48 == b >> 48) {
            self.refill(bin.iter().map(|&key| &walkers[key as u32 as usize]));
        }
    }

    /// Resamples one bin systematically, and deals its pieces.
    fn refill<'a>(&mut self, mut bin: impl Iterator<Item = &'a Walker<W::Trail>> + Clone)
    where
        W::Trail: 'a,
    {
        let count = if self.burn_in > FULL_BURN_IN {
            thinned(self.boards_per_bin)
        } else {
            self.boards_per_bin
        };
        let share = bin.clone().map(|walker| walker.weight).sum::<f64>() / count as f64;
        // Each board's piece is uniform, but copies of a board get different ones, which cuts noise.
        let mut pieces = Piece::ALL;
        pieces.shuffle(&mut self.generator);
        let offset: f64 = self.generator.random();
        let Some(mut walker) = bin.next() else { return };
        let mut passed = walker.weight;
        for (copy, &piece) in (0..count).zip(pieces.iter().cycle()) {
            while passed < (copy as f64 + offset) * share
                && let Some(next) = bin.next()
            {
                (walker, passed) = (next, passed + next.weight);
            }
            let mut position = Position::new(walker.board, piece);
            position.luck = self.generator.random();
            let position = walker.queue.serve(self.rules, position, &mut self.generator);
            self.env.push(position, (share, walker.trail.clone()));
        }
    }
}

fn thinned(boards: usize) -> usize {
    boards.div_ceil(THINNING).max(2)
}

/// The moves that one bin of `boards` makes in the first `steps`.
pub(super) fn moves_of_bin(boards: usize, steps: u64, burn_in: u64) -> f64 {
    let early = steps.min(burn_in.saturating_sub(FULL_BURN_IN));
    early as f64 * thinned(boards) as f64 + (steps - early) as f64 * boards as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Purpose;

    #[test]
    fn resampling_keeps_the_total_weight() {
        let agent = crate::heuristic::published("bcts").unwrap();
        for sorting in [Sorting::By(Bins::Standard), Sorting::Rarest] {
            let generator = Purpose::Probe.stream(0, 0);
            let mut replica = Replica::watched_by((), Rules::default(), generator, sorting, 5, 0);
            (0..100).for_each(|_| replica.step(&agent));
            let total: f64 = replica.env.games().iter().map(|(weight, ())| weight).sum();
            assert!((total - 1.0).abs() < 1e-9);
            assert!(replica.env.positions().iter().any(|position| position.board.height() > 15));
        }
    }
}
