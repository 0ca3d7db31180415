//! Local beam search: the best few points all try neighbours, and the best few of them all go on.

use serde::{Deserialize, Serialize};

use super::{
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Beam {
    kept: Vec<Candidate>,
}

impl Search for Beam {
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        context.around(&self.kept, 1.0)
    }

    fn tell(&mut self, context: &mut Context, results: Vec<Candidate>) {
        self.kept = fittest(results, context.settings.elite_count());
    }

    fn standing(&self) -> Vec<Candidate> {
        self.kept.clone()
    }
}
