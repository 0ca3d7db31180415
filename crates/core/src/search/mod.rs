//! Classic searches, each against a small trait. Nothing here knows the falling-blocks game.

mod a_star;
mod alpha_beta;
mod mcts;
#[cfg(test)]
mod tests;

pub use a_star::{Order, Outcome, Puzzle, Solution, a_star};
pub use alpha_beta::{Duel, alpha_beta};
pub use mcts::{Branch, Opened, Tree, Turn, mcts};
