//! Batches: encoded for the CPU, or as raw rows for a device that encodes them.

use super::loss::{MASKED, targets_per_sample};
use crate::{
    dataset::{Example, Labels, Packed},
    game::{Board, MAX_PLACEMENTS, Placement},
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
    Encoded(Head, Vec<Chunk>),
    Raw {
        /// `None` if the device already has them.
        rows: Option<Packed>,
        /// For each sample of each step, the number of its row.
        picks: Vec<u32>,
    },
}

impl Batches {
    /// One step on boards with their targets, `raw` or encoded.
    pub fn of_targets(blueprint: &Blueprint, rows: &[(Board, f32)], raw: bool) -> Self {
        let chunk = |rows: &[(Board, f32)]| {
            let (boards, targets): (Vec<_>, _) = rows.iter().copied().unzip();
            Chunk { inputs: blueprint.encode_boards(&boards), targets }
        };
        let content = if raw {
            let picks = (0..rows.len() as u32).collect();
            Content::Raw { rows: Some(Packed::of_targets(rows.iter().copied())), picks }
        } else {
            Content::Encoded(
                blueprint.head,
                rows.chunks(chunk_size(blueprint)).map(chunk).collect(),
            )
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
        Self {
            steps: 1,
            samples: examples.len(),
            content: Content::Encoded(blueprint.head, chunks.collect()),
        }
    }
}

/// Samples that one thread takes through the network together.
pub(crate) struct Chunk {
    /// A row for each sample; for an afterstate head, a row for each of its 34 slots.
    pub inputs: Sparse,
    /// [`targets_per_sample`] values for each sample.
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
        let width = targets_per_sample(head);
        let (mut rows, mut targets) = (Vec::new(), vec![MASKED; examples.len() * width]);
        for ((example, &flip), targets) in examples.iter().zip(flips).zip(targets.chunks_mut(width))
        {
            let (board, piece) = (example.position.board, example.position.piece);
            let target = example.target(labels);
            let shown = |board: Board| {
                if flip { (board.mirrored(), piece.mirrored()) } else { (board, piece) }
            };
            if head == Head::Policy {
                let slot = |placement: Placement| {
                    if flip { piece.mirror(placement) } else { placement }.action()
                };
                example
                    .safe
                    .iter()
                    .for_each(|placement| targets[slot(placement)] = target[placement.action()]);
                rows.push(Some(shown(board)));
            } else {
                let end = rows.len() + MAX_PLACEMENTS;
                for (slot, placement) in targets.iter_mut().zip(example.safe.iter()) {
                    *slot = target[placement.action()];
                    rows.push(
                        rules.land(&board, piece, placement).map(|landing| shown(landing.board)),
                    );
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
