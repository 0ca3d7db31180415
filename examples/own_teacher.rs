//! Labels a dataset with an agent of your own, trains a network on it, and measures both.
//!
//! `cargo run --release --example own_teacher`

use minolab::{
    EvaluateOptions, Setup, Silent,
    agent::{Agent, Player, Scores},
    dataset::GenerateOptions,
    game::{Position, Rules},
    learn::TrainOptions,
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
    let folder = tempfile::tempdir()?;
    let (data, model) = (folder.path().join("data"), folder.path().join("model"));

    let teacher = Player::new("tidy", Tidy);
    let (mut labelling, mut setup) = (GenerateOptions::default(), Setup::new(&data));
    (labelling.teacher, labelling.samples) = (Some(teacher.clone().into()), Some(100_000));
    setup.rules.height = Some(8);
    minolab::generate(&labelling, &setup, &Silent)?;

    // Later stages take their rules from the data and the model.
    let mut training = TrainOptions::default();
    (training.data, training.arch) = (vec![data], Some("mlp:128".parse()?));
    training.recipe.batch_size = Some(256);
    minolab::train(&training, &Setup::new(&model), &Silent)?;

    let mut measuring = EvaluateOptions::default();
    measuring.agents = vec![teacher.into(), model.to_string_lossy().as_ref().into()];
    measuring.eval.games = Some(500);
    let found = minolab::evaluate(&measuring, &Setup::default(), &Silent)?;
    for (name, result) in ["teacher", "pupil"].into_iter().zip(found.results) {
        println!("{name}: {}", result.measurement);
    }
    Ok(())
}
