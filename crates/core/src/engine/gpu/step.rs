//! One gradient step on the device: its buffers, its schedule and its launches.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network, Supplier,
    backward::Part,
    context::Recording,
    groups,
    kernels::{
        GROUP,
        loss::{Loss, Outputs},
        optimizer::{CLIP_NORM, Descend, LATER, LOSSES, Measure, PULL, STEP_WORDS, STEPS, Total},
        round::ROUND_WORDS,
    },
    parts::Parts,
    rows::{Picks, Rows},
};
use crate::{
    Result,
    engine::{State, Update},
};

/// Steps whose losses the device holds.
pub(super) const HELD_LOSSES: usize = 256;

/// Where the batches come from.
pub(super) enum Feed {
    /// Rows that the host sends, and picks from.
    Rows(Box<Rows>),
    /// Samples that the device makes.
    Supplied(Arc<dyn Supplier>),
}

pub(super) struct Step {
    pub recording: Option<Recording>,
    pub feed: Feed,
    pub batch: usize,
    pub parts: Parts,
    descend: Descend,
    /// The steps that the schedule has room for.
    pub room: usize,
    pub schedule: Handle,
    layers: Handle,
    partials: Handle,
    /// A row for each of [`HELD_LOSSES`] steps, used in turn.
    pub losses: Handle,
}

impl Step {
    pub fn new(network: &Network, feed: Feed, batch: usize, updates: &[Update]) -> Result<Self> {
        let (gpu, parts, room) = (&network.gpu, network.parts(batch)?, updates.len());
        let layers = network.places.iter().zip(&parts.spans);
        let layers = layers.flat_map(|(place, spans)| [place.start, spans.start, spans.count]);
        let layers = layers.chain([network.quads()]).map(|word| word as u32).collect();
        let supplied = matches!(feed, Feed::Supplied(_));
        let (adam, clips) = (updates[0].is_adam(), updates[0].clip_norm.is_some());
        Ok(Self {
            recording: None,
            feed,
            batch,
            descend: Descend { adam, clips, averages: supplied },
            room,
            schedule: gpu
                .empty(STEPS + room * (STEP_WORDS + if supplied { ROUND_WORDS } else { batch })),
            layers: gpu.upload::<u32>(layers),
            partials: gpu.empty(4 * parts.partials),
            losses: gpu.upload(vec![0.0f32; HELD_LOSSES * Self::losses_in_step(batch, &parts)]),
            parts,
        })
    }

    /// One for each workgroup of each part.
    fn losses_in_step(batch: usize, parts: &Parts) -> usize {
        batch.div_ceil(parts.samples) * parts.samples.div_ceil(GROUP)
    }

    /// Writes the schedule of the steps from number `first` on.
    pub fn plan(&self, gpu: &Gpu, first: u64, updates: &[Update], picks: &[u32]) {
        let (mut words, mut rounds) = (vec![0; STEPS], Vec::new());
        for (step, update) in (first..).zip(updates) {
            let mut own = [0; STEP_WORDS];
            own[..LOSSES].copy_from_slice(&update.constants().map(f32::to_bits));
            own[LATER..].copy_from_slice(&update.later().constants().map(f32::to_bits)[..2]);
            let row = (step % HELD_LOSSES as u64) as usize;
            own[LOSSES] = (row * Self::losses_in_step(self.batch, &self.parts)) as u32;
            own[CLIP_NORM] = update.clip_norm.unwrap_or_default().to_bits();
            if let Feed::Supplied(supplier) = &self.feed {
                own[PULL] = supplier.averaging_share(step + 1).to_bits();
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

    pub fn launch(&self, network: &Arc<Network>, state: &State<Handle>) {
        self.find_gradient(network, &state.parameters);
        // A buffer that the kernel was not compiled to touch can be any.
        let mut average = &self.losses;
        if let Feed::Supplied(supplier) = &self.feed {
            supplier.renew(network, (&self.schedule, self.past_steps()));
            average = supplier.average();
        }
        let squares = self.descend.clips.then(|| self.sum_of_squares(network));
        let State { parameters, first, second } = state;
        network.gpu.launch(
            "",
            (self.descend, groups(network.quads().div_ceil(GROUP))),
            [
                &self.layers,
                &self.partials,
                squares.as_ref().unwrap_or(&self.layers),
                &self.schedule,
                parameters,
                first,
                second,
                average,
            ],
            [network.quads()],
        );
    }

    /// Leaves the batch's gradient in the partial sums.
    fn find_gradient(&self, network: &Arc<Network>, parameters: &Handle) {
        let Self { batch, schedule, partials, parts, .. } = self;
        let gpu = &network.gpu;
        for (number, first) in (0..*batch).step_by(parts.samples).enumerate() {
            let (count, picks) = (parts.samples.min(batch - first), self.past_steps());
            let (bits, targets) = match &self.feed {
                Feed::Rows(rows) => {
                    let picks = Picks::Scheduled { schedule, first: picks + first, batch: *batch };
                    rows.batch(network, picks, count)
                }
                Feed::Supplied(supplier) => {
                    supplier.batch(network, (schedule, picks), first, count)
                }
            };
            let boards = count * network.boards_in_sample();
            let values = network.forward(parameters, &bits, boards);
            let gradient = gpu.empty(values.outputs().size_in_used() as usize / 4);
            gpu.launch(
                "",
                (Loss(Outputs::of(network.blueprint.head)), groups(count.div_ceil(GROUP))),
                [values.outputs(), &targets, schedule, &gradient, &self.losses],
                [count, *batch, number * parts.samples.div_ceil(GROUP)],
            );
            let part = Part {
                network: network.clone(),
                parameters: parameters.clone(),
                bits,
                values,
                boards,
                spans: parts.spans.clone(),
                partials: partials.clone(),
                accumulate: number > 0,
            };
            part.backward(gradient);
        }
    }

    /// Adds up the partial sums. Returns a buffer of one float: the sum of the gradient's squares.
    fn sum_of_squares(&self, network: &Network) -> Handle {
        let (gpu, count) = (&network.gpu, network.quads().div_ceil(GROUP));
        let squares = gpu.empty(count);
        let buffers = [&self.layers, &self.partials, &squares];
        gpu.launch("", (Measure, groups(count)), buffers, [network.quads()]);
        total(gpu, squares)
    }
}

/// A buffer of one float: the sum of those in `terms`.
pub(super) fn total(gpu: &Gpu, mut terms: Handle) -> Handle {
    while terms.size_in_used() > 4 {
        let count = terms.size_in_used() as usize / 4;
        let sums = gpu.empty(count.div_ceil(Total::TERMS));
        gpu.launch("", (Total, groups(count.div_ceil(Total::TERMS))), [&terms, &sums], [count]);
        terms = sums;
    }
    terms
}
