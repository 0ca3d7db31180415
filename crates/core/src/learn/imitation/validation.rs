//! Judging a network against a dataset's validation split, on the device that trains it.

use super::Recipe;
#[cfg(feature = "wgpu")]
use crate::engine::gpu::Validator;
use crate::{
    Result,
    agent::NetworkAgent,
    dataset::{Agreement, Corpus, Example, Split},
    device::Device,
    network::{self, Blueprint},
};

pub(super) struct Validation<'a> {
    corpus: &'a Corpus,
    recipe: &'a Recipe,
    blueprint: &'a Blueprint,
    device: Device,
    /// The rows of [`Self::on_sample`], once they are needed.
    sample: Vec<Example>,
    /// The rows on a wgpu device, if they all fit there.
    #[cfg(feature = "wgpu")]
    kept: Option<Validator>,
}

impl<'a> Validation<'a> {
    pub fn new(
        corpus: &'a Corpus,
        recipe: &'a Recipe,
        blueprint: &'a Blueprint,
        device: &Device,
    ) -> Self {
        Self {
            corpus,
            recipe,
            blueprint,
            device: device.clone(),
            sample: Vec::new(),
            #[cfg(feature = "wgpu")]
            kept: None,
        }
    }

    /// The agreement on about `rows` of the split, which are the same at every call.
    pub fn on_sample(&mut self, rows: u64, parameters: &[f32]) -> Result<Agreement> {
        if self.sample.is_empty() {
            self.sample = self.corpus.sample(Split::Validation, rows)?;
        }
        self.on_examples(&self.sample, parameters)
    }

    pub fn agreement(&mut self, parameters: &[f32]) -> Result<Agreement> {
        #[cfg(feature = "wgpu")]
        if let Some(gpu) = self.device.gpu()?.filter(|_| self.corpus.suits_kernels()) {
            if let Some(kept) = &self.kept {
                return Ok(kept.sums(parameters)?.mean());
            }
            // The training rows have the rest.
            let bytes = self.recipe.memory_limit.min(gpu.largest_buffer() as u64) / 8;
            let groups = self.corpus.packed_groups(Split::Validation, self.recipe.labels, bytes);
            let (whole, mut sums) = (groups.len() == 1, Vec::new());
            for rows in groups {
                let validator = Validator::new(gpu.clone(), self.blueprint, rows?);
                sums.push(validator.sums(parameters)?);
                self.kept = whole.then_some(validator);
            }
            return Ok(sums.into_iter().sum::<Agreement>().mean());
        }
        self.corpus.agreement(Split::Validation, &self.agent(parameters)?, self.recipe.labels)
    }

    pub fn on_examples(&self, examples: &[Example], parameters: &[f32]) -> Result<Agreement> {
        Agreement::over(
            examples,
            self.blueprint.rules,
            &self.agent(parameters)?,
            self.recipe.labels,
        )
    }

    fn agent(&self, parameters: &[f32]) -> Result<NetworkAgent> {
        let evaluator = match self.device.is_wgpu() {
            true => self.device.own_evaluator(self.blueprint, parameters)?,
            false => network::on_cpu(self.blueprint, parameters),
        };
        Ok(NetworkAgent::new(self.blueprint, evaluator))
    }
}
