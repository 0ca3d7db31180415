//! Rows of inputs, as the indices that are on.

/// Rows of inputs, each as the indices that are on.
#[derive(Clone, Debug, Default)]
pub struct Sparse {
    pub(super) indices: Vec<u16>,
    ends: Vec<u32>,
}

impl Sparse {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self { indices: Vec::with_capacity(rows * 48), ends: Vec::with_capacity(rows) }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The inputs that are on in one row. The rest are 0.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u16] {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.indices[start as usize..self.ends[row] as usize]
    }

    /// Each row in turn.
    pub fn rows(&self) -> impl Iterator<Item = &[u16]> {
        (0..self.len()).map(|row| self.row(row))
    }

    #[inline(always)]
    pub(crate) fn turn_on(&mut self, index: u32) {
        self.indices.push(index as u16);
    }

    /// Adds a pair to a row of changes.
    #[inline(always)]
    pub(crate) fn exchange(&mut self, on: u32, off: u32) {
        self.indices.extend_from_slice(&[on as u16, off as u16]);
    }

    /// Turns on `index(c)` for each of `N` columns.
    #[inline(always)]
    pub(super) fn turn_on_each<const N: usize>(&mut self, index: impl Fn(usize) -> u32) {
        let mut indices = [0; N];
        for (c, slot) in indices.iter_mut().enumerate() {
            *slot = index(c) as u16;
        }
        self.indices.extend_from_slice(&indices);
    }

    #[inline(always)]
    pub(crate) fn end_row(&mut self) {
        self.ends.push(self.indices.len() as u32);
    }
}

#[inline(always)]
pub(crate) fn each_bit(mut bits: u64, mut visit: impl FnMut(usize)) {
    while bits != 0 {
        visit(bits.trailing_zeros() as usize);
        bits &= bits - 1;
    }
}
