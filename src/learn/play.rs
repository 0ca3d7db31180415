//! Where a network plays.

use std::{cell::OnceCell, time::Instant};

use super::{Device, DeviceChoice, device::Kind, parity};
use crate::{
    Progress, Result,
    agent::Player,
    dataset::Synthetic,
    game::Purpose,
    network::{self, Blueprint, Evaluator, Model, Sparse},
};

/// Below this many multiply-adds a board, the CPU has answered before a batch could reach a GPU.
const WORTH_SENDING: usize = 200_000;
/// Boards in a trial: a batch as a GPU gets it, and one of the CPU's.
const TRIAL_BOARDS: (usize, usize) = (1024, 48);

impl Device {
    /// The evaluator that plays many games fastest: the CPU's, unless this is a GPU that beats all
    /// the CPU's threads in a short trial and gives the same outputs.
    pub(crate) fn fastest_evaluator(
        &self,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Box<dyn Evaluator> {
        let on_cpu = network::on_cpu(blueprint, parameters);
        if self.kind != Kind::Gpu || !is_worth_sending(blueprint) {
            return on_cpu;
        }
        let (many, few) = TRIAL_BOARDS;
        let positions =
            Synthetic::positions(blueprint.rules, many, &mut Purpose::Probe.stream(0, 0));
        let inputs = |count| blueprint.encode_positions(&positions[..count]);
        // Its outputs, and its boards a second once it is warm.
        let time = |evaluator: &dyn Evaluator, inputs: Sparse| {
            let (outputs, start) = (evaluator.forward(&inputs)?, Instant::now());
            evaluator.forward(&inputs)?;
            Result::<_>::Ok((outputs, inputs.len() as f64 / start.elapsed().as_secs_f64()))
        };
        let better = self.run(|| {
            let (expected, cpu_speed) = time(&*on_cpu, inputs(few))?;
            let on_gpu = self.own_evaluator(blueprint, parameters)?;
            let (found, speed) = time(&*on_gpu, inputs(many))?;
            let sound = parity::error(&expected, &found[..expected.len()]) < parity::TOLERANCE;
            Ok((sound && speed > cpu_speed * rayon::current_num_threads() as f64).then_some(on_gpu))
        });
        better.ok().flatten().unwrap_or(on_cpu)
    }
}

fn is_worth_sending(blueprint: &Blueprint) -> bool {
    blueprint.program().multiply_adds() >= WORTH_SENDING
}

/// Loads an agent whose networks run on `choice`, or under `auto` wherever they are fastest.
pub(crate) fn load_player(
    spec: &str,
    choice: DeviceChoice,
    opened: &OnceCell<Device>,
    progress: &dyn Progress,
) -> Result<Player> {
    let open = || match opened.get() {
        Some(device) => Ok(device),
        None => Device::open(choice, progress).map(|device| opened.get_or_init(|| device)),
    };
    if !matches!(choice, DeviceChoice::Auto | DeviceChoice::Cpu) {
        open()?;
    }
    Player::load_on(spec, &|Model { blueprint, parameters, .. }| match choice {
        DeviceChoice::Auto if is_worth_sending(blueprint) => {
            Ok(open()?.fastest_evaluator(blueprint, parameters))
        }
        DeviceChoice::Auto | DeviceChoice::Cpu => Ok(network::on_cpu(blueprint, parameters)),
        _ => open().and_then(|device| device.run(|| device.own_evaluator(blueprint, parameters))),
    })
}
