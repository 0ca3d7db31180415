//! What `patterns-shapes` adds to `patterns-rows`: the shape of the surface over 4 and 7 columns.
//! A shape has one input wherever it lies and whichever way it faces, so rare ones are learnt too.

use fearless_simd::{i16x16, prelude::*};

use super::{
    Sparse,
    layout::shapes::{INPUTS, WIDE},
    rows::RowInputs,
    sparse::set_bits,
};
use crate::game::{Board, WIDTH};

/// Stands for no input at all.
const NONE: i16 = INPUTS as i16;

/// The inputs of one board, counted from the first of them. For each width, a lane holds the input
/// of one window, from the one that starts with the left wall, or [`NONE`].
pub(in crate::network) struct Shapes([[i16; 16]; 2]);

#[inline(always)]
fn within<S: Simd>(steps: i16x16<S>, most: i16) -> i16x16<S> {
    steps.max(-most).min(most)
}

/// Numbers the unordered pairs of numbers.
#[inline(always)]
fn pair<S: Simd>(a: i16x16<S>, b: i16x16<S>) -> i16x16<S> {
    let larger = a.max(b);
    ((larger * (larger + 1)) >> 1) + a.min(b)
}

/// A middle step, seen from the side with the larger number.
#[inline(always)]
fn facing<S: Simd>(left: i16x16<S>, step: i16x16<S>, right: i16x16<S>) -> i16x16<S> {
    let turned = step * -1;
    left.simd_eq(right).select(step.max(turned), left.simd_gt(right).select(step, turned))
}

/// The first `count` of `inputs`, without those that an earlier lane has.
#[inline(always)]
fn distinct<S: Simd>(inputs: i16x16<S>, count: i16) -> [i16; 16] {
    let simd = inputs.simd;
    let mut dropped = i16x16::from_fn(simd, |lane| lane as i16).simd_ge(count);
    let mut earlier = inputs;
    for _ in 1..count {
        earlier = earlier.shift_elements_right::<1>(NONE);
        dropped |= inputs.simd_eq(earlier);
    }
    dropped.select(i16x16::splat(simd, NONE), inputs).to_array()
}

impl Shapes {
    pub const NONE: Self = Self([[NONE; 16]; 2]);

    #[inline(always)]
    pub fn of<S: Simd>(simd: S, board: &Board, rows: &RowInputs) -> Self {
        // A column's height, above 3 bits for its row's kind. Walls stand above any stack.
        let mut columns = [64 << 3; 16];
        for (c, top) in board.heights().into_iter().enumerate() {
            columns[c + 1] = (top << 3 | rows.surface_kinds[c]) as i16;
        }
        let first = i16x16::load_array(simd, columns);
        let second = first.shift_elements_left::<1>(0);
        let lower = first.min(second);
        let kind = (lower.min(lower.shift_elements_left::<2>(0)) & 7) - 1;

        let s0 = (second >> 3) - (first >> 3);
        let (s1, s2) = (s0.shift_elements_left::<1>(0), s0.shift_elements_left::<2>(0));
        let (s3, s4) = (s0.shift_elements_left::<3>(0), s0.shift_elements_left::<4>(0));
        let s5 = s0.shift_elements_left::<5>(0);

        let (left, right) = (within(s0, 3) + 3, within(s2, 3) * -1 + 3);
        let narrow = (pair(left, right) * 7 + facing(left, within(s1, 3), right) + 3) * 5 + kind;
        let left = within(s0, 1) * 25 + within(s1, 2) * 5 + within(s2, 2) + 37;
        let right = within(s5, 1) * -25 - within(s4, 2) * 5 - within(s3, 2) + 37;

        // With its walls, the board has this many columns.
        let all = WIDTH as i16 + 2;
        Self([distinct(narrow, all - 3), distinct(pair(left, right) + WIDE as i16, all - 6)])
    }

    /// A bit for each window in which the two boards' inputs differ.
    #[inline(always)]
    fn differences<S: Simd>(&self, simd: S, other: &Self) -> u64 {
        let mut unequal = 0;
        for (width, (own, other)) in self.0.iter().zip(&other.0).enumerate() {
            let own = i16x16::load_array_ref(simd, own);
            unequal |=
                own.simd_ne(i16x16::load_array_ref(simd, other)).to_bitmask() << (16 * width);
        }
        unequal
    }

    /// Adds the inputs to the open row of `out`, numbered from `first`.
    #[inline(always)]
    pub fn list<S: Simd>(&self, simd: S, first: u32, out: &mut Sparse) {
        for window in set_bits(self.differences(simd, &Self::NONE)) {
            out.turn_on(first + self.0.as_flattened()[window] as u32);
        }
    }

    /// Adds pairs to the open row of `out`, numbered from `first`: an input to add to `before`'s,
    /// then one to take away. Either may be `none`.
    #[inline(always)]
    pub fn list_changes<S: Simd>(
        &self,
        simd: S,
        before: &Self,
        (first, none): (u32, u16),
        out: &mut Sparse,
    ) {
        let number = |input| if input == NONE { none.into() } else { first + input as u32 };
        let (own, earlier) = (self.0.as_flattened(), before.0.as_flattened());
        for window in set_bits(self.differences(simd, before)) {
            out.exchange(number(own[window]), number(earlier[window]));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fearless_simd::dispatch;
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    /// The inputs, window by window as docs/formats.md words them.
    fn plain(board: &Board) -> Vec<u16> {
        let tops = board.heights().map(|top| top as i32);
        let walled = [&[99], &tops[..], &[99]].concat();
        let kind = |row: i32| match tops.iter().filter(|&&top| top <= row).count() {
            _ if board.holes().iter().any(|holes| holes >> row & 1 == 1) => 1,
            1 => 2,
            2 => 3,
            3 | 4 => 4,
            _ => 5,
        };
        // A window's first steps from each end, raised to start at 0. The larger reading is first.
        let readings = |window: &[i32], limits: [i32; 3]| {
            let [left, right] =
                [window.to_vec(), window.iter().rev().copied().collect()].map(|tops| {
                    [0, 1, 2]
                        .map(|i| (tops[i + 1] - tops[i]).clamp(-limits[i], limits[i]) + limits[i])
                });
            [left.max(right), left.min(right)]
        };
        let mut on = BTreeSet::new();
        for window in walled.windows(4) {
            let [[a, middle, _], [b, ..]] = readings(window, [3; 3]);
            let kind = kind(*window.iter().min().unwrap());
            on.insert(35 * (a * (a + 1) / 2 + b) + 5 * middle + kind - 1);
        }
        for window in walled.windows(7) {
            let [a, b] = readings(window, [1, 2, 2]).map(|[x, y, z]| 25 * x + 5 * y + z);
            on.insert(980 + a * (a + 1) / 2 + b);
        }
        on.into_iter().map(|input| input as u16).collect()
    }

    fn listed(board: &Board) -> Vec<u16> {
        let mut out = Sparse::default();
        dispatch!(crate::simd::level(), simd => {
            Shapes::of(simd, board, &RowInputs::of(board)).list(simd, 0, &mut out)
        });
        out.indices.sort_unstable();
        out.indices
    }

    #[test]
    fn the_empty_board_has_the_inputs_worked_out_by_hand() {
        // Each width has one shape beside a wall, and one that is flat.
        assert_eq!(
            listed(&Board::EMPTY),
            [35 * 6 + 19, 35 * 9 + 19, 980 + 703 + 12, 980 + 703 + 37]
        );
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn a_board_and_its_mirror_image_give_the_plain_encoding((_, positions) in samples::positions(1)) {
            let board = positions[0].board;
            prop_assert_eq!(listed(&board), plain(&board));
            prop_assert_eq!(listed(&board.mirrored()), plain(&board));
        }

        #[test]
        fn changes_lead_from_one_plain_encoding_to_the_next((_, positions) in samples::positions(2)) {
            let (first, last) = (positions[0].board, positions[positions.len() - 1].board);
            let mut out = Sparse::default();
            dispatch!(crate::simd::level(), simd => {
                let [before, after] = [first, last].map(|board| Shapes::of(simd, &board, &RowInputs::of(&board)));
                after.list_changes(simd, &before, (0, NONE as u16), &mut out);
            });
            let (mut gained, mut lost) = (plain(&first), plain(&last));
            for &[on, off] in out.indices.as_chunks().0 {
                gained.push(on);
                lost.push(off);
            }
            for inputs in [&mut gained, &mut lost] {
                inputs.retain(|&input| input != NONE as u16);
                inputs.sort_unstable();
            }
            prop_assert_eq!(gained, lost);
        }
    }
}
