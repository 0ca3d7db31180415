//! The list of optimisers.

use serde::{Deserialize, Serialize};

use super::{
    Optimizer, annealing::Annealing, beam::Beam, cma_es::CmaEs, cross_entropy::CrossEntropy,
    genetic::Genetic, hill_climbing::HillClimbing, search::Search,
};

/// Every search, as a checkpoint holds it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum State {
    Ga(Genetic),
    HillClimbing(HillClimbing),
    Annealing(Annealing),
    Beam(Beam),
    CrossEntropy(CrossEntropy),
    CmaEs(CmaEs),
}

impl State {
    pub fn new(optimizer: Optimizer) -> Self {
        match optimizer {
            Optimizer::Ga => Self::Ga(Default::default()),
            Optimizer::HillClimbing => Self::HillClimbing(Default::default()),
            Optimizer::Annealing => Self::Annealing(Default::default()),
            Optimizer::Beam => Self::Beam(Default::default()),
            Optimizer::CrossEntropy => Self::CrossEntropy(Default::default()),
            Optimizer::CmaEs => Self::CmaEs(Default::default()),
        }
    }

    pub fn search(&mut self) -> &mut dyn Search {
        match self {
            Self::Ga(search) => search,
            Self::HillClimbing(search) => search,
            Self::Annealing(search) => search,
            Self::Beam(search) => search,
            Self::CrossEntropy(search) => search,
            Self::CmaEs(search) => search,
        }
    }
}
