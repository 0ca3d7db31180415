//! Measuring strength: by playing games, or by splitting where games are too long to play.

mod audit;
mod bins;
mod burn_in;
mod history;
mod interval;
mod measurement;
mod play;
mod pooling;
mod population;
mod rarity;
mod replica;
mod resampling;
mod rough;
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
pub(crate) use population::Focus;
pub(crate) use replica::Witness;
pub(crate) use rough::RoughReplica;
#[doc(hidden)]
pub use rough::rough_estimate;
#[doc(hidden)]
pub use seeds::{SeedComparisons, pooled_means};
pub(crate) use splitting::{Followed, follow};

use crate::{
    ErrorKind, Progress, Result,
    agent::{Adversary, Agent, takes_one_batch},
    env::Env,
    error::{require, usage},
    game::{Dealer, Purpose, Rules, WIDTH},
    settings::{at_least, display_as_flag, within},
    text::figure,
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
    /// Independent populations in splitting [default: 16, or fewer for a small budget or a loose precision]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size))]
    pub replicas: Option<usize>,
    /// Boards in each of splitting's bins of danger [default: 7, or fewer on a small budget]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size))]
    pub boards: Option<usize>,
    /// Steps that splitting takes before it counts [default: as many as the agent's games need to
    /// settle]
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
            replicas: None,
            boards: None,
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

    /// Whether they set something that only splitting has, and so ask for it.
    fn shapes_splitting(&self) -> bool {
        self.replicas.is_some() || self.boards.is_some() || self.burn_in.is_some()
    }

    #[doc(hidden)]
    pub fn has_limit(&self) -> bool {
        self.games.is_some()
            || self.moves.is_some()
            || self.seconds.is_some()
            || self.precision.is_some()
    }

    /// These settings, as version 0.1.0 stored them. It wrote 16 replicas and 14 boards where none
    /// were given, and kept splitting's settings even where it played.
    #[doc(hidden)]
    pub fn migrated(self) -> Self {
        let splits = self.games.is_none() && self.method != Method::Play;
        Self {
            replicas: self.replicas.filter(|&replicas| splits && replicas != 16),
            boards: self.boards.filter(|&boards| splits && boards != 14),
            burn_in: self.burn_in.filter(|_| splits),
            ..self
        }
    }

    /// The nearest settings that can be obeyed under `rules`: with none of splitting's if they ask for
    /// play, and with the moves that splitting needs if they allow too few.
    #[doc(hidden)]
    pub fn made_feasible(self, rules: Rules) -> Self {
        if self.games.is_some() || self.method == Method::Play {
            return Self { replicas: None, boards: None, burn_in: None, ..self };
        }
        let moves = self.moves_lacked(rules).map(|least| least.ceil() as u64).or(self.moves);
        Self { moves, ..self }
    }

    /// The moves that splitting needs, if it is asked for and would take over twice those allowed.
    fn moves_lacked(&self, rules: Rules) -> Option<f64> {
        let allowed = self.moves.filter(|_| self.must_split())? as f64;
        let (rough, _) = splitting::moves_needed(rules, self);
        let least = if self.audit { rough * f64::from(audit::PARTS) } else { rough };
        (least > 2.0 * allowed).then_some(least)
    }

    /// Whether they rule out playing.
    #[doc(hidden)]
    pub fn must_split(&self) -> bool {
        self.method == Method::Splitting || self.audit || self.shapes_splitting()
    }

    /// Checks them, and that they can be obeyed under `rules`.
    #[doc(hidden)]
    pub fn check_for(&self, rules: Rules) -> Result<()> {
        self.check()?;
        if !self.must_split() {
            return Ok(());
        }
        require!(
            rules.dealer() != Dealer::Worst,
            "splitting follows rare runs of bad luck, and --dealer worst leaves nothing to luck; use --method play, since --audit, --replicas, --boards and --burn-in are for splitting"
        );
        let Some(least) = self.moves_lacked(rules) else { return Ok(()) };
        let sizes = "lower --replicas, --boards or --burn-in";
        Err(usage!(
            "--moves is too small: with these settings, splitting on {WIDTH}×{} needs about {} moves; allow that many, or {}",
            rules.height(),
            figure(least),
            if self.shapes_splitting() { sizes } else { "use `eval --method play`" }
        ))
    }

    /// The same once checked, with the usual limits if it has none.
    pub(crate) fn bounded(&self, rules: Rules) -> Result<Self> {
        self.check_for(rules)?;
        let usual = Self { seconds: Some(60.0), precision: Some(0.05), ..self.clone() };
        Ok(if self.has_limit() { self.clone() } else { usual })
    }

    /// Checks all that does not depend on the rules.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        within("--games", self.games.unwrap_or(1), 1..=100_000_000)?;
        within("--seconds", self.seconds.unwrap_or(1.0), 0.001..=1e8)?;
        within("--precision", self.precision.unwrap_or(0.5), 0.001..=0.9)?;
        at_least("--moves", self.moves.unwrap_or(1000), 1000)?;
        within("--replicas", self.replicas.unwrap_or(3), 3..=4096)?;
        within("--boards", self.boards.unwrap_or(2), 2..=2000)?;
        within("--burn-in", self.burn_in.unwrap_or(100), 100..=10_000_000)?;
        require!(
            self.games.is_none() || self.method != Method::Splitting,
            "splitting plays no games; use --seconds, --moves or --precision in place of --games"
        );
        require!(
            !self.audit || (self.games.is_none() && self.method != Method::Play),
            "--audit checks a splitting estimate, so it cannot go with --games or --method play"
        );
        require!(
            !self.shapes_splitting() || (self.games.is_none() && self.method != Method::Play),
            "--replicas, --boards and --burn-in are for splitting, so they cannot go with --games or --method play"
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

    /// The share of the time from `start` to its deadline that has gone.
    fn share_of_time(&self, start: Instant) -> Option<f64> {
        Some(start.elapsed().div_duration_f64(self.deadline? - start))
    }

    /// Tells how far it is towards the nearest of its limits, given the share of each that is used.
    fn report(&self, shares: [Option<f64>; 3], detail: &dyn Fn() -> String) {
        let share = shares.into_iter().flatten().fold(0.0, f64::max).min(1.0);
        self.progress.update(self.name, (1000.0 * share) as u64, 1000, detail);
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
    let settings = settings.bounded(rules)?;
    let adversary = Adversary::for_rules(rules, settings.adversary.as_deref())?;
    adversary.iter().for_each(|judge| crate::progress::warn(progress, judge.warnings()));
    let job = Job {
        adversary: adversary.as_ref(),
        ..Job::new(agent, name, rules, &settings, seed, progress)
    };
    let must_split = settings.must_split();
    let may_split =
        settings.method == Method::Auto && settings.games.is_none() && adversary.is_none();
    let split = must_split || (may_split && prefers_splitting(job, &settings)?);
    if !split {
        return play::measure(job, &settings);
    }
    if settings.audit {
        return audit::measure(job, &settings);
    }
    match (splitting::measure(job, &settings), settings.seconds) {
        // The pilot misjudged the time that splitting needs. A little play still gives a bound.
        (Err(error), Some(seconds)) if error.kind() == ErrorKind::Other && !must_split => {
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
    let (rough, sound) = splitting::moves_needed(job.rules, settings);
    let few_would_end = |budget: f64| budget * tally.deaths < 30.0 * tally.moves as f64;
    let affords = |budget: f64| budget >= sound || (budget >= 3.0 * rough && few_would_end(budget));
    Ok(play_cost > budget.unwrap_or(PATIENCE) && budget.is_none_or(affords))
}
