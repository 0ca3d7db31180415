//! The settings of training that a sweep holds fixed.

use serde::{Deserialize, Serialize};

use crate::{
    dataset::Labels,
    engine::{Optimizer, Schedule},
    network::FirstWeights,
    options::options,
};

/// Whether half the samples are shown in a mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mirror {
    /// Where the teacher is known to be symmetric, which the thesis's features are not.
    Auto,
    /// Always.
    #[value(alias = "true")]
    On,
    /// Never.
    #[value(alias = "false")]
    Off,
}

impl Mirror {
    /// Whether it is on for the rows of a teacher that is `symmetric`, or is not.
    pub(super) fn applies(self, symmetric: bool) -> bool {
        self == Self::On || (self == Self::Auto && symmetric)
    }
}

options! {
    /// The options of training that a sweep holds fixed.
    pub struct RecipeOptions {}
    struct Recipe {
        /// Passes over the training rows
        epochs: u64 = 4,
        /// Samples in a step
        batch_size: usize = 1024,
        /// What it is taught to match
        labels: Labels = Labels::Soft,
        /// Whether half the samples are shown in a mirror
        mirror: Mirror = Mirror::Auto,
        /// The update rule
        optimizer: Optimizer = Optimizer::Adamw,
        /// How the learning rate changes
        schedule: Schedule = Schedule::OneCycle,
        /// SGD's momentum
        momentum: f32 = 0.9,
        /// Decoupled weight decay
        weight_decay: f32 = 0.01,
        /// The largest norm of a step's gradient; 0 does not clip
        clip_norm: f32 = 1.0,
        /// The first weights of mlp and cnn
        init: FirstWeights = FirstWeights::Depth,
        /// Stop after this many epochs with no lower validation loss; 0 never does
        patience: u64 = 5,
        /// The most bytes of rows held at once; larger data streams through a shuffle buffer this big
        #[arg(value_name = "BYTES", value_parser(crate::settings::bytes))]
        memory_limit: u64 = 1_000_000_000,
    }
}
