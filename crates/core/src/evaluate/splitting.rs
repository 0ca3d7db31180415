//! Weighted-ensemble splitting: the rate of deaths, without waiting for them.
//!
//! A population of weighted boards follows the agent. After each move, boards are sorted into bins
//! of danger and every bin is resampled to the same number, keeping its weight. Dangerous boards
//! are thus followed far more often than they occur, with weights that undo the favour.
//!
//! A board that dies starts again empty, so mean lines a game is the steady rate of lines over the
//! steady rate of deaths. Both are counted, and nothing assumes that games are long.

use std::time::Instant;

use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{
    Audit, Bins, Estimate, EvalSettings, Job, Measurement, Method, Tally,
    bins::STEEP,
    interval,
    stopping::{LEAST_STEPS, StoppingRule},
};
use crate::{
    Result,
    agent::{Agent, Decision, takes_one_batch},
    env::{Env, Turn},
    error::failure,
    game::{Board, Generator, Piece, Position, Purpose, Queue, Rules},
    store::cancel,
    text::figure,
};

/// The last steps of the burn-in have the full population. Those before need only carry weight to
/// the right boards, which one in [`THINNING`] does without bias.
const FULL_BURN_IN: u64 = 150;
const THINNING: usize = 3;
/// Steps between looks at the budget.
const SLICE: u64 = 10;

/// One independent population.
pub(crate) struct Replica {
    rules: Rules,
    generator: Generator,
    bins: Bins,
    boards_per_bin: usize,
    /// Its boards, each with its weight.
    env: Env<f64>,
    /// Steps left before counting starts.
    burn_in: u64,
    pub tally: Tally,
}

impl Replica {
    pub fn new(
        rules: Rules,
        mut generator: Generator,
        bins: Bins,
        boards_per_bin: usize,
        burn_in: u64,
    ) -> Self {
        let queue = Queue::start(rules, &mut generator);
        let mut replica = Self {
            rules,
            generator,
            bins,
            boards_per_bin,
            env: Env::empty(rules),
            burn_in,
            tally: Tally::default(),
        };
        replica.refill(std::iter::once(((Board::EMPTY, queue), 1.0)));
        replica
    }

    /// Gives every board one move, and resamples.
    pub fn step(&mut self, agent: &dyn Agent) {
        self.play(&decide(agent, self.rules, self.env.positions()));
    }

    /// [`Self::step`] for each of `replicas`, with all their boards in one batch.
    fn step_together(replicas: Vec<&mut Self>, agent: &dyn Agent, rules: Rules) {
        let positions: Vec<_> =
            replicas.iter().flat_map(|replica| replica.env.positions()).copied().collect();
        let decisions = decide(agent, rules, &positions);
        let (mut rest, mut shares) = (decisions.as_slice(), Vec::new());
        for replica in replicas {
            let own;
            (own, rest) = rest.split_at(replica.env.positions().len());
            shares.push((replica, own));
        }
        shares.into_par_iter().for_each(|(replica, own)| replica.play(own));
    }

    fn play(&mut self, decisions: &[Decision]) {
        let Self { rules, env, tally, generator, bins, burn_in, .. } = self;
        let mut boards = Vec::with_capacity(decisions.len());
        // Sort keys: the bin, the finer danger, then the index.
        let mut order = Vec::with_capacity(decisions.len());
        env.advance(
            #[inline(always)]
            |lane| decisions[lane].placement,
            #[inline(always)]
            |Turn { lane, position, landing }, &mut weight| {
                let counted = if *burn_in > 0 { 0.0 } else { weight };
                tally.moves += 1;
                tally.candidates += u64::from(decisions[lane].candidates);
                let (board, queue) = if let Some(landing) = landing {
                    tally.lines += counted * f64::from(landing.lines);
                    (landing.board, position.queue)
                } else {
                    tally.deaths += counted;
                    (Board::EMPTY, Queue::start(*rules, generator))
                };
                let (bin, danger) = bins.place(&board);
                order.push(u64::from(bin) << 48 | u64::from(danger) << 32 | lane as u64);
                boards.push(((board, queue), weight));
                // Resampling fills the lanes anew.
                None
            },
        );
        self.burn_in = self.burn_in.saturating_sub(1);
        order.sort_unstable();
        for bin in order.chunk_by(|a, b| a >> 48 == b >> 48) {
            self.refill(bin.iter().map(|&key| boards[key as u32 as usize]));
        }
    }

    /// Resamples one bin systematically, and deals its pieces.
    fn refill(&mut self, mut bin: impl Iterator<Item = ((Board, Queue), f64)> + Clone) {
        let count = if self.burn_in > FULL_BURN_IN {
            self.boards_per_bin.div_ceil(THINNING).max(2)
        } else {
            self.boards_per_bin
        };
        let share = bin.clone().map(|(_, weight)| weight).sum::<f64>() / count as f64;
        // Each board's piece is uniform, but copies of a board get different ones, which cuts noise.
        let mut pieces = Piece::ALL;
        pieces.shuffle(&mut self.generator);
        let offset: f64 = self.generator.random();
        let ((mut board, mut queue), mut passed) = bin.next().unwrap_or_default();
        for (copy, &piece) in (0..count).zip(pieces.iter().cycle()) {
            while passed < (copy as f64 + offset) * share
                && let Some((next, weight)) = bin.next()
            {
                ((board, queue), passed) = (next, passed + weight);
            }
            let mut position = Position::new(board, piece);
            position.luck = self.generator.random();
            self.env.push(queue.serve(self.rules, position, &mut self.generator), share);
        }
    }
}

/// What the first `steps` cost, in steps of the full population.
fn cost_of_steps(steps: u64, burn_in: u64) -> f64 {
    let thinned = steps.min(burn_in.saturating_sub(FULL_BURN_IN));
    thinned as f64 / THINNING as f64 + (steps - thinned) as f64
}

fn decide(agent: &dyn Agent, rules: Rules, positions: &[Position]) -> Vec<Decision> {
    let batches = positions.chunks(agent.games_at_once().max(64));
    batches.flat_map(|positions| agent.decide(rules, positions)).collect()
}

/// Roughly the moves that splitting needs to give any figure.
pub(super) fn least_moves(rules: Rules, settings: &EvalSettings) -> f64 {
    let height = rules.height();
    let bins = 0.3 * f64::from(height * (height + (height + 1).saturating_sub(STEEP)));
    let steps = settings.burn_in_for(rules).saturating_sub(FULL_BURN_IN) / THINNING as u64
        + FULL_BURN_IN
        + LEAST_STEPS / 2;
    bins * (settings.replicas * settings.boards) as f64 * steps as f64
}

pub(super) fn measure(job: Job, settings: &EvalSettings) -> Result<Measurement> {
    let (mut result, steps) = estimate(job, settings, Purpose::Report, Bins::Standard, u64::MAX)?;
    result.warn_if_wider_than(settings.precision);
    if settings.moves.is_some_and(|budget| result.moves / 2 > budget) {
        result.warnings.push(format!(
            "splitting needed {} moves, far more than --moves allows; fewer --boards cost less",
            figure(result.moves as f64)
        ));
    }
    if settings.audit {
        // It runs until it is as precise as the first estimate, or has taken as many steps.
        let settings = EvalSettings {
            boards: 10 * settings.boards,
            precision: result.precision(),
            moves: None,
            ..settings.clone()
        };
        let stage = format!("{} (audit)", job.name);
        let (repeat, _) = estimate(
            Job { name: &stage, deadline: None, ..job },
            &settings,
            Purpose::Audit,
            Bins::Audit,
            steps.max(LEAST_STEPS),
        )?;
        let agrees = result.ratio_to(&repeat).is_some_and(|ratio| !ratio.significant);
        if !agrees {
            result.warnings.push(
                "the audit disagrees; trust the lower figure at most, and try more --boards".into(),
            );
        }
        result.audit = Some(Box::new(Audit { agrees, repeat }));
    }
    Ok(result)
}

/// Runs the replicas until a limit is met. Also returns the number of steps counted.
fn estimate(
    job: Job,
    settings: &EvalSettings,
    purpose: Purpose,
    bins: Bins,
    most_steps: u64,
) -> Result<(Measurement, u64)> {
    let (start, burn_in) = (Instant::now(), settings.burn_in_for(job.rules));
    // Replicas are numbered down from the top, so that they share no stream with a game.
    let replica = |index| {
        Replica::new(
            job.rules,
            purpose.stream(job.seed, !(index as u64)),
            bins,
            settings.boards,
            burn_in,
        )
    };
    let mut replicas: Vec<_> = (0..settings.replicas).map(replica).collect();
    let stopped = || {
        cancel::requested()
            || job.agent.status().is_err()
            || job.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    };
    let mut rule = StoppingRule::new();
    let mut steps = 0;
    let (tallies, estimate) = loop {
        let slice = || (0..SLICE).take_while(|_| !stopped());
        if takes_one_batch(job.agent) {
            slice().for_each(|_| {
                Replica::step_together(replicas.iter_mut().collect(), job.agent, job.rules)
            });
        } else {
            let step = |replica: &mut Replica| slice().for_each(|_| replica.step(job.agent));
            replicas.par_iter_mut().with_max_len(1).for_each(step);
        }
        job.agent.status().and(cancel::check())?;
        steps += SLICE;
        let counted = steps.saturating_sub(burn_in);
        let tallies: Vec<_> = replicas.iter().map(|replica| replica.tally).collect();
        let mut estimate = interval::from_replicas(&tallies);
        let narrow = settings
            .precision
            .zip(estimate)
            .and_then(|(asked, found)| rule.settled(found, counted, asked));
        estimate = narrow.or(estimate);
        let reached = estimate.and_then(interval::precision);
        let spent =
            settings.moves.is_some_and(|budget| tallies.iter().sum::<Tally>().moves >= budget)
                && counted >= LEAST_STEPS;
        let hopeless = estimate.is_none() && counted >= 100 * LEAST_STEPS;
        if narrow.is_some() || spent || hopeless || counted >= most_steps || stopped() {
            break (tallies, estimate.filter(|_| counted >= LEAST_STEPS / 4));
        }
        job.progress.update(job.name, steps, 0, &|| match estimate.zip(reached) {
            Some((Estimate { mean: Some(mean), .. }, reached)) => {
                format!("steps of splitting: {} lines ±{:.0}%", figure(mean), 100.0 * reached)
            }
            _ => "steps of splitting".into(),
        });
    };
    let estimate = estimate.ok_or_else(|| {
        if steps >= burn_in + LEAST_STEPS {
            return failure!(
                "splitting saw too few deaths of {} in {steps} steps; try more --boards, or use --method play for a lower bound",
                job.name
            );
        }
        let moves = tallies.iter().sum::<Tally>().moves.max(1) as f64;
        let by_steps = cost_of_steps(burn_in + LEAST_STEPS, burn_in) / cost_of_steps(steps, burn_in);
        let times_longer = by_steps.max(least_moves(job.rules, settings) / moves);
        let without = if settings.audit { "drop --audit and use" } else { "use" };
        failure!(
            "splitting needs about {} seconds for {} on this machine; allow that many --seconds, or {without} --method play for a lower bound",
            figure((times_longer * start.elapsed().as_secs_f64()).ceil()),
            job.name
        )
    })?;
    let mut result = Measurement::new(
        job,
        Method::Splitting,
        tallies.iter().sum(),
        start.elapsed().as_secs_f64(),
        estimate,
    );
    result.warnings.extend(concentration_warning(&tallies));
    Ok((result, steps - burn_in))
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
            Replica::step_together(going, agent, rules);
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
    fn resampling_keeps_the_total_weight() {
        let agent = crate::heuristic::published("bcts").unwrap();
        let mut replica =
            Replica::new(Rules::default(), Purpose::Probe.stream(0, 0), Bins::Standard, 5, 0);
        (0..100).for_each(|_| replica.step(&agent));
        assert!((replica.env.games().iter().sum::<f64>() - 1.0).abs() < 1e-9);
        assert!(replica.env.positions().iter().any(|position| position.board.height() > 15));
    }

    #[test]
    fn a_few_heavy_replicas_draw_a_warning() {
        let mut replicas = [Tally { deaths: 1.0, ..Tally::default() }; 16];
        assert_eq!(concentration_warning(&replicas), None);
        replicas[5].deaths = 15.0;
        assert!(concentration_warning(&replicas).unwrap().starts_with("3 of 16 replicas hold 57%"));
    }
}
