//! The preview, the hold and the bag of many positions, as one array that `minolab._queues` reads.

use minolab_core::game::{MAX_PREVIEW, Piece, Position};
use numpy::PyReadonlyArray2;

/// A position's row: the pieces shown and the held one, with −1 for none, whether the hold has been
/// used, and a bit for each piece left in the bag.
type Row = [i8; MAX_PREVIEW + 3];

pub type Queues<'py> = Option<PyReadonlyArray2<'py, i8>>;

pub fn with_queue(position: Position, &[ref shown @ .., held, used, bag]: &Row) -> Position {
    let piece = |number: i8| Piece::ALL.get(usize::try_from(number).ok()?).copied();
    let shown: Vec<_> = shown.iter().copied().map_while(piece).collect();
    let left: Vec<_> =
        Piece::ALL.into_iter().filter(|piece| bag >> piece.index() & 1 == 1).collect();
    position.with_preview(&shown).with_held(piece(held)).with_hold_used(used != 0).with_bag(&left)
}

pub fn queue_row(position: &Position) -> Row {
    let mut row: Row = [-1; _];
    let [shown @ .., held, used, bag] = &mut row;
    shown.iter_mut().zip(position.preview()).for_each(|(own, piece)| *own = piece.index() as i8);
    *held = position.held().map_or(-1, |piece| piece.index() as i8);
    *used = position.has_used_hold().into();
    *bag = position.bag().map(|piece| 1 << piece.index()).sum();
    row
}
