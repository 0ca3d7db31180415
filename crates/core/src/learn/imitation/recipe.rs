//! The settings of training that a sweep holds fixed.

use serde::{Deserialize, Serialize};

use crate::{
    dataset::Labels,
    engine::{Optimizer, Schedule},
    network::FirstWeights,
    settings,
};

/// Whether half the samples are shown in a mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mirror {
    /// Where the teacher is known to be symmetric, which the thesis's features are not.
    Auto,
    /// Always.
    On,
    /// Never.
    Off,
}

/// The settings of training that a sweep holds fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[non_exhaustive]
pub struct Recipe {
    /// Passes over the training rows
    #[arg(long, value_name = "N", default_value = "4", value_parser = settings::count)]
    pub epochs: u64,
    /// Samples in a step
    #[arg(long, value_name = "N", default_value = "1024", value_parser = settings::size)]
    pub batch_size: usize,
    /// What it is taught to match
    #[arg(long, value_enum, ignore_case = true, default_value = "soft")]
    pub labels: Labels,
    /// Whether half the samples are shown in a mirror
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    pub mirror: Mirror,
    /// The update rule
    #[arg(long, value_enum, ignore_case = true, default_value = "adamw")]
    pub optimizer: Optimizer,
    /// How the learning rate changes
    #[arg(long, value_enum, ignore_case = true, default_value = "one-cycle")]
    pub schedule: Schedule,
    /// SGD's momentum
    #[arg(long, value_name = "X", default_value_t = 0.9)]
    pub momentum: f32,
    /// Decoupled weight decay
    #[arg(long, value_name = "X", default_value_t = 0.01)]
    pub weight_decay: f32,
    /// The largest norm of a step's gradient; 0 does not clip [default: 1]
    #[arg(long, value_name = "X")]
    pub clip_norm: Option<f32>,
    /// The first weights of mlp and cnn [default: depth]
    #[arg(long, value_enum, ignore_case = true)]
    pub init: Option<FirstWeights>,
    /// Stop after this many epochs with no lower validation loss; 0 never does
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = settings::count)]
    pub patience: u64,
    /// The most bytes of rows held at once; larger data streams through a shuffle buffer this big
    #[arg(long, value_name = "BYTES", default_value = "1G", value_parser = settings::bytes)]
    pub memory_limit: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            epochs: 4,
            batch_size: 1024,
            labels: Labels::Soft,
            mirror: Mirror::Auto,
            optimizer: Optimizer::Adamw,
            schedule: Schedule::OneCycle,
            momentum: 0.9,
            weight_decay: 0.01,
            clip_norm: None,
            init: None,
            patience: 5,
            memory_limit: 1_000_000_000,
        }
    }
}

impl Recipe {
    /// The same, with the clipping and the first weights of `other` where it leaves those out.
    pub(crate) fn or(self, other: &Self) -> Self {
        Self {
            clip_norm: self.clip_norm.or(other.clip_norm),
            init: self.init.or(other.init),
            ..self
        }
    }

    /// The same, with nothing left to the defaults.
    pub(crate) fn spelt_out(self) -> Self {
        self.or(&Self { clip_norm: Some(1.0), init: Some(FirstWeights::Depth), ..Self::default() })
    }
}
