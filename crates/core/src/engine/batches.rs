//! Batches: encoded for the CPU, or as raw rows for a device that encodes them.

use super::loss::{MASKED, Targets};
use crate::{
    dataset::{Example, Labels, Packed},
    game::{Afterstate, Placement},
    network::{Blueprint, Head, Input, Sparse},
};

/// In a pick of a row, the bit that shows it in a mirror.
pub(crate) const MIRRORED: u32 = 1 << 31;

/// The batches of one or more steps.
pub(crate) struct Batches {
    pub steps: u64,
    /// In each step.
    pub samples: usize,
    pub content: Content,
}

pub(crate) enum Content {
    /// One step's samples.
    Encoded(Targets, Vec<Chunk>),
    Raw {
        /// `None` if the device already has them.
        rows: Option<Packed>,
        /// For each sample of each step, the number of its row.
        picks: Vec<u32>,
    },
}

impl Batches {
    /// One step on boards with their targets, `raw` or encoded.
    pub fn of_targets(blueprint: &Blueprint, rows: &[(Afterstate, f32)], raw: bool) -> Self {
        let chunk = |rows: &[(Afterstate, f32)]| Chunk {
            inputs: blueprint.encode_afterstates(rows.iter().map(|row| row.0)),
            targets: rows.iter().map(|row| row.1).collect(),
        };
        let content = if raw {
            let packed =
                Packed::of_targets(rows.iter().map(|&(left, target)| (left.board, target)));
            Content::Raw { rows: Some(packed), picks: (0..rows.len() as u32).collect() }
        } else {
            let chunks = rows.chunks(chunk_size(blueprint)).map(chunk);
            Content::Encoded(Targets::of(blueprint, Labels::Hard), chunks.collect())
        };
        Self { steps: 1, samples: rows.len(), content }
    }

    /// `steps` steps for a GPU that makes its own samples.
    pub fn made_on_device(steps: u64, samples: usize) -> Self {
        Self { steps, samples, content: Content::Raw { rows: None, picks: Vec::new() } }
    }

    /// One step on `examples`, encoded, with those that `flips` marks in a mirror.
    pub fn of_examples(
        blueprint: &Blueprint,
        labels: Labels,
        examples: &[Example],
        flips: &[bool],
    ) -> Self {
        use rayon::prelude::*;
        let size = chunk_size(blueprint);
        let chunks = examples.par_chunks(size).zip(flips.par_chunks(size));
        let chunks =
            chunks.map(|(examples, flips)| Chunk::labelled(blueprint, labels, examples, flips));
        let content = Content::Encoded(Targets::of(blueprint, labels), chunks.collect());
        Self { steps: 1, samples: examples.len(), content }
    }
}

/// Samples that one thread takes through the network together.
pub(crate) struct Chunk {
    /// A row for each sample; for an afterstate head, a row for each of its slots.
    pub inputs: Sparse,
    /// [`Blueprint::slots`] values for each sample.
    pub targets: Vec<f32>,
}

impl Chunk {
    fn labelled(
        blueprint: &Blueprint,
        labels: Labels,
        examples: &[Example],
        flips: &[bool],
    ) -> Self {
        let Blueprint { head, rules, .. } = *blueprint;
        let (width, context) = (blueprint.slots(), blueprint.context());
        let (mut rows, mut targets) = (Vec::new(), vec![MASKED; examples.len() * width]);
        for ((example, &flip), targets) in examples.iter().zip(flips).zip(targets.chunks_mut(width))
        {
            let (position, target) = (&example.position, example.target(labels));
            if head == Head::Policy {
                let slot = |placement: Placement| {
                    if flip { rules.mirror(position, placement) } else { placement }.action()
                };
                for placement in example.safe.iter() {
                    targets[slot(placement)] = target[placement.action()];
                }
                let shown = if flip { position.mirrored() } else { *position };
                rows.push(Some((shown.board, context.of_position(&shown))));
            } else {
                let end = rows.len() + width;
                // A move that only holds leaves no board to score.
                let places =
                    |&placement: &Placement| rules.piece_placed(position, placement).is_some();
                for (slot, placement) in targets.iter_mut().zip(example.safe.iter().filter(places))
                {
                    *slot = target[placement.action()];
                    rows.push(rules.play(position, placement).map(|(landing, left)| {
                        let shown = if flip { left.mirrored() } else { left };
                        let known = context.of_queue(shown.queue) | context.cleared(landing.lines);
                        (shown.board, known)
                    }));
                }
                rows.resize(end, None);
            }
        }
        Self { inputs: blueprint.encode(rows.into_iter()), targets }
    }
}

/// The samples in a chunk: few enough that its activations stay in a core's cache. It does not
/// depend on the number of threads, and so neither do the results.
pub(crate) fn chunk_size(blueprint: &Blueprint) -> usize {
    match (blueprint.arch.is_convolutional(), blueprint.head == Head::Afterstate) {
        (false, false) => 256,
        (false, true) => 16,
        // The dense layer of `cnn` and `resnet` is large, and is read once for each chunk.
        (true, false) if blueprint.input == Input::Cells => 32,
        (true, false) => 16,
        (true, true) => 1,
    }
}
