//! The device that Burn runs on, and moving numbers to and from it.

use std::sync::RwLock;

use burn::tensor::{Device, Int, Tensor, TensorData};

#[cfg(feature = "wgpu")]
use crate::engine::gpu::Gpu;

/// Bits sent in each integer. Leaving out the sign bit keeps shifts alike on every backend.
const BITS: usize = 31;

/// Burn has one random generator for the whole process. Training steps share this, and whatever must
/// draw the same numbers every time holds it alone.
pub(super) static GENERATOR: RwLock<()> = RwLock::new(());

#[derive(Clone)]
pub(crate) struct Backend {
    pub(super) device: Device,
    #[cfg(feature = "wgpu")]
    gpu: Option<std::sync::Arc<Gpu>>,
}

impl Backend {
    pub fn flex() -> Self {
        Self {
            device: Device::flex(),
            #[cfg(feature = "wgpu")]
            gpu: None,
        }
    }

    #[allow(deprecated)] // Burn has deprecated ndarray; users may still ask for it.
    pub fn ndarray() -> Self {
        let mut backend = Self::flex();
        backend.device = Device::ndarray();
        backend
    }

    /// The very device that our kernels use, so that both engines number the cards alike.
    #[cfg(feature = "wgpu")]
    pub fn wgpu(gpu: std::sync::Arc<Gpu>) -> Self {
        Self { device: Device::new(gpu.device.clone()), gpu: Some(gpu) }
    }

    pub(super) fn is_wgpu(&self) -> bool {
        #[cfg(feature = "wgpu")]
        return self.gpu.is_some();
        #[cfg(not(feature = "wgpu"))]
        false
    }

    /// Runs `work` on the device's one queue, whichever thread asks. Calls must not be nested.
    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = &self.gpu {
            return gpu.enter(work);
        }
        work()
    }

    /// The most boards in one forward pass, which bounds its memory.
    pub(super) fn boards_at_once(&self) -> usize {
        if self.is_wgpu() { 16_384 } else { 2048 }
    }

    /// A matrix of 0 and 1, `width` wide, from the inputs that are on in each of `rows`.
    pub(super) fn inputs(&self, rows: &[&[u16]], width: usize) -> Tensor<2> {
        let numbered = rows.iter().enumerate();
        let on = numbered.flat_map(|(row, on)| on.iter().map(move |&on| (row, usize::from(on))));
        if !self.is_wgpu() {
            let mut dense = vec![0.0; rows.len() * width];
            on.for_each(|(row, input)| dense[row * width + input] = 1.0);
            return matrix(dense, width, &self.device);
        }
        // A card is sent packed bits, and unpacks them.
        let shape @ [_, words, _] = [rows.len(), width.div_ceil(BITS), BITS];
        let mut packed = vec![0i32; rows.len() * words];
        on.for_each(|(row, input)| packed[row * words + input / BITS] |= 1 << (input % BITS));
        let send = |values: Vec<i32>, own: [usize; 3]| {
            Tensor::<3, Int>::from_data(TensorData::new(values, own), &self.device).expand(shape)
        };
        let masks = send((0..BITS).map(|bit| 1 << bit).collect(), [1, 1, BITS]);
        let bits = send(packed, [rows.len(), words, 1]).bitwise_and(masks).not_equal_elem(0);
        bits.float().reshape([rows.len(), words * BITS]).narrow(1, 0, width)
    }
}

pub(super) fn vector(values: Vec<f32>, device: &Device) -> Tensor<1> {
    let length = values.len();
    Tensor::from_data(TensorData::new(values, [length]), device)
}

pub(super) fn matrix(values: Vec<f32>, columns: usize, device: &Device) -> Tensor<2> {
    let rows = values.len() / columns;
    Tensor::from_data(TensorData::new(values, [rows, columns]), device)
}

pub(super) fn indices(values: Vec<i32>, device: &Device) -> Tensor<1, Int> {
    let length = values.len();
    Tensor::from_data(TensorData::new(values, [length]), device)
}

pub(super) fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec_as().expect("float tensors convert to f32")
}
