//! Loads a model, encodes a board, and runs the one on the other.
//!
//! `cargo run --release --example run_model [MODEL]`

use minolab::{
    game::{Piece, Position},
    network::{Head, Network},
};

fn main() -> minolab::Result<()> {
    let network = Network::load(&std::env::args().nth(1).unwrap_or("policy".into()))?;
    let position = Position::new("####.#####\n####.#####\n####.#####".parse()?, Piece::I);

    let inputs = network.encoder().encode(&[position])?;
    let on = inputs.iter().filter(|&&input| input == 1.0).count();
    println!(
        "{} sees {}: {on} of {} inputs are on",
        network.architecture(),
        network.input(),
        inputs.len()
    );

    let outputs = network.run(&[position])?;
    if network.head() == Head::Policy {
        let safe = network.rules().safe_moves(&position);
        let best = safe.iter().max_by(|a, b| outputs[a.action()].total_cmp(&outputs[b.action()]));
        best.inspect(|best| {
            let verb = if best.holds() { "holds, and plays" } else { "plays" };
            println!("it {verb} rotation {} at column {}", best.rotation(), best.column())
        });
    } else {
        println!("its {} head gives {}", network.head(), outputs[0]);
    }
    Ok(())
}
