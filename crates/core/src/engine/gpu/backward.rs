//! The backward pass. Each stage is an operation of Burn's autodiff, which orders them, adds up
//! the gradients of a value that several read, and frees each when it is done with.
//!
//! The gradient that flows is that of a stage's sum, before its ReLU: a stage applies the ReLU's
//! gradient for the stage that fed it. Gradients of parameters go straight to the partial sums.

use std::sync::Arc;

use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::NoCheckpointing},
    grads::Gradients,
    ops::{Backward, Ops, OpsKind},
};
use burn_backend::{AutodiffBackend, DType, Shape, tensor::FloatTensor};
use burn_cubecl::{
    CubeBackend,
    cubecl::{server::Handle, zspace::metadata::Metadata},
    tensor::CubeTensor,
};

use super::{
    Network, groups,
    kernels::{
        GROUP,
        cells::{Flatten, Gather, Pooling, Spread, Spreading},
        norm::{Cells, NormInputs, NormWeights},
        product::{Pass, Product},
        sparse::SpreadRows,
    },
    network::Values,
    parts::Spans,
};
use crate::network::{Stage, Value, Work};

type Tracked = FloatTensor<Autodiff<CubeBackend>>;

/// The value that a stage works on.
fn input_of(stage: Stage) -> Option<Value> {
    match stage.work {
        Work::Planes | Work::Sparse { .. } => None,
        Work::Product { from, .. } | Work::Norm { from, .. } => Some(from),
        Work::Mean { from } | Work::Flatten { from } | Work::Spread { pooled: from, .. } => {
            Some(from)
        }
    }
}

/// The value to which it adds its result.
fn added_to(stage: Stage) -> Option<Value> {
    if let Work::Spread { grid, .. } = stage.work { Some(grid) } else { stage.plus }
}

/// One part of a batch, after its forward pass.
#[derive(Debug)]
pub(super) struct Part {
    pub network: Arc<Network>,
    pub parameters: Handle,
    pub bits: Handle,
    pub values: Values,
    pub boards: usize,
    pub spans: Vec<Spans>,
    pub partials: Handle,
    /// Whether the partial sums hold those of earlier parts.
    pub accumulate: bool,
}

impl Part {
    /// Adds the gradient of every parameter to the partial sums, given that of the outputs.
    pub fn backward(self, output_gradient: Handle) {
        let part = Arc::new(self);
        let track = |buffer: &Handle| Autodiff::<CubeBackend>::from_inner(part.tensor(buffer));
        let parameters = track(&part.parameters).require_grad();
        let mut tracked: Vec<Option<Tracked>> = vec![None; part.network.program.ops.len()];
        for &stage in &part.network.stages {
            let buffer = part.values.of(stage.value);
            if stage.work == Work::Planes {
                tracked[stage.value] = Some(track(buffer));
                continue;
            }
            let node = |value: Option<Value>| {
                value.and_then(|value| tracked[value].as_ref()).unwrap_or(&parameters).node()
            };
            let parents = [node(input_of(stage)), node(added_to(stage)), parameters.node()];
            let step = StageStep(part.clone(), stage).prepare::<NoCheckpointing>(parents);
            tracked[stage.value] = Some(step.compute_bound().stateless(part.tensor(buffer)));
        }
        let outputs = tracked.pop().flatten().expect("the last stage gives the outputs");
        // Burn starts from ones in the shape of the root. An empty root spares that launch.
        let mut root = part.tensor(&output_gradient);
        *root.meta = Metadata::new([0], [1]);
        if let OpsKind::Tracked(seed) =
            Seed.prepare::<NoCheckpointing>([outputs.node()]).compute_bound().stateful()
        {
            seed.finish(part.tensor(&output_gradient), root).backward();
        }
    }

    fn tensor(&self, buffer: &Handle) -> CubeTensor {
        let (gpu, shape) = (&self.network.gpu, Shape::new([buffer.size_in_used() as usize / 4]));
        CubeTensor::new_contiguous(
            gpu.client.clone(),
            gpu.device.clone(),
            shape,
            buffer.clone(),
            DType::F32,
        )
    }

    /// The label and the numbers of the kernel that sums the gradient of a stage's `layer`.
    fn summing(&self, stage: Stage, layer: usize) -> (String, [usize; 4]) {
        let (network, Spans { length, start, .. }) = (&self.network, self.spans[layer]);
        let label = format!("{} weights' gradient", network.program.layers[layer].name);
        (label, [network.cells(stage, self.boards), start, length, self.accumulate.into()])
    }

    /// A norm's is summed with its [`Self::input_gradient`].
    fn sum_weight_gradient(&self, stage: Stage, gradient: &Handle) {
        let (Work::Sparse { layer } | Work::Product { layer, .. }) = stage.work else { return };
        let (network, (label, numbers)) = (&self.network, self.summing(stage, layer));
        let (gpu, count, place) = (&network.gpu, self.spans[layer].count, network.places[layer]);
        if let Work::Product { from, .. } = stage.work {
            let work = (Pass::Weights, network.geometry(from, layer));
            let kernel = Product::plan(work, (false, false), numbers[0], count, gpu.busy);
            gpu.launch(
                &label,
                kernel,
                [self.values.of(from), gradient, gradient, &self.partials],
                numbers,
            );
        } else {
            let kernel = SpreadRows { inputs: network.program.inputs, width: place.width };
            let groups = [place.rows, count, place.width.div_ceil(GROUP)];
            gpu.launch(&label, (kernel, groups), [&self.bits, gradient, &self.partials], numbers);
        }
    }

    fn input_gradient(&self, stage: Stage, from: Value, gradient: &Handle) -> Handle {
        let (network, rows) = (&self.network, self.network.cells(stage, self.boards));
        let (Network { gpu, program, places, .. }, input) = (&**network, self.values.of(from));
        let (quads, relu) = (self.boards * network.quads_of(from), program.is_relu(from));
        let (out, threads) = (gpu.empty(4 * quads), groups(quads.div_ceil(GROUP)));
        let (shape, own) = (program.shapes[from], program.shapes[stage.value]);
        let name = stage.work.layer().map_or("", |layer| &program.layers[layer].name);
        let label = &format!("{name} inputs' gradient");
        match stage.work {
            Work::Product { layer, .. } => {
                let work = (Pass::Inputs, network.geometry(from, layer));
                let kernel =
                    Product::plan(work, (relu, stage.plus == Some(from)), rows, 1, gpu.busy);
                let numbers = [rows, places[layer].start, 0, 0];
                gpu.launch(label, kernel, [gradient, &self.parameters, input, &out], numbers);
            }
            Work::Mean { .. } => {
                let kernel = Spread(Pooling::new(shape, own), Spreading::Share { relu });
                gpu.launch(label, (kernel, threads), [gradient, input, &out], [quads]);
            }
            _ if relu => unreachable!("no other kernel applies a ReLU's gradient"),
            Work::Norm { layer, .. } => {
                let (cells, moments) = (Cells { channels: shape.channels }, gpu.empty(2 * rows));
                let kernel = (NormInputs(cells), groups(cells.groups(rows)));
                let buffers = [input, &self.parameters, gradient, &out, &moments];
                gpu.launch(label, kernel, buffers, [rows, places[layer].start]);
                let (label, numbers) = self.summing(stage, layer);
                let groups = [places[layer].width.div_ceil(GROUP), self.spans[layer].count, 1];
                let buffers = [input, &moments, gradient, &self.partials];
                gpu.launch(&label, (NormWeights(cells), groups), buffers, numbers);
            }
            Work::Spread { .. } => {
                let kernel = Gather { pooling: Pooling::new(own, shape), mean: false };
                gpu.launch(label, (kernel, threads), [gradient, &out], [quads]);
            }
            Work::Flatten { .. } => {
                let kernel =
                    (Flatten { grid: shape, backward: true }, groups((4 * quads).div_ceil(GROUP)));
                gpu.launch(label, kernel, [gradient, &out], [4 * quads]);
            }
            Work::Planes | Work::Sparse { .. } => unreachable!("they read no value"),
        }
        out
    }
}

/// Its parents are the stage's input, the value that it adds, and the parameters.
#[derive(Debug)]
struct StageStep(Arc<Part>, Stage);

impl Backward<CubeBackend, 3> for StageStep {
    type State = ();

    fn backward(self, ops: Ops<(), 3>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (Self(part, stage), [input, plus, _]) = (self, ops.parents);
        let gradient = gradients.consume::<CubeBackend>(&ops.node);
        part.sum_weight_gradient(stage, &gradient.handle);
        let Some(from) = input_of(stage) else { return };
        if let Some(input) = input {
            let found = part.input_gradient(stage, from, &gradient.handle);
            gradients.register::<CubeBackend>(input.id, part.tensor(&found));
        }
        if let Some((value, plus)) = added_to(stage).filter(|&plus| plus != from).zip(plus) {
            assert!(!part.network.program.is_relu(value), "no kernel applies that ReLU's gradient");
            gradients.register::<CubeBackend>(plus.id, gradient);
        }
    }
}

/// Gives the outputs the gradient that the loss's kernel found.
#[derive(Debug)]
struct Seed;

impl Backward<CubeBackend, 1> for Seed {
    type State = CubeTensor;

    fn backward(self, ops: Ops<CubeTensor, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        if let [Some(outputs)] = ops.parents {
            gradients.register::<CubeBackend>(outputs.id, ops.state);
        }
    }
}
