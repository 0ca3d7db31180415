//! The board, the pieces, the rules and the dealer. Nothing here does I/O.
//!
//! ```
//! use minolab_core::game::{Board, Piece, Placement, Rules};
//!
//! let board: Board = "######....".parse()?;
//! let flat_right = Placement::new(0, 6).unwrap();
//! let landing = Rules::default().land(&board, Piece::I, flat_right).unwrap();
//! assert_eq!((landing.lines, landing.board), (1, Board::EMPTY));
//! # Ok::<(), minolab_core::Error>(())
//! ```

mod board;
mod dealer;
mod piece;
mod placement;
mod position;
mod random;
mod rules;
#[doc(hidden)]
pub mod samples;
mod text;

pub use board::{Board, WIDTH};
pub(crate) use dealer::Queue;
#[doc(hidden)]
pub use dealer::deal;
pub use dealer::{Dealer, MAX_PREVIEW};
#[doc(hidden)]
pub use piece::MAX_PLACEMENTS;
pub use piece::Piece;
pub use placement::{ACTIONS, Placement, PlacementSet};
pub use position::Position;
#[doc(hidden)]
pub use random::{Generator, Purpose};
#[doc(hidden)]
pub use rules::TIDY_ROWS;
pub use rules::{Landing, Overflow, Rules};
