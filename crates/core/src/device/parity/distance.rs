//! How far one engine's numbers are from another's.

use crate::{
    Result,
    agent::{Agent, PerAction},
    game::{Position, Rules},
    network::Blueprint,
};

/// The [`error`] of one agent's scores from another's; the largest float if they score other placements.
pub(crate) fn score_error(
    expected: &dyn Agent,
    found: &dyn Agent,
    rules: Rules,
    positions: &[Position],
) -> Result<f32> {
    let scores = |agent: &dyn Agent| -> Vec<f32> {
        agent.score(rules, positions).into_iter().flat_map(PerAction::from).collect()
    };
    let pairs = scores(expected).into_iter().zip(scores(found));
    let (ours, theirs): (Vec<_>, Vec<_>) =
        pairs.filter(|&pair| pair != (f32::NEG_INFINITY, f32::NEG_INFINITY)).unzip();
    expected.status().and(found.status()).map(|()| error(&ours, &theirs))
}

/// The worst layer's error, so that a large gradient in one does not hide a wrong one in another.
pub(crate) fn gradient_error(blueprint: &Blueprint, expected: &[f32], found: &[f32]) -> f32 {
    let ranges =
        blueprint.program().layers.into_iter().flat_map(|layer| [layer.weights, layer.bias]);
    // A lone bias may have no gradient but rounding.
    let errors = ranges
        .filter(|range| range.len() > 1)
        .map(|range| error(&expected[range.clone()], &found[range]));
    errors.fold(0.0, f32::max)
}

/// The length of the difference over that of `expected`; the largest float if that is no number.
pub(crate) fn error(expected: &[f32], found: &[f32]) -> f32 {
    let length = |values: &mut dyn Iterator<Item = f32>| {
        values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
    };
    let difference = length(&mut expected.iter().zip(found).map(|(a, b)| a - b));
    let share = difference / length(&mut expected.iter().copied()).max(1e-7);
    if expected.len() == found.len() { (share as f32).min(f32::MAX) } else { f32::MAX }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::parity::TOLERANCE;

    #[test]
    fn nan_and_wrong_values_do_not_pass() {
        assert!(error(&[1.0, 2.0], &[1.0, f32::NAN]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.01, 2.0]) > TOLERANCE);
        assert!(error(&[1.0, 2.0], &[1.0]) > TOLERANCE);
    }
}
