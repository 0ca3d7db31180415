//! Splitting: the rate of deaths, without waiting for them. Independent [replicas](super::replica)
//! run until a limit is met, and their spread gives the interval.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{
    Estimate, EvalSettings, Focus, Job, Measurement, Method, Tally, Witness,
    burn_in::Ages,
    history::{History, Reading},
    interval,
    population::Population,
    replica::{Copies, Counts, Replica},
    stopping::StoppingRule,
};
use crate::{
    Result,
    agent::takes_one_batch,
    error::failure,
    game::{Purpose, Rules},
    store::cancel,
    text::{self, figure, whole},
};

/// Steps between looks at the budget.
const SLICE: u64 = 10;
/// A population this small leaves nearly all moves to plain games.
const FEW_COPIES: Copies = Copies { by_danger: 2, by_rarity: 0 };
/// Past this many deaths in plain games, they are the agent's usual way to lose and no rare flaw.
const MANY_DEATHS: f64 = 100.0;

/// The lengths of a run, in steps.
#[derive(Clone, Copy)]
struct Lengths {
    shortest_burn_in: u64,
    /// The fewest that give any figure.
    fewest: u64,
    /// A population is made small enough to take this many.
    wanted: u64,
    /// After this many, it no longer waits for a long enough burn-in or for a first death.
    patience: u64,
}

impl Lengths {
    fn of(rules: Rules, settings: &EvalSettings) -> Self {
        let height = u64::from(rules.height());
        let burn_in = settings.burn_in.unwrap_or(3 * height);
        Self {
            shortest_burn_in: burn_in,
            fewest: burn_in + (4 * height).max(50),
            wanted: burn_in + (22 * height).max(200),
            // An agent that digs out its holes slowly drifts up the board like a random walk.
            patience: burn_in + (40 * height * height).max(4000),
        }
    }
}

/// The moves that splitting needs for a rough figure, and for a sound one.
pub(super) fn moves_needed(rules: Rules, settings: &EvalSettings) -> (f64, f64) {
    let [_, sound, .., smallest] = Population::choices(rules, Focus::Danger, settings);
    let lengths = Lengths::of(rules, settings);
    (smallest.moves_for(lengths.fewest), sound.moves_for(lengths.wanted))
}

pub(super) fn measure(job: Job, settings: &EvalSettings) -> Result<Measurement> {
    Ok(follow(job, settings, (Purpose::Report, Focus::Danger), |_, _| ())?.result)
}

/// A population's replicas.
struct Ensemble<'a, W: Witness> {
    job: Job<'a>,
    replicas: Vec<Replica<W>>,
    steps: u64,
}

impl<'a, W: Witness> Ensemble<'a, W> {
    fn new(
        job: Job<'a>,
        population: Population,
        purpose: Purpose,
        witness: impl Fn(usize, usize) -> W,
    ) -> Self {
        // Replicas are numbered down from the top, so that they share no stream with a game.
        let replica = |index| {
            let generator = purpose.stream(job.seed, !(index as u64));
            let witness = witness(index, population.replicas);
            Replica::new(witness, job.rules, generator, population.plain_games())
        };
        Self { job, replicas: (0..population.replicas).map(replica).collect(), steps: 0 }
    }

    /// Takes `steps`, or fewer if the job is stopped.
    fn advance(&mut self, steps: u64, copies: Copies) -> Result<()> {
        let Self { job, replicas, .. } = self;
        let slice = || (0..steps).take_while(|_| !job.is_stopped());
        if takes_one_batch(job.agent) {
            slice().for_each(|_| Replica::step_together(replicas, job.agent, copies));
        } else {
            let step = |own: &mut Replica<W>| slice().for_each(|_| own.step(job.agent, copies));
            replicas.par_iter_mut().with_max_len(1).for_each(step);
        }
        self.steps += steps;
        job.agent.status().and(cancel::check())
    }

    fn counts(&self) -> Vec<Counts> {
        self.replicas.iter().map(|replica| replica.counts).collect()
    }

    /// The sum of `part` over all replicas and steps.
    fn total(&self, part: impl Fn(&Counts) -> Tally) -> Tally {
        self.counts().iter().map(part).collect::<Vec<_>>().iter().sum()
    }
}

/// The moves that `population` would make by the deadline, from timing its first steps.
fn moves_in_time(job: Job, population: Population, deadline: Instant) -> Result<f64> {
    let start = Instant::now();
    let trial = (deadline.saturating_duration_since(start) / 30).min(Duration::from_secs(1));
    let job = Job { deadline: Some(start + trial), ..job };
    let mut pilot = Ensemble::new(job, population, Purpose::Pilot, |_, _| ());
    pilot.advance(5 * SLICE, population.copies())?;
    let moves = pilot.total(Counts::weighted).moves as f64;
    let left = deadline.saturating_duration_since(Instant::now());
    Ok(moves * left.as_secs_f64() / start.elapsed().as_secs_f64())
}

/// The largest population that the budget takes well past its burn-in, or else the smallest.
fn fitted(job: Job, focus: Focus, settings: &EvalSettings) -> Result<Population> {
    let choices @ [_, usual, .., smallest] = Population::choices(job.rules, focus, settings);
    let wanted = Lengths::of(job.rules, settings).wanted;
    let moves = settings.moves.map_or(f64::INFINITY, |moves| moves as f64);
    let timed = job.deadline.map(|deadline| moves_in_time(job, usual, deadline)).transpose()?;
    let moves = timed.unwrap_or(moves).min(moves);
    // The largest would pass a loose precision long before it had passed its burn-in.
    let is_loose = settings.precision.is_some_and(|asked| asked >= 0.1);
    let mut open = choices.into_iter().skip(is_loose.into());
    Ok(open.find(|choice| choice.moves_for(wanted) <= moves).unwrap_or(smallest))
}

/// A finished run of splitting.
pub(crate) struct Followed<W> {
    pub result: Measurement,
    /// Deaths up to this step do not count.
    pub burn_in: u64,
    /// Each replica's witness, and the weight of the deaths that count.
    pub witnesses: Vec<(W, f64)>,
}

/// Runs replicas until a limit is met. `witness` is given a replica's number and how many there are.
pub(crate) fn follow<W: Witness>(
    job: Job,
    settings: &EvalSettings,
    (purpose, focus): (Purpose, Focus),
    witness: impl Fn(usize, usize) -> W,
) -> Result<Followed<W>> {
    let (start, lengths) = (Instant::now(), Lengths::of(job.rules, settings));
    let population = fitted(job, focus, settings)?;
    let mut ensemble = Ensemble::new(job, population, purpose, witness);
    let (mut history, mut rule) = (History::new(population.replicas), StoppingRule::new());
    let mut copies = population.copies();
    let reading = loop {
        ensemble.advance(SLICE, copies)?;
        let (steps, moves) = (ensemble.steps, ensemble.total(Counts::weighted).moves);
        let spent = settings.moves.is_some_and(|budget| moves >= budget);
        let over = job.is_stopped() || (spent && steps >= lengths.fewest);
        let ends_burn_in = steps == lengths.shortest_burn_in.next_multiple_of(SLICE);
        if !(over || ends_burn_in || history.is_due(steps)) {
            continue;
        }
        history.mark(steps, ensemble.counts());
        let ages = Ages::pooled(ensemble.replicas.iter().map(|replica| &replica.ages));
        let longest_burn_in = settings.burn_in.unwrap_or(steps / 2);
        let mut reading = history.read(&ages, lengths.shortest_burn_in, longest_burn_in);

        let waits = steps < lengths.patience;
        let trusted = reading.shortfall.is_none() || settings.burn_in.is_some() || !waits;
        let narrow = (settings.precision.zip(reading.estimate).filter(|_| trusted))
            .and_then(|(asked, found)| rule.look(found, steps - reading.burn_in, asked));
        reading.estimate = narrow.or(reading.estimate);
        if over || narrow.is_some() || (reading.estimate.is_none() && !waits) {
            break reading;
        }
        // A flaw on ordinary boards is found only by playing, so it gets the moves once it shows.
        let played = reading.played.deaths;
        let rests_on_play = played < MANY_DEATHS && reading.effective_deaths < 3.0 * played;
        let thins = rests_on_play && settings.boards.is_none() && focus == Focus::Danger;
        copies = if thins { FEW_COPIES } else { population.copies() };
        let reached = reading.estimate.and_then(interval::precision);
        let shares = [
            job.share_of_time(start),
            settings.moves.map(|budget| moves as f64 / budget as f64),
            settings.precision.zip(reached).map(|(asked, reached)| (asked / reached).powi(2)),
        ];
        let mean = reading.estimate.and_then(|estimate| estimate.mean);
        job.report(shares, &|| match mean.zip(reached) {
            Some((mean, reached)) => {
                format!("splitting: {} lines ±{:.0}%", figure(mean), 100.0 * reached)
            }
            None => "splitting".into(),
        });
    };

    let (all, seconds) = (ensemble.total(Counts::weighted), start.elapsed().as_secs_f64());
    if ensemble.steps < lengths.fewest {
        let needed = population.moves_for(2 * lengths.fewest) * seconds / all.moves.max(1) as f64;
        let needed = needed.max(2.0 * settings.seconds.unwrap_or(0.0)).ceil() as u64;
        return Err(failure!(
            "splitting needs about {} for {} on this machine; allow that many --seconds, or get a lower bound from `eval --method play`",
            text::counted(needed, "second"),
            job.name
        ));
    }
    let played = ensemble.total(|counts| counts.played);
    let (estimate, warning) = conclude(&reading, played);
    let mut result = Measurement::new(job, Method::Splitting, played, seconds, estimate);
    result.warnings.extend(warning);
    let is_small = population.boards < 4;
    let is_wide = interval::precision(estimate).is_none_or(|reached| reached > 0.15);
    let is_rough = population.focus == Focus::DangerAlone || (is_small && is_wide);
    if is_rough && settings.boards.is_none() {
        result.warnings.push(format!(
            "the budget allowed only {} replicas of {} boards a bin, so the estimate is rough",
            population.replicas, population.boards
        ));
    }
    (result.moves, result.moves_per_second) = (all.moves, all.moves as f64 / seconds);
    result.at_least = interval::from_count(reading.played).low.min(estimate.low);
    result.plain_lines = Some(reading.played.lines);
    result.clears = Some(reading.played.clears);
    result.plain_deaths = Some(reading.played.deaths as u64);
    result.warn_if_wider_than(settings.precision);
    let witnesses = ensemble.replicas.into_iter().map(|replica| replica.witness);
    let witnesses = witnesses.zip(reading.tallies.iter().map(|tally| tally.deaths)).collect();
    Ok(Followed { result, burn_in: reading.burn_in, witnesses })
}

/// The estimate to report, and any reason to doubt it. `played` includes the burn-in.
fn conclude(reading: &Reading, played: Tally) -> (Estimate, Option<String>) {
    let Some(mut estimate) = reading.estimate else {
        let warning = "no board died, so there is only a lower bound; allow a larger budget";
        return (interval::from_count(played), (played.deaths == 0.0).then(|| warning.into()));
    };
    if interval::rules_out(played, estimate.low) {
        let warning = format!(
            "plain play lost {}, more than splitting allows for, so the figure is that of plain play",
            text::counted(played.deaths as u64, "game")
        );
        return (interval::from_count(played), Some(warning));
    }
    let shortfall = reading.shortfall.unwrap_or(0.0);
    estimate.low *= 1.0 - shortfall;
    let warning = format!(
        "games were still settling after a burn-in of {} steps, so the estimate may be too high; allow a larger budget or --burn-in",
        whole(reading.burn_in)
    );
    (estimate, (shortfall > 0.05).then_some(warning))
}
