//! The replicas' counts as they stood at past steps, and the estimate that they give. The burn-in is
//! chosen in hindsight, so lengthening it loses no more steps than it must.

use super::{Estimate, Tally, burn_in::Ages, interval, replica::Counts};

/// A burn-in is long enough if the deaths that it misses are under this share of the standard error.
const TOLERANCE: f64 = 0.25;
/// The limits of that tolerance, as shares of all deaths.
const TOLERATED: (f64, f64) = (0.002, 0.05);
/// Each replica's counted steps are cut into this many spans, to see how many deaths they rest on.
const SPANS: u64 = 4;
/// If the plain games lost this share of the effective deaths, splitting adds little but noise, and
/// their count alone gives the estimate. So it does if its interval is the narrower.
const AS_SURE: f64 = 0.7;

/// Each replica's counts after a step.
struct Mark {
    step: u64,
    counts: Vec<Counts>,
}

impl Mark {
    fn since(&self, earlier: &Self) -> impl Iterator<Item = Counts> {
        self.counts.iter().zip(&earlier.counts).map(|(&now, &then)| now - then)
    }

    fn weighted_since(&self, earlier: &Self) -> Vec<Tally> {
        self.since(earlier).map(|counts| counts.weighted()).collect()
    }
}

pub(super) struct History {
    marks: Vec<Mark>,
}

/// What the steps so far show.
pub(super) struct Reading {
    pub burn_in: u64,
    /// Each replica's lines and weighted deaths after the burn-in.
    pub tallies: Vec<Tally>,
    /// `None` if there was no death or no line.
    pub estimate: Option<Estimate>,
    /// How many plain deaths would give an estimate as sure as the weighted ones do.
    pub effective_deaths: f64,
    /// The plain games, after the burn-in.
    pub played: Tally,
    /// The share of the deaths that the burn-in misses, if that is too many to overlook.
    pub shortfall: Option<f64>,
}

impl History {
    pub fn new(replicas: usize) -> Self {
        Self { marks: vec![Mark { step: 0, counts: vec![Counts::default(); replicas] }] }
    }

    fn last(&self) -> &Mark {
        &self.marks[self.marks.len() - 1]
    }

    /// Whether a mark is wanted at `step`. They thin out, so a long run keeps few.
    pub fn is_due(&self, step: u64) -> bool {
        step > self.last().step + self.last().step / 64
    }

    pub fn mark(&mut self, step: u64, counts: Vec<Counts>) {
        if step > self.last().step {
            self.marks.push(Mark { step, counts });
        }
    }

    /// The first mark at or after `step`, or else the last.
    fn at(&self, step: u64) -> &Mark {
        self.marks.get(self.marks.partition_point(|mark| mark.step < step)).unwrap_or(self.last())
    }

    /// The reading with the shortest burn-in that is long enough, from `least` steps up to `most`.
    pub fn read(&self, ages: &Ages, least: u64, most: u64) -> Reading {
        let last = self.last();
        let shortfall = |start: &Mark| {
            let error = interval::relative_variance(&last.weighted_since(start)).sqrt();
            let tolerated = (TOLERANCE * error).max(TOLERATED.0).min(TOLERATED.1);
            Some(ages.shortfall(start.step, last.step)).filter(|&missed| missed > tolerated)
        };
        let first = self.at(least);
        let allowed = || self.marks.iter().filter(|mark| (first.step..=most).contains(&mark.step));
        let start = allowed().find(|&mark| shortfall(mark).is_none());
        let start = start.or(allowed().next_back()).unwrap_or(first);

        let end_of = |span: u64| self.at(start.step + (last.step - start.step) * span / SPANS);
        let spans = (0..SPANS).flat_map(|span| end_of(span + 1).weighted_since(end_of(span)));
        let effective_deaths = 1.0 / interval::relative_variance(&spans.collect::<Vec<_>>());
        let tallies = last.weighted_since(start);
        let played: Vec<_> = last.since(start).map(|counts| counts.played).collect();
        let played: Tally = played.iter().sum();
        let counted = Some(interval::from_count(played)).filter(|count| count.mean > Some(0.0));
        let weighted =
            interval::from_replicas(&tallies).map(|own| own.allowing_for_few(effective_deaths));
        let width = |estimate: Option<Estimate>| estimate.and_then(interval::precision);
        let counts_alone =
            played.deaths >= AS_SURE * effective_deaths || width(counted) < width(weighted);
        let estimate = counted.filter(|_| counts_alone).or(weighted);
        let (burn_in, shortfall) = (start.step, shortfall(start));
        Reading { burn_in, tallies, estimate, effective_deaths, played, shortfall }
    }
}
