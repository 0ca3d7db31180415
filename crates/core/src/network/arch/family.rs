//! The families of network that a program knows.

use std::{
    any::Any,
    fmt,
    panic::RefUnwindSafe,
    sync::{PoisonError, RwLock},
};

use super::{cnn, mlp, normed};
use crate::{
    Result,
    error::require,
    network::{Blueprint, Evaluator, Input, Program},
};

/// Those that have minolab's kernels. Each is a file that writes its list of operations.
pub(super) static FAMILIES: [Family; 6] =
    [mlp::MLP, normed::RESMLP, normed::COLUMNS, cnn::CNN, cnn::RESNET, normed::RESCNN];

// Those that other crates of minolab link in, so that no program has to register them.
inventory::collect!(Family);

/// Those that the program has added.
static REGISTERED: RwLock<Vec<&'static Family>> = RwLock::new(Vec::new());

/// A name, and the way from a width and a depth to a network.
#[derive(Debug)]
pub struct Family {
    pub(super) name: &'static str,
    /// The most neurons or channels in a layer.
    pub(super) widest: usize,
    /// Whether all its layers have one width.
    pub(super) uniform: bool,
    /// The one input that it can take, if it cannot take them all.
    pub(super) input: Option<Input>,
    pub(super) rate: Rate,
    pub(super) body: Body,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Body {
    Operations(fn(&Blueprint, &mut Program)),
    Built(&'static dyn Builder),
}

/// AdamW's default rate: `peak` up to two layers of `width`. Beyond that it falls with the square
/// root of the width, and with the depth to the power `damping`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub peak: f32,
    pub width: usize,
    pub damping: f32,
}

/// Makes and runs the networks of a family that is written in another library, such as Burn. A
/// network's parameters are its tensors end to end, each in row-major order.
pub trait Builder: Any + Send + Sync + RefUnwindSafe + fmt::Debug {
    /// Each tensor's name and shape, or why there is no such network.
    fn tensors(&self, blueprint: &Blueprint) -> Result<Vec<(String, Vec<usize>)>>;
    /// Those of one forward pass, if the family counts them.
    fn multiply_adds(&self, blueprint: &Blueprint) -> Option<usize>;
    /// The parameters that training starts from.
    fn first_parameters(&self, blueprint: &Blueprint, seed: u64) -> Vec<f32>;
    /// The network's forward pass on the CPU.
    fn on_cpu(&self, blueprint: &Blueprint, parameters: &[f32]) -> Box<dyn Evaluator>;
}

impl Family {
    /// A family whose networks `builder` makes. AdamW's default is `rate` up to a width of 64.
    pub const fn new(
        name: &'static str,
        input: Option<Input>,
        rate: f32,
        builder: &'static dyn Builder,
    ) -> Self {
        let rate = Rate { peak: rate, width: 64, damping: 0.0 };
        Self { name, widest: 4096, uniform: true, input, rate, body: Body::Built(builder) }
    }

    /// Lets the rest of this program name it, and load its models.
    pub fn register(self) -> Result<()> {
        let name = self.name;
        require!(
            name.starts_with(|first: char| first.is_ascii_lowercase())
                && name.chars().all(|own| matches!(own, 'a'..='z' | '0'..='9' | '_')),
            "{name:?} cannot name a family; use a lower-case letter, and then those, digits or _"
        );
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        require!(
            Self::built_in().chain(registered.iter().copied()).all(|known| known.name != name),
            "there is already a family called {name}"
        );
        registered.push(Box::leak(Box::new(self)));
        Ok(())
    }

    fn built_in() -> impl Iterator<Item = &'static Self> {
        FAMILIES.iter().chain(inventory::iter::<Self>)
    }

    pub(super) fn all() -> Vec<&'static Self> {
        let registered = REGISTERED.read().unwrap_or_else(PoisonError::into_inner);
        Self::built_in().chain(registered.iter().copied()).collect()
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Family {}
