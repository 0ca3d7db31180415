//! A network that is sent positions, and answers with moves or scores.

use std::{
    iter::Peekable,
    sync::{Arc, Mutex, PoisonError},
};

use burn_cubecl::cubecl::server::Handle;

use super::{
    Network,
    context::Movable,
    kernels::{
        NO_SCORE,
        game::placement_table,
        moves::{Choose, POSITION_WORDS, Place},
        teacher::heuristic_table,
    },
};
use crate::{
    Result,
    game::{ACTIONS, Overflow, Placement, PlacementSet, Position, Rules},
    network::{Head, Move, Mover, Shortlist},
};

pub(super) struct GpuMover {
    pub placed: Arc<Movable<Placed>>,
    pub shortlist: Option<Shortlist>,
}

/// A network on its device, with all that it needs to play.
pub(super) struct Placed {
    pub network: Network,
    pub parameters: Handle,
    placements: Handle,
    /// The floats of each heuristic that has shortlisted for it, and their buffer.
    heuristics: Mutex<Vec<(Vec<f32>, Handle)>>,
}

impl Placed {
    pub fn new(network: Network, parameters: &[f32]) -> Self {
        let gpu = &network.gpu;
        let (parameters, placements) =
            gpu.enter(|| (network.upload(parameters), gpu.upload(placement_table())));
        Self { network, parameters, placements, heuristics: Mutex::default() }
    }

    pub fn with(&self, shortlist: Option<&Shortlist>) -> Playing<'_> {
        let (gpu, floats) =
            (&self.network.gpu, heuristic_table(shortlist.map(|own| &own.heuristic)));
        let mut known = self.heuristics.lock().unwrap_or_else(PoisonError::into_inner);
        let index = known.iter().position(|(own, _)| *own == floats).unwrap_or_else(|| {
            known.push((floats.clone(), gpu.enter(|| gpu.upload(floats))));
            known.len() - 1
        });
        let shortlist = shortlist.map_or(0, |own| own.size);
        Playing { placed: self, heuristic: known[index].1.clone(), shortlist }
    }
}

/// A [`Placed`] network with one shortlist.
pub(super) struct Playing<'a> {
    placed: &'a Placed,
    heuristic: Handle,
    /// The shortlist's length, or 0 for none.
    shortlist: usize,
}

/// Positions as the device takes them, and the rows of inputs that they need between them.
pub(super) struct Packed {
    words: Vec<u32>,
    rows: usize,
}

impl Playing<'_> {
    /// The rows of inputs that a position with these placements needs. No buffer may be empty, so
    /// it is at least one.
    fn rows(&self, allowed: PlacementSet) -> usize {
        match (self.placed.network.blueprint.head, self.shortlist) {
            (Head::Policy, _) => 1,
            (_, 0) => allowed.len().max(1),
            (_, most) => allowed.len().clamp(1, most),
        }
    }

    /// Takes as many of `questions` as fit one pass, and at least one.
    pub fn pack(
        &self,
        questions: &mut Peekable<impl Iterator<Item = (Position, PlacementSet)>>,
    ) -> Packed {
        let (most, mut words, mut rows) = (self.placed.network.most_boards(), Vec::new(), 0);
        while let Some((position, allowed)) =
            questions.next_if(|&(_, allowed)| rows == 0 || rows + self.rows(allowed) <= most)
        {
            let (piece, bits, own) = (position.piece.index(), allowed.bits(), self.rows(allowed));
            words.extend(position.board.columns());
            words.extend([piece as u32, bits as u32, (bits >> 32) as u32, rows as u32, own as u32]);
            rows += own;
        }
        Packed { words, rows }
    }

    /// The network's inputs, and every action's outcome.
    pub fn place(&self, rules: Rules, Packed { words, rows }: Packed) -> (Handle, Handle) {
        let Network { gpu, encoding, outputs, .. } = &self.placed.network;
        let count = words.len() / POSITION_WORDS;
        let (bits, outcomes) = (gpu.empty(rows * encoding.words), gpu.empty(count * ACTIONS));
        let kernel = Place { encoding: *encoding, by_column: outputs.by_column };
        let (height, clear_first) = (rules.height(), rules.overflow() == Overflow::ClearFirst);
        let buffers =
            [&gpu.upload(words), &self.placed.placements, &self.heuristic, &bits, &outcomes];
        let numbers = [count, self.shortlist, height as usize, clear_first.into()];
        gpu.launch("", (kernel, count), buffers, numbers);
        (bits, outcomes)
    }

    /// One upload and one read.
    fn pass(&self, rules: Rules, packed: Packed, all_scores: bool) -> Result<Vec<f32>> {
        let Placed { network: network @ Network { gpu, blueprint, .. }, parameters, .. } =
            self.placed;
        let (count, rows) = (packed.words.len() / POSITION_WORDS, packed.rows);
        let answer = gpu.enter(|| {
            let (bits, outcomes) = self.place(rules, packed);
            let values = network.forward(parameters, &bits, rows);
            let choose = Choose { head: blueprint.head, all_scores };
            let answers = gpu.empty(count * choose.floats());
            let buffers = [&outcomes, values.outputs(), &answers];
            gpu.launch("", (choose, count), buffers, [count]);
            gpu.read(&answers)
        });
        answer()
    }
}

impl GpuMover {
    /// The answers of [`Choose`], end to end.
    fn ask(
        &self,
        rules: Rules,
        questions: impl Iterator<Item = (Position, PlacementSet)> + Clone,
        all_scores: bool,
    ) -> Result<Vec<f32>> {
        self.placed.run(|placed| {
            let playing = placed.with(self.shortlist.as_ref());
            let (mut rest, mut answers) = (questions.clone().peekable(), Vec::new());
            while rest.peek().is_some() {
                answers.extend(playing.pass(rules, playing.pack(&mut rest), all_scores)?);
            }
            Ok(answers)
        })
    }
}

/// A score as the CPU has it.
fn on_host(score: f32) -> f32 {
    if score > NO_SCORE { score.min(f32::MAX) } else { f32::NEG_INFINITY }
}

impl Mover for GpuMover {
    fn scores(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Result<Vec<[f32; ACTIONS]>> {
        let questions = positions.iter().copied().zip(allowed.iter().copied());
        let answers = self.ask(rules, questions, true)?;
        Ok(answers.as_chunks().0.iter().map(|scores| scores.map(on_host)).collect())
    }

    fn moves(&self, rules: Rules, positions: &[Position]) -> Result<Vec<Move>> {
        let questions = positions.iter().map(|&position| (position, position.piece.placements()));
        let read = |&[action, score, candidates]: &[f32; 3]| Move {
            placement: Placement::from_action(action as usize),
            score: on_host(score),
            candidates: if self.shortlist.is_some() { candidates as u8 } else { 0 },
        };
        Ok(self.ask(rules, questions, false)?.as_chunks().0.iter().map(read).collect())
    }

    fn shortlisted(&self, shortlist: &Shortlist) -> Box<dyn Mover> {
        Box::new(Self { placed: self.placed.clone(), shortlist: Some(shortlist.clone()) })
    }
}
