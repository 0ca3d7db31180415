//! Boards as network inputs on the device: a row of words for each board, with a bit for each input.

use super::{
    game::{holes, step_after, top},
    *,
};
use crate::{
    game::WIDTH,
    network::{Blueprint, Input},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub input: Input,
    pub height: u32,
    /// The board's own inputs. A policy's pieces follow them.
    pub width: u32,
    /// Words in a row.
    pub words: usize,
}

impl Encoding {
    pub fn of(blueprint: &Blueprint) -> Self {
        let (input, height) = (blueprint.input, blueprint.rules.height());
        let words = blueprint.inputs().div_ceil(32);
        Self { input, height, width: input.width(height) as u32, words }
    }
}

#[cube]
pub fn is_on(bits: &[u32], start: usize, input: usize) -> u32 {
    (bits[start + input / 32] >> (input % 32) as u32) & 1
}

#[cube]
pub fn turn_on(bits: &mut [u32], start: usize, input: u32) {
    bits[start + (input / 32) as usize] |= 1u32 << (input % 32);
}

#[cube]
pub fn clear(bits: &mut [u32], start: usize, #[comptime] encoding: Encoding) {
    for word in 0..encoding.words {
        bits[start + word] = 0u32;
    }
}

/// Turns on a board's inputs in the cleared row at `start`, at the indices of docs/formats.md.
#[cube]
pub fn encode(board: &Array<u32>, bits: &mut [u32], start: usize, #[comptime] encoding: Encoding) {
    match encoding.input {
        Input::Cells => {
            for c in 0..WIDTH {
                cells(board[c], c as u32, bits, start);
            }
        }
        Input::Steps => steps(board, bits, start, 3i32),
        Input::HeightsHoles => {
            steps(board, bits, start, 4i32);
            for c in 0..WIDTH {
                turn_on(bits, start, 81 + 4 * c as u32 + min(holes(board[c]).count_ones(), 3u32));
                turn_on(bits, start, 121 + 10 * top(board[c]) + c as u32);
            }
        }
        Input::Patterns => patterns(board, bits, start, encoding.height),
        _ => panic!("the input has no kernel"),
    }
}

/// Turns on input `first + 10 × row` for each row in `column`.
#[cube]
fn cells(column: u32, first: u32, bits: &mut [u32], start: usize) {
    let mut rest = column;
    while rest != 0 {
        turn_on(bits, start, first + 10 * rest.trailing_zeros());
        rest &= rest - 1;
    }
}

#[cube]
fn steps(board: &Array<u32>, bits: &mut [u32], start: usize, limit: i32) {
    for c in 0..comptime![WIDTH - 1] {
        let step = clamp(step_after(board, c), -limit, limit);
        turn_on(bits, start, (c as i32 * (2 * limit + 1) + step + limit) as u32);
    }
}

#[cube]
fn patterns(board: &Array<u32>, bits: &mut [u32], start: usize, #[comptime] height: u32) {
    let mut filled_rows = 0u32;
    let mut holed_rows = 0u32;
    // Walls stand above any stack.
    let mut left = 64i32;
    for c in 0..WIDTH {
        let column = c as u32;
        let own = top(board[c]);
        let mut right = 64i32;
        if c < comptime![WIDTH - 1] {
            right = step_after(board, c);
        }
        let neighbours = 9 * clamp(left, -4i32, 4i32) + clamp(right, -4i32, 4i32) + 40;
        turn_on(bits, start, 81 * column + neighbours as u32);
        turn_on(bits, start, 930 + 10 * own + column);
        let mut rest = holes(board[c]);
        cells(rest, comptime![940 + 10 * height] + column, bits, start);
        filled_rows |= board[c];
        holed_rows |= rest;
        while rest != 0 {
            turn_on(bits, start, 810 + 12 * column + min(own - 1 - rest.trailing_zeros(), 11u32));
            rest &= rest - 1;
        }
        let well = min(left, right);
        if well >= 3 {
            turn_on(bits, start, comptime![940 + 40 * height] + 10 * well as u32 + column);
        }
        left = -right;
    }
    for row in 0..top(filled_rows) {
        let mut filled = 0u32;
        for c in 0..WIDTH {
            filled += (board[c] >> row) & 1;
        }
        let kind = 2 * filled + ((holed_rows >> row) & 1);
        turn_on(bits, start, comptime![940 + 20 * height] + 20 * row + kind);
    }
}

/// [`Op::Planes`](crate::network::Op::Planes), with a thread for each quad of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Planes {
    pub words: usize,
    pub cells: usize,
    pub channels: usize,
}

impl Planes {
    fn group_size(self) -> usize {
        GROUP
    }
}

kernel!(Planes => planes(bits: u32; out: Quad; quads));

#[cube]
fn planes(bits: &[u32], out: &mut [Quad], quads: usize, #[comptime] spec: Planes) {
    let width = comptime![spec.channels.div_ceil(4)];
    let index = thread();
    if index < quads {
        let start = index / comptime![width * spec.cells] * spec.words;
        let mut quad = zeros();
        #[unroll]
        for lane in 0..4usize {
            let plane = index % width * 4 + lane;
            let mut on = 0u32;
            if plane == 0 {
                on = is_on(bits, start, index / width % spec.cells);
            } else if plane < spec.channels {
                if comptime![spec.channels == 2] {
                    on = 1u32;
                } else {
                    on = is_on(bits, start, plane - 1 + spec.cells);
                }
            }
            quad.insert(lane, on as f32);
        }
        out[index] = quad;
    }
}
