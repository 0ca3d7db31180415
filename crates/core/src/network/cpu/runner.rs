//! The forward pass of any program, a block of boards at a time.

use std::ops::Range;

use super::{
    cells::{Planes, Pooling, flatten},
    dense::{Dense, Dot},
    embedding::Embedding,
    kernels::{BLOCK, LANES, Line, floats, floats_mut, sum_rows},
    layout::Layout,
    norm::{Moments, Norm},
    product::Product,
    spare::Spare,
    tiled::{Rows, Tiled, row_starts},
};
use crate::network::{Evaluator, Layer, Program, Stage, Value, Work, encoding::Sparse};

/// Boards in a block, for a program with grids.
const GRID_BLOCK: usize = 12;

pub(super) enum Kernel<'a> {
    Planes(Planes),
    /// A sum of rows, straight from weights that change at every step, and their bias.
    SumRows(&'a [f32], Vec<f32>),
    Embedding(Embedding),
    /// A sum of rows with one output, and its bias.
    LoneSum(Vec<f32>, f32),
    Dense(Value, Dense),
    Dot(Value, Dot),
    Tiled(Value, Layer, Tiled),
    Product(Value, Product),
    Norm(Value, Norm),
    Mean(Value),
    Spread(Value, Value),
    Flatten(Value),
}

/// What a forward pass leaves of each stage.
#[derive(Clone, Default)]
pub(super) struct Buffer {
    pub lines: Vec<Line>,
    /// For a norm.
    pub moments: Vec<Moments>,
}

fn floor(stage: Stage) -> f32 {
    if stage.relu { 0.0 } else { f32::NEG_INFINITY }
}

fn tiled(stage: Stage, layer: &Layer, input: &Layout, parameters: &[f32]) -> Tiled {
    Tiled::new(layer, parameters, input, stage.plus.is_some(), floor(stage))
}

impl<'a> Kernel<'a> {
    /// The kernel for `stage` in training, whose weights change at every step.
    pub fn new(program: &Program, layouts: &[Layout], stage: Stage, parameters: &'a [f32]) -> Self {
        match stage.work {
            Work::Sparse { layer } => {
                let layer = &program.layers[layer];
                let mut bias = parameters[layer.bias.clone()].to_vec();
                bias.resize(layer.outputs, 0.0);
                Self::SumRows(&parameters[layer.weights.clone()], bias)
            }
            Work::Product { from, layer } => {
                let (layer, input) = (&program.layers[layer], &layouts[from]);
                let tiled = tiled(stage, layer, input, parameters);
                let ends = (input, &layouts[stage.value]);
                Self::Product(from, Product::forward(tiled, layer, program.ops[from], ends))
            }
            _ => Self::for_play(program, layouts, stage, parameters),
        }
    }

    /// The kernel for `stage` that is quickest to run.
    fn for_play(program: &Program, layouts: &[Layout], stage: Stage, parameters: &[f32]) -> Self {
        match stage.work {
            Work::Planes => Self::Planes(Planes::new(program, &layouts[stage.value])),
            Work::Sparse { layer } => match &program.layers[layer] {
                layer if layer.outputs == 1 && !stage.relu => Self::LoneSum(
                    parameters[layer.weights.clone()].to_vec(),
                    parameters[layer.bias.clone()].iter().sum(),
                ),
                layer => Self::Embedding(Embedding::new(layer, parameters, floor(stage))),
            },
            Work::Product { from, layer } => {
                let (layer, flat) = (&program.layers[layer], program.shapes[from].cells() == 1);
                if flat && layer.outputs == 1 && !stage.relu {
                    Self::Dot(from, Dot::new(layer, parameters))
                } else if flat && program.is_relu(from) && stage.plus.is_none() {
                    Self::Dense(from, Dense::new(layer, parameters, floor(stage)))
                } else {
                    Self::Tiled(
                        from,
                        layer.clone(),
                        tiled(stage, layer, &layouts[from], parameters),
                    )
                }
            }
            Work::Norm { from, layer } => {
                Self::Norm(from, Norm::new(&program.layers[layer], parameters, floor(stage)))
            }
            Work::Mean { from } => Self::Mean(from),
            Work::Spread { grid, pooled } => Self::Spread(grid, pooled),
            Work::Flatten { from } => Self::Flatten(from),
        }
    }

    /// Fills the buffer of `stage` for `rows` of `inputs`.
    pub fn run(
        &self,
        (stage, layouts): (Stage, &[Layout]),
        (inputs, rows): (&Sparse, Range<usize>),
        buffers: &mut [Buffer],
    ) {
        let (earlier, own) = buffers.split_at_mut(stage.value);
        let (Buffer { lines: out, moments }, layout) = (&mut own[0], &layouts[stage.value]);
        let (value, boards) = (|value: Value| &earlier[value].lines[..], rows.len());
        let vectors = |from: Value| &value(from)[..boards * layouts[from].depth()];
        match *self {
            Self::Planes(ref planes) => planes.draw(layout, inputs, rows, out),
            Self::SumRows(weights, ref bias) => {
                let out = floats_mut(out).chunks_mut(layout.pitch);
                sum_rows(weights, bias, rows.map(|row| inputs.row(row)).zip(out), floor(stage));
            }
            Self::Embedding(ref embedding) => embedding.apply(inputs, rows, out),
            Self::LoneSum(ref weights, bias) => {
                for (row, out) in rows.zip(floats_mut(out).iter_mut().step_by(LANES)) {
                    let terms = inputs.row(row).iter().map(|&input| weights[usize::from(input)]);
                    *out = terms.sum::<f32>() + bias;
                }
            }
            Self::Dense(from, ref dense) => dense.apply(vectors(from), layouts[from].depth(), out),
            Self::Dot(from, ref dot) => {
                let (out, plus) = (floats_mut(out), stage.plus.map(|plus| floats(value(plus))));
                dot.apply(vectors(from), layouts[from].depth(), |row, sum| {
                    out[row * LANES] = plus.map_or(sum, |plus| sum + plus[row * LANES]);
                });
            }
            Self::Tiled(from, ref layer, ref tiled) => {
                stage.plus.into_iter().for_each(|plus| out.copy_from_slice(value(plus)));
                let starts = row_starts(layer, &layouts[from], boards);
                let input = Rows { values: floats(value(from)), starts };
                tiled.apply(input, out, layout.cells(boards));
            }
            Self::Product(from, ref product) => {
                let input = (&layouts[from], value(from));
                product.apply(input, stage.plus.map(value), (layout, out), boards);
            }
            Self::Norm(from, ref norm) => norm.apply((layout, boards), value(from), out, moments),
            Self::Mean(from) => {
                let pooling = Pooling { grid: &layouts[from], pooled: layout, boards };
                out.fill(Line::default());
                pooling.gather(value(from), pooling.share(), out);
            }
            Self::Spread(grid, pooled) => {
                out.copy_from_slice(value(grid));
                let pooling = Pooling { grid: layout, pooled: &layouts[pooled], boards };
                pooling.spread(value(pooled), 1.0, out);
            }
            Self::Flatten(from) => {
                let (grid, out) = (floats(value(from)), floats_mut(out));
                flatten(&layouts[from], layout, boards, |from, to| out[to] = grid[from]);
            }
        }
    }
}

/// A buffer for each value that a stage gives.
pub(super) fn buffers(stages: &[Stage], layouts: &[Layout]) -> Vec<Buffer> {
    let mut buffers = vec![Buffer::default(); layouts.len()];
    stages.iter().for_each(|stage| buffers[stage.value].lines = layouts[stage.value].blank());
    buffers
}

/// The outputs that a forward pass has left, end to end.
pub(super) fn outputs<'a>(
    layouts: &'a [Layout],
    buffers: &'a [Buffer],
    boards: usize,
) -> impl Iterator<Item = &'a [f32]> {
    let (layout, values) = (&layouts[layouts.len() - 1], floats(&buffers[layouts.len() - 1].lines));
    layout.boards(boards).iter().map(move |&start| &values[start..][..layout.shape.channels])
}

pub(super) struct Runner {
    stages: Vec<Stage>,
    kernels: Vec<Kernel<'static>>,
    layouts: Vec<Layout>,
    block: usize,
    /// Buffers that earlier passes have done with.
    spare: Spare<Vec<Buffer>>,
}

impl Runner {
    pub fn new(program: &Program, parameters: &[f32]) -> Self {
        let block = if program.planes.is_empty() { BLOCK } else { GRID_BLOCK };
        let (stages, layouts) = (program.stages(), Layout::of_each_value(program, block, false));
        let kernel = |&stage: &Stage| Kernel::for_play(program, &layouts, stage, parameters);
        let kernels = stages.iter().map(kernel).collect();
        Self { stages, kernels, layouts, block, spare: Default::default() }
    }
}

impl Evaluator for Runner {
    fn forward(&self, inputs: &Sparse) -> crate::Result<Vec<f32>> {
        let Self { stages, kernels, layouts, block, spare } = self;
        let mut out = Vec::with_capacity(inputs.len() * layouts[layouts.len() - 1].shape.channels);
        let new = || buffers(stages, layouts);
        spare.lend(new, |buffers| {
            for start in (0..inputs.len()).step_by(*block) {
                let rows = start..inputs.len().min(start + block);
                for (&stage, kernel) in stages.iter().zip(kernels) {
                    kernel.run((stage, layouts), (inputs, rows.clone()), buffers);
                }
                outputs(layouts, buffers, rows.len()).for_each(|row| out.extend_from_slice(row));
            }
        });
        Ok(out)
    }
}
