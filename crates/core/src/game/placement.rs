//! Placements, and sets of them.

use super::WIDTH;

/// The number of action numbers: 4 rotations × 10 columns. No piece uses them all. Under rules
/// with hold there are as many again, which hold first.
pub const ACTIONS: usize = 4 * WIDTH;

/// A rotation and the column of the piece's leftmost cell, and whether to hold first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placement(pub(super) u8);

impl Placement {
    /// The move that fills an empty hold while the next piece is hidden. It places nothing: the player
    /// then sees that piece, and places it with the next move.
    pub const HOLD: Self = Self(ACTIONS as u8);

    /// `None` unless `rotation` is below 4 and `column` below 10.
    pub fn new(rotation: usize, column: usize) -> Option<Self> {
        (rotation < 4 && column < WIDTH).then(|| Self((rotation * WIDTH + column) as u8))
    }

    /// The placement with this action number, if it is below [`ACTIONS`].
    pub fn from_action(action: usize) -> Option<Self> {
        (action < ACTIONS).then_some(Self(action as u8))
    }

    /// The same rotation and column, for the piece that a hold gives.
    #[inline(always)]
    pub fn after_hold(self) -> Self {
        Self(self.without_hold().0 + ACTIONS as u8)
    }

    /// The same rotation and column, for the current piece.
    #[inline(always)]
    pub fn without_hold(self) -> Self {
        if self.holds() { Self(self.0 - ACTIONS as u8) } else { self }
    }

    /// Whether the current piece is held first.
    #[inline(always)]
    pub fn holds(self) -> bool {
        self.action() >= ACTIONS
    }

    /// Every placement by its action number, with those that hold last.
    #[inline(always)]
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..2 * ACTIONS as u8).map(Self)
    }

    /// Rotation × 10 + column, + 40 if it holds.
    #[inline(always)]
    pub fn action(self) -> usize {
        self.0.into()
    }

    /// Clockwise quarter turns.
    #[inline(always)]
    pub fn rotation(self) -> usize {
        self.without_hold().action() / WIDTH
    }

    /// The column of the leftmost cell, from 0.
    #[inline(always)]
    pub fn column(self) -> usize {
        self.action() % WIDTH
    }
}

/// A set of placements. It iterates in the order of their action numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlacementSet {
    /// A bit for each placement of the current piece, and for each of the piece that a hold gives.
    pub(super) own: u64,
    held: u64,
}

impl PlacementSet {
    /// The set with nothing in it.
    pub const EMPTY: Self = Self { own: 0, held: 0 };

    /// The placements whose action numbers, all below 40, are the set bits of `bits`.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self { own: bits & ((1 << ACTIONS) - 1), held: 0 }
    }

    /// A set bit for the action number of each placement that does not hold.
    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.own
    }

    /// Its placements that do not hold, and the rest as placements of the piece that the hold gives.
    #[inline(always)]
    pub(crate) fn halves(self) -> [Self; 2] {
        [Self::from_bits(self.own), Self::from_bits(self.held)]
    }

    /// The inverse of [`Self::halves`].
    #[inline(always)]
    pub(crate) fn joined([own, held]: [Self; 2]) -> Self {
        Self { own: own.own, held: held.own }
    }

    /// Whether `placement` is in the set.
    #[inline(always)]
    pub fn contains(self, placement: Placement) -> bool {
        let half = if placement.holds() { self.held } else { self.own };
        half >> placement.without_hold().0 & 1 == 1
    }

    /// Adds `placement`.
    #[inline(always)]
    pub fn insert(&mut self, placement: Placement) {
        let bit = 1 << placement.without_hold().0;
        if placement.holds() { self.held |= bit } else { self.own |= bit }
    }

    /// The number of placements.
    #[inline(always)]
    pub fn len(self) -> usize {
        (self.own.count_ones() + self.held.count_ones()) as usize
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.own | self.held == 0
    }

    /// For each action number, whether it is in the set. Those that hold come last.
    #[inline(always)]
    pub fn mask(self) -> [bool; 2 * ACTIONS] {
        let half = |bits: u64| -> [bool; ACTIONS] { std::array::from_fn(|at| bits >> at & 1 == 1) };
        let mut mask = [false; _];
        mask[..ACTIONS].copy_from_slice(&half(self.own));
        mask[ACTIONS..].copy_from_slice(&half(self.held));
        mask
    }

    /// The placements, by action number.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Placement> {
        let (mut rest, mut later, mut first) = (self.own, self.held, 0);
        std::iter::from_fn(move || {
            if rest == 0 {
                (rest, first) = (std::mem::take(&mut later), ACTIONS as u8);
            }
            let action = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(Placement(first + action as u8))
        })
    }
}

impl FromIterator<Placement> for PlacementSet {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = Placement>>(placements: I) -> Self {
        let mut set = Self::EMPTY;
        placements.into_iter().for_each(|placement| set.insert(placement));
        set
    }
}
