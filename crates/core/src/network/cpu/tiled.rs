//! Linear layers and convolutions, forward and backward, as register-tiled products.

use std::array;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{
    kernels::{LANES, Line, floats_mut, lines, padded},
    layout::Layout,
};
use crate::network::{Layer, LayerKind};

/// Rows that share each load of a weight. Six leave AVX2 just enough registers.
const TILE: usize = 6;
/// Rows that go through all of a layer's weights together, while they are in the nearest cache.
const ROWS: usize = 16 * TILE;

/// Rows of a matrix: the floats that hold them, and where each starts.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T> {
    pub values: &'a [T],
    pub starts: &'a [usize],
}

/// Inputs that lie side by side.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Floats from the row's own start.
    pub offset: isize,
    pub length: usize,
}

/// Floats from a row's start to each cell that `layer` reads. A convolution has a row for each
/// cell, and a linear layer one for each board.
pub(super) fn taps(layer: &Layer, layout: &Layout) -> impl Iterator<Item = isize> {
    let (rows, columns) = (layer.reads.rows as isize, layer.reads.columns as isize);
    let centre =
        layout.offset(rows / 2, columns / 2) * isize::from(layer.kind == LayerKind::Convolution);
    (0..rows * columns).map(move |tap| layout.offset(tap / columns, tap % columns) - centre)
}

/// The channels of the cells of `layout` at `taps`, in order, as few runs.
fn runs(taps: impl Iterator<Item = isize>, layout: &Layout) -> Vec<Run> {
    let (mut runs, length) = (Vec::<Run>::new(), layout.shape.channels);
    for offset in taps {
        match runs.last_mut() {
            Some(last) if last.offset + last.length as isize == offset => last.length += length,
            _ => runs.push(Run { offset, length }),
        }
    }
    runs
}

/// The start of each row of `layer`, in the layout of its input or its output.
pub(super) fn row_starts<'a>(layer: &Layer, layout: &'a Layout, boards: usize) -> &'a [usize] {
    if layer.kind == LayerKind::Convolution { layout.cells(boards) } else { layout.boards(boards) }
}

/// Whether kernels take more lines of outputs at a time, as only AVX-512 has the registers for.
pub(super) fn has_room_for_more_lines() -> bool {
    #[cfg(test)]
    if let Some(has_room) = tests::HAS_ROOM.get() {
        return has_room;
    }
    crate::simd::has_wide_registers()
}

/// Calls `$kernel::<_, N>(.., line)` for each group of N lines that `$lines` are cut into.
macro_rules! for_line_groups {
    ($lines:expr, $own:ident.$kernel:ident($($argument:expr),*)) => {{
        let (mut line, most) = (0, if has_room_for_more_lines() { 3 } else { 1 });
        while line < $lines {
            let count = if $lines - line == 4 { 2 } else { $lines - line }.min(most);
            match count {
                1 => $own.$kernel::<_, 1>($($argument,)* line),
                2 => $own.$kernel::<_, 2>($($argument,)* line),
                _ => $own.$kernel::<_, 3>($($argument,)* line),
            }
            line += count;
        }
    }};
}

/// A product whose every row reads the same runs around its own start.
pub(super) struct Tiled {
    pub runs: Vec<Run>,
    /// For each line of outputs, a line for each input.
    pub weights: Vec<Line>,
    pub bias: Vec<Line>,
    /// For each line of outputs, its distance in lines from the row's start.
    pub places: Vec<usize>,
    /// Whether it adds to what the outputs hold.
    adds: bool,
    /// The least output: 0 for a ReLU.
    pub floor: f32,
}

impl Tiled {
    /// The forward pass of `layer`.
    pub fn new(layer: &Layer, parameters: &[f32], input: &Layout, adds: bool, floor: f32) -> Self {
        let bias = padded(&parameters[layer.bias.clone()], layer.outputs);
        let mut weights = lines(layer.inputs * bias.len());
        for (k, row) in parameters[layer.weights.clone()].chunks(layer.outputs).enumerate() {
            for (line, values) in row.chunks(LANES).enumerate() {
                weights[line * layer.inputs + k] = Line::of(values);
            }
        }
        let (runs, places) = (runs(taps(layer, input), input), (0..bias.len()).collect());
        Self { runs, weights, bias, places, adds, floor }
    }

    /// Adds the gradient of `layer`'s input, from that of its output.
    pub fn transposed(layer: &Layer, parameters: &[f32], input: &Layout, output: &Layout) -> Self {
        let (cells, depth) = (layer.reads.cells(), input.depth());
        // A convolution gathers from the outputs around a cell, by its window turned half a circle.
        // A linear layer scatters one row of outputs to every cell.
        let slides = layer.kind == LayerKind::Convolution;
        let (runs, places): (_, Vec<_>) = if slides {
            (runs(taps(layer, output), output), (0..depth).collect())
        } else {
            let lines = |tap| (0..depth).map(move |line| tap as usize / LANES + line);
            (runs([0].into_iter(), output), taps(layer, input).flat_map(lines).collect())
        };
        let mut weights = lines(cells * depth * layer.outputs);
        let matrix = parameters[layer.weights.clone()].chunks(layer.reads.channels * layer.outputs);
        for (tap, rows) in matrix.enumerate() {
            for (line, rows) in rows.chunks(LANES * layer.outputs).enumerate() {
                let first =
                    if slides { line * cells + cells - 1 - tap } else { tap * depth + line };
                let own = floats_mut(&mut weights[first * layer.outputs..][..layer.outputs]);
                for (lane, row) in rows.chunks(layer.outputs).enumerate() {
                    let column = own[lane..].iter_mut().step_by(LANES);
                    column.zip(row).for_each(|(to, from)| *to = *from);
                }
            }
        }
        let bias = lines(places.len());
        Self { runs, weights, bias, places, adds: true, floor: f32::NEG_INFINITY }
    }

    /// A bare product of rows of `inputs` each.
    pub fn of_rows(weights: Vec<Line>, inputs: usize) -> Self {
        let (runs, outputs) = (vec![Run { offset: 0, length: inputs }], weights.len() / inputs);
        let (bias, places) = (lines(outputs), (0..outputs).collect());
        Self { runs, weights, bias, places, adds: false, floor: f32::NEG_INFINITY }
    }

    /// Works out the rows of `out` that start at `starts`.
    pub fn apply(&self, input: Rows<f32>, out: &mut [Line], starts: &[usize]) {
        dispatch!(crate::simd::level(), simd => {
            for (from, to) in input.starts.chunks(ROWS).zip(starts.chunks(ROWS)) {
                let input = Rows { starts: from, ..input };
                for_line_groups!(self.places.len(), self.tiles(simd, input, out, to));
            }
        });
    }

    #[inline(always)]
    fn tiles<S: Simd, const N: usize>(
        &self,
        simd: S,
        input: Rows<f32>,
        out: &mut [Line],
        starts: &[usize],
        line: usize,
    ) {
        let depth = self.weights.len() / self.places.len();
        for (from, to) in input.starts.chunks(TILE).zip(starts.chunks(TILE)) {
            // A last, short tile repeats its last row.
            let from: [usize; TILE] = array::from_fn(|i| from[i.min(from.len() - 1)]);
            let mut sums = [[f32x16::splat(simd, 0.0); TILE]; N];
            for (sums, bias) in sums.iter_mut().zip(&self.bias[line..][..N]) {
                *sums = [bias.load(simd); TILE];
            }
            let mut first = line * depth;
            for &Run { offset, length } in &self.runs {
                let run = |i: usize| &input.values[from[i].wrapping_add_signed(offset)..][..length];
                let runs = [run(0), run(1), run(2), run(3), run(4), run(5)];
                let mut weights = [&self.weights[first..][..length]; N];
                for (n, weights) in weights.iter_mut().enumerate() {
                    *weights = &self.weights[first + n * depth..][..length];
                }
                for k in 0..length {
                    for (sums, weights) in sums.iter_mut().zip(weights) {
                        let weight = weights[k].load(simd);
                        for (sum, run) in sums.iter_mut().zip(runs) {
                            *sum = weight.mul_add(run[k], *sum);
                        }
                    }
                }
                first += length;
            }
            for (sums, place) in sums.into_iter().zip(&self.places[line..][..N]) {
                for (i, sum) in sums.into_iter().enumerate() {
                    if let Some(start) = to.get(i) {
                        let out = &mut out[start / LANES + place];
                        let sum = if self.adds { sum + out.load(simd) } else { sum };
                        out.store(sum.max(self.floor));
                    }
                }
            }
        }
    }
}

/// The gradient of a layer's weights.
pub(super) struct WeightGradient {
    runs: Vec<Run>,
    outputs: usize,
}

impl WeightGradient {
    pub fn new(layer: &Layer, input: &Layout) -> Self {
        Self { runs: runs(taps(layer, input), input), outputs: layer.outputs }
    }

    /// That of a bare product of rows.
    pub fn of_rows(inputs: usize, outputs: usize) -> Self {
        Self { runs: vec![Run { offset: 0, length: inputs }], outputs }
    }

    /// Adds it to `out`, from the rows of the input and of the output's gradient.
    pub fn add(&self, input: Rows<f32>, gradient: Rows<Line>, out: &mut [f32]) {
        dispatch!(crate::simd::level(), simd => {
            for (from, to) in input.starts.chunks(ROWS).zip(gradient.starts.chunks(ROWS)) {
                let (input, gradient) = (Rows { starts: from, ..input }, Rows { starts: to, ..gradient });
                for_line_groups!(self.outputs.div_ceil(LANES), self.tiles(simd, input, gradient, out));
            }
        });
    }

    #[inline(always)]
    fn tiles<S: Simd, const N: usize>(
        &self,
        simd: S,
        input: Rows<f32>,
        gradient: Rows<Line>,
        mut out: &mut [f32],
        line: usize,
    ) {
        // Each tile reads these again, so they are put side by side.
        let mut terms = [[Line::default(); N]; ROWS];
        for (terms, start) in terms.iter_mut().zip(gradient.starts) {
            terms.copy_from_slice(&gradient.values[start / LANES + line..][..N]);
        }
        for &Run { offset, length } in &self.runs {
            let own = out.split_off_mut(..length * self.outputs).expect("the runs are the inputs");
            for (tile, rows) in own.chunks_mut(TILE * self.outputs).enumerate() {
                let offset = offset + (tile * TILE) as isize;
                let mut sums = [[f32x16::splat(simd, 0.0); TILE]; N];
                for (start, terms) in input.starts.iter().zip(&terms) {
                    // A last, short tile reads past its run, and drops those sums.
                    let values = &input.values[start.wrapping_add_signed(offset)..][..TILE];
                    for (sums, term) in sums.iter_mut().zip(terms) {
                        let term = term.load(simd);
                        for (sum, &value) in sums.iter_mut().zip(values) {
                            *sum = term.mul_add(value, *sum);
                        }
                    }
                }
                for (n, sums) in sums.into_iter().enumerate() {
                    for (i, sum) in sums.into_iter().enumerate() {
                        if let Some(row) = rows.get_mut(i * self.outputs..(i + 1) * self.outputs) {
                            super::kernels::add_line(sum, &mut row[(line + n) * LANES..]);
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use crate::{
        game::{Rules, samples},
        network::{Blueprint, Head, Model, arch::Architecture, cpu::Backprop},
    };

    thread_local!(pub static HAS_ROOM: Cell<Option<bool>> = const { Cell::new(None) });

    /// So AVX-512's tiles are tested on any processor.
    #[test]
    fn tiles_of_one_line_and_of_several_give_the_same_bits() {
        for arch in [17, 40, 64, 75].into_iter().flat_map(|w| Architecture::of_each_family(w, 2)) {
            let blueprint = Blueprint::new(arch, None, Head::Policy, Rules::default()).unwrap();
            let inputs = blueprint.encode_positions(&samples::seeded(blueprint.rules, 2, 0));
            let (backprop, model) = (Backprop::new(&blueprint, 2), Model::random(blueprint, 0));
            let [one, several] = [false, true].map(|has_room| {
                HAS_ROOM.set(Some(has_room));
                let mut gradient = vec![0.0; model.parameters.len()];
                backprop.at(&model.parameters).add_gradient(&inputs, |_| (), &mut gradient);
                gradient
            });
            assert!(one == several && one.iter().any(|&term| term != 0.0));
        }
    }
}
