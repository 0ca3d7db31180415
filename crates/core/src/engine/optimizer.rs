//! Update rules.
//!
//! Each rule is one fused pass for the CPU, where a dozen separate passes over the parameters would
//! cost more than the gradient. wgpu has kernels for it, and Burn's optimisers are its plain twin.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Buffers, State};
use crate::{
    network::{Part, orthogonalise},
    simd::{natively, sum_of_squares},
};

pub(crate) const EPSILON: f32 = 1e-8;
/// Parameters that one thread takes at a time.
pub(super) const STRIPE: usize = 8192;

/// What weight decay acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decay {
    /// The weights of linear layers and convolutions.
    Matrices,
    /// Norms and biases too.
    All,
}

/// How one step changes the parameters. [`Self::apply`] does it; its fields are for an engine that
/// has an optimiser of its own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update {
    /// The steps before it.
    pub step: u64,
    /// The learning rate.
    pub rate: f32,
    /// The run's peak rate.
    pub peak_rate: f32,
    /// The share of the peak rate that the schedule gives this step.
    pub schedule_share: f64,
    /// The run's decoupled weight decay.
    pub weight_decay: f32,
    /// What that decay leaves of each parameter that it acts on.
    pub keep: f32,
    /// The parameters that it acts on.
    pub decay: Decay,
    /// The share of the rate and the decay that the layers after the first take.
    pub later_share: f32,
    /// A gradient that is longer than this is scaled down to it.
    pub clip_norm: Option<f32>,
    /// Adam's β₁ and β₂.
    pub betas: [f32; 2],
    /// How the gradient becomes a direction.
    pub rule: Rule,
}

/// An optimiser's constants for one step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Rule {
    /// Adam, with ε = 1e-8.
    Adam {
        /// What takes the bias out of the first moment.
        first_scale: f32,
        /// The same for the second.
        second_scale: f32,
    },
    /// Stochastic gradient descent.
    Sgd {
        /// What is kept of the first moment.
        momentum: f32,
    },
    /// Muon for the matrices, and Adam for the rest. A matrix's direction is its Nesterov momentum after
    /// five Newton-Schulz steps, times 0.2 √(its longer side), which is about the size of Adam's.
    Muon {
        /// What is kept of a matrix's first moment.
        momentum: f32,
        /// As for Adam.
        first_scale: f32,
        /// As for Adam.
        second_scale: f32,
    },
}

/// What Muon multiplies a matrix's direction by.
pub(crate) fn muon_scale(rows: usize, columns: usize) -> f32 {
    0.2 * (rows.max(columns) as f32).sqrt()
}

/// The moments of an input that is rarely on decay into denormal numbers, which are slow.
#[inline(always)]
fn flushed(moment: f32) -> f32 {
    if moment.abs() < 1e-25 { 0.0 } else { moment }
}

impl Update {
    pub(crate) fn is_adam(self) -> bool {
        !matches!(self.rule, Rule::Sgd { .. })
    }

    /// Takes this step down `gradient`. The first `first_layer` parameters take the whole rate.
    ///
    /// The `state` that [`Family::engine`](super::Family::engine) is given knows which parameters are
    /// matrices. Panics if it is another, and this step needs to know; or unless the gradient has a term
    /// for each parameter.
    pub fn apply(self, state: &mut State, gradient: &[f32], first_layer: usize) {
        let terms = gradient.len();
        assert_eq!(terms, state.parameters.len(), "a gradient has a term for each parameter");
        let scale = self.clipping(gradient.iter().map(|&term| f64::from(term).powi(2)).sum());
        self.spend(state, (&mut gradient.to_vec(), scale), first_layer);
    }

    /// Takes this step down `scale` times `gradient`, which it may overwrite.
    pub(super) fn spend(
        self,
        state: &mut State,
        (mut gradient, scale): (&mut [f32], f32),
        first_layer: usize,
    ) {
        let parts = state.parts.clone().unwrap_or_else(|| {
            let is_plain = self.keep == 1.0 || self.decay == Decay::All;
            let is_plain = is_plain && !matches!(self.rule, Rule::Muon { .. });
            assert!(is_plain, "`Update::apply` needs the state that `Family::engine` was given");
            [Part { place: 0..gradient.len(), rows: None }].into()
        });
        let (mut rest, mut pieces) = (state.buffers(), Vec::new());
        for part in parts.iter() {
            let matrix = self.matrix(part);
            let mut start = part.place.start;
            while start < part.place.end {
                let mut end = part.place.end;
                if matrix.is_none() {
                    end = end.min(start + STRIPE).min(if start < first_layer {
                        first_layer
                    } else {
                        end
                    });
                }
                let own = Buffers {
                    parameters: &mut rest.parameters,
                    first: &mut rest.first,
                    second: &mut rest.second,
                };
                let cut = |all| <[f32]>::split_off_mut(all, ..end - start).expect("the parts fit");
                let update = if start < first_layer { self } else { self.later() }.for_part(part);
                pieces.push((update, matrix, own.map(cut), cut(&mut gradient)));
                start = end;
            }
        }
        pieces.into_par_iter().for_each(|(update, matrix, buffers, gradient)| {
            match (update.rule, matrix) {
                (Rule::Muon { momentum, .. }, Some(shape)) => {
                    update.muon(momentum, shape, buffers, (gradient, scale));
                }
                _ => update.fused(buffers, gradient, scale),
            }
        });
    }

    /// The update of the layers after the first.
    pub(crate) fn later(self) -> Self {
        let share = self.later_share;
        Self { rate: self.rate * share, keep: 1.0 - (1.0 - self.keep) * share, ..self }
    }

    /// The same update, with no decay unless that acts on `part`.
    pub(crate) fn for_part(self, part: &Part) -> Self {
        let decays = self.decay == Decay::All || part.rows.is_some();
        Self { keep: if decays { self.keep } else { 1.0 }, ..self }
    }

    /// The shares of the rate and of the decay that `part` takes, in the first layer or a later one. They
    /// are the same at every step of a run.
    pub(crate) fn shares(self, part: &Part, is_first: bool) -> [f32; 2] {
        let whole = Self { rate: 1.0, keep: 0.0, ..self };
        let own = if is_first { whole } else { whole.later() }.for_part(part);
        [own.rate, 1.0 - own.keep]
    }

    /// The rows and columns of `part`, if this update gives it to Muon.
    pub(crate) fn matrix(self, part: &Part) -> Option<(usize, usize)> {
        part.for_muon().filter(|_| matches!(self.rule, Rule::Muon { .. }))
    }

    /// What clipping multiplies a gradient by, given the sum of its squares.
    pub(crate) fn clipping(self, squares: f64) -> f32 {
        self.clip_norm.map_or(1.0, |limit| limit / limit.max(squares.sqrt() as f32))
    }

    /// The sum of the squares of `gradient`, if clipping needs it.
    pub(super) fn squares(self, gradient: &[f32]) -> f64 {
        self.clip_norm.map_or(0.0, |_| sum_of_squares(gradient))
    }

    /// Updates one matrix. Its direction is worked out in the place of its `gradient`.
    fn muon(
        self,
        momentum: f32,
        (rows, columns): (usize, usize),
        Buffers { parameters, first, .. }: Buffers<&mut [f32]>,
        (gradient, scale): (&mut [f32], f32),
    ) {
        for (first, term) in first.iter_mut().zip(&mut *gradient) {
            *first = flushed(*first * momentum + *term * scale);
            *term = *first * momentum + *term * scale;
        }
        orthogonalise(gradient, columns);
        let rate = self.rate * muon_scale(rows, columns);
        for (parameter, direction) in parameters.iter_mut().zip(gradient) {
            *parameter = *parameter * self.keep - *direction * rate;
        }
    }

    /// Updates some of the parameters, each by `scale` times its own term of `gradient`.
    fn fused(self, buffers: Buffers<&mut [f32]>, gradient: &[f32], scale: f32) {
        let (Buffers { parameters, first, second }, [beta1, beta2]) = (buffers, self.betas);
        let gradient = gradient.iter().map(|gradient| gradient * scale);
        let all = parameters.iter_mut().zip(first).zip(second).zip(gradient);
        natively(
            #[inline(always)]
            || match self.rule {
                Rule::Adam { first_scale, second_scale }
                | Rule::Muon { first_scale, second_scale, .. } => {
                    for (((parameter, first), second), gradient) in all {
                        *first = flushed(*first * beta1 + gradient * (1.0 - beta1));
                        *second = flushed(*second * beta2 + gradient * gradient * (1.0 - beta2));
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
