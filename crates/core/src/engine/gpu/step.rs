//! One gradient step on the device: its buffers, its schedule and its launches.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network, Supplier,
    backward::Part,
    context::Recording,
    groups,
    kernels::{
        GROUP, WIDE_GROUP,
        halves::{Rescale, STEPS_TO_GROW},
        loss::Loss,
        optimizer::{
            AVERAGING_SHARE, CLIP_NORM, Descend, LATER, LOSSES, Measure, STEP_WORDS, STEPS,
        },
        round::ROUND_WORDS,
        samples::Fetch,
    },
    parts::Parts,
    rows::{Picks, Rows},
};
use crate::{
    Result,
    engine::{Profile, State, Update},
};

/// Steps whose losses the device holds.
pub(super) const HELD_LOSSES: usize = 256;

/// Where the batches come from.
pub(super) enum Feed {
    /// Rows that the host sends, and picks from.
    Rows(Box<Rows>),
    /// One batch at a time, which the host encodes: all its inputs, and then all its targets.
    Encoded(Handle),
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
    pub partials: Handle,
    /// A row for each of [`HELD_LOSSES`] steps, used in turn.
    pub losses: Handle,
    losses_in_step: usize,
}

impl Step {
    pub fn new(network: &Network, feed: Feed, batch: usize, updates: &[Update]) -> Result<Self> {
        let (gpu, parts, room) = (&network.gpu, network.parts(batch)?, updates.len());
        let layers = network.places.iter().zip(&parts.spans);
        let layers = layers.flat_map(|(place, spans)| [place.start, spans.start, spans.count]);
        let layers = layers.chain([network.quads()]).map(|word| word as u32).collect();
        let supplied = matches!(feed, Feed::Supplied(_));
        let (adam, clips) = (updates[0].is_adam(), updates[0].clip_norm.is_some());
        // One for each workgroup of each part.
        let losses_in_step =
            batch.div_ceil(parts.samples) * Loss(network.outputs).groups(parts.samples);
        Ok(Self {
            recording: None,
            feed,
            batch,
            descend: Descend { adam, clips, averages: supplied },
            room,
            schedule: gpu
                .empty(STEPS + room * (STEP_WORDS + if supplied { ROUND_WORDS } else { batch })),
            layers: gpu.upload::<u32>(layers),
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
            let mut own = [0; STEP_WORDS];
            own[..LOSSES].copy_from_slice(&update.constants().map(f32::to_bits));
            own[LATER..].copy_from_slice(&update.later().constants().map(f32::to_bits)[..2]);
            let row = (step % HELD_LOSSES as u64) as usize;
            own[LOSSES] = (row * self.losses_in_step) as u32;
            own[CLIP_NORM] = update.clip_norm.unwrap_or_default().to_bits();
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

    pub fn launch(&self, network: &Network, state: &State<Handle>) {
        self.find_gradient(network, &state.parameters);
        // A buffer that the kernel was not compiled to touch can be any.
        let mut average = &self.losses;
        if let Feed::Supplied(supplier) = &self.feed {
            supplier.renew(network, (&self.schedule, self.past_steps()));
            average = supplier.average();
        }
        if let Some(scale) = &network.scale {
            network.gpu.launch("", (Rescale, [1; 3]), [scale, &self.schedule], [STEPS_TO_GROW]);
        }
        let (quads, squares) =
            (network.quads(), self.descend.clips.then(|| self.sums_of_squares(network)));
        let State { parameters, first, second } = state;
        network.gpu.launch(
            "",
            (self.descend, groups(quads.div_ceil(WIDE_GROUP))),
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
            [quads, Measure::groups(quads)],
        );
    }

    /// Takes the step apart. If it `runs`, it is taken once more, and each kernel is timed.
    pub fn profile(&self, network: &Network, state: &State<Handle>, runs: bool) -> Profile {
        let (gpu, parts) = (&network.gpu, self.batch.div_ceil(self.parts.samples));
        let kernels = gpu.enter(|| {
            if runs {
                gpu.write(&self.schedule, 0, vec![0u32; STEPS]);
            }
            gpu.list(runs, || self.launch(network, state))
        });
        Profile {
            parts,
            longest_sum: self.parts.longest_sum(),
            fewest_working_threads: kernels.iter().filter_map(|own| own.working_threads).min(),
            sparse_gradient_bytes: network
                .sparse_gradient_bytes(&self.parts)
                .map(|own| own * parts),
            kernels,
        }
    }

    /// Leaves the batch's gradient in the partial sums.
    fn find_gradient(&self, network: &Network, parameters: &Handle) {
        let Self { batch, schedule, partials, parts, .. } = self;
        let (gpu, loss) = (&network.gpu, Loss(network.outputs));
        for (number, first) in (0..*batch).step_by(parts.samples).enumerate() {
            let (count, picks) = (parts.samples.min(batch - first), self.past_steps());
            let (bits, targets) = match &self.feed {
                Feed::Rows(rows) => {
                    let picks = Picks::Scheduled { schedule, first: picks + first, batch: *batch };
                    rows.batch(network, picks, count)
                }
                Feed::Encoded(encoded) => {
                    let (words, slots) = (
                        network.boards_in_sample() * network.encoding.words,
                        network.blueprint.slots(),
                    );
                    let (bits, targets) = (gpu.empty(count * words), gpu.empty(count * slots));
                    gpu.launch(
                        "",
                        (Fetch, groups((count * words.max(slots)).div_ceil(GROUP))),
                        [encoded, schedule, &bits, &targets],
                        [
                            first * words,
                            count * words,
                            batch * words + first * slots,
                            count * slots,
                        ],
                    );
                    (bits, targets)
                }
                Feed::Supplied(supplier) => {
                    supplier.batch(network, (schedule, picks), first, count)
                }
            };
            let boards = count * network.boards_in_sample();
            let values = network.forward_for_gradient(parameters, &bits, boards);
            let gradient = gpu.empty(values.outputs().size_in_used() as usize / 4);
            gpu.launch(
                "",
                (loss, groups(loss.groups(count))),
                [values.outputs(), &targets, schedule, &gradient, &self.losses],
                [count, *batch, number * loss.groups(parts.samples)],
            );
            let part = Part {
                network,
                parameters,
                bits,
                values,
                boards,
                spans: &parts.spans,
                partials,
                accumulate: number > 0,
            };
            part.backward(gradient);
        }
    }

    /// Adds up the partial sums, and gives a few sums of the gradient's squares.
    fn sums_of_squares(&self, network: &Network) -> Handle {
        let (gpu, count) = (&network.gpu, Measure::groups(network.quads()));
        let squares = gpu.empty(count);
        let buffers = [&self.layers, &self.partials, &squares];
        gpu.launch(
            "",
            (Measure, groups(count)),
            buffers,
            [network.quads(), network.quads().div_ceil(count * WIDE_GROUP)],
        );
        squares
    }
}
