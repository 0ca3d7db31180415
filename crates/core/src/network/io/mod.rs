//! Models as files.

mod graph;
mod onnx;
mod safetensors;

pub(crate) use safetensors::MODEL_FILE;
