//! The scores of one position's placements.

use crate::game::{ACTIONS, Placement, PlacementSet};

/// A score for each placement that an agent would consider. Higher is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    /// Those of the current piece's placements.
    pub(crate) own: [f32; ACTIONS],
    /// Those of the placements that hold, unless none has a score.
    held: Option<[f32; ACTIONS]>,
}

/// A number for each action, with or without hold.
pub(crate) type PerAction = [f32; 2 * ACTIONS];

const UNSCORED: [f32; ACTIONS] = [f32::NEG_INFINITY; ACTIONS];

impl Scores {
    /// No placement has a score.
    pub const NONE: Self = Self::of(UNSCORED);

    /// From the score of each action that does not hold.
    #[inline(always)]
    pub(crate) const fn of(own: [f32; ACTIONS]) -> Self {
        Self { own, held: None }
    }

    /// The same, where the placements that hold have the scores of `swapped`'s own.
    #[inline]
    pub(crate) fn with_holds(self, swapped: &Self) -> Self {
        Self { held: Some(swapped.own).filter(|held| *held != UNSCORED), ..self }
    }

    /// The score of each of the 40 actions that hold, with −∞ where there is none.
    #[inline]
    pub(crate) fn of_holds(&self) -> [f32; ACTIONS] {
        self.held.unwrap_or(UNSCORED)
    }

    #[inline(always)]
    pub(super) fn has_holds(&self) -> bool {
        self.held.is_some()
    }

    /// The score of `placement`, if it has one.
    #[inline]
    pub fn get(&self, placement: Placement) -> Option<f32> {
        let half = if placement.holds() { self.held.as_ref()? } else { &self.own };
        Some(half[placement.without_hold().action()]).filter(|&score| score > f32::NEG_INFINITY)
    }

    /// Scores `placement`. −∞ and NaN take its score away.
    #[inline]
    pub fn set(&mut self, placement: Placement, score: f32) {
        let score = if score.is_nan() { f32::NEG_INFINITY } else { score.min(f32::MAX) };
        if placement.holds() {
            self.held.get_or_insert(UNSCORED)[placement.without_hold().action()] = score;
            self.held.take_if(|held| score == f32::NEG_INFINITY && *held == UNSCORED);
        } else {
            self.own[placement.action()] = score;
        }
    }

    /// The placement with the highest score; the lowest action number among equals.
    #[inline]
    pub fn best(&self) -> Option<Placement> {
        let best = |half| first_highest(half).and_then(Placement::from_action);
        match &self.held {
            Some(held) if highest(held) > highest(&self.own) => {
                best(held).map(Placement::after_hold)
            }
            _ => best(&self.own),
        }
    }

    /// The placements that have scores, by action number.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Placement, f32)> {
        Placement::all()
            .take(ACTIONS << u8::from(self.has_holds()))
            .filter_map(|placement| Some((placement, self.get(placement)?)))
    }

    /// The same, without their scores.
    #[inline]
    pub(crate) fn placements(&self) -> impl Iterator<Item = Placement> {
        self.iter().map(|(placement, _)| placement)
    }

    /// The highest score, or −∞.
    #[inline]
    pub(crate) fn highest(&self) -> f32 {
        self.held.iter().fold(highest(&self.own), |own, held| own.max(highest(held)))
    }

    /// The placements that have scores, best first.
    pub(crate) fn ranked(&self) -> Vec<(Placement, f32)> {
        let mut ranked: Vec<_> = self.iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// Takes away the scores of all but `allowed`.
    pub(crate) fn keep(&mut self, allowed: PlacementSet) {
        let all = std::mem::replace(self, Self::NONE);
        self.extend(allowed.iter().filter_map(|placement| Some((placement, all.get(placement)?))));
    }

    /// The softmax of the scores over `temperature`, by action number. All 0 if there are none.
    pub(crate) fn softmax(&self, temperature: f32) -> PerAction {
        let highest = self.highest();
        let mut shares = [0.0; 2 * ACTIONS];
        for (placement, score) in self.iter() {
            // Shares under e⁻³⁰ count as 0, which keeps denormal numbers out of training.
            let logit = (score - highest) / temperature;
            shares[placement.action()] = if logit > -30.0 { logit.exp() } else { 0.0 };
        }
        let used = &mut shares[..ACTIONS << u8::from(self.has_holds())];
        let total = used.iter().sum::<f32>().max(1.0);
        used.iter_mut().for_each(|share| *share /= total);
        shares
    }

    /// Whether `placement` is the best or ties with it, allowing for rounding.
    pub(crate) fn is_best(&self, placement: Placement) -> bool {
        let highest = self.highest();
        self.get(placement).is_some_and(|score| highest - score <= 1e-6 * highest.abs())
    }
}

impl From<Scores> for PerAction {
    /// By action number, with −∞ where there is no score. The actions that hold come last.
    #[inline]
    fn from(scores: Scores) -> Self {
        let mut all = [f32::NEG_INFINITY; _];
        all[..ACTIONS].copy_from_slice(&scores.own);
        all[ACTIONS..].copy_from_slice(&scores.of_holds());
        all
    }
}

impl Default for Scores {
    fn default() -> Self {
        Self::NONE
    }
}

impl FromIterator<(Placement, f32)> for Scores {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (Placement, f32)>>(scored: I) -> Self {
        let mut scores = Self::NONE;
        scores.extend(scored);
        scores
    }
}

impl Extend<(Placement, f32)> for Scores {
    #[inline]
    fn extend<I: IntoIterator<Item = (Placement, f32)>>(&mut self, scored: I) {
        scored.into_iter().for_each(|(placement, score)| self.set(placement, score));
    }
}

/// The highest of `scores`, none of which is NaN. Four running maxima make one vector.
#[inline]
pub(super) fn highest(scores: &[f32]) -> f32 {
    let higher = |a: f32, b: f32| if a > b { a } else { b };
    let (fours, rest) = scores.as_chunks::<4>();
    let lanes = fours.iter().fold([f32::NEG_INFINITY; 4], |most, four| {
        std::array::from_fn(|i| higher(most[i], four[i]))
    });
    lanes.iter().chain(rest).fold(f32::NEG_INFINITY, |most, &score| higher(most, score))
}

/// The index of the first highest of at most 64 `scores`, unless all are −∞.
#[inline]
pub(super) fn first_highest(scores: &[f32]) -> Option<usize> {
    let highest = highest(scores);
    // A mask, unlike a search, has no exit to mispredict.
    let equal =
        scores.iter().rev().fold(0u64, |mask, &score| mask << 1 | u64::from(score == highest));
    (highest > f32::NEG_INFINITY).then_some(equal.trailing_zeros() as usize)
}
