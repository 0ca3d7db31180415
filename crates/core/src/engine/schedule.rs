//! Learning-rate schedules, and the settings that give each step its update.

use serde::{Deserialize, Serialize};

use super::{
    Rule, Update,
    optimizer::{BETA1, BETA2},
};

/// The update rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// Adam with decoupled weight decay.
    Adamw,
    /// Stochastic gradient descent with momentum and decoupled weight decay.
    Sgd,
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// Up over the first tenth, then down to 0 along a cosine.
    OneCycle,
    /// Down to 0 along a cosine.
    Cosine,
    /// Down to 0 in a line.
    Linear,
    /// No change.
    Constant,
}

/// How gradients become steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descent {
    pub optimizer: Optimizer,
    pub schedule: Schedule,
    pub rate: f32,
    /// The share of the rate that the layers after the first take.
    pub later_share: f32,
    pub momentum: f32,
    pub weight_decay: f32,
    /// A gradient that is longer than this is scaled down to it.
    pub clip_norm: Option<f32>,
}

impl Descent {
    /// The update at `step`, from 0, of `steps`.
    pub fn at(self, step: u64, steps: u64) -> Update {
        let done = (step as f64 + 0.5) / steps as f64;
        let cosine = |done: f64| 0.5 + 0.5 * (std::f64::consts::PI * done).cos();
        let share = match self.schedule {
            Schedule::OneCycle if done < 0.1 => done / 0.1,
            Schedule::OneCycle => cosine((done - 0.1) / 0.9),
            Schedule::Cosine => cosine(done),
            Schedule::Linear => 1.0 - done,
            Schedule::Constant => 1.0,
        };
        let rate = self.rate * share as f32;
        let unbias = |beta: f32| (1.0 / (1.0 - f64::from(beta).powf(step as f64 + 1.0))) as f32;
        let rule = match self.optimizer {
            Optimizer::Adamw => {
                Rule::Adam { first_scale: unbias(BETA1), second_scale: unbias(BETA2) }
            }
            Optimizer::Sgd => Rule::Sgd { momentum: self.momentum },
        };
        let Self { later_share, clip_norm, .. } = self;
        Update { step, rate, keep: 1.0 - rate * self.weight_decay, later_share, clip_norm, rule }
    }
}

#[cfg(test)]
mod tests {
    use super::{Descent, Optimizer, Schedule};
    use crate::engine::State;

    fn descent(optimizer: Optimizer, schedule: Schedule) -> Descent {
        Descent {
            optimizer,
            schedule,
            rate: 0.1,
            later_share: 1.0,
            momentum: 0.9,
            weight_decay: 0.5,
            clip_norm: None,
        }
    }

    #[test]
    fn adams_first_step_is_the_rate_whatever_the_gradient() {
        let mut parameters = [1.0, 1.0];
        let state =
            State { parameters: &mut parameters[..], first: &mut [0.0; 2], second: &mut [0.0; 2] };
        descent(Optimizer::Adamw, Schedule::Constant).at(0, 1).fused(state, &[100.0, -0.01], 1.0);
        assert!(
            (parameters[0] - 0.85).abs() < 1e-5 && (parameters[1] - 1.05).abs() < 1e-5,
            "{parameters:?}"
        );
    }

    #[test]
    fn one_cycle_peaks_after_a_tenth() {
        let rates = [0, 99, 549, 999]
            .map(|step| descent(Optimizer::Sgd, Schedule::OneCycle).at(step, 1000).rate);
        assert!(
            rates
                .iter()
                .zip([0.0, 0.1, 0.05, 0.0])
                .all(|(rate, expected)| (rate - expected).abs() < 0.001),
            "{rates:?}"
        );
    }
}
