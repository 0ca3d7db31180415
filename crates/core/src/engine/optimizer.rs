//! Update rules.
//!
//! Each rule is one fused pass for the CPU, where a dozen separate passes over the parameters would
//! cost more than the gradient. wgpu has a kernel for it, and Burn's optimisers are its plain twin.

pub(crate) const BETA1: f32 = 0.9;
pub(crate) const BETA2: f32 = 0.999;
pub(crate) const EPSILON: f32 = 1e-8;

/// How one step changes the parameters. [`Self::apply`] does it; its fields are for an engine that
/// has an optimiser of its own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update {
    /// The steps before it.
    pub step: u64,
    /// The learning rate.
    pub rate: f32,
    /// What weight decay leaves of each parameter.
    pub keep: f32,
    /// The share of the rate and the decay that the layers after the first take.
    pub later_share: f32,
    /// A gradient that is longer than this is scaled down to it.
    pub clip_norm: Option<f32>,
    /// How the gradient becomes a direction.
    pub rule: Rule,
}

/// An optimiser's constants for one step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Rule {
    /// Adam, with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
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
}

/// A network's parameters, and the running moments of their gradients.
#[derive(Clone, Debug, PartialEq)]
pub struct State<T = Vec<f32>> {
    /// Its tensors, end to end.
    pub parameters: T,
    /// The first moment of each.
    pub first: T,
    /// The second moment of each. SGD leaves it at 0.
    pub second: T,
}

impl<T> State<T> {
    pub(crate) fn map<U>(self, convert: impl Fn(T) -> U) -> State<U> {
        let Self { parameters, first, second } = self;
        State { parameters: convert(parameters), first: convert(first), second: convert(second) }
    }
}

impl State {
    /// The state before any step.
    pub fn new(parameters: Vec<f32>) -> Self {
        Self { first: vec![0.0; parameters.len()], second: vec![0.0; parameters.len()], parameters }
    }
}

impl Update {
    pub(crate) fn is_adam(self) -> bool {
        matches!(self.rule, Rule::Adam { .. })
    }

    /// The rate, what decay keeps, and then Adam's two scales or SGD's momentum.
    pub(crate) fn constants(self) -> [f32; 4] {
        match self.rule {
            Rule::Adam { first_scale, second_scale } => {
                [self.rate, self.keep, first_scale, second_scale]
            }
            Rule::Sgd { momentum } => [self.rate, self.keep, momentum, 0.0],
        }
    }

    /// Takes this step down `gradient`. The first `first_layer` parameters take the whole rate.
    /// Panics unless the gradient has a term for each parameter.
    pub fn apply(self, state: &mut State, gradient: &[f32], first_layer: usize) {
        let terms = gradient.len();
        assert_eq!(terms, state.parameters.len(), "a gradient has a term for each parameter");
        let first_layer = first_layer.min(terms);
        let scale = self.clipping(gradient.iter().map(|&term| f64::from(term).powi(2)).sum());
        for (part, update) in [(0..first_layer, self), (first_layer..terms, self.later())] {
            let State { parameters, first, second } = state;
            let [parameters, first, second] =
                [parameters, first, second].map(|all| &mut all[part.clone()]);
            update.fused(State { parameters, first, second }, &gradient[part], scale);
        }
    }

    /// The update of the layers after the first.
    pub(crate) fn later(self) -> Self {
        let share = self.later_share;
        Self { rate: self.rate * share, keep: 1.0 - (1.0 - self.keep) * share, ..self }
    }

    /// What clipping multiplies a gradient by, given the sum of its squares.
    pub(crate) fn clipping(self, squares: f64) -> f32 {
        self.clip_norm.map_or(1.0, |limit| limit / limit.max(squares.sqrt() as f32))
    }

    /// Updates some of the parameters by `scale` times their `gradient`.
    pub(crate) fn fused(self, state: State<&mut [f32]>, gradient: &[f32], scale: f32) {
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
