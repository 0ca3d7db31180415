//! Knowing a user's module by what it does, so that an edit to its code is noticed.

use burn::tensor::{Device, Tensor};
use rand::RngExt;

use super::{
    Backend,
    backend::{matrix, values, vector},
    loaded::Loaded,
    module::{Reading, Slot, Writing},
};
use crate::{
    Result,
    engine::Batch,
    game::Purpose,
    network::{Behaviour, Dimensions},
};

/// The share of their size by which another machine may move a module's tensors or outputs.
pub(super) const ROUNDING: f32 = 1e-4;
/// The same for a gradient, in which rounding may turn a ReLU on or off.
const GRADIENT_ROUNDING: f32 = 1e-2;

/// The inputs of a few boards, which are always the same.
fn fixed_inputs(Dimensions { input, head, rules, inputs, .. }: Dimensions) -> Result<Tensor<2>> {
    let batch = Batch::fixed(input, head, rules)?;
    let rows: Vec<_> = batch.inputs().filter(|on| !on.is_empty()).collect();
    Ok(Backend::flex().inputs(&rows, inputs))
}

/// Whether `network`, which is on the CPU, gives the same outputs twice. One that draws noise in play
/// cannot be known by them.
pub(super) fn plays_alike(network: &Loaded) -> Result<bool> {
    let (network, inputs) = (network.for_play(), fixed_inputs(network.dimensions)?);
    let bits = || -> Result<Vec<_>> {
        Ok(values(network.forward(inputs.clone())?).into_iter().map(f32::to_bits).collect())
    };
    Ok(bits()? == bits()?)
}

/// An untrained `network`'s tensors, and then its outputs in training, their gradient, and its outputs in
/// play. It must be on the CPU with autodiff, and Burn's generator must be seeded.
///
/// Fixed noise is first added to the trained tensors, so that a layer of zeros hides nothing. No loss or
/// optimiser of minolab's has a part, so a new release of those is not taken for an edit.
pub(super) fn behaviour(network: Loaded) -> Result<Behaviour> {
    let (mut network, device) = (Loaded { first_guess: None, ..network }, Device::flex());
    let read = |network: &Loaded, reading: Reading| -> Vec<_> {
        network.module.read(reading).into_iter().map(|own| own.map(values)).collect()
    };
    let (first, trained) = (read(&network, Reading::Saved), read(&network, Reading::Trained));
    let slots = network.module.slots();
    let describe = |(Slot { name, shape, id }, trained): (&Slot, &Option<_>)| {
        let tied_to = slots.iter().take_while(|other| other.id != *id).count();
        format!("{name} {shape:?} {tied_to} {};", trained.is_some())
    };
    let layout: String = slots.iter().zip(&trained).map(describe).collect();
    let known = Behaviour::new(&layout).with(first.iter().flatten().map(Vec::as_slice), ROUNDING);

    let mut generator = Purpose::Probe.stream(0, 0);
    let mut noise = || generator.random_range(-1.0..1.0f32);
    let mut shaken = Vec::new();
    for tensor in trained.iter().flatten() {
        // About the size of a square matrix's first weights.
        let size = (tensor.len() as f32).powf(-0.25);
        shaken.extend(tensor.iter().map(|value| value + size * noise()));
    }
    if shaken.is_empty() {
        return Ok(known);
    }
    let shaken = vector(shaken, &device);
    network.module.write(Writing::Trained(shaken.clone()));
    let inputs = fixed_inputs(network.dimensions)?;
    let outputs = network.forward(inputs.clone().autodiff())?;
    let [boards, width] = outputs.dims();
    let weights = matrix((0..boards * width).map(|_| noise()).collect(), width, &outputs.device());
    let gradients =
        read(&network, Reading::Gradient(&(outputs.clone() * weights).sum().backward()));
    // This gathers the running statistics.
    network.module.write(Writing::Trained(shaken));
    let played = values(network.for_play().forward(inputs)?);
    let known = known.with([&values(outputs)[..]], ROUNDING).with([&played[..]], ROUNDING);
    Ok(known.with([&evened(&gradients)[..]], GRADIENT_ROUNDING))
}

/// The `gradients` end to end, each of length 1. One that is little but rounding, as a bias has before a
/// batch norm, stays short.
fn evened(gradients: &[Option<Vec<f32>>]) -> Vec<f32> {
    let length = |own: &Vec<f32>| own.iter().map(|term| term * term).sum::<f32>().sqrt();
    let floor = 1e-3 * gradients.iter().flatten().map(length).fold(1e-20, f32::max);
    let even = |own: &Vec<f32>| -> Vec<f32> {
        let length = length(own).max(floor);
        own.iter().map(|term| term / length).collect()
    };
    gradients.iter().flatten().flat_map(even).collect()
}
