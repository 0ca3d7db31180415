//! The settings of `improve`.

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    agent::Source,
    autopsy::HardCases,
    error::require,
    game::Rules,
    heuristic::Heuristic,
    network::{Architecture, Blueprint, Head, Input, Model, Risk, Worth},
    settings::{self, at_least, display_as_flag, within},
};

/// The boards in play, unless the user says otherwise.
pub(super) const BOARDS: usize = 1024;
/// With fewer moves each, boards would hardly get away from their starts.
const LEAST_MOVES: u64 = 100;

/// How a network learns from its own play.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Learner {
    /// Fitted value iteration on the risk of losing, or on the points to come.
    #[default]
    ValueIteration,
    /// A baseline that learns the lines or points to come under the best moves.
    QLearning,
    /// A baseline that learns the lines or points to come under the ε-greedy moves that it plays.
    Sarsa,
}

display_as_flag!(Learner);

impl Learner {
    fn head(self, rules: Rules) -> Head {
        match self {
            _ if rules.scoring().is_some() => Head::Points,
            Self::ValueIteration => Head::Risk,
            _ => Head::Value,
        }
    }

    /// The settings that it does not read.
    pub(crate) fn idle_settings(self) -> &'static [&'static str] {
        match self {
            Self::ValueIteration => &[],
            _ => &[
                "shortlist",
                "heuristic",
                "ceiling",
                "forgive",
                "beta",
                "contrast",
                "cover",
                "unlisted",
                "hard_cases",
            ],
        }
    }
}

/// How to train a network by self-play.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[non_exhaustive]
pub struct ImproveSettings {
    /// How it learns [default: value-iteration]
    #[arg(long, value_enum, ignore_case = true)]
    pub method: Option<Learner>,
    /// Targets to compute, each from all 7 pieces on one board; for q-learning and sarsa, from one.
    /// For points the default is 4M, and --preset gpu takes half as many again
    #[arg(long, value_name = "N", default_value = "10M", value_parser = settings::count)]
    pub backups: u64,
    /// The hidden layers [default: mlp:128,32]
    #[arg(long)]
    pub arch: Option<Architecture>,
    /// What the network sees [default: patterns for an MLP, cells for a CNN]
    #[arg(long, value_enum, ignore_case = true, value_name = "ENC")]
    pub input: Option<Input>,
    /// Start from this network, which may be for another height, or a smaller mlp than --arch
    #[arg(long, value_name = "MODEL")]
    pub from: Option<String>,
    /// Also train on the boards of these autopsies: an eighth of the boards in play keep returning
    /// to them
    #[arg(long, value_name = "DIR", num_args = 1..)]
    pub hard_cases: Option<Vec<String>>,
    /// Score only the heuristic's best K placements in a backup; 0 scores them all, and is the default for points
    #[arg(long, value_name = "K", default_value_t = 6, value_parser = settings::size)]
    pub shortlist: usize,
    /// The heuristic that shortlists; for points, tuned stands for tuned-points
    #[arg(long, value_name = "AGENT", default_value = "tuned")]
    pub heuristic: String,
    /// Make the shortlist the model's default in play; otherwise it plays alone
    #[arg(long)]
    pub keep_shortlist: bool,
    /// Times that strength is measured along the way
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = settings::count)]
    pub reviews: u64,

    /// The discount for each move [default: 0.995, or 0.95 for q-learning and sarsa on lines]
    #[arg(long, value_name = "X", help_heading = "Risk")]
    pub gamma: Option<f32>,
    /// For points: what a lost game costs beyond the points that it forgoes, where 1 is the most that
    /// ten pieces can score [default: 10]
    #[arg(long, value_name = "X", help_heading = "Risk")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss_cost: Option<f32>,
    /// λ of the soft ceiling, which adds exp(−λ(H + 3 − highest column)) to the risk; 0 for none
    /// [default: 0 up to 12 rows, where deaths are signal enough, and 1.6 above]
    #[arg(long, value_name = "X", help_heading = "Risk")]
    pub ceiling: Option<f32>,
    /// The share of the risk to come, up to 0.9, that is dropped on a board with no holes and no
    /// column above 4. It sharpens the choice among safe boards [default: 0]
    #[arg(long, value_name = "SHARE", value_parser = settings::share, help_heading = "Risk")]
    pub forgive: Option<f64>,

    /// Boards that are played side by side, rounded up to a multiple of --backups-per-step; more of
    /// them reach rarer ones [default: 1024]
    #[arg(long, value_name = "N", value_parser = settings::size, help_heading = "Self-play")]
    pub boards: Option<usize>,
    /// The most that a board's pieces lean to danger: they are drawn ∝ risk^β, with β from 0 to this
    #[arg(long, value_name = "X", default_value_t = 1.5, help_heading = "Self-play")]
    pub beta: f32,
    /// The share of the safest piece's risk, up to 0.99, that is taken from every piece's before that
    /// draw. Boards then spend less of the run in safety [default: 0]
    #[arg(long, value_name = "SHARE", value_parser = settings::fraction, help_heading = "Self-play")]
    pub contrast: Option<f32>,
    /// The share of boards that are instead spread evenly over the bins of splitting; for points the default is 0.1
    #[arg(long, value_name = "SHARE", default_value = "0.25", value_parser = settings::share, help_heading = "Self-play")]
    pub cover: f64,
    /// The share of moves chosen with Gumbel noise on their scores; for q-learning and sarsa, at random
    #[arg(long, value_name = "SHARE", default_value = "0.05", value_parser = settings::share, help_heading = "Self-play")]
    pub explore: f64,
    /// The share of backups that ignore the shortlist, which finds blind spots outside it
    #[arg(long, value_name = "SHARE", default_value = "0.1", value_parser = settings::share, help_heading = "Self-play")]
    pub unlisted: f64,

    /// The first learning rate; it falls to 0 in a line. For points the default is 0.002
    #[arg(long, value_name = "X", default_value_t = 0.004, help_heading = "Gradient steps")]
    pub lr: f32,
    /// The share of --lr that the layers after the first take; at the whole rate, many of their
    /// neurons die in a long run [default: 1]
    #[arg(long, value_name = "SHARE", value_parser = settings::share, help_heading = "Gradient steps")]
    pub later_rate: Option<f64>,
    /// Decoupled weight decay [default: 0]
    #[arg(long, value_name = "X", help_heading = "Gradient steps")]
    pub weight_decay: Option<f32>,
    /// Samples in a step
    #[arg(long, value_name = "N", default_value = "256", value_parser = settings::size, help_heading = "Gradient steps")]
    pub batch_size: usize,
    /// New backups for each step
    #[arg(long, value_name = "N", default_value = "64", value_parser = settings::size, help_heading = "Gradient steps")]
    pub backups_per_step: usize,
    /// The latest backups that batches are drawn from
    #[arg(long, value_name = "N", default_value = "30k", value_parser = settings::size, help_heading = "Gradient steps")]
    pub buffer: usize,
    /// How far the averaged network, which makes the targets and is kept, follows in each step
    #[arg(long, value_name = "X", default_value_t = 0.03, help_heading = "Gradient steps", value_parser = settings::fraction)]
    pub averaging: f32,
}

impl Default for ImproveSettings {
    fn default() -> Self {
        Self {
            method: None,
            backups: 10_000_000,
            arch: None,
            input: None,
            from: None,
            hard_cases: None,
            shortlist: 6,
            heuristic: "tuned".into(),
            keep_shortlist: false,
            reviews: 6,
            gamma: None,
            loss_cost: None,
            ceiling: None,
            forgive: None,
            boards: None,
            beta: 1.5,
            contrast: None,
            cover: 0.25,
            explore: 0.05,
            unlisted: 0.1,
            lr: 0.004,
            later_rate: None,
            weight_decay: None,
            batch_size: 256,
            backups_per_step: 64,
            buffer: 30_000,
            averaging: 0.03,
        }
    }
}

impl ImproveSettings {
    pub(crate) fn learner(&self) -> Learner {
        self.method.unwrap_or_default()
    }

    /// The defaults under `rules`.
    pub fn for_rules(rules: Rules) -> Self {
        match rules.scoring() {
            None => Self::default(),
            Some(_) => {
                Self { backups: 4_000_000, shortlist: 0, lr: 0.002, cover: 0.1, ..Self::default() }
            }
        }
    }

    /// The settings that do nothing for the objective of `rules`.
    pub(crate) fn idle_under(rules: Rules) -> &'static [&'static str] {
        if rules.scoring().is_some() {
            &["ceiling", "forgive", "beta", "contrast"]
        } else {
            &["loss_cost"]
        }
    }

    pub(super) fn discount(&self, rules: Rules) -> f32 {
        self.gamma.unwrap_or(match self.learner().head(rules) {
            Head::Risk | Head::Points => 0.995,
            _ => 0.95,
        })
    }

    /// What it learns, if `rules` are played for points.
    pub(super) fn worth(&self, rules: Rules) -> Option<Worth> {
        rules.scoring().map(|_| Worth {
            gamma: self.discount(rules),
            loss_cost: self.loss_cost.unwrap_or(10.0),
        })
    }

    /// The heuristic that shortlists.
    pub(super) fn shortlister(&self, rules: Rules) -> Result<Heuristic> {
        let is_usual = self.heuristic == Self::default().heuristic;
        Source::heuristic(
            if is_usual { Source::usual_heuristic(rules) } else { &self.heuristic },
            "--heuristic",
        )
    }

    pub(super) fn steps(&self) -> u64 {
        self.backups.div_ceil(self.backups_per_step as u64)
    }

    /// The number of boards in play: whole steps' worth.
    pub(crate) fn walkers(&self) -> usize {
        self.boards.unwrap_or(BOARDS).next_multiple_of(self.backups_per_step)
    }

    pub(crate) fn risk(&self, rules: Rules) -> Risk {
        let usual = if rules.height() <= 12 { 0.0 } else { 1.6 };
        Risk {
            gamma: self.discount(rules),
            ceiling: self.ceiling.unwrap_or(usual),
            forgive: self.forgive.filter(|&share| share != 0.0),
        }
    }

    /// The model that it starts from, if any.
    pub(crate) fn earlier(&self) -> Result<Option<Model>> {
        self.from.as_deref().map(|name| Source::model(name, "--from")).transpose()
    }

    /// Those of `--hard-cases`.
    pub(crate) fn autopsies(&self) -> Result<Vec<HardCases>> {
        self.hard_cases.iter().flatten().map(|name| HardCases::read(name.as_ref())).collect()
    }

    /// Checks the settings, and returns the network that they describe and the model it starts from.
    pub(crate) fn resolve(&self, rules: Rules) -> Result<(Blueprint, Option<Model>)> {
        self.risk(rules).check()?;
        self.worth(rules).map_or(Ok(()), Worth::check)?;
        require!(
            self.loss_cost.is_none() || rules.scoring().is_some(),
            "--loss-cost is for --objective points"
        );
        at_least("--backups", self.backups, 1)?;
        within("--shortlist", self.shortlist, 0..=rules.most_moves())?;
        within("--reviews", self.reviews, 1..=10_000)?;
        within("--boards", self.boards.unwrap_or(1), 1..=1_000_000)?;
        let usual = BOARDS.max(self.backups_per_step.saturating_mul(3));
        require!(
            self.boards.is_none_or(
                |boards| boards <= usual || boards as u64 * LEAST_MOVES <= self.backups
            ),
            "--boards is too many for --backups: each board needs {LEAST_MOVES} backups or more"
        );
        within("--beta", self.beta, 0.0..=10.0)?;
        within("--contrast", self.contrast.unwrap_or(0.0), 0.0..=0.99)?;
        within("--cover", self.cover, 0.0..=1.0)?;
        within("--explore", self.explore, 0.0..=1.0)?;
        within("--unlisted", self.unlisted, 0.0..=1.0)?;
        require!(
            self.lr.is_finite() && self.lr > 0.0,
            "--lr must be a number above 0, not {}",
            self.lr
        );
        within("--later-rate", self.later_rate.unwrap_or(1.0), 0.0..=1.0)?;
        within("--weight-decay", self.weight_decay.unwrap_or(0.0), 0.0..=10.0)?;
        within("--batch-size", self.batch_size, 1..=65_536)?;
        within("--backups-per-step", self.backups_per_step, 1..=65_536)?;
        within("--buffer", self.buffer, self.backups_per_step..=10_000_000)?;
        within("--averaging", self.averaging, 1e-4..=1.0)?;
        require!(
            self.shortlist > 0 || !self.keep_shortlist,
            "--keep-shortlist needs a --shortlist of 1 or more"
        );
        require!(
            self.learner() == Learner::ValueIteration || !self.keep_shortlist,
            "--method {} uses no shortlist; drop --keep-shortlist",
            self.learner()
        );
        self.shortlister(rules)?;
        for HardCases { rules: made_for, file, .. } in self.autopsies()? {
            require!(
                made_for.height() == rules.height(),
                "{} holds the hard cases of {1} rows, and this run has {2}; use --height {1}, or an autopsy on {2}",
                file.display(),
                made_for.height(),
                rules.height()
            );
        }
        let (from, head) = (self.earlier()?, self.learner().head(rules));
        require!(
            from.as_ref().is_none_or(|model| model.blueprint.head == head),
            "--from needs a {head} network, as --method {} trains for {}; this one has another head",
            self.learner(),
            rules.objective()
        );
        let earlier = from.as_ref().map(|model| &model.blueprint);
        let arch = self
            .arch
            .clone()
            .or(earlier.map(|earlier| earlier.arch.clone()))
            .map_or("mlp:128,32".parse(), Ok)?;
        let blueprint =
            Blueprint::new(arch, self.input.or(earlier.map(|earlier| earlier.input)), head, rules)?;
        if let Some(from) = &from {
            from.parameters_for(&blueprint)?;
        }
        Ok((blueprint, from))
    }
}

/// Backups in a step that fill a card.
pub(super) const LARGE_STEP: usize = 1024;
