//! Everything that touches Burn: devices, the network as tensors, and the training loop that
//! [`train`] and [`improve`] share.

mod batch;
mod checkpoint;
mod device;
mod engine;
mod evaluator;
#[cfg(feature = "wgpu")]
mod gpu;
mod graph;
mod imitation;
mod improve;
mod metrics;
mod optimizer;
mod parity;
mod play;
mod recipe;
mod task;
mod traffic;
mod trainer;
mod trial;
mod validation;

pub(crate) use device::adapters;
pub use device::{Device, DeviceChoice};
pub(crate) use evaluator::burn_twin;
pub use imitation::train;
pub(crate) use imitation::{time_steps, train_on};
pub use improve::{ImproveSettings, Learner, improve};
pub(crate) use metrics::{Record, read_metrics};
pub use optimizer::{Optimizer, Schedule};
pub(crate) use parity::{Parity, check_parity};
pub(crate) use play::load_player;
pub use recipe::{Mirror, Recipe, TrainSettings};
pub(crate) use traffic::{KernelTime, Profile, StepTraffic};
pub use trainer::Trained;
