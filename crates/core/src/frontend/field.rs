//! The bot protocol's board of 40 rows, and its way of saying where a piece lies.

use serde::{Deserialize, Serialize};

use crate::game::{Board, Piece, Placement, WIDTH};

pub(super) const ROWS: usize = 40;
const FULL: u16 = (1 << WIDTH) - 1;

/// Clockwise quarter turns, in the order of our rotations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Orientation {
    North,
    East,
    South,
    West,
}

/// A piece, by the cell that it turns about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Location {
    #[serde(rename = "type")]
    pub piece: Piece,
    pub orientation: Orientation,
    pub x: i16,
    pub y: i16,
}

impl Location {
    /// Its four cells, as column and row.
    fn cells(self) -> [(i32, i32); 4] {
        // The other three cells, from the centre, facing north.
        let [a, b, c] = match self.piece {
            Piece::I => [(-1, 0), (1, 0), (2, 0)],
            Piece::O => [(1, 0), (0, 1), (1, 1)],
            Piece::T => [(-1, 0), (1, 0), (0, 1)],
            Piece::S => [(-1, 0), (0, 1), (1, 1)],
            Piece::Z => [(1, 0), (0, 1), (-1, 1)],
            Piece::J => [(-1, 0), (1, 0), (-1, 1)],
            Piece::L => [(-1, 0), (1, 0), (1, 1)],
        };
        [(0, 0), a, b, c].map(|cell| {
            let (x, y) = (0..self.orientation as u8).fold(cell, |(x, y), _| (y, -x));
            (i32::from(self.x) + x, i32::from(self.y) + y)
        })
    }
}

/// A bitmask for each row, from the floor. Unlike a [`Board`], it can be of any height.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Field {
    pub rows: Vec<u16>,
}

impl Field {
    pub fn height(&self) -> usize {
        self.rows.iter().rposition(|&row| row != 0).map_or(0, |top| top + 1)
    }

    /// Whether the cell is on the field and empty.
    fn is_free(&self, (x, y): (i32, i32)) -> bool {
        (0..WIDTH as i32).contains(&x)
            && (0..ROWS as i32).contains(&y)
            && self.rows.get(y as usize).is_none_or(|row| row >> x & 1 == 0)
    }

    /// Locks a piece and clears the rows that it fills. Rows of solid garbage stay. Returns false, and does nothing, if it does not fit.
    pub fn lock(&mut self, location: Location) -> bool {
        let fits = location.cells().into_iter().all(|cell| self.is_free(cell));
        if fits {
            self.rows.resize(ROWS, 0);
            let cells = location.cells();
            cells.into_iter().for_each(|(x, y)| self.rows[y as usize] |= 1 << x);
            let mut numbers = 0..;
            self.rows.retain(|&row| {
                let number = numbers.next();
                row != FULL || cells.iter().all(|&(_, y)| Some(y) != number)
            });
        }
        fits
    }

    /// Where `placement` comes to rest, unless that is above the field.
    pub fn dropped(&self, piece: Piece, placement: Placement) -> Option<Location> {
        let orientation =
            [Orientation::North, Orientation::East, Orientation::South, Orientation::West]
                [placement.rotation()];
        let offsets = Location { piece, orientation, x: 0, y: 0 }.cells();
        let x = placement.column() as i32 - offsets.iter().map(|offset| offset.0).min()?;
        let top = |column: i32| {
            self.rows.iter().rposition(|row| row >> column & 1 == 1).map_or(0, |top| top as i32 + 1)
        };
        let y = offsets.iter().map(|(dx, dy)| top(x + dx) - dy).max()?;
        let location = Location { piece, orientation, x: x as i16, y: y as i16 };
        location.cells().into_iter().all(|cell| self.is_free(cell)).then_some(location)
    }

    /// The rows that play cannot reach: those of solid garbage, and any under them.
    pub fn floor(&self) -> usize {
        self.rows.iter().rposition(|&row| row == FULL).map_or(0, |top| top + 1)
    }

    /// The top `count` rows of the stack above the floor, as a board.
    pub fn top(&self, count: usize) -> Board {
        let rows = self.rows[self.floor()..self.height()].iter().rev().take(count);
        let column =
            |x: usize| rows.clone().fold(0, |cells, row| cells << 1 | u32::from(row >> x & 1));
        Board::from_columns(std::array::from_fn(column)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::{Position, Rules, samples};

    #[test]
    fn solid_garbage_stays_when_a_row_above_it_clears() {
        let mut field = Field { rows: vec![FULL, FULL, FULL & !0b1111] };
        let flat_left = Placement::new(0, 0).unwrap();
        assert!(field.lock(field.dropped(Piece::I, flat_left).unwrap()));
        assert_eq!(field.rows[..3], [FULL, FULL, 0]);
        assert_eq!(field.dropped(Piece::I, flat_left).unwrap().y, 2);
    }

    proptest! {
        #![proptest_config(samples::config(100))]
        #[test]
        fn locking_a_dropped_piece_leaves_our_own_board(height in 4u32..=24, seed: u64) {
            let rules = Rules::new(height, crate::game::Overflow::ClearFirst).unwrap();
            let positions = samples::seeded(rules, 1, seed);
            let Position { board, piece, .. } = positions[0];
            let row = |y: u32| board.columns().iter().rev().fold(0, |cells, column| cells << 1 | (column >> y & 1) as u16);
            let field = Field { rows: (0..board.height()).map(row).collect() };
            for placement in rules.safe_placements(&board, piece).iter() {
                let mut after = field.clone();
                prop_assert!(after.lock(field.dropped(piece, placement).unwrap()));
                prop_assert_eq!(after.top(ROWS), rules.land(&board, piece, placement).unwrap().board);
            }
        }
    }
}
