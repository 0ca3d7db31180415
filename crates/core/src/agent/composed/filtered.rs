//! Agents in two stages: one proposes a few placements and another chooses among them. The hybrid
//! and the shortlist are both this.

use std::sync::Arc;

use fearless_simd::{dispatch, f32x8, i32x8, prelude::*};

use crate::{
    agent::{Agent, Decision, Scores},
    game::{Placement, PlacementSet, Position, Rules},
    network::Shortlist,
};

/// Which of the proposer's placements go on. Its best always does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Selection {
    /// This many of the best.
    Best(usize),
    /// The fewest that hold probability `p` between them.
    TopP { p: f32, temperature: f32 },
    /// Each with probability above `p`.
    MinP { p: f32, temperature: f32 },
}

impl Selection {
    pub fn select(self, scores: &Scores) -> PlacementSet {
        match self {
            Self::Best(count) if scores.has_holds() => {
                scores.ranked().iter().take(count).map(|&(placement, _)| placement).collect()
            }
            Self::Best(count) => best_few(scores, count),
            // Rounding must not drop a placement when the user asks for them all.
            Self::TopP { p: 1.0.., .. } | Self::MinP { p: ..=0.0, .. } => {
                scores.placements().collect()
            }
            Self::TopP { p, temperature } => {
                let shares = scores.softmax(temperature);
                let (mut chosen, mut rest, mut held) = (PlacementSet::EMPTY, *scores, 0.0);
                while held < p
                    && let Some(placement) = rest.best()
                {
                    chosen.insert(placement);
                    rest.set(placement, f32::NEG_INFINITY);
                    held += shares[placement.action()];
                }
                chosen
            }
            Self::MinP { p, temperature } => {
                let shares = scores.softmax(temperature);
                let likely = scores.placements().filter(|placement| shares[placement.action()] > p);
                likely.chain(scores.best()).collect()
            }
        }
    }
}

/// The `count` best placements. Counting each one's betters has no branches and fills vectors.
fn best_few(scores: &Scores, count: usize) -> PlacementSet {
    let mut chosen = PlacementSet::from_bits(dispatch!(crate::simd::level(), simd => {
        let mut bits = 0;
        for (group, own) in scores.own.as_chunks().0.iter().enumerate() {
            let own = f32x8::load_array_ref(simd, own);
            let mut betters = i32x8::splat(simd, 0);
            for &theirs in &scores.own {
                betters -= own.simd_lt(theirs).to_vector();
            }
            bits |= (betters.simd_lt(count as i32) & own.simd_gt(f32::NEG_INFINITY)).to_bitmask() << (8 * group);
        }
        bits
    }));
    // Ties for the last place let in too many. The higher action numbers give way.
    while chosen.len() > count {
        let worse = |a: Placement, b: Placement| {
            if scores.own[a.action()] < scores.own[b.action()] { a } else { b }
        };
        let worst = chosen.iter().reduce(worse);
        chosen = chosen.iter().filter(|&placement| Some(placement) != worst).collect();
    }
    chosen
}

pub(crate) struct Filtered {
    pub proposer: Arc<dyn Agent>,
    pub selection: Selection,
    pub judge: Arc<dyn Agent>,
}

/// `judge`, choosing among the placements on `shortlist`.
pub(crate) fn shortlisted(judge: Arc<dyn Agent>, shortlist: &Shortlist) -> Arc<dyn Agent> {
    judge.with_own_shortlist(shortlist).unwrap_or_else(|| {
        let proposer = Arc::new(shortlist.heuristic.clone());
        Arc::new(Filtered { proposer, selection: Selection::Best(shortlist.size), judge })
    })
}

impl Filtered {
    fn select(&self, proposed: Vec<Scores>) -> Vec<PlacementSet> {
        proposed.iter().map(|scores| self.selection.select(scores)).collect()
    }
}

impl Agent for Filtered {
    fn score(&self, rules: Rules, positions: &[Position]) -> Vec<Scores> {
        let candidates = self.select(self.proposer.score(rules, positions));
        self.judge.score_among(rules, positions, &candidates)
    }

    fn score_among(
        &self,
        rules: Rules,
        positions: &[Position],
        allowed: &[PlacementSet],
    ) -> Vec<Scores> {
        let candidates = self.select(self.proposer.score_among(rules, positions, allowed));
        self.judge.score_among(rules, positions, &candidates)
    }

    /// A lone candidate is played unscored.
    fn decide(&self, rules: Rules, positions: &[Position]) -> Vec<Decision> {
        let candidates = self.select(self.proposer.score(rules, positions));
        let (open, choices): (Vec<Position>, Vec<PlacementSet>) =
            positions.iter().zip(&candidates).filter(|(_, set)| set.len() > 1).unzip();
        let mut verdicts = self.judge.score_among(rules, &open, &choices).into_iter();
        let decide = |set: PlacementSet| {
            let verdict =
                if set.len() > 1 { verdicts.next().and_then(|scores| scores.best()) } else { None };
            Decision { placement: verdict.or(set.iter().next()), candidates: set.len() as u8 }
        };
        candidates.into_iter().map(decide).collect()
    }

    fn games_at_once(&self) -> usize {
        match self.judge.games_at_once() {
            // A search takes one position at a time, and more would only delay a deadline.
            1 => 1,
            games => games.max(self.proposer.games_at_once()),
        }
    }

    fn status(&self) -> crate::Result<()> {
        self.proposer.status().and(self.judge.status())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    fn scores(values: impl IntoIterator<Item = f32>) -> Scores {
        (0..).map_while(Placement::from_action).zip(values).collect()
    }

    #[test]
    fn selection_keeps_the_stated_mass() {
        let scores = scores([0.15f32, 0.5, 0.05, 0.3].map(f32::ln));
        let kept = |selection: Selection| {
            selection.select(&scores).iter().map(Placement::action).collect::<Vec<_>>()
        };
        let temperature = 1.0;
        assert_eq!(kept(Selection::TopP { p: 0.4, temperature }), [1]);
        assert_eq!(kept(Selection::TopP { p: 0.9, temperature }), [0, 1, 3]);
        assert_eq!(kept(Selection::TopP { p: 1.0, temperature }), [0, 1, 2, 3]);
        assert_eq!(kept(Selection::MinP { p: 0.2, temperature }), [1, 3]);
        assert_eq!(kept(Selection::MinP { p: 0.9, temperature }), [1]);
    }

    proptest! {
        #![proptest_config(samples::config(200))]
        #[test]
        fn the_best_few_are_the_head_of_the_ranking(values in prop::collection::vec(0u8..9, 0..40), count in 1usize..40) {
            let scores = scores(values.iter().map(|&value| f32::from(value).ln()));
            let head: PlacementSet = scores.ranked().iter().take(count).map(|&(placement, _)| placement).collect();
            prop_assert_eq!(best_few(&scores, count), head);
            prop_assert_eq!(scores.best(), scores.ranked().first().map(|&(placement, _)| placement));
        }
    }
}
