//! Everything that touches Burn: devices, the network as tensors, and the training loop that
//! [`train`] and [`improve`] share.

mod batch;
mod cadence;
mod checkpoint;
mod continuing;
mod device;
mod engine;
mod evaluator;
#[cfg(feature = "wgpu")]
mod gpu;
mod graph;
mod imitation;
mod improve;
mod lineage;
mod memory;
mod metrics;
mod optimizer;
mod parity;
mod play;
mod recipe;
mod rehearsal;
mod task;
mod traffic;
mod trainer;
mod trial;
mod validation;

pub(crate) use device::adapters;
pub use device::{Device, DeviceChoice};
pub(crate) use evaluator::burn_twin;
pub use imitation::train;
pub(crate) use imitation::{UNSEEN_SAMPLE, train_on};
pub use improve::{ImproveSettings, Learner, improve};
pub(crate) use improve::{PRESET_SETTINGS, improve_with_either_preset, time_self_play};
pub(crate) use lineage::Lineage;
pub(crate) use metrics::{Record, read_metrics};
pub use optimizer::{Optimizer, Schedule};
pub(crate) use parity::{Parity, check_parity};
pub(crate) use play::load_player;
pub(crate) use recipe::{Defaults, PLAIN_ARCH};
pub use recipe::{Mirror, Recipe, TrainSettings};
pub(crate) use rehearsal::{loss_after_training, samples_in, time_steps};
pub(crate) use traffic::{KernelTime, Profile, StepTraffic};
pub(crate) use trainer::DIVERGED;
pub use trainer::Trained;
