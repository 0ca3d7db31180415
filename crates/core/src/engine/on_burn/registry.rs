//! Making a [`BurnFamily`] known to the rest of the program.

use std::{
    any::Any,
    fmt,
    sync::{Mutex, PoisonError},
};

use burn::tensor::Device;

use super::{
    Backend, BurnEvaluator, BurnFamily,
    backend::values,
    loaded::Loaded,
    module::{AnyModule, Reading},
    program::Operations,
};
use crate::{
    Error, Result, guard,
    network::{Blueprint, Builder, Dimensions, Evaluator, Family},
};

/// Lets the rest of this program train, load and play the family `M`.
pub fn register<M: BurnFamily>() -> Result<()> {
    of::<M>().register()
}

pub(super) const fn of<M: BurnFamily>() -> Family {
    let modules =
        &const { Modules { name: M::NAME, build: build::<M>, multiply_adds: M::multiply_adds } };
    Family::new(M::NAME, M::INPUT, M::RATE, modules)
}

fn build<M: BurnFamily>(dimensions: Dimensions, device: &Device) -> Box<dyn AnyModule> {
    Box::new(M::new(dimensions, device))
}

struct Modules {
    name: &'static str,
    build: fn(Dimensions, &Device) -> Box<dyn AnyModule>,
    multiply_adds: fn(Dimensions) -> Option<usize>,
}

impl fmt::Debug for Modules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Burn module")
    }
}

impl Builder for Modules {
    fn tensors(&self, dimensions: Dimensions) -> Result<Vec<(String, Vec<usize>)>> {
        let slots = guard::catch(|| (self.build)(dimensions, &Device::flex()).slots());
        Ok(slots.map_err(Error::Usage)?.into_iter().map(|slot| (slot.name, slot.shape)).collect())
    }

    fn library(&self) -> String {
        "Burn".into()
    }

    fn parameter_count(&self, dimensions: Dimensions) -> Option<usize> {
        guard::catch(|| (self.build)(dimensions, &Device::flex()).parameter_count()).ok()
    }

    fn multiply_adds(&self, dimensions: Dimensions) -> Option<usize> {
        (self.multiply_adds)(dimensions)
    }

    /// They are drawn on the CPU, so a seed gives the same ones on any device.
    fn first_parameters(&self, dimensions: Dimensions, seed: u64) -> Result<Vec<f32>> {
        // Burn has one generator for the whole process.
        static GENERATOR: Mutex<()> = Mutex::new(());
        let (_turn, device) =
            (GENERATOR.lock().unwrap_or_else(PoisonError::into_inner), Device::flex());
        device.seed(seed);
        let module = (self.build)(dimensions, &device);
        Ok(module.read(Reading::Saved).into_iter().flatten().flat_map(values).collect())
    }

    fn on_cpu(&self, dimensions: Dimensions, parameters: &[f32]) -> Box<dyn Evaluator> {
        let load = |device: &Device| self.load(dimensions, parameters, device);
        Box::new(BurnEvaluator::new(Backend::flex(), load))
    }
}

impl Modules {
    fn load(&self, dimensions: Dimensions, parameters: &[f32], device: &Device) -> Loaded {
        let module = (self.build)(dimensions, device);
        Loaded::new(module, (self.name, dimensions), parameters, device)
    }
}

/// Puts a network on `device`, whether its family is a module or a list of operations.
pub(crate) fn load(blueprint: &Blueprint, parameters: &[f32], device: &Device) -> Loaded {
    match blueprint.builder().and_then(|builder| (builder as &dyn Any).downcast_ref::<Modules>()) {
        Some(modules) => modules.load(blueprint.dimensions(), parameters, device),
        None => {
            let module = Box::new(Operations::new(blueprint.program(), device));
            let kind = (blueprint.arch.family_name(), blueprint.dimensions());
            Loaded { first_guess: None, ..Loaded::new(module, kind, parameters, device) }
        }
    }
}
