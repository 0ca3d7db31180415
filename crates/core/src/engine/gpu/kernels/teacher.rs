//! Teachers and shortlisting heuristics on the device, each as a row of floats.

use super::{
    features::{SIMPLE, THESIS, dt_score, other_score},
    game::{fits, land, read_board, reduce},
    *,
};
use crate::{
    dataset::{LONGEST_GAP, Labeller, Labels, MARGIN_SOFTENING},
    game::{Overflow, Rules},
    heuristic::Heuristic,
};

// The floats that describe a teacher.
pub const HEIGHT: usize = 0;
pub const CLEAR_FIRST: usize = 1;
pub const TEMPERATURE: usize = 2;
pub const SOFT: usize = 3;
/// A safe move whose logit is no higher than the first of these gets the second as its weight.
pub const LOWEST_LOGIT: usize = 4;
pub const LEAST_WEIGHT: usize = 5;
pub const STORED: usize = 6;
pub const LINEAR: usize = 7;
const REDUCED: usize = 8;
const BEYOND_DT: usize = 9;
const GAINS: usize = 10;
pub const TEACHER: usize = GAINS + SIMPLE + 3;

/// The floats of each teacher, end to end.
pub fn teacher_table(teachers: &[Labeller], labels: Labels) -> Vec<f32> {
    let describe = |Labeller { rules, temperature, heuristic, stores_scores }: &Labeller| {
        let mut floats = [0.0; TEACHER];
        floats[HEIGHT] = rules.height() as f32;
        floats[CLEAR_FIRST] = f32::from(rules.overflow() == Overflow::ClearFirst);
        [floats[TEMPERATURE], floats[LOWEST_LOGIT], floats[LEAST_WEIGHT]] = match labels {
            Labels::Margin => [MARGIN_SOFTENING * temperature, -LONGEST_GAP, (-LONGEST_GAP).exp()],
            Labels::Soft | Labels::Hard => [*temperature, -30.0, 0.0],
        };
        floats[SOFT] = f32::from(labels != Labels::Hard);
        floats[STORED] = f32::from(*stores_scores);
        if let Some(heuristic) = heuristic {
            let gains = heuristic.classic_gains().expect("any other is left to the CPU");
            floats[LINEAR] = 1.0;
            floats[REDUCED] = f32::from(heuristic.is_reduced());
            floats[BEYOND_DT] = f32::from(gains[THESIS..].iter().any(|&gain| gain != 0.0));
            floats[GAINS..].copy_from_slice(gains);
        }
        floats
    };
    teachers.iter().flat_map(describe).collect()
}

/// The floats of a heuristic that teaches nothing.
pub fn heuristic_table(heuristic: Option<&Heuristic>) -> Vec<f32> {
    let (rules, heuristic) = (Rules::default(), heuristic.cloned());
    let alone = Labeller { rules, temperature: 1.0, heuristic, stores_scores: false };
    teacher_table(&[alone], Labels::Hard)
}

/// The score that the heuristic at `teacher` gives a placement on the board at `start`, or
/// [`NO_SCORE`] if that loses as the heuristic sees the board.
#[cube]
pub fn heuristic_score(
    boards: &[u32],
    start: usize,
    placement: u32,
    column: usize,
    height: u32,
    clear_first: u32,
    teachers: &[f32],
    teacher: usize,
) -> f32 {
    let mut seen = read_board(boards, start);
    if teachers[teacher + REDUCED] != 0.0 {
        reduce(&mut seen, height);
    }
    let landing = land(&mut seen, placement, column);
    let mut score = NO_SCORE.runtime();
    if fits(landing, height, clear_first) {
        score = dt_score(&seen, landing, height, teachers, teacher + GAINS);
        if teachers[teacher + BEYOND_DT] != 0.0 {
            score += other_score(&seen, landing, height, teachers, teacher + GAINS);
        }
    }
    score
}
