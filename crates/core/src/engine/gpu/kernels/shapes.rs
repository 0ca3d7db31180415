//! The inputs that `patterns-shapes` adds to `patterns-rows`, on the device.

use super::{
    bits::turn_on,
    game::{holes, top},
    row_inputs::kind,
    *,
};
use crate::{game::WIDTH, network::encoding::layout::shapes::WIDE};

/// The columns and the two walls.
const WALLED: usize = WIDTH + 2;

/// The step after column `c`, clamped to ±`limit`.
#[cube]
fn step(tops: &Array<i32>, c: usize, limit: i32) -> i32 {
    clamp(tops[c + 1] - tops[c], -limit, limit)
}

/// Numbers the unordered pairs of numbers.
#[cube]
fn pair(a: i32, b: i32) -> i32 {
    max(a, b) * (max(a, b) + 1) / 2 + min(a, b)
}

/// A middle step, seen from the side with the larger number.
#[cube]
fn facing(left: i32, middle: i32, right: i32) -> i32 {
    select(left == right, max(middle, -middle), select(left > right, middle, -middle))
}

/// Turns on the inputs, numbered from `first` as in docs/formats.md.
#[cube]
pub fn shapes(board: &Array<u32>, bits: &mut Array<u32>, #[comptime] first: u32) {
    let mut tops = Array::<i32>::new(WALLED);
    let mut holed = 0u32;
    // Walls stand above any stack.
    tops[0] = 64i32;
    tops[comptime![WALLED - 1]] = 64i32;
    for c in 0..WIDTH {
        tops[c + 1] = top(board[c]) as i32;
        holed |= holes(board[c]);
    }
    for c in 0..comptime![WALLED - 3] {
        let left = 3 + step(&tops, c, 3i32);
        let right = 3 - step(&tops, c + 2, 3i32);
        let shape = 7 * pair(left, right) + facing(left, step(&tops, c + 1, 3i32), right) + 3;
        let lowest = min(min(tops[c], tops[c + 1]), min(tops[c + 2], tops[c + 3]));
        turn_on(bits, first + 5 * shape as u32 + kind(board, holed, lowest as u32) - 1);
    }
    for c in 0..comptime![WALLED - 6] {
        let left =
            25 * step(&tops, c, 1i32) + 5 * step(&tops, c + 1, 2i32) + step(&tops, c + 2, 2i32);
        let right =
            25 * step(&tops, c + 5, 1i32) + 5 * step(&tops, c + 4, 2i32) + step(&tops, c + 3, 2i32);
        turn_on(bits, comptime![first + WIDE] + pair(37 + left, 37 - right) as u32);
    }
}
