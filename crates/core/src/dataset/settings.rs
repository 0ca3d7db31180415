//! The settings of `generate`.

use crate::{Result, agent::AgentChoice, options::options, settings::within};

options! {
    /// What to generate.
    pub struct GenerateOptions {
        /// The agent whose choices are the labels [default: tuned, or for points the best built-in one]
        #[cfg_attr(feature = "clap", arg(long, value_name = "AGENT"))]
        pub teacher: Option<AgentChoice>,
        /// The agent that plays the games, such as a pupil [default: the teacher]
        #[cfg_attr(feature = "clap", arg(long, value_name = "AGENT"))]
        pub player: Option<AgentChoice>,
    }
    struct GenerateSettings {
        /// Rows in all: 90% for training, 5% for validation and 5% for testing
        samples: u64 = 1_000_000,
        /// The most moves in one game
        episode_length: u64 = 200,
        /// The share of moves played at random; their labels are still the teacher's
        #[arg(share())]
        explore: f64 = 0.03,
        /// The share of games that start from a high or holed board
        #[arg(share())]
        rough_starts: f64 = 0.25,
        /// Store all the teacher's scores even when they are cheap to recompute
        scores: bool = false,
    }
}

impl GenerateSettings {
    pub(crate) fn check(&self) -> Result<()> {
        within("--samples", self.samples, 3..=10_000_000_000)?;
        within("--episode-length", self.episode_length, 1..=1_000_000_000)?;
        within("--explore", self.explore, 0.0..=1.0)?;
        within("--rough-starts", self.rough_starts, 0.0..=1.0)
    }
}
