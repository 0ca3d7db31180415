//! CMA-ES, with the constants of Hansen's tutorial (2016). Samples are shaped by the covariance's
//! Cholesky factor, which serves as well as its square root and needs no eigenvectors.

use serde::{Deserialize, Serialize};

use super::{
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

type Vector = Vec<f64>;

/// Points are not normalised here, only as they are handed out.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CmaEs {
    mean: Vector,
    step: f64,
    covariance: Vec<Vector>,
    /// Fading sums of the mean's moves: as drawn, for the step, and as shaped, for the covariance.
    step_path: Vector,
    covariance_path: Vector,
    /// Each sample last asked for: as drawn, and as shaped.
    #[serde(skip)]
    samples: Vec<(Vector, Vector)>,
    parents: Vec<Candidate>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The rows of the lower triangle L for which L Lᵀ is `matrix`.
fn cholesky(matrix: &[Vector]) -> Vec<Vector> {
    let mut lower: Vec<Vector> = Vec::new();
    for (i, entries) in matrix.iter().enumerate() {
        let mut row = Vec::new();
        for (j, earlier) in lower.iter().enumerate() {
            row.push((entries[j] - dot(&row, earlier)) / earlier[j]);
        }
        row.push((entries[i] - dot(&row, &row)).max(1e-12 * entries[i]).sqrt());
        lower.push(row);
    }
    lower
}

/// Fades `path` at `rate`, and adds `shift` so that pure noise would leave it standard normal.
fn extend(path: &mut [f64], rate: f64, mass: f64, shift: &[f64]) {
    let gain = (rate * (2.0 - rate) * mass).sqrt();
    path.iter_mut()
        .zip(shift)
        .for_each(|(path, shift)| *path = (1.0 - rate) * *path + gain * shift);
}

impl Search for CmaEs {
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        let space = context.space;
        if self.mean.is_empty() {
            let (zeros, unit) = (vec![0.0; space.len], f64::from(space.unit()));
            self.mean = vec![if space.signed { 0.0 } else { unit }; space.len];
            self.step = if space.signed { unit } else { unit / 2.0 };
            self.covariance = (0..space.len)
                .map(|i| (0..space.len).map(|j| f64::from(i == j)).collect())
                .collect();
            (self.step_path, self.covariance_path) = (zeros.clone(), zeros);
        }
        let (factor, population) = (cholesky(&self.covariance), context.settings.population);
        let sample = |_| {
            let drawn: Vector = (0..space.len).map(|_| context.normal().into()).collect();
            let shaped = factor.iter().map(|row| dot(row, &drawn)).collect();
            (drawn, shaped)
        };
        self.samples = (0..population).map(sample).collect();
        let point = |(_, shaped): &(_, Vector)| {
            let shifted = self.mean.iter().zip(shaped);
            space.normalised(shifted.map(|(mean, shift)| (mean + self.step * shift) as f32))
        };
        self.samples.iter().map(point).collect()
    }

    fn tell(&mut self, _: &mut Context, results: Vec<Candidate>) {
        let mut ranked: Vec<_> = results.iter().zip(std::mem::take(&mut self.samples)).collect();
        ranked.sort_by(|a, b| b.0.tally.fitness().total_cmp(&a.0.tally.fitness()));
        let (parents, len, n) = (ranked.len() / 2, self.mean.len(), self.mean.len() as f64);
        let raw: Vector =
            (1..=parents).map(|place| ((parents as f64 + 0.5) / place as f64).ln()).collect();
        let weights: Vector = raw.iter().map(|weight| weight / raw.iter().sum::<f64>()).collect();
        let weighted = |term: &dyn Fn(&(Vector, Vector)) -> f64| -> f64 {
            weights.iter().zip(&ranked).map(|(weight, (_, sample))| weight * term(sample)).sum()
        };
        let drawn: Vector = (0..len).map(|i| weighted(&|sample| sample.0[i])).collect();
        let shaped: Vector = (0..len).map(|i| weighted(&|sample| sample.1[i])).collect();
        self.mean.iter_mut().zip(&shaped).for_each(|(mean, shift)| *mean += self.step * shift);

        let mass = 1.0 / dot(&weights, &weights);
        let step_rate = (mass + 2.0) / (n + mass + 5.0);
        let damping = 1.0 + step_rate + 2.0 * (((mass - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0);
        let usual_length = n.sqrt() * (1.0 - 1.0 / (4.0 * n) + 1.0 / (21.0 * n * n));
        extend(&mut self.step_path, step_rate, mass, &drawn);
        let length = dot(&self.step_path, &self.step_path).sqrt() / usual_length;
        self.step *= (step_rate / damping * (length - 1.0)).exp();

        // While the step is far too small, the path would stretch the covariance too fast.
        let steady = f64::from(length < 1.4 + 2.0 / (n + 1.0));
        let path_rate = (4.0 + mass / n) / (n + 4.0 + 2.0 * mass / n);
        extend(&mut self.covariance_path, path_rate, steady * mass, &shaped);
        let by_path = 2.0 / ((n + 1.3).powi(2) + mass);
        let by_parents =
            (2.0 * (mass - 2.0 + 1.0 / mass) / ((n + 2.0).powi(2) + mass)).min(1.0 - by_path);
        for (i, row) in self.covariance.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                *entry = (1.0 - by_path - by_parents) * *entry
                    + by_path * self.covariance_path[i] * self.covariance_path[j]
                    + by_parents * weighted(&|sample| sample.1[i] * sample.1[j]);
            }
        }
        self.rescale();
        self.parents = fittest(results, parents);
    }

    fn standing(&self) -> Vec<Candidate> {
        self.parents.clone()
    }
}

impl CmaEs {
    /// Play ignores the scale of the weights, so in a long run it would drift out of a float's
    /// range. This moves the covariance's scale into the step, and takes the mean's out of both.
    fn rescale(&mut self) {
        let spread = self.covariance.iter().enumerate().map(|(i, row)| row[i]).sum::<f64>()
            / self.mean.len() as f64;
        self.covariance.iter_mut().flatten().for_each(|entry| *entry /= spread);
        self.covariance_path.iter_mut().for_each(|entry| *entry /= spread.sqrt());
        let size = self.mean.iter().map(|mean| mean.abs()).sum::<f64>();
        self.mean.iter_mut().for_each(|mean| *mean /= size);
        self.step = (self.step * spread.sqrt() / size).clamp(1e-6, 1e3);
    }
}
