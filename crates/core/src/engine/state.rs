//! What an engine must keep in order to go on: its parameters, and named tensors of any type.

use std::{collections::BTreeMap, sync::Arc};

pub use safetensors::Dtype as TensorType;

use crate::{
    Result,
    error::{failure, require},
    network::{Blueprint, Part},
};

/// The tensors of minolab's own optimisers. Each has a value for each parameter.
const MOMENTS: [&str; 2] = ["first_moments", "second_moments"];

/// A tensor of any type that a safetensors file can hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    dtype: TensorType,
    shape: Vec<usize>,
    /// Its bytes, padded to whole words so that floats can be changed in place.
    words: Vec<u32>,
}

impl Tensor {
    /// `bytes` are little-endian, in row-major order.
    pub fn new(dtype: TensorType, shape: Vec<usize>, bytes: &[u8]) -> Result<Self> {
        let bits = shape.iter().try_fold(dtype.bitsize(), |bits, &size| bits.checked_mul(size));
        require!(
            bits == Some(8 * bytes.len()),
            "{} bytes do not make a tensor of {dtype} with the shape {shape:?}",
            bytes.len()
        );
        let mut words = vec![0; bytes.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Ok(Self { dtype, shape, words })
    }

    /// The type of its values.
    pub fn dtype(&self) -> TensorType {
        self.dtype
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its values, as [`Self::new`] takes them.
    pub fn bytes(&self) -> &[u8] {
        let bits = self.shape.iter().product::<usize>() * self.dtype.bitsize();
        &bytemuck::cast_slice(&self.words)[..bits / 8]
    }

    /// Its values, if they are 32-bit floats.
    pub fn floats(&self) -> Option<&[f32]> {
        (self.dtype == TensorType::F32).then(|| bytemuck::cast_slice(&self.words))
    }
}

impl From<Vec<f32>> for Tensor {
    fn from(values: Vec<f32>) -> Self {
        let shape = vec![values.len()];
        Self {
            dtype: TensorType::F32,
            shape,
            words: values.into_iter().map(f32::to_bits).collect(),
        }
    }
}

/// All that an engine needs to go on. A checkpoint holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The network's tensors, end to end, as its model holds them.
    pub parameters: Vec<f32>,
    /// Whatever else the engine keeps. The training loop saves these and does not read them. A new run
    /// has none. [`Update::apply`](super::Update::apply) keeps `first_moments` and `second_moments` here.
    pub tensors: BTreeMap<String, Tensor>,
    /// Which parameters are matrices.
    pub(super) parts: Option<Arc<[Part]>>,
}

/// The parameters and their two moments, as minolab's own optimisers hold them.
#[derive(Clone)]
pub(crate) struct Buffers<T = Vec<f32>> {
    pub parameters: T,
    pub first: T,
    /// SGD, and Muon for its matrices, leave it at 0.
    pub second: T,
}

impl<T> Buffers<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Buffers<U> {
        let [parameters, first, second] =
            [self.parameters, self.first, self.second].map(&mut convert);
        Buffers { parameters, first, second }
    }
}

impl State {
    /// The state before any step.
    pub fn new(parameters: Vec<f32>) -> Self {
        Self { parameters, tensors: BTreeMap::new(), parts: None }
    }

    /// Fails if it has moments that do not fit its parameters.
    pub(crate) fn check(&self) -> Result<()> {
        for name in MOMENTS {
            let length = |own: &Tensor| own.floats().map(<[f32]>::len);
            if self.tensors.get(name).is_some_and(|own| length(own) != Some(self.parameters.len()))
            {
                return Err(failure!("its {name} do not fit this run"));
            }
        }
        Ok(())
    }

    /// The same state, which now knows the shapes of `blueprint`'s tensors.
    pub(crate) fn of(self, blueprint: &Blueprint) -> Self {
        Self { parts: Some(blueprint.parts().into()), ..self }
    }

    /// Moments that it lacks start at 0.
    pub(crate) fn buffers(&mut self) -> Buffers<&mut [f32]> {
        for name in MOMENTS {
            if !self.tensors.contains_key(name) {
                self.tensors.insert(name.into(), vec![0.0; self.parameters.len()].into());
            }
        }
        let mut moments = (self.tensors.iter_mut())
            .filter(|(name, _)| MOMENTS.contains(&name.as_str()))
            .map(|(_, own)| bytemuck::cast_slice_mut(&mut own.words));
        let [first, second] = [(); 2].map(|()| moments.next().expect("both were just made"));
        Buffers { parameters: &mut self.parameters, first, second }
    }

    pub(crate) fn into_buffers(mut self) -> Buffers {
        self.buffers().map(|values| values.to_vec())
    }
}

impl From<Buffers> for State {
    fn from(Buffers { parameters, first, second }: Buffers) -> Self {
        let names = MOMENTS.map(String::from).into_iter();
        Self {
            tensors: names.zip([first.into(), second.into()]).collect(),
            ..Self::new(parameters)
        }
    }
}
