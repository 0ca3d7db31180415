//! `train`: teaching a network a dataset's labels.

mod continuing;
mod planning;
mod recipe;
mod rehearsal;
mod settings;
mod supply;
mod validation;

pub use planning::train;
pub(crate) use planning::{UNSEEN_SAMPLE, train_on};
pub use recipe::{Mirror, Recipe};
pub(crate) use rehearsal::{loss_after_training, samples_in, time_steps};
pub(crate) use settings::PLAIN_ARCH;
pub use settings::TrainSettings;
