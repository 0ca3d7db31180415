//! The size of splitting's population, and fitting it to a budget.

use super::{EvalSettings, STEEP, replica::Copies};
use crate::game::Rules;

/// Replicas and boards a bin, for ever smaller budgets. Replicas go first: fewer of them widen the
/// interval, where a bin with fewer boards than there are pieces makes it less sure.
const SIZES: [(usize, usize); 7] = [(16, 7), (8, 7), (8, 4), (6, 3), (4, 3), (3, 2), (3, 2)];
/// About the share of the moves that plain games get.
const PLAIN_SHARE: f64 = 0.55;

/// Which bins get most of the followed boards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Focus {
    /// The bins of danger, which lead to most deaths.
    Danger,
    /// All bins alike, to search for rare ways to lose.
    Rarity,
    /// No others are used. It is the last resort of a small budget.
    DangerAlone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Population {
    pub rules: Rules,
    pub focus: Focus,
    pub replicas: usize,
    /// The boards in each bin of danger.
    pub boards: usize,
}

impl Population {
    /// The sizes that `settings` leave open, largest first.
    pub fn choices(rules: Rules, focus: Focus, settings: &EvalSettings) -> [Self; SIZES.len()] {
        let mut choices = SIZES.map(|(replicas, boards)| Self {
            rules,
            focus,
            replicas: settings.replicas.unwrap_or(replicas),
            boards: settings.boards.unwrap_or(boards),
        });
        choices[SIZES.len() - 1].focus = Focus::DangerAlone;
        choices
    }

    pub fn copies(self) -> Copies {
        let by_rarity = match self.focus {
            Focus::Danger => self.boards.div_ceil(4),
            Focus::Rarity => self.boards,
            Focus::DangerAlone => 0,
        };
        Copies { by_danger: self.boards, by_rarity }
    }

    /// About how many boards one replica follows.
    fn followed(self) -> f64 {
        let (height, Copies { by_danger, by_rarity }) = (self.rules.height(), self.copies());
        let danger_bins = 0.28 * f64::from(height * (height + (height + 1).saturating_sub(STEEP)));
        danger_bins * by_danger as f64 + 16.0 * f64::from(height) * by_rarity as f64
    }

    /// The plain games of one replica.
    pub fn plain_games(self) -> usize {
        (self.followed() * PLAIN_SHARE / (1.0 - PLAIN_SHARE)) as usize
    }

    /// Roughly the moves of so many steps.
    pub fn moves_for(self, steps: u64) -> f64 {
        self.followed() / (1.0 - PLAIN_SHARE) * self.replicas as f64 * steps as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_shrink_but_for_those_that_were_given() {
        let settings = EvalSettings { replicas: Some(16), ..EvalSettings::default() };
        let choices = Population::choices(Rules::default(), Focus::Danger, &settings);
        assert!(choices.iter().all(|choice| choice.replicas == 16));
        assert!(choices.map(|choice| -choice.moves_for(1)).is_sorted());
        assert!(choices[0].boards > choices[SIZES.len() - 1].boards);
    }
}
