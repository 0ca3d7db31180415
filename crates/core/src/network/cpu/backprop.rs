//! The gradient of any program. Burn's autodiff is its plain twin.

use fearless_simd::{dispatch, f32x16, prelude::*};
use rayon::prelude::*;

use super::{
    cells::{Pooling, add_channels, flatten},
    kernels::{LANES, Line, floats, floats_mut},
    layout::Layout,
    product::Product,
    runner::{self, Buffer, Kernel},
    skipping::spread_rows,
    spare::Spare,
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
    kernels: Vec<(Kernel<'a>, Option<Product>)>,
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
            let transposed = || match stage.work {
                Work::Product { from, layer } if program.ops[from] != Op::Planes => {
                    let ends = (&layouts[from], &layouts[stage.value]);
                    Some(Product::backward(&program.layers[layer], parameters, ends, stage.relu))
                }
                _ => None,
            };
            rayon::join(|| Kernel::new(program, layouts, stage, parameters), transposed)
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
            dispatch!(crate::simd::level(), simd => {
                // Choosing between a term and 0 would compile to a masked store, which is slow on AMD's cores.
                let [zero, one] = [0.0, 1.0].map(|value| f32x16::splat(simd, value));
                for (term, value) in gradient.iter_mut().zip(&own.lines).take(layout.end(boards) / LANES) {
                    term.store(term.load(simd) * value.load(simd).simd_gt(zero).select(one, zero));
                }
            });
        }
        if let Some(layer) = stage.work.layer() {
            add_channels(layout, boards, &gradient, &mut out[program.layers[layer].bias.clone()]);
        }
        let mut added_to = stage.plus;
        match (stage.work, kernel) {
            (Work::Sparse { layer }, _) => {
                let weights = &mut out[program.layers[layer].weights.clone()];
                spread_rows(inputs.rows(), (layout, &gradient), weights);
            }
            (Work::Product { from, layer }, Kernel::Product(_, product)) => {
                let (input, own) = (&layouts[from], (layout, &gradient[..]));
                let weights = &mut out[program.layers[layer].weights.clone()];
                product.add_weight_gradient((input, &buffers[from].lines), own, boards, weights);
                if let Some(transposed) = transposed {
                    transposed.apply(own, None, (input, gradients.open(from, layouts)), boards);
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
            (Work::Planes | Work::Product { .. } | Work::Norm { .. }, _) => {
                unreachable!("each stage has its own kernel")
            }
        }
        match added_to {
            Some(value) => gradients.add(value, gradient),
            None => gradients.free.push((stage.value, gradient)),
        }
    }
}
