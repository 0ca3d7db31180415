//! Hold, for an agent that judges the placements of one piece at a time.

use super::Scores;
use crate::game::{Hold, Placement, PlacementSet, Position, Rules};

/// The scores of each position's `allowed` moves, those that hold among them.
///
/// `score` is asked only about placements of the current piece, and its scores must be comparable across
/// positions. It is also shown the position that each hold gives. A hold that draws an unseen piece gets
/// the mean of the best scores of the pieces that it may draw.
pub fn score_with_hold(
    rules: Rules,
    positions: &[Position],
    allowed: &[PlacementSet],
    score: impl FnOnce(&[Position], &[PlacementSet]) -> Vec<Scores>,
) -> Vec<Scores> {
    if !rules.has_hold() {
        return score(positions, allowed);
    }
    let room = 2 * positions.len();
    let (mut asked, mut among) = (Vec::with_capacity(room), Vec::with_capacity(room));
    // Each position's questions, and whether those after its first are of unseen pieces.
    let mut questions = Vec::with_capacity(positions.len());
    for (position, allowed) in positions.iter().zip(allowed) {
        let ([own, held], first) = (allowed.halves(), asked.len());
        let hold = if held.is_empty() { Hold::Forbidden } else { rules.hold(position) };
        asked.push(*position);
        among.push(own);
        match hold {
            Hold::Forbidden => {}
            Hold::Gives(swapped) => {
                asked.push(swapped);
                among.push(held);
            }
            Hold::Draws(left) => {
                asked.extend(left.futures(rules));
                among.extend(left.futures(rules).map(|future| future.piece.placements()));
            }
        }
        questions.push((first..asked.len(), matches!(hold, Hold::Draws(_))));
    }
    let answers = score(&asked, &among);
    let join = |(own, draws): (std::ops::Range<usize>, bool)| match &answers[own] {
        [own, futures @ ..] if draws => {
            let mean = futures.iter().map(Scores::highest).sum::<f32>() / futures.len() as f32;
            let mut scores = *own;
            // Where some piece would lose, a hold is still better than giving up.
            let last_resort = if own.best().is_none() { f32::MIN } else { mean };
            scores.set(Placement::HOLD, mean.max(last_resort));
            scores
        }
        [own, swapped] => own.with_holds(swapped),
        own => own[0],
    };
    questions.into_iter().map(join).collect()
}
