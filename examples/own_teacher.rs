//! Labels a dataset with an agent of your own, trains a network on it, and measures both.
//!
//! `cargo run --release --example own_teacher`

use minolab::{
    Destination, Shard, Silent,
    agent::{Agent, Player, Scores},
    dataset::{GenerateSettings, generate},
    evaluate::{EvalSettings, measure},
    game::{Overflow, Position, Rules},
    learn::{Device, TrainSettings, train},
};

/// Keeps the stack low and free of holes. Under rules with hold, its moves include those that hold.
struct Tidy;

impl Agent for Tidy {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let score = |position: &Position| {
            let judge = |placement| {
                let landing = rules.outcome(position, placement)?;
                let holes: u32 = landing.board.holes().iter().map(|holes| holes.count_ones()).sum();
                Some((placement, -((2 * landing.row + landing.piece_height + 6 * holes) as f32)))
            };
            rules.moves(position).iter().filter_map(judge).collect()
        };
        positions.iter().map(score).collect()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, rules) = (tempfile::tempdir()?, Rules::new(8, Overflow::FitFirst)?);
    let (data, model) = (folder.path().join("data"), folder.path().join("model"));

    let teacher = Player::new("tidy", Tidy);
    let mut labelling = GenerateSettings::default();
    labelling.samples = 100_000;
    generate(&teacher, &labelling, rules, 0, &Destination::new(&data), Shard::WHOLE, &Silent)?;

    let mut training = TrainSettings::default();
    (training.arch, training.recipe.batch_size) = (Some("mlp:128".parse()?), 256);
    train(&[data], &training, None, 0, &Device::cpu(), &Destination::new(&model), &Silent)?;

    let mut measuring = EvalSettings::default();
    measuring.games = Some(500);
    for (name, player) in [("teacher", teacher), ("pupil", Player::load(&model.to_string_lossy())?)]
    {
        println!("{name}: {}", measure(&*player, name, rules, &measuring, 0, &Silent)?);
    }
    Ok(())
}
