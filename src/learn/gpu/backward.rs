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
    kernels::{
        GROUP,
        product::{Pass, Product},
        sparse::SpreadRows,
    },
    network::{Network, Values},
    parts::Spans,
};
use crate::network::{Stage, Value, Work};

type Tracked = FloatTensor<Autodiff<CubeBackend>>;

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
            let from = match stage.work {
                Work::Planes => {
                    tracked[stage.value] = Some(track(buffer));
                    continue;
                }
                Work::Sparse { .. } => None,
                Work::Product { from, .. } => Some(from),
            };
            let node = |value: Option<Value>| {
                value.and_then(|value| tracked[value].as_ref()).unwrap_or(&parameters).node()
            };
            let parents = [node(from), node(stage.plus), parameters.node()];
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

    fn sum_weight_gradient(&self, stage: Stage, gradient: &Handle) {
        let (network, rows) = (&self.network, self.network.cells(stage, self.boards));
        let (Work::Sparse { layer } | Work::Product { layer, .. }) = stage.work else { return };
        let (Spans { length, count, start }, place) = (self.spans[layer], network.places[layer]);
        let label = format!("{} weights' gradient", network.program.layers[layer].name);
        let numbers = [rows, start, length, self.accumulate.into()];
        if let Work::Product { from, .. } = stage.work {
            let work = (Pass::Weights, network.geometry(from, layer));
            let buffers = [self.values.of(from), gradient, gradient, &self.partials];
            network.gpu.launch(
                &label,
                Product::plan(work, (false, false), rows, count, network.gpu.busy),
                buffers,
                numbers,
            );
        } else {
            let kernel = SpreadRows { inputs: network.program.inputs, width: place.width };
            let groups = [place.rows, count, place.width.div_ceil(GROUP)];
            network.gpu.launch(
                &label,
                (kernel, groups),
                [&self.bits, gradient, &self.partials],
                numbers,
            );
        }
    }

    fn input_gradient(
        &self,
        stage: Stage,
        (from, layer): (Value, usize),
        gradient: &Handle,
    ) -> Handle {
        let (network, rows) = (&self.network, self.network.cells(stage, self.boards));
        let out = network.gpu.empty(4 * self.boards * network.quads_of(from));
        let work = (Pass::Inputs, network.geometry(from, layer));
        network.gpu.launch(
            &format!("{} inputs' gradient", network.program.layers[layer].name),
            Product::plan(
                work,
                (self.follows_relu(from), stage.plus == Some(from)),
                rows,
                1,
                network.gpu.busy,
            ),
            [gradient, &self.parameters, self.values.of(from), &out],
            [rows, network.places[layer].start, 0, 0],
        );
        out
    }

    fn follows_relu(&self, value: Value) -> bool {
        self.network.stages.iter().any(|stage| stage.value == value && stage.relu)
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
        let Work::Product { from, layer } = stage.work else { return };
        if let Some(input) = input {
            let found = part.input_gradient(stage, (from, layer), &gradient.handle);
            gradients.register::<CubeBackend>(input.id, part.tensor(&found));
        }
        if let Some((value, plus)) = stage.plus.filter(|&plus| plus != from).zip(plus) {
            assert!(!part.follows_relu(value), "no kernel applies that ReLU's gradient");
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
