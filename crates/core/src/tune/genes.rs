//! The space of weights.

use rand::RngExt;

use crate::game::Generator;

/// One weight for each feature.
pub(super) type Genes = Vec<f32>;

/// Genes lie in 0..1, or in −1..1 if signed. Play ignores their scale, so their sizes sum to 1.
#[derive(Clone, Copy)]
pub(super) struct Space {
    pub len: usize,
    pub signed: bool,
}

impl Space {
    pub fn lowest(self) -> f32 {
        if self.signed { -1.0 } else { 0.0 }
    }

    /// The size of a typical gene once normalised, which is the unit of mutation.
    pub fn unit(self) -> f32 {
        1.0 / self.len as f32
    }

    /// Uniform genes, not yet normalised.
    pub fn draw(self, generator: &mut Generator) -> Genes {
        (0..self.len).map(|_| generator.random_range(self.lowest()..1.0)).collect()
    }

    /// The point across the centre of the space from `genes`.
    pub fn opposite(self, genes: &[f32]) -> Genes {
        genes.iter().map(|gene| self.lowest() + 1.0 - gene).collect()
    }

    pub fn normalised(self, genes: impl IntoIterator<Item = f32>) -> Genes {
        let allowed = |gene: f32| if self.signed { gene } else { gene.max(0.0) };
        let genes: Genes = genes.into_iter().map(allowed).collect();
        let total: f32 = genes.iter().map(|gene| gene.abs()).sum();
        let share = |gene| if total.is_normal() { gene / total } else { self.unit() };
        genes.into_iter().map(share).collect()
    }

    /// The mean of several genes, normalised.
    pub fn centre<'a>(self, all: impl Iterator<Item = &'a Genes> + Clone) -> Genes {
        self.normalised((0..self.len).map(|i| all.clone().map(|genes| genes[i]).sum()))
    }
}
