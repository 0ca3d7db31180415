//! The scores of one position's placements.

use crate::game::{ACTIONS, Placement, PlacementSet};

/// A score for each placement that an agent would consider. Higher is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores(pub(crate) [f32; ACTIONS]);

impl Scores {
    /// No placement has a score.
    pub const NONE: Self = Self([f32::NEG_INFINITY; ACTIONS]);

    /// The score of `placement`, if it has one.
    #[inline]
    pub fn get(&self, placement: Placement) -> Option<f32> {
        Some(self.0[placement.action()]).filter(|&score| score > f32::NEG_INFINITY)
    }

    /// Scores `placement`. −∞ and NaN take its score away.
    #[inline]
    pub fn set(&mut self, placement: Placement, score: f32) {
        self.0[placement.action()] =
            if score.is_nan() { f32::NEG_INFINITY } else { score.min(f32::MAX) };
    }

    /// The placement with the highest score; the lowest action number among equals.
    #[inline]
    pub fn best(&self) -> Option<Placement> {
        first_highest(&self.0).and_then(Placement::from_action)
    }

    /// The placements that have scores, by action number.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Placement, f32)> {
        (0..ACTIONS)
            .filter_map(Placement::from_action)
            .filter_map(|placement| Some((placement, self.get(placement)?)))
    }

    /// The highest score, or −∞.
    #[inline]
    pub(crate) fn highest(&self) -> f32 {
        highest(&self.0)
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
        allowed.iter().for_each(|placement| self.0[placement.action()] = all.0[placement.action()]);
    }

    /// The softmax of the scores over `temperature`, by action number. All 0 if there are none.
    pub(crate) fn softmax(&self, temperature: f32) -> [f32; ACTIONS] {
        let highest = self.highest();
        let mut shares = [0.0; ACTIONS];
        for (placement, score) in self.iter() {
            // Shares under e⁻³⁰ count as 0, which keeps denormal numbers out of training.
            let logit = (score - highest) / temperature;
            shares[placement.action()] = if logit > -30.0 { logit.exp() } else { 0.0 };
        }
        let total = shares.iter().sum::<f32>().max(1.0);
        shares.map(|share| share / total)
    }

    /// Whether `placement` is the best or ties with it, allowing for rounding.
    pub(crate) fn is_best(&self, placement: Placement) -> bool {
        let highest = self.highest();
        self.get(placement).is_some_and(|score| highest - score <= 1e-6 * highest.abs())
    }
}

impl From<Scores> for [f32; ACTIONS] {
    /// By action number, with −∞ where there is no score.
    #[inline]
    fn from(scores: Scores) -> Self {
        scores.0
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
        scored.into_iter().for_each(|(placement, score)| scores.set(placement, score));
        scores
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
