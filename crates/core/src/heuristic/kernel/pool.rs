//! Dropping pieces and clearing rows, a vector of placements at a time.

use fearless_simd::{f32x8, prelude::*};

use super::{
    lanes::{Floats, Lanes},
    table::PADDED,
};
use crate::game::{Overflow, Position, Rules, WIDTH};

/// Lanes in a pool: few enough to stay in the first-level cache.
const CAPACITY: usize = 384;

/// A vector of finished moves.
pub(super) struct Moves<V> {
    /// The boards, after full rows are cleared.
    pub columns: [V; WIDTH],
    /// Twice the landing height.
    pub double_height: V,
    pub lines: V,
    pub eroded_cells: V,
    /// Nonzero where the move loses.
    pub loses: V,
}

/// Boards on which a piece has just landed, packed end to end.
pub(super) struct Pool<S: Simd, V: Lanes<S>> {
    simd: S,
    columns: [[V::Element; CAPACITY]; WIDTH],
    landing_rows: [V::Element; CAPACITY],
    piece_rows: [V::Element; CAPACITY],
    scores: [f32; CAPACITY],
    len: usize,
    /// Each position's index in the batch, and its number of placements.
    owners: [(usize, usize); CAPACITY / 9],
    owner_count: usize,
}

impl<S: Simd, V: Lanes<S>> Pool<S, V> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let blank = [V::Element::default(); CAPACITY];
        Self {
            simd,
            columns: [blank; WIDTH],
            landing_rows: blank,
            piece_rows: blank,
            scores: [0.0; CAPACITY],
            len: 0,
            owners: [(0, 0); _],
            owner_count: 0,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.len + PADDED <= CAPACITY
    }

    #[inline(always)]
    fn load(&self, values: &[V::Element], start: usize) -> V {
        V::from_slice(self.simd, &values[start..start + V::LEN])
    }

    /// Drops the piece in every way. Spare lanes of the last vector are overwritten by the next push.
    #[inline(always)]
    pub fn push(&mut self, index: usize, position: &Position) {
        let simd = self.simd;
        let table = V::table(position.piece);
        let heights = position.board.heights();
        for start in (0..table.count).step_by(V::LEN) {
            let mut row = V::of(simd, 0);
            for (&height, bottoms) in heights.iter().zip(&table.bottoms) {
                row = row.max(V::of(simd, height).saturating_sub(self.load(bottoms, start)));
            }
            let lift = row.exp2(simd);
            let lanes = self.len + start..self.len + start + V::LEN;
            for (c, &column) in position.board.columns().iter().enumerate() {
                let landed = V::of(simd, column) | (self.load(&table.cells[c], start) * lift);
                landed.store_slice(&mut self.columns[c][lanes.clone()]);
            }
            row.store_slice(&mut self.landing_rows[lanes.clone()]);
            self.load(&table.rows, start).store_slice(&mut self.piece_rows[lanes]);
        }
        self.owners[self.owner_count] = (index, table.count);
        self.owner_count += 1;
        self.len += table.count;
    }

    /// Clears the full rows of the vector of boards at `start`.
    #[inline(always)]
    pub fn settle(&self, start: usize, rules: Rules) -> Moves<V> {
        let simd = self.simd;
        let (zero, one) = (V::of(simd, 0), V::of(simd, 1));
        let mut columns = [zero; WIDTH];
        let mut full = !zero;
        for (column, stored) in columns.iter_mut().zip(&self.columns) {
            *column = self.load(stored, start);
            full &= *column;
        }
        let (row, piece_rows) =
            (self.load(&self.landing_rows, start), self.load(&self.piece_rows, start));
        let lines = full.count_ones();
        let lowest = row.exp2(simd);
        let mut cleared_cells = zero;
        for offset in 0..4 {
            let cells = (piece_rows >> (3 * offset)) & V::of(simd, 7);
            cleared_cells += (full & (lowest << offset)).simd_eq(zero).select(zero, cells);
        }
        // One round nearly always has work, so it runs without a test that would be mispredicted.
        loop {
            let below = (full - one) & !full;
            for column in &mut columns {
                *column = (*column & below) | ((*column >> 1) & !below);
            }
            full = (full >> 1) & !below;
            if !full.any(simd) {
                break;
            }
        }
        let top = row + (piece_rows >> 12);
        let relief = if rules.overflow() == Overflow::ClearFirst { lines } else { zero };
        Moves {
            columns,
            double_height: row + top - one,
            lines,
            eroded_cells: lines * cleared_cells,
            loses: top.saturating_sub(V::of(simd, rules.height()) + relief),
        }
    }

    #[inline(always)]
    pub fn record(&mut self, start: usize, score: Floats<S>, loses: V) {
        let loses = loses.floats();
        for half in 0..V::LEN / 8 {
            let lost = f32x8::splat(self.simd, f32::NEG_INFINITY);
            let score = loses.0[half].simd_eq(0.0).select(score.0[half], lost);
            score.store_slice(&mut self.scores[start + 8 * half..][..8]);
        }
    }

    /// Hands each position its scores and empties the pool.
    #[inline(always)]
    pub fn drain(&mut self, visit: &mut dyn FnMut(usize, &[f32])) {
        let mut start = 0;
        for &(index, count) in &self.owners[..self.owner_count] {
            visit(index, &self.scores[start..start + count]);
            start += count;
        }
        (self.len, self.owner_count) = (0, 0);
    }
}
