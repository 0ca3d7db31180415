//! Devices, the engines that take gradient steps on them, and the training loop that [`train`] and
//! [`improve`] share.

mod batch;
mod cadence;
mod checkpoint;
mod choice;
mod continuing;
mod device;
mod engine;
#[cfg(feature = "wgpu")]
mod gpu;
mod imitation;
mod improve;
mod lineage;
mod memory;
mod metrics;
#[cfg(feature = "burn")]
mod on_burn;
mod optimizer;
mod parity;
mod play;
mod recipe;
mod rehearsal;
mod task;
mod traffic;
mod train_settings;
mod trainer;
mod trial;
mod validation;

pub use choice::{DeviceChoice, EngineChoice};
pub use device::Device;
pub(crate) use device::adapters;
pub use imitation::train;
pub(crate) use imitation::{UNSEEN_SAMPLE, train_on};
pub use improve::{ImproveSettings, Learner, improve};
pub(crate) use improve::{PRESET_SETTINGS, improve_with_either_preset, time_self_play};
pub(crate) use lineage::Lineage;
pub(crate) use metrics::{Record, read_metrics};
#[cfg(feature = "burn")]
pub use on_burn::{BurnFamily, Dimensions, register};
pub use optimizer::{Optimizer, Schedule};
pub(crate) use parity::{Parity, check_parity};
pub(crate) use play::load_player;
pub(crate) use recipe::Defaults;
pub use recipe::{Mirror, Recipe};
pub(crate) use rehearsal::{loss_after_training, samples_in, time_steps};
pub(crate) use traffic::{KernelTime, Profile, StepTraffic};
pub(crate) use train_settings::PLAIN_ARCH;
pub use train_settings::TrainSettings;
pub use trainer::Trained;
