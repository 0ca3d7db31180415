//! Weights from the literature. docs/agents.md gives their sources.

use super::{FeatureSet, Heuristic};

pub(crate) const NAMES: [&str; 9] = [
    "lee",
    "el-tetris",
    "dellacherie",
    "bcts",
    "dt10",
    "dt20",
    "rv-ce",
    "thesis",
    "thesis-reduced",
];

#[rustfmt::skip]
pub(crate) fn published(name: &str) -> Option<Heuristic> {
    use FeatureSet::{Dt, ElTetris, Lee, Thesis11};
    let (features, weights): (_, &[f32]) = match name {
        "lee" => (Lee, &[-0.510066, 0.760666, -0.35663, -0.184483]),
        "el-tetris" => (ElTetris, &[-4.500159, 3.418127, -3.217888, -9.348695, -7.899265, -3.385597]),
        "dellacherie" => (Dt, &[-1.0, 1.0, -1.0, -1.0, -4.0, -1.0, 0.0, 0.0, 0.0]),
        "bcts" => (Dt, &[-12.629, 6.601974, -9.215815, -19.77356, -13.08335, -10.48747, -1.611863, -24.04087, 0.0]),
        "dt10" => (Dt, &[-2.18, 2.42, -2.17, -3.31, 0.95, -2.22, -0.81, -9.65, 1.27]),
        "dt20" => (Dt, &[-2.68, 1.38, -2.41, -6.32, 2.03, -2.71, -0.43, -9.48, 0.89]),
        "rv-ce" => (Dt, &[-11.335, 5.599, -9.952, -15.122, -3.301, -10.991, -5.651, -34.672, 5.484]),
        "thesis" => (Thesis11, &[
            0.046319, 0.013574, 0.044530, 0.309644, 0.411024, 0.000156,
            0.000156, 0.039325, 0.001695, 0.019479, 0.114099,
        ]),
        "thesis-reduced" => (Thesis11, &[
            0.095728, 0.016116, 0.044371, 0.172680, 0.592818, 0.000262,
            0.000262, 0.003391, 0.000676, 0.018473, 0.055223,
        ]),
        _ => return None,
    };
    Some(Heuristic::new(features, weights).ok()?.reduced(name == "thesis-reduced"))
}
