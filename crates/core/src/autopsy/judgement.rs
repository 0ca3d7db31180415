//! A stronger agent's view of a game's last moves, and the one on which the game turned.

use super::{ancestry::Ending, kinds::Cause};
use crate::{
    Result,
    agent::Player,
    game::{Placement, PlacementSet, Position, Rules},
    store::cancel,
};

/// A mistake that costs less than this share of the largest fall in score does not explain a death.
const NOTABLE: f32 = 0.1;

/// A placement that does not lose, with the judge's score for it.
pub(super) type Scored = Option<(Placement, f32)>;

pub(super) struct Judged {
    pub position: Position,
    /// `None` if the agent gave up.
    pub played: Option<Placement>,
    /// `None` if the move lost, or if the judge would not consider it.
    pub score: Option<f32>,
    /// The judge's choice, which is the agent's unless it scores another higher.
    pub best: Scored,
    /// What the judge itself would play. It differs from `best` only where the two tie.
    pub label: Option<Placement>,
}

impl Judged {
    /// The judge's choice, if it is not the agent's.
    pub fn better(&self) -> Scored {
        self.best.filter(|&(placement, _)| Some(placement) != self.played)
    }

    /// What the agent's choice cost.
    fn regret(&self) -> f32 {
        self.better().map_or(0.0, |(_, best)| best - self.score.unwrap_or(f32::NEG_INFINITY))
    }
}

pub(super) struct Death {
    pub replica: usize,
    /// Its share of the rate of deaths.
    pub weight: f64,
    pub cause: Cause,
    pub moves: Vec<Judged>,
    /// The index of the move on which it turned.
    pub turning: usize,
}

impl Death {
    /// The share of the fall in score, from its first move to its end, that mistakes account for.
    pub fn due_to_mistakes(&self) -> f64 {
        let cost: f32 = self.moves.iter().map(Judged::regret).sum();
        let first = self.moves[0].best.map(|(_, score)| score);
        let last = self.moves.iter().rev().find_map(|judged| judged.score);
        let fall = first.zip(last).map_or(0.0, |(first, last)| first - last);
        let share = if cost < fall { cost / fall } else { 1.0 };
        if cost == 0.0 { 0.0 } else { share.into() }
    }

    pub fn judged(judge: &Player, rules: Rules, replica: usize, ending: &Ending) -> Result<Self> {
        let (positions, played): (Vec<Position>, Vec<PlacementSet>) = (ending.moves.iter())
            .map(|&(position, played)| (position, played.into_iter().collect::<PlacementSet>()))
            .unzip();
        // The agent's move may be outside the judge's shortlist.
        let (all, own) =
            (judge.score(rules, &positions), judge.score_among(rules, &positions, &played));
        judge.status().and(cancel::check())?;
        let mut moves = Vec::with_capacity(positions.len());
        for ((&(position, played), all), own) in ending.moves.iter().zip(all).zip(own) {
            let safe = rules.safe_moves(&position);
            let sound = |&(placement, _): &(Placement, f32)| safe.contains(placement);
            let own = own.iter().find(sound);
            let theirs = all.ranked().into_iter().find(sound);
            let best = theirs.filter(|theirs| own.is_none_or(|own| theirs.1 > own.1)).or(own);
            let label = theirs.filter(|theirs| Some(theirs.1) == best.map(|best| best.1)).or(best);
            let (score, label) = (own.map(|own| own.1), label.map(|label| label.0));
            moves.push(Judged { position, played, score, best, label });
        }
        let cause = Cause::of(rules, &ending.moves);
        Ok(Self { replica, weight: ending.weight, cause, turning: turning_point(&moves), moves })
    }
}

/// The costliest mistake or, if there is none to speak of, the largest fall in score.
fn turning_point(moves: &[Judged]) -> usize {
    let fall = |index: usize| {
        let before = index.checked_sub(1).and_then(|before| moves[before].score);
        before.zip(moves[index].score).map_or(0.0, |(before, after)| before - after)
    };
    let largest = |size: &dyn Fn(usize) -> f32| {
        (0..moves.len()).rev().max_by(|&a, &b| size(a).total_cmp(&size(b))).unwrap_or(0)
    };
    let (mistake, blow) = (largest(&|index| moves[index].regret()), largest(&fall));
    if moves[mistake].regret() > NOTABLE * fall(blow) { mistake } else { blow }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::{Board, Piece};

    #[test]
    fn a_game_turns_on_a_mistake_if_it_has_one_and_else_on_the_worst_piece() {
        let turning = |scores: &[(f32, f32)]| {
            let judged = |&(own, best): &(f32, f32)| Judged {
                position: Position::new(Board::EMPTY, Piece::O),
                played: Placement::new(0, 0),
                score: Some(own),
                best: Placement::new(0, usize::from(best > own)).map(|choice| (choice, best)),
                label: None,
            };
            turning_point(&scores.iter().map(judged).collect::<Vec<_>>())
        };
        assert_eq!(turning(&[(9.0, 9.0), (8.0, 9.0), (3.0, 3.0), (2.0, 2.5)]), 1);
        assert_eq!(turning(&[(9.0, 9.0), (8.9, 9.0), (3.0, 3.0), (2.0, 2.0)]), 2);
    }
}
