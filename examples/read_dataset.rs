//! Reads a dataset in shuffled batches, and sets an agent against its labels.
//!
//! `cargo run --release --example read_dataset [DATASET]`

use minolab::{
    agent::Player,
    dataset::{Dataset, Labels, Split},
};

fn main() -> minolab::Result<()> {
    let dataset = Dataset::open(std::env::args().nth(1).unwrap_or("datasets/sample".into()))?;
    let (player, mut same, mut probability) = (Player::load("dellacherie")?, 0, 0.0);
    for batch in dataset.batches(Split::Train, 256, Some(0))? {
        let batch = batch?;
        let decisions = player.decide(dataset.rules(), batch.positions());
        for ((decision, action), target) in
            decisions.iter().zip(batch.actions()).zip(batch.targets(Labels::Soft))
        {
            same += u64::from(decision.placement == Some(action));
            probability += decision.placement.map_or(0.0, |own| target[own.action()]);
        }
    }
    let rows = dataset.rows(Split::Train);
    println!("dellacherie makes the teacher's choice in {same} of {rows} rows");
    println!(
        "the soft labels give its choices {:.0}% on average",
        100.0 * probability / rows as f32
    );
    Ok(())
}
