//! Seeded random streams.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// A named algorithm, unlike `StdRng`, so that a seed means the same in every release.
pub(crate) type Generator = Xoshiro256PlusPlus;

/// What random numbers are for. Purposes never share a stream, so whatever the seeds, no game that
/// is reported was also used to tune, train or select. The numbers are part of the formats.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) enum Purpose {
    Report = 1,
    Pilot = 2,
    Audit = 3,
    Fitness = 4,
    Selection = 5,
    Breeding = 6,
    Episode = 7,
    Weights = 8,
    Shuffle = 9,
    Mirror = 10,
    Walk = 11,
    Replay = 12,
    Probe = 13,
    Environment = 14,
    Autopsy = 15,
    Dropout = 16,
}

impl Purpose {
    /// A seed for item `index` of this purpose, unrelated to any other.
    pub fn seed(self, seed: u64, index: u64) -> u64 {
        let mix = |value: u64| SplitMix64::seed_from_u64(value).next_u64();
        mix(mix(mix(seed) ^ self as u64) ^ index)
    }

    pub fn stream(self, seed: u64, index: u64) -> Generator {
        Generator::seed_from_u64(self.seed(seed, index))
    }
}
