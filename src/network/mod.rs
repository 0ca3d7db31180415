//! Networks as data: encodings, architectures, the model file and fast inference on the CPU.
//! Nothing here uses Burn.

mod architecture;
mod blueprint;
mod cnn;
mod encoding;
mod file;
pub(crate) mod kernels;
mod mlp;
mod model;
mod onnx;

pub use architecture::Architecture;
pub use blueprint::Head;
pub(crate) use blueprint::{Blueprint, Layer, Role};
pub use encoding::Input;
pub(crate) use encoding::Sparse;
pub(crate) use file::MODEL_FILE;
pub(crate) use model::{Model, Risk, Shortlist};

/// A network's forward pass over a batch.
pub(crate) trait Evaluator: Send + Sync {
    /// The outputs for each row of `inputs`, end to end.
    fn forward(&self, inputs: &Sparse) -> Vec<f32>;

    /// How many games should advance together to keep it busy.
    fn games_at_once(&self) -> usize {
        48
    }
}

/// Fast inference on the calling thread. A row's outputs do not depend on the rest of its batch.
pub(crate) fn on_cpu(blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator> {
    match blueprint.arch.is_convolutional() {
        true => Box::new(cnn::Cnn::new(blueprint, parameters)),
        false => Box::new(mlp::Mlp::new(blueprint, parameters)),
    }
}
