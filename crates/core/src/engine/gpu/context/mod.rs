//! An open device: its buffers, launches and faults, and the count of each.

mod memory;

use std::{
    cell::Cell,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use burn_backend::StreamId;
use burn_cubecl::{
    CubeDevice,
    cubecl::{
        bytes::Bytes,
        client::Graph,
        future::block_on,
        logging::{LaunchObservation, LaunchObserver},
        prelude::*,
        server::Handle,
        wgpu::{WgpuDevice, wgpu},
    },
};
use bytemuck::Pod;

use super::compile::{Compiled, Kernel};
use crate::{
    Error, ErrorKind, Result,
    engine::{KernelTime, Traffic},
};

/// Workgroups along one dimension, on every device.
const MOST_GROUPS: usize = 65_535;

/// An error of the kind `Device`, from a format string.
macro_rules! fault {
    ($($message:tt)*) => { Error::of_kind(ErrorKind::Device, format!($($message)*), None) };
}

pub(crate) struct Gpu {
    name: String,
    pub device: CubeDevice,
    pub(super) client: Client,
    /// About the number of threads that fill it.
    pub(super) busy: usize,
    /// CubeCL gives each thread a queue and a memory pool of its own, unless told which to use.
    stream: StreamId,
    turn: Mutex<()>,
    status: Arc<Mutex<Status>>,
}

#[derive(Default)]
struct Status {
    traffic: Traffic,
    budget: usize,
    out_of_memory: bool,
    /// Whether the last fault was a recording that found no room in CubeCL's pool.
    pool_too_small: bool,
    /// What wgpu has reported outside any call.
    fault: Option<String>,
    /// `Some` while launches are being timed.
    times: Option<Vec<KernelTime>>,
    /// A buffer of more bytes than this is made so large that the device refuses it.
    #[cfg(test)]
    refuses_over: Option<usize>,
}

/// Launches that were recorded, and can be run again at little cost to the host.
pub(super) struct Recording {
    graph: Graph,
    launches: u64,
}

thread_local!(static LAUNCHES: Cell<u64> = const { Cell::new(0) });

struct Counter;

impl LaunchObserver for Counter {
    fn launched(&self, _: &'static str) {
        LAUNCHES.set(LAUNCHES.get() + 1);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    pub(super) fn new(name: &str, busy: usize, registered: WgpuDevice, raw: &wgpu::Device) -> Self {
        let device = CubeDevice::Wgpu(registered);
        let status = Arc::new(Mutex::new(Status { budget: BUDGET, ..Status::default() }));
        let shared = status.clone();
        // CubeCL's own handler panics, on a thread that is not ours.
        raw.on_uncaptured_error(Arc::new(move |error| {
            lock(&shared).fault.get_or_insert(error.to_string());
        }));
        let (client, stream) = (device.client(), StreamId::allocate());
        Self { name: name.into(), device, client, busy, stream, turn: Mutex::new(()), status }
    }

    /// Runs `work`, which alone uses the device meanwhile. All that follows must be called inside it.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let (_turn, before) = (lock(&self.turn), LAUNCHES.get());
        let outcome = self.stream.executes(work);
        lock(&self.status).traffic.launches += LAUNCHES.get() - before;
        outcome
    }

    /// A buffer of `words` 4-byte words, which hold anything.
    pub(crate) fn empty(&self, words: usize) -> Handle {
        #[cfg(test)]
        if lock(&self.status).refuses_over.is_some_and(|bytes| 4 * words > bytes) {
            return self.client.empty(1 << 42);
        }
        self.client.empty(4 * words)
    }

    pub(crate) fn upload<T: Pod + Send + Sync>(&self, words: Vec<T>) -> Handle {
        let buffer = self.empty(words.len());
        self.write(&buffer, 0, words);
        buffer
    }

    /// Overwrites words from `start` on, after all earlier launches and without waiting for them.
    pub(crate) fn write<T: Pod + Send + Sync>(&self, buffer: &Handle, start: usize, words: Vec<T>) {
        lock(&self.status).traffic.uploads += 1;
        let after = buffer.size_in_used() - 4 * (start + words.len()) as u64;
        let part = buffer.clone().offset_start(4 * start as u64).offset_end(after);
        self.client.write(&part, Bytes::from_elems(words));
    }

    /// Asks for a buffer's floats. The answer waits for them, and need not be called inside
    /// [`Self::enter`].
    pub(crate) fn read<'a>(
        &'a self,
        buffer: &Handle,
    ) -> impl FnOnce() -> Result<Vec<f32>> + use<'a> {
        lock(&self.status).traffic.reads += 1;
        let pending = self.client.read_async(vec![buffer.clone()]);
        move || Ok(bytemuck::pod_collect_to_vec(&self.checked(block_on(pending))?[0]))
    }

    /// Waits until the device has finished, and has written `buffer`.
    pub(super) fn wait(&self, buffer: &Handle) -> Result<()> {
        self.checked(block_on(self.client.sync_buffers([buffer])))
    }

    /// Runs `kernel` in workgroups along x, y and z. `label` names it among the times.
    #[allow(unsafe_code)]
    pub(crate) fn launch<K: Kernel>(
        &self,
        label: &str,
        (kernel, groups): (K, [usize; 3]),
        buffers: K::Buffers<'_>,
        numbers: K::Numbers,
    ) {
        let compiled = Compiled::new(kernel, &self.client);
        let mut launcher = KernelLauncher::new(compiled.settings());
        for (index, buffer) in buffers.into_iter().enumerate() {
            // A launch that fails spoils every buffer that it might have written.
            let written = index >= K::READ_ONLY;
            launcher.declare_io(if written {
                BufferIOAttr::ReadWrite
            } else {
                BufferIOAttr::ReadOnly
            });
            // SAFETY: the length is the buffer's own. Kernels do not check their indices: each
            // caller sizes the buffers from the same shapes that it gives the kernel.
            let whole = unsafe {
                BufferArg::from_raw_parts(buffer.clone(), buffer.size_in_used() as usize / 4)
            };
            launcher.register_buffer(whole, 4);
        }
        numbers
            .into_iter()
            .for_each(|number| <usize as LaunchArg>::register(number, &mut launcher));
        let [x, y, z] = groups.map(|count| count as u32);
        let count = CubeCount::Static(x, y, z);
        let window = lock(&self.status).times.is_some().then(|| self.client.profile_start());
        launcher.launch(count, compiled, &self.client);
        if let Some(Ok(time)) = window.map(|window| self.client.profile_end(window?)) {
            let time = KernelTime {
                kernel: format!("{label} {}", K::NAME).trim().into(),
                threads: groups.iter().product::<usize>() * kernel.threads(),
                seconds: block_on(time.resolve())
                    .map_or(f64::NAN, |ticks| ticks.duration().as_secs_f64()),
            };
            lock(&self.status).times.get_or_insert_default().push(time);
        }
    }

    /// Runs `work`, and then records it. It must launch the same kernels both times, and must
    /// neither upload nor read.
    pub(super) fn run_and_record(&self, work: impl Fn(), written: &Handle) -> Result<Recording> {
        self.checked(self.client.graph_prepare())?;
        work();
        let started = self.wait(written).and_then(|()| self.checked(self.client.start_capture()));
        let before = LAUNCHES.get();
        if started.is_ok() {
            work();
        }
        let (graph, launches) = (self.client.stop_capture(), LAUNCHES.replace(before) - before);
        started?;
        Ok(Recording { graph: self.checked(graph)?, launches })
    }

    /// # Safety
    ///
    /// Every buffer that was made before the recording, and that it uses, must still be held.
    #[allow(unsafe_code)]
    pub(super) unsafe fn replay(&self, recording: &Recording) -> Result<()> {
        LAUNCHES.set(LAUNCHES.get() + recording.launches);
        // SAFETY: the caller holds its buffers, and the graph guards those made while recording.
        // All work on this device goes through one stream.
        self.checked(unsafe { recording.graph.replay() })
    }

    /// Runs `work`, and gives the time of each launch.
    pub(super) fn time(&self, work: impl FnOnce()) -> Vec<KernelTime> {
        lock(&self.status).times = Some(Vec::new());
        work();
        lock(&self.status).times.take().unwrap_or_default()
    }

    /// Turns CubeCL's nested report, or wgpu's, into one line.
    pub(crate) fn checked<T>(&self, outcome: Result<T, impl fmt::Display>) -> Result<T> {
        let mut status = lock(&self.status);
        let report = match (outcome, status.fault.take()) {
            (Ok(value), None) => return Ok(value),
            (outcome, fault) => {
                let cause = outcome.err().map(|cause| cause.to_string());
                cause.into_iter().chain(fault).collect::<Vec<_>>().join("\n")
            }
        };
        let says = |words: &[&str]| words.iter().any(|word| report.to_lowercase().contains(word));
        status.out_of_memory = says(&["out of device memory", "out of memory", "can't allocate"]);
        status.pool_too_small = says(&["no page may be added"]);
        Err(if status.out_of_memory {
            self.lacks_memory()
        } else if says(&["poisoned", "lost"]) {
            fault!("{} was lost, as when its driver resets it; run the command again", self.name)
        } else {
            let words: Vec<_> = report.split_whitespace().take(60).collect();
            fault!("{} failed: {}; try --device cpu", self.name, words.join(" "))
        })
    }

    pub(super) fn lacks_memory(&self) -> Error {
        fault!(
            "{} ran out of memory; free some of it, or use a smaller network, a lower --memory-limit or --device cpu",
            self.name
        )
    }
}

/// What may be called at any time.
impl Gpu {
    /// All that has passed between host and device.
    pub fn traffic(&self) -> Traffic {
        lock(&self.status).traffic
    }

    /// Launches, Burn's own included, are counted only while this is held. A process has one such
    /// observer, so the library never takes it unasked.
    pub fn count_launches() -> impl Sized {
        LaunchObservation::new(Arc::new(Counter))
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// At least `count` workgroups, for a kernel that takes them in one line.
pub(crate) fn groups(count: usize) -> [usize; 3] {
    let lines = count.div_ceil(MOST_GROUPS);
    [count.div_ceil(lines), lines, 1]
}

/// The bytes that a part of a batch may take, until the device shows that it has less. They hold
/// more work than any card runs at once.
pub(super) const BUDGET: usize = 1 << 30;
