//! Learning-rate schedules, and the settings that give each step its update.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Decay, Rule, Update};
use crate::{
    Error,
    error::usage,
    settings::{display_as_flag, serde_as_text},
};

/// The update rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// Muon for the matrices, and AdamW for the rest.
    Muon,
    /// Adam with decoupled weight decay.
    Adamw,
    /// Stochastic gradient descent with momentum and decoupled weight decay.
    Sgd,
}

/// Adam's β₁ and β₂, which are written as `0.9,0.99`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Betas(pub f32, pub f32);

serde_as_text!(Betas);

impl fmt::Display for Betas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.0, self.1)
    }
}

impl FromStr for Betas {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let betas = text.split_once(',').and_then(|(first, second)| {
            Some(Self(first.trim().parse().ok()?, second.trim().parse().ok()?))
        });
        betas.ok_or_else(|| {
            usage!("{text:?} is not two numbers with a comma between, such as 0.9,0.99")
        })
    }
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Schedule {
    /// Up over the first 3%, level for 30% of the rest, and then down to 0 in a line.
    Trapezoid,
    /// Up over the first tenth, then down to 0 along a cosine.
    OneCycle,
    /// Down to 0 along a cosine.
    Cosine,
    /// Down to 0 in a line.
    Linear,
    /// No change.
    Constant,
}

display_as_flag!(Optimizer);

/// How gradients become steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descent {
    pub optimizer: Optimizer,
    pub schedule: Schedule,
    /// The share of the steps over which the rate rises, in place of the schedule's own.
    pub warmup: Option<f64>,
    pub rate: f32,
    /// The share of the rate that the layers after the first take.
    pub later_share: f32,
    pub momentum: f32,
    pub betas: Betas,
    pub weight_decay: f32,
    pub decay: Decay,
    /// A gradient that is longer than this is scaled down to it.
    pub clip_norm: Option<f32>,
}

impl Descent {
    /// AdamW as it is usually set, at a constant `rate`, with no decay and no clipping.
    pub const fn plain(rate: f32) -> Self {
        Self {
            optimizer: Optimizer::Adamw,
            schedule: Schedule::Constant,
            warmup: None,
            rate,
            later_share: 1.0,
            momentum: 0.9,
            betas: Betas(0.9, 0.999),
            weight_decay: 0.0,
            decay: Decay::Matrices,
            clip_norm: None,
        }
    }

    /// The share of the peak rate once `done` of the run is over.
    fn share(self, done: f64) -> f64 {
        let own = match self.schedule {
            Schedule::OneCycle => 0.1,
            Schedule::Trapezoid => 0.03,
            Schedule::Cosine | Schedule::Linear | Schedule::Constant => 0.0,
        };
        let warmup = self.warmup.unwrap_or(own);
        if done < warmup {
            return done / warmup;
        }
        let done = (done - warmup) / (1.0 - warmup);
        match self.schedule {
            Schedule::OneCycle | Schedule::Cosine => {
                0.5 + 0.5 * (std::f64::consts::PI * done).cos()
            }
            Schedule::Trapezoid => ((1.0 - done) / 0.7).min(1.0),
            Schedule::Linear => 1.0 - done,
            Schedule::Constant => 1.0,
        }
    }

    /// The update at `step`, from 0, of `steps`.
    pub fn at(self, step: u64, steps: u64) -> Update {
        let Self { later_share, clip_norm, momentum, weight_decay, decay, .. } = self;
        let schedule_share = self.share((step as f64 + 0.5) / steps as f64);
        let (rate, betas) = (self.rate * schedule_share as f32, [self.betas.0, self.betas.1]);
        let unbias = |beta: f32| (1.0 / (1.0 - f64::from(beta).powf(step as f64 + 1.0))) as f32;
        let [first_scale, second_scale] = betas.map(unbias);
        let rule = match self.optimizer {
            Optimizer::Muon => Rule::Muon { momentum, first_scale, second_scale },
            Optimizer::Adamw => Rule::Adam { first_scale, second_scale },
            Optimizer::Sgd => Rule::Sgd { momentum },
        };
        let (peak_rate, keep) = (self.rate, 1.0 - rate * weight_decay);
        Update {
            step,
            rate,
            peak_rate,
            schedule_share,
            weight_decay,
            keep,
            decay,
            later_share,
            clip_norm,
            betas,
            rule,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::State;

    #[test]
    fn adams_first_step_is_the_rate_whatever_the_gradient() {
        let mut state = State::new(vec![1.0, 1.0]);
        let descent = Descent { weight_decay: 0.5, decay: Decay::All, ..Descent::plain(0.1) };
        descent.at(0, 1).apply(&mut state, &[100.0, -0.01], 0);
        let found = state.parameters;
        assert!((found[0] - 0.85).abs() < 1e-5 && (found[1] - 1.05).abs() < 1e-5, "{found:?}");
    }

    #[test]
    fn a_warm_up_replaces_the_schedules_own() {
        for (schedule, warmup, steps, expected) in [
            (Schedule::OneCycle, None, [0, 99, 549, 999], [0.0, 1.0, 0.5, 0.0]),
            (Schedule::OneCycle, Some(0.0), [0, 1, 499, 999], [1.0, 1.0, 0.5, 0.0]),
            (Schedule::Trapezoid, None, [15, 30, 320, 660], [0.51, 1.0, 1.0, 0.5]),
            (Schedule::Linear, None, [0, 249, 499, 999], [1.0, 0.75, 0.5, 0.0]),
            (Schedule::Linear, Some(0.2), [99, 199, 599, 999], [0.5, 1.0, 0.5, 0.0]),
            (Schedule::Constant, Some(0.5), [0, 249, 499, 999], [0.0, 0.5, 1.0, 1.0]),
        ] {
            let descent = Descent { schedule, warmup, ..Descent::plain(1.0) };
            let rates = steps.map(|step| descent.at(step, 1000).rate);
            let is_near = rates.iter().zip(expected).all(|(rate, own)| (rate - own).abs() < 0.01);
            assert!(is_near, "{schedule:?} {warmup:?}: {rates:?}");
        }
    }
}
