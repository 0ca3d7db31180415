//! Judging a network against a dataset's validation split, on the device that trains it.

use super::Recipe;
#[cfg(feature = "wgpu")]
use crate::engine::gpu::Validator;
use crate::{
    Result,
    agent::NetworkAgent,
    dataset::{Agreement, Corpus, Example, Labels, Split},
    device::Device,
    network::{self, Blueprint},
};

pub(super) struct Validation<'a> {
    corpus: &'a Corpus,
    recipe: &'a Recipe,
    /// The rows of [`Self::on_sample`], once they are needed.
    sample: Vec<Example>,
    /// The rows on a wgpu device, if they all fit there.
    #[cfg(feature = "wgpu")]
    kept: Option<Validator>,
}

impl<'a> Validation<'a> {
    pub fn new(corpus: &'a Corpus, recipe: &'a Recipe) -> Self {
        Self {
            corpus,
            recipe,
            sample: Vec::new(),
            #[cfg(feature = "wgpu")]
            kept: None,
        }
    }

    /// The agreement on about `rows` of the split, which are the same at every call.
    pub fn on_sample(
        &mut self,
        rows: u64,
        device: &Device,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Result<Agreement> {
        if self.sample.is_empty() {
            self.sample = self.corpus.sample(Split::Validation, rows)?;
        }
        on_examples(&self.sample, (device, blueprint, parameters), self.recipe.labels)
    }

    pub fn agreement(
        &mut self,
        device: &Device,
        blueprint: &Blueprint,
        parameters: &[f32],
    ) -> Result<Agreement> {
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = device.gpu()?.filter(|_| self.corpus.suits_kernels()) {
            if let Some(kept) = &self.kept {
                return Ok(kept.sums(parameters)?.mean());
            }
            // The training rows have the rest.
            let bytes = self.recipe.memory_limit.min(gpu.largest_buffer() as u64) / 8;
            let groups = self.corpus.packed_groups(Split::Validation, self.recipe.labels, bytes);
            let (whole, mut sums) = (groups.len() == 1, Vec::new());
            for rows in groups {
                let validator = Validator::new(gpu.clone(), blueprint, rows?);
                sums.push(validator.sums(parameters)?);
                self.kept = whole.then_some(validator);
            }
            return Ok(sums.into_iter().sum::<Agreement>().mean());
        }
        let agent = agent(device, blueprint, parameters)?;
        self.corpus.agreement(Split::Validation, &agent, self.recipe.labels)
    }
}

/// The agreement of a network, on its device, with `examples`.
pub(super) fn on_examples(
    examples: &[Example],
    (device, blueprint, parameters): (&Device, &Blueprint, &[f32]),
    labels: Labels,
) -> Result<Agreement> {
    Agreement::over(examples, blueprint.rules, &agent(device, blueprint, parameters)?, labels)
}

fn agent(device: &Device, blueprint: &Blueprint, parameters: &[f32]) -> Result<NetworkAgent> {
    let evaluator = match device.is_wgpu() {
        true => device.own_evaluator(blueprint, parameters)?,
        false => network::on_cpu(blueprint, parameters),
    };
    Ok(NetworkAgent::new(blueprint, evaluator))
}
