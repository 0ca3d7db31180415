//! Model files, for `save_model` and `minolab.torch`.

use std::path::PathBuf;

use minolab_core::network::Model;
use pyo3::prelude::*;

use crate::{
    calls::{exception, value_error},
    family::{Size, size_of},
};

/// Writes `contents` at `path`, if they are a sound model file.
#[pyfunction]
pub fn write_model(path: PathBuf, contents: &[u8]) -> PyResult<()> {
    Model::from_bytes(contents).map_err(value_error)?.write(&path).map_err(exception)
}

/// The size of the model whose file holds `contents`, and its forward pass as JSON.
#[pyfunction]
pub fn describe_model(contents: &[u8]) -> PyResult<(Size, String)> {
    let model = Model::from_bytes(contents).map_err(value_error)?;
    Ok((size_of(model.dimensions()), model.graph().to_string()))
}
