//! One gradient step on the device: its buffers, its schedule and its launches.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network, Supplier,
    backward::Part,
    compile::Kernel,
    context::Recording,
    kernels::{
        halves::{Rescale, STEPS_TO_GROW},
        loss::Loss,
        optimizer::{
            AVERAGING_SHARE, BETAS, CLIP_NORM, KEEP, LOSSES, MOMENTUM, RATE, SCALES, STEP_WORDS,
            STEPS,
        },
        round::ROUND_WORDS,
        samples::Fetch,
    },
    optimizer::Optimizer,
    parts::Parts,
    rows::{Picks, Rows},
};
use crate::{
    Result,
    engine::{Buffers, Profile, Rule, Update},
};

/// Steps whose losses the device holds.
pub(super) const HELD_LOSSES: usize = 256;

/// Where the batches come from.
pub(super) enum Feed {
    /// Rows that the host sends, and picks from.
    Rows(Box<Rows>),
    /// One batch at a time, which the host encodes: all its inputs, and then all its targets.
    Encoded { words: Handle, margin: f32 },
    /// Samples that the device makes.
    Supplied(Arc<dyn Supplier>),
}

impl Feed {
    /// What the loss adds to the logits. See [`Labels::margin`](crate::dataset::Labels::margin).
    fn margin(&self) -> f32 {
        match self {
            Self::Rows(rows) => rows.margin,
            Self::Encoded { margin, .. } => *margin,
            Self::Supplied(_) => 0.0,
        }
    }
}

pub(super) struct Step {
    pub recording: Option<Recording>,
    pub feed: Feed,
    pub batch: usize,
    pub parts: Parts,
    optimizer: Optimizer,
    /// The steps that the schedule has room for.
    pub room: usize,
    pub schedule: Handle,
    pub partials: Handle,
    /// A row for each of [`HELD_LOSSES`] steps, used in turn.
    pub losses: Handle,
    losses_in_step: usize,
}

/// A part of a batch gives a loss for each workgroup.
fn losses_in_part(network: &Network, parts: &Parts) -> usize {
    parts.samples.div_ceil(Loss(network.outputs).workgroup().items)
}

/// The words of a step that come from its `update`.
fn constants(update: &Update) -> [f32; STEP_WORDS] {
    let mut own = [0.0; STEP_WORDS];
    (own[RATE], own[KEEP]) = (update.rate, update.keep);
    own[CLIP_NORM] = update.clip_norm.unwrap_or_default();
    [own[BETAS], own[BETAS + 1]] = update.betas;
    [own[MOMENTUM], own[SCALES], own[SCALES + 1]] = match update.rule {
        Rule::Muon { momentum, first_scale, second_scale } => [momentum, first_scale, second_scale],
        Rule::Adam { first_scale, second_scale } => [0.0, first_scale, second_scale],
        Rule::Sgd { momentum } => [momentum, 0.0, 0.0],
    };
    own
}

impl Step {
    pub fn new(network: &Network, feed: Feed, batch: usize, updates: &[Update]) -> Result<Self> {
        let (gpu, parts, room) = (&network.gpu, network.parts(batch)?, updates.len());
        let supplied = matches!(feed, Feed::Supplied(_));
        let losses_in_step = batch.div_ceil(parts.samples) * losses_in_part(network, &parts);
        Ok(Self {
            recording: None,
            feed,
            batch,
            optimizer: Optimizer::new(network, &parts.spans, updates[0], supplied)?,
            room,
            schedule: gpu
                .empty(STEPS + room * (STEP_WORDS + if supplied { ROUND_WORDS } else { batch })),
            partials: gpu.dedicated(4 * parts.partials),
            losses: gpu.upload(vec![0.0f32; HELD_LOSSES * losses_in_step]),
            losses_in_step,
            parts,
        })
    }

    /// Writes the schedule of the steps from number `first` on.
    pub fn plan(&self, gpu: &Gpu, first: u64, updates: &[Update], picks: &[u32]) {
        let (mut words, mut rounds) = (vec![0; STEPS], Vec::new());
        for (step, update) in (first..).zip(updates) {
            let mut own = constants(update).map(f32::to_bits);
            let row = (step % HELD_LOSSES as u64) as usize;
            own[LOSSES] = (row * self.losses_in_step) as u32;
            if let Feed::Supplied(supplier) = &self.feed {
                own[AVERAGING_SHARE] = supplier.averaging_share(step + 1).to_bits();
                rounds.extend(supplier.round(step));
            }
            words.extend(own);
        }
        words.resize(self.past_steps(), 0);
        words.extend(picks);
        words.extend(rounds);
        gpu.write(&self.schedule, 0, words);
    }

    /// Where the schedule's picks or rounds begin.
    fn past_steps(&self) -> usize {
        STEPS + self.room * STEP_WORDS
    }

    pub fn launch(&self, network: &Network, state: &Buffers<Handle>) {
        self.find_gradient(network, &state.parameters);
        // A buffer that the kernel was not compiled to touch can be any.
        let mut average = &self.losses;
        if let Feed::Supplied(supplier) = &self.feed {
            supplier.renew(&self.schedule, self.past_steps());
            average = supplier.average();
        }
        if let Some(scale) = &network.scale {
            network.gpu.launch("", (Rescale, 1), [scale, &self.schedule], [STEPS_TO_GROW]);
        }
        self.optimizer.launch(network, state, [&self.partials, &self.schedule, average]);
    }

    /// Takes the step apart. If it `runs`, it is taken once more, and each kernel is timed.
    pub fn profile(&self, network: &Network, state: &Buffers<Handle>, runs: bool) -> Profile {
        let (gpu, parts) = (&network.gpu, self.batch.div_ceil(self.parts.samples));
        let kernels = gpu.enter(|| {
            if runs {
                gpu.write(&self.schedule, 0, vec![0u32; STEPS]);
            }
            gpu.list(runs, || self.launch(network, state))
        });
        let sparse_bytes = network.sparse_gradient_bytes(&self.parts);
        Profile {
            parts,
            longest_sum: self.parts.longest_sum(),
            fewest_working_threads: kernels.iter().filter_map(|own| own.working_threads).min(),
            sparse_gradient_bytes: sparse_bytes.map(|own| own * parts),
            kernels,
        }
    }

    /// Leaves the batch's gradient in the partial sums.
    fn find_gradient(&self, network: &Network, parameters: &Handle) {
        let Self { batch, schedule, partials, parts, .. } = self;
        let margin = self.feed.margin().to_bits() as usize;
        for (number, first) in (0..*batch).step_by(parts.samples).enumerate() {
            let count = parts.samples.min(batch - first);
            let (bits, targets) = self.samples(network, first, count);
            let values = network.pass(parameters, &bits, count * network.boards_in_sample(), true);
            let gradient = network.gpu.empty(values.outputs().size_in_used() as usize / 4);
            let buffers = [values.outputs(), &targets, schedule, &gradient, &self.losses];
            let numbers = [count, *batch, number * losses_in_part(network, parts), margin];
            network.gpu.launch("", (Loss(network.outputs), count), buffers, numbers);
            let (spans, accumulate) = (&parts.spans, number > 0);
            let part = Part { network, parameters, bits, values, spans, partials, accumulate };
            part.backward(gradient);
        }
    }

    /// The inputs and targets of `count` samples of the running step's batch, from sample `first` on.
    fn samples(&self, network: &Network, first: usize, count: usize) -> (Handle, Handle) {
        let (gpu, schedule, batch) = (&network.gpu, &self.schedule, self.batch);
        match &self.feed {
            Feed::Rows(rows) => {
                let first = self.past_steps() + first;
                rows.batch(network, Picks::Scheduled { schedule, first, batch }, count)
            }
            Feed::Encoded { words: encoded, .. } => {
                let words = network.boards_in_sample() * network.encoding.words;
                let slots = network.blueprint.slots();
                let (bits, targets) = (gpu.empty(count * words), gpu.empty(count * slots));
                let buffers = [encoded, schedule, &bits, &targets];
                let first_target = batch * words + first * slots;
                let numbers = [first * words, count * words, first_target, count * slots];
                gpu.launch("", (Fetch, count * words.max(slots)), buffers, numbers);
                (bits, targets)
            }
            Feed::Supplied(supplier) => supplier.batch(schedule, self.past_steps(), first, count),
        }
    }
}
