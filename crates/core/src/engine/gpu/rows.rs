//! Raw rows on the device, and the launch that makes a batch of them.

use burn_cubecl::cubecl::server::Handle;

use super::{
    Gpu, Network,
    kernels::{
        game::placement_table,
        samples::{Label, Unpack},
        teacher::teacher_table,
    },
};
use crate::{Result, dataset::Packed, game::Overflow, network::Head};

/// The most words that are on their way to the device at a time.
const WORDS_AT_ONCE: usize = 1 << 25;

pub(super) struct Rows {
    words: Handle,
    stride: usize,
    /// That of their labels.
    pub margin: f32,
    /// The tables of placements and teachers. Rows that hold their own targets need neither.
    tables: Option<[Handle; 2]>,
}

/// Which rows make a batch.
pub(super) enum Picks<'a> {
    /// Those of the schedule's next step: from word `first` of the first step's, with `batch` for
    /// each step.
    Scheduled { schedule: &'a Handle, first: usize, batch: usize },
    /// Those from this one on, for validation.
    InOrder(usize),
}

impl Rows {
    /// Room for `packed`, which is then to be [`write`](Self::write)n.
    pub fn sized_for(gpu: &Gpu, packed: &Packed) -> Self {
        let tables = || {
            let teachers = teacher_table(&packed.teachers, packed.labels);
            [gpu.upload(placement_table()), gpu.upload(teachers)]
        };
        Self {
            words: gpu.dedicated(packed.rows() * packed.stride),
            stride: packed.stride,
            margin: packed.labels.margin(),
            tables: (!packed.teachers.is_empty()).then(tables),
        }
    }

    pub fn has_room_for(&self, packed: &Packed) -> bool {
        4 * packed.rows() * packed.stride <= self.words.size_in_used() as usize
    }

    /// Replaces the rows with others from the same teachers.
    pub fn write(&self, gpu: &Gpu, packed: &Packed) -> Result<()> {
        let mut start = 0;
        for words in packed.runs.iter().flat_map(|run| run.chunks(WORDS_AT_ONCE)) {
            gpu.write(&self.words, start, words.to_vec());
            // Waiting frees the copies, which would otherwise pile up beside the rows.
            if (start + words.len()) / WORDS_AT_ONCE > start / WORDS_AT_ONCE {
                gpu.read(&self.words.clone().offset_end(self.words.size_in_used() - 4))()?;
            }
            start += words.len();
        }
        Ok(())
    }

    /// The inputs and targets of `count` samples.
    pub fn batch(&self, network: &Network, picks: Picks, count: usize) -> (Handle, Handle) {
        let Network { gpu, blueprint, encoding, .. } = network;
        let (schedule, first, batch, validating) = match picks {
            Picks::Scheduled { schedule, first, batch } => (schedule.clone(), first, batch, false),
            Picks::InOrder(first) => (gpu.empty(1), first, 0, true),
        };
        let bits = gpu.empty(count * network.boards_in_sample() * encoding.words);
        let targets = gpu.empty(count * blueprint.slots() * (1 + usize::from(validating)));
        if let Some([placements, teachers]) = &self.tables {
            let kernel = Label {
                encoding: *encoding,
                afterstates: blueprint.head == Head::Afterstate,
                clear_first: blueprint.rules.overflow() == Overflow::ClearFirst,
                validating,
            };
            let buffers = [&self.words, placements, teachers, &schedule, &bits, &targets];
            gpu.launch("", (kernel, count), buffers, [self.stride, first, batch, count]);
        } else {
            let launch = (Unpack { encoding: *encoding, draws: false }, count);
            let numbers = [self.stride, first, batch, 0, count];
            gpu.launch("", launch, [&self.words, &schedule, &bits, &targets], numbers);
        }
        (bits, targets)
    }
}
