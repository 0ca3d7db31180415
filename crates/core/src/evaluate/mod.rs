//! Measuring strength: by playing games, or by splitting where games are too long to play.

mod audit;
mod bins;
mod interval;
mod measurement;
mod play;
mod population;
mod rarity;
mod replica;
mod seeds;
mod splitting;
mod stopping;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use bins::{Bins, STEEP};
pub(crate) use interval::share_of_replicas;
#[doc(hidden)]
pub use interval::{Estimate, ratio};
pub use measurement::{Audit, Measurement, Ratio};
#[doc(hidden)]
pub use play::{Games, Tally};
pub(crate) use replica::{Replica, Sorting, Witness};
#[doc(hidden)]
pub use seeds::{mean_over_seeds, pooled_means};
pub(crate) use splitting::follow;
#[doc(hidden)]
pub use splitting::rough_estimate;

use crate::{
    Error, Progress, Result,
    agent::{Adversary, Agent, takes_one_batch},
    env::Env,
    error::require,
    game::{Purpose, Rules},
    settings::{at_least, display_as_flag, within},
};

/// How strength is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Play if enough games would end within the budget, and split otherwise.
    Auto,
    /// Play games.
    Play,
    /// Estimate the rate of deaths by weighted-ensemble splitting.
    Splitting,
}

display_as_flag!(Method);

/// How to measure, and when to stop. It stops at the first limit that it meets. With none, it stops
/// at ±5% or after 60 seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct EvalSettings {
    /// How strength is found
    #[cfg_attr(
        feature = "clap",
        arg(long, value_enum, ignore_case = true, default_value = "auto")
    )]
    pub method: Method,
    /// Play games 0 to N − 1, each to its end, unless another limit comes first
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub games: Option<u64>,
    /// Stop after this long, for each agent
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub seconds: Option<f64>,
    /// Stop when the 95% interval is within this share of the mean, such as 5%
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", value_parser = crate::settings::share))]
    pub precision: Option<f64>,
    /// Stop after about this many moves; unlike --seconds, it gives the same result every time
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub moves: Option<u64>,
    /// Check a splitting estimate with a second one that searches for rare ways to lose. It takes
    /// three quarters of --moves or --seconds
    #[cfg_attr(feature = "clap", arg(long))]
    pub audit: bool,
    /// Independent populations in splitting; a small budget lowers this and --boards if both are
    /// at their defaults, or with --audit
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 16, value_parser = crate::settings::size))]
    pub replicas: usize,
    /// Boards in each of splitting's bins
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 14, value_parser = crate::settings::size))]
    pub boards: usize,
    /// Steps that splitting takes before it counts [default: twice the height squared]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub burn_in: Option<u64>,
    /// The agent whose scores the `worst` dealer goes by, if not `bcts`
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip)]
    #[doc(hidden)]
    pub adversary: Option<String>,
}

impl Default for EvalSettings {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            games: None,
            seconds: None,
            precision: None,
            moves: None,
            audit: false,
            replicas: 16,
            boards: 14,
            burn_in: None,
            adversary: None,
        }
    }
}

impl EvalSettings {
    /// The same, with these limits on precision and moves.
    #[doc(hidden)]
    pub fn limited(&self, precision: Option<f64>, moves: Option<u64>) -> Self {
        Self { precision, moves, ..self.clone() }
    }

    /// An agent that digs out its holes slowly drifts up the board like a random walk, so the time
    /// that it takes to forget the empty board grows with the square of the height.
    fn burn_in_for(&self, rules: Rules) -> u64 {
        self.burn_in.unwrap_or(u64::from(2 * rules.height().pow(2)).max(100))
    }

    #[doc(hidden)]
    pub fn has_limit(&self) -> bool {
        self.games.is_some()
            || self.moves.is_some()
            || self.seconds.is_some()
            || self.precision.is_some()
    }

    /// The same once checked, with the usual limits if it has none.
    pub(crate) fn bounded(&self) -> Result<Self> {
        self.check()?;
        let usual = Self { seconds: Some(60.0), precision: Some(0.05), ..self.clone() };
        Ok(if self.has_limit() { self.clone() } else { usual })
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        within("--games", self.games.unwrap_or(1), 1..=100_000_000)?;
        within("--seconds", self.seconds.unwrap_or(1.0), 0.001..=1e8)?;
        within("--precision", self.precision.unwrap_or(0.5), 0.001..=0.9)?;
        at_least("--moves", self.moves.unwrap_or(1000), 1000)?;
        within("--replicas", self.replicas, 16..=4096)?;
        within("--boards", self.boards, 2..=2000)?;
        within("--burn-in", self.burn_in.unwrap_or(100), 100..=10_000_000)?;
        require!(
            self.games.is_none() || self.method != Method::Splitting,
            "splitting plays no games; use --seconds, --moves or --precision in place of --games"
        );
        require!(
            !self.audit || (self.games.is_none() && self.method != Method::Play),
            "--audit checks a splitting estimate, so it cannot go with --games or --method play"
        );
        Ok(())
    }
}

/// One measurement in the making.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    agent: &'a dyn Agent,
    name: &'a str,
    rules: Rules,
    seed: u64,
    deadline: Option<Instant>,
    adversary: Option<&'a Adversary>,
    progress: &'a dyn Progress,
}

impl<'a> Job<'a> {
    /// Its clock starts now.
    pub fn new(
        agent: &'a dyn Agent,
        name: &'a str,
        rules: Rules,
        settings: &EvalSettings,
        seed: u64,
        progress: &'a dyn Progress,
    ) -> Self {
        let deadline =
            settings.seconds.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        Self { agent, name, rules, seed, deadline, adversary: None, progress }
    }

    fn is_stopped(&self) -> bool {
        crate::store::cancel::requested()
            || self.agent.status().is_err()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// Measures the mean lines a game of `agent`, on every thread of the current rayon pool.
///
/// Unless `settings` stop it by the clock, the same seed gives the same figures at any thread count.
pub fn measure(
    agent: &dyn Agent,
    name: &str,
    rules: Rules,
    settings: &EvalSettings,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Measurement> {
    let settings = settings.bounded()?;
    let adversary = Adversary::for_rules(rules, settings.adversary.as_deref())?;
    adversary.iter().for_each(|judge| crate::progress::warn(progress, judge.warnings()));
    let job = Job {
        adversary: adversary.as_ref(),
        ..Job::new(agent, name, rules, &settings, seed, progress)
    };
    require!(
        adversary.is_none() || (settings.method != Method::Splitting && !settings.audit),
        "splitting follows rare runs of bad luck, and --dealer worst leaves nothing to luck; use --method play"
    );
    let split = match settings.method {
        _ if adversary.is_some() => false,
        Method::Auto => {
            settings.games.is_none() && (settings.audit || prefers_splitting(job, &settings)?)
        }
        method => method == Method::Splitting,
    };
    if !split {
        return play::measure(job, &settings);
    }
    if settings.audit {
        return audit::measure(job, &settings);
    }
    match (splitting::measure(job, &settings), settings.seconds) {
        // The pilot misjudged the time that splitting needs. A little play still gives a bound.
        (Err(Error::Failure(_)), Some(seconds)) if settings.method == Method::Auto => {
            let deadline = Some(Instant::now() + Duration::from_secs_f64(seconds / 5.0));
            let mut result = play::measure(Job { deadline, ..job }, &settings)?;
            result
                .warnings
                .push("there was too little time for splitting; allow more --seconds".into());
            Ok(result)
        }
        (outcome, _) => outcome,
    }
}

/// Plays a few capped games to see whether enough whole ones fit the budget.
fn prefers_splitting(job: Job, settings: &EvalSettings) -> Result<bool> {
    const PILOT_GAMES: u64 = 32;
    /// With no budget but a precision, play is worth this many moves.
    const PATIENCE: f64 = 5e7;

    let start = Instant::now();
    let cap = settings.moves.map_or(10_000, |moves| (moves / PILOT_GAMES / 10).min(10_000));
    let deadline = settings.seconds.map(|seconds| start + Duration::from_secs_f64(seconds / 10.0));
    let pilot =
        Games { deadline, cap, ..Games::new(job.agent, job.rules, Purpose::Pilot, job.seed) };
    let tally: Tally = pilot.play(0..PILOT_GAMES, &|_| {})?.iter().sum();

    let mut speed = tally.moves as f64 / start.elapsed().as_secs_f64();
    if takes_one_batch(job.agent) && settings.seconds.is_some() {
        // Such an agent may take as long over the pilot's few boards as over thousands.
        let (boards, start) = (Env::new(job.rules, 0..2048)?, Instant::now());
        job.agent.decide(job.rules, boards.positions());
        speed = speed.max(boards.positions().len() as f64 / start.elapsed().as_secs_f64());
    }
    let limits = [
        settings.moves.map(|moves| moves as f64),
        settings.seconds.map(|seconds| 0.9 * seconds * speed),
    ];
    let budget = limits.into_iter().flatten().reduce(f64::min);
    let play_cost = play::games_for(settings.precision.unwrap_or(0.1)) as f64 * tally.moves as f64
        / tally.deaths;
    // A smaller population is rougher than a few dozen games. An agent too slow even for that can
    // still be given a lower bound by play.
    let least = splitting::least_moves(job.rules, settings);
    let few_would_end = |budget: f64| budget * tally.deaths < 30.0 * tally.moves as f64;
    let affords =
        |budget: f64| budget >= least || (budget >= least / 10.0 && few_would_end(budget));
    Ok(play_cost > budget.unwrap_or(PATIENCE) && budget.is_none_or(affords))
}
