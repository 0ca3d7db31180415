//! The generic searches, on problems whose answers are known.

mod othello;
mod puzzles;
