//! Self-play's games on the device: the walkers, the buffer of backups, the averaged parameters,
//! and the launches that move them on.

use std::sync::Arc;

use burn_cubecl::cubecl::server::Handle;
use rand::RngExt;

use super::{
    backups::{BETAS, BackUp, Branch, CEILING, CONTRAST, EXPLORING, GAMMA, KEPT},
    cover::{Cover, MOST_MEMBERS},
};
use crate::{
    Result,
    engine::gpu::{
        Network, Supplier,
        kernels::{
            game::placement_table,
            round::{FIRST_PLACE, FIRST_WALKER, HELD, KEY, OFFSET, ROUND_WORDS, UNLISTED},
            samples::Unpack,
            teacher::heuristic_table,
        },
    },
    game::{ACTIONS, Afterstate, Board, MAX_PLACEMENTS, Overflow, Piece, Purpose, WIDTH},
    learn::improve::{Games, Learner, Walk},
};

/// Words of a backup in the buffer: its board and its target.
const BACKUP_WORDS: usize = WIDTH + 1;

pub(super) struct DeviceGames {
    network: Arc<Network>,
    walk: Arc<Walk>,
    walkers: Handle,
    buffer: Handle,
    average: Handle,
    placements: Handle,
    heuristic: Handle,
    /// The floats that describe the walk.
    floats: Handle,
    /// The boards that games start from, and then the hard cases.
    starts: Handle,
    /// The numbers of the walkers that cover the bins, if any do.
    covering: Option<Handle>,
}

fn columns<'a>(boards: impl IntoIterator<Item = &'a Board>) -> Vec<u32> {
    boards.into_iter().flat_map(|board| *board.columns()).collect()
}

impl DeviceGames {
    pub fn new(network: &Arc<Network>, walk: Arc<Walk>, games: &Games) -> Self {
        let (gpu, settings) = (&network.gpu, &walk.settings);
        let buffer = gpu.dedicated(walk.most_held() * BACKUP_WORDS);
        let words = |(left, target): &(Afterstate, f32)| {
            (*left.board.columns()).into_iter().chain([target.to_bits()])
        };
        gpu.write(&buffer, 0, games.buffer.iter().flat_map(words).collect());

        let (risk, mut floats) = (settings.risk(walk.rules), vec![0.0; BETAS]);
        (floats[GAMMA], floats[CEILING]) = (risk.gamma, risk.ceiling);
        floats[KEPT] = 1.0 - risk.forgive.unwrap_or(0.0) as f32;
        floats[EXPLORING] = settings.explore as f32;
        floats[CONTRAST] = settings.contrast.unwrap_or(0.0);
        floats.extend((0..games.walkers.len()).map(|walker| walk.beta(walker).unwrap_or(0.0)));
        let covering: Vec<_> = walk.covering().map(|walker| walker as u32).collect();
        let starts = if walk.starts.is_empty() { &[Board::EMPTY][..] } else { &walk.starts };
        Self {
            walkers: gpu.upload(columns(games.walkers.iter().map(|left| &left.board))),
            buffer,
            average: network.upload(&games.average),
            placements: gpu.upload(placement_table()),
            heuristic: gpu.upload(heuristic_table(Some(&walk.heuristic))),
            floats: gpu.upload(floats),
            starts: gpu.upload(columns(starts.iter().chain(&walk.hard_cases))),
            covering: (walk.is_exact() && !covering.is_empty()).then(|| gpu.upload(covering)),
            network: network.clone(),
            walk,
        }
    }

    /// The games as they stand after `steps` steps.
    pub fn download(&self, steps: u64) -> Result<Games> {
        let (network, gpu) = (&self.network, &self.network.gpu);
        let board = |words: &[f32]| {
            let board = Board::from_columns(std::array::from_fn(|c| words[c].to_bits()));
            let board = board.and_then(|board| self.walk.rules.check(&board).map(|()| board));
            gpu.checked(board).map(Afterstate::from)
        };
        let backup = |words: &[f32]| Ok((board(words)?, words[WIDTH]));
        gpu.enter(|| {
            let (walkers, buffer) = (gpu.read(&self.walkers)()?, gpu.read(&self.buffer)()?);
            let backups = buffer.chunks(BACKUP_WORDS).take(self.walk.backups_in_buffer(steps));
            Ok(Games {
                walkers: walkers.chunks(WIDTH).map(board).collect::<Result<_>>()?,
                buffer: backups.map(backup).collect::<Result<_>>()?,
                average: network.download(&self.average)?,
            })
        })
    }

    /// The shortlist's length, or 0 if no backup has one.
    fn shortlist(&self) -> usize {
        if self.walk.is_exact() { self.walk.settings.shortlist } else { 0 }
    }

    /// The lanes that have a row for every placement.
    fn wide_lanes(&self) -> usize {
        let (lanes, share) = (self.walk.settings.backups_per_step, self.walk.settings.unlisted);
        if self.shortlist() == 0 { lanes } else { (share * lanes as f64).ceil() as usize }
    }

    /// The rows of inputs of the lanes before `lane`.
    fn rows_before(&self, lane: usize) -> usize {
        let rows = |most: usize| match self.walk.is_exact() {
            true => Piece::ALL.iter().map(|piece| piece.placements().len().min(most)).sum(),
            false => MAX_PLACEMENTS,
        };
        let wide = lane.min(self.wide_lanes());
        wide * rows(MAX_PLACEMENTS) + (lane - wide) * rows(self.shortlist())
    }
}

impl Supplier for DeviceGames {
    /// The round of `step`, whose backups are for the step after it.
    fn round(&self, step: u64) -> [u32; ROUND_WORDS] {
        let (settings, mut words) = (&self.walk.settings, [0; ROUND_WORDS]);
        let lanes = settings.backups_per_step;
        let first = (step + 1) * lanes as u64;
        let mut generator = Purpose::Replay.stream(self.walk.seed, step);
        (words[KEY], words[KEY + 1]) = generator.random();
        words[HELD] = self.walk.backups_in_buffer(step) as u32;
        words[FIRST_WALKER] = (first % settings.walkers() as u64) as u32;
        words[FIRST_PLACE] = (first % settings.buffer as u64) as u32;
        // Rounding at random keeps the share right on average, however few the lanes.
        let unlisted = settings.unlisted * lanes as f64 + generator.random::<f64>();
        words[UNLISTED] = (unlisted as usize).min(self.wide_lanes()) as u32;
        words[OFFSET] = generator.random_range(0..lanes as u32);
        words
    }

    fn batch(
        &self,
        schedule: &Handle,
        rounds: usize,
        first: usize,
        count: usize,
    ) -> (Handle, Handle) {
        let Network { gpu, encoding, .. } = &*self.network;
        let (bits, targets) = (gpu.empty(count * encoding.words), gpu.empty(count));
        let launch = (Unpack { encoding: *encoding, draws: true }, count);
        let numbers = [BACKUP_WORDS, rounds, ROUND_WORDS, first, count];
        gpu.launch("", launch, [&self.buffer, schedule, &bits, &targets], numbers);
        (bits, targets)
    }

    /// Makes the running step's backups with the averaged parameters, in parts that fit the device.
    fn renew(&self, schedule: &Handle, rounds: usize) {
        let Self { network, walk, walkers, buffer, placements, heuristic, floats, starts, .. } =
            self;
        let (Network { gpu, encoding, .. }, Walk { settings, rules, .. }) = (&**network, &**walk);
        if let Some(covering) = &self.covering {
            let count = covering.size_in_used() as usize / 4;
            let kernel = Cover { members: count.div_ceil(count.div_ceil(MOST_MEMBERS)) };
            gpu.launch("", (kernel, count), [covering, schedule, walkers], [rounds, count]);
        }

        let (lanes, wide, shortlist) =
            (settings.backups_per_step, self.wide_lanes(), self.shortlist());
        let (exact, sarsa) = (walk.is_exact(), settings.learner() == Learner::Sarsa);
        let (held, hard) = (walk.most_held(), walk.hard_cases.len());
        let (height, clear_first) =
            (rules.height() as usize, usize::from(rules.overflow() == Overflow::ClearFirst));
        let (most, mut first) = (network.most_boards(), 0);
        while first < lanes {
            let before = self.rows_before(first);
            let fit = |&end: &usize| self.rows_before(end) - before <= most;
            let end = (first + 1..=lanes).take_while(fit).last().unwrap_or(first + 1);
            let (count, rows) = (end - first, self.rows_before(end) - before);
            let positions = count * if exact { Piece::ALL.len() } else { 1 };
            let (bits, outcomes) =
                (gpu.empty(rows * encoding.words), gpu.empty(positions * ACTIONS));
            gpu.launch(
                "",
                (Branch { encoding: *encoding, exact }, positions),
                [walkers, placements, heuristic, schedule, &bits, &outcomes],
                [rounds, lanes, first, count, wide, shortlist, height, clear_first],
            );
            let values = network.forward(&self.average, &bits, rows);
            let outputs = values.outputs();
            gpu.launch(
                "",
                (BackUp { exact, sarsa }, count),
                [&outcomes, outputs, placements, floats, starts, schedule, walkers, buffer],
                [rounds, lanes, first, count, held, walk.starts.len().max(1), hard, height],
            );
            first = end;
        }
    }

    fn average(&self) -> &Handle {
        &self.average
    }

    fn averaging_share(&self, steps: u64) -> f32 {
        self.walk.averaging_share(steps).unwrap_or_default()
    }
}
