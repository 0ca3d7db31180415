//! Models as files.

mod onnx;
mod safetensors;

pub(crate) use safetensors::MODEL_FILE;
