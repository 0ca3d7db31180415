//! The list of optimisers.

use serde::{Deserialize, Serialize};

use super::{
    SearchMethod, annealing::Annealing, beam::Beam, cma_es::CmaEs, cross_entropy::CrossEntropy,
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
    pub fn new(optimizer: SearchMethod) -> Self {
        match optimizer {
            SearchMethod::Ga => Self::Ga(Default::default()),
            SearchMethod::HillClimbing => Self::HillClimbing(Default::default()),
            SearchMethod::Annealing => Self::Annealing(Default::default()),
            SearchMethod::Beam => Self::Beam(Default::default()),
            SearchMethod::CrossEntropy => Self::CrossEntropy(Default::default()),
            SearchMethod::CmaEs => Self::CmaEs(Default::default()),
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
