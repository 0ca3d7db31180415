//! A CNN's forward pass on the CPU.
//!
//! A board is laid out flat, channels last, with one blank column at the end of each row and one
//! blank row on top. A cell's neighbours are then at fixed offsets, and the blanks are its padding.

use super::{
    Blueprint, Evaluator, Head, Layer, Sparse,
    dense::Tail,
    kernels::{LANES, floats, lines},
    tiled::Tiled,
};
use crate::game::WIDTH;

/// Cells from one row to the next.
const ROW: usize = WIDTH + 1;
/// Blank cells before the first board and after the last.
const MARGIN: usize = ROW + 1;
/// Boards taken through all layers together.
const BLOCK: usize = 12;

pub(super) struct Cnn {
    blueprint: Blueprint,
    convolutions: Vec<Tiled>,
    hidden: Tiled,
    output: Tail,
}

impl Cnn {
    pub fn new(blueprint: &Blueprint, parameters: &[f32]) -> Self {
        let layers = blueprint.layers();
        let (convolutions, dense) = layers.split_at(blueprint.arch.hidden_layers());
        let (mut channels, mut pitch) = (blueprint.planes(), blueprint.planes());
        let mut over = |layer: &Layer, rows: usize| {
            let offsets = (0..rows).map(|row| row * ROW * pitch).collect();
            let tiled = Tiled::new(layer, parameters, channels, pitch, offsets);
            (channels, pitch) = (layer.outputs, layer.outputs.next_multiple_of(LANES));
            tiled
        };
        Self {
            blueprint: blueprint.clone(),
            convolutions: convolutions.iter().map(|layer| over(layer, 3)).collect(),
            hidden: over(&dense[0], blueprint.height()),
            output: Tail::new(&dense[1..], parameters),
        }
    }

    /// Writes one board's planes.
    fn draw(&self, on: &[u16], out: &mut [f32]) {
        let (planes, cells) = (self.blueprint.planes(), WIDTH * self.blueprint.height());
        let mut set = |cell: usize, plane: usize| {
            out[(cell / WIDTH * ROW + cell % WIDTH) * planes + plane] = 1.0
        };
        let ones = (self.blueprint.head != Head::Policy).then_some(cells);
        for input in on.iter().map(|&input| usize::from(input)).chain(ones) {
            match input.checked_sub(cells) {
                None => set(input, 0),
                Some(plane) => (0..cells).for_each(|cell| set(cell, 1 + plane)),
            }
        }
    }
}

impl Evaluator for Cnn {
    fn forward(&self, inputs: &Sparse) -> Vec<f32> {
        let (height, planes, outputs) =
            (self.blueprint.height(), self.blueprint.planes(), self.blueprint.outputs());
        let area = (height + 1) * ROW;
        let depth = self.convolutions[0].lines();
        let mut out = Vec::with_capacity(inputs.len() * outputs);
        for start in (0..inputs.len()).step_by(BLOCK) {
            let boards = BLOCK.min(inputs.len() - start);
            let cells = boards * area;
            let mut picture = vec![0.0; (cells + 2 * MARGIN) * planes];
            for board in 0..boards {
                self.draw(
                    inputs.row(start + board),
                    &mut picture[(MARGIN + board * area) * planes..],
                );
            }
            let mut maps = lines((cells + 2 * MARGIN) * depth);
            for (i, convolution) in self.convolutions.iter().enumerate() {
                let mut next = maps.clone();
                let inner = &mut next[MARGIN * depth..][..cells * depth];
                match i {
                    0 => convolution.apply(&picture, planes, false, inner),
                    _ => convolution.apply(
                        floats(&maps),
                        depth * LANES,
                        self.blueprint.arch.is_residual(),
                        inner,
                    ),
                }
                for (row, lines) in inner.chunks_mut(ROW * depth).enumerate() {
                    let real = if row % (height + 1) == height { 0 } else { WIDTH };
                    lines[real * depth..].fill(Default::default());
                }
                maps = next;
            }
            let mut hidden = lines(boards * self.hidden.lines());
            self.hidden.apply(
                floats(&maps[MARGIN * depth..]),
                area * depth * LANES,
                false,
                &mut hidden,
            );
            self.output.finish(&hidden, self.hidden.lines(), &mut out);
        }
        out
    }
}
