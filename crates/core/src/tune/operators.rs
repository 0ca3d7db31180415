//! The genetic algorithm's operators.

use rand::{RngExt, seq::SliceRandom};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::genes::{Genes, Space};
use crate::game::Generator;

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

impl Initialisation {
    pub(super) fn draw(self, count: usize, space: Space, generator: &mut Generator) -> Vec<Genes> {
        let mut all: Vec<_> = (0..count).map(|_| space.draw(generator)).collect();
        if self == Self::Opposition {
            all.extend(all.iter().map(|genes| space.opposite(genes)).collect::<Vec<_>>());
        }
        all.into_iter().map(|genes| space.normalised(genes)).collect()
    }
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

impl Selection {
    /// The indices of `count` parents, from `fitness` sorted best first.
    pub(super) fn pick(
        self,
        fitness: &[f64],
        count: usize,
        tournament: usize,
        generator: &mut Generator,
    ) -> Vec<usize> {
        let size = fitness.len();
        // The small extra share keeps the wheel even when nobody has cleared a line.
        let share =
            |i: usize| if self == Self::Rank { (size - i) as f64 } else { fitness[i] + 1e-9 };
        let ends: Vec<f64> = (0..size)
            .scan(0.0, |sum, i| {
                *sum += share(i);
                Some(*sum)
            })
            .collect();
        let at =
            |point: f64| ends.partition_point(|&end| end <= point * ends[size - 1]).min(size - 1);
        let spin: f64 = generator.random();
        let mut parents: Vec<_> = (0..count)
            .map(|pointer| match self {
                Self::Proportional | Self::Rank => at(generator.random()),
                Self::StochasticUniversal => at((pointer as f64 + spin) / count as f64),
                Self::Tournament => (0..tournament)
                    .map(|_| generator.random_range(0..size))
                    .fold(size - 1, usize::min),
            })
            .collect();
        // Evenly spaced pointers come out in order, which would mate like with like.
        parents.shuffle(generator);
        parents
    }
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

    pub(super) fn cross(
        self,
        parents: &[&[f32]],
        alpha: f32,
        space: Space,
        generator: &mut Generator,
    ) -> Vec<Genes> {
        let mut children = vec![Vec::new(); self.family().1];
        for i in 0..space.len {
            let (low, high) = parents.iter().fold((f32::MAX, f32::MIN), |(low, high), genes| {
                (low.min(genes[i]), high.max(genes[i]))
            });
            let mut widened =
                |by: f32| low - by + generator.random::<f32>() * (high - low + 2.0 * by);
            let genes = match self {
                Self::Flat => vec![widened(0.0), widened(0.0)],
                Self::Blx => vec![widened(alpha * (high - low)), widened(alpha * (high - low))],
                Self::Linear => [0.5, 1.5, -0.5]
                    .map(|share| share * parents[0][i] + (1.0 - share) * parents[1][i])
                    .to_vec(),
                Self::Morphological => {
                    let span = 1.0 - space.lowest();
                    let first = widened(-span * narrowing((high - low) / span));
                    vec![first, low + high - first]
                }
            };
            children.iter_mut().zip(genes).for_each(|(child, gene)| child.push(gene));
        }
        children
    }
}

/// MMX's φ, with the thesis's constants: how far each end of the interval moves in, given its width.
fn narrowing(width: f32) -> f32 {
    let (a, b, c, d) = (-0.001, -0.5, 0.7, 0.25);
    if width < c { a + width * (b - a) / c } else { d * (width - c) / (1.0 - c) }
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

impl Mutation {
    pub(super) fn mutate(
        self,
        genes: &mut [f32],
        rate: f64,
        sigma: f32,
        space: Space,
        generator: &mut Generator,
    ) {
        for gene in genes {
            if generator.random_bool(rate) {
                *gene = match self {
                    Self::Gaussian => {
                        *gene + sigma * space.unit() * generator.sample::<f32, _>(StandardNormal)
                    }
                    Self::Uniform => {
                        2.0 * space.unit() * generator.random_range(space.lowest()..1.0)
                    }
                };
            }
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::Purpose;

    const SPACE: Space = Space { len: 2, signed: false };

    #[test]
    fn selection_follows_its_stated_chances() {
        let mut generator = Purpose::Probe.stream(0, 0);
        for (selection, expected, tolerance) in [
            (Selection::Proportional, [0.7, 0.2, 0.1], 0.02),
            (Selection::StochasticUniversal, [0.7, 0.2, 0.1], 0.0002),
            (Selection::Rank, [3.0 / 6.0, 2.0 / 6.0, 1.0 / 6.0], 0.02),
            (Selection::Tournament, [5.0 / 9.0, 3.0 / 9.0, 1.0 / 9.0], 0.02),
        ] {
            let parents = selection.pick(&[70.0, 20.0, 10.0], 10_000, 2, &mut generator);
            for (index, expected) in expected.into_iter().enumerate() {
                let share =
                    parents.iter().filter(|&&parent| parent == index).count() as f64 / 10_000.0;
                assert!(
                    (share - expected).abs() < tolerance,
                    "{selection:?} picked {index} with share {share}"
                );
            }
        }
    }

    #[test]
    fn children_fill_the_stated_intervals() {
        let mut generator = Purpose::Probe.stream(0, 0);
        let parents: [&[f32]; 3] = [&[0.4, 0.0], &[0.6, 1.0], &[0.5, 0.5]];
        for (crossover, expected) in [
            (Crossover::Flat, [(0.4, 0.6), (0.0, 1.0)]),
            (Crossover::Blx, [(0.3, 0.7), (-0.5, 1.5)]),
            (Crossover::Linear, [(0.3, 0.7), (-0.5, 1.5)]),
            (Crossover::Morphological, [(0.2564, 0.7436), (0.25, 0.75)]),
        ] {
            let family = &parents[..crossover.family().0];
            let children: Vec<_> = (0..2000)
                .flat_map(|_| crossover.cross(family, 0.5, SPACE, &mut generator))
                .collect();
            for (gene, (low, high)) in expected.into_iter().enumerate() {
                let seen = children.iter().fold((9f32, -9f32), |(low, high), child| {
                    (low.min(child[gene]), high.max(child[gene]))
                });
                assert!(
                    (seen.0 - low).abs() < 0.005 && (seen.1 - high).abs() < 0.005,
                    "{crossover:?}: {seen:?}"
                );
            }
        }
    }

    #[test]
    fn mutation_touches_its_share_of_genes() {
        for mutation in [Mutation::Gaussian, Mutation::Uniform] {
            let mut genes = vec![0.5; 10_000];
            mutation.mutate(&mut genes, 0.2, 0.3, SPACE, &mut Purpose::Probe.stream(0, 0));
            assert!((1850..2150).contains(&genes.iter().filter(|&&gene| gene != 0.5).count()));
        }
    }

    #[test]
    fn opposition_adds_each_candidates_opposite() {
        let all = Initialisation::Opposition.draw(
            1,
            Space { len: 3, signed: true },
            &mut Purpose::Probe.stream(0, 0),
        );
        assert_eq!(all[1], all[0].iter().map(|gene| -gene).collect::<Vec<_>>());
    }
}
