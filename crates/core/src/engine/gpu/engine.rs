//! The engine for wgpu. Samples, parameters, moments and losses stay on the device, and a step is
//! the replay of a recording.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network,
    kernels::optimizer::STEPS,
    rows::Rows,
    step::{Feed, HELD_LOSSES, Step},
    supplier::MakeSupplier,
};
use crate::{
    Result,
    engine::{Batch, Batches, Content, Engine, Profile, State, Update},
    network::Blueprint,
};

/// About the most work that is queued, so that progress, checkpoints and Ctrl-C keep up.
const QUEUED: Duration = Duration::from_millis(100);
/// Tries of the first step: two for each size of part.
const MOST_TRIES: u32 = 8;

pub(crate) struct GpuEngine {
    pub network: Arc<Network>,
    state: State<Handle>,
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

/// All that the first step changes. If it finds too little memory, it is taken again from here.
struct Start {
    state: State<Vec<f32>>,
    supplier: Option<MakeSupplier>,
    updates: Vec<Update>,
    picks: Vec<u32>,
}

impl Start {
    fn supplied_feed(&self, network: &Network) -> Option<Feed> {
        Some(Feed::Supplied(self.supplier.as_ref()?(network)))
    }
}

/// When to wait for the device.
struct Pace {
    every: u64,
    steps: u64,
    since: Instant,
}

impl GpuEngine {
    pub fn new(gpu: Arc<Gpu>, blueprint: &Blueprint, state: State<Vec<f32>>) -> Self {
        let network = Arc::new(Network::new(gpu, blueprint));
        Self {
            state: network.gpu.enter(|| state.clone().map(|values| network.upload(&values))),
            network,
            step: None,
            start: Some(Start { state, supplier: None, updates: Vec::new(), picks: Vec::new() }),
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

    /// After a fault in the first step, readies it again, in smaller parts if the device lacked
    /// memory. False if that cannot help.
    fn start_again(&mut self) -> Result<bool> {
        let (network, gpu) = (&self.network, &self.network.gpu);
        let Some(start) = &self.start else { return Ok(false) };
        // Its other buffers are dropped here, so that shrinking frees them.
        let Some((feed, batch)) = self.step.take().map(|step| (step.feed, step.batch)) else {
            return Ok(false);
        };
        let rows = Some(feed).filter(|feed| matches!(feed, Feed::Rows(_)));
        if !gpu.shrink() && !gpu.outgrew_its_pages() {
            return Ok(false);
        }
        gpu.enter(|| {
            self.state = start.state.clone().map(|values| network.upload(&values));
            let feed =
                rows.or_else(|| start.supplied_feed(network)).expect("it had one or the other");
            let step = Step::new(network, feed, batch, &start.updates)?;
            step.plan(gpu, self.taken, &start.updates, &start.picks);
            self.step = Some(step);
            Ok(true)
        })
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
    fn load(&mut self, batches: Batches, updates: Vec<Update>) -> Result<()> {
        let Content::Raw { rows, picks } = batches.content else {
            unreachable!("a task gives a wgpu device raw rows");
        };
        let fits = |step: &Step| {
            step.room >= updates.len()
                && rows.as_ref().is_none_or(
                    |rows| matches!(&step.feed, Feed::Rows(own) if own.has_room_for(rows)),
                )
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
                    let feed = (rows
                        .as_ref()
                        .map(|packed| Feed::Rows(Rows::sized_for(gpu, packed).into())))
                    .or(earlier.map(|step| step.feed))
                    .or_else(|| self.start.as_ref()?.supplied_feed(network));
                    let feed = feed.expect("the first batches bring rows");
                    Step::new(network, feed, batches.samples, &updates)?
                }
            };
            if let (Feed::Rows(own), Some(packed)) = (&step.feed, rows) {
                own.write(gpu, packed);
            }
            step.plan(gpu, self.taken, &updates, &picks);
            self.step = Some(step);
            if let Some(start) = &mut self.start {
                (start.updates, start.picks) = (updates, picks);
            }
            Ok(())
        })
    }
}

impl Engine for GpuEngine {
    fn step(&mut self, batch: Batch, _: Update) -> Result<()> {
        if let Some((batches, updates)) = batch.into_plan() {
            self.load(batches, updates)?;
        }
        if self.taken - self.counted == HELD_LOSSES as u64 {
            self.count_losses()?;
        }
        let mut tries = 1;
        while let Err(fault) = self.run() {
            tries += 1;
            if tries > MOST_TRIES || !self.start_again()? {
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
