//! A board, with the piece to place on it.

use super::{Board, Piece, Queue, Rules};

/// All that an agent sees before it moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The stack.
    pub board: Board,
    /// The piece to place.
    pub piece: Piece,
    /// Random bits dealt with the piece. An agent that needs chance takes it from here, so that
    /// its games depend on the seed alone.
    pub luck: u32,
    pub(crate) queue: Queue,
}

impl Position {
    /// A position with no preview, whose `luck` is 0.
    #[inline(always)]
    pub fn new(board: Board, piece: Piece) -> Self {
        Self { board, piece, luck: 0, queue: Queue::default() }
    }

    /// The same position showing `pieces`, or the first [`MAX_PREVIEW`](super::MAX_PREVIEW) of them.
    pub fn with_preview(self, pieces: &[Piece]) -> Self {
        Self { queue: Queue::showing(pieces.iter().copied()), ..self }
    }

    /// The pieces that are known to come after this one, in order.
    #[inline]
    pub fn preview(&self) -> impl Iterator<Item = Piece> + use<> {
        self.queue.shown()
    }

    /// The same piece on the thesis's reconstruction of the board.
    pub(crate) fn reduced(self, rules: Rules) -> Self {
        Self { board: self.board.reduced(rules.height()), ..self }
    }
}
