//! The inputs that `patterns-rows` adds to `patterns`, on the device.

use super::{
    bits::turn_on,
    game::{holes, step_after, top},
    *,
};
use crate::{
    game::WIDTH,
    network::encoding::layout::rows::{
        COLUMN_COVERS, COSTS, COVERS, ROW_COVERS, RUN_KINDS, RUNS, SURFACES, THREE_ROWS,
    },
};

/// The cells of `row` that are above their column's top, a bit for each column.
#[cube]
fn open_cells(board: &Array<u32>, row: u32) -> u32 {
    let mut open = 0u32;
    for c in 0..WIDTH {
        open |= select(board[c] >> row == 0, 1u32, 0u32) << c as u32;
    }
    open
}

/// From 0, with no open cell, to 5, with five or more and no hole. `holed` has a bit for each row.
#[cube]
pub fn kind(board: &Array<u32>, holed: u32, row: u32) -> u32 {
    let count = open_cells(board, row).count_ones();
    let unholed = select(count > 4, 5u32, 1 + min(count, 3u32));
    min(count, 1u32) * select((holed >> row) & 1 == 0, unholed, 1u32)
}

/// One of 24 values: whether any of `rows` has a hole, and how many empty cells they have.
#[cube]
fn cost_to_clear(board: &Array<u32>, holed: u32, rows: u32) -> u32 {
    let mut empty = 0u32;
    for c in 0..WIDTH {
        empty += (rows ^ (rows & board[c])).count_ones();
    }
    select(rows & holed == 0, 0u32, 12u32) + clamp(empty, 1u32, 12u32) - 1
}

/// Turns on the inputs, numbered from `first` as in docs/formats.md.
#[cube]
pub fn row_inputs(board: &Array<u32>, bits: &mut Array<u32>, #[comptime] first: u32) {
    let mut filled = 0u32;
    let mut holed = 0u32;
    for c in 0..WIDTH {
        filled |= board[c];
        holed |= holes(board[c]);
    }
    // Walls stand above any stack.
    let mut left = 64i32;
    for c in 0..WIDTH {
        let column = c as u32;
        let mut right = 64i32;
        if c < comptime![WIDTH - 1] {
            right = step_after(board, c);
        }
        let sides = (4 * clamp(left, -1i32, 2i32) + clamp(right, -1i32, 2i32) + 5) as u32;
        let surface = kind(board, holed, top(board[c])) - 1;
        turn_on(bits, first + SURFACES * column + 5 * sides + surface);
        left = -right;
        let lowest = top(holes(board[c]));
        if lowest != 0 {
            let cost = cost_to_clear(board, holed, (board[c] >> lowest) << lowest);
            turn_on(bits, comptime![first + COLUMN_COVERS] + COSTS * column + cost);
        }
    }

    let mut kinds = 6 * kind(board, holed, 0u32) + kind(board, holed, 1u32);
    for row in 0..top(filled) {
        kinds = 6 * (kinds % 36) + kind(board, holed, row + 2);
        turn_on(bits, comptime![first + THREE_ROWS] + kinds);
        let open = open_cells(board, row);
        let next = open_cells(board, row + 1);
        let mut rest = open;
        while rest != 0 {
            let from = rest.trailing_zeros();
            // Adding the lowest bit carries through the lowest run.
            let run = rest ^ (rest & (rest + (1u32 << from)));
            let place = from * (21 - from) / 2 + run.count_ones() - 1;
            let others = (1 - ((holed >> row) & 1)) * (1 + min((open ^ run).count_ones(), 2u32));
            let walled = select(next & (run | (run << 1) | (run >> 1)) == run, 1u32, 0u32);
            turn_on(bits, comptime![first + RUNS] + RUN_KINDS * place + 2 * others + walled);
            rest ^= run;
        }
    }

    let mut lower = holed;
    for rank in 0..min(holed.count_ones(), 2u32) {
        let row = top(lower) - 1;
        let mut cover = 0u32;
        for c in 0..WIDTH {
            cover |= ((board[c] >> row) << row) * ((holes(board[c]) >> row) & 1);
        }
        let thickness = min(cover.count_ones(), 4u32) - 1;
        let cost = cost_to_clear(board, holed, cover);
        turn_on(bits, comptime![first + ROW_COVERS] + COVERS * rank + COSTS * thickness + cost);
        lower ^= 1u32 << row;
    }
}
