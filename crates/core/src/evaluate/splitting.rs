//! Weighted-ensemble splitting: the rate of deaths, without waiting for them. Independent
//! [replicas](super::replica) run until a limit is met, and their spread gives the interval.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{
    Bins, Estimate, EvalSettings, Job, Measurement, Method, Tally, interval,
    population::Population,
    replica::{Replica, Sorting, Witness},
    stopping::{LEAST_STEPS, StoppingRule},
};
use crate::{
    Result,
    agent::{Agent, takes_one_batch},
    error::failure,
    game::{Purpose, Rules},
    store::cancel,
    text::{self, figure},
};

/// Steps between looks at the budget.
const SLICE: u64 = 10;
/// The fewest counted steps that give any figure.
const FEWEST_STEPS: u64 = LEAST_STEPS / 4;
/// The burn-in is never cut to fewer steps than this for each row.
const LEAST_BURN_IN: u64 = 5;

/// The moves that splitting needs for the population that `settings` ask for.
pub(super) fn least_moves(rules: Rules, settings: &EvalSettings) -> f64 {
    Population::asked(rules, Sorting::By(Bins::Standard), settings).moves_for(LEAST_STEPS / 2)
}

pub(super) fn measure(job: Job, settings: &EvalSettings) -> Result<Measurement> {
    let sorting = Sorting::By(Bins::Standard);
    Ok(follow(job, settings, (Purpose::Report, sorting), |_, _| ())?.0)
}

/// A population's replicas, and what stops them at once.
struct Ensemble<'a, W: Witness> {
    job: Job<'a>,
    replicas: Vec<Replica<W>>,
}

impl<'a, W: Witness> Ensemble<'a, W> {
    fn new(
        job: Job<'a>,
        Population { rules, sorting, replicas, boards, burn_in }: Population,
        purpose: Purpose,
        witness: impl Fn(usize, usize) -> W,
    ) -> Self {
        // Replicas are numbered down from the top, so that they share no stream with a game.
        let replica = |index| {
            let generator = purpose.stream(job.seed, !(index as u64));
            Replica::watched_by(
                witness(index, replicas),
                rules,
                generator,
                sorting,
                boards,
                burn_in,
            )
        };
        Self { job, replicas: (0..replicas).map(replica).collect() }
    }

    fn advance(&mut self, steps: u64) -> Result<()> {
        let Self { job, replicas } = self;
        let slice = || (0..steps).take_while(|_| !job.is_stopped());
        if takes_one_batch(job.agent) {
            slice().for_each(|_| Replica::step_together(replicas.iter_mut().collect(), job.agent));
        } else {
            let step = |replica: &mut Replica<W>| slice().for_each(|_| replica.step(job.agent));
            replicas.par_iter_mut().with_max_len(1).for_each(step);
        }
        job.agent.status().and(cancel::check())
    }

    fn tallies(&self) -> Vec<Tally> {
        self.replicas.iter().map(|replica| replica.tally).collect()
    }
}

/// The moves that `population` would make by the deadline, from timing its first steps.
fn moves_in_time(job: Job, population: Population, deadline: Instant) -> Result<f64> {
    let start = Instant::now();
    let trial = (deadline.saturating_duration_since(start) / 30).min(Duration::from_secs(1));
    let job = Job { deadline: Some(start + trial), ..job };
    let mut pilot = Ensemble::new(job, population, Purpose::Pilot, |_, _| ());
    pilot.advance(3 * SLICE)?;
    let moves = pilot.tallies().iter().sum::<Tally>().moves as f64;
    let left = deadline.saturating_duration_since(Instant::now());
    Ok(moves * left.as_secs_f64() / start.elapsed().as_secs_f64())
}

/// Runs replicas until a limit is met, and returns them too. `witness` is given a replica's number
/// and how many there are.
pub(crate) fn follow<W: Witness>(
    job: Job,
    settings: &EvalSettings,
    (purpose, sorting): (Purpose, Sorting),
    witness: impl Fn(usize, usize) -> W,
) -> Result<(Measurement, Vec<Replica<W>>)> {
    let (start, usual) = (Instant::now(), EvalSettings::default());
    let asked = Population::asked(job.rules, sorting, settings);
    let mut population = asked;
    // A population that the user chose is kept, but an audit must keep to its budget.
    let chosen = (asked.replicas, asked.boards) != (usual.replicas, usual.boards);
    let adapts = settings.audit || !chosen;
    if adapts {
        let timed = job.deadline.map(|deadline| moves_in_time(job, asked, deadline)).transpose()?;
        let limits = timed.into_iter().chain(settings.moves.map(|moves| moves as f64));
        population = asked.within(limits.fold(f64::INFINITY, f64::min));
    }

    let mut ensemble = Ensemble::new(job, population, purpose, witness);
    let (mut rule, mut burn_in, mut steps) = (StoppingRule::new(), asked.burn_in, 0);
    let least_burn_in = LEAST_BURN_IN * u64::from(job.rules.height());
    let (tallies, estimate) = loop {
        ensemble.advance(SLICE)?;
        steps += SLICE;
        let tallies = ensemble.tallies();
        let moves = tallies.iter().sum::<Tally>().moves;
        let half_spent = settings.moves.is_some_and(|budget| moves > budget / 5 * 3)
            || job.deadline.is_some_and(|end| start.elapsed() > (end - start) / 5 * 3);
        let may_cut = adapts && settings.burn_in.is_none();
        if may_cut && half_spent && (least_burn_in..burn_in).contains(&steps) {
            burn_in = steps;
            ensemble.replicas.iter_mut().for_each(|replica| replica.burn_in = 0);
        }
        let counted = steps.saturating_sub(burn_in);
        let mut estimate = interval::from_replicas(&tallies);
        let narrow = settings
            .precision
            .zip(estimate)
            .and_then(|(asked, found)| rule.settled(found, counted, asked));
        estimate = narrow.or(estimate);
        let spent = settings.moves.is_some_and(|budget| moves >= budget)
            && counted >= if adapts { FEWEST_STEPS } else { LEAST_STEPS };
        let hopeless = estimate.is_none() && counted >= 100 * LEAST_STEPS;
        if narrow.is_some() || spent || hopeless || job.is_stopped() {
            break (tallies, estimate);
        }
        let reached = estimate.and_then(interval::precision);
        job.progress.update(job.name, steps, 0, &|| match estimate.zip(reached) {
            Some((Estimate { mean: Some(mean), .. }, reached)) => {
                format!("steps of splitting: {} lines ±{:.0}%", figure(mean), 100.0 * reached)
            }
            _ => "steps of splitting".into(),
        });
    };

    let (total, seconds) = (tallies.iter().sum::<Tally>(), start.elapsed().as_secs_f64());
    if steps < burn_in + FEWEST_STEPS {
        let needed = population.moves_for(LEAST_STEPS) * seconds / total.moves.max(1) as f64;
        return Err(failure!(
            "splitting needs about {} for {} on this machine; allow that many --seconds, or get a lower bound from `eval --method play`",
            text::counted(
                needed.max(2.0 * settings.seconds.unwrap_or(0.0)).ceil() as u64,
                "second"
            ),
            job.name
        ));
    }
    // With no death or no line, it knows at least what a game for each replica would have shown.
    let found = estimate.unwrap_or_else(|| interval::from_games(&tallies));
    let mut result = Measurement::new(job, Method::Splitting, total, seconds, found);
    let mut warn = |warning: String| result.warnings.push(warning);
    if total.deaths == 0.0 {
        warn("no board died, so there is only a lower bound; allow a larger budget".into());
    }
    if population != asked && (population.boards < 7 || chosen) {
        warn(format!(
            "the budget allowed only {} replicas of {} boards a bin, so the estimate is rough",
            population.replicas, population.boards
        ));
    }
    if burn_in < asked.burn_in {
        warn(format!(
            "the budget cut the burn-in from {} steps to {burn_in}, so the estimate may be too high",
            asked.burn_in
        ));
    }
    if settings.moves.is_some_and(|budget| total.moves / 2 > budget) {
        warn(format!(
            "splitting needed {} moves, far more than --moves allows{}",
            figure(total.moves as f64),
            if adapts { "" } else { "; fewer --boards cost less" }
        ));
    }
    result.warnings.extend(concentration_warning(&tallies));
    result.warn_if_wider_than(settings.precision);
    Ok((result, ensemble.replicas))
}

/// A rough estimate from about `moves` moves, for choosing among models. It shares no random
/// numbers with any figure that is reported.
#[doc(hidden)]
pub fn rough_estimate(
    agent: &dyn Agent,
    rules: Rules,
    seed: u64,
    moves: u64,
) -> Result<Option<Estimate>> {
    const REPLICAS: u64 = 6;
    let burn_in = 10 * u64::from(rules.height());
    let replica = |index| {
        Replica::new(rules, Purpose::Selection.stream(seed, index), Bins::Standard, 7, burn_in)
    };
    let mut replicas: Vec<_> = (0..REPLICAS).map(replica).collect();
    let goes_on = |replica: &Replica, steps: u64| {
        steps < 2 * burn_in || replica.tally.moves < moves / REPLICAS
    };
    if takes_one_batch(agent) {
        for steps in 0.. {
            let going: Vec<_> = replicas.iter_mut().filter(|own| goes_on(own, steps)).collect();
            if going.is_empty() {
                break;
            }
            Replica::step_together(going, agent);
            agent.status().and(cancel::check())?;
        }
    } else {
        replicas.par_iter_mut().try_for_each(|replica| {
            let mut steps = 0;
            while goes_on(replica, steps) {
                replica.step(agent);
                agent.status().and(cancel::check())?;
                steps += 1;
            }
            Result::<()>::Ok(())
        })?;
    }
    Ok(interval::from_replicas(&replicas.iter().map(|replica| replica.tally).collect::<Vec<_>>()))
}

/// When a few replicas hold most deaths, there may be rarer ways to die that none has met.
fn concentration_warning(replicas: &[Tally]) -> Option<String> {
    let mut deaths: Vec<_> = replicas.iter().map(|replica| replica.deaths).collect();
    deaths.sort_by(|a, b| b.total_cmp(a));
    let few = replicas.len() * 3 / 16;
    let share = deaths[..few].iter().sum::<f64>() / deaths.iter().sum::<f64>();
    (share > 0.5).then(|| {
        format!("{few} of {} replicas hold {:.0}% of the deaths, so the estimate may be too high; run longer, with more --boards or --audit", replicas.len(), 100.0 * share)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_heavy_replicas_draw_a_warning() {
        let mut replicas = [Tally { deaths: 1.0, ..Tally::default() }; 16];
        assert_eq!(concentration_warning(&replicas), None);
        replicas[5].deaths = 15.0;
        assert!(concentration_warning(&replicas).unwrap().starts_with("3 of 16 replicas hold 57%"));
    }
}
