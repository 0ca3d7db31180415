//! The forward pass of any program, a block of boards at a time.
//!
//! A grid is laid out flat, channels last, with one blank column at the end of each row and one
//! blank row on top. A cell's neighbours are then at fixed offsets, and the blanks are its padding.

use std::ops::Range;

use super::{
    dense::{Dense, Dot},
    embedding::Embedding,
    kernels::{BLOCK, LANES, Line, floats, floats_mut, lines},
    tiled::Tiled,
};
use crate::network::{Evaluator, Program, Shape, Sparse, Stage, Value, Work};

/// Boards in a block, for a program with grids.
const GRID_BLOCK: usize = 12;

/// How a value lies in memory.
#[derive(Clone, Copy)]
struct Layout {
    shape: Shape,
    /// Floats from one cell to the next.
    pitch: usize,
}

impl Layout {
    fn is_grid(self) -> bool {
        self.shape.cells() > 1
    }

    /// Cells from one row to the next.
    fn row(self) -> usize {
        self.shape.columns + 1
    }

    /// Cells from one board to the next.
    fn area(self) -> usize {
        if self.is_grid() { (self.shape.rows + 1) * self.row() } else { 1 }
    }

    /// Blank cells before the first board and after the last.
    fn margin(self) -> usize {
        if self.is_grid() { self.row() + 1 } else { 0 }
    }

    fn blank(self, boards: usize) -> Vec<Line> {
        lines(((boards * self.area() + 2 * self.margin()) * self.pitch).div_ceil(LANES))
    }

    /// The lines that hold `boards` boards. The pitch must be whole lines.
    fn inner(self, boards: usize) -> Range<usize> {
        let depth = self.pitch / LANES;
        self.margin() * depth..(self.margin() + boards * self.area()) * depth
    }
}

enum Kernel {
    Planes,
    Embedding(Embedding),
    /// A sum of rows with one output, and its bias.
    LoneSum(Vec<f32>, f32),
    Dense(Value, Dense),
    Dot(Value, Dot),
    Convolution(Value, Tiled),
    /// A linear layer on a whole grid.
    Flattening(Value, Tiled),
}

pub(super) struct Runner {
    passes: Vec<(Stage, Kernel)>,
    /// For each value that a stage gives.
    layouts: Vec<Option<Layout>>,
    block: usize,
}

impl Runner {
    pub fn new(program: &Program, parameters: &[f32]) -> Self {
        let mut runner =
            Self { passes: Vec::new(), layouts: vec![None; program.ops.len()], block: BLOCK };
        for stage in program.stages() {
            let shape = program.shapes[stage.value];
            let kernel = runner.kernel(program, stage, parameters);
            let pitch = match &kernel {
                Kernel::Planes => shape.channels,
                Kernel::Embedding(embedding) => embedding.lines() * LANES,
                _ => shape.channels.next_multiple_of(LANES),
            };
            runner.layouts[stage.value] = Some(Layout { shape, pitch });
            runner.passes.push((stage, kernel));
            if shape.cells() > 1 {
                runner.block = GRID_BLOCK;
            }
        }
        runner
    }

    fn layout(&self, value: Value) -> Layout {
        self.layouts[value].expect("an earlier stage gives it")
    }

    /// The fastest kernel for `stage`.
    fn kernel(&self, program: &Program, stage: Stage, parameters: &[f32]) -> Kernel {
        let floor = if stage.relu { 0.0 } else { f32::NEG_INFINITY };
        match stage.work {
            Work::Planes => Kernel::Planes,
            Work::Sparse { layer } => match &program.layers[layer] {
                layer if layer.outputs == 1 && !stage.relu => Kernel::LoneSum(
                    parameters[layer.weights.clone()].to_vec(),
                    parameters[layer.bias.clone()].iter().sum(),
                ),
                layer => Kernel::Embedding(Embedding::new(layer, parameters, floor)),
            },
            Work::Product { from, layer } => {
                let (layer, input) = (&program.layers[layer], self.layout(from));
                if input.is_grid() {
                    let offsets =
                        (0..layer.reads.rows).map(|row| row * input.row() * input.pitch).collect();
                    let tiled = Tiled::new(layer, parameters, input.pitch, offsets, floor);
                    if layer.slides {
                        Kernel::Convolution(from, tiled)
                    } else {
                        Kernel::Flattening(from, tiled)
                    }
                } else if layer.outputs == 1 && !stage.relu {
                    Kernel::Dot(from, Dot::new(layer, parameters))
                } else {
                    Kernel::Dense(from, Dense::new(layer, parameters, floor))
                }
            }
        }
    }

    /// Fills `out`, the value of `stage`, for `rows` of `inputs`.
    fn run(
        &self,
        (stage, kernel): &(Stage, Kernel),
        (inputs, rows): (&Sparse, Range<usize>),
        values: &[Vec<Line>],
        out: &mut [Line],
    ) {
        let (layout, boards) = (self.layout(stage.value), rows.len());
        let inner = |value: Value| &values[value][self.layout(value).inner(boards)];
        let depth = |value: Value| self.layout(value).pitch / LANES;
        match kernel {
            Kernel::Planes => draw(layout, inputs, rows, floats_mut(out)),
            Kernel::Embedding(embedding) => embedding.apply(inputs, rows, out),
            Kernel::LoneSum(weights, bias) => {
                for (row, out) in rows.zip(floats_mut(out).iter_mut().step_by(LANES)) {
                    let terms = inputs.row(row).iter().map(|&input| weights[usize::from(input)]);
                    *out = terms.sum::<f32>() + bias;
                }
            }
            Kernel::Dense(from, dense) => {
                assert!(stage.plus.is_none(), "no kernel adds to a dense layer");
                dense.apply(inner(*from), depth(*from), out);
            }
            Kernel::Dot(from, dot) => {
                let (out, plus) = (floats_mut(out), stage.plus.map(|plus| floats(inner(plus))));
                dot.apply(inner(*from), depth(*from), |row, sum| {
                    out[row * LANES] = plus.map_or(sum, |plus| sum + plus[row * LANES]);
                });
            }
            Kernel::Convolution(from, tiled) => {
                let (out, pitch) = (&mut out[layout.inner(boards)], self.layout(*from).pitch);
                tiled.apply(floats(&values[*from]), pitch, stage.plus.map(inner), out);
                let (Shape { rows, columns, .. }, depth) = (layout.shape, depth(stage.value));
                for (row, lines) in out.chunks_mut(layout.row() * depth).enumerate() {
                    let real = if row % (rows + 1) == rows { 0 } else { columns };
                    lines[real * depth..].fill(Line::default());
                }
            }
            Kernel::Flattening(from, tiled) => {
                let stride = self.layout(*from).area() * self.layout(*from).pitch;
                let out = &mut out[layout.inner(boards)];
                tiled.apply(floats(inner(*from)), stride, stage.plus.map(inner), out);
            }
        }
    }
}

/// Writes the planes of `rows`, as [`Op::Planes`](crate::network::Op::Planes) says.
fn draw(layout: Layout, inputs: &Sparse, rows: Range<usize>, out: &mut [f32]) {
    let (Shape { columns, channels, .. }, cells) = (layout.shape, layout.shape.cells());
    out.fill(0.0);
    for (board, row) in rows.enumerate() {
        let out = &mut out[(layout.margin() + board * layout.area()) * channels..];
        let mut set = |cell: usize, plane: usize| {
            out[(cell / columns * layout.row() + cell % columns) * channels + plane] = 1.0
        };
        let ones = (channels == 2).then_some(cells);
        for input in inputs.row(row).iter().map(|&input| usize::from(input)).chain(ones) {
            match input.checked_sub(cells) {
                None => set(input, 0),
                Some(plane) => (0..cells).for_each(|cell| set(cell, 1 + plane)),
            }
        }
    }
}

impl Evaluator for Runner {
    fn forward(&self, inputs: &Sparse) -> crate::Result<Vec<f32>> {
        let (most, last) = (self.block.min(inputs.len()), self.layouts.len() - 1);
        let Layout { shape, pitch } = self.layout(last);
        let blank = |layout: &Option<Layout>| layout.map_or(Vec::new(), |own| own.blank(most));
        let mut values: Vec<_> = self.layouts.iter().map(blank).collect();
        let mut out = Vec::with_capacity(inputs.len() * shape.channels);
        for start in (0..inputs.len()).step_by(self.block) {
            let rows = start..inputs.len().min(start + self.block);
            for pass in &self.passes {
                let (earlier, own) = values.split_at_mut(pass.0.value);
                self.run(pass, (inputs, rows.clone()), earlier, &mut own[0]);
            }
            for row in floats(&values[last]).chunks(pitch).take(rows.len()) {
                out.extend_from_slice(&row[..shape.channels]);
            }
        }
        Ok(out)
    }
}
