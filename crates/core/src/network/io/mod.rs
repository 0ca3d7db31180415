//! Models as files.

mod onnx;
mod safetensors;

#[doc(hidden)]
pub use safetensors::MODEL_FILE;
