//! The fastest forward pass, for an MLP whose inputs start with `patterns` and whose first layer has
//! been [`quantize`](super::quantize)d.
//!
//! That layer is a sum of rows of weights, and fetching the rows takes most of the time. Here they
//! are 16-bit integers, and an afterstate's sum is its parent's plus what the placement changed.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i16x32, prelude::*};

use super::{
    dense::{Dense, Dot},
    kernels::{BLOCK, LANES, Line, lines, stripe_of},
    rounding::{Chain, MOST, steps},
};
use crate::network::{
    Afterstates, Blueprint, Evaluator,
    encoding::{Input, Sparse, changes::Seen, layout::Layout},
};

/// Pairs of rows that are summed as integers. They cannot overflow.
const PAIRS: usize = i16::MAX as usize / (2 * MOST as usize);
/// Lines in a stripe of neurons: as many sums as AVX2 holds in half its registers.
const STRIPE: usize = 8;

/// One input's weights for a stripe. A cache line holds those of two lines of neurons.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Row([[i16; 2 * LANES]; STRIPE / 2]);

/// Some of the first layer's neurons.
struct Stripe {
    /// A row for each input, and then a row of zeros.
    rows: Vec<Row>,
    steps: [Line; STRIPE],
}

/// Rows of the first layer's neurons, each with the value of the linear path.
struct Sums {
    neurons: Vec<Line>,
    skip: Vec<f32>,
}

pub(super) struct Incremental {
    layout: Layout,
    input: Input,
    stripes: Vec<Stripe>,
    /// The linear path's weight for each input, and then a 0.
    skip: Vec<f32>,
    bias: Sums,
    hidden: Vec<Dense>,
    output: Dot,
}

impl Stripe {
    /// `None` unless the weights of `neurons` are whole steps.
    #[inline(always)]
    fn new(weights: &[f32], steps: &[f32], neurons: Range<usize>) -> Option<Self> {
        // Adding this leaves a small number, rounded, in a float's low bits.
        const ROUNDER: f32 = 12_582_912.0;
        let mut rows = vec![Row::default(); weights.len() / steps.len() + 1];
        let (own_steps, mut whole) = (&steps[neurons.clone()], true);
        for (row, weights) in rows.iter_mut().zip(weights.chunks_exact(steps.len())) {
            let counts = row.0.as_flattened_mut().iter_mut();
            for ((count, weight), step) in counts.zip(&weights[neurons.clone()]).zip(own_steps) {
                let rounded = weight / step + ROUNDER;
                whole &= (weight / step - (rounded - ROUNDER)).abs() < 1e-3;
                *count = rounded.to_bits() as i16;
            }
        }
        whole.then(|| Self { rows, steps: stripe_of(own_steps) })
    }

    /// `start` plus the changes of at most [`PAIRS`] `pairs`, and no less than `floor`.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        simd: S,
        pairs: &[[u16; 2]],
        start: &[Line; STRIPE],
        floor: f32,
        out: &mut [Line; STRIPE],
        mut visit: impl FnMut(usize, usize),
    ) {
        let mut counts = [i16x32::splat(simd, 0); STRIPE / 2];
        for &[on, off] in pairs {
            let (gained, lost) = (&self.rows[usize::from(on)].0, &self.rows[usize::from(off)].0);
            for two in 0..STRIPE / 2 {
                counts[two] += i16x32::load_array_ref(simd, &gained[two]);
                counts[two] -= i16x32::load_array_ref(simd, &lost[two]);
            }
            visit(on.into(), off.into());
        }
        for (two, counts) in counts.into_iter().enumerate() {
            let (low, high) = counts.widen();
            for (line, count) in [(2 * two, low), (2 * two + 1, high)] {
                let count: f32x16<S> = count.to_float();
                out[line].store(
                    count.mul_add(self.steps[line].load(simd), start[line].load(simd)).max(floor),
                );
            }
        }
    }
}

impl Incremental {
    pub fn new(blueprint: &Blueprint, parameters: &[f32]) -> Option<Self> {
        let Chain { first, hidden, output, skip } = Chain::of(blueprint)?;
        let mut skip = skip.map_or(Vec::new(), |skip| parameters[skip.weights].to_vec());
        skip.resize(first.inputs + 1, 0.0);
        let (weights, mut stripes) = (&parameters[first.weights.clone()], Vec::new());
        crate::simd::natively(
            #[inline(always)]
            || {
                let steps = steps(weights, first.outputs);
                for start in (0..first.outputs).step_by(STRIPE * LANES) {
                    let neurons = start..first.outputs.min(start + STRIPE * LANES);
                    stripes.push(Stripe::new(weights, &steps, neurons)?);
                }
                Some(())
            },
        )?;
        let bias =
            parameters[first.bias.clone()].chunks(STRIPE * LANES).flat_map(stripe_of::<STRIPE>);
        Some(Self {
            layout: Layout::new(blueprint.rules.height()).among(first.inputs),
            input: blueprint.input,
            stripes,
            skip,
            bias: Sums { neurons: bias.collect(), skip: vec![0.0] },
            hidden: hidden.iter().map(|layer| Dense::new(layer, parameters, 0.0)).collect(),
            output: Dot::new(&output, parameters),
        })
    }

    fn blank(&self, rows: usize) -> Sums {
        Sums { neurons: lines(rows * self.bias.neurons.len()), skip: vec![0.0; rows] }
    }

    /// For each of `rows` of `changes`, applies it to the row of `earlier` that `origins` names.
    fn update(
        &self,
        (earlier, origins): (&Sums, &[u32]),
        changes: &Sparse,
        rows: Range<usize>,
        floor: f32,
        out: &mut Sums,
    ) {
        let count = self.stripes.len();
        let (starts, neurons) = (earlier.neurons.as_chunks().0, out.neurons.as_chunks_mut().0);
        dispatch!(crate::simd::level(), simd => {
            // Similar boards share most inputs, and one stripe of their rows stays in the nearest cache.
            for (number, stripe) in self.stripes.iter().enumerate() {
                for (place, row) in rows.clone().enumerate() {
                    let (pairs, origin) = (changes.row(row).as_chunks().0, origins[row] as usize);
                    let (start, sums) = (&starts[origin * count + number], &mut neurons[place * count + number]);
                    // The linear path rides along, where it costs no loop of its own.
                    let (weights, mut skip) = (&self.skip[..stripe.rows.len()], earlier.skip[origin]);
                    let mut visit = |on: usize, off: usize| skip += weights[on] - weights[off];
                    if pairs.len() <= PAIRS {
                        stripe.add(simd, pairs, start, floor, sums, &mut visit);
                    } else {
                        *sums = *start;
                        let mut parts = pairs.chunks(PAIRS).peekable();
                        while let Some(part) = parts.next() {
                            let floor = if parts.peek().is_some() { f32::NEG_INFINITY } else { floor };
                            stripe.add(simd, part, &{ *sums }, floor, sums, &mut visit);
                        }
                    }
                    out.skip[place] = skip;
                }
            }
        });
    }

    /// The output for each row of `changes` to the rows of `earlier`.
    fn finish(&self, earlier: (&Sums, &[u32]), changes: &Sparse) -> Vec<f32> {
        let mut out = Vec::with_capacity(changes.len());
        let most = BLOCK.min(changes.len());
        let mut sums = self.blank(most);
        let mut hidden: Vec<_> =
            self.hidden.iter().map(|layer| lines(most * layer.lines())).collect();
        for first in (0..changes.len()).step_by(BLOCK) {
            let rows = first..changes.len().min(first + BLOCK);
            self.update(earlier, changes, rows.clone(), 0.0, &mut sums);
            let (mut values, mut stride) = (&sums.neurons, self.bias.neurons.len());
            for (layer, next) in self.hidden.iter().zip(&mut hidden) {
                layer.apply(&values[..rows.len() * stride], stride, next);
                (values, stride) = (next, layer.lines());
            }
            let finish = |row: usize, sum: f32| out.push(sum + sums.skip[row]);
            self.output.apply(&values[..rows.len() * stride], stride, finish);
        }
        out
    }

    /// Whole rows of inputs, as changes from none.
    fn as_changes(&self, inputs: &Sparse) -> Sparse {
        let mut changes = Sparse::with_capacity(2 * inputs.len());
        for row in inputs.rows() {
            row.iter()
                .for_each(|&input| changes.exchange(input.into(), self.skip.len() as u32 - 1));
            changes.end_row();
        }
        changes
    }
}

impl Evaluator for Incremental {
    fn forward(&self, inputs: &Sparse) -> crate::Result<Vec<f32>> {
        Ok(self.finish((&self.bias, &vec![0; inputs.len()]), &self.as_changes(inputs)))
    }

    fn forward_afterstates(&self, afterstates: &Afterstates) -> Option<Vec<f32>> {
        let (Afterstates { parents, boards, contexts, parent_of }, layout) =
            (afterstates, self.layout);
        let mut whole = Sparse::with_capacity(2 * parents.len());
        let mut changes = Sparse::with_capacity(boards.len());
        dispatch!(crate::simd::level(), simd => {
            let [nothing, mut before, mut after] = [(); 3].map(|()| Seen::nothing(self.input, layout));
            let mut families = boards.iter().zip(contexts).zip(parent_of).peekable();
            for (number, parent) in (0..).zip(parents) {
                // Its first afterstate's pieces are likely to be those of the next few.
                before.read(simd, parent, families.peek().map_or(0, |&((_, &context), _)| context));
                before.list_changes(simd, &nothing, &mut whole);
                while let Some(((board, &context), _)) = families.next_if(|&(_, &parent)| parent == number) {
                    after.read(simd, board, context);
                    after.list_changes(simd, &before, &mut changes);
                }
            }
        });
        let (mut sums, origins) = (self.blank(whole.len()), vec![0; whole.len()]);
        self.update((&self.bias, &origins), &whole, 0..whole.len(), f32::NEG_INFINITY, &mut sums);
        Some(self.finish((&sums, parent_of), &changes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        agent::{Agent, NetworkAgent},
        game::samples,
        network::{
            Head, Model,
            cpu::{quantize, runner::Runner},
        },
    };

    proptest! {
        #![proptest_config(samples::config(24))]
        #[test]
        fn it_equals_the_plain_pass(
            (rules, positions) in samples::under_any_rules(9),
            arch in prop::sample::select(vec!["mlp:5", "mlp:128,32", "mlp:150,7,9", "mlp:20,100,48"]),
            input in prop::sample::select(vec![Input::Patterns, Input::PatternsRows, Input::PatternsShapes]),
            extreme: bool,
        ) {
            let blueprint = Blueprint::new(arch.parse().unwrap(), Some(input), if rules.scoring().is_some() { Head::Points } else { Head::Risk }, rules).unwrap();
            let mut parameters = Model::random(blueprint.clone(), 1).parameters;
            prop_assert!(Incremental::new(&blueprint, &parameters).is_none());
            if extreme {
                // Every weight is a neuron's largest, so whole boards make the largest sums.
                parameters[blueprint.program().layers[0].weights.clone()].fill(0.1);
            }
            quantize(&blueprint, &mut parameters);
            let fast = Incremental::new(&blueprint, &parameters).unwrap();
            let plain = Runner::new(&blueprint.program(), &parameters);
            let close = |a: &[f32], b: &[f32]| a.iter().zip(b).all(|(a, b)| a == b || (a - b).abs() < 1e-4);

            let inputs = blueprint.encode_afterstates(positions.iter().map(|position| position.afterstate()));
            prop_assert!(close(&fast.forward(&inputs).unwrap(), &plain.forward(&inputs).unwrap()));
            let score = |evaluator| NetworkAgent::new(&blueprint, evaluator).score(rules, &positions);
            for (fast, plain) in score(Box::new(fast)).iter().zip(score(Box::new(plain))) {
                prop_assert!(close(&fast.own, &plain.own) && close(&fast.of_holds(), &plain.of_holds()));
            }
        }
    }
}
