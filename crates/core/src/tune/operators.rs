//! The choices of the genetic algorithm's operators.

use serde::{Deserialize, Serialize};

/// How the first population is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Initialisation {
    /// Each gene uniformly.
    Uniform,
    /// Uniform candidates and their opposites, of which the better half stays.
    Opposition,
}

/// How parents are picked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Selection {
    /// With a chance in proportion to fitness.
    Proportional,
    /// With a chance in proportion to the place from the bottom.
    Rank,
    /// In proportion to fitness, by evenly spaced pointers on one spin.
    StochasticUniversal,
    /// The best of a few drawn at random.
    Tournament,
}

/// How parents make children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Crossover {
    /// Each gene uniform between two parents'.
    Flat,
    /// Three children on the line through two parents: between them, and beyond each.
    Linear,
    /// BLX-α: each gene uniform in two parents' interval, widened by α on each side.
    #[cfg_attr(feature = "clap", value(alias = "blx-alpha"))]
    Blx,
    /// MMX: three parents' interval, widened where they agree and narrowed where they differ much.
    #[cfg_attr(feature = "clap", value(alias = "mmx"))]
    Morphological,
}

impl Crossover {
    /// The numbers of parents and of children in one crossing.
    pub(super) fn family(self) -> (usize, usize) {
        match self {
            Self::Flat | Self::Blx => (2, 2),
            Self::Linear => (2, 3),
            Self::Morphological => (3, 2),
        }
    }
}

/// How a gene mutates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mutation {
    /// It takes a Gaussian step of --sigma.
    Gaussian,
    /// It is drawn afresh, uniformly up to twice the mean gene size.
    Uniform,
}

/// Who survives a generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Replacement {
    /// The best of parents and children together.
    Elitist,
    /// Children take the places of the worst, up to half the population.
    SteadyState,
    /// Children replace everyone.
    Generational,
}
