//! A piece's placements, laid out for vector lanes.

use crate::game::{Piece, WIDTH};

/// 34 placements, rounded up to whole vectors.
pub(super) const PADDED: usize = 48;

/// A piece's geometry, with one entry for each of its placements.
pub(super) struct PieceTable<T> {
    pub count: usize,
    /// The piece's cells in each of the board's columns, with bit 0 at the piece's lowest row.
    pub cells: [[T; PADDED]; WIDTH],
    /// The row of the piece's lowest cell in each column; above any stack where it has none.
    pub bottoms: [[T; PADDED]; WIDTH],
    /// The cells in each of the piece's 4 rows, 3 bits each, then its height.
    pub rows: [T; PADDED],
}

impl<T: Copy + From<u16>> PieceTable<T> {
    pub fn new(piece: Piece) -> Self {
        let (mut cells, mut bottoms, mut rows) =
            ([[0; PADDED]; WIDTH], [[32; PADDED]; WIDTH], [0; PADDED]);
        for (lane, placement) in piece.placements().iter().enumerate() {
            let shape = piece.shape(placement);
            rows[lane] = shape.height << 12;
            for (c, &column) in (placement.column()..).zip(&shape.columns[..shape.width]) {
                cells[c][lane] = column;
                bottoms[c][lane] = column.trailing_zeros();
                rows[lane] += (0..4).map(|row| (column >> row & 1) << (3 * row)).sum::<u32>();
            }
        }
        let narrow = |values: [u32; PADDED]| values.map(|value| T::from(value as u16));
        Self {
            count: piece.placements().len(),
            cells: cells.map(narrow),
            bottoms: bottoms.map(narrow),
            rows: narrow(rows),
        }
    }
}
