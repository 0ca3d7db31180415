//! Local beam search: the best few points all try neighbours, and the best few of them all go on.

use serde::{Deserialize, Serialize};

use super::{Candidate, Context, Search, genes::Genes, rank};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Beam {
    kept: Vec<Candidate>,
}

impl Search for Beam {
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        if self.kept.is_empty() { context.anywhere() } else { context.around(&self.kept, 1.0) }
    }

    fn tell(&mut self, context: &mut Context, mut results: Vec<Candidate>) {
        rank(&mut results);
        results.truncate(context.settings.elite_count());
        self.kept = results;
    }

    fn standing(&self) -> Vec<Candidate> {
        self.kept.clone()
    }
}
