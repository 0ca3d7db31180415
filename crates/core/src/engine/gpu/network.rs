//! A program on the device: where its parameters lie, and its forward pass.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, groups,
    kernels::{
        GROUP,
        cells::{Flatten, Gather, Planes, Pooling, Spread, Spreading, plane_table},
        encode::Encoding,
        norm::{Cells, Normalise},
        product::{Geometry, Pass, Product},
        sparse::SumRows,
    },
};
use crate::network::{Blueprint, LayerKind, Op, Program, Stage, Value, Work};

/// Where a layer lies among the device's parameters, which pad channels to whole quads. The padding
/// starts at zero and gets no gradient.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// Its first quad.
    pub start: usize,
    /// A row for each input, and then one for the bias if it has one.
    pub rows: usize,
    /// Quads in a row.
    pub width: usize,
    /// Rows for each cell of input.
    pitch: usize,
}

impl Place {
    pub fn quads(self) -> usize {
        self.rows * self.width
    }
}

#[derive(Debug)]
pub(crate) struct Network {
    pub gpu: Arc<Gpu>,
    pub blueprint: Blueprint,
    pub encoding: Encoding,
    pub program: Program,
    pub stages: Vec<Stage>,
    pub(super) places: Vec<Place>,
    /// What each float of the planes shows, if it has planes.
    plane_table: Option<Handle>,
}

impl Network {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint) -> Self {
        let (program, mut places, mut start) = (blueprint.program(), Vec::new(), 0);
        for (index, layer) in program.layers.iter().enumerate() {
            let is_product = matches!(layer.kind, LayerKind::Linear | LayerKind::Convolution);
            let pitch = layer.reads.channels.next_multiple_of(if is_product { 4 } else { 1 });
            let rows = layer.reads.cells() * pitch + usize::from(!layer.bias.is_empty());
            places.push(Place { start, rows, width: layer.outputs.div_ceil(4), pitch });
            start += places[index].quads();
        }
        let (encoding, stages) = (Encoding::of(blueprint), program.stages());
        let planes = program.ops.iter().position(|&op| op == Op::Planes);
        let table = planes.map(|value| plane_table(&program, program.shapes[value].channels));
        let plane_table = table.map(|table| gpu.enter(|| gpu.upload(table)));
        Self { gpu, blueprint: blueprint.clone(), encoding, program, stages, places, plane_table }
    }

    /// Quads of parameters.
    pub fn quads(&self) -> usize {
        self.places.iter().map(|place| place.quads()).sum()
    }

    /// Calls `visit` with each row of parameters: where it starts on the host and on the device,
    /// and its length.
    fn each_row(&self, mut visit: impl FnMut(usize, usize, usize)) {
        for (layer, place) in self.program.layers.iter().zip(&self.places) {
            let channels = layer.reads.channels;
            for (row, host) in
                (layer.weights.start..layer.bias.end).step_by(layer.outputs).enumerate()
            {
                let padded = row / channels * place.pitch + row % channels;
                visit(host, 4 * (place.start + padded * place.width), layer.outputs);
            }
        }
    }

    /// Uploads floats that are laid out as the parameters are.
    pub fn upload(&self, values: &[f32]) -> Handle {
        let mut padded = vec![0.0f32; 4 * self.quads()];
        self.each_row(|host, device, length| {
            padded[device..][..length].copy_from_slice(&values[host..][..length])
        });
        self.gpu.upload(padded)
    }

    /// The reverse of [`Self::upload`].
    pub fn download(&self, buffer: &Handle) -> crate::Result<Vec<f32>> {
        let (padded, mut values) =
            (self.gpu.read(buffer)()?, vec![0.0; self.program.parameter_count()]);
        self.each_row(|host, device, length| {
            values[host..][..length].copy_from_slice(&padded[device..][..length])
        });
        Ok(values)
    }

    /// The boards that go through the network for one sample.
    pub fn boards_in_sample(&self) -> usize {
        self.blueprint.boards_in_sample()
    }

    /// Quads of `value` for one board.
    pub fn quads_of(&self, value: Value) -> usize {
        let shape = self.program.shapes[value];
        shape.cells() * shape.channels.div_ceil(4)
    }

    /// The rows of a stage's matrices, for `boards` boards.
    pub fn cells(&self, stage: Stage, boards: usize) -> usize {
        boards * self.program.shapes[stage.value].cells()
    }

    pub fn geometry(&self, from: Value, layer: usize) -> Geometry {
        let (shape, reads) = (self.program.shapes[from], self.program.layers[layer].reads);
        let width = self.places[layer].width;
        if self.program.layers[layer].kind == LayerKind::Convolution {
            let (grid, window) = ((shape.rows, shape.columns), (reads.rows, reads.columns));
            Geometry { grid, window, channels: shape.channels.div_ceil(4), width }
        } else {
            Geometry { grid: (1, 1), window: (1, 1), channels: self.quads_of(from), width }
        }
    }

    /// Each stage's value, for `boards` rows of `bits`.
    pub fn forward(&self, parameters: &Handle, bits: &Handle, boards: usize) -> Values {
        let (gpu, mut values) = (&self.gpu, Values(vec![None; self.program.ops.len()]));
        let shapes = &self.program.shapes;
        for &stage in &self.stages {
            let quads = boards * self.quads_of(stage.value);
            let (out, threads) = (gpu.empty(4 * quads), groups(quads.div_ceil(GROUP)));
            match stage.work {
                Work::Planes => {
                    let kernel =
                        Planes { inputs: self.program.inputs, quads: self.quads_of(stage.value) };
                    let table = self.plane_table.as_ref().expect("it has planes");
                    gpu.launch("", (kernel, threads), [bits, table, &out], [quads]);
                }
                Work::Sparse { layer } => {
                    let (Place { start, width, .. }, own) =
                        (self.places[layer], &self.program.layers[layer]);
                    let biased = !own.bias.is_empty();
                    let kernel = SumRows { inputs: own.inputs, width, biased, relu: stage.relu };
                    gpu.launch(
                        &own.name,
                        (kernel, threads),
                        [bits, parameters, &out],
                        [boards, start],
                    );
                }
                Work::Product { from, layer } => {
                    let (rows, work) =
                        (self.cells(stage, boards), (Pass::Forward, self.geometry(from, layer)));
                    gpu.launch(
                        &self.program.layers[layer].name,
                        Product::plan(work, (stage.relu, stage.plus.is_some()), rows, 1, gpu.busy),
                        [values.of(from), parameters, values.of(stage.plus.unwrap_or(from)), &out],
                        [rows, self.places[layer].start, 0, 0],
                    );
                }
                Work::Norm { from, layer } => {
                    let (cells, count) =
                        (Cells { channels: shapes[from].channels }, self.cells(stage, boards));
                    gpu.launch(
                        &self.program.layers[layer].name,
                        (Normalise { cells, relu: stage.relu }, groups(cells.groups(count))),
                        [values.of(from), parameters, &out],
                        [count, self.places[layer].start],
                    );
                }
                Work::Mean { from } => {
                    let kernel = Gather {
                        pooling: Pooling::new(shapes[from], shapes[stage.value]),
                        mean: true,
                    };
                    gpu.launch("", (kernel, threads), [values.of(from), &out], [quads]);
                }
                Work::Spread { grid, pooled } => {
                    let kernel = Spread(Pooling::new(shapes[grid], shapes[pooled]), Spreading::Sum);
                    gpu.launch(
                        "",
                        (kernel, threads),
                        [values.of(pooled), values.of(grid), &out],
                        [quads],
                    );
                }
                Work::Flatten { from } => {
                    let kernel = Flatten { grid: shapes[from], backward: false };
                    let threads = groups((4 * quads).div_ceil(GROUP));
                    gpu.launch("", (kernel, threads), [values.of(from), &out], [4 * quads]);
                }
            }
            values.0[stage.value] = Some(out);
        }
        values
    }
}

/// The buffers of a forward pass.
#[derive(Debug)]
pub(crate) struct Values(Vec<Option<Handle>>);

impl Values {
    pub fn of(&self, value: Value) -> &Handle {
        self.0[value].as_ref().expect("an earlier stage gives it")
    }

    pub fn outputs(&self) -> &Handle {
        self.of(self.0.len() - 1)
    }
}
