//! Timing a run's real steps before it starts, and choosing its device by them.

use std::time::{Duration, Instant};

use super::{
    Device,
    optimizer::State,
    parity,
    task::{Setting, Stepper, Task},
    traffic::{Profile, StepTraffic, Traffic},
    trainer::Plan,
};
use crate::{
    Error, Progress, Result, game::MAX_PLACEMENTS, network::Head, store::cancel, text::figure,
};

/// How long each device is timed for.
const TRIAL: Duration = Duration::from_millis(300);
/// The most multiply-adds in a trial's forward pass: enough to fill a card, and under a second's
/// work for a small CPU.
const TRIAL_WORK: usize = 2_000_000_000;
/// A run that the CPU finishes in this many seconds would spend as long readying a GPU.
const SHORT_RUN: f64 = 3.0;

/// The speed of a run's gradient steps.
pub(crate) struct Pace {
    pub samples_per_second: f64,
    /// The mean loss of the first step, and of those that were timed.
    pub losses: (f64, f64),
    /// On a wgpu device.
    pub traffic: Option<StepTraffic>,
    pub profile: Option<Profile>,
}

/// Takes `plan`'s steps for about `duration`, after one that is not timed, and keeps nothing.
pub(super) fn pace<C: Task>(
    plan: &Plan,
    task: C,
    setting: Setting,
    duration: Duration,
) -> Result<Pace> {
    let (device, state) = (setting.device, State::new(plan.model.parameters.clone()));
    let steps = plan.steps.max(2);
    let mut stepper =
        Stepper::new(task, (device, &plan.model.blueprint), state, plan.descent, (0, steps))?;
    let mut taken = stepper.advance(1)?;
    let first_loss = stepper.engine.take_loss()?;
    let (start, before) = (Instant::now(), device.traffic());
    while taken == 1 || (taken < steps && start.elapsed() < duration) {
        cancel::check()?;
        taken = stepper.advance(steps)?;
    }
    stepper.engine.wait()?;
    let (timed, seconds) = (taken - 1, start.elapsed().as_secs_f64());
    let traffic = before.zip(device.traffic()).map(|(before, after)| {
        let mut traffic = Traffic::default();
        traffic.add_between(before, after);
        traffic.per_step(timed)
    });
    Ok(Pace {
        samples_per_second: timed as f64 * setting.batch_size as f64 / seconds,
        losses: (first_loss, stepper.engine.take_loss()? / timed as f64),
        traffic,
        profile: if setting.trial { None } else { stepper.engine.profile() },
    })
}

/// The device to train on. A wgpu device must give the CPU's gradient for the run's own network and
/// batch size. One that `auto` chose must also be the faster, or else the CPU takes its place.
pub(super) fn settle<C: Task>(
    device: &Device,
    plan: &Plan,
    make_task: &impl Fn(Setting) -> Result<C>,
    progress: &dyn Progress,
) -> Result<Device> {
    settle_by(1.0, device, plan, make_task, progress)
}

/// [`settle`], where a GPU must be more than `lead` times as fast.
pub(super) fn settle_by<C: Task>(
    lead: f64,
    device: &Device,
    plan: &Plan,
    make_task: &impl Fn(Setting) -> Result<C>,
    progress: &dyn Progress,
) -> Result<Device> {
    let blueprint = &plan.model.blueprint;
    let check = || parity::check_run(device, blueprint, plan.batch_size, plan.descent);
    if !device.is_wgpu() {
        return Ok(device.clone());
    } else if !device.provisional {
        return check().map(|()| device.clone());
    }
    let boards = if blueprint.head == Head::Afterstate { MAX_PLACEMENTS } else { 1 };
    let work = boards * blueprint.program().multiply_adds();
    let batch_size = plan.batch_size.min(TRIAL_WORK.div_ceil(work));
    let speed = |device: &Device| {
        let setting = Setting { device, batch_size, trial: true };
        device.run(|| Ok(pace(plan, make_task(setting)?, setting, TRIAL)?.samples_per_second))
    };
    let samples = plan.steps as f64 * plan.batch_size as f64;
    let (takes_gpu, reason) =
        decide(samples, (speed(&Device::cpu())?, lead), || speed(device), check)?;
    let chosen = if takes_gpu { device.confirmed() } else { Device::cpu() };
    progress.note(&format!("training on {chosen}: {reason}"));
    Ok(chosen)
}

/// Whether the GPU should take a run of `samples`, and why. Speeds are in samples a second.
fn decide(
    samples: f64,
    (cpu, lead): (f64, f64),
    time_gpu: impl FnOnce() -> Result<f64>,
    check_gpu: impl FnOnce() -> Result<()>,
) -> Result<(bool, String)> {
    if samples / cpu < SHORT_RUN {
        return Ok((false, "the run is too short to gain from a GPU".into()));
    }
    let tried = time_gpu()
        .and_then(|gpu| if gpu > lead * cpu { check_gpu().map(|()| gpu) } else { Ok(gpu) });
    match tried {
        Ok(gpu) => Ok((
            gpu > lead * cpu,
            format!(
                "in a trial the GPU took {} samples a second, and the CPU {}{}",
                figure(gpu),
                figure(cpu),
                if lead > 1.0 {
                    format!("; it needs {lead} times the CPU's")
                } else {
                    String::new()
                }
            ),
        )),
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(fault) => Ok((false, fault.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::failure;

    #[test]
    fn the_gpu_takes_a_run_only_if_it_is_faster_sound_and_worth_starting() {
        for (samples, gpu, sound, taken, why) in [
            (1e6, 2000.0, true, true, "the GPU took 2,000 samples a second, and the CPU 1,000"),
            (1e6, 900.0, true, false, "the GPU took 900"),
            (1e6, 2000.0, false, false, "wrong sums"),
            (2000.0, 1e9, true, false, "too short"),
        ] {
            let check = || if sound { Ok(()) } else { Err(failure!("wrong sums")) };
            let (takes, reason) = decide(samples, (1000.0, 1.0), || Ok(gpu), check).unwrap();
            assert!(takes == taken && reason.contains(why), "{reason}");
        }
        let takes = |gpu| decide(1e6, (1000.0, 3.0), || Ok(gpu), || Ok(())).unwrap().0;
        assert!(takes(3100.0) && !takes(2900.0));
    }
}
