//! Everything that touches Burn: devices, the network as tensors, and the training loop that
//! [`train`] and [`improve`] share.

mod batch;
mod checkpoint;
mod device;
mod engine;
mod evaluator;
mod graph;
mod imitation;
mod improve;
mod metrics;
mod optimizer;
mod parity;
mod recipe;
mod trainer;

pub use device::{Device, DeviceChoice};
pub(crate) use device::{adapters, load_player};
pub(crate) use evaluator::burn_twin;
pub use imitation::train;
pub(crate) use imitation::train_on;
pub use improve::{ImproveSettings, Learner, improve};
pub(crate) use metrics::{Record, read_metrics};
pub use optimizer::{Optimizer, Schedule};
pub(crate) use parity::{Parity, check_parity};
pub use recipe::{Mirror, Recipe, TrainSettings};
pub use trainer::Trained;
