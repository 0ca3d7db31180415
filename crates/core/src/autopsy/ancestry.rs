//! Remembering how each of splitting's boards came about, and keeping a fair sample of deaths.

use std::sync::Arc;

use rand::RngExt;

use crate::{
    evaluate::{Measurement, Witness},
    game::{Generator, Placement, Position, Rules},
};

/// The most moves that are kept of one death.
pub(super) const LONGEST: usize = 400;

/// A move, which the copies of a board share. It is freed when the last of them is merged away.
pub(super) struct Link {
    position: Position,
    placement: Option<Placement>,
    before: Option<Arc<Link>>,
}

impl Drop for Link {
    /// Dropping a long trail by recursion would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.before.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.before.take();
        }
    }
}

struct Kept {
    priority: f64,
    weight: f64,
    step: u64,
    last: Arc<Link>,
}

/// One replica's deaths, by priority sampling: each is kept with a chance in proportion to its
/// weight, and sums over any kind of them stay unbiased.
pub(super) struct Coroner {
    rules: Rules,
    generator: Generator,
    room: usize,
    kept: Vec<Kept>,
    /// The highest priority that has been turned away.
    threshold: f64,
    /// The deaths met, whether kept or not.
    pub met: u64,
}

/// The last moves of a game, of which the final one lost.
pub(super) struct Ending {
    pub weight: f64,
    pub moves: Vec<(Position, Option<Placement>)>,
}

impl Coroner {
    pub fn new(rules: Rules, generator: Generator, room: usize) -> Self {
        Self { rules, generator, room, kept: Vec::new(), threshold: 0.0, met: 0 }
    }

    fn trim(&mut self, room: usize) {
        self.kept.sort_by(|a, b| b.priority.total_cmp(&a.priority));
        self.threshold = self.kept.get(room).map_or(self.threshold, |first| first.priority);
        self.kept.truncate(room);
    }

    /// The deaths that it kept of those after `burn_in` steps, with weights that sum to `total`.
    pub fn endings(mut self, burn_in: u64, total: f64) -> Vec<Ending> {
        self.kept.retain(|kept| kept.step > burn_in);
        self.trim(self.room);
        let weight = |kept: &Kept| kept.weight.max(self.threshold);
        let sum: f64 = self.kept.iter().map(weight).sum();
        let ending = |kept: &Kept| {
            let links = std::iter::successors(Some(&*kept.last), |link| link.before.as_deref());
            let mut moves: Vec<_> =
                links.take(LONGEST).map(|link| (link.position, link.placement)).collect();
            moves.reverse();
            Ending { weight: total * (weight(kept) / sum), moves }
        };
        self.kept.iter().map(ending).collect()
    }
}

impl Witness for Coroner {
    type Trail = Option<Arc<Link>>;

    fn moved(
        &self,
        trail: &Self::Trail,
        &position: &Position,
        placement: Option<Placement>,
    ) -> Self::Trail {
        let before = if self.rules.is_tidy(&position.board) { None } else { trail.clone() };
        Some(Arc::new(Link { position, placement, before }))
    }

    fn died(&mut self, trail: Self::Trail, weight: f64, step: u64) {
        let Some(last) = trail.filter(|_| weight > 0.0) else { return };
        self.met += 1;
        let priority = weight / (1.0 - self.generator.random::<f64>());
        if priority > self.threshold {
            self.kept.push(Kept { priority, weight, step, last });
        }
        // Some will turn out to be from the burn-in.
        if self.kept.len() > 6 * self.room {
            self.trim(4 * self.room);
        }
    }
}

/// A sample of an agent's deaths.
pub(super) struct Deaths {
    /// The measurement that met them, and how many it met.
    pub result: Measurement,
    pub met: u64,
    /// The independent groups that they come from.
    pub replicas: usize,
    /// Each with its group, and the heaviest first. Their weights sum to 1.
    pub endings: Vec<(usize, Ending)>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::{Board, Piece, Purpose};

    #[test]
    fn a_small_sample_gives_each_kind_its_share_of_the_weight() {
        // The I's deaths are 100 times fewer than the O's, and hold a quarter of the weight.
        let share = |seed| {
            let mut coroner = Coroner::new(Rules::default(), Purpose::Probe.stream(seed, 0), 20);
            for index in 0..10_100 {
                let (piece, weight) =
                    if index % 101 == 0 { (Piece::I, 100.0) } else { (Piece::O, 3.0) };
                coroner.died(
                    coroner.moved(&None, &Position::new(Board::EMPTY, piece), None),
                    weight,
                    1,
                );
            }
            let endings = coroner.endings(0, 1.0);
            assert_eq!(endings.len(), 20);
            let of_i = endings.iter().filter(|ending| ending.moves[0].0.piece == Piece::I);
            of_i.map(|ending| ending.weight).sum::<f64>()
        };
        let mean = (0..200).map(share).sum::<f64>() / 200.0;
        assert!((mean - 0.25).abs() < 0.02, "{mean}");
    }

    #[test]
    fn a_trail_goes_back_to_a_tidy_board_and_may_be_long() {
        let holed =
            Position::new(Board::from_columns([2, 0, 0, 0, 0, 0, 0, 0, 0, 0]).unwrap(), Piece::T);
        let tidy = Position::new(Board::EMPTY, Piece::T);
        let length = |positions: Vec<Position>| {
            let mut coroner = Coroner::new(Rules::default(), Purpose::Probe.stream(0, 0), 1);
            let trail = positions.iter().fold(None, |trail, at| coroner.moved(&trail, at, None));
            coroner.died(trail, 1.0, 1);
            coroner.endings(0, 1.0)[0].moves.len()
        };
        assert_eq!(length(vec![tidy, holed, tidy, holed, holed]), 3);
        assert_eq!(length(vec![holed; 500_000]), LONGEST);
    }
}
