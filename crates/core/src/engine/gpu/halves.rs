//! A large layer in half precision. Its operands are rounded to f16, CubeCL's matrix product sums
//! them in f32, on tensor cores if it can reach any, and all else stays in f32.

use burn_cubecl::cubecl::{
    ir::{ElemType, FloatKind},
    prelude::TensorBinding,
    server::Handle,
};
use cubek::{
    matmul::{
        definition::{MatmulElems, MatmulGlobalElems},
        launch::launch_ref,
        multi_level::Strategy,
    },
    std::InputBinding,
};

use super::{
    Gpu, groups,
    kernels::{
        GROUP,
        halves::{Finish, Narrow, Operand, SCALE, SCALE_FLOATS},
        product::{Geometry, Pass},
    },
};
use crate::engine::KernelTime;

const HALF: ElemType = ElemType::Float(FloatKind::F16);
const SINGLE: ElemType = ElemType::Float(FloatKind::F32);

/// A layer with fewer inputs or outputs would spend more on rounding than it saved.
pub(super) const LARGE: usize = 64;

impl Gpu {
    pub fn has_f16(&self) -> bool {
        self.client.properties().supports_type(HALF)
    }

    /// Whether it has cooperative matrices, which a card runs on its tensor cores, for f16.
    pub fn has_tensor_cores(&self) -> bool {
        let sizes = &self.client.features().matmul.cmma;
        sizes.iter().any(|size| (size.a_type, size.b_type, size.cd_type) == (HALF, HALF, SINGLE))
    }
}

/// The loss scale that a run starts with. It leaves room for a sample's gradient of 256.
pub(super) fn first_scale(batch: usize) -> Vec<f32> {
    let mut floats = vec![0.0; SCALE_FLOATS];
    floats[SCALE] = 256.0 * batch.next_power_of_two() as f32;
    floats
}

/// A stack of matrices.
struct Matrices {
    buffer: Handle,
    shape: [usize; 3],
    strides: [usize; 3],
}

impl Matrices {
    fn new(buffer: Handle, shape @ [_, rows, columns]: [usize; 3]) -> Self {
        Self { buffer, shape, strides: [rows * columns, columns, 1] }
    }

    /// The rows of one matrix, cut into `count`.
    fn cut(self, count: usize) -> Self {
        Self::new(self.buffer, [count, self.shape[1] / count, self.shape[2]])
    }

    fn transposed(mut self) -> Self {
        self.shape.swap(1, 2);
        self.strides.swap(1, 2);
        self
    }

    #[allow(unsafe_code)]
    fn binding(&self) -> TensorBinding {
        // SAFETY: each buffer is made for its shape, which cutting and transposing keep within it.
        unsafe {
            TensorBinding::from_raw_parts(
                self.buffer.clone(),
                self.strides.into(),
                self.shape.into(),
            )
        }
    }
}

/// One layer, at work on `rows` cells.
pub(super) struct HalfLayer<'a> {
    pub gpu: &'a Gpu,
    pub label: &'a str,
    pub layer: Geometry,
    pub rows: usize,
    pub scale: &'a Handle,
}

impl HalfLayer<'_> {
    /// Writes its output. `options` say whether a ReLU follows, and whether `plus` is added.
    pub fn forward(
        &self,
        input: &Handle,
        (parameters, start): (&Handle, usize),
        options: (bool, bool),
        [plus, out]: [&Handle; 2],
    ) {
        let patches = self.narrow(Operand::Patches, (input, 0), (self.rows, self.rows));
        let rows = (4 * self.layer.depth() + 1, patches.shape[2]);
        let sums = self.multiply(patches, self.narrow(Operand::Weights, (parameters, start), rows));
        let quads = self.rows * self.layer.width;
        self.finish(Pass::Forward, options, [&sums, plus, plus, out], [quads, 0, 0]);
    }

    /// Writes the gradient of its input to `out`.
    pub fn input_gradient(
        &self,
        gradient: &Handle,
        (parameters, start): (&Handle, usize),
        options: (bool, bool),
        [input, out]: [&Handle; 2],
    ) {
        let patches = self.narrow(Operand::GradientPatches, (gradient, 0), (self.rows, self.rows));
        let channels = 4 * self.layer.channels;
        let weights =
            self.narrow(Operand::WeightsByChannel, (parameters, start), (channels, channels));
        let (sums, quads) =
            (self.multiply(patches, weights.transposed()), self.rows * channels / 4);
        self.finish(Pass::Inputs, options, [&sums, gradient, input, out], [quads, 0, 0]);
    }

    /// Writes the gradient of its weights and bias, for each of `count` spans of `length` cells, to
    /// `partials` from `start` on.
    pub fn weight_gradient(
        &self,
        [input, gradient, partials]: [&Handle; 3],
        (count, length): (usize, usize),
        [start, accumulate]: [usize; 2],
    ) {
        let rows = (self.rows, count * length);
        let patches = self.narrow(Operand::Patches, (input, 0), rows).cut(count).transposed();
        let sums =
            self.multiply(patches, self.narrow(Operand::Gradients, (gradient, 0), rows).cut(count));
        let quads = count * (4 * self.layer.depth() + 1) * self.layer.width;
        let buffers = [&sums, gradient, input, partials];
        self.finish(Pass::Weights, (false, false), buffers, [quads, start, accumulate]);
    }

    fn narrow(
        &self,
        operand: Operand,
        (values, start): (&Handle, usize),
        (rows, padded): (usize, usize),
    ) -> Matrices {
        let kernel = Narrow(operand, self.layer);
        let quads = padded * kernel.pitch();
        let (out, launch) = (self.gpu.empty(2 * quads), (kernel, groups(quads.div_ceil(GROUP))));
        self.gpu.launch(self.label, launch, [values, &out, self.scale], [rows, start, quads]);
        Matrices::new(out, [1, padded, 4 * kernel.pitch()])
    }

    fn multiply(&self, left: Matrices, right: Matrices) -> Handle {
        let (gpu, shape) = (self.gpu, [left.shape[0], left.shape[1], right.shape[2]]);
        let out = Matrices::new(gpu.empty(shape.iter().product()), shape);
        let (name, strategy) = match gpu.has_tensor_cores() {
            true => ("cooperative_matmul", Strategy::SimpleCyclicCmma(Default::default())),
            false => ("matmul", Strategy::SimpleUnit(Default::default())),
        };
        let entry = || KernelTime {
            kernel: format!("{} {name}", self.label),
            threads: None,
            working_threads: None,
            seconds: f64::NAN,
        };
        gpu.listed(entry, || {
            let [left, right] = [left, right].map(|own| InputBinding::new(own.binding(), HALF));
            let mut types =
                MatmulElems::from_globals(&MatmulGlobalElems { lhs: HALF, rhs: HALF, out: SINGLE });
            let launched =
                launch_ref(&strategy.into(), &gpu.client, left, right, out.binding(), &mut types);
            launched.unwrap_or_else(|cause| gpu.report(format!("{name}: {cause:?}")));
        });
        out.buffer
    }

    fn finish(
        &self,
        pass: Pass,
        (relu, plus): (bool, bool),
        [sums, gradient, extra, out]: [&Handle; 4],
        numbers: [usize; 3],
    ) {
        let kernel = Finish { pass, layer: self.layer, relu, plus };
        let launch = (kernel, groups(numbers[0].div_ceil(GROUP)));
        self.gpu.launch(self.label, launch, [sums, gradient, extra, self.scale, out], numbers);
    }
}
