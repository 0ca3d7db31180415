//! `minolab._native`. The Python beside it turns whatever users pass into contiguous arrays of the
//! right types. This half checks their values and does the work.

mod agent;
mod boards;
mod calls;
mod dataset;
mod env;
mod evaluate;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        agent::{Player, write_model},
        boards::{GameRules, afterstates, draw, encode, input_width, safe_actions},
        dataset::{Batches, Dataset, Rows},
        env::Games,
        evaluate::evaluate,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // This library has its own copy of Rust's runtime, so the hook is nobody else's.
        minolab_core::silence_caught_panics();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
