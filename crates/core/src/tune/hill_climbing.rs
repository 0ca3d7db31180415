//! Steepest-ascent hill climbing, with restarts.

use serde::{Deserialize, Serialize};

use super::{
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct HillClimbing {
    /// Where this climb stands; `None` before its first generation.
    current: Option<Candidate>,
    /// The highest fitness that this climb's standing point has shown on fresh games.
    record: f64,
    /// Generations since that record was set.
    stalled: usize,
    /// Where earlier climbs ended.
    summits: Vec<Candidate>,
}

impl Search for HillClimbing {
    /// The current point and its neighbours, or random points to start a climb from.
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        context.around(self.current.as_slice(), 1.0)
    }

    fn tell(&mut self, context: &mut Context, results: Vec<Candidate>) {
        // The best of many neighbours flatters, so progress is judged by the point already chosen.
        if self.current.is_some() {
            let fitness = results[0].tally.fitness();
            self.stalled = if fitness > self.record { 0 } else { self.stalled + 1 };
            self.record = self.record.max(fitness);
        }
        self.current = fittest(results, 1).pop();
        if self.stalled >= context.settings.patience_of_climb() {
            self.summits.extend(self.current.take());
            (self.record, self.stalled) = (0.0, 0);
        }
    }

    fn standing(&self) -> Vec<Candidate> {
        fittest(self.summits.iter().chain(&self.current).cloned().collect(), usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        evaluate::Tally,
        game::Purpose,
        tune::{TuneSettings, genes::Space},
    };

    #[test]
    fn a_climb_that_stalls_is_kept_and_another_begins() {
        let settings = TuneSettings { restart_after: Some(3), ..TuneSettings::default() };
        let mut context = Context {
            settings: &settings,
            space: Space { len: 3, signed: true },
            generator: Purpose::Probe.stream(0, 0),
            done: 0.0,
        };
        let (mut search, tally) =
            (HillClimbing::default(), Tally { lines: 1.0, ..Tally::default() });
        for _ in 0..11 {
            let results = search
                .ask(&mut context)
                .into_iter()
                .map(|genes| Candidate { genes, tally })
                .collect();
            search.tell(&mut context, results);
        }
        assert_eq!((search.summits.len(), search.standing().len()), (2, 3));
        assert_ne!(search.summits[0].genes, search.summits[1].genes);
    }
}
