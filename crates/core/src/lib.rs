//! The falling-blocks game, its agents, datasets and measurements. It is all of minolab but
//! training, and needs no Burn. The `minolab` crate re-exports it.
//!
//! ```
//! use minolab_core::{agent::Player, env::Env, game::Rules};
//!
//! let (player, rules) = (Player::load("bcts")?, Rules::default());
//! let mut env = Env::new(rules, 0..64)?;
//! for _ in 0..100 {
//!     let moves: Vec<_> = player.decide(rules, env.positions()).iter().map(|d| d.placement).collect();
//!     env.step(&moves)?;
//! }
//! assert!(env.games().iter().all(|game| game.lines() > 25));
//! # Ok::<(), minolab_core::Error>(())
//! ```
//!
//! What is hidden from these pages serves minolab's other crates, and may change in any release.

#![deny(unsafe_code)]
#![warn(missing_docs)]

pub mod agent;
pub mod autopsy;
pub mod dataset;
pub mod env;
#[doc(hidden)]
pub mod error;
pub mod evaluate;
pub mod game;
#[doc(hidden)]
pub mod guard;
pub mod heuristic;
pub mod network;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod search;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod simd;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod text;
pub mod tune;

pub use error::{Detail, Error, ErrorKind, Result};
pub use progress::{Progress, Silent};
#[doc(hidden)]
pub use store::cancel::STACK_BYTES;
pub use store::{Destination, Shard, cancel::Call};
