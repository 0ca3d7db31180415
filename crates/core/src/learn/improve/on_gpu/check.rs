//! A device's backups, set against the CPU's.

use std::sync::Arc;

use super::Resident;
use crate::{
    Result,
    agent::{NetworkAgent, Source},
    dataset::Synthetic,
    device::parity::SGD,
    engine::{
        Batches, Engine, State,
        gpu::{Gpu, GpuEngine},
    },
    game::{Board, Purpose},
    learn::improve::{Games, ImproveSettings, Walk},
    network::{self, Blueprint, Model},
};

/// Few, so that the CPU's side is quick however large the network is.
const BOARDS: usize = 9;

/// The largest difference from the CPU in the log risk that a step on `gpu` finds for a few boards.
pub(crate) fn largest_error(gpu: Arc<Gpu>, blueprint: &Blueprint) -> Result<f32> {
    let (rules, model) = (blueprint.rules, Model::random(blueprint.clone(), 0));
    let settings = ImproveSettings {
        backups_per_step: BOARDS,
        boards: Some(BOARDS),
        cover: 0.0,
        unlisted: 0.0,
        ..ImproveSettings::default()
    };
    let heuristic = Source::heuristic(&settings.heuristic, "the check")?;
    let walk = Arc::new(Walk {
        settings,
        rules,
        seed: 0,
        heuristic,
        starts: Vec::new(),
        hard_cases: Vec::new(),
    });
    let positions = Synthetic::positions(rules, 5 * BOARDS, &mut Purpose::Probe.stream(0, 0));
    let mut walkers: Vec<_> = positions.iter().step_by(5).map(|position| position.board).collect();

    let buffer = vec![(Board::EMPTY, 0.0); BOARDS];
    let games = Games { walkers: walkers.clone(), buffer, average: model.parameters.clone() };
    let state = State::new(model.parameters.clone());
    let (mut engine, resident) =
        Resident::start(GpuEngine::new(gpu, blueprint, state), walk.clone(), games, 0);
    for (batch, update) in Batches::made_on_device(1, BOARDS).each(vec![SGD.at(0, 1)]) {
        engine.step(batch, update)?;
    }
    let found = resident.games(1)?.expect("it has played").buffer.split_off(BOARDS);

    let agent = NetworkAgent::new(blueprint, network::on_cpu(blueprint, &model.parameters));
    let pairs = walk.back_up(&agent, &mut walkers, 0).into_iter().zip(found);
    let error = |(ours, theirs): ((Board, f32), (Board, f32))| {
        // The minimum turns NaN into a number.
        if ours.0 == theirs.0 { (ours.1 - theirs.1).abs().min(f32::MAX) } else { f32::MAX }
    };
    Ok(pairs.map(error).fold(0.0, f32::max))
}
