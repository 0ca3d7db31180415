//! A step of Burn's optimisers, on a module's trained tensors laid end to end.
//!
//! They give only the direction. The rate differs between tensors, and Burn's SGD would couple weight
//! decay to the gradient. Burn also gives no way to read a momentum for a checkpoint, so that is kept here.

use std::collections::BTreeMap;

use burn::{
    optim::{
        AdamWConfig, AdamWState, AdaptiveMomentumState, AdjustLrFn, MuonConfig, MuonState,
        Optimizer as _,
        momentum::{MomentumConfig, MomentumState},
    },
    tensor::{Device, Int, Tensor},
};

use super::{
    Backend,
    backend::{indices, values, vector},
};
use crate::{
    engine::{
        Buffers, Rule, Update,
        optimizer::{EPSILON, muon_scale},
    },
    network::{NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, Part, SHORTEST_NORM},
};

pub(super) struct Optimizer {
    /// Each parameter's share of a step's rate, and of its decay.
    shares: [Tensor<1>; 2],
    /// The matrices that Muon takes, in a stack for each shape: the places of its values, and its size. So
    /// the launches do not grow with depth.
    stacks: Vec<(Tensor<1, Int>, [usize; 3])>,
    /// Where each parameter's result lies, if the stacks' results follow Adam's.
    sources: Tensor<1, Int>,
}

impl Optimizer {
    /// For a run with steps like `update`. Each of the `tensors` says whether it is in the first layer.
    pub fn new<'a>(
        update: Update,
        tensors: impl Iterator<Item = (&'a Part, bool)>,
        device: &Device,
    ) -> Self {
        let (mut shares, mut by_shape) = ([Vec::new(), Vec::new()], BTreeMap::<_, Vec<_>>::new());
        for (part, is_first) in tensors {
            let place = shares[0].len()..shares[0].len() + part.place.len();
            for (all, own) in shares.iter_mut().zip(update.shares(part, is_first)) {
                all.resize(place.end, own);
            }
            if let Some(shape) = update.matrix(part) {
                by_shape.entry(shape).or_default().extend(place.map(|at| at as i32));
            }
        }
        let count = shares[0].len() as i32;
        let mut sources: Vec<_> = (0..count).collect();
        for (source, &place) in (count..).zip(by_shape.values().flatten()) {
            sources[place as usize] = source;
        }
        let stack = |((rows, columns), places): (_, Vec<i32>)| {
            let size = [places.len() / (rows * columns), rows, columns];
            (indices(places, device), size)
        };
        Self {
            shares: shares.map(|all| vector(all, device)),
            stacks: by_shape.into_iter().map(stack).collect(),
            sources: indices(sources, device),
        }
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
                let mut results = vec![adam(update, [first.clone(), second], gradient.clone())];
                for (places, size) in &self.stacks {
                    let own =
                        |all: &Tensor<1>| all.clone().select(0, places.clone()).reshape(*size);
                    results.push(muon(momentum, own(&first), own(&gradient)));
                }
                let gather = |field: fn(&Buffers<Tensor<1>>) -> &Tensor<1>| {
                    let all = results.iter().map(field).cloned().collect();
                    Tensor::cat(all, 0).select(0, self.sources.clone())
                };
                Buffers {
                    parameters: gather(|own| &own.parameters),
                    first: gather(|own| &own.first),
                    second: gather(|own| &own.second),
                }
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

/// The same for a stack of matrices.
fn muon(momentum: f32, first: Tensor<3>, gradient: Tensor<3>) -> Buffers<Tensor<1>> {
    let [count, rows, columns] = gradient.dims();
    let latest = first.clone().mul_scalar(momentum) + gradient.clone();
    // Burn's Muon takes only one matrix at a time.
    let parameters = if count == 1 {
        let nesterov = MomentumConfig { momentum: momentum.into(), dampening: 0.0, nesterov: true };
        let muon = MuonConfig::new()
            .with_momentum(nesterov)
            .with_ns_coefficients(NEWTON_SCHULZ.into())
            .with_ns_steps(NEWTON_SCHULZ_STEPS)
            .with_epsilon(SHORTEST_NORM)
            .with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW);
        let [first, gradient] = [first, gradient].map(|own| own.reshape([rows, columns]));
        let before = MuonState::new(MomentumState::new(first));
        muon.build().step(1.0, gradient.zeros_like(), gradient, Some(before)).0.reshape([-1])
    } else {
        let direction = orthogonalised(latest.clone().mul_scalar(momentum) + gradient);
        direction.mul_scalar(-muon_scale(rows, columns)).reshape([-1])
    };
    Buffers { second: parameters.zeros_like(), first: latest.reshape([-1]), parameters }
}

/// Each matrix of a `stack` after the Newton-Schulz steps.
fn orthogonalised(stack: Tensor<3>) -> Tensor<3> {
    let ([_, rows, columns], [a, b, c]) = (stack.dims(), NEWTON_SCHULZ);
    if rows > columns {
        return orthogonalised(stack.transpose()).transpose();
    }
    let norms = stack.clone().square().sum_dim(2).sum_dim(1).sqrt();
    (0..NEWTON_SCHULZ_STEPS).fold(stack / norms.clamp_min(SHORTEST_NORM), |x, _| {
        let gram = x.clone().matmul(x.clone().transpose());
        let step = gram.clone().matmul(gram.clone()).mul_scalar(c) + gram.mul_scalar(b);
        step.matmul(x.clone()) + x.mul_scalar(a)
    })
}

/// What one `update` on `backend` makes of parameters of 0, which have these `parts`.
pub(crate) fn step_from_zero(
    backend: &Backend,
    parts: &[Part],
    update: Update,
    gradient: &[f32],
) -> Vec<f32> {
    backend.enter(|| {
        let (device, tensors) = (&backend.device, parts.iter().map(|part| (part, true)));
        let zeros = Buffers { parameters: (), first: (), second: () };
        let zeros = zeros.map(|()| Tensor::zeros([gradient.len()], device));
        let optimizer = Optimizer::new(update, tensors, device);
        values(optimizer.step(update, zeros, vector(gradient.into(), device)).parameters)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;
    use crate::{
        device::parity::error,
        engine::{self, Betas, Decay, Descent, Schedule, State},
        game::{Purpose, Rules, samples},
        network::{Blueprint, Head},
    };

    proptest! {
        #![proptest_config(samples::config(8))]
        /// The embedding goes through Burn's own Muon, and the blocks' matrices go in stacks.
        #[test]
        fn the_cpus_optimisers_equal_burns(width in 2usize..70, decays_all: bool, clip_norm in prop::option::of(5f32..10.0), betas in (0.5f32..0.95, 0.9f32..0.999), seed: u64) {
            let arch = format!("columns:{width}x2").parse().unwrap();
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
