//! The precision that a GPU multiplies in.

use serde::{Deserialize, Serialize};

use crate::settings::display_as_flag;

/// What a GPU multiplies in while it trains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dtype {
    /// 32-bit floats throughout.
    #[default]
    #[value(aliases = ["fp32", "float32"])]
    F32,
    /// Half precision for large layers. Weights, sums and the optimiser stay in 32 bits.
    #[value(aliases = ["fp16", "float16", "half"])]
    F16,
}

display_as_flag!(Dtype);
