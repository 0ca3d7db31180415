//! Replacing a bin's boards by a given number of copies, with the same total weight.

use rand::{RngExt, seq::SliceRandom};

use crate::game::{Board, Generator, Piece, Position, Queue, Rules};

/// A board that awaits its piece.
pub(super) struct Walker<T> {
    pub board: Board,
    pub queue: Queue,
    pub weight: f64,
    /// What its copies inherit.
    pub past: T,
}

/// Sorts a walker by its bin, and then by its danger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey(u64);

impl SortKey {
    #[inline(always)]
    pub fn new((bin, danger): (u16, u16), index: usize) -> Self {
        Self(u64::from(bin) << 48 | u64::from(danger) << 32 | index as u64)
    }

    pub fn bin(self) -> u16 {
        (self.0 >> 48) as u16
    }

    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Draws `count` copies from `bin` by systematic resampling, and deals each a piece. `keep` is given
/// each copy's position, weight and past.
pub(super) fn resample<'a, T: 'a>(
    rules: Rules,
    generator: &mut Generator,
    mut bin: impl Iterator<Item = &'a Walker<T>> + Clone,
    count: usize,
    mut keep: impl FnMut(Position, f64, &T),
) {
    let share = bin.clone().map(|walker| walker.weight).sum::<f64>() / count as f64;
    // Each board's piece is uniform, but copies of a board get different ones, which cuts noise.
    let mut pieces = Piece::ALL;
    pieces.shuffle(generator);
    let offset: f64 = generator.random();
    let Some(mut walker) = bin.next() else { return };
    let mut passed = walker.weight;
    for (copy, &piece) in (0..count).zip(pieces.iter().cycle()) {
        while passed < (copy as f64 + offset) * share
            && let Some(next) = bin.next()
        {
            (walker, passed) = (next, passed + next.weight);
        }
        let mut position = Position::new(walker.board, piece);
        position.luck = generator.random();
        keep(walker.queue.serve(rules, position, generator), share, &walker.past);
    }
}
