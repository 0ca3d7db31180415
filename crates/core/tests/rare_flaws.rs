//! Agents with rare flaws that start from safe-looking boards. No bin of splitting follows these, and
//! the default estimate must allow for them all the same.

use minolab_core::{
    Silent,
    agent::{Agent, Player, Scores},
    evaluate::{EvalSettings, Measurement, Method, measure},
    game::{Board, Overflow, Piece, Position, Rules},
};

#[derive(Clone, Copy, Debug)]
enum Flaw {
    /// It gives up on certain low boards, picked by a hash.
    GivesUp,
    /// On certain smooth surfaces, it has no move for a T.
    BlindToT,
    /// Over certain buried rows it plays its worst move, and dies within a dozen.
    Panics,
    /// Over certain others it plays well but never clears a line, and dies some 40 moves later.
    NeverClears,
}

/// A number from 0 to 1 that `values` fix.
fn hash(salt: u64, values: impl IntoIterator<Item = u32>) -> f64 {
    let mix = |state: u64, value: u32| {
        let state = (state ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        state ^ state >> 29
    };
    values.into_iter().chain([0, 0]).fold(salt << 32, mix) as f64 / u64::MAX as f64
}

/// The four lowest rows, if no piece can change them without clearing a line.
fn buried_rows(board: &Board) -> Option<[u32; 10]> {
    let columns = board.columns();
    columns.iter().all(|&column| column >= 0b1000).then(|| columns.map(|column| column & 0b1111))
}

impl Flaw {
    /// It strikes where this is below the agent's `reach`.
    fn draw(self, &Position { board, piece, .. }: &Position) -> Option<f64> {
        let smooth = || board.heights().windows(2).all(|pair| pair[0].abs_diff(pair[1]) <= 2);
        match self {
            Self::GivesUp => (5..=7).contains(&board.height()).then(|| hash(1, *board.columns())),
            Self::BlindToT => (piece == Piece::T && board.height() >= 5 && smooth())
                .then(|| hash(2, board.heights())),
            Self::Panics => buried_rows(&board).map(|rows| hash(3, rows)),
            Self::NeverClears => buried_rows(&board).map(|rows| hash(4, rows)),
        }
    }

    fn spoil(self, rules: Rules, position: &Position, scores: Scores) -> Scores {
        let clears = |placement| {
            rules.land(&position.board, position.piece, placement).is_some_and(|at| at.lines > 0)
        };
        match self {
            Self::GivesUp | Self::BlindToT => Scores::NONE,
            Self::Panics => scores.iter().map(|(placement, score)| (placement, -score)).collect(),
            Self::NeverClears => {
                scores.iter().filter(|&(placement, _)| !clears(placement)).collect()
            }
        }
    }
}

/// `dt20`, but for one flaw.
struct Flawed {
    sound: Player,
    flaw: Flaw,
    reach: f64,
}

impl Flawed {
    fn new(flaw: Flaw, reach: f64) -> Self {
        Self { sound: Player::load("dt20").unwrap(), flaw, reach }
    }

    fn measure(&self, rules: Rules, method: Method, moves: u64, seed: u64) -> Measurement {
        let mut settings = EvalSettings::default();
        (settings.method, settings.moves) = (method, Some(moves));
        measure(self, "flawed", rules, &settings, seed, &Silent).unwrap()
    }

    /// Its played mean, how many of `seeds` estimates hold that, and their median upper end as a
    /// multiple of it.
    fn check(
        &self,
        rules: Rules,
        played: u64,
        (method, moves): (Method, u64),
        seeds: &[u64],
    ) -> (f64, usize, f64) {
        let truth = self.measure(rules, Method::Play, played, 1000);
        let mean = truth.mean_lines.unwrap();
        let (mut held, mut upper_ends) = (0, Vec::new());
        for &seed in seeds {
            let found = self.measure(rules, method, moves, seed);
            let (low, high) = (found.ci95.0, found.ci95.1.unwrap());
            assert!(found.at_least <= low);
            held += usize::from(low <= mean && mean <= high);
            upper_ends.push(high / mean);
        }
        upper_ends.sort_by(f64::total_cmp);
        let median = upper_ends[seeds.len() / 2];
        println!("{:?}: {truth}; {held} hold it; median upper end {median:.2} times", self.flaw);
        (mean, held, median)
    }
}

impl Agent for Flawed {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let mut scores = self.sound.score(rules, positions);
        for (scores, position) in scores.iter_mut().zip(positions) {
            if self.flaw.draw(position).is_some_and(|draw| draw < self.reach) {
                *scores = self.flaw.spoil(rules, position, *scores);
            }
        }
        scores
    }
}

#[test]
fn the_default_estimate_allows_for_a_flaw_on_ordinary_boards() {
    let rules = Rules::new(18, Overflow::FitFirst).unwrap();
    let flawed = Flawed::new(Flaw::GivesUp, 1.2e-5);
    let (mean, held, upper_end) =
        flawed.check(rules, 16_000_000, (Method::Splitting, 4_000_000), &[0, 1, 2, 3, 4]);
    // Without the flaw it clears about 1e7 lines.
    assert!(mean < 5e5 && held >= 4 && upper_end < 3.0);
}

/// Each takes about 5 minutes, and docs/evaluation.md gives what they print.
mod at_full_size {
    use super::*;

    /// `reach` is such that plain play meets the flaw about 10 times in 20M moves.
    fn check(flaw: Flaw, reach: f64) {
        let (seeds, budget) = (Vec::from_iter(7001..=7020), (Method::Auto, 20_000_000));
        let (_, held, upper_end) =
            Flawed::new(flaw, reach).check(Rules::default(), 400_000_000, budget, &seeds);
        assert!(held >= 18 && upper_end < 3.0);
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn gives_up() {
        check(Flaw::GivesUp, 2.14e-6);
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn blind_to_t() {
        check(Flaw::BlindToT, 2.84e-5);
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn panics() {
        check(Flaw::Panics, 1.13e-3);
    }

    #[test]
    #[ignore = "it takes minutes"]
    fn never_clears() {
        check(Flaw::NeverClears, 6.5e-4);
    }
}
