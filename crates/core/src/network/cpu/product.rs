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
