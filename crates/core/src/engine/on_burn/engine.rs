//! The engine that trains any Burn module.

use std::ops::Range;

use burn::{
    optim::{AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer, SgdConfig},
    tensor::Tensor,
};

use super::{
    Backend,
    backend::{indices, values, vector},
    load,
    loaded::Loaded,
    loss::loss,
    module::{Reading, Slot, Writing},
};
use crate::{
    Result,
    engine::{
        Batch, Engine, Rule, State, Update,
        batches::Chunk,
        loss::{MASKED, Targets},
        optimizer::{BETA1, BETA2, EPSILON},
    },
    error::require,
    game::Purpose,
    network::{Blueprint, Head},
};

pub(crate) struct BurnEngine {
    backend: Backend,
    blueprint: Blueprint,
    network: Loaded,
    /// The tensors that training changes.
    trained: Vec<Trained>,
    /// How many of their values belong to the module's first layer.
    first_layer: usize,
    /// Their values and moments, end to end, so that the optimiser takes them all in a few launches.
    state: State<Tensor<1>>,
    loss: Option<Tensor<1>>,
}

struct Trained {
    /// Where it lies among all the module's parameters.
    place: Range<usize>,
    /// The numbers of the module's tensors that are this one: its own, and any that are tied to it.
    copies: Vec<usize>,
}

impl BurnEngine {
    pub fn new(backend: Backend, blueprint: &Blueprint, state: State) -> Result<Self> {
        backend.clone().enter(|| {
            let network = load(blueprint, &state.parameters, &backend.device.clone().autodiff());
            let (slots, tensors) = (network.module.slots(), network.module.read(Reading::Trained));
            let layer = |slot: &Slot| slot.name.rsplit_once('.').map(|(layer, _)| layer.to_owned());
            let (mut trained, mut start, mut first_layer) = (Vec::new(), 0, 0);
            for (slot, tensor) in slots.iter().zip(&tensors) {
                if tensor.is_some() {
                    let copies = (0..slots.len()).filter(|&other| slots[other].id == slot.id);
                    let place = start..start + slot.len();
                    trained.push(Trained { place, copies: copies.collect() });
                    first_layer += if layer(slot) == layer(&slots[0]) { slot.len() } else { 0 };
                }
                start += slot.len();
            }
            require!(!trained.is_empty(), "every parameter of {} is frozen", blueprint.arch);
            let moments = |all: &[f32]| {
                let own = trained.iter().flat_map(|tensor| &all[tensor.place.clone()]);
                vector(own.copied().collect(), &backend.device)
            };
            let state = State {
                parameters: Tensor::cat(tensors.into_iter().flatten().collect(), 0),
                first: moments(&state.first),
                second: moments(&state.second),
            };
            let blueprint = blueprint.clone();
            Ok(Self { backend, blueprint, network, trained, first_layer, state, loss: None })
        })
    }

    /// `share` times the sum of the losses of `chunks`, and its gradient.
    fn differentiate(&self, chunks: &[Chunk], share: f32) -> Result<[Tensor<1>; 2]> {
        let (head, device) = (self.blueprint.head, &self.backend.device);
        let targets: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.targets).copied().collect();
        let rows = chunks.iter().flat_map(|chunk| chunk.inputs.rows());
        // An afterstate head has a slot for each placement, and only the safe ones hold a board.
        let is_board =
            |slot: usize| head != Head::Afterstate || targets[slot] != MASKED || slot == 0;
        let rows: Vec<_> =
            rows.enumerate().filter(|&(slot, _)| is_board(slot)).map(|(_, row)| row).collect();
        let mut outputs =
            self.network.forward(self.backend.inputs(&rows, self.blueprint.inputs()).autodiff())?;
        if head == Head::Afterstate {
            let latest = (0..targets.len()).scan(-1, |row, slot| {
                *row += i32::from(is_board(slot));
                Some(*row)
            });
            let latest = indices(latest.collect(), &outputs.device());
            outputs = outputs.select(0, latest);
        }
        let loss = loss(Targets::of(&self.blueprint), outputs, targets).mul_scalar(share);
        let gradients = self.network.module.read(Reading::Gradient(&loss.backward()));
        let of = |Trained { place, copies }: &Trained| {
            let parts = copies.iter().filter_map(|&copy| gradients[copy].clone());
            parts.reduce(Tensor::add).unwrap_or_else(|| Tensor::zeros([place.len()], device))
        };
        Ok([loss.without_autodiff(), Tensor::cat(self.trained.iter().map(of).collect(), 0)])
    }

    fn take_step(&mut self, batch: &Batch, update: Update) -> Result<()> {
        // Dropout's masks depend on the step alone, so a run that resumes draws the same ones.
        self.backend.device.seed(Purpose::Dropout.seed(0, update.step));
        let (share, chunks) = (1.0 / batch.samples() as f32, batch.chunks());
        let boards = chunks[0].inputs.len();
        let parts = chunks.len().div_ceil((self.backend.boards_at_once() / boards).max(1));
        let parts =
            chunks.chunks(chunks.len().div_ceil(parts)).map(|part| self.differentiate(part, share));
        let add = |sum: Result<[Tensor<1>; 2]>, part: Result<_>| {
            let ([loss, gradient], [own_loss, own_gradient]): (_, [Tensor<1>; 2]) = (sum?, part?);
            Ok([loss + own_loss, gradient + own_gradient])
        };
        let [loss, gradient] = parts.reduce(add).expect("a batch has a chunk")?;
        self.loss = self.loss.take().into_iter().chain([loss]).reduce(Tensor::add);

        let is_split = update.later_share != 1.0 && self.first_layer < gradient.dims()[0];
        let later = is_split.then(|| descend(update.later(), self.state.clone(), gradient.clone()));
        // With no other holder, Burn updates the moments in place.
        let blank = Tensor::zeros([1], &self.backend.device);
        let blank = State { parameters: blank.clone(), first: blank.clone(), second: blank };
        let mut state = descend(update, std::mem::replace(&mut self.state, blank), gradient);
        if let Some(State { parameters: later, .. }) = later {
            let parts =
                vec![state.parameters.slice(..self.first_layer), later.slice(self.first_layer..)];
            state.parameters = Tensor::cat(parts, 0);
        }
        self.network.module.write(Writing::Trained(state.parameters.clone()));
        self.state = state;
        Ok(())
    }
}

/// One step of Burn's optimiser. Weight decay is applied apart, since Burn's SGD couples it to the
/// gradient, and so is SGD's momentum, which Burn gives no way to read for a checkpoint.
fn descend(update: Update, state: State<Tensor<1>>, gradient: Tensor<1>) -> State<Tensor<1>> {
    let gradient = match update.clip_norm {
        Some(limit) => {
            let norm = gradient.clone().square().sum().sqrt();
            gradient * norm.clamp_min(limit).recip().mul_scalar(limit)
        }
        None => gradient,
    };
    let State { parameters, first, second } = state;
    let (rate, decayed) = (update.rate.into(), parameters.mul_scalar(update.keep));
    if let Rule::Sgd { momentum } = update.rule {
        let first = first.mul_scalar(momentum) + gradient;
        let (parameters, _) = SgdConfig::new().build().step(rate, decayed, first.clone(), None);
        return State { parameters, first, second };
    }
    let adam = AdamWConfig::new().with_beta_1(BETA1).with_beta_2(BETA2).with_epsilon(EPSILON);
    let before = AdamWState::new(AdaptiveMomentumState::new(update.step as usize, first, second));
    let (parameters, after) =
        adam.with_weight_decay(0.0).build().step(rate, decayed, gradient, Some(before));
    let moments = after.expect("Adam has a state").momentum;
    State { parameters, first: moments.moment_1, second: moments.moment_2 }
}

impl Engine for BurnEngine {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        self.backend.clone().enter(|| self.take_step(&batch, update))
    }

    fn wait(&self) -> Result<()> {
        self.backend.enter(|| values(self.state.parameters.clone().slice(..1)));
        Ok(())
    }

    fn take_loss(&mut self) -> Result<f64> {
        let loss = self.loss.take();
        Ok(loss.map_or(0.0, |loss| self.backend.enter(|| values(loss))[0].into()))
    }

    fn steps_between_reads(&self) -> u64 {
        if self.backend.is_wgpu() { 16 } else { 1 }
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        let tensors = || self.network.module.read(Reading::Saved).into_iter().flatten().collect();
        Ok(self.backend.enter(|| values(Tensor::cat(tensors(), 0))))
    }

    fn state(&self) -> Result<State> {
        let mut state = State::new(self.parameters()?);
        for (all, own) in
            [(&mut state.first, &self.state.first), (&mut state.second, &self.state.second)]
        {
            let places = self.trained.iter().flat_map(|tensor| tensor.place.clone());
            let moments = self.backend.enter(|| values(own.clone()));
            places.zip(moments).for_each(|(place, moment)| all[place] = moment);
        }
        Ok(state)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        device::parity::SGD,
        engine::{Descent, Optimizer, Schedule},
        game::samples,
    };

    proptest! {
        #![proptest_config(samples::config(20))]
        #[test]
        fn the_cpus_fused_pass_equals_burns_optimisers(gradients in prop::collection::vec(prop::array::uniform20(-3f32..3.0), 1..6), adam: bool, clip_norm in prop::option::of(5f32..10.0)) {
            let tensor = |values: Vec<f32>| vector(values, &Backend::flex().device);
            let mut fused = State::new(vec![0.5; 20]);
            let mut burns = fused.clone().map(tensor);
            let optimizer = if adam { Optimizer::Adamw } else { Optimizer::Sgd };
            let descent = Descent { optimizer, schedule: Schedule::Cosine, momentum: 0.9, weight_decay: 0.5, clip_norm, ..SGD };
            for (step, gradient) in (0..).zip(gradients) {
                let update = descent.at(step, 6);
                let scale = update.clipping(gradient.iter().map(|&term| f64::from(term * term)).sum());
                update.fused(State { parameters: &mut fused.parameters, first: &mut fused.first, second: &mut fused.second }, &gradient, scale);
                burns = descend(update, burns, tensor(gradient.into()));
            }
            prop_assert!(values(burns.parameters).iter().zip(fused.parameters).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
}
