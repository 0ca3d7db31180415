//! What `patterns-rows` adds to `patterns`: how near each row is to being cleared, and what it
//! takes to uncover the holes. These relate all the columns, which a small network learns slowly.

use super::{
    Sparse,
    layout::{
        W,
        rows::{COLUMN_COVERS, COSTS, COVERS, ROW_COVERS, RUN_KINDS, RUNS, SURFACES, THREE_ROWS},
    },
    sparse::set_bits,
};
use crate::game::{Board, WIDTH};

/// A row for each bit of a column.
const ROWS: usize = u32::BITS as usize;
/// Room for a board's inputs: 2 for each column, 2 covers, and for each row 5 runs and 1 more.
const MOST_ON: usize = 2 * WIDTH + 2 + 6 * Board::MAX_HEIGHT as usize;

/// The inputs of one board, counted from the first of them.
pub(in crate::network) struct RowInputs {
    bits: [u32; 64],
    /// With a spare place, so that adding an input needs no branch.
    listed: [u16; MOST_ON + 1],
    count: usize,
    /// The kind of the row just above each column.
    pub(super) surface_kinds: [u32; WIDTH],
}

/// The board row by row, a bit for each column.
struct Rows {
    /// The cells above their column's top.
    open: [u32; ROWS],
    holes: [u32; ROWS],
    /// From 0, with no open cell, to 5, with five or more and no hole.
    kinds: [u32; ROWS],
    /// A bit for each row that has a hole.
    holed: u32,
}

impl Rows {
    #[inline(always)]
    fn of(tops: &[u32; WIDTH], column_holes: &[u32; WIDTH]) -> Self {
        let (mut open, mut holes, mut kinds) = ([0u32; ROWS], [0; ROWS], [0; ROWS]);
        for c in 0..WIDTH {
            for row in 0..ROWS {
                open[row] |= u32::from(row as u32 >= tops[c]) << c;
                holes[row] |= (column_holes[c] >> row & 1) << c;
            }
        }
        for row in 0..ROWS {
            let count = open[row].count_ones();
            let unholed = 1 + count.min(3) + u32::from(count > 4);
            kinds[row] = u32::from(count > 0) * if holes[row] == 0 { unholed } else { 1 };
        }
        Self { open, holes, kinds, holed: column_holes.iter().fold(0, |rows, own| rows | own) }
    }

    /// One of 24 values: whether any of `rows` has a hole, and how many empty cells they have.
    #[inline(always)]
    fn cost_to_clear(&self, rows: u32) -> u32 {
        let mut empty = 0;
        for row in set_bits(rows.into()) {
            empty += (self.open[row % ROWS] | self.holes[row % ROWS]).count_ones();
        }
        12 * u32::from(rows & self.holed != 0) + empty.clamp(1, 12) - 1
    }
}

impl RowInputs {
    pub const NONE: Self =
        Self { bits: [0; 64], listed: [0; MOST_ON + 1], count: 0, surface_kinds: [0; WIDTH] };

    #[inline(always)]
    pub fn of(board: &Board) -> Self {
        let (tops, holes, columns) = (board.heights(), board.holes(), board.columns());
        let (rows, mut on) = (Rows::of(&tops, &holes), Self::NONE);
        let kind = |row: usize| rows.kinds[row % ROWS];

        // Walls stand above any stack.
        let mut walled = [64; WIDTH + 2];
        walled[1..=WIDTH].copy_from_slice(&tops);
        for (c, &top) in tops.iter().enumerate() {
            let above = |neighbour: u32| (neighbour + 1).saturating_sub(top).min(3);
            let sides = 4 * above(walled[c]) + above(walled[c + 2]);
            on.surface_kinds[c] = kind(top as usize);
            on.add(SURFACES * c as u32 + 5 * sides + on.surface_kinds[c] - 1);
        }
        for row in 0..board.height() as usize {
            on.add(THREE_ROWS + 36 * kind(row) + 6 * kind(row + 1) + kind(row + 2));
            on.add_runs(&rows, row);
        }

        let holed_columns = (0..WIDTH).fold(0, |set, c| set | u64::from(holes[c] != 0) << c);
        for c in set_bits(holed_columns) {
            let cover = columns[c] & u32::MAX << holes[c].ilog2();
            on.add(COLUMN_COVERS + COSTS * c as u32 + rows.cost_to_clear(cover));
        }
        let mut holed = rows.holed;
        for rank in 0..holed.count_ones().min(2) {
            let row = holed.ilog2();
            let with_hole = |c: usize| columns[c] * (holes[c] >> row & 1);
            let cover = (0..WIDTH).fold(0, |rows, c| rows | with_hole(c)) & u32::MAX << row;
            let thickness = cover.count_ones().min(4) - 1;
            on.add(ROW_COVERS + COVERS * rank + COSTS * thickness + rows.cost_to_clear(cover));
            holed ^= 1 << row;
        }
        on
    }

    /// Adds an input for each run of open cells in `row`, which is below the board's top.
    #[inline(always)]
    fn add_runs(&mut self, rows: &Rows, row: usize) {
        let (open, next) = (rows.open[row % ROWS], rows.open[(row + 1) % ROWS]);
        let mut rest = open;
        while rest != 0 {
            // Adding the lowest bit carries through the lowest run.
            let run = rest & !(rest + (rest & rest.wrapping_neg()));
            let (start, length) = (run.trailing_zeros(), run.count_ones());
            let place = start * (2 * W + 1 - start) / 2 + length - 1;
            let others =
                u32::from(rows.holes[row % ROWS] == 0) * (1 + (open ^ run).count_ones().min(2));
            let walled = next & (run << 1 | run >> 1) & !run == 0;
            self.add(RUNS + RUN_KINDS * place + 2 * others + u32::from(walled));
            rest ^= run;
        }
    }

    #[inline(always)]
    fn has(&self, input: u32) -> bool {
        self.bits[input as usize / 32 % 64] >> (input % 32) & 1 == 1
    }

    #[inline(always)]
    fn add(&mut self, input: u32) {
        self.listed[self.count] = input as u16;
        self.count += usize::from(!self.has(input));
        self.bits[input as usize / 32 % 64] |= 1 << (input % 32);
    }

    /// Adds the inputs to the open row of `out`, numbered from `first`.
    #[inline(always)]
    pub fn list(&self, first: u16, out: &mut Sparse) {
        out.indices.extend(self.listed[..self.count].iter().map(|input| first + input));
    }

    /// Adds pairs to the open row of `out`, numbered from `first`: an input that only `self` has,
    /// then one that only `before` has. Either may be `none`.
    #[inline(always)]
    pub fn list_changes(&self, before: &Self, first: u16, none: u16, out: &mut Sparse) {
        let start = out.indices.len();
        out.indices.resize(start + 2 * self.count.max(before.count) + 2, none);
        let (pairs, mut most) = (out.indices[start..].as_chunks_mut::<2>().0, 0);
        for (side, (own, other)) in [(self, before), (before, self)].into_iter().enumerate() {
            let mut found = 0;
            for &input in &own.listed[..own.count] {
                pairs[found][side] = first + input;
                found += usize::from(!other.has(input.into()));
            }
            pairs[found][side] = none;
            most = found.max(most);
        }
        out.indices.truncate(start + 2 * most);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::{game::samples, network::encoding::layout::rows::INPUTS};

    /// The inputs, cell by cell as docs/formats.md words them.
    fn plain(board: &Board) -> BTreeSet<u16> {
        let filled = |c: i32, r: i32| board.columns()[c as usize] >> r & 1 == 1;
        let top =
            |c: i32| if (0..10).contains(&c) { board.heights()[c as usize] as i32 } else { 99 };
        let open = |c: i32, r: i32| r >= top(c);
        let hole = |c: i32, r: i32| !open(c, r) && !filled(c, r);
        let count = |test: &dyn Fn(i32) -> bool| (0..10).filter(|&c| test(c)).count() as i32;
        let holed = |r: i32| count(&|c| hole(c, r)) > 0;
        let kind = |r: i32| match count(&|c| open(c, r)) {
            0 => 0,
            _ if holed(r) => 1,
            1 => 2,
            2 => 3,
            3 | 4 => 4,
            _ => 5,
        };
        let cost = |rows: &[i32]| {
            let empty: i32 = rows.iter().map(|&r| count(&|c| !filled(c, r))).sum();
            12 * i32::from(rows.iter().any(|&r| holed(r))) + empty.clamp(1, 12) - 1
        };
        let (mut on, height) = (BTreeSet::new(), board.height() as i32);
        for c in 0..10 {
            let [left, right] = [c - 1, c + 1].map(|other| (top(other) - top(c)).clamp(-1, 2));
            on.insert(80 * c + 20 * (left + 1) + 5 * (right + 1) + kind(top(c)) - 1);
            if let Some(r) = (0..height).rfind(|&r| hole(c, r)) {
                on.insert(1456 + 24 * c + cost(&Vec::from_iter(r + 1..top(c))));
            }
        }
        for r in 0..height {
            on.insert(800 + 36 * kind(r) + 6 * kind(r + 1) + kind(r + 2));
            for c in (0..10).filter(|&c| open(c, r) && !open(c - 1, r)) {
                let n = (c..).take_while(|&c| open(c, r)).count() as i32;
                let others = if holed(r) { 0 } else { 1 + (count(&|c| open(c, r)) - n).min(2) };
                let walled = i32::from(!open(c - 1, r + 1) && !open(c + n, r + 1));
                on.insert(1016 + 8 * (c * (21 - c) / 2 + n - 1) + 2 * others + walled);
            }
        }
        for (rank, r) in (0..2).zip((0..height).rev().filter(|&r| holed(r))) {
            let covers = |&above: &i32| count(&|c| hole(c, r) && filled(c, above)) > 0;
            let cover = Vec::from_iter((r..height).filter(covers));
            on.insert(1696 + 96 * rank + 24 * (cover.len().min(4) as i32 - 1) + cost(&cover));
        }
        on.into_iter().map(|input| input as u16).collect()
    }

    fn listed(board: &Board) -> Vec<u16> {
        let mut out = Sparse::default();
        RowInputs::of(board).list(0, &mut out);
        out.indices.sort_unstable();
        out.indices
    }

    #[test]
    fn a_small_board_has_the_inputs_worked_out_by_hand() {
        // Both rows have a run in the last column. The lower has a hole, under one cell.
        let board = Board::from_columns([2, 3, 3, 3, 3, 3, 3, 3, 3, 0]).unwrap();
        let surface = [69, 109, 189, 269, 349, 429, 509, 589, 664, 795];
        let others = [800 + 36 + 12 + 5, 800 + 72 + 30 + 5, 1016 + 433, 1016 + 434, 1456, 1696];
        assert_eq!(listed(&board), [&surface[..], &others].concat());
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn any_cells_give_the_plain_encoding(columns: [u32; WIDTH], cuts in prop::array::uniform10(8u32..32)) {
            let columns = std::array::from_fn(|c| columns[c] >> cuts[c]);
            if let Ok(board) = Board::from_columns(columns) {
                prop_assert_eq!(listed(&board), Vec::from_iter(plain(&board)));
            }
        }

        #[test]
        fn changes_lead_from_one_plain_encoding_to_the_next((_, positions) in samples::positions(2)) {
            let (first, last) = (positions[0].board, positions[positions.len() - 1].board);
            let (mut on, mut out) = (plain(&first), Sparse::default());
            RowInputs::of(&last).list_changes(&RowInputs::of(&first), 0, INPUTS as u16, &mut out);
            for &[gained, lost] in out.indices.as_chunks().0 {
                prop_assert!(gained == INPUTS as u16 || on.insert(gained));
                prop_assert!(lost == INPUTS as u16 || on.remove(&lost));
            }
            prop_assert_eq!(on, plain(&last));
        }
    }
}
