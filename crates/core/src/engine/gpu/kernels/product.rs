//! Linear layers and convolutions, forward and backward, as one tiled matrix product.
//!
//! A convolution's matrix of patches is never stored: [`patch`] reads it from the grid. A linear
//! layer is the case of one cell. A workgroup stages a slab of each operand in shared memory, and
//! each thread keeps a block of 4×4 or 8×8 sums in registers.

use super::*;

/// Quads of the summed dimension in a slab.
const SLAB: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// `out` = patches of `left` × the weights in `right`, + the bias, + `extra`.
    Forward,
    /// The gradient of the input, `extra`, from that of the output, `left`.
    Inputs,
    /// The gradient of the weights and bias, from the input, `left`, and the output's gradient,
    /// `right`. Each span of rows gets workgroups (z) and a partial sum of its own.
    Weights,
}

/// A layer's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// Rows and columns of cells.
    pub grid: (usize, usize),
    /// Those that one output is made from.
    pub window: (usize, usize),
    /// Quads in a cell of input, and in one of output.
    pub channels: usize,
    pub width: usize,
}

impl Geometry {
    fn taps(self) -> usize {
        self.window.0 * self.window.1
    }

    /// Quads of input to one output.
    pub fn depth(self) -> usize {
        self.taps() * self.channels
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pass: Pass,
    layer: Geometry,
    /// Forward, a ReLU follows. Backward, the input came from one, whose gradient is applied too.
    relu: bool,
    /// Forward, `extra` is added. Backward, the layer's input was added to its output.
    plus: bool,
    /// Threads down and across a workgroup.
    down: usize,
    across: usize,
    /// Quads on each side of a thread's block.
    side: usize,
}

impl Product {
    /// The kernel and its workgroups, for `rows` cells in `spans` spans, on a device that `busy`
    /// threads fill.
    pub fn plan(
        (pass, layer): (Pass, Geometry),
        (relu, plus): (bool, bool),
        rows: usize,
        spans: usize,
        busy: usize,
    ) -> (Self, [usize; 3]) {
        let tall = if pass == Pass::Weights { layer.depth() } else { rows.div_ceil(4) };
        let wide = if pass == Pass::Inputs { layer.channels } else { layer.width };
        // Larger blocks load less for each multiply-add, but leave fewer threads.
        let large = tall * wide * spans >= 4 * busy && wide > 1;
        let (side, most) = if large { (2, 16) } else { (1, 8) };
        let share = |quads: usize| quads.div_ceil(side * quads.div_ceil(side * most));
        let across = share(wide);
        let down = if pass == Pass::Weights { share(tall) } else { most };
        let groups = [tall.div_ceil(side * down), wide.div_ceil(side * across), spans];
        (Self { pass, layer, relu, plus, down, across, side }, groups)
    }

    fn group_size(self) -> usize {
        self.down * self.across
    }
}

kernel!(Product => product(left: Quad, right: Quad, extra: Quad; out: Quad; rows, start, span, accumulate));

/// Quad `quad` of the window around cell `cell`, or zeros outside the grid or from cell `end` on.
/// `turned` turns the window half a circle, as a convolution's gradient needs.
#[cube]
fn patch(
    values: &[Quad],
    cell: usize,
    end: usize,
    quad: usize,
    #[comptime] channels: usize,
    #[comptime] layer: Geometry,
    #[comptime] turned: bool,
) -> Quad {
    let taps = comptime![layer.taps()];
    let mut value = zeros();
    if cell < end && quad < comptime![taps * channels] {
        if comptime![taps == 1] {
            value = values[cell * channels + quad];
        } else {
            let (rows, columns) = comptime![layer.grid];
            let (tall, wide) = comptime![layer.window];
            let mut tap = quad / channels;
            if turned {
                tap = comptime![taps - 1] - tap;
            }
            // Below the floor and left of the wall, these wrap to large numbers.
            let row = cell / columns % rows + tap / wide - comptime![tall / 2];
            let column = cell % columns + tap % wide - comptime![wide / 2];
            if row < rows && column < columns {
                let source = cell - cell % comptime![rows * columns] + row * columns + column;
                value = values[source * channels + quad % channels];
            }
        }
    }
    value
}

/// Stores a 4×4 block in a slab whose rows, `pitch` apart, run along the summed dimension.
#[cube]
fn stage(
    slab: &mut Shared<[Quad]>,
    block: &Array<Quad>,
    at: usize,
    #[comptime] pitch: usize,
    #[comptime] transposed: bool,
) {
    #[unroll]
    for i in 0..4usize {
        let mut quad = block[i];
        if transposed {
            #[unroll]
            for j in 0..4usize {
                quad.insert(j, block[j].extract(i));
            }
        }
        slab[at + i * pitch] = quad;
    }
}

#[cube]
// An `if` on a constant alone is settled as the kernel is compiled.
#[allow(clippy::too_many_arguments, clippy::collapsible_if)]
fn product(
    left: &[Quad],
    right: &[Quad],
    extra: &[Quad],
    out: &mut [Quad],
    rows: usize,
    start: usize,
    span: usize,
    accumulate: usize,
    #[comptime] spec: Product,
) {
    let layer = comptime![spec.layer];
    let side = comptime![spec.side];
    let weights = comptime![spec.pass == Pass::Weights];
    let inputs = comptime![spec.pass == Pass::Inputs];
    let threads = comptime![spec.group_size()];
    // Quads down and across the workgroup's tile. An odd pitch spreads a slab over the banks.
    let tall = comptime![spec.down * side];
    let wide = comptime![spec.across * side];
    let left_pitch = comptime![tall | 1];
    let right_pitch = comptime![wide | 1];
    let left_width = comptime![if inputs { layer.width } else { layer.channels }];
    let out_width = comptime![if inputs { layer.channels } else { layer.width }];

    let unit = UNIT_POS as usize;
    let top = CUBE_POS_X as usize * tall;
    let edge = CUBE_POS_Y as usize * wide;
    // The summed dimension, in quads.
    let mut next = 0usize;
    let mut end = comptime![layer.taps() * left_width].runtime();
    if weights {
        next = CUBE_POS_Z as usize * (span / 4);
        end = min(next + span / 4, (rows + 3) >> 2);
    }

    let mut lefts = Shared::<[Quad]>::new_slice(comptime![4 * SLAB * left_pitch]);
    let mut rights = Shared::<[Quad]>::new_slice(comptime![4 * SLAB * right_pitch]);
    let mut block = Array::<Quad>::new(4usize);
    let mut sums = Array::<Quad>::new(comptime![4 * side * side]);
    let mut biases = Array::<Quad>::new(side);
    #[unroll]
    for i in 0..comptime![4 * side * side] {
        sums[i] = zeros();
    }
    #[unroll]
    for b in 0..side {
        biases[b] = zeros();
    }

    while next < end {
        let mut job = unit;
        while job < comptime![SLAB * tall] {
            // Neighbouring threads read neighbouring memory.
            let deep = if weights { job / tall } else { job % SLAB };
            let down = if weights { job % tall } else { job / SLAB };
            #[unroll]
            for i in 0..4usize {
                let cell = if weights { 4 * (next + deep) + i } else { 4 * (top + down) + i };
                let quad = if weights { top + down } else { next + deep };
                block[i] = patch(left, cell, rows, quad, left_width, layer, inputs);
            }
            stage(
                &mut lefts,
                &block,
                4 * deep * left_pitch + down,
                left_pitch,
                comptime![!weights],
            );
            job += threads;
        }
        job = unit;
        while job < comptime![SLAB * wide] {
            let deep = if inputs { job % SLAB } else { job / wide };
            let across = if inputs { job / SLAB } else { job % wide };
            let term = next + deep;
            let quad = edge + across;
            #[unroll]
            for i in 0..4usize {
                block[i] = zeros();
                if term < end && quad < out_width {
                    if weights {
                        if 4 * term + i < rows {
                            block[i] = right[(4 * term + i) * layer.width + quad];
                        }
                    } else if inputs {
                        let input = 4 * (term / layer.width * layer.channels + quad) + i;
                        block[i] = right[start + input * layer.width + term % layer.width];
                    } else {
                        block[i] = right[start + (4 * term + i) * layer.width + quad];
                    }
                }
            }
            stage(&mut rights, &block, 4 * deep * right_pitch + across, right_pitch, inputs);
            job += threads;
        }
        sync_cube();

        for k in 0..comptime![4 * SLAB] {
            #[unroll]
            for b in 0..side {
                block[b] = rights[k * right_pitch + b * spec.across + unit % spec.across];
            }
            #[unroll]
            for a in 0..side {
                let factors = lefts[k * left_pitch + a * spec.down + unit / spec.across];
                #[unroll]
                for i in 0..4usize {
                    #[unroll]
                    for b in 0..side {
                        sums[(4 * a + i) * side + b] += Quad::new(factors.extract(i)) * block[b];
                    }
                }
            }
        }
        if weights {
            if top == 0 && unit < spec.across {
                for k in 0..comptime![4 * SLAB] {
                    #[unroll]
                    for b in 0..side {
                        biases[b] += rights[k * right_pitch + b * spec.across + unit];
                    }
                }
            }
        }
        sync_cube();
        next += SLAB;
    }

    let bias_row = comptime![4 * layer.depth()];
    let partial = start + CUBE_POS_Z as usize * comptime![(bias_row + 1) * layer.width];
    #[unroll]
    for b in 0..side {
        let quad = edge + b * spec.across + unit % spec.across;
        if quad < out_width {
            #[unroll]
            for r in 0..comptime![4 * side] {
                let row = 4 * (top + r / 4 * spec.down + unit / spec.across) + r % 4;
                let at = row * out_width + quad;
                let sum = sums[r * side + b];
                if weights {
                    if row < bias_row {
                        add_to(out, partial + at, sum, accumulate);
                    }
                } else if row < rows {
                    if inputs {
                        out[at] = input_gradient(sum, left, extra, at, spec);
                    } else {
                        let bias = right[start + comptime![bias_row * layer.width] + quad];
                        out[at] = activation(sum + bias, extra, at, spec);
                    }
                }
            }
            if weights {
                if top == 0 && unit < spec.across {
                    let at = partial + comptime![bias_row * layer.width] + quad;
                    add_to(out, at, biases[b], accumulate);
                }
            }
        }
    }
}

#[cube]
pub fn add_to(partials: &mut [Quad], at: usize, sum: Quad, accumulate: usize) {
    let mut total = sum;
    if accumulate != 0 {
        total += partials[at];
    }
    partials[at] = total;
}

#[cube]
fn activation(sum: Quad, plus: &[Quad], at: usize, #[comptime] spec: Product) -> Quad {
    let mut value = sum;
    if spec.plus {
        value += plus[at];
    }
    if spec.relu {
        value = max(value, zeros());
    }
    value
}

#[cube]
fn input_gradient(
    sum: Quad,
    output_gradient: &[Quad],
    input: &[Quad],
    at: usize,
    #[comptime] spec: Product,
) -> Quad {
    let mut gradient = sum;
    if spec.plus {
        gradient += output_gradient[at];
    }
    if spec.relu {
        gradient = select_many(input[at].greater_than(&zeros()), gradient, zeros());
    }
    gradient
}
