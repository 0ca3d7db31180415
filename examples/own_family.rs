//! Defines a family of networks, sweeps its depth beside `columns`, and writes the report.
//!
//! `cargo run --release --example own_family -- [OUT]`

use std::path::PathBuf;

use minolab::{
    Destination, Shard, Silent,
    agent::Player,
    burn::{self, nn::gru, prelude::*},
    compare::{CompareSettings, compare},
    dataset::{GenerateSettings, generate},
    game::{Overflow, Rules},
    learn::{self, BurnFamily, Dimensions},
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

    let (data, rules) = (Destination::new(out.join("data")), Rules::new(8, Overflow::FitFirst)?);
    let mut labelling = GenerateSettings::default();
    labelling.samples = 60_000;
    generate(&Player::load("tuned")?, &labelling, rules, 0, &data, Shard::WHOLE, &Silent)?;

    let mut sweep = CompareSettings::default();
    sweep.family = vec!["gru:16".parse()?, "columns:16".parse()?];
    (sweep.hidden_layers, sweep.seeds, sweep.no_hybrid) = (vec![1, 2, 4], 2, true);
    (sweep.train.epochs, sweep.train.batch_size, sweep.eval.games) = (1, 256, Some(100));
    let (device, folder) = (learn::Device::cpu(), Destination::new(out.join("sweep")));
    let compared = compare(&[out.join("data")], &sweep, 0, &device, &folder, &Silent)?;
    assert_eq!(compared.failures().next(), None);
    println!("{}\nReport: {}", compared.conclusion().join("\n"), compared.report().display());
    Ok(())
}
