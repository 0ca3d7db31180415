//! A network as a list of operations over named tensors.
//!
//! The parameter layout, the first weights, inference, Burn's graph, the GPU's kernels and ONNX each
//! follow from that list, so an architecture only has to write it.

use std::ops::Range;

/// The result of an operation: its place in the list.
pub(crate) type Value = usize;

/// What a value holds for each sample: a grid of cells, row by row from the floor, each with the
/// same channels. A plain vector is a grid of one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl Shape {
    fn vector(channels: usize) -> Self {
        Self { rows: 1, columns: 1, channels }
    }

    pub fn cells(self) -> usize {
        self.rows * self.columns
    }
}

/// An operation. `layer` is an index into [`Program::layers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// The inputs as a grid, laid out as [`Program::planes`] says.
    Planes,
    /// A linear layer on the one-hot input, which is a sum of rows of its weights.
    SparseLinear {
        layer: usize,
    },
    /// A linear layer on all of a value's cells and channels.
    Linear {
        from: Value,
        layer: usize,
    },
    /// A convolution over a zero-padded grid.
    Convolution {
        from: Value,
        layer: usize,
    },
    /// Brings each cell's channels to mean 0 and variance 1, and then gives each a gain and a bias.
    Norm {
        from: Value,
        layer: usize,
    },
    /// The mean over a grid's rows, and over its columns too if the result has only one.
    Mean(Value),
    /// A grid as a vector, channel by channel.
    Flatten(Value),
    /// The second may be a vector, which is added to each cell of the first.
    Add(Value, Value),
    Relu(Value),
}

/// What [`Op::Norm`] adds to the variance, as PyTorch does.
pub(crate) const NORM_EPSILON: f32 = 1e-5;

/// What one channel of one cell of [`Op::Planes`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plane {
    Input(usize),
    Constant(bool),
}

/// What a [`Layer`]'s weights do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayerKind {
    /// A row for each one-hot input.
    Sparse,
    Linear,
    Convolution,
    /// One row, of gains.
    Norm,
}

impl Op {
    /// The values that it reads.
    pub fn operands(self) -> Vec<Value> {
        match self {
            Self::Planes | Self::SparseLinear { .. } => Vec::new(),
            Self::Linear { from, .. }
            | Self::Convolution { from, .. }
            | Self::Norm { from, .. } => vec![from],
            Self::Mean(from) | Self::Flatten(from) | Self::Relu(from) => vec![from],
            Self::Add(a, b) => vec![a, b],
        }
    }
}

/// A weight matrix and the bias that follows it. Weights are stored input by input, so that one
/// input's weights lie together, and inputs run over cells and then channels.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub name: String,
    /// The cells and channels that one output is made from.
    pub reads: Shape,
    pub kind: LayerKind,
    pub inputs: usize,
    pub outputs: usize,
    pub weights: Range<usize>,
    /// Empty if it has none.
    pub bias: Range<usize>,
    /// The variance of its first weights.
    pub variance: f32,
    /// The length of the chain of plain layers that it is one of, or else 1.
    pub chain: usize,
}

impl Layer {
    /// The places, among the parameters, of the weights that lead to `output`.
    pub(super) fn weights_into(&self, output: usize) -> impl Iterator<Item = usize> {
        self.weights.clone().skip(output).step_by(self.outputs)
    }

    /// Those of the weights that lead from `input`.
    pub(super) fn weights_from(&self, input: usize) -> impl Iterator<Item = usize> {
        self.weights.clone().skip(input * self.outputs).take(self.outputs)
    }
}

/// How a layer's first weights are drawn.
#[derive(Clone, Copy)]
pub(super) enum Init {
    /// With variance `gain / inputs`. A gain of 2 is He's, for a layer before a ReLU.
    Gain(f32),
    /// With He's variance, for one of a chain of `n` layers between ReLUs.
    Chained(usize),
    /// With variance `1 / (inputs × n)`, for one of about `n` layers that add to a residual path.
    OneOf(usize),
    Variance(f32),
}

/// The operations in the order that they run. The last one gives the outputs.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// The number of one-hot inputs.
    pub inputs: usize,
    pub ops: Vec<Op>,
    /// The shape of each operation's value.
    pub shapes: Vec<Shape>,
    /// In the order of the parameters.
    pub layers: Vec<Layer>,
    /// For each cell of [`Op::Planes`], each channel. Empty if there is no such operation.
    pub planes: Vec<Plane>,
}

impl Program {
    pub(super) fn new(inputs: usize) -> Self {
        Self { inputs, ops: Vec::new(), shapes: Vec::new(), layers: Vec::new(), planes: Vec::new() }
    }

    pub fn parameter_count(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.bias.end)
    }

    /// The parameters of the first layer, which come before all others.
    pub fn first_layer_size(&self) -> usize {
        self.layers[0].bias.end
    }

    pub fn output(&self) -> Value {
        self.ops.len() - 1
    }

    /// The multiply-adds of one forward pass, leaving out the sums of rows.
    pub fn multiply_adds(&self) -> usize {
        let cost = |(op, shape): (&Op, &Shape)| match *op {
            Op::Linear { layer, .. } | Op::Convolution { layer, .. } => {
                shape.cells() * self.layers[layer].weights.len()
            }
            _ => 0,
        };
        self.ops.iter().zip(&self.shapes).map(cost).sum()
    }

    /// The additions that each input which is on costs, in the sums of rows.
    pub fn additions_for_input(&self) -> usize {
        let sparse = self.layers.iter().filter(|layer| layer.kind == LayerKind::Sparse);
        sparse.map(|layer| layer.outputs).sum()
    }

    /// Whether `value` comes from a ReLU.
    pub fn is_relu(&self, value: Value) -> bool {
        matches!(self.ops[value], Op::Relu(_))
    }

    /// For each of [`Self::planes`], its place among the inputs, if a 0 and a 1 follow those.
    pub fn plane_sources(&self) -> impl Iterator<Item = usize> {
        self.planes.iter().map(|plane| match *plane {
            Plane::Input(input) => input,
            Plane::Constant(on) => self.inputs + usize::from(on),
        })
    }

    fn push(&mut self, op: Op, shape: Shape) -> Value {
        self.ops.push(op);
        self.shapes.push(shape);
        self.output()
    }

    fn layer(
        &mut self,
        (name, kind): (&str, LayerKind),
        reads: Shape,
        outputs: usize,
        init: Init,
    ) -> usize {
        let (start, inputs) = (self.parameter_count(), reads.cells() * reads.channels);
        let weights = start..start + inputs * outputs;
        self.layers.push(Layer {
            name: name.into(),
            reads,
            kind,
            inputs,
            outputs,
            bias: weights.end..weights.end + outputs,
            weights,
            variance: match init {
                Init::Gain(gain) => gain / inputs as f32,
                Init::Chained(_) => 2.0 / inputs as f32,
                Init::OneOf(layers) => 1.0 / (inputs * layers) as f32,
                Init::Variance(variance) => variance,
            },
            chain: if let Init::Chained(layers) = init { layers } else { 1 },
        });
        self.layers.len() - 1
    }

    /// `channels` gives those of the cell in a row and a column.
    pub(super) fn planes(
        &mut self,
        rows: usize,
        columns: usize,
        channels: impl Fn(usize, usize) -> Vec<Plane>,
    ) -> Value {
        let cells = rows * columns;
        self.planes =
            (0..cells).flat_map(|cell| channels(cell / columns, cell % columns)).collect();
        self.push(Op::Planes, Shape { rows, columns, channels: self.planes.len() / cells })
    }

    pub(super) fn sparse_linear(&mut self, name: &str, outputs: usize, init: Init) -> Value {
        let layer =
            self.layer((name, LayerKind::Sparse), Shape::vector(self.inputs), outputs, init);
        self.push(Op::SparseLinear { layer }, Shape::vector(outputs))
    }

    /// Takes the bias from the latest layer.
    pub(super) fn drop_bias(&mut self) {
        if let Some(layer) = self.layers.last_mut() {
            layer.bias.end = layer.bias.start;
        }
    }

    pub(super) fn linear(&mut self, name: &str, from: Value, outputs: usize, init: Init) -> Value {
        let layer = self.layer((name, LayerKind::Linear), self.shapes[from], outputs, init);
        self.push(Op::Linear { from, layer }, Shape::vector(outputs))
    }

    /// Its window has an odd number of rows and of columns.
    pub(super) fn convolution(
        &mut self,
        name: &str,
        from: Value,
        (rows, columns): (usize, usize),
        channels: usize,
        init: Init,
    ) -> Value {
        let grid = self.shapes[from];
        let window = Shape { rows, columns, ..grid };
        let layer = self.layer((name, LayerKind::Convolution), window, channels, init);
        self.push(Op::Convolution { from, layer }, Shape { channels, ..grid })
    }

    pub(super) fn norm(&mut self, name: &str, from: Value) -> Value {
        let (shape, init) = (self.shapes[from], Init::Variance(0.0));
        let layer = self.layer((name, LayerKind::Norm), Shape::vector(1), shape.channels, init);
        self.push(Op::Norm { from, layer }, shape)
    }

    /// `columns` is 1, or as many as the grid has.
    pub(super) fn mean(&mut self, from: Value, columns: usize) -> Value {
        self.push(Op::Mean(from), Shape { rows: 1, columns, ..self.shapes[from] })
    }

    pub(super) fn flatten(&mut self, from: Value) -> Value {
        let grid = self.shapes[from];
        self.push(Op::Flatten(from), Shape::vector(grid.cells() * grid.channels))
    }

    pub(super) fn add(&mut self, a: Value, b: Value) -> Value {
        self.push(Op::Add(a, b), self.shapes[a])
    }

    pub(super) fn relu(&mut self, from: Value) -> Value {
        self.push(Op::Relu(from), self.shapes[from])
    }
}
