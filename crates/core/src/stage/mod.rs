//! The entry point of each stage. It resolves the stage's options into a job, makes the checks and gives
//! the warnings, and runs the job. The command line and Python call nothing else.

#[cfg(feature = "lab")]
mod evaluation;
#[cfg(feature = "lab")]
mod labels;
mod playing;
mod setup;
#[cfg(feature = "lab")]
mod training;

#[cfg(feature = "lab")]
pub use evaluation::{AgentResult, EvaluateOptions, Evaluated, evaluate};
#[cfg(feature = "lab")]
pub use labels::LabelAgreement;
pub use playing::{autopsy, generate, tune};
pub use setup::Setup;
#[cfg(feature = "lab")]
pub use training::{compare, improve, run, train};
