//! The features of Larrodera's thesis, one board at a time.

use crate::game::{Board, Rules, WIDTH};

pub(super) const NAMES: [&str; 15] = [
    "height_sum",
    "height_norm",
    "step_sum",
    "step_norm",
    "max_height",
    "max_height_squared",
    "holes",
    "weighted_holes",
    "hole_cover",
    "no_step_up",
    "no_step_down",
    "no_flat",
    "shallow_pits",
    "half_deep_pits",
    "deep_pits",
];

/// What each feature's raw count is divided by.
#[inline(always)]
pub(super) fn divisors(rules: Rules) -> [f32; 15] {
    let h = rules.height() as f32;
    let (area, quarter, square) = (10.0 * h, 2.5 * h, h * h);
    [area, area, 30.0, 30.0, h, square, area, quarter, quarter, 1.0, 1.0, 1.0, 25.0, 25.0, 25.0]
}

pub(super) fn features(rules: Rules, board: &Board) -> [f32; 15] {
    let heights = board.heights().map(|height| height as i32);
    let steps = board.steps(Board::MAX_HEIGHT as i32);
    let sum = |values: &[i32]| values.iter().map(|v| v.abs()).sum::<i32>() as f32;
    let norm = |values: &[i32]| (values.iter().map(|v| v * v).sum::<i32>() as f32).sqrt();
    let lacks = |step: i32| f32::from(!steps.contains(&step));

    let (mut holes, mut weighted_holes, mut hole_cover) = (0.0, 0.0, 0.0);
    for (column, height) in board.columns().iter().zip(heights) {
        // Going down: the thickness of the last filled run, and the holes passed since it.
        let (mut thickness, mut depth) = (0, 0);
        for row in (0..height).rev() {
            if column >> row & 1 == 1 {
                (thickness, depth) = (if depth == 0 { thickness + 1 } else { 1 }, 0);
            } else {
                depth += 1;
                holes += 1.0;
                weighted_holes += 0.5f32.powi(depth);
                hole_cover += thickness as f32;
            }
        }
    }

    // The last column, and left sides above 3, never count: the published weights were tuned so.
    let mut pits = [0.0f32; 3];
    for c in 0..WIDTH - 1 {
        let (left, right) = (if c == 0 { 3 } else { -steps[c - 1] }, steps[c]);
        if (2..=3).contains(&left) && right >= 2 {
            pits[usize::from(left >= 3) + usize::from(right >= 3)] += 1.0;
        }
    }

    let highest = board.height() as f32;
    let raw = [
        sum(&heights),
        norm(&heights),
        sum(&steps),
        norm(&steps),
        highest,
        highest * highest,
        holes,
        weighted_holes,
        hole_cover,
        lacks(1),
        lacks(-1),
        lacks(0),
        pits[0].powi(2),
        pits[1].powi(2),
        pits[2].powi(2),
    ];
    let divisors = divisors(rules);
    std::array::from_fn(|i| raw[i] / divisors[i])
}
