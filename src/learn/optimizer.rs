//! Update rules and learning-rate schedules.
//!
//! Each rule is one fused pass for the CPU, where a dozen separate passes over the parameters would
//! cost more than the gradient. wgpu has a kernel for it, and Burn's optimisers are its plain twin.

use serde::{Deserialize, Serialize};

pub(super) const BETA1: f32 = 0.9;
pub(super) const BETA2: f32 = 0.999;
pub(super) const EPSILON: f32 = 1e-8;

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
pub(super) struct Descent {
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

/// One step's constants.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "burn"), allow(dead_code))]
pub(super) struct Update {
    /// The steps before it.
    pub step: u64,
    pub rate: f32,
    /// What weight decay leaves of each parameter.
    pub keep: f32,
    pub later_share: f32,
    pub clip_norm: Option<f32>,
    pub rule: Rule,
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Adam { first_scale: f32, second_scale: f32 },
    Sgd { momentum: f32 },
}

/// Parameters and the running moments of their gradients. SGD uses only the first.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct State<T> {
    pub parameters: T,
    pub first: T,
    pub second: T,
}

#[cfg(any(feature = "wgpu", all(test, feature = "burn")))]
impl<T> State<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> State<U> {
        let Self { parameters, first, second } = self;
        State { parameters: convert(parameters), first: convert(first), second: convert(second) }
    }
}

impl State<Vec<f32>> {
    pub fn new(parameters: Vec<f32>) -> Self {
        Self { first: vec![0.0; parameters.len()], second: vec![0.0; parameters.len()], parameters }
    }
}

#[cfg(feature = "wgpu")]
impl Update {
    pub fn is_adam(self) -> bool {
        matches!(self.rule, Rule::Adam { .. })
    }

    /// The rate, what decay keeps, and then Adam's two scales or SGD's momentum.
    pub fn constants(self) -> [f32; 4] {
        match self.rule {
            Rule::Adam { first_scale, second_scale } => {
                [self.rate, self.keep, first_scale, second_scale]
            }
            Rule::Sgd { momentum } => [self.rate, self.keep, momentum, 0.0],
        }
    }
}

impl Update {
    /// The update of the layers after the first.
    pub fn later(self) -> Self {
        let share = self.later_share;
        Self { rate: self.rate * share, keep: 1.0 - (1.0 - self.keep) * share, ..self }
    }

    /// What clipping multiplies a gradient by, given the sum of its squares.
    pub fn clipping(self, squares: f64) -> f32 {
        self.clip_norm.map_or(1.0, |limit| limit / limit.max(squares.sqrt() as f32))
    }

    /// Updates some of the parameters by `scale` times their `gradient`.
    pub fn fused(self, state: State<&mut [f32]>, gradient: &[f32], scale: f32) {
        let State { parameters, first, second } = state;
        let gradient = gradient.iter().map(|gradient| gradient * scale);
        // The moments of an input that is rarely on decay into denormal numbers, which are slow.
        let flushed = |moment: f32| if moment.abs() < 1e-25 { 0.0 } else { moment };
        let all = parameters.iter_mut().zip(first).zip(second).zip(gradient);
        crate::simd::natively(
            #[inline(always)]
            || match self.rule {
                Rule::Adam { first_scale, second_scale } => {
                    for (((parameter, first), second), gradient) in all {
                        *first = flushed(*first * BETA1 + gradient * (1.0 - BETA1));
                        *second = flushed(*second * BETA2 + gradient * gradient * (1.0 - BETA2));
                        let direction =
                            *first * first_scale / ((*second * second_scale).sqrt() + EPSILON);
                        *parameter = *parameter * self.keep - direction * self.rate;
                    }
                }
                Rule::Sgd { momentum } => {
                    for (((parameter, first), _), gradient) in all {
                        *first = flushed(*first * momentum + gradient);
                        *parameter = *parameter * self.keep - *first * self.rate;
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
