//! `minolab export`.

use std::path::PathBuf;

use serde_json::json;

use super::Console;
use crate::{
    Result,
    agent::Source,
    error::{failure, usage},
    network::Model,
    store,
};

/// Write a network as ONNX
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab export runs/a --onnx a.onnx\n  minolab export champion-10 --onnx --out champion.onnx"
)]
pub(super) struct Args {
    /// A training folder, a model file or a built-in network
    model: String,
    /// Write ONNX, to this file or to --out
    #[arg(long, value_name = "FILE", required = true)]
    onnx: Option<Option<PathBuf>>,
    /// The file to write
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it holds something else
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let path = self
            .onnx
            .flatten()
            .xor(self.out)
            .ok_or_else(|| usage!("name the file once: --onnx FILE, or --onnx --out FILE"))?;
        let model = Source::model(&self.model, "export")?;
        let is_input =
            |out| Model::locate(self.model.as_ref()).canonicalize().is_ok_and(|input| input == out);
        if path.canonicalize().is_ok_and(is_input) {
            return Err(failure!(
                "this command reads {}, so it cannot replace it; choose another file",
                path.display()
            ));
        }
        let bytes = model.to_onnx();
        if path.exists() && !self.force && store::file_checksum(&path)? != store::checksum(&bytes) {
            return Err(failure!(
                "{} already exists; choose another file, or add --force to replace it",
                path.display()
            ));
        }
        store::write(&path, &bytes)?;
        let (blueprint, out) = (&model.blueprint, path.display().to_string());
        console.result(
            &json!({ "out": out, "inputs": blueprint.inputs(), "outputs": blueprint.outputs() }),
            || {
                format!(
                    "{out} holds {blueprint}: input [batch, {}] to output [batch, {}]",
                    blueprint.inputs(),
                    blueprint.outputs()
                )
            },
        )
    }
}
