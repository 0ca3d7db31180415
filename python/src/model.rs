//! Model files, for `save_model` and `minolab.torch`.

use std::path::PathBuf;

use minolab_core::network::Model;
use pyo3::prelude::*;

use crate::{
    boards::GameRules,
    calls::{choice, exception, value_error},
    family::{Size, size_of},
};

/// Writes `contents` at `path`, if they are a sound model file.
#[pyfunction]
pub fn write_model(path: PathBuf, contents: &[u8]) -> PyResult<()> {
    let model = Model::from_bytes(contents).map_err(value_error)?;
    model.with_outputs_recorded().and_then(|model| model.write(&path)).map_err(exception)
}

/// The contents of the file of a network that has not been trained.
#[pyfunction]
pub fn untrained_model(
    arch: &str,
    input: Option<&str>,
    head: &str,
    rules: &GameRules,
    seed: u64,
) -> PyResult<Vec<u8>> {
    let kind = (input.map(|name| choice("input", name)).transpose()?, choice("head", head)?);
    let model = arch.parse().and_then(|arch| Model::new(arch, kind, rules.0, seed));
    Ok(model.map_err(exception)?.to_bytes())
}

/// The size of the model whose file holds `contents`, and its forward pass as JSON.
#[pyfunction]
pub fn describe_model(contents: &[u8]) -> PyResult<(Size, String)> {
    let model = Model::from_bytes(contents).map_err(value_error)?;
    Ok((size_of(model.dimensions()), model.graph().to_string()))
}
