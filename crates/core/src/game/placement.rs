//! Placements, and sets of them.

use super::WIDTH;

/// The number of action numbers: 4 rotations × 10 columns. No piece uses them all.
pub const ACTIONS: usize = 4 * WIDTH;

/// A rotation and the column of the piece's leftmost cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placement(pub(super) u8);

impl Placement {
    /// `None` unless `rotation` is below 4 and `column` below 10.
    pub fn new(rotation: usize, column: usize) -> Option<Self> {
        (rotation < 4 && column < WIDTH).then(|| Self((rotation * WIDTH + column) as u8))
    }

    /// The placement with this action number, if it is below [`ACTIONS`].
    pub fn from_action(action: usize) -> Option<Self> {
        (action < ACTIONS).then_some(Self(action as u8))
    }

    /// Rotation × 10 + column.
    #[inline(always)]
    pub fn action(self) -> usize {
        self.0.into()
    }

    /// Clockwise quarter turns.
    #[inline(always)]
    pub fn rotation(self) -> usize {
        self.action() / WIDTH
    }

    /// The column of the leftmost cell, from 0.
    #[inline(always)]
    pub fn column(self) -> usize {
        self.action() % WIDTH
    }
}

/// A set of placements. It iterates in the order of their action numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlacementSet(pub(super) u64);

impl PlacementSet {
    /// The set with nothing in it.
    pub const EMPTY: Self = Self(0);

    /// The placements whose action numbers are the set bits of `bits`.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits & ((1 << ACTIONS) - 1))
    }

    /// A set bit for each placement's action number.
    #[inline(always)]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    /// Whether `placement` is in the set.
    #[inline(always)]
    pub fn contains(self, placement: Placement) -> bool {
        self.0 >> placement.0 & 1 == 1
    }

    /// Adds `placement`.
    #[inline(always)]
    pub fn insert(&mut self, placement: Placement) {
        self.0 |= 1 << placement.0;
    }

    /// The number of placements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// For each action number, whether it is in the set.
    #[inline]
    pub fn mask(self) -> [bool; ACTIONS] {
        std::array::from_fn(|action| self.0 >> action & 1 == 1)
    }

    /// The placements, by action number.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Placement> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let action = (rest != 0).then(|| rest.trailing_zeros())?;
            rest &= rest - 1;
            Some(Placement(action as u8))
        })
    }
}

impl FromIterator<Placement> for PlacementSet {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = Placement>>(placements: I) -> Self {
        Self(placements.into_iter().fold(0, |bits, placement| bits | 1 << placement.0))
    }
}
