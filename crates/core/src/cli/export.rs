//! `minolab export`.

use std::path::PathBuf;

use serde_json::json;

use super::console::Console;
use crate::{Result, agent::Source, error::failure, network::Model, store};

/// Write a network as ONNX, or as a smaller model file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  minolab export runs/a --onnx a.onnx\n  minolab export champion-10 --onnx champion.onnx\n  minolab export runs/risk --compact risk.safetensors"
)]
#[command(group = clap::ArgGroup::new("format").required(true))]
pub(super) struct Args {
    /// A training folder, a model file or a built-in network
    model: String,
    /// Write ONNX to this file
    #[arg(long, value_name = "FILE", group = "format")]
    onnx: Option<PathBuf>,
    /// Write a model file of about half the size to this file
    #[arg(long, value_name = "FILE", group = "format")]
    compact: Option<PathBuf>,
    /// Replace the file if it holds something else
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<()> {
        let compact = self.compact.is_some();
        let path = self.onnx.or(self.compact).expect("clap requires a format");
        let model = Source::model(&self.model, "export")?;
        let is_input =
            |out| Model::locate(self.model.as_ref()).canonicalize().is_ok_and(|input| input == out);
        let out = path.display().to_string();
        if path.canonicalize().is_ok_and(is_input) {
            return Err(failure!(
                "this command reads {out}, so it cannot replace it; choose another file"
            ));
        }
        let bytes = if compact { model.to_compact_bytes() } else { Some(model.to_onnx()?) };
        let blueprint = &model.blueprint;
        let bytes = bytes.ok_or_else(|| {
            failure!("--compact needs an mlp on patterns, patterns-rows or patterns-shapes, with no policy head; this is {blueprint}")
        })?;
        if path.exists() && !self.force && store::file_checksum(&path)? != store::checksum(&bytes) {
            return Err(failure!(
                "{out} already exists; choose another file, or add --force to replace it"
            ));
        }
        store::write(&path, &bytes)?;
        let (inputs, outputs) = (blueprint.inputs(), blueprint.outputs());
        console.result(&json!({ "out": out, "inputs": inputs, "outputs": outputs }), || {
            format!("{out} holds {blueprint}: input [batch, {inputs}] to output [batch, {outputs}]")
        })
    }
}
