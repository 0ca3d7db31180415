//! The engine for wgpu. Samples, parameters, moments and losses stay on the device, and a step is
//! the replay of a recording.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network,
    kernels::halves::first_scale,
    rows::Rows,
    step::{Feed, HELD_LOSSES, Step},
    supplier::MakeSupplier,
};
use crate::{
    Result,
    dataset::Packed,
    engine::{Batch, Buffers, Dtype, Engine, Profile, State, Update, batch::Form},
    guard,
    network::Blueprint,
};

/// About the most work that is queued, so that progress, checkpoints and Ctrl-C keep up.
const QUEUED: Duration = Duration::from_millis(100);

/// The loss scale's name in a [`State`].
pub(super) const LOSS_SCALE: &str = "loss_scale";

pub(crate) struct GpuEngine {
    network: Arc<Network>,
    state: Buffers<Handle>,
    /// Made for the first batches, and again if later ones do not fit.
    step: Option<Step>,
    /// `None` once a step has been taken.
    start: Option<Start>,
    /// The steps taken, and how many of them have their losses in `loss`.
    taken: u64,
    counted: u64,
    loss: f64,
    pace: Pace,
}

/// All that the first step needs. If that finds too little memory, it is taken again from here, on a
/// fresh device.
struct Start {
    state: State,
    supplier: Option<MakeSupplier>,
}

impl Start {
    /// The loss scale that a checkpoint held.
    fn scale(&self) -> Option<Vec<f32>> {
        let floats = self.state.tensors.get(LOSS_SCALE)?.floats()?;
        (floats.len() == first_scale(1).len()).then(|| floats.into())
    }
}

/// The steps that the device is told of together.
struct Block {
    samples: usize,
    rows: Option<Packed>,
    /// The words of a batch that the host has encoded, and its margin.
    encoded: Option<(Vec<u32>, f32)>,
    picks: Vec<u32>,
    updates: Vec<Update>,
}

/// When to wait for the device.
struct Pace {
    every: u64,
    steps: u64,
    since: Instant,
}

impl GpuEngine {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, state: State, dtype: Dtype) -> Self {
        let network = Arc::new(Network::with_dtype(gpu, blueprint, dtype));
        Self {
            state: network
                .gpu
                .enter(|| state.clone().into_buffers().map(|values| network.upload(&values))),
            network,
            step: None,
            start: Some(Start { state, supplier: None }),
            taken: 0,
            counted: 0,
            loss: 0.0,
            pace: Pace { every: 1, steps: 0, since: Instant::now() },
        }
    }

    /// The same engine, which goes on after `steps` steps with batches that the device makes.
    pub fn supplied_by(mut self, supplier: MakeSupplier, steps: u64) -> Self {
        self.start.as_mut().expect("it has taken no step").supplier = Some(supplier);
        Self { taken: steps, counted: steps, ..self }
    }

    /// Runs the step, from its recording if it has one.
    #[allow(unsafe_code)]
    fn run(&mut self) -> Result<()> {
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
        })
    }

    /// Tells the device of `block`, if there is one, and takes a step.
    fn try_step(&mut self, block: Option<&Block>) -> Result<()> {
        let gpu = self.network.gpu.clone();
        let attempt = || {
            block.map(|block| self.load(block)).transpose()?;
            if self.taken - self.counted == HELD_LOSSES as u64 {
                self.count_losses()?;
            }
            self.run()
        };
        guard::catch(attempt).unwrap_or_else(|panic| gpu.checked(Err(panic)))
    }

    /// After a fault in the first step, moves to a fresh device that takes smaller parts. False if
    /// that cannot help.
    fn start_again(&mut self) -> bool {
        let Some(start) = &self.start else { return false };
        self.step = None;
        let earlier = self.network.clone();
        let Some(gpu) = earlier.gpu.shrunk() else { return false };
        let dtype = if earlier.scale.is_some() { Dtype::F16 } else { Dtype::F32 };
        let fresh = Self::new(gpu, &earlier.blueprint, start.state.clone(), dtype);
        (self.network, self.state) = (fresh.network, fresh.state);
        true
    }

    /// Adds the losses that the device holds to `loss`.
    fn count_losses(&mut self) -> Result<()> {
        let Some(step) = self.step.as_ref().filter(|_| self.counted < self.taken) else {
            return Ok(());
        };
        let gpu = &self.network.gpu;
        let losses = gpu.enter(|| gpu.read(&step.losses))()?;
        let rows: Vec<_> = losses.chunks(losses.len() / HELD_LOSSES).collect();
        let unread = (self.counted..self.taken).flat_map(|step| rows[step as usize % HELD_LOSSES]);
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

    /// Tells the device of the next steps.
    fn load(&mut self, Block { samples, rows, encoded, picks, updates }: &Block) -> Result<()> {
        let fits = |step: &Step| match (&step.feed, rows) {
            _ if step.room < updates.len() => false,
            (Feed::Rows(own), Some(rows)) => own.has_room_for(rows),
            _ => rows.is_none(),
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
                    let supplier = || Some(self.start.as_ref()?.supplier.as_ref()?(network));
                    let from_host = |(words, margin): &(Vec<u32>, f32)| Feed::Encoded {
                        words: gpu.dedicated(words.len()),
                        margin: *margin,
                    };
                    let feed = (rows.as_ref())
                        .map(|packed| Feed::Rows(Rows::sized_for(gpu, packed).into()))
                        .or(earlier.map(|step| step.feed))
                        .or_else(|| encoded.as_ref().map(from_host))
                        .or_else(|| supplier().map(Feed::Supplied));
                    let feed = feed.expect("the first batches bring rows");
                    Step::new(network, feed, *samples, updates)?
                }
            };
            if let (Feed::Rows(own), Some(packed)) = (&step.feed, rows) {
                own.write(gpu, packed)?;
            }
            if let (Feed::Encoded { words: own, .. }, Some((words, _))) = (&step.feed, encoded) {
                gpu.write(own, 0, words.clone());
            }
            if let Some((scale, start)) = network.scale.as_ref().zip(self.start.as_ref()) {
                gpu.write(scale, 0, start.scale().unwrap_or_else(|| first_scale(*samples)));
            }
            step.plan(gpu, self.taken, updates, picks);
            self.step = Some(step);
            Ok(())
        })
    }

    #[cfg(test)]
    pub fn partials(&self) -> &Handle {
        &self.step.as_ref().unwrap().partials
    }

    /// Its next step, taken apart but not run.
    #[cfg(test)]
    pub fn plan_of(mut self, batches: crate::engine::Batches, update: Update) -> Profile {
        let (batch, _) = batches.each(vec![update]).pop_front().unwrap();
        self.load(&Block::before(batch, update, &self.network).unwrap()).unwrap();
        self.step.as_ref().unwrap().profile(&self.network, &self.state, false)
    }
}

impl Block {
    /// What the device must be told before it takes the step of `batch`, if anything.
    fn before(batch: Batch, update: Update, network: &Network) -> Option<Self> {
        let samples = batch.samples();
        let (rows, encoded, picks, updates) = match batch.form {
            Form::Encoded(..) => {
                let mut words = network.encoding.pack(batch.inputs());
                words.extend(batch.targets().map(f32::to_bits));
                (None, Some((words, batch.margin())), Vec::new(), vec![update])
            }
            Form::Opening(rows, picks, updates) => (rows, None, picks, updates),
            Form::Planned => return None,
        };
        Some(Self { samples, rows, encoded, picks, updates })
    }
}

impl Engine for GpuEngine {
    fn step(&mut self, batch: Batch, update: Update) -> Result<()> {
        let block = Block::before(batch, update, &self.network);
        while let Err(fault) = self.try_step(block.as_ref()) {
            if !self.start_again() {
                return Err(fault);
            }
        }
        self.start = None;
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

    fn state(&self) -> Result<State> {
        if let Some(start) = &self.start {
            return Ok(start.state.clone());
        }
        let Network { gpu, scale, .. } = &*self.network;
        let download = |buffer| gpu.enter(|| self.network.download(buffer));
        let (parameters, Buffers { first, second, .. }) = (self.parameters()?, &self.state);
        let buffers = Buffers { parameters, first: download(first)?, second: download(second)? };
        let mut state = State::from(buffers);
        if let Some(scale) = scale {
            state.tensors.insert(LOSS_SCALE.into(), gpu.enter(|| gpu.read(scale))()?.into());
        }
        Ok(state)
    }

    fn profile(self: Box<Self>) -> Option<Profile> {
        Some(self.step.as_ref()?.profile(&self.network, &self.state, true))
    }
}
