//! Defines a family of networks, sweeps its depth beside `columns`, and writes the report.
//!
//! `cargo run --release --example own_family -- [OUT]`

use std::path::PathBuf;

use minolab::{
    Setup, Silent,
    burn::{self, nn::gru, prelude::*},
    compare::CompareOptions,
    dataset::GenerateOptions,
    learn::{self, BurnFamily, DeviceChoice, Dimensions},
    network::Input,
};

/// Each layer reads the columns from left to right, or from right to left, in turn.
#[derive(Module, Debug)]
struct Gru {
    embed: nn::Linear,
    layers: Vec<gru::Gru>,
    output: nn::Linear,
    #[module(skip)]
    size: Dimensions,
}

impl BurnFamily for Gru {
    const NAME: &'static str = "gru";
    const INPUT: Option<Input> = Some(Input::Columns);
    const RATE: f32 = 0.03;

    fn new(size: Dimensions, device: &Device) -> Self {
        let layer = gru::GruConfig::new(size.width, size.width, true);
        Self {
            embed: nn::LinearConfig::new(size.column_features(), size.width).init(device),
            layers: (0..size.layers).map(|_| layer.init(device)).collect(),
            output: nn::LinearConfig::new(size.width, size.column_outputs()).init(device),
            size,
        }
    }

    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let mut columns = self.embed.forward(self.size.by_column(inputs));
        for (number, layer) in self.layers.iter().enumerate() {
            let turn =
                |columns: Tensor<3>| if number % 2 == 0 { columns.flip([1]) } else { columns };
            columns = columns.clone() + turn(layer.forward(turn(columns), None));
        }
        self.size.join_columns(self.output.forward(columns))
    }
}

fn main() -> minolab::Result<()> {
    learn::register::<Gru>()?;
    let out = PathBuf::from(std::env::args_os().nth(1).unwrap_or("runs/own-family".into()));

    let (mut labelling, mut setup) = (GenerateOptions::default(), Setup::new(out.join("data")));
    (labelling.samples, setup.rules.height) = (Some(60_000), Some(8));
    minolab::generate(&labelling, &setup, &Silent)?;

    let (mut sweep, mut setup) = (CompareOptions::default(), Setup::new(out.join("sweep")));
    sweep.data = vec![out.join("data")];
    sweep.family = Some(vec!["gru:16".parse()?, "columns:16".parse()?]);
    (sweep.hidden_layers, sweep.seeds, sweep.no_hybrid) =
        (Some(vec![1, 2, 4]), Some(2), Some(true));
    (sweep.train.epochs, sweep.train.batch_size, sweep.eval.games) =
        (Some(1), Some(256), Some(100));
    setup.devices = vec![DeviceChoice::Cpu];
    let compared = minolab::compare(&sweep, &setup, &Silent)?;
    assert_eq!(compared.failures().next(), None);
    println!("{}\nReport: {}", compared.conclusion().join("\n"), compared.report().display());
    Ok(())
}
