//! One step of an engine, taken apart into its gradient and what Muon makes of that.
//!
//! Muon magnifies a gradient's faintest directions hundreds of times, and rounding with them. So its
//! step is set against the CPU's step down the engine's own gradient.

use rand::RngExt;

use super::{case::Case, distance::error};
#[cfg(feature = "burn")]
use crate::engine::on_burn;
use crate::{
    Result,
    engine::{Descent, Engine, Optimizer, Rule, State, Update},
    game::Purpose,
    network::{Blueprint, Part},
};

/// Its steps are far larger than the parameters' rounding.
pub(crate) const MUON: Descent = Descent {
    optimizer: Optimizer::Muon,
    later_share: 0.5,
    weight_decay: 0.1,
    ..Descent::plain(0.05)
};

pub(crate) struct Step {
    /// After clipping.
    pub gradient: Vec<f32>,
    /// The worst error in the change of a matrix that Muon takes.
    pub muon_error: f32,
}

impl Step {
    /// Has `engine` take a step on `samples` of the case's rows.
    pub fn take(
        case: &Case,
        engine: &mut dyn Engine,
        (samples, raw): (usize, bool),
        update: Update,
    ) -> Result<Self> {
        let before = engine.state()?;
        for (batch, update) in case.batches(0, samples, 1, raw).each(vec![update]) {
            engine.step(batch, update)?;
        }
        Ok(Self::between(&case.blueprint, before, engine.state()?, update))
    }

    fn between(blueprint: &Blueprint, before: State, after: State, update: Update) -> Self {
        let (mut expected, parts) = (before.clone().of(blueprint), blueprint.parts());
        let (before, after) = (before.into_buffers(), after.into_buffers());
        let of_part = |part: &Part| {
            let (kept, share) = match update.rule {
                Rule::Sgd { momentum } => (momentum, 1.0),
                Rule::Muon { momentum, .. } if update.matrix(part).is_some() => (momentum, 1.0),
                _ => (update.betas[0], 1.0 - update.betas[0]),
            };
            let (before, after) = (&before.first, &after.first);
            part.place.clone().map(move |at| (after[at] - kept * before[at]) / share)
        };
        let gradient: Vec<_> = parts.iter().flat_map(of_part).collect();
        let first_layer = blueprint.program().first_layer_size();
        Update { clip_norm: None, ..update }.apply(&mut expected, &gradient, first_layer);
        let errors = parts.iter().filter(|part| update.matrix(part).is_some()).map(|part| {
            let change = |new: &[f32]| -> Vec<f32> {
                part.place.clone().map(|at| new[at] - before.parameters[at]).collect()
            };
            error(&change(&expected.parameters), &change(&after.parameters))
        });
        Self { muon_error: errors.fold(0.0, f32::max), gradient }
    }
}

/// The worst error in two steps of Muon, of which the second has momentum.
pub(super) fn muon_error(case: &Case, engine: &mut dyn Engine, raw: bool) -> Result<f32> {
    let mut error = |step| {
        let taken = Step::take(case, engine, (case.examples.len(), raw), MUON.at(step, 2));
        taken.map(|step| step.muon_error)
    };
    Ok(error(0)?.max(error(1)?))
}

/// The worst error in a step of Burn's Muon on `backend`, for the matrices of any module.
#[cfg(feature = "burn")]
pub(super) fn burns_muon_error(backend: &on_burn::Backend, blueprint: &Blueprint) -> f32 {
    let (mut generator, count) = (Purpose::Probe.stream(0, 0), blueprint.stored_values());
    let gradient: Vec<_> = (0..count).map(|_| generator.random_range(-1.0..1.0)).collect();
    let (mut expected, update) = (State::new(vec![0.0; count]).of(blueprint), MUON.at(0, 1));
    update.apply(&mut expected, &gradient, count);
    let parts = blueprint.parts();
    let found = on_burn::step_from_zero(backend, &parts, update, &gradient);
    let of_part = |Part { place, .. }| error(&expected.parameters[place.clone()], &found[place]);
    parts.into_iter().map(of_part).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        device::parity::{LOOSE_TOLERANCE, small},
        engine::CpuEngine,
        network::Head,
    };

    #[test]
    fn one_wrong_row_of_a_matrix_shows_though_its_moments_are_right() {
        let blueprint = small("mlp:20x2".parse().unwrap(), Head::Policy).unwrap();
        let case = Case::new(&blueprint, 31, 0);
        let mut engine = CpuEngine::new(&blueprint, case.state());
        assert!(muon_error(&case, &mut engine, false).unwrap() < 1e-3);

        let (before, update) = (engine.state().unwrap(), MUON.at(2, 3));
        Step::take(&case, &mut engine, (31, false), update).unwrap();
        let mut after = engine.state().unwrap();
        let start = blueprint.program().layers[1].weights.start;
        after.parameters[start..][..20].copy_from_slice(&before.parameters[start..][..20]);
        assert!(Step::between(&blueprint, before, after, update).muon_error > LOOSE_TOLERANCE);
    }
}
