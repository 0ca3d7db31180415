//! Telling what a file is from its first bytes and its name.

use std::{fs::File, io::Read, path::Path};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    /// A safetensors file, or a folder, which may hold one.
    Model,
    /// A network in a format that we do not run, in words such as "an ONNX model".
    ForeignModel(&'static str),
    Parquet,
    Other,
}

impl FileKind {
    pub fn of(path: &Path) -> Self {
        if path.is_dir() {
            return Self::Model;
        }
        let mut start = Vec::new();
        // Reading from a pipe would use its bytes up. A failure shows when the file is really read.
        if path.is_file() {
            let _ = File::open(path).and_then(|file| file.take(9).read_to_end(&mut start));
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match (&start[..], extension.as_str()) {
            // The 8-byte length of a JSON header.
            ([_, _, _, _, 0, 0, 0, 0, b'{'], _) => Self::Model,
            ([b'P', b'A', b'R', b'1', ..], _) => Self::Parquet,
            ([b'{', ..], _) if extension != "safetensors" => Self::Other,
            (_, "onnx") => Self::ForeignModel("an ONNX model"),
            (_, "keras" | "h5") => Self::ForeignModel("a Keras model"),
            (_, "npz" | "npy") => Self::ForeignModel("a NumPy file"),
            (_, "zip") => Self::ForeignModel("a zip archive"),
            // `torch.save` writes a zip archive or, in its older format, a pickle.
            ([b'P', b'K', 3, 4, ..] | [0x80, 2, 0x8a, ..], _) | (_, "pt" | "pth" | "ckpt") => {
                Self::ForeignModel("a PyTorch checkpoint")
            }
            (_, "pkl" | "pickle") => Self::ForeignModel("a Python pickle"),
            (_, "safetensors") => Self::Model,
            (_, "parquet" | "pq" | "parq") => Self::Parquet,
            _ => Self::Other,
        }
    }
}
