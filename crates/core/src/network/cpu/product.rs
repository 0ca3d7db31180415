//! The choice between the kernels that can take a linear layer or a convolution in training.

use super::{
    kernels::{Line, floats},
    layout::Layout,
    skipping::Skipping,
    tiled::{Rows, Tiled, WeightGradient, row_starts},
    winograd::Winograd,
};
use crate::network::{Layer, Op};

/// A layer's forward pass, or the pass that gives its input a gradient.
pub(super) struct Product {
    layer: Layer,
    method: Method,
    is_forward: bool,
}

enum Method {
    Tiled(Tiled),
    Skipping(Skipping),
    Winograd(Winograd),
}

impl Product {
    /// The forward pass, by `tiled` or a quicker way to the same. Its input comes from `op`.
    pub fn forward(
        tiled: Tiled,
        layer: &Layer,
        op: Op,
        (input, output): (&Layout, &Layout),
    ) -> Self {
        let method = match op {
            Op::Planes => Method::skipping(tiled, layer, (input, output)),
            _ => Method::quickest(tiled, layer, (input, output), matches!(op, Op::Relu(_))),
        };
        Self { layer: layer.clone(), method, is_forward: true }
    }

    /// The backward pass. If a ReLU `follows` the layer, much of its gradient is 0.
    pub fn backward(
        layer: &Layer,
        parameters: &[f32],
        (input, output): (&Layout, &Layout),
        follows: bool,
    ) -> Self {
        let tiled = Tiled::transposed(layer, parameters, input, output);
        let method = Method::quickest(tiled, layer, (output, input), follows);
        Self { layer: layer.clone(), method, is_forward: false }
    }

    /// A forward pass fills `out`, and adds `plus` before any ReLU. A backward pass adds to `out`.
    pub fn apply(
        &self,
        source: (&Layout, &[Line]),
        plus: Option<&[Line]>,
        (target, out): (&Layout, &mut [Line]),
        boards: usize,
    ) {
        match &self.method {
            Method::Skipping(product) if self.is_forward => {
                product.apply(source, plus, (target, out), boards)
            }
            Method::Skipping(product) => product.add(source, (target, out), boards),
            Method::Winograd(product) => {
                plus.into_iter().for_each(|plus| out.copy_from_slice(plus));
                product.apply(source, (target, out), (boards, plus.is_some() || !self.is_forward));
            }
            Method::Tiled(product) => {
                plus.into_iter().for_each(|plus| out.copy_from_slice(plus));
                let [from, to] = [source.0, target].map(|own| row_starts(&self.layer, own, boards));
                product.apply(Rows { values: floats(source.1), starts: from }, out, to);
            }
        }
    }

    /// Adds the gradient of a forward pass's weights to `out`, from its input and its output's gradient.
    pub fn add_weight_gradient(
        &self,
        input: (&Layout, &[Line]),
        gradient: (&Layout, &[Line]),
        boards: usize,
        out: &mut [f32],
    ) {
        match &self.method {
            Method::Skipping(product) => product.add_weight_gradient(input, gradient, boards, out),
            Method::Winograd(_) => Winograd::add_weight_gradient(input, gradient, boards, out),
            Method::Tiled(_) => WeightGradient::new(&self.layer, input.0).add(
                Rows { values: floats(input.1), starts: row_starts(&self.layer, input.0, boards) },
                Rows { values: gradient.1, starts: gradient.0.cells(boards) },
                out,
            ),
        }
    }
}

impl Method {
    fn quickest(tiled: Tiled, layer: &Layer, layouts: (&Layout, &Layout), has_zeros: bool) -> Self {
        if Winograd::takes(layer, layouts.0) {
            Self::Winograd(Winograd::new(tiled))
        } else if has_zeros {
            Self::skipping(tiled, layer, layouts)
        } else {
            Self::Tiled(tiled)
        }
    }

    fn skipping(tiled: Tiled, layer: &Layer, (source, target): (&Layout, &Layout)) -> Self {
        Skipping::new(tiled, layer, source, target).map_or_else(Self::Tiled, Self::Skipping)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::RngExt;

    use super::{super::kernels::floats_mut, *};
    use crate::{
        game::{Purpose, samples},
        network::{Plane, Program, program::Init},
    };

    fn is_near(found: &[f32], expected: &[f32]) -> bool {
        let largest = expected.iter().fold(0.0f32, |largest, own| largest.max(own.abs()));
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-4 * largest)
    }

    proptest! {
        #![proptest_config(samples::config(60))]
        /// Padding is compared too, since the next layer reads it.
        #[test]
        fn the_quickest_kernels_equal_the_tiled_ones(kind in 0..5, height in 4usize..=24, channels in 1usize..140, outputs in 1usize..140, boards in 1usize..300, seed: u64) {
            let (rows, columns, boards) = match kind { 0 => (1, 1, boards), 1 => (1, 10, boards / 8 + 1), _ => (height, 10, boards / 100 + 1) };
            let mut program = Program::new(1);
            let planes = program.planes(rows, columns, |_, _| vec![Plane::Constant(true); channels]);
            let from = if kind == 4 { planes } else { program.relu(planes) };
            let to = match kind {
                0 | 2 => program.linear("", from, outputs, Init::Gain(1.0)),
                _ => program.convolution("", from, (rows.min(3), 3), outputs, Init::Gain(1.0)),
            };
            let (layouts, layer) = (Layout::of_each_value(&program, boards + 1, true), &program.layers[0]);
            let (input, output) = (&layouts[from], &layouts[to]);
            let mut generator = Purpose::Probe.stream(seed, 0);
            let parameters: Vec<f32> = (0..program.parameter_count()).map(|_| generator.random_range(-1.0..1.0)).collect();
            let [values, plus, gradient] = [input, output, output].map(|layout| {
                let mut lines = layout.blank();
                for &start in layout.cells(boards) {
                    floats_mut(&mut lines)[start..][..layout.shape.channels].fill_with(|| generator.random_range(-1.0f32..1.0).max(0.0));
                }
                lines
            });
            let tiled = || Tiled::new(layer, &parameters, input, true, 0.0);
            let plain = |tiled, is_forward| Product { layer: layer.clone(), method: Method::Tiled(tiled), is_forward };

            let [found, expected] = [Product::forward(tiled(), layer, program.ops[from], (input, output)), plain(tiled(), true)].map(|product| {
                let (mut out, mut weights) = (output.blank(), vec![1.0; layer.weights.len()]);
                product.apply((input, &values), Some(&plus), (output, &mut out), boards);
                product.add_weight_gradient((input, &values), (output, &gradient), boards, &mut weights);
                (out, weights)
            });
            prop_assert!(is_near(floats(&found.0), floats(&expected.0)) && is_near(&found.1, &expected.1));
            // The planes get no gradient.
            if from != planes {
                let both = [Product::backward(layer, &parameters, (input, output), true), plain(Tiled::transposed(layer, &parameters, input, output), false)];
                let [found, expected] = both.map(|product| {
                    let mut out = values.clone();
                    product.apply((output, &gradient), None, (input, &mut out), boards);
                    out
                });
                prop_assert!(is_near(floats(&found), floats(&expected)));
            }
        }
    }
}
