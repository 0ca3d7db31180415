//! The engine that trains any Burn module.

use std::ops::Range;

use burn::tensor::Tensor;

use super::{
    Backend,
    backend::{GENERATOR, indices, values, vector},
    load,
    loaded::Loaded,
    loss::loss,
    module::{Reading, Slot, Writing},
    optimizer::Optimizer,
};
use crate::{
    Result,
    engine::{
        Batch, Buffers, Engine, State, Update,
        batch::Form,
        batches::Chunk,
        loss::{MASKED, Targets},
    },
    error::require,
    game::Purpose,
    network::{Blueprint, Head, Part},
};

pub(crate) struct BurnEngine {
    backend: Backend,
    blueprint: Blueprint,
    network: Loaded,
    /// The tensors that training changes.
    trained: Vec<Trained>,
    /// Their values and moments, end to end, so that the optimiser takes them all in a few launches.
    state: Buffers<Tensor<1>>,
    /// Made at the first step.
    optimizer: Option<Optimizer>,
    loss: Option<Tensor<1>>,
}

struct Trained {
    /// Where it lies among all the module's parameters.
    place: Range<usize>,
    /// The numbers of the module's tensors that are this one: its own, and any that are tied to it.
    copies: Vec<usize>,
    /// The first of those as the optimiser sees it, and whether that is in the module's first layer. All
    /// the copies go by these, so that they stay equal.
    original: (Part, bool),
}

impl BurnEngine {
    pub fn new(backend: Backend, blueprint: &Blueprint, state: State) -> Result<Self> {
        backend.clone().enter(|| {
            let network = load(blueprint, &state.parameters, &backend.device.clone().autodiff());
            let (slots, tensors) = (network.module.slots(), network.module.read(Reading::Trained));
            let layer = |slot: &Slot| slot.name.rsplit_once('.').map(|(layer, _)| layer.to_owned());
            let mut parts = blueprint.parts().into_iter();
            let parts: Vec<_> =
                slots.iter().map(|slot| (slot.len() > 0).then(|| parts.next()).flatten()).collect();
            let mut trained = Vec::new();
            for ((slot, tensor), part) in slots.iter().zip(&tensors).zip(&parts) {
                let (Some(_), Some(Part { place, .. })) = (tensor, part) else { continue };
                let copies: Vec<_> =
                    (0..slots.len()).filter(|&other| slots[other].id == slot.id).collect();
                let part = parts[copies[0]].clone().expect("copies have one shape");
                // A layer may hold its matrix as the transpose of the one that it saves.
                let part = Part { rows: part.rows.map(|_| slot.shape[0]), ..part };
                let original = (part, layer(&slots[copies[0]]) == layer(&slots[0]));
                trained.push(Trained { place: place.clone(), copies, original });
            }
            require!(!trained.is_empty(), "every parameter of {} is frozen", blueprint.arch);
            let moments = |all: &[f32]| {
                let own = trained.iter().flat_map(|tensor| &all[tensor.place.clone()]);
                vector(own.copied().collect(), &backend.device)
            };
            let state = state.into_buffers();
            let state = Buffers {
                parameters: Tensor::cat(tensors.into_iter().flatten().collect(), 0),
                first: moments(&state.first),
                second: moments(&state.second),
            };
            let blueprint = blueprint.clone();
            Ok(Self { backend, blueprint, network, trained, state, optimizer: None, loss: None })
        })
    }

    /// `share` times the sum of the losses of `chunks`, and its gradient.
    fn differentiate(&self, chunks: &[Chunk], kind: Targets, share: f32) -> Result<[Tensor<1>; 2]> {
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
        let loss = loss(kind, outputs, targets).mul_scalar(share);
        let gradients = self.network.module.read(Reading::Gradient(&loss.backward()));
        let of = |Trained { place, copies, .. }: &Trained| {
            let parts = copies.iter().filter_map(|&copy| gradients[copy].clone());
            parts.reduce(Tensor::add).unwrap_or_else(|| Tensor::zeros([place.len()], device))
        };
        Ok([loss.without_autodiff(), Tensor::cat(self.trained.iter().map(of).collect(), 0)])
    }

    fn take_step(&mut self, batch: &Batch, update: Update) -> Result<()> {
        // Dropout's masks depend on the step alone, so a run that resumes draws the same ones.
        self.backend.device.seed(Purpose::Dropout.seed(0, update.step));
        let Form::Encoded(kind, chunks) = &batch.form else {
            unreachable!("it is for our kernels")
        };
        let (share, boards) = (1.0 / batch.samples() as f32, chunks[0].inputs.len());
        let parts = chunks.len().div_ceil((self.backend.boards_at_once() / boards).max(1));
        let parts = chunks
            .chunks(chunks.len().div_ceil(parts))
            .map(|part| self.differentiate(part, *kind, share));
        let add = |sum: Result<[Tensor<1>; 2]>, part: Result<_>| {
            let ([loss, gradient], [own_loss, own_gradient]): (_, [Tensor<1>; 2]) = (sum?, part?);
            Ok([loss + own_loss, gradient + own_gradient])
        };
        let [loss, gradient] = parts.reduce(add).expect("a batch has a chunk")?;
        self.loss = self.loss.take().into_iter().chain([loss]).reduce(Tensor::add);

        let device = &self.backend.device;
        let tensors = self.trained.iter().map(|own| (&own.original.0, own.original.1));
        let optimizer =
            self.optimizer.get_or_insert_with(|| Optimizer::new(update, tensors, device));
        // With no other holder, Burn updates the moments in place.
        let blank = Tensor::zeros([1], device);
        let blank = Buffers { parameters: blank.clone(), first: blank.clone(), second: blank };
        self.state = optimizer.step(update, std::mem::replace(&mut self.state, blank), gradient);
        self.network.module.write(Writing::Trained(self.state.parameters.clone()));
        Ok(())
    }
}

impl Engine for BurnEngine {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        let _shared = GENERATOR.read();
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
        let Buffers { first, second, .. } = state.buffers();
        for (all, own) in [(first, &self.state.first), (second, &self.state.second)] {
            let places = self.trained.iter().flat_map(|tensor| tensor.place.clone());
            let moments = self.backend.enter(|| values(own.clone()));
            places.zip(moments).for_each(|(place, moment)| all[place] = moment);
        }
        Ok(state)
    }
}
