//! How pieces are dealt, and the dealer's memory.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::{Board, Generator, Piece, Position, Rules};
use crate::settings::display_as_flag;

/// The most pieces that a preview shows.
pub const MAX_PREVIEW: usize = 5;

/// How the next piece is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dealer {
    /// Each of the 7 is equally likely.
    #[default]
    Uniform,
    /// All 7 in a shuffled order, again and again.
    Bag,
    /// An adversary gives the piece whose best placement scores lowest.
    Worst,
}

display_as_flag!(Dealer);

/// All that a dealer remembers. It travels in the spare bytes of a position, so a copy of a position
/// goes on as the original would.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Queue {
    /// Three bits for each piece shown, holding its number + 1, with the next one lowest.
    shown: [u8; 2],
    /// A bit for each piece that has left the current bag.
    drawn: u8,
}

impl Queue {
    /// A queue that shows the first of `pieces`, as many as it can.
    pub fn showing(pieces: impl IntoIterator<Item = Piece>) -> Self {
        let codes = pieces.into_iter().take(MAX_PREVIEW).enumerate();
        let shown: u16 =
            codes.map(|(place, piece)| (piece.index() as u16 + 1) << (3 * place)).sum();
        Self { shown: shown.to_le_bytes(), drawn: 0 }
    }

    /// The queue before a game's first piece.
    pub fn start(rules: Rules, generator: &mut Generator) -> Self {
        let mut bag = Self::default();
        let draw = |_| bag.draw(rules, deal(Board::EMPTY, generator).piece, generator);
        let shown = Self::showing((0..rules.preview()).map(draw)).shown;
        Self { shown, ..bag }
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
    fn draw(&mut self, rules: Rules, wish: Piece, generator: &mut Generator) -> Piece {
        let piece = self
            .in_bag()
            .find(|&piece| piece == wish)
            .or_else(|| self.in_bag().nth(generator.random_range(0..self.in_bag().count())));
        *self = self.without(rules, piece.unwrap_or(wish));
        piece.unwrap_or(wish)
    }

    /// Turns `uniform`, whose piece was drawn uniformly, into the position that this queue deals.
    #[inline(always)]
    pub fn serve(mut self, rules: Rules, uniform: Position, generator: &mut Generator) -> Position {
        if rules.dealer() != Dealer::Bag && rules.preview() == 0 {
            return uniform;
        }
        let newest = self.draw(rules, uniform.piece, generator);
        let mut pieces = self.shown().chain([newest]);
        let piece = pieces.next().unwrap_or(newest);
        Position { piece, queue: Self { shown: Self::showing(pieces).shown, ..self }, ..uniform }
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

/// Deals a uniformly random piece for `board`.
#[inline(always)]
#[doc(hidden)]
pub fn deal(board: Board, generator: &mut Generator) -> Position {
    let bits = generator.next_u64();
    Position {
        luck: bits as u32,
        ..Position::new(board, Piece::ALL[(((bits >> 32) * 7) >> 32) as usize])
    }
}

impl Rules {
    /// The first position of a game.
    pub(crate) fn first_position(self, generator: &mut Generator) -> Position {
        Queue::start(self, generator).serve(self, deal(Board::EMPTY, generator), generator)
    }

    /// The position that follows `last`, whose move left `board`. An adversary is not consulted.
    #[inline(always)]
    pub(crate) fn next_position(
        self,
        last: &Position,
        board: Board,
        generator: &mut Generator,
    ) -> Position {
        last.queue.serve(self, deal(board, generator), generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Purpose;

    fn series(dealer: Dealer, preview: usize) -> (Rules, Vec<Position>) {
        let rules = Rules::default().with_dealer(dealer, preview).unwrap();
        let mut generator = Purpose::Probe.stream(0, 0);
        let first = rules.first_position(&mut generator);
        let next = |last: &Position| Some(rules.next_position(last, Board::EMPTY, &mut generator));
        (rules, std::iter::successors(Some(first), next).take(49_000).collect())
    }

    #[test]
    fn a_preview_shows_the_pieces_that_would_have_come() {
        for dealer in [Dealer::Uniform, Dealer::Bag] {
            let blind: Vec<_> = series(dealer, 0).1.iter().map(|position| position.piece).collect();
            for preview in 0..=MAX_PREVIEW {
                let (rules, positions) = series(dealer, preview);
                for (position, pieces) in positions.iter().zip(blind.windows(7)).take(200) {
                    let seen: Vec<_> =
                        [position.piece].into_iter().chain(position.preview()).collect();
                    assert_eq!(seen, pieces[..=preview]);
                    assert!(
                        position.queue.futures(rules).iter().any(|future| future.0 == pieces[1])
                    );
                }
            }
        }
    }

    #[test]
    fn a_bag_holds_each_piece_once_and_favours_no_order() {
        let (rules, positions) = series(Dealer::Bag, 0);
        let mut counts = [[0; 7]; 7];
        for bag in positions.chunks(7) {
            assert_eq!(bag.iter().map(|position| 1 << position.piece.index()).sum::<u32>(), 0x7f);
            assert_eq!(bag[4].queue.futures(rules).len(), 2);
            bag.iter()
                .zip(&mut counts)
                .for_each(|(position, counts)| counts[position.piece.index()] += 1);
        }
        // Each count has a mean of 1,000 and a deviation of 29.
        assert!(
            counts.as_flattened().iter().all(|count| (880..1120).contains(count)),
            "{counts:?}"
        );
    }
}
