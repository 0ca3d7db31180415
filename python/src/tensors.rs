//! Named tensors of any type, which cross to and from Python as the bytes of a safetensors file.

use std::collections::BTreeMap;

use minolab_core::engine::Tensor;
use pyo3::{prelude::*, types::PyBytes};
use safetensors::{SafeTensors, tensor::TensorView};

use crate::calls::{exception, value_error};

pub type Tensors = BTreeMap<String, Tensor>;

pub fn to_bytes<'py>(py: Python<'py>, tensors: &Tensors) -> PyResult<Bound<'py, PyBytes>> {
    let views = tensors.iter().map(|(name, own)| {
        let view = TensorView::new(own.dtype(), own.shape().into(), own.bytes());
        (name, view.expect("the data fits the shape"))
    });
    Ok(PyBytes::new(py, &safetensors::serialize(views, None).map_err(value_error)?))
}

pub fn from_bytes(bytes: Bound<PyAny>) -> PyResult<Tensors> {
    let file = SafeTensors::deserialize(bytes.extract()?).map_err(value_error)?;
    let tensor = |(name, view): (&str, TensorView)| {
        let tensor = Tensor::new(view.dtype(), view.shape().into(), view.data());
        Ok((name.into(), tensor.map_err(exception)?))
    };
    file.iter().map(tensor).collect()
}
