//! How the values of a block of boards lie in memory.
//!
//! A grid is laid out flat, channels last, with one blank column at the end of each row and, if it
//! has several rows, one blank row on top. A cell's neighbours are then at fixed offsets. The blanks
//! are its padding, and are 0 whenever a kernel starts.

use super::kernels::{LANES, Line, lines};
use crate::network::{Op, Program, Shape};

#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    pub shape: Shape,
    /// Floats from one cell to the next. All but the planes have whole lines.
    pub pitch: usize,
    /// The first float of each cell of each board.
    cells: Vec<usize>,
    /// That of each board's first cell.
    boards: Vec<usize>,
    /// Floats from one board to the next, and before the first.
    area: usize,
    margin: usize,
}

/// Rows at even distances. All is in floats.
#[derive(Clone, Copy)]
pub(super) struct Spaced {
    pub first: usize,
    pub pitch: usize,
    pub count: usize,
}

impl Spaced {
    #[inline(always)]
    pub fn start(self, row: usize) -> usize {
        self.first + row * self.pitch
    }

    #[inline(always)]
    pub fn chunks(self, rows: usize) -> impl Iterator<Item = Self> {
        let chunk =
            move |row| Self { first: self.start(row), count: rows.min(self.count - row), ..self };
        (0..self.count).step_by(rows).map(chunk)
    }
}

impl Layout {
    /// The layout of each of `program`'s values, for at most `boards` boards. `staggered` keeps the
    /// cells from being a power of two apart, which would crowd them into a few sets of the cache.
    pub fn of_each_value(program: &Program, boards: usize, staggered: bool) -> Vec<Self> {
        let layout = |(op, &shape): (&Op, &Shape)| {
            let padded = shape.channels.next_multiple_of(LANES);
            let pitch = match op {
                Op::Planes => shape.channels,
                _ => padded + LANES * usize::from(staggered && padded.is_multiple_of(8 * LANES)),
            };
            Self::new(shape, pitch, boards)
        };
        program.ops.iter().zip(&program.shapes).map(layout).collect()
    }

    fn new(shape: Shape, pitch: usize, boards: usize) -> Self {
        let (blank_column, blank_row) =
            (usize::from(shape.cells() > 1), usize::from(shape.rows > 1));
        let row = shape.columns + blank_column;
        let (area, margin) = ((shape.rows + blank_row) * row, blank_row * row + blank_column);
        let start = |cell: usize| {
            let (board, cell) = (cell / shape.cells(), cell % shape.cells());
            (margin + board * area + cell / shape.columns * row + cell % shape.columns) * pitch
        };
        let cells: Vec<_> = (0..boards * shape.cells()).map(start).collect();
        let boards = cells.iter().copied().step_by(shape.cells()).collect();
        Self { shape, pitch, cells, boards, area: area * pitch, margin: margin * pitch }
    }

    /// Zeros, with a line to spare so that a kernel may read a little past the last cell.
    pub fn blank(&self) -> Vec<Line> {
        lines((self.end(self.boards.len()) + self.margin).div_ceil(LANES) + 1)
    }

    /// Where the board after the first `boards` starts.
    pub fn end(&self, boards: usize) -> usize {
        self.margin + boards * self.area
    }

    /// The first `boards` boards.
    pub fn spaced_boards(&self, boards: usize) -> Spaced {
        Spaced { first: self.margin, pitch: self.area, count: boards }
    }

    /// Their cells, with the blanks between them.
    pub fn spaced_cells(&self, boards: usize) -> Spaced {
        let count =
            self.cells(boards).last().map_or(0, |last| (last - self.margin) / self.pitch + 1);
        Spaced { first: self.margin, pitch: self.pitch, count }
    }

    /// Makes the blanks around those boards 0 again.
    pub fn clear_padding(&self, values: &mut [Line], boards: usize) {
        let (rows, mut from) = (self.cells(boards).iter().step_by(self.shape.columns), 0);
        for &start in rows.chain([&self.end(boards)]) {
            values[from / LANES..start / LANES].fill(Line::default());
            from = start + self.shape.columns * self.pitch;
        }
    }

    /// The lines that hold a cell's channels.
    pub fn depth(&self) -> usize {
        self.shape.channels.div_ceil(LANES)
    }

    /// Floats from a cell to the one `rows` above and `columns` to the right.
    pub fn offset(&self, rows: isize, columns: isize) -> isize {
        (rows * (self.shape.columns as isize + 1) + columns) * self.pitch as isize
    }

    /// The first float of each cell of the first `boards` boards.
    pub fn cells(&self, boards: usize) -> &[usize] {
        &self.cells[..boards * self.shape.cells()]
    }

    /// The first float of each of those boards.
    pub fn boards(&self, boards: usize) -> &[usize] {
        &self.boards[..boards]
    }

    /// The lines of the cell that starts at float `start`.
    #[inline(always)]
    pub fn cell<'a>(&self, values: &'a [Line], start: usize) -> &'a [Line] {
        &values[start / LANES..][..self.depth()]
    }

    #[inline(always)]
    pub fn cell_mut<'a>(&self, values: &'a mut [Line], start: usize) -> &'a mut [Line] {
        &mut values[start / LANES..][..self.depth()]
    }
}
