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

    /// Adds the pairs that turn the inputs of the bitmask `old` into those of `new`. `input` numbers
    /// each bit, and `none` fills the side that has fewer.
    #[inline(always)]
    pub(super) fn exchange_masks(
        &mut self,
        [old, new]: [u64; 2],
        none: u16,
        input: impl Fn(u32) -> u32,
    ) {
        let (mut on, mut off) = (new & !old, old & !new);
        let first = |bits: u64| if bits == 0 { none.into() } else { input(bits.trailing_zeros()) };
        while on | off != 0 {
            self.exchange(first(on), first(off));
            (on, off) = (on & on.wrapping_sub(1), off & off.wrapping_sub(1));
        }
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

/// The places of the set bits, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(place as usize)
    })
}
