//! The board, the pieces, the rules and the dealer. Nothing here does I/O.
//!
//! ```
//! use minolab::game::{Board, Piece, Placement, Rules};
//!
//! let board: Board = "######....".parse()?;
//! let flat_right = Placement::new(0, 6).unwrap();
//! let landing = Rules::default().land(&board, Piece::I, flat_right).unwrap();
//! assert_eq!((landing.lines, landing.board), (1, Board::EMPTY));
//! # Ok::<(), minolab::Error>(())
//! ```

mod board;
mod dealer;
mod piece;
mod placement;
mod position;
mod random;
mod rules;
#[cfg(test)]
pub(crate) mod samples;
mod text;

pub use board::{Board, WIDTH};
pub use dealer::{Dealer, MAX_PREVIEW};
pub(crate) use dealer::{Queue, deal};
pub(crate) use piece::MAX_PLACEMENTS;
pub use piece::Piece;
pub use placement::{ACTIONS, Placement, PlacementSet};
pub use position::Position;
pub(crate) use random::{Generator, Purpose};
pub use rules::{Landing, Overflow, Rules};
