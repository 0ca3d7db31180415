//! The engine for wgpu. Rows, parameters, moments and losses stay on the device, and a step is the
//! replay of a recording.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu,
    backward::Part,
    context::{Recording, groups},
    kernels::{
        GROUP,
        loss::{Loss, Outputs},
        optimizer::{Descend, STEP_WORDS, STEPS},
    },
    network::Network,
    parts::Parts,
    rows::{Picks, Rows},
};
use crate::{
    Result,
    learn::{
        batch::{Batches, Content},
        engine::Engine,
        optimizer::{State, Update},
        traffic::Profile,
    },
    network::Blueprint,
};

/// Steps whose losses the device holds.
const HELD_LOSSES: usize = 256;
/// About the most work that is queued, so that progress, checkpoints and Ctrl-C keep up.
const QUEUED: Duration = Duration::from_millis(100);

pub(in crate::learn) struct GpuEngine {
    network: Arc<Network>,
    state: State<Handle>,
    /// Made for the first batches, and again if later ones do not fit.
    step: Option<Step>,
    /// The steps taken, and how many of them have their losses in `loss`.
    taken: usize,
    counted: usize,
    loss: f64,
    pace: Pace,
}

/// The buffers that a step uses, and its recording.
struct Step {
    recording: Option<Recording>,
    rows: Rows,
    batch: usize,
    parts: Parts,
    adam: bool,
    /// The steps that the schedule has room for.
    room: usize,
    schedule: Handle,
    layers: Handle,
    partials: Handle,
    /// A row for each of [`HELD_LOSSES`] steps, used in turn.
    losses: Handle,
}

/// When to wait for the device.
struct Pace {
    every: u64,
    steps: u64,
    since: Instant,
}

impl Step {
    fn new(network: &Network, rows: Rows, batch: usize, updates: &[Update]) -> Result<Self> {
        let (gpu, parts, room) = (&network.gpu, network.parts(batch)?, updates.len());
        let layers = network.places.iter().zip(&parts.spans);
        let layers = layers.flat_map(|(place, spans)| [place.start, spans.start, spans.count]);
        let layers = layers.chain([network.quads()]).map(|word| word as u32).collect();
        Ok(Self {
            recording: None,
            rows,
            batch,
            adam: updates[0].is_adam(),
            room,
            schedule: gpu.empty(STEPS + room * (STEP_WORDS + batch)),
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
    fn plan(&self, gpu: &Gpu, first: usize, updates: &[Update], picks: &[u32]) {
        let mut words = vec![0; STEPS];
        for (step, update) in (first..).zip(updates) {
            words.extend(update.constants().map(f32::to_bits));
            words.push((step % HELD_LOSSES * Self::losses_in_step(self.batch, &self.parts)) as u32);
        }
        words.resize(STEPS + self.room * STEP_WORDS, 0);
        words.extend(picks);
        gpu.write(&self.schedule, 0, words);
    }

    fn launch(&self, network: &Arc<Network>, state: &State<Handle>) {
        let Self { batch, schedule, partials, parts, .. } = self;
        let gpu = &network.gpu;
        for (number, first) in (0..*batch).step_by(parts.samples).enumerate() {
            let count = parts.samples.min(batch - first);
            let first = STEPS + self.room * STEP_WORDS + first;
            let (bits, targets) = self.rows.batch(
                network,
                Picks::Scheduled { schedule, first, batch: *batch },
                count,
            );
            let boards = count * network.boards_in_sample();
            let values = network.forward(&state.parameters, &bits, boards);
            let gradient = gpu.empty(values.outputs().size_in_used() as usize / 4);
            gpu.launch(
                "",
                (Loss(Outputs::of(network.blueprint.head)), groups(count.div_ceil(GROUP))),
                [values.outputs(), &targets, schedule, &gradient, &self.losses],
                [count, *batch, number * parts.samples.div_ceil(GROUP)],
            );
            let part = Part {
                network: network.clone(),
                parameters: state.parameters.clone(),
                bits,
                values,
                boards,
                spans: parts.spans.clone(),
                partials: partials.clone(),
                accumulate: number > 0,
            };
            part.backward(gradient);
        }
        gpu.launch(
            "",
            (Descend { adam: self.adam }, groups(network.quads().div_ceil(GROUP))),
            [&self.layers, partials, schedule, &state.parameters, &state.first, &state.second],
            [network.quads()],
        );
    }
}

impl GpuEngine {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let network = Arc::new(Network::new(gpu, blueprint));
        Self {
            state: network.gpu.enter(|| state.map(|values| network.upload(&values))),
            network,
            step: None,
            taken: 0,
            counted: 0,
            loss: 0.0,
            pace: Pace { every: 1, steps: 0, since: Instant::now() },
        }
    }

    /// Adds the losses that the device holds to `loss`.
    fn count_losses(&mut self) -> Result<()> {
        let Some(step) = self.step.as_ref().filter(|_| self.counted < self.taken) else {
            return Ok(());
        };
        let gpu = &self.network.gpu;
        let losses = gpu.enter(|| gpu.read(&step.losses))()?;
        let rows: Vec<_> = losses.chunks(losses.len() / HELD_LOSSES).collect();
        let unread = (self.counted..self.taken).flat_map(|step| rows[step % HELD_LOSSES]);
        self.loss += unread.map(|&loss| f64::from(loss)).sum::<f64>();
        self.counted = self.taken;
        Ok(())
    }

    fn keep_pace(&mut self) -> Result<()> {
        self.pace.steps += 1;
        if self.pace.steps >= self.pace.every {
            self.wait()?;
            let Pace { every, steps, since } = self.pace;
            let fitting = steps as f64 * QUEUED.as_secs_f64() / since.elapsed().as_secs_f64();
            let every = (fitting as u64).clamp(1, 4 * every);
            self.pace = Pace { every, steps: 0, since: Instant::now() };
        }
        Ok(())
    }
}

impl Engine for GpuEngine {
    fn load(&mut self, batches: Batches, updates: Vec<Update>) -> Result<()> {
        let Content::Raw { rows, picks } = batches.content else {
            unreachable!("a task gives a wgpu device raw rows");
        };
        let fits = |step: &Step| {
            step.room >= updates.len()
                && rows.as_ref().is_none_or(|rows| step.rows.has_room_for(rows))
        };
        let renew = !self.step.as_ref().is_some_and(fits);
        if renew {
            self.count_losses()?;
        }
        let (network, gpu) = (&self.network, &self.network.gpu);
        gpu.enter(|| {
            let step = match self.step.take() {
                Some(step) if !renew => step,
                earlier => {
                    let room = rows.as_ref().map(|packed| Rows::sized_for(gpu, packed));
                    let room = room.or(earlier.map(|step| step.rows));
                    let room = room.expect("the first batches bring rows");
                    Step::new(network, room, batches.samples, &updates)?
                }
            };
            rows.into_iter().for_each(|packed| step.rows.write(gpu, packed));
            step.plan(gpu, self.taken, &updates, &picks);
            self.step = Some(step);
            Ok(())
        })
    }

    #[allow(unsafe_code)]
    fn step(&mut self) -> Result<()> {
        if self.taken - self.counted == HELD_LOSSES {
            self.count_losses()?;
        }
        let (network, state) = (&self.network, &self.state);
        let step = self.step.as_mut().expect("batches are loaded first");
        network.gpu.enter(|| match &step.recording {
            // SAFETY: `step` and `state` hold the buffers that were recorded, and never replace them.
            Some(recording) => unsafe { network.gpu.replay(recording) },
            None => {
                let work = || step.launch(network, state);
                step.recording = Some(network.gpu.run_and_record(work, &state.parameters)?);
                Ok(())
            }
        })?;
        self.taken += 1;
        self.keep_pace()
    }

    fn wait(&self) -> Result<()> {
        self.network.gpu.enter(|| self.network.gpu.wait(&self.state.parameters))
    }

    fn take_loss(&mut self) -> Result<f64> {
        self.count_losses()?;
        Ok(std::mem::take(&mut self.loss))
    }

    fn steps_between_reads(&self) -> u64 {
        HELD_LOSSES as u64 / 2
    }

    fn parameters(&self) -> Result<Vec<f32>> {
        self.network.gpu.enter(|| self.network.download(&self.state.parameters))
    }

    fn state(&self) -> Result<State<Vec<f32>>> {
        let download = |buffer| self.network.gpu.enter(|| self.network.download(buffer));
        let State { parameters, first, second } = &self.state;
        Ok(State {
            parameters: download(parameters)?,
            first: download(first)?,
            second: download(second)?,
        })
    }

    fn profile(self: Box<Self>) -> Option<Profile> {
        let (gpu, step) = (&self.network.gpu, self.step.as_ref()?);
        let kernels = gpu.enter(|| {
            gpu.write(&step.schedule, 0, vec![0u32; STEPS]);
            gpu.time(|| step.launch(&self.network, &self.state))
        });
        let parts = step.batch.div_ceil(step.parts.samples);
        Some(Profile { parts, longest_sum: step.parts.longest_sum(), kernels })
    }
}
