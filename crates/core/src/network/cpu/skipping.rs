//! Training's products for a factor that is mostly zeros: a ReLU's output, its gradient, or the planes.
//!
//! Each value that is not 0 adds a row of the other factor to sums that stay in registers. A convolution
//! therefore scatters from each cell to its neighbours, where a [`Tiled`] one gathers from them.

use std::array;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::{
    kernels::{LANES, Line, add_line, floats, prefetch},
    layout::{Layout, Spaced},
    tiled::{Run, Tiled, taps},
};
use crate::network::{Layer, LayerKind};

/// Values whose zeros one word marks.
const WORD: usize = 64;
/// Rows that go through a block of weights together, while that is in the nearest cache.
const ROWS: usize = 256;
/// With fewer lines of outputs than this, each sum would wait for its own last term.
const FEWEST_LINES: usize = 3;

/// At most a [`WORD`] of inputs that lie side by side.
struct Block {
    /// Floats from the row's start.
    offset: usize,
    /// The number of its first input.
    first: usize,
    length: usize,
}

/// One line of the outputs that a row's inputs lead to.
#[derive(Clone, Copy)]
struct Strip {
    /// Lines from the row's start.
    place: isize,
    /// Its line of the weights, and the row of theirs that the first input has.
    line: usize,
    row: usize,
}

pub(super) struct Skipping {
    product: Tiled,
    blocks: Vec<Block>,
    strips: Vec<Strip>,
    slides: bool,
}

/// Calls `$kernel::<_, N>(.., strips)` for each of the nearly equal groups that fit in the registers.
macro_rules! for_groups {
    ($own:ident.$kernel:ident($($argument:expr),*)) => {{
        let mut rest = &$own.strips[..];
        for left in (1..=rest.len().div_ceil(most_lines())).rev() {
            let strips = rest.split_off(..rest.len().div_ceil(left)).expect("it is a share of them");
            match strips.len() {
                3 => $own.$kernel::<_, 3>($($argument,)* strips),
                4 => $own.$kernel::<_, 4>($($argument,)* strips),
                5 => $own.$kernel::<_, 5>($($argument,)* strips),
                6 => $own.$kernel::<_, 6>($($argument,)* strips),
                7 => $own.$kernel::<_, 7>($($argument,)* strips),
                _ => $own.$kernel::<_, 8>($($argument,)* strips),
            }
        }
    }};
}

fn most_lines() -> usize {
    if super::tiled::has_room_for_more_lines() { 8 } else { 6 }
}

impl Skipping {
    /// `product`, which takes `layer` from `source` to `target` in either direction. It is given back if it
    /// has too few outputs to gain.
    pub fn new(
        product: Tiled,
        layer: &Layer,
        source: &Layout,
        target: &Layout,
    ) -> Result<Self, Tiled> {
        let (slides, channels) = (layer.kind == LayerKind::Convolution, source.shape.channels);
        let mut strips = Vec::new();
        for (number, tap) in
            taps(layer, target).enumerate().take(if slides { usize::MAX } else { 1 })
        {
            strips.extend(product.places.iter().enumerate().map(|(line, &place)| Strip {
                place: place as isize - tap / LANES as isize,
                line,
                row: number * channels,
            }));
        }
        if strips.len() < FEWEST_LINES {
            return Err(product);
        }
        let (one_cell, mut blocks, mut first) =
            ([Run { offset: 0, length: channels }], Vec::new(), 0);
        for &Run { offset, length } in if slides { &one_cell[..] } else { &product.runs } {
            blocks.extend((0..length).step_by(WORD).map(|start| Block {
                offset: offset as usize + start,
                first: first + start,
                length: WORD.min(length - start),
            }));
            first += length;
        }
        Ok(Self { product, blocks, strips, slides })
    }

    fn rows(&self, layout: &Layout, boards: usize) -> Spaced {
        if self.slides { layout.spaced_cells(boards) } else { layout.spaced_boards(boards) }
    }

    /// The forward pass, which adds `plus` before any ReLU.
    pub fn apply(
        &self,
        source: (&Layout, &[Line]),
        plus: Option<&[Line]>,
        (layout, out): (&Layout, &mut [Line]),
        boards: usize,
    ) {
        let Tiled { bias, floor, .. } = &self.product;
        dispatch!(crate::simd::level(), simd => {
            for &start in layout.cells(boards) {
                for (line, (out, bias)) in layout.cell_mut(out, start).iter_mut().zip(bias).enumerate() {
                    match plus {
                        Some(plus) => out.store(bias.load(simd) + plus[start / LANES + line].load(simd)),
                        None => *out = *bias,
                    }
                }
            }
        });
        self.add(source, (layout, out), boards);
        if floor.is_finite() {
            let used = &mut out[..layout.end(boards) / LANES];
            dispatch!(crate::simd::level(), simd => {
                for line in used {
                    line.store(line.load(simd).max(*floor));
                }
            });
        }
    }

    /// Adds the product alone to `out`.
    pub fn add(
        &self,
        (source, values): (&Layout, &[Line]),
        (target, out): (&Layout, &mut [Line]),
        boards: usize,
    ) {
        let (from, to, values) =
            (self.rows(source, boards), self.rows(target, boards), floats(values));
        dispatch!(crate::simd::level(), simd => {
            let mut words = [0; ROWS];
            for (from, to) in from.chunks(ROWS).zip(to.chunks(ROWS)) {
                for block in &self.blocks {
                    let from = Spaced { first: from.first + block.offset, ..from };
                    for (row, word) in words[..from.count].iter_mut().enumerate() {
                        *word = word_along(simd, &values[from.start(row)..], block.length);
                    }
                    let words = &words[..from.count];
                    for_groups!(self.scatter(simd, (block, words), (values, from), (&mut *out, to)));
                }
            }
        });
        if self.slides {
            target.clear_padding(out, boards);
        }
    }

    #[inline(always)]
    fn scatter<S: Simd, const N: usize>(
        &self,
        simd: S,
        (block, words): (&Block, &[u64]),
        (values, from): (&[f32], Spaced),
        (out, to): (&mut [Line], Spaced),
        strips: &[Strip],
    ) {
        let (all, strips) = (&self.product.weights, &strips[..N]);
        let depth = all.len() / self.product.places.len();
        let mut weights = [[Line::default(); N]; WORD];
        for (n, strip) in strips.iter().enumerate() {
            let own = &all[strip.line * depth + strip.row + block.first..][..block.length];
            weights.iter_mut().zip(own).for_each(|(row, line)| row[n] = *line);
        }
        for (row, &word) in words.iter().enumerate().filter(|&(_, &word)| word != 0) {
            for line in 0..WORD / LANES {
                prefetch(values, from.start(row + 1) + line * LANES);
            }
            for strip in strips {
                prefetch(out, (to.start(row) / LANES).wrapping_add_signed(strip.place));
            }
            let values = &values[from.start(row)..][..block.length];
            let sums = sum_marked(simd, word, (values, 1), &weights);
            for (sum, strip) in sums.into_iter().zip(strips) {
                let out = &mut out[(to.start(row) / LANES).wrapping_add_signed(strip.place)];
                out.store(out.load(simd) + sum);
            }
        }
    }

    /// Adds the gradient of a forward pass's weights to `out`, from its input and its output's gradient.
    pub fn add_weight_gradient(
        &self,
        (source, values): (&Layout, &[Line]),
        (target, gradient): (&Layout, &[Line]),
        boards: usize,
        out: &mut [f32],
    ) {
        let (from, to, values) =
            (self.rows(source, boards), self.rows(target, boards), floats(values));
        let outputs = target.shape.channels;
        dispatch!(crate::simd::level(), simd => {
            let mut words = vec![[0; WORD]; self.blocks.len()];
            for (from, to) in from.chunks(WORD).zip(to.chunks(WORD)) {
                for (block, words) in self.blocks.iter().zip(&mut words) {
                    for (line, words) in words[..block.length].chunks_mut(LANES).enumerate() {
                        let first = from.first + block.offset + line * LANES;
                        words.copy_from_slice(&words_down(values, Spaced { first, ..from })[..words.len()]);
                    }
                }
                for_groups!(self.gather(simd, &words, (values, from), (gradient, to), (&mut *out, outputs)));
            }
        });
    }

    #[inline(always)]
    fn gather<S: Simd, const N: usize>(
        &self,
        simd: S,
        words: &[[u64; WORD]],
        (values, from): (&[f32], Spaced),
        (gradient, to): (&[Line], Spaced),
        (out, outputs): (&mut [f32], usize),
        strips: &[Strip],
    ) {
        let (strips, mut terms) = (&strips[..N], [[Line::default(); N]; WORD]);
        for (row, terms) in terms[..to.count].iter_mut().enumerate() {
            for (term, strip) in terms.iter_mut().zip(strips) {
                *term = gradient[(to.start(row) / LANES).wrapping_add_signed(strip.place)];
            }
        }
        for (block, words) in self.blocks.iter().zip(words) {
            for (input, &word) in words.iter().enumerate().filter(|&(_, &word)| word != 0) {
                for strip in strips {
                    prefetch(
                        out,
                        (strip.row + block.first + input + 1) * outputs + strip.line * LANES,
                    );
                }
                let values = &values[from.first + block.offset + input..];
                let sums = sum_marked(simd, word, (values, from.pitch), &terms);
                for (sum, strip) in sums.into_iter().zip(strips) {
                    let row = &mut out[(strip.row + block.first + input) * outputs..][..outputs];
                    add_line(sum, &mut row[strip.line * LANES..]);
                }
            }
        }
    }
}

/// The gradient of a layer on one-hot inputs: adds each board's `gradient` to the rows of `out` whose inputs
/// it has on.
pub(super) fn spread_rows<'a>(
    boards: impl Iterator<Item = &'a [u16]>,
    (layout, gradient): (&Layout, &[Line]),
    out: &mut [f32],
) {
    let (width, pitch) = (layout.shape.channels, layout.pitch / LANES);
    let mut boards = boards.peekable();
    let mut words = vec![[0u64; ROWS / WORD]; out.len() / width];
    dispatch!(crate::simd::level(), simd => {
        for gradient in gradient.chunks(ROWS * pitch) {
            if boards.peek().is_none() {
                break;
            }
            for (board, on) in boards.by_ref().take(ROWS).enumerate() {
                for &input in on {
                    words[usize::from(input)][board / WORD] |= 1 << (board % WORD);
                }
            }
            let mut line = 0;
            while line < layout.depth() {
                let (terms, out) = ((&gradient[line..], pitch), (&mut *out, width, line));
                line += match layout.depth() - line {
                    1 => add_marked::<_, 1>(simd, &words, terms, out),
                    2 | 3 => add_marked::<_, 2>(simd, &words, terms, out),
                    _ => add_marked::<_, 4>(simd, &words, terms, out),
                };
            }
            words.fill([0; _]);
        }
    });
}

/// Adds to each row of `out`, from line `first`, `N` lines of the rows that its words mark. Returns `N`.
#[inline(always)]
fn add_marked<S: Simd, const N: usize>(
    simd: S,
    words: &[[u64; ROWS / WORD]],
    (rows, pitch): (&[Line], usize),
    (out, width, first): (&mut [f32], usize, usize),
) -> usize {
    for (words, out) in words.iter().zip(out.chunks_mut(width)).filter(|own| *own.0 != [0; _]) {
        (first..first + N).for_each(|line| prefetch(out, width + line * LANES));
        let mut sums = [f32x16::splat(simd, 0.0); N];
        for (number, mut word) in words.iter().copied().enumerate() {
            while word != 0 {
                let row = number * WORD + word.trailing_zeros() as usize;
                for (sum, line) in sums.iter_mut().zip(&rows[row * pitch..][..N]) {
                    *sum += line.load(simd);
                }
                word &= word - 1;
            }
        }
        for (line, sum) in sums.into_iter().enumerate() {
            add_line(sum, &mut out[(first + line) * LANES..]);
        }
    }
    N
}

/// Marks those of the first `length` values that are not 0.
#[inline(always)]
fn word_along<S: Simd>(simd: S, values: &[f32], length: usize) -> u64 {
    let mut zeros = 0;
    for (line, values) in values[..length.next_multiple_of(LANES)].as_chunks().0.iter().enumerate()
    {
        zeros |= f32x16::load_array_ref(simd, values).simd_eq(0.0).to_bitmask() << (LANES * line);
    }
    !zeros & u64::MAX >> (WORD - length)
}

/// For each of a line of columns, marks the `rows` in which it is not 0.
#[inline(always)]
fn words_down(values: &[f32], rows: Spaced) -> [u64; LANES] {
    let mut halves = [[0u32; LANES]; 2];
    for (rows, half) in rows.chunks(WORD / 2).zip(&mut halves) {
        let mut bits = [0; LANES];
        for row in (0..rows.count).rev() {
            for (bits, value) in bits.iter_mut().zip(&values[rows.start(row)..][..LANES]) {
                *bits = *bits << 1 | u32::from(*value != 0.0);
            }
        }
        *half = bits;
    }
    array::from_fn(|lane| u64::from(halves[1][lane]) << (WORD / 2) | u64::from(halves[0][lane]))
}

/// The sum, over the numbers that `word` marks, of that value times that row. The values are `apart` from
/// one to the next. The rows are a copy, so that they lie together in the nearest cache.
#[inline(always)]
fn sum_marked<S: Simd, const N: usize>(
    simd: S,
    mut word: u64,
    (values, apart): (&[f32], usize),
    rows: &[[Line; N]; WORD],
) -> [f32x16<S>; N] {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    while word != 0 {
        let at = word.trailing_zeros() as usize;
        let value = values[at * apart];
        for (sum, line) in sums.iter_mut().zip(&rows[at]) {
            *sum = line.load(simd).mul_add(value, *sum);
        }
        word &= word - 1;
    }
    sums
}
