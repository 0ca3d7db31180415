//! The `patterns` input. Besides listing a board's inputs, it can list how they differ from another
//! board's. A placement changes about a third of them, so that is the cheap way to score it.

use fearless_simd::{f32x16, i16x16, i32x16, prelude::*, u32x16};

use super::{
    Sparse,
    layout::{
        Layout, W,
        patterns::{DEPTHS, NEIGHBOURS, ROW_KINDS},
    },
    sparse::set_bits,
};
use crate::game::{Board, WIDTH};

/// The bits of the lanes that hold columns.
const COLUMNS: u64 = (1 << WIDTH) - 1;

/// The inputs of one board.
pub(in crate::network) struct Patterns {
    /// Groups of which at most one input is on: each column's neighbours, height and well, and
    /// then each row. A lane holds that input, or [`Layout::none`].
    slots: [[i16; 16]; 5],
    /// For each column, a bit for each hole, and then a bit for each depth at which it has one.
    masks: [[u32; 16]; 2],
}

#[inline(always)]
fn narrowed<S: Simd>(simd: S, lanes: i32x16<S>) -> i16x16<S> {
    let (low, high) = simd.split_i32x16(lanes);
    low.narrow(high)
}

impl Layout {
    #[inline(always)]
    pub(super) fn read<S: Simd>(self, simd: S, board: &Board) -> Patterns {
        let mut columns = [0; 16];
        columns[..WIDTH].copy_from_slice(board.columns());
        let cells = u32x16::load_array(simd, columns);
        // A column has 24 bits, so a float holds it exactly, and its exponent gives the height.
        let floats: f32x16<S> = cells.bitcast::<i32x16<S>>().to_float();
        let tops = ((floats.bitcast::<i32x16<S>>() >> 23) - 126).max(0);
        let shifts: u32x16<S> = tops.bitcast();
        let holes = ((u32x16::splat(simd, 1) << shifts) - 1) ^ cells;
        let depths = (holes << (u32x16::splat(simd, 24) - shifts)).reverse_bits() >> 8;
        let depths = (depths & 0x7ff) | (depths >> 11).min(1) << 11;

        let lane = i16x16::from_fn(simd, |lane| lane as i16);
        let none = i16x16::splat(simd, self.none as i16);
        let real = lane.simd_lt(WIDTH as i16);
        // Walls stand above any stack.
        let heights = real.select(narrowed(simd, tops), i16x16::splat(simd, 64));
        let left = heights.shift_elements_right::<1>(64) - heights;
        let right = heights.shift_elements_left::<1>(64) - heights;
        let neighbours =
            lane * NEIGHBOURS as i16 + left.max(-4).min(4) * 9 + right.max(-4).min(4) + 40;
        let well = left.min(right);

        let holes = holes.to_array();
        let holed = holes[..WIDTH].iter().fold(0, |rows, column| rows | column);
        let top = board.height() as i16;
        let mut rows = [[self.none as i16; 16]; 2];
        for (half, slots) in rows.iter_mut().enumerate() {
            let first = 16 * half as i16;
            if half == 0 || top > first {
                let bit = i16x16::from_fn(simd, |lane| 1 << lane);
                let mut filled = i16x16::splat(simd, 0);
                for column in board.columns() {
                    filled -= (bit & (column >> first) as i16).simd_eq(bit).to_vector();
                }
                let holed = (bit & (holed >> first) as i16).simd_eq(bit).to_vector();
                let inputs =
                    (lane + first) * ROW_KINDS as i16 + filled + filled - holed + self.rows as i16;
                *slots = lane.simd_lt(top - first).select(inputs, none).to_array();
            }
        }
        let by_height = heights * W as i16 + lane + self.heights as i16;
        let by_well = well * W as i16 + lane + self.wells as i16;
        Patterns {
            slots: [
                real.select(neighbours, none).to_array(),
                real.select(by_height, none).to_array(),
                (real & well.simd_ge(3)).select(by_well, none).to_array(),
                rows[0],
                rows[1],
            ],
            masks: [holes, depths.to_array()],
        }
    }

    /// No input at all.
    #[inline(always)]
    pub(super) fn blank(self) -> Patterns {
        Patterns { slots: [[self.none as i16; 16]; 5], masks: [[0; 16]; 2] }
    }

    /// The input for `bit` of mask number `mask`.
    #[inline(always)]
    fn masked(self, mask: usize, bit: u32) -> u32 {
        let column = mask as u32 % 16;
        let cell = u32::from(self.hole_cells) + bit * W + column;
        if mask < 16 { cell } else { u32::from(self.hole_depths) + DEPTHS * column + bit }
    }

    /// Adds the inputs that are on to the open row of `out`.
    #[inline(always)]
    pub(super) fn list<S: Simd>(self, simd: S, board: &Patterns, out: &mut Sparse) {
        let (slots, masks) = board.differences(simd, &self.blank());
        for slot in set_bits(slots) {
            out.turn_on(board.slot(slot));
        }
        for mask in set_bits(masks) {
            for bit in set_bits(board.mask(mask)) {
                out.turn_on(self.masked(mask, bit as u32));
            }
        }
    }

    /// Adds pairs to the open row of `out`: an input that only `after` has, then one that only
    /// `before` has. Either may be one past the last input, which means none.
    #[inline(always)]
    pub(super) fn list_changes<S: Simd>(
        self,
        simd: S,
        before: &Patterns,
        after: &Patterns,
        out: &mut Sparse,
    ) {
        let (slots, masks) = after.differences(simd, before);
        for slot in set_bits(slots) {
            out.exchange(after.slot(slot), before.slot(slot));
        }
        for mask in set_bits(masks) {
            let bits = [before.mask(mask), after.mask(mask)];
            out.exchange_masks(bits, self.none, |bit| self.masked(mask, bit));
        }
    }
}

impl Patterns {
    /// A bit for each slot, and for each mask, that differs from `other`'s.
    #[inline(always)]
    fn differences<S: Simd>(&self, simd: S, other: &Self) -> (u64, u64) {
        let (mut slots, mut masks) = (0, 0);
        for (group, first) in GROUPS.into_iter().enumerate() {
            let own = i16x16::load_array_ref(simd, &self.slots[group]);
            slots |= own.simd_ne(i16x16::load_array_ref(simd, &other.slots[group])).to_bitmask()
                << first;
        }
        for group in 0..2 {
            let own = u32x16::load_array_ref(simd, &self.masks[group]);
            let unequal = own.simd_ne(u32x16::load_array_ref(simd, &other.masks[group]));
            masks |= (unequal.to_bitmask() & COLUMNS) << (16 * group);
        }
        (slots, masks)
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> u32 {
        self.slots.as_flattened()[usize::from(LANE_OF_SLOT[slot % 64])] as u32
    }

    #[inline(always)]
    fn mask(&self, mask: usize) -> u64 {
        self.masks.as_flattened()[mask % 32].into()
    }
}

/// The first slot of each group. Numbering only the lanes in use fits them all in one word.
const GROUPS: [usize; 5] = [0, 10, 20, 30, 46];

static LANE_OF_SLOT: [u8; 64] = {
    let (mut lanes, mut slot) = ([0; 64], 0);
    while slot < 62 {
        lanes[slot] = if slot < 30 { slot / 10 * 16 + slot % 10 } else { slot + 18 } as u8;
        slot += 1;
    }
    lanes
};

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fearless_simd::dispatch;
    use proptest::prelude::*;

    use super::*;
    use crate::{game::samples, network::encoding::layout::Layout};

    /// The inputs, cell by cell as docs/formats.md words them.
    fn plain(h: i32, board: &Board) -> BTreeSet<u16> {
        let filled = |c: i32, row: i32| board.columns()[c as usize] >> row & 1 == 1;
        let top =
            |c: i32| if (0..10).contains(&c) { board.heights()[c as usize] as i32 } else { 99 };
        let hole = |c: i32, row: i32| row < top(c) && !filled(c, row);
        let mut on = BTreeSet::new();
        for c in 0..10 {
            let (left, right) = (top(c - 1) - top(c), top(c + 1) - top(c));
            on.insert(81 * c + 9 * (left.clamp(-4, 4) + 4) + right.clamp(-4, 4) + 4);
            on.insert(930 + 10 * top(c) + c);
            for row in (0..h).filter(|&row| hole(c, row)) {
                on.extend([810 + 12 * c + (top(c) - 1 - row).min(11), 940 + 10 * h + 10 * row + c]);
            }
            if left.min(right) >= 3 {
                on.insert(940 + 40 * h + 10 * left.min(right) + c);
            }
        }
        for row in 0..board.height() as i32 {
            let cells = (0..10).filter(|&c| filled(c, row)).count() as i32;
            on.insert(
                940 + 20 * h + 20 * row + 2 * cells + i32::from((0..10).any(|c| hole(c, row))),
            );
        }
        on.into_iter().map(|index| index as u16).collect()
    }

    proptest! {
        #![proptest_config(samples::config(300))]
        #[test]
        fn lists_and_changes_equal_the_plain_encoding((rules, positions) in samples::positions(2)) {
            let (layout, mut out) = (Layout::new(rules.height()), Sparse::default());
            let (first, last) = (positions[0].board, positions[positions.len() - 1].board);
            dispatch!(crate::simd::level(), simd => {
                let (before, after) = (layout.read(simd, &first), layout.read(simd, &last));
                layout.list(simd, &before, &mut out);
                out.end_row();
                layout.list_changes(simd, &before, &after, &mut out);
                out.end_row();
            });
            let mut on: BTreeSet<_> = out.row(0).iter().copied().collect();
            prop_assert_eq!(&on, &plain(rules.height() as i32, &first));
            for &[gained, lost] in out.row(1).as_chunks().0 {
                prop_assert!(gained == layout.none || on.insert(gained));
                prop_assert!(lost == layout.none || on.remove(&lost));
            }
            prop_assert_eq!(on, plain(rules.height() as i32, &last));
        }
    }
}
