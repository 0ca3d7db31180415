//! The dealer's memory: the bag and the preview.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Dealer, Generator, MAX_PREVIEW, Piece, Rules};

/// All that a dealer remembers. It travels in the spare bytes of a position, so a copy of a position
/// goes on as the original would.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Queue {
    /// Three bits for each piece shown, holding its number + 1, with the next one lowest.
    pub shown: [u8; 2],
    /// A bit for each piece that has left the current bag.
    pub drawn: u8,
}

impl Queue {
    /// A queue that shows the first of `pieces`, as many as it can.
    pub fn showing(pieces: impl IntoIterator<Item = Piece>) -> Self {
        let codes = pieces.into_iter().take(MAX_PREVIEW).enumerate();
        let shown: u16 =
            codes.map(|(place, piece)| (piece.index() as u16 + 1) << (3 * place)).sum();
        Self { shown: shown.to_le_bytes(), drawn: 0 }
    }

    #[inline]
    pub fn shown(self) -> impl Iterator<Item = Piece> {
        let mut rest = u16::from_le_bytes(self.shown);
        std::iter::from_fn(move || {
            let number = (rest & 7).checked_sub(1)?;
            rest >>= 3;
            Some(Piece::ALL[usize::from(number)])
        })
    }

    /// The queue once every piece shown has been played.
    pub fn past_preview(self) -> Self {
        Self { shown: [0; 2], ..self }
    }

    fn in_bag(self) -> impl Iterator<Item = Piece> {
        Piece::ALL.into_iter().filter(move |piece| self.drawn >> piece.index() & 1 == 0)
    }

    fn without(self, rules: Rules, piece: Piece) -> Self {
        let drawn = self.drawn | u8::from(rules.dealer() == Dealer::Bag) << piece.index();
        Self { drawn: if drawn == 0x7f { 0 } else { drawn }, ..self }
    }

    /// Takes `wish` from the bag, or any piece left if it is gone. So if `wish` is uniform, every
    /// piece left is equally likely.
    pub(super) fn draw(&mut self, rules: Rules, wish: Piece, generator: &mut Generator) -> Piece {
        let piece = self
            .in_bag()
            .find(|&piece| piece == wish)
            .or_else(|| self.in_bag().nth(generator.random_range(0..self.in_bag().count())));
        *self = self.without(rules, piece.unwrap_or(wish));
        piece.unwrap_or(wish)
    }

    /// The pieces that may come next, as far as a player can tell, each with the queue after it.
    pub fn futures(self, rules: Rules) -> Vec<(Piece, Self)> {
        let mut shown = self.shown();
        match shown.next() {
            Some(next) => vec![(next, Self { shown: Self::showing(shown).shown, ..self })],
            None => self.in_bag().map(|piece| (piece, self.without(rules, piece))).collect(),
        }
    }
}
