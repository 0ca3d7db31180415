//! The settings of `tune`.

use serde::{Deserialize, Serialize};

use super::{Crossover, Generation, Initialisation, Mutation, Replacement, Selection};
use crate::{
    Result,
    game::{MAX_PREVIEW, Rules},
    heuristic::FeatureSet,
    settings::{at_least, display_as_flag, within},
};

/// The search method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// The real-coded genetic algorithm.
    Ga,
    /// Steepest-ascent hill climbing, with restarts.
    HillClimbing,
    /// Simulated annealing.
    Annealing,
    /// Local beam search.
    Beam,
    /// The noisy cross-entropy method.
    CrossEntropy,
    /// The covariance matrix adaptation evolution strategy.
    CmaEs,
}

display_as_flag!(Optimizer);

impl Optimizer {
    /// The settings that only other optimisers read.
    pub(crate) fn idle_settings(self) -> Vec<&'static str> {
        let genetic = [
            "children",
            "initialisation",
            "selection",
            "tournament_size",
            "crossover",
            "alpha",
            "mutation",
            "mutation_rate",
            "replacement",
        ];
        let others = [
            ("sigma", self != Self::CmaEs),
            ("restart_after", self == Self::HillClimbing),
            ("temperature", self == Self::Annealing),
            ("elite", matches!(self, Self::Beam | Self::CrossEntropy)),
        ];
        let all = genetic.map(|name| (name, self == Self::Ga)).into_iter().chain(others);
        all.filter(|&(_, read)| !read).map(|(name, _)| name).collect()
    }
}

/// How a candidate's mean lines are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fitness {
    /// Play --games games.
    Games,
    /// Take --steps steps of splitting. Its cost does not grow with strength.
    Splitting,
}

/// How to tune.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct TuneSettings {
    /// The features to weigh; for points the default is scoring
    #[cfg_attr(feature = "clap", arg(long, value_enum, ignore_case = true, default_value = "dt"))]
    pub features: FeatureSet,
    /// Choose on the thesis's reconstruction of the board from its clamped steps
    #[cfg_attr(feature = "clap", arg(long))]
    pub reduced: bool,
    /// The search method
    #[cfg_attr(feature = "clap", arg(long, value_enum, ignore_case = true, default_value = "ga"))]
    pub optimizer: Optimizer,
    /// The most generations; for points the default is 80
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "40", value_parser = crate::settings::count))]
    pub generations: u64,
    /// Stop once mean fitness is no better than this many generations ago
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size))]
    pub patience: Option<usize>,
    /// Stop once this many moves have been played
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::count))]
    pub moves: Option<u64>,
    /// Candidates kept by the genetic algorithm, or tried in a generation by any other
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 48, value_parser = crate::settings::size))]
    pub population: usize,

    /// How fitness is measured. With --games, or for points, the default is games
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "splitting",
            help_heading = "Fitness"
        )
    )]
    pub fitness: Fitness,
    /// Measure fitness on a board of at most this height, where it costs less
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "ROWS", default_value_t = 10, help_heading = "Fitness")
    )]
    pub fitness_height: u32,
    /// Measure fitness with at most this much of the preview. Searching it takes tens of times as long [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = crate::settings::size, help_heading = "Fitness"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitness_preview: Option<usize>,
    /// Games that each candidate plays in a generation; for points the default makes 12,000 pieces
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "64", value_parser = crate::settings::count, help_heading = "Fitness"))]
    pub games: u64,
    /// The most moves in one game
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "1M", value_parser = crate::settings::count, help_heading = "Fitness"))]
    pub game_cap: u64,
    /// Steps of splitting that each candidate takes in a generation
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value = "400", value_parser = crate::settings::count, help_heading = "Fitness"))]
    pub steps: u64,

    /// Children in a generation; generational replacement always breeds a whole population
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 48, help_heading = "Genetic algorithm", value_parser = crate::settings::size))]
    pub children: usize,
    /// How the first population is drawn
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "opposition",
            help_heading = "Genetic algorithm"
        )
    )]
    pub initialisation: Initialisation,
    /// How parents are picked
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "tournament",
            help_heading = "Genetic algorithm"
        )
    )]
    pub selection: Selection,
    /// Candidates in a tournament
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 12, help_heading = "Genetic algorithm", value_parser = crate::settings::size))]
    pub tournament_size: usize,
    /// How parents make children
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "blx",
            help_heading = "Genetic algorithm"
        )
    )]
    pub crossover: Crossover,
    /// How far BLX-α reaches beyond the parents
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "X", default_value_t = 0.8, help_heading = "Genetic algorithm")
    )]
    pub alpha: f32,
    /// How a gene mutates
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "gaussian",
            help_heading = "Genetic algorithm"
        )
    )]
    pub mutation: Mutation,
    /// The chance that a gene mutates
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", default_value = "0.1", value_parser = crate::settings::share, help_heading = "Genetic algorithm"))]
    pub mutation_rate: f64,
    /// The deviation of a Gaussian step, in mean gene sizes
    #[cfg_attr(feature = "clap", arg(long, value_name = "X", default_value_t = 0.3))]
    pub sigma: f32,
    /// Who survives a generation
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_enum,
            ignore_case = true,
            default_value = "generational",
            help_heading = "Genetic algorithm"
        )
    )]
    pub replacement: Replacement,

    /// hill-climbing: start again after this many generations with no gain [default: 10]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Other optimisers", value_parser = crate::settings::size))]
    pub restart_after: Option<usize>,
    /// annealing: at first, a step that divides fitness by e^X is taken with chance 1/e [default: 0.3]
    #[cfg_attr(feature = "clap", arg(long, value_name = "X", help_heading = "Other optimisers"))]
    pub temperature: Option<f64>,
    /// beam, cross-entropy: the share of a generation that is kept [default: 15%]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", value_parser = crate::settings::share, help_heading = "Other optimisers"))]
    pub elite: Option<f64>,
}

impl Default for TuneSettings {
    fn default() -> Self {
        Self {
            features: FeatureSet::Dt,
            reduced: false,
            optimizer: Optimizer::Ga,
            generations: 40,
            patience: None,
            moves: None,
            population: 48,
            fitness: Fitness::Splitting,
            fitness_height: 10,
            fitness_preview: None,
            games: 64,
            game_cap: 1_000_000,
            steps: 400,
            children: 48,
            initialisation: Initialisation::Opposition,
            selection: Selection::Tournament,
            tournament_size: 12,
            crossover: Crossover::Blx,
            alpha: 0.8,
            mutation: Mutation::Gaussian,
            mutation_rate: 0.1,
            sigma: 0.3,
            replacement: Replacement::Generational,
            restart_after: None,
            temperature: None,
            elite: None,
        }
    }
}

impl TuneSettings {
    /// The defaults under `rules`. For points, candidates weigh the `scoring` features and play games.
    pub fn for_rules(rules: Rules) -> Self {
        let Some(scoring) = rules.scoring() else { return Self::default() };
        Self {
            features: FeatureSet::Scoring,
            generations: 80,
            fitness: Fitness::Games,
            games: 12_000u64.div_ceil(scoring.pieces()),
            ..Self::default()
        }
    }

    /// The settings of Larrodera's thesis.
    pub fn thesis() -> Self {
        Self {
            features: FeatureSet::Thesis11,
            generations: 10_000,
            patience: Some(50),
            population: 24,
            fitness: Fitness::Games,
            fitness_height: 24,
            games: 1,
            children: 8,
            initialisation: Initialisation::Uniform,
            selection: Selection::Tournament,
            tournament_size: 2,
            crossover: Crossover::Morphological,
            mutation_rate: 0.0,
            replacement: Replacement::Elitist,
            ..Self::default()
        }
    }

    pub(crate) fn check(&self, rules: Rules) -> Result<()> {
        rules.check_fair("tune")?;
        within("--fitness-preview", self.fitness_preview.unwrap_or(0), 0..=MAX_PREVIEW)?;
        within("--generations", self.generations, 1..=100_000)?;
        within("--patience", self.patience.unwrap_or(1), 1..=100_000)?;
        within("--population", self.population, 4..=10_000)?;
        within("--children", self.children, 1..=10_000)?;
        within("--tournament-size", self.tournament_size, 1..=10_000)?;
        within("--games", self.games, 1..=1_000_000)?;
        at_least("--game-cap", self.game_cap, 10)?;
        within("--steps", self.steps, 10..=10_000_000)?;
        within("--alpha", self.alpha, 0.0..=10.0)?;
        within("--mutation-rate", self.mutation_rate, 0.0..=1.0)?;
        within("--sigma", self.sigma, 0.001..=100.0)?;
        within("--restart-after", self.patience_of_climb(), 1..=100_000)?;
        within("--temperature", self.first_temperature(), 0.001..=100.0)?;
        within("--elite", self.elite_share(), 0.001..=0.5)?;
        within("--fitness-height", self.fitness_height, 4..=24)?;
        self.fitness_rules(rules).map(drop)
    }

    pub(crate) fn fitness_rules(&self, rules: Rules) -> Result<Rules> {
        let shown = rules.preview().min(self.fitness_preview.unwrap_or(0));
        let rules = rules.with_dealer(rules.dealer(), shown)?;
        // The rows that a well needs are the same on any board.
        if rules.scoring().is_some() {
            return Ok(rules);
        }
        rules.with_height(rules.height().min(self.fitness_height))
    }

    pub(super) fn patience_of_climb(&self) -> usize {
        self.restart_after.unwrap_or(10)
    }

    pub(super) fn first_temperature(&self) -> f64 {
        self.temperature.unwrap_or(0.3)
    }

    fn elite_share(&self) -> f64 {
        self.elite.unwrap_or(0.15)
    }

    pub(super) fn elite_count(&self) -> usize {
        ((self.elite_share() * self.population as f64) as usize).max(1)
    }

    /// The share that is spent of the generations, or of the moves if that is more.
    pub(super) fn share_done(&self, history: &[Generation]) -> f64 {
        let moves =
            history.last().zip(self.moves).map(|(last, budget)| last.moves as f64 / budget as f64);
        (history.len() as f64 / self.generations as f64).max(moves.unwrap_or(0.0))
    }

    pub(super) fn is_done(&self, history: &[Generation]) -> bool {
        let Some((last, earlier)) = history.split_last() else { return false };
        let stalled = |patience| {
            earlier.len().checked_sub(patience).is_some_and(|then| last.mean <= earlier[then].mean)
        };
        history.len() as u64 >= self.generations
            || self.patience.is_some_and(stalled)
            || self.moves.is_some_and(|budget| last.moves >= budget)
    }
}
