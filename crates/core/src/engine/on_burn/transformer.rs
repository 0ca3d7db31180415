//! `transformer`: attention over the board's 10 columns.

use burn::{
    module::Initializer,
    nn::{
        LayerNorm, LayerNormConfig, Linear, LinearConfig,
        activation::ActivationConfig,
        transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput},
    },
    prelude::*,
};

use super::BurnFamily;
use crate::{
    game::WIDTH,
    network::{Dimensions, Input},
};

/// The most heads of attention. A layer has as many as divide its width.
const HEADS: usize = 4;
/// How many times wider than the layer its feed-forward part is.
const EXPANSION: usize = 2;

#[derive(Module, Debug)]
pub(super) struct Transformer {
    embed: Linear,
    encoder: TransformerEncoder,
    norm: LayerNorm,
    output: Linear,
    #[module(skip)]
    dimensions: Dimensions,
}

impl BurnFamily for Transformer {
    const NAME: &'static str = "transformer";
    const INPUT: Option<Input> = Some(Input::Columns);
    const RATE: f32 = 0.01;

    fn new(dimensions: Dimensions, device: &Device) -> Self {
        let Dimensions { width, layers, .. } = dimensions;
        let heads = (1..=HEADS).rfind(|&heads| width.is_multiple_of(heads)).unwrap_or(1);
        let encoder = TransformerEncoderConfig::new(width, EXPANSION * width, heads, layers)
            .with_dropout(0.0)
            .with_norm_first(true)
            .with_activation(ActivationConfig::Relu);
        // Few of a column's features are on at once, so their weights start large.
        let embed = LinearConfig::new(dimensions.column_features(), width)
            .with_initializer(Initializer::Normal { mean: 0.0, std: 0.15 });
        Self {
            embed: embed.init(device),
            encoder: encoder.init(device),
            norm: LayerNormConfig::new(width).init(device),
            output: LinearConfig::new(width, dimensions.column_outputs()).init(device),
            dimensions,
        }
    }

    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let columns = self.embed.forward(self.dimensions.by_column(inputs));
        let columns = self.encoder.forward(TransformerEncoderInput::new(columns));
        self.dimensions.join_columns(self.output.forward(self.norm.forward(columns)))
    }

    fn multiply_adds(dimensions @ Dimensions { width, layers, .. }: Dimensions) -> Option<usize> {
        let layer = (4 + 2 * EXPANSION) * width + 2 * WIDTH;
        let ends = dimensions.column_features() + dimensions.column_outputs();
        Some(WIDTH * width * (ends + layers * layer))
    }
}
