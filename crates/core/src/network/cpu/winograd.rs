//! Training's 3×3 convolutions by Winograd's minimal filtering, as Lavin and Gray describe it.
//!
//! A patch of 6×4 cells is changed to a basis in which the convolution is one product of channels at
//! each of its 24 points. Changing back gives 4×2 cells, for a third of the multiply-adds.

use std::{array, ops::Range};

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{
    kernels::{LANES, Line, add_line, floats, lines},
    layout::Layout,
    tiled::{Rows, Tiled, WeightGradient},
};
use crate::network::{Layer, LayerKind};

/// A change of basis along a grid's rows and along its columns, from `R`×`C` values to `NR`×`NC`.
struct Change<const R: usize, const C: usize, const NR: usize, const NC: usize>(
    [[f32; R]; NR],
    [[f32; C]; NC],
);

/// From a patch of cells to its points, which are 0, ±1, ±2 and ∞ up the rows, and 0, ±1 and ∞ across.
const OF_INPUTS: Change<6, 4, 6, 4> = Change(
    [
        [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
        [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
        [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
    ],
    [[1.0, 0.0, -1.0, 0.0], [0.0, 1.0, 1.0, 0.0], [0.0, -1.0, 1.0, 0.0], [0.0, 1.0, 0.0, -1.0]],
);
const OF_WEIGHTS: Change<3, 3, 6, 4> = Change(
    [
        [0.25, 0.0, 0.0],
        [-1.0 / 6.0; 3],
        [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
        [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
        [0.0, 0.0, 1.0],
    ],
    [[1.0, 0.0, 0.0], [0.5; 3], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]],
);
const TO_OUTPUTS: Change<6, 4, 4, 2> = Change(
    [
        [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
        [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
        [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
    ],
    [[1.0, 1.0, 1.0, 0.0], [0.0, 1.0, -1.0, -1.0]],
);
const POINTS: usize = 24;
/// Patches that go through the products together, while they are in cache.
const PATCHES: usize = 36;

type Grid<S, const R: usize, const C: usize> = [[f32x16<S>; C]; R];

const fn transpose<const R: usize, const C: usize>(matrix: [[f32; C]; R]) -> [[f32; R]; C] {
    let (mut out, mut at) = ([[0.0; R]; C], 0);
    while at < R * C {
        out[at % C][at / C] = matrix[at / C][at % C];
        at += 1;
    }
    out
}

/// Loops this short are unrolled, so that the tests of the constant `matrix` cost nothing.
#[inline(always)]
fn times<S: Simd, const N: usize, const M: usize>(
    matrix: &[[f32; N]; M],
    values: [f32x16<S>; N],
) -> [f32x16<S>; M] {
    let mut out = [values[0]; M];
    for row in 0..M {
        let mut is_first = true;
        for column in 0..N {
            let (factor, value) = (matrix[row][column], values[column]);
            if factor != 0.0 {
                out[row] = if is_first { value * factor } else { value.mul_add(factor, out[row]) };
                is_first = false;
            }
        }
    }
    out
}

impl<const R: usize, const C: usize, const NR: usize, const NC: usize> Change<R, C, NR, NC> {
    /// What it does to a gradient.
    const fn backward(self) -> Change<NR, NC, R, C> {
        Change(transpose(self.0), transpose(self.1))
    }

    /// Changes the values that `read` gives by row and column, and passes the results to `write`.
    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        read: impl Fn(usize, usize) -> f32x16<S>,
        mut write: impl FnMut(usize, usize, f32x16<S>),
    ) {
        let zero = f32x16::splat(simd, 0.0);
        let mut across: Grid<S, R, NC> = [[zero; NC]; R];
        for (row, across) in across.iter_mut().enumerate() {
            let mut values = [zero; C];
            for (column, value) in values.iter_mut().enumerate() {
                *value = read(row, column);
            }
            *across = times(&self.1, values);
        }
        for column in 0..NC {
            let mut values = [zero; R];
            for (value, across) in values.iter_mut().zip(&across) {
                *value = across[column];
            }
            let values = times(&self.0, values);
            for (row, &value) in values.iter().enumerate() {
                write(row, column, value);
            }
        }
    }
}

/// For each point, a row of lines for each of [`PATCHES`].
struct Points {
    lines: Vec<Line>,
    /// Lines from one point to the next. The spare one keeps points in different sets of the cache.
    pitch: usize,
    /// The first float of each patch.
    starts: [usize; PATCHES],
}

impl Points {
    fn new(layout: &Layout) -> Self {
        let (pitch, starts) =
            (PATCHES * layout.depth() + 1, array::from_fn(|patch| patch * layout.depth() * LANES));
        Self { lines: lines(POINTS * pitch), pitch, starts }
    }

    fn rows(&self, point: usize, patches: usize) -> Rows<'_, Line> {
        Rows { values: &self.lines[point * self.pitch..], starts: &self.starts[..patches] }
    }

    /// Fills it by `change` from the cells of `patches`, and from `border` cells on each side of them.
    #[inline(always)]
    fn fill<S: Simd, const R: usize, const C: usize>(
        &mut self,
        simd: S,
        (change, border): (&Change<R, C, 6, 4>, usize),
        (layout, values): (&Layout, &[Line]),
        patches: Range<usize>,
    ) {
        let (pitch, above) = (layout.pitch / LANES, layout.offset(1, 0) as usize / LANES);
        for (patch, start) in patches.zip(self.starts) {
            let (corner, rows) = locate(layout, patch);
            for line in 0..layout.depth() {
                let values = &values[corner - border * (above + pitch) + line..];
                let out = &mut self.lines[start / LANES + line..];
                change.apply(
                    simd,
                    #[inline(always)]
                    |row, column| match row < rows + border {
                        true => values[row * above + column * pitch].load(simd),
                        false => f32x16::splat(simd, 0.0),
                    },
                    #[inline(always)]
                    |row, column, value| out[(4 * row + column) * self.pitch].store(value),
                );
            }
        }
    }
}

/// The patches of `boards` boards, a few at a time.
fn patches(layout: &Layout, boards: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let count = boards * layout.shape.rows.div_ceil(4) * layout.shape.columns / 2;
    (0..count).step_by(PATCHES).map(move |first| first..count.min(first + PATCHES))
}

/// The first line of a patch's first output, and the rows of the grid from there up.
#[inline(always)]
fn locate(layout: &Layout, patch: usize) -> (usize, usize) {
    let (rows, across) = (layout.shape.rows, layout.shape.columns / 2);
    let (band, bands) = (patch / across, rows.div_ceil(4));
    let (row, column) = (band % bands * 4, patch % across * 2);
    let corner = layout.end(band / bands) + layout.offset(row as isize, column as isize) as usize;
    (corner / LANES, rows - row)
}

pub(super) struct Winograd {
    /// One for each point.
    products: Vec<Tiled>,
    bias: Vec<Line>,
    /// The least output: 0 for a ReLU.
    floor: f32,
}

impl Winograd {
    /// Whether it can take `layer` on a value with the layout `input`.
    pub fn takes(layer: &Layer, input: &Layout) -> bool {
        let window = (layer.reads.rows, layer.reads.columns);
        layer.kind == LayerKind::Convolution
            && window == (3, 3)
            && input.shape.columns.is_multiple_of(2)
    }

    /// From the `product` that takes such a layer directly, in either direction.
    pub fn new(product: Tiled) -> Self {
        let Tiled { weights, bias, floor, .. } = product;
        let inputs = weights.len() / bias.len() / 9;
        let mut points = vec![lines(bias.len() * inputs); POINTS];
        dispatch!(crate::simd::level(), simd => {
            for (line, weights) in weights.chunks(9 * inputs).enumerate() {
                for input in 0..inputs {
                    OF_WEIGHTS.apply(
                        simd,
                        #[inline(always)]
                        |row, column| weights[(3 * row + column) * inputs + input].load(simd),
                        #[inline(always)]
                        |row, column, value| points[4 * row + column][line * inputs + input].store(value),
                    );
                }
            }
        });
        let products = points.into_iter().map(|weights| Tiled::of_rows(weights, inputs)).collect();
        Self { products, bias, floor }
    }

    /// Fills `out`, or `adds` to it before any ReLU.
    pub fn apply(
        &self,
        source: (&Layout, &[Line]),
        (layout, out): (&Layout, &mut [Line]),
        (boards, adds): (usize, bool),
    ) {
        let (mut inputs, mut outputs) = (Points::new(source.0), Points::new(layout));
        let (pitch, above) = (layout.pitch / LANES, layout.offset(1, 0) as usize / LANES);
        for patches in patches(layout, boards) {
            dispatch!(crate::simd::level(), simd => inputs.fill(simd, (&OF_INPUTS, 1), source, patches.clone()));
            let points = self.products.iter().zip(outputs.lines.chunks_mut(outputs.pitch));
            for (point, (product, sums)) in points.enumerate() {
                let Rows { values, starts } = inputs.rows(point, patches.len());
                product.apply(
                    Rows { values: floats(values), starts },
                    sums,
                    &outputs.starts[..patches.len()],
                );
            }
            dispatch!(crate::simd::level(), simd => {
                for (patch, start) in patches.zip(outputs.starts) {
                    let (corner, rows) = locate(layout, patch);
                    for (line, bias) in self.bias.iter().enumerate() {
                        let (sums, out) = (&outputs.lines[start / LANES + line..], &mut out[corner + line..]);
                        TO_OUTPUTS.apply(
                            simd,
                            #[inline(always)]
                            |row, column| sums[(4 * row + column) * outputs.pitch].load(simd),
                            #[inline(always)]
                            |row, column, sum| if row < rows {
                                let (out, sum) = (&mut out[row * above + column * pitch], sum + bias.load(simd));
                                out.store(if adds { sum + out.load(simd) } else { sum }.max(self.floor));
                            },
                        );
                    }
                }
            });
        }
    }

    /// Adds the gradient of a forward pass's weights to `out`, from its input and its output's gradient.
    pub fn add_weight_gradient(
        source: (&Layout, &[Line]),
        gradient: (&Layout, &[Line]),
        boards: usize,
        out: &mut [f32],
    ) {
        let (mut inputs, mut terms) = (Points::new(source.0), Points::new(gradient.0));
        let (channels, depth) = (source.0.shape.channels, gradient.0.depth());
        let (product, pitch) =
            (WeightGradient::of_rows(channels, depth * LANES), channels * depth + 1);
        let mut sums = lines(POINTS * pitch);
        for patches in patches(source.0, boards) {
            dispatch!(crate::simd::level(), simd => {
                inputs.fill(simd, (&OF_INPUTS, 1), source, patches.clone());
                terms.fill(simd, (&const { TO_OUTPUTS.backward() }, 0), gradient, patches.clone());
            });
            for (point, sums) in sums.chunks_mut(pitch).enumerate() {
                let Rows { values, starts } = inputs.rows(point, patches.len());
                let input = Rows { values: floats(values), starts };
                product.add(
                    input,
                    terms.rows(point, patches.len()),
                    super::kernels::floats_mut(sums),
                );
            }
        }
        let outputs = gradient.0.shape.channels;
        dispatch!(crate::simd::level(), simd => {
            for (channel, line) in (0..channels * depth).map(|at| (at / depth, at % depth)) {
                const { OF_WEIGHTS.backward() }.apply(
                    simd,
                    #[inline(always)]
                    |row, column| sums[(4 * row + column) * pitch + channel * depth + line].load(simd),
                    #[inline(always)]
                    |row, column, sum| {
                        let own = &mut out[((3 * row + column) * channels + channel) * outputs..][..outputs];
                        add_line(sum, &mut own[line * LANES..]);
                    },
                );
            }
        });
    }
}
