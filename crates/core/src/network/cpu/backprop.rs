//! The gradient of any program. Burn's autodiff is its plain twin.

use rayon::prelude::*;

use super::{
    cells::{Pooling, add_channels, flatten},
    kernels::{Line, floats, floats_mut, spread_rows},
    layout::Layout,
    runner::{self, Buffer, Kernel},
    skipping::Skipping,
    spare::Spare,
    tiled::{Rows, Tiled, WeightGradient, row_starts},
};
use crate::{
    network::{Blueprint, Op, Program, Stage, Value, Work, encoding::Sparse},
    simd::natively,
};

/// What taking a network's gradients needs, whatever its parameters.
pub(crate) struct Backprop {
    program: Program,
    stages: Vec<Stage>,
    layouts: Vec<Layout>,
    spare: Spare<(Vec<Buffer>, Gradients)>,
}

/// A [`Backprop`] with the kernels for one step's parameters.
pub(crate) struct Step<'a> {
    network: &'a Backprop,
    /// For each stage, its kernel, and the one that gives a product's input its gradient.
    kernels: Vec<(Kernel<'a>, Option<Transposed>)>,
}

enum Transposed {
    Tiled(Tiled),
    Skipping(Skipping),
}

/// The gradients of the values. Few are needed at once, so their buffers are used again.
struct Gradients {
    of: Vec<Option<Vec<Line>>>,
    /// Each with a value that has its layout.
    free: Vec<(Value, Vec<Line>)>,
}

impl Gradients {
    /// The gradient of `value` so far.
    fn open(&mut self, value: Value, layouts: &[Layout]) -> &mut [Line] {
        let layout = &layouts[value];
        self.of[value].get_or_insert_with(|| {
            let free =
                self.free.iter().rposition(|&(other, _)| layouts[other].shape == layout.shape);
            let mut lines = free.map_or_else(|| layout.blank(), |at| self.free.remove(at).1);
            lines.fill(Line::default());
            lines
        })
    }

    /// Adds `gradient` to that of `value`.
    fn add(&mut self, value: Value, gradient: Vec<Line>) {
        let Some(sums) = &mut self.of[value] else { return self.of[value] = Some(gradient) };
        let pairs = floats_mut(sums).iter_mut().zip(floats(&gradient));
        natively(
            #[inline(always)]
            || pairs.for_each(|(sum, term)| *sum += term),
        );
        self.free.push((value, gradient));
    }
}

impl Backprop {
    /// For at most `boards` boards at a time.
    pub fn new(blueprint: &Blueprint, boards: usize) -> Self {
        let program = blueprint.program();
        let (stages, layouts) = (program.stages(), Layout::of_each_value(&program, boards, true));
        Self { program, stages, layouts, spare: Spare::default() }
    }

    pub fn at<'a>(&'a self, parameters: &'a [f32]) -> Step<'a> {
        let Self { program, stages, layouts, .. } = self;
        let kernels = |&stage: &Stage| {
            let transposed = match stage.work {
                Work::Product { from, layer } if program.ops[from] != Op::Planes => {
                    let (input, output) = (&layouts[from], &layouts[stage.value]);
                    let layer = &program.layers[layer];
                    let tiled = Tiled::transposed(layer, parameters, input, output);
                    let skipping = if stage.relu {
                        Skipping::new(tiled, layer, output, input)
                    } else {
                        Err(tiled)
                    };
                    Some(skipping.map_or_else(Transposed::Tiled, Transposed::Skipping))
                }
                _ => None,
            };
            (Kernel::new(program, layouts, stage, parameters), transposed)
        };
        Step { network: self, kernels: stages.par_iter().map(kernels).collect() }
    }
}

impl Step<'_> {
    /// Runs `inputs` forward, lets `loss` replace the outputs with their gradient, and adds that of
    /// the parameters to `out`.
    pub fn add_gradient<T>(
        &self,
        inputs: &Sparse,
        loss: impl FnOnce(&mut [f32]) -> T,
        out: &mut [f32],
    ) -> T {
        let Backprop { program, stages, layouts, spare } = self.network;
        let new = || {
            let gradients = Gradients { of: vec![None; layouts.len()], free: Vec::new() };
            (runner::buffers(stages, layouts), gradients)
        };
        spare.lend(new, |(buffers, gradients)| {
            for (&stage, (kernel, _)) in stages.iter().zip(&self.kernels) {
                kernel.run((stage, layouts), (inputs, 0..inputs.len()), buffers);
            }
            let mut outputs =
                runner::outputs(layouts, buffers, inputs.len()).collect::<Vec<_>>().concat();
            let (loss, last) = (loss(&mut outputs), &layouts[program.output()]);
            let rows = floats_mut(gradients.open(program.output(), layouts)).chunks_mut(last.pitch);
            for (row, outputs) in rows.zip(outputs.chunks(last.shape.channels)) {
                row[..outputs.len()].copy_from_slice(outputs);
            }
            for number in (0..stages.len()).rev() {
                self.backward(number, inputs, buffers, gradients, out);
            }
            loss
        })
    }

    /// Passes the gradient of a stage's value on to its parameters and to the values that it read.
    fn backward(
        &self,
        number: usize,
        inputs: &Sparse,
        buffers: &[Buffer],
        gradients: &mut Gradients,
        out: &mut [f32],
    ) {
        let Backprop { program, stages, layouts, .. } = self.network;
        let (stage, (kernel, transposed)) = (stages[number], &self.kernels[number]);
        let (layout, own, boards) = (&layouts[stage.value], &buffers[stage.value], inputs.len());
        // The planes have none.
        let Some(mut gradient) = gradients.of[stage.value].take() else { return };
        if stage.relu {
            let pairs = floats_mut(&mut gradient).iter_mut().zip(floats(&own.lines));
            natively(
                #[inline(always)]
                || pairs.for_each(|(term, &value)| *term = if value > 0.0 { *term } else { 0.0 }),
            );
        }
        if let Some(layer) = stage.work.layer() {
            add_channels(layout, boards, &gradient, &mut out[program.layers[layer].bias.clone()]);
        }
        let mut added_to = stage.plus;
        match (stage.work, kernel) {
            (Work::Sparse { layer }, _) => {
                let layer = &program.layers[layer];
                let rows = inputs.rows().zip(floats(&gradient).chunks(layout.pitch));
                spread_rows(rows, layer.outputs, &mut out[layer.weights.clone()]);
            }
            (Work::Product { from, layer }, _) => {
                let (layer, cells) = (&program.layers[layer], layout.cells(boards));
                let starts = row_starts(layer, &layouts[from], boards);
                let (input, weights) = (&buffers[from].lines[..], &mut out[layer.weights.clone()]);
                match kernel {
                    Kernel::Skipping(_, product) => product.add_weight_gradient(
                        (&layouts[from], input),
                        (layout, &gradient),
                        boards,
                        weights,
                    ),
                    _ => WeightGradient::new(layer, &layouts[from]).add(
                        Rows { values: floats(input), starts },
                        Rows { values: &gradient, starts: cells },
                        weights,
                    ),
                }
                match transposed {
                    Some(Transposed::Tiled(product)) => {
                        let rows = Rows { values: floats(&gradient), starts: cells };
                        product.apply(rows, gradients.open(from, layouts), starts);
                    }
                    Some(Transposed::Skipping(product)) => {
                        let sums = (&layouts[from], gradients.open(from, layouts));
                        product.add((layout, &gradient), sums, boards);
                    }
                    None => {}
                }
            }
            (Work::Norm { from, layer }, Kernel::Norm(_, norm)) => norm.backward(
                (layout, boards),
                (&buffers[from].lines, &own.moments),
                &gradient,
                gradients.open(from, layouts),
                &mut out[program.layers[layer].weights.clone()],
            ),
            (Work::Mean { from }, _) => {
                let pooling = Pooling { grid: &layouts[from], pooled: layout, boards };
                pooling.spread(&gradient, pooling.share(), gradients.open(from, layouts));
            }
            (Work::Spread { grid, pooled }, _) => {
                let pooling = Pooling { grid: layout, pooled: &layouts[pooled], boards };
                pooling.gather(&gradient, 1.0, gradients.open(pooled, layouts));
                added_to = Some(grid);
            }
            (Work::Flatten { from }, _) => {
                let (flat, grid) = (floats(&gradient), floats_mut(gradients.open(from, layouts)));
                flatten(&layouts[from], layout, boards, |to, from| grid[to] += flat[from]);
            }
            (Work::Planes | Work::Norm { .. }, _) => unreachable!("each stage has its own kernel"),
        }
        match added_to {
            Some(value) => gradients.add(value, gradient),
            None => gradients.free.push((stage.value, gradient)),
        }
    }
}
