//! Evolve, train and measure players of the falling-blocks game.
//!
//! [`tune()`] evolves a heuristic, [`generate()`] labels its self-play, [`train()`] teaches a network those
//! labels, [`improve()`] trains a network that needs no teacher, [`compare()`] sweeps networks,
//! [`evaluate()`] and [`autopsy()`] say how strong an agent is and why it dies, and [`run()`] is the whole
//! pipeline. Each takes its own options and a [`Setup`], which are the flags of its command.
//! Work runs on the current rayon pool, or in a [`Call`] that can be cancelled. The `examples`
//! folder has whole programs.
//!
//! An agent of your own needs one method:
//!
//! ```
//! use minolab::{
//!     Silent,
//!     agent::{Agent, Player, Scores},
//!     evaluate::{EvalSettings, measure},
//!     game::{Overflow, Position, Rules},
//! };
//!
//! /// Drops each piece as low as it can go.
//! struct Lowest;
//!
//! impl Agent for Lowest {
//!     fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
//!         let score = |position: &Position| {
//!             let depth = |placement| {
//!                 let landing = rules.outcome(position, placement)?;
//!                 Some((placement, -(landing.row as f32)))
//!             };
//!             rules.moves(position).iter().filter_map(depth).collect()
//!         };
//!         positions.iter().map(score).collect()
//!     }
//! }
//!
//! let rules = Rules::new(7, Overflow::FitFirst)?;
//! let mut settings = EvalSettings::default();
//! settings.games = Some(200);
//! let ours = measure(&Lowest, "lowest", rules, &settings, 0, &Silent)?;
//! let theirs = measure(&*Player::load("bcts")?, "bcts", rules, &settings, 0, &Silent)?;
//! println!("{ours} against {theirs}");
//! assert!(ours.mean_lines < theirs.mean_lines);
//!
//! // `Rules::moves` lists the moves that hold too, so it uses a hold where there is one.
//! let holding = measure(&Lowest, "lowest", rules.with_hold(true), &settings, 0, &Silent)?;
//! assert!(holding.mean_lines.unwrap() > 1.2 * ours.mean_lines.unwrap());
//! # Ok::<(), minolab::Error>(())
//! ```

#[doc(inline)]
pub use minolab_core::*;
