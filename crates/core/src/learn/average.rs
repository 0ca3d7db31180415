//! A moving average of a network's weights.

/// Its name in a checkpoint.
pub(super) const AVERAGE: &str = "averaged_parameters";
/// The steps between two moves of an average.
pub(super) const REFRESH: u64 = 4;

/// How far an average follows the weights once `steps` are done, if it moves then. On the whole it moves
/// `each_step` of the way at each step.
pub(super) fn share_after(steps: u64, each_step: f32) -> Option<f32> {
    steps.is_multiple_of(REFRESH).then(|| 1.0 - (1.0 - each_step).powi(REFRESH as i32))
}

pub(super) fn follow(average: &mut [f32], latest: &[f32], share: f32) {
    average
        .iter_mut()
        .zip(latest)
        .for_each(|(average, latest)| *average += share * (latest - *average));
}
