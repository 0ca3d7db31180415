//! Passes over a value's cells that have no weights: the planes, means, sums and flattening.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{
    kernels::{LANES, Line, add_line, floats_mut},
    layout::Layout,
};
use crate::network::{Plane, Program, encoding::Sparse};

/// [`Op::Planes`](crate::network::Op::Planes), turned round so that only the inputs that are on cost time.
pub(super) struct Planes {
    /// For each input, the floats of a board that show it.
    shown_at: Vec<Vec<u32>>,
    /// A board with no input on, from its first cell to its last.
    blank: Vec<f32>,
}

impl Planes {
    pub fn new(program: &Program, layout: &Layout) -> Self {
        let (cells, channels) = (layout.cells(1), layout.shape.channels);
        let mut shown_at = vec![Vec::new(); program.inputs];
        let mut blank = vec![0.0; cells[cells.len() - 1] + channels - cells[0]];
        for (start, planes) in cells.iter().zip(program.planes.chunks(channels)) {
            for (at, plane) in (start - cells[0]..).zip(planes) {
                match *plane {
                    Plane::Input(input) => shown_at[input].push(at as u32),
                    Plane::Constant(on) => blank[at] = on.into(),
                }
            }
        }
        Self { shown_at, blank }
    }

    pub fn draw(&self, layout: &Layout, inputs: &Sparse, rows: Range<usize>, out: &mut [Line]) {
        for (&start, row) in layout.boards(rows.len()).iter().zip(rows) {
            let board = &mut floats_mut(out)[start..][..self.blank.len()];
            board.copy_from_slice(&self.blank);
            for &input in inputs.row(row) {
                self.shown_at[usize::from(input)].iter().for_each(|&at| board[at as usize] = 1.0);
            }
        }
    }
}

/// A grid and a smaller value, each of whose cells stands for a whole column or a whole board.
#[derive(Clone, Copy)]
pub(super) struct Pooling<'a> {
    pub grid: &'a Layout,
    pub pooled: &'a Layout,
    pub boards: usize,
}

impl<'a> Pooling<'a> {
    /// The share that each cell of the grid has in a mean.
    pub fn share(self) -> f32 {
        self.pooled.shape.cells() as f32 / self.grid.shape.cells() as f32
    }

    /// Each pooled cell's start, with those of the grid's cells that it stands for.
    #[inline(always)]
    fn groups(self) -> impl Iterator<Item = (usize, impl Iterator<Item = &'a usize> + Clone)> {
        let count = self.pooled.shape.cells();
        let grids = self.grid.cells(self.boards).chunks(self.grid.shape.cells());
        grids.zip(self.pooled.cells(self.boards).chunks(count)).flat_map(move |(grid, pooled)| {
            (0..count).map(move |cell| (pooled[cell], grid[cell..].iter().step_by(count)))
        })
    }

    /// Adds `scale` times the sum of its cells of `grid` to each cell of `pooled`.
    pub fn gather(self, grid: &[Line], scale: f32, pooled: &mut [Line]) {
        dispatch!(crate::simd::level(), simd => {
            for (own, cells) in self.groups() {
                for (line, out) in self.pooled.cell_mut(pooled, own).iter_mut().enumerate() {
                    let mut sum = f32x16::splat(simd, 0.0);
                    for start in cells.clone() {
                        sum += grid[start / LANES + line].load(simd);
                    }
                    out.store(sum.mul_add(scale, out.load(simd)));
                }
            }
        });
    }

    /// Adds `scale` times each cell of `pooled` to its cells of `grid`.
    pub fn spread(self, pooled: &[Line], scale: f32, grid: &mut [Line]) {
        dispatch!(crate::simd::level(), simd => {
            for (own, cells) in self.groups() {
                for (line, term) in self.pooled.cell(pooled, own).iter().enumerate() {
                    let term = term.load(simd) * scale;
                    for start in cells.clone() {
                        let out = &mut grid[start / LANES + line];
                        out.store(out.load(simd) + term);
                    }
                }
            }
        });
    }
}

/// For [`Op::Flatten`](crate::network::Op::Flatten), calls `visit` with each float's place in the
/// grid and in the vector.
pub(super) fn flatten(
    grid: &Layout,
    flat: &Layout,
    boards: usize,
    mut visit: impl FnMut(usize, usize),
) {
    for (cells, row) in grid.cells(boards).chunks(grid.shape.cells()).zip(flat.boards(boards)) {
        for (cell, start) in cells.iter().enumerate() {
            for channel in 0..grid.shape.channels {
                visit(start + channel, row + channel * cells.len() + cell);
            }
        }
    }
}

/// Adds the sum over all cells of `values` to `out`, which has a float for each channel or is empty.
pub(super) fn add_channels(layout: &Layout, boards: usize, values: &[Line], out: &mut [f32]) {
    dispatch!(crate::simd::level(), simd => {
        for (line, out) in out.chunks_mut(LANES).enumerate() {
            let mut sum = f32x16::splat(simd, 0.0);
            for start in layout.cells(boards) {
                sum += values[start / LANES + line].load(simd);
            }
            add_line(sum, out);
        }
    });
}
