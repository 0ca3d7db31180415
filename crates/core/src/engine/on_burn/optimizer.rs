//! A step of Burn's optimisers, on a module's trained tensors laid end to end.
//!
//! They give only the direction. The rate differs between tensors, and Burn's SGD would couple weight
//! decay to the gradient. Burn also gives no way to read a momentum for a checkpoint, so that is kept here.

use std::ops::Range;

use burn::{
    optim::{
        AdamWConfig, AdamWState, AdaptiveMomentumState, AdjustLrFn, MuonConfig, MuonState,
        Optimizer as _,
        momentum::{MomentumConfig, MomentumState},
    },
    tensor::{Device, Tensor},
};

use super::backend::vector;
use crate::{
    engine::{Buffers, Rule, Update, optimizer::EPSILON},
    network::{NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, Part, SHORTEST_NORM},
};

pub(super) struct Optimizer {
    /// Each parameter's share of a step's rate, and of its decay.
    shares: [Tensor<1>; 2],
    /// The place and the shape of each matrix that Muon takes.
    matrices: Vec<(Range<usize>, [usize; 2])>,
}

impl Optimizer {
    /// For a run with steps like `update`. Each of the `tensors` says whether it is in the first layer.
    pub fn new<'a>(
        update: Update,
        tensors: impl Iterator<Item = (&'a Part, bool)>,
        device: &Device,
    ) -> Self {
        let (mut shares, mut matrices) = ([Vec::new(), Vec::new()], Vec::new());
        for (part, is_first) in tensors {
            let place = shares[0].len()..shares[0].len() + part.place.len();
            for (all, own) in shares.iter_mut().zip(update.shares(part, is_first)) {
                all.resize(place.end, own);
            }
            matrices.extend(update.matrix(part).map(|shape| (place, shape.into())));
        }
        Self { shares: shares.map(|all| vector(all, device)), matrices }
    }

    pub fn step(
        &self,
        update: Update,
        Buffers { parameters, first, second }: Buffers<Tensor<1>>,
        mut gradient: Tensor<1>,
    ) -> Buffers<Tensor<1>> {
        if let Some(limit) = update.clip_norm {
            let norm = gradient.clone().square().sum().sqrt();
            gradient = gradient * norm.clamp_min(limit).recip().mul_scalar(limit);
        }
        let Buffers { parameters: change, first, second } = match update.rule {
            Rule::Sgd { momentum } => {
                let first = first.mul_scalar(momentum) + gradient;
                Buffers { parameters: first.clone().neg(), first, second }
            }
            Rule::Adam { .. } => adam(update, [first, second], gradient),
            Rule::Muon { momentum, .. } => {
                let mut all = adam(update, [first.clone(), second], gradient.clone());
                for (place, shape) in &self.matrices {
                    let own = |all: &Tensor<1>| all.clone().slice(place.clone()).reshape(*shape);
                    let [change, first] = muon(momentum, own(&first), own(&gradient));
                    all = Buffers {
                        parameters: all.parameters.slice_assign(place.clone(), change),
                        first: all.first.slice_assign(place.clone(), first),
                        second: all.second.slice_fill(place.clone(), 0.0),
                    };
                }
                all
            }
        };
        let [rates, decays] = self.shares.clone();
        let kept = parameters * decays.mul_scalar(update.keep - 1.0).add_scalar(1.0);
        Buffers { parameters: kept + change * rates.mul_scalar(update.rate), first, second }
    }
}

/// The new moments, and in place of the parameters their change at a rate of 1.
fn adam(
    update: Update,
    [first, second]: [Tensor<1>; 2],
    gradient: Tensor<1>,
) -> Buffers<Tensor<1>> {
    let [beta1, beta2] = update.betas;
    let adam = AdamWConfig::new().with_beta_1(beta1).with_beta_2(beta2).with_epsilon(EPSILON);
    let before = AdamWState::new(AdaptiveMomentumState::new(update.step as usize, first, second));
    let (parameters, after) = adam.with_weight_decay(0.0).build().step(
        1.0,
        gradient.zeros_like(),
        gradient,
        Some(before),
    );
    let moments = after.expect("Adam has a state").momentum;
    Buffers { parameters, first: moments.moment_1, second: moments.moment_2 }
}

/// A matrix's change at a rate of 1, and its new first moment.
fn muon(momentum: f32, first: Tensor<2>, gradient: Tensor<2>) -> [Tensor<1>; 2] {
    let muon = MuonConfig::new()
        .with_momentum(MomentumConfig { momentum: momentum.into(), dampening: 0.0, nesterov: true })
        .with_ns_coefficients(NEWTON_SCHULZ.into())
        .with_ns_steps(NEWTON_SCHULZ_STEPS)
        .with_epsilon(SHORTEST_NORM)
        .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW);
    let before = MuonState::new(MomentumState::new(first.clone()));
    let (change, _) = muon.build().step(1.0, gradient.zeros_like(), gradient.clone(), Some(before));
    [change, first.mul_scalar(momentum) + gradient].map(|own| own.reshape([-1]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;
    use crate::{
        device::parity::error,
        engine::{self, Betas, Decay, Descent, Schedule, State, on_burn::backend::values},
        game::{Purpose, Rules, samples},
        network::{Blueprint, Head},
    };

    proptest! {
        #![proptest_config(samples::config(8))]
        #[test]
        fn the_cpus_optimisers_equal_burns(width in 2usize..70, decays_all: bool, clip_norm in prop::option::of(5f32..10.0), betas in (0.5f32..0.95, 0.9f32..0.999), seed: u64) {
            let arch = format!("columns:{width}x1").parse().unwrap();
            let blueprint = Blueprint::new(arch, None, Head::Risk, Rules::default()).unwrap();
            let (parts, first_layer) = (blueprint.parts(), blueprint.program().first_layer_size());
            let mut generator = Purpose::Probe.stream(seed, 0);
            let mut random = || -> Vec<f32> { (0..blueprint.stored_values()).map(|_| generator.random_range(-1.0..1.0)).collect() };
            let (device, decay) = (Device::flex(), if decays_all { Decay::All } else { Decay::Matrices });
            for optimizer in [engine::Optimizer::Muon, engine::Optimizer::Adamw, engine::Optimizer::Sgd] {
                let betas = Betas(betas.0, betas.1);
                let descent = Descent { optimizer, schedule: Schedule::Cosine, later_share: 0.5, momentum: 0.8, betas, weight_decay: 0.5, decay, clip_norm, ..Descent::plain(0.3) };
                let mut ours = State::new(random()).of(&blueprint);
                let mut burns = ours.clone().into_buffers().map(|own| vector(own, &device));
                let tensors = parts.iter().map(|part| (part, part.place.start < first_layer));
                let twin = Optimizer::new(descent.at(0, 3), tensors, &device);
                for step in 0..3 {
                    let (update, gradient) = (descent.at(step, 3), random());
                    update.apply(&mut ours, &gradient, first_layer);
                    burns = twin.step(update, burns, vector(gradient, &device));
                }
                let (ours, burns) = (ours.into_buffers(), burns.map(values));
                for (ours, burns) in [(ours.parameters, burns.parameters), (ours.first, burns.first), (ours.second, burns.second)] {
                    for Part { place, .. } in &parts {
                        let error = error(&ours[place.clone()], &burns[place.clone()]);
                        prop_assert!(error < 1e-3, "{optimizer} at {place:?}: {error}");
                    }
                }
            }
        }
    }
}
