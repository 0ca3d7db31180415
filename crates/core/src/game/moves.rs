//! The moves that a position offers, with hold.
//!
//! The hold starts empty, and the first hold draws the next piece. A preview shows that piece, so one
//! move can hold and place it. With no preview it would be a guess, or a look at a hidden piece, so the
//! first hold is then a move of its own: [`Placement::HOLD`].

use super::{
    ACTIONS, Afterstate, Landing, MAX_PLACEMENTS, Piece, Placement, PlacementSet, Position, Rules,
    WIDTH,
};

/// What holding would do.
pub(crate) enum Hold {
    Forbidden,
    /// It gives this position, whose piece must be placed.
    Gives(Position),
    /// It leaves this, and draws a piece that the player has not seen.
    Draws(Afterstate),
}

impl Rules {
    /// The number of actions: 40, or 80 with hold.
    #[inline(always)]
    pub fn actions(self) -> usize {
        ACTIONS << u8::from(self.has_hold())
    }

    /// The placement with this action number, if it is below [`Self::actions`].
    #[inline]
    pub fn placement(self, action: usize) -> Option<Placement> {
        (action < self.actions()).then_some(Placement(action as u8))
    }

    /// Compiles `work` twice, so that rules with no hold run none of its code.
    #[inline(always)]
    pub(crate) fn with_hold_known(self, mut work: impl FnMut(Self)) {
        if self.has_hold() { work(self.with_hold(true)) } else { work(self.with_hold(false)) }
    }

    /// The most moves that any position has.
    pub(crate) fn most_moves(self) -> usize {
        MAX_PLACEMENTS << u8::from(self.has_hold())
    }

    #[inline(always)]
    pub(crate) fn hold(self, position: &Position) -> Hold {
        if !self.has_hold() || position.has_used_hold() {
            return Hold::Forbidden;
        }
        let queue = position.queue.with_held(Some(position.piece)).with_hold_used(true);
        let mut shown = queue.shown();
        match (position.held(), shown.next()) {
            (Some(piece), _) => Hold::Gives(Position { piece, queue, ..*position }),
            (None, Some(piece)) => {
                Hold::Gives(Position { piece, queue: queue.showing(shown), ..*position })
            }
            (None, None) => Hold::Draws(Afterstate { board: position.board, queue }),
        }
    }

    /// The position that a hold gives, unless there is none or its piece is hidden.
    #[inline]
    pub(crate) fn swapped(self, position: &Position) -> Option<Position> {
        if let Hold::Gives(swapped) = self.hold(position) { Some(swapped) } else { None }
    }

    /// The placements that `of` gives for the current piece, and for the one that a hold gives.
    #[inline(always)]
    fn both(self, position: &Position, of: impl Fn(Piece) -> PlacementSet) -> PlacementSet {
        let held = match self.hold(position) {
            Hold::Forbidden => PlacementSet::EMPTY,
            Hold::Gives(swapped) => of(swapped.piece),
            Hold::Draws(_) => PlacementSet::from_bits(1),
        };
        PlacementSet::joined([of(position.piece), held])
    }

    /// Every move in `position`, whether or not it loses.
    #[inline(always)]
    pub fn moves(self, position: &Position) -> PlacementSet {
        self.both(position, Piece::placements)
    }

    /// The moves in `position` that do not lose. The game ends when there are none.
    #[inline]
    pub fn safe_moves(self, position: &Position) -> PlacementSet {
        self.both(position, |piece| self.safe_placements(&position.board, piece))
    }

    /// The piece that `placement` would drop. `None` if it only holds, or if it may not hold.
    #[inline]
    pub fn piece_placed(self, position: &Position, placement: Placement) -> Option<Piece> {
        if placement.holds() { Some(self.swapped(position)?.piece) } else { Some(position.piece) }
    }

    /// [`Self::land`] for any move. One that only holds leaves the board as it is.
    #[inline(always)]
    pub fn outcome(self, position: &Position, placement: Placement) -> Option<Landing> {
        self.play(position, placement).map(|(landing, _)| landing)
    }

    /// The move's landing and what it leaves, unless it loses.
    #[inline(always)]
    pub(crate) fn play(
        self,
        position: &Position,
        placement: Placement,
    ) -> Option<(Landing, Afterstate)> {
        let (mut piece, mut queue) = (position.piece, position.queue);
        if placement.holds() {
            match self.hold(position) {
                Hold::Forbidden => return None,
                Hold::Gives(swapped) => (piece, queue) = (swapped.piece, swapped.queue),
                Hold::Draws(left) => return Some((Landing::of_no_piece(left.board), left)),
            }
        }
        let landing = self.land(&position.board, piece, placement.without_hold())?;
        Some((landing, Afterstate { board: landing.board, queue: queue.with_hold_used(false) }))
    }

    /// The cells, by column, that a move fills, whether or not it loses.
    pub(crate) fn cells_filled(self, position: &Position, placement: Placement) -> [u32; WIDTH] {
        let piece = self.piece_placed(position, placement);
        let piece = piece.filter(|piece| piece.placements().contains(placement.without_hold()));
        piece.map_or_else(Default::default, |piece| piece.dropped(&position.board, placement))
    }

    /// The move in the mirrored position that mirrors `placement`, one of this position's moves.
    #[inline]
    pub(crate) fn mirror(self, position: &Position, placement: Placement) -> Placement {
        match self.piece_placed(position, placement) {
            Some(piece) if placement.holds() => piece.mirror(placement).after_hold(),
            Some(piece) => piece.mirror(placement),
            None => placement,
        }
    }
}
