//! The real-coded genetic algorithm.

use rand::{RngExt, seq::SliceRandom};
use serde::{Deserialize, Serialize};

use super::{
    Crossover, Mutation, Replacement, Selection,
    genes::Genes,
    search::{Candidate, Context, Search, fittest},
};

/// The population, best first. A survivor plays again each generation, so its fitness is a running
/// mean that luck cannot hold up for long.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Genetic {
    population: Vec<Candidate>,
}

impl Genetic {
    fn breed(&self, context: &mut Context, count: usize) -> Vec<Genes> {
        let (parents_each, children_each) = context.settings.crossover.family();
        let fitness: Vec<_> = self.population.iter().map(|own| own.tally.fitness()).collect();
        let parents = select(context, &fitness, count.div_ceil(children_each) * parents_each);
        let mut children = Vec::new();
        for family in parents.chunks(parents_each) {
            let family: Vec<_> = family.iter().map(|&i| &self.population[i].genes[..]).collect();
            children.extend(cross(context, &family));
        }
        children.truncate(count);
        children.iter_mut().for_each(|child| mutate(context, child));
        children.into_iter().map(|child| context.space.normalised(child)).collect()
    }
}

/// The indices of `count` parents, from `fitness` sorted best first.
fn select(context: &mut Context, fitness: &[f64], count: usize) -> Vec<usize> {
    let Context { settings, generator, .. } = context;
    let (size, by_rank) = (fitness.len(), settings.selection == Selection::Rank);
    let (mut ends, mut total) = (Vec::new(), 0.0);
    for (place, fitness) in fitness.iter().enumerate() {
        // The small extra share keeps the wheel even when nobody has cleared a line.
        total += if by_rank { (size - place) as f64 } else { fitness + 1e-9 };
        ends.push(total);
    }
    let at = |point: f64| ends.partition_point(|&end| end <= point * total).min(size - 1);
    let spin: f64 = generator.random();
    let parent = |pointer| match settings.selection {
        Selection::Proportional | Selection::Rank => at(generator.random()),
        Selection::StochasticUniversal => at((pointer as f64 + spin) / count as f64),
        Selection::Tournament => (0..settings.tournament_size)
            .map(|_| generator.random_range(0..size))
            .fold(size - 1, usize::min),
    };
    let mut parents: Vec<_> = (0..count).map(parent).collect();
    // Evenly spaced pointers come out in order, which would mate like with like.
    parents.shuffle(generator);
    parents
}

fn cross(context: &mut Context, parents: &[&[f32]]) -> Vec<Genes> {
    let Context { settings, space, generator, .. } = context;
    let mut children = vec![Vec::new(); settings.crossover.family().1];
    for i in 0..space.len {
        let low = parents.iter().map(|genes| genes[i]).fold(f32::MAX, f32::min);
        let high = parents.iter().map(|genes| genes[i]).fold(f32::MIN, f32::max);
        let mut widened = |by: f32| low - by + generator.random::<f32>() * (high - low + 2.0 * by);
        let genes = match settings.crossover {
            Crossover::Flat => vec![widened(0.0), widened(0.0)],
            Crossover::Blx => [settings.alpha * (high - low); 2].map(widened).to_vec(),
            Crossover::Linear => [0.5, 1.5, -0.5]
                .map(|share| share * parents[0][i] + (1.0 - share) * parents[1][i])
                .to_vec(),
            Crossover::Morphological => {
                let span = 1.0 - space.lowest();
                let first = widened(-span * narrowing((high - low) / span));
                vec![first, low + high - first]
            }
        };
        children.iter_mut().zip(genes).for_each(|(child, gene)| child.push(gene));
    }
    children
}

/// MMX's φ, with the thesis's constants: how far each end of the interval moves in, given its width.
fn narrowing(width: f32) -> f32 {
    let (a, b, c, d) = (-0.001, -0.5, 0.7, 0.25);
    if width < c { a + width * (b - a) / c } else { d * (width - c) / (1.0 - c) }
}

fn mutate(context: &mut Context, genes: &mut [f32]) {
    let (settings, unit, lowest) = (context.settings, context.space.unit(), context.space.lowest());
    for gene in genes {
        if context.generator.random_bool(settings.mutation_rate) {
            *gene = match settings.mutation {
                Mutation::Gaussian => *gene + settings.sigma * unit * context.normal(),
                Mutation::Uniform => 2.0 * unit * context.generator.random_range(lowest..1.0),
            };
        }
    }
}

impl Search for Genetic {
    /// The survivors, then the children.
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        let settings = context.settings;
        if self.population.is_empty() {
            return context.anywhere(settings.initialisation);
        }
        let (children, survivors) = match settings.replacement {
            Replacement::Elitist => (settings.children, settings.population),
            Replacement::SteadyState => {
                let children = settings.children.min(settings.population / 2);
                (children, settings.population - children)
            }
            Replacement::Generational => (settings.population, 0),
        };
        let children = self.breed(context, children);
        self.population.truncate(survivors);
        self.population.iter().map(|candidate| candidate.genes.clone()).chain(children).collect()
    }

    fn tell(&mut self, context: &mut Context, mut results: Vec<Candidate>) {
        for (result, survivor) in results.iter_mut().zip(&self.population) {
            result.tally += survivor.tally;
        }
        self.population = fittest(results, context.settings.population);
    }

    fn standing(&self) -> Vec<Candidate> {
        self.population.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        game::Purpose,
        tune::{Initialisation, TuneSettings, genes::Space},
    };

    const SPACE: Space = Space { len: 2, signed: false };

    fn context(settings: &TuneSettings) -> Context<'_> {
        Context { settings, space: SPACE, generator: Purpose::Probe.stream(0, 0), done: 0.0 }
    }

    #[test]
    fn selection_follows_its_stated_chances() {
        for (selection, expected, tolerance) in [
            (Selection::Proportional, [0.7, 0.2, 0.1], 0.02),
            (Selection::StochasticUniversal, [0.7, 0.2, 0.1], 0.0002),
            (Selection::Rank, [3.0 / 6.0, 2.0 / 6.0, 1.0 / 6.0], 0.02),
            (Selection::Tournament, [5.0 / 9.0, 3.0 / 9.0, 1.0 / 9.0], 0.02),
        ] {
            let settings = TuneSettings { selection, tournament_size: 2, ..Default::default() };
            let parents = select(&mut context(&settings), &[70.0, 20.0, 10.0], 10_000);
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
        let parents: [&[f32]; 3] = [&[0.4, 0.0], &[0.6, 1.0], &[0.5, 0.5]];
        for (crossover, expected) in [
            (Crossover::Flat, [(0.4, 0.6), (0.0, 1.0)]),
            (Crossover::Blx, [(0.3, 0.7), (-0.5, 1.5)]),
            (Crossover::Linear, [(0.3, 0.7), (-0.5, 1.5)]),
            (Crossover::Morphological, [(0.2564, 0.7436), (0.25, 0.75)]),
        ] {
            let settings = TuneSettings { crossover, alpha: 0.5, ..Default::default() };
            let mut context = context(&settings);
            let family = &parents[..crossover.family().0];
            let children: Vec<_> = (0..2000).flat_map(|_| cross(&mut context, family)).collect();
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
            let settings =
                TuneSettings { mutation, mutation_rate: 0.2, sigma: 0.3, ..Default::default() };
            mutate(&mut context(&settings), &mut genes);
            assert!((1850..2150).contains(&genes.iter().filter(|&&gene| gene != 0.5).count()));
        }
    }

    #[test]
    fn opposition_adds_each_candidates_opposite() {
        let settings = TuneSettings { population: 1, ..Default::default() };
        let mut context = Context { space: Space { len: 3, signed: true }, ..context(&settings) };
        let all = context.anywhere(Initialisation::Opposition);
        assert_eq!(all[1], all[0].iter().map(|gene| -gene).collect::<Vec<_>>());
    }
}
