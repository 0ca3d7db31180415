//! The samples of one step, as an engine is given them.

use std::{collections::VecDeque, iter};

use super::{
    Batches, Content, Update,
    batches::Chunk,
    loss::{Targets, differentiate},
};
use crate::{
    Result,
    dataset::Packed,
    error::require,
    game::{Placement, Position, Rules},
    network::{Blueprint, Head, Input},
};

/// The samples of one gradient step.
pub struct Batch {
    samples: usize,
    pub(super) form: Form,
}

pub(super) enum Form {
    Encoded(Targets, Vec<Chunk>),
    /// The first step of those that a GPU is told of together: their [rows and picks](Content::Raw),
    /// and their updates.
    Opening(Option<Packed>, Vec<u32>, Vec<Update>),
    /// One of the steps that follow it.
    Planned,
}

impl Batch {
    /// A small batch with made-up targets that is always the same, by which to know a network's
    /// [behaviour](super::Family::behaviour).
    pub fn fixed(input: Input, head: Head, rules: Rules) -> Result<Self> {
        // A batch is the same for any architecture.
        let blueprint = Blueprint::new("mlp:1".parse()?, Some(input), head, rules)?;
        let Batches { samples, content, .. } = Batches::fixed(&blueprint);
        let Content::Encoded(kind, chunks) = content else { unreachable!("it is encoded") };
        Ok(Self { samples, form: Form::Encoded(kind, chunks) })
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// The inputs that are on, for each board. A sample is one board. For an afterstate head it is
    /// 34, or 68 with hold: one for each move that a position may have. Those that it lacks have no inputs.
    pub fn inputs(&self) -> impl Iterator<Item = &[u16]> {
        self.chunks().iter().flat_map(|chunk| chunk.inputs.rows())
    }

    /// A target for each output of each board. For a policy or an afterstate head, they are
    /// probabilities, and a negative one marks a placement that is left out of the softmax.
    pub fn targets(&self) -> impl Iterator<Item = f32> {
        self.chunks().iter().flat_map(|chunk| &chunk.targets).copied()
    }

    /// The cross-entropy is taken after this times −ln(target) has been added to each output whose target
    /// is above 0. It is 0 unless the labels are [`Labels::Margin`](crate::dataset::Labels::Margin).
    pub fn margin(&self) -> f32 {
        if let Form::Encoded(kind, _) = self.form { kind.margin } else { 0.0 }
    }

    /// Each sample's position, in a mirror if it is shown in one. For a head that learns a quantity, it is
    /// what a move has left, and its piece means nothing.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.chunks().iter().flat_map(|chunk| &chunk.positions).copied()
    }

    /// The teacher's choice in each of those, if there is a teacher.
    pub fn choices(&self) -> impl Iterator<Item = Placement> {
        self.chunks().iter().flat_map(|chunk| &chunk.choices).copied()
    }

    /// For an afterstate head, the move that leaves each board whose target is not negative.
    pub fn moves(&self) -> impl Iterator<Item = Placement> {
        self.chunks().iter().flat_map(|chunk| &chunk.moves).copied()
    }

    /// Returns the mean loss of the network's `outputs`, and replaces them with its gradient. The
    /// loss is cross-entropy with the [margin](Self::margin), or Huber's for any other head.
    pub fn differentiate(&self, outputs: &mut [f32]) -> Result<f64> {
        let targets: Vec<_> = self.targets().collect();
        let (given, needed) = (outputs.len(), targets.len());
        require!(given == needed, "this batch needs {needed} outputs, not {given}");
        let Form::Encoded(kind, _) = self.form else { return Ok(0.0) };
        Ok(differentiate(kind, outputs, &targets, 1.0 / self.samples as f32))
    }

    /// Takes from the target of each board, which must have one, what `guess` gives for its inputs.
    pub(super) fn subtract(&mut self, guess: impl Fn(&[u16]) -> f32) {
        let Form::Encoded(_, chunks) = &mut self.form else { return };
        for Chunk { inputs, targets, .. } in chunks {
            targets.iter_mut().zip(inputs.rows()).for_each(|(target, on)| *target -= guess(on));
        }
    }

    /// Only our GPU kernels are given a batch that has none, when they make their own.
    pub(super) fn chunks(&self) -> &[Chunk] {
        if let Form::Encoded(_, chunks) = &self.form { chunks } else { &[] }
    }
}

impl Batches {
    /// Each step's batch, with its own of `updates`.
    pub fn each(self, updates: Vec<Update>) -> VecDeque<(Batch, Update)> {
        let samples = self.samples;
        let first = match self.content {
            Content::Encoded(kind, chunks) => Form::Encoded(kind, chunks),
            Content::Raw { rows, picks } => Form::Opening(rows, picks, updates.clone()),
        };
        let forms = iter::once(first).chain(iter::repeat_with(|| Form::Planned));
        forms.map(|form| Batch { samples, form }).zip(updates).collect()
    }
}
