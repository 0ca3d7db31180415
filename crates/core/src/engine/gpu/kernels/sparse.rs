//! A layer on one-hot inputs: a sum of rows of weights forward, and of rows of gradients backward.

use super::{bits::is_on, *};

/// The forward pass, with a thread for each quad of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SumRows {
    pub inputs: usize,
    /// Quads in a row of output.
    pub width: usize,
    pub biased: bool,
    pub relu: bool,
}

impl SumRows {
    fn group_size(self) -> usize {
        GROUP
    }
}

kernel!(SumRows => sum_rows(bits: u32, parameters: Quad; out: Quad; rows, weights));

#[cube]
fn sum_rows(
    bits: &[u32],
    parameters: &[Quad],
    out: &mut [Quad],
    rows: usize,
    weights: usize,
    #[comptime] spec: SumRows,
) {
    let words = comptime![spec.inputs.div_ceil(32)];
    let index = thread();
    let row = index / spec.width;
    if row < rows {
        let column = weights + index % spec.width;
        let mut sum = zeros();
        if spec.biased {
            sum = parameters[column + comptime![spec.inputs * spec.width]];
        }
        // One loop over the inputs that are on keeps threads with different rows in step.
        let mut word = 0usize;
        let mut rest = bits[row * words];
        loop {
            while rest == 0 && word < comptime![words - 1] {
                word += 1;
                rest = bits[row * words + word];
            }
            if rest == 0 {
                break;
            }
            sum += parameters[column + (32 * word + rest.trailing_zeros() as usize) * spec.width];
            rest &= rest - 1;
        }
        if spec.relu {
            sum = max(sum, zeros());
        }
        out[index] = sum;
    }
}

/// The gradient of the weights. A workgroup takes one input (x), one span of rows (y) and up to
/// [`GROUP`] quads (z), and sums the rows in which that input is on. The bias is a last input that
/// always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpreadRows {
    pub inputs: usize,
    pub width: usize,
}

impl SpreadRows {
    fn group_size(self) -> usize {
        self.width.min(GROUP)
    }
}

kernel!(SpreadRows => spread_rows(
    bits: u32, gradients: Quad; partials: Quad; rows, start, span, accumulate
));

#[cube]
#[allow(clippy::too_many_arguments)]
fn spread_rows(
    bits: &[u32],
    gradients: &[Quad],
    partials: &mut [Quad],
    rows: usize,
    start: usize,
    span: usize,
    accumulate: usize,
    #[comptime] spec: SpreadRows,
) {
    let threads = comptime![spec.group_size()];
    let input = CUBE_POS_X as usize;
    let first = CUBE_POS_Y as usize * span;
    // A bit for each row of the span.
    let mut found = Shared::<[u32]>::new_slice(comptime![LONGEST_SUM / 32]);
    let mut word = UNIT_POS as usize;
    while word < span / 32 {
        let mut on = 0u32;
        for bit in 0..32usize {
            let row = first + 32 * word + bit;
            if row < rows {
                if input == spec.inputs {
                    on |= 1u32 << bit as u32;
                } else {
                    on |=
                        is_on(bits, row * comptime![spec.inputs.div_ceil(32)], input) << bit as u32;
                }
            }
        }
        found[word] = on;
        word += threads;
    }
    sync_cube();

    let quad = CUBE_POS_Z as usize * threads + UNIT_POS as usize;
    if quad < spec.width {
        let at = start + (CUBE_POS_Y * CUBE_COUNT_X + CUBE_POS_X) as usize * spec.width + quad;
        let mut sum = zeros();
        if accumulate != 0 {
            sum = partials[at];
        }
        for word in 0..span / 32 {
            let mut rest = found[word];
            while rest != 0 {
                let row = first + 32 * word + rest.trailing_zeros() as usize;
                sum += gradients[row * spec.width + quad];
                rest &= rest - 1;
            }
        }
        partials[at] = sum;
    }
}
