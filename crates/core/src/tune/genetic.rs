//! The real-coded genetic algorithm.

use serde::{Deserialize, Serialize};

use super::{
    Replacement,
    genes::Genes,
    search::{Candidate, Context, Search, rank},
};

/// The population, best first. A survivor plays again each generation, so its fitness is a running
/// mean that luck cannot hold up for long.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Genetic {
    population: Vec<Candidate>,
}

impl Genetic {
    fn breed(&self, context: &mut Context, count: usize) -> Vec<Genes> {
        let Context { settings, space, generator, .. } = context;
        let (parents_each, children_each) = settings.crossover.family();
        let fitness: Vec<_> =
            self.population.iter().map(|candidate| candidate.tally.fitness()).collect();
        let parents = settings.selection.pick(
            &fitness,
            count.div_ceil(children_each) * parents_each,
            settings.tournament_size,
            generator,
        );
        let mut children = Vec::new();
        for family in parents.chunks(parents_each) {
            let family: Vec<_> =
                family.iter().map(|&parent| self.population[parent].genes.as_slice()).collect();
            children.extend(settings.crossover.cross(&family, settings.alpha, *space, generator));
        }
        children.truncate(count);
        for child in &mut children {
            settings.mutation.mutate(
                child,
                settings.mutation_rate,
                settings.sigma,
                *space,
                generator,
            );
        }
        children.into_iter().map(|child| space.normalised(child)).collect()
    }
}

impl Search for Genetic {
    /// The survivors, then the children.
    fn ask(&mut self, context: &mut Context) -> Vec<Genes> {
        let settings = context.settings;
        if self.population.is_empty() {
            return settings.initialisation.draw(
                settings.population,
                context.space,
                &mut context.generator,
            );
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
        rank(&mut results);
        results.truncate(context.settings.population);
        self.population = results;
    }

    fn standing(&self) -> Vec<Candidate> {
        self.population.clone()
    }
}
