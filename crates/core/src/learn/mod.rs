//! The training loop, and its two uses: [`train`] and [`improve`].

mod cadence;
mod checkpoint;
mod imitation;
mod improve;
mod lineage;
mod memory;
mod metrics;
mod plan;
mod task;
mod trained;
mod trainer;
mod trial;

#[cfg(feature = "burn")]
pub use crate::engine::on_burn::{BurnFamily, register};
pub use crate::{
    device::{Device, DeviceChoice, EngineChoice},
    engine::{Optimizer, Schedule},
    network::Dimensions,
};
pub use imitation::{Mirror, Recipe, TrainSettings, train};
pub(crate) use imitation::{
    PLAIN_ARCH, UNSEEN_SAMPLE, loss_after_training, samples_in, time_steps, train_on,
};
pub use improve::{ImproveSettings, Learner, improve};
pub(crate) use improve::{
    PRESET_SETTINGS, Presets, backup_error, improve_with_a_preset, time_self_play,
};
pub(crate) use lineage::Lineage;
pub(crate) use metrics::{Record, read_metrics};
pub use trained::Trained;
