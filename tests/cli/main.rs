//! The command line, used as a user would use it. One binary, so that it is linked once.

mod autopsy;
mod bad_input;
mod boards;
mod bot;
mod compare;
mod continuing;
mod devices;
mod eval;
mod force;
mod formats;
mod generate;
mod heuristics;
#[cfg(unix)]
mod interruptions;
mod learners;
mod pipeline;
mod search;
#[cfg(unix)]
mod slurm;
mod suggest;
mod support;
mod sweeps;
mod train;
mod tune;
mod watch;
#[cfg(feature = "wgpu")]
mod wgpu;
