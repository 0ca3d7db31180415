//! How well an agent matches a dataset's labels.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Corpus, Example, Labels, Split};
use crate::{
    Result,
    agent::{Agent, Scores},
    store::cancel,
};

/// An agent's match with a teacher. A tie with the teacher's best score counts as a match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agreement {
    /// Rows compared.
    pub rows: u64,
    /// The share of rows where its choice is the teacher's.
    pub top1: f64,
    /// The share of rows where one of its three best is the teacher's.
    pub top3: f64,
    /// The mean cross-entropy, taking its scores as logits.
    pub loss: f64,
}

impl Agreement {
    fn count(&mut self, example: &Example, scores: &Scores, labels: Labels) {
        let ranked = scores.ranked();
        let place = ranked.iter().take(3).position(|&(placement, _)| example.agrees(placement));
        let (target, highest) = (example.target(labels), scores.highest());
        let log_total =
            ranked.iter().map(|&(_, score)| f64::from(score - highest).exp()).sum::<f64>().ln();
        self.rows += 1;
        self.top1 += f64::from(place == Some(0));
        self.top3 += f64::from(place.is_some());
        self.loss += ranked
            .iter()
            .map(|&(placement, score)| {
                f64::from(target[placement.action()]) * (log_total - f64::from(score - highest))
            })
            .sum::<f64>();
    }

    fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            top1: self.top1 + other.top1,
            top3: self.top3 + other.top3,
            loss: self.loss + other.loss,
        }
    }
}

impl Corpus {
    /// Compares `agent` with the labels of every row of `split`.
    pub fn agreement(&self, split: Split, agent: &dyn Agent, labels: Labels) -> Result<Agreement> {
        self.need(split)?;
        let of_part = |&part| {
            let table = self.load(part)?;
            let picks: Vec<_> = (0..table.rows.len()).map(|index| (part, &table, index)).collect();
            let of_batch = |picks| {
                let examples = self.examples(picks);
                let positions: Vec<_> = examples.iter().map(|example| example.position).collect();
                let mut sums = Agreement::default();
                for (example, scores) in
                    examples.iter().zip(agent.score(self.origins[part.origin].rules, &positions))
                {
                    sums.count(example, &scores, labels);
                }
                cancel::check().map(|()| sums)
            };
            picks.par_chunks(agent.games_at_once().max(1)).map(of_batch).collect::<Result<Vec<_>>>()
        };
        // Sums are taken in order, so that rounding does not depend on the threads.
        let batches = self.parts(split).par_iter().map(of_part).collect::<Result<Vec<_>>>()?;
        let sums = batches.into_iter().flatten().fold(Agreement::default(), Agreement::plus);
        let rows = sums.rows as f64;
        Ok(Agreement {
            rows: sums.rows,
            top1: sums.top1 / rows,
            top3: sums.top3 / rows,
            loss: sums.loss / rows,
        })
    }
}
