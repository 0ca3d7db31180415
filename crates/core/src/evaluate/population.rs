//! The size of splitting's population, and fitting it to a budget.

use super::{
    EvalSettings,
    bins::STEEP,
    replica::{Sorting, moves_of_bin},
    stopping::LEAST_STEPS,
};
use crate::game::Rules;

/// Replicas and boards a bin, for ever smaller budgets. Replicas go first: fewer of them widen the
/// interval, where a bin with fewer boards than there are pieces makes it less sure.
const SMALLER: [(usize, usize); 5] = [(16, 7), (8, 7), (6, 5), (4, 4), (3, 3)];
/// An audit fills about this many bins for each row, beside the standard ones.
const AUDIT_BINS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Population {
    pub rules: Rules,
    pub sorting: Sorting,
    pub replicas: usize,
    pub boards: usize,
    pub burn_in: u64,
}

impl Population {
    pub fn asked(rules: Rules, sorting: Sorting, settings: &EvalSettings) -> Self {
        let EvalSettings { replicas, boards, .. } = *settings;
        Self { rules, sorting, replicas, boards, burn_in: settings.burn_in_for(rules) }
    }

    /// Roughly the moves of its burn-in, and then of `counted` steps.
    pub fn moves_for(self, counted: u64) -> f64 {
        let height = self.rules.height();
        let bins = 0.3 * f64::from(height * (height + (height + 1).saturating_sub(STEEP)));
        let more = if self.sorting == Sorting::Rarest { AUDIT_BINS * height } else { 0 };
        let each = moves_of_bin(self.boards, self.burn_in + counted, self.burn_in);
        (bins + f64::from(more)) * self.replicas as f64 * each
    }

    /// The largest population, up to this one, that `moves` take well past its burn-in; or else the
    /// smallest.
    pub fn within(self, moves: f64) -> Self {
        let mut population = self;
        for (replicas, boards) in SMALLER {
            if population.moves_for(LEAST_STEPS.max(self.burn_in / 2)) > moves {
                population = Self { replicas, boards: boards.min(self.boards), ..self };
            }
        }
        population
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::Bins;

    #[test]
    fn a_smaller_budget_never_gets_a_larger_population() {
        let sorting = Sorting::By(Bins::Standard);
        let asked = Population::asked(Rules::default(), sorting, &EvalSettings::default());
        let sizes = [1e9, 3e7, 1e7, 3e6, 1e3].map(|moves| asked.within(moves));
        let sizes = sizes.map(|population| population.replicas * population.boards);
        assert!(
            sizes[0] == 16 * 14 && sizes[4] == 9 && sizes.iter().rev().is_sorted(),
            "{sizes:?}"
        );
    }
}
