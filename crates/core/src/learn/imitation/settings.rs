//! The settings of `train`, and the network that they describe.

use serde::{Deserialize, Serialize};

use super::Recipe;
use crate::{
    Destination, Result,
    agent::Source,
    engine::Optimizer,
    error::require,
    game::Rules,
    network::{Architecture, Blueprint, Head, Input, Model},
    settings::{self, within},
};

/// The default network. It takes one input, and an afterstate head makes it slow.
const USUAL_ARCH: &str = "columns:32x2";
/// The default for any other input or head.
pub(crate) const PLAIN_ARCH: &str = "mlp:256x2";
pub(super) const MAX_SAMPLES: u64 = 1_000_000_000_000;

/// How to train.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[non_exhaustive]
pub struct TrainSettings {
    /// FAMILY:WIDTHxLAYERS, where the family is mlp, resmlp, columns, cnn, resnet, rescnn or
    /// transformer; or mlp:512,256,128 [default: columns:32x2, or mlp:256x2 for another input or head]
    #[arg(long)]
    pub arch: Option<Architecture>,
    /// What the network sees [default: heights-holes for mlp and resmlp; the others take one each]
    #[arg(long, value_enum, ignore_case = true, value_name = "ENC")]
    pub input: Option<Input>,
    /// What it predicts [default: policy]
    #[arg(long, value_enum, ignore_case = true)]
    pub head: Option<Head>,
    /// Start from this model, which also sets the defaults of --arch, --input and --head
    #[arg(long, value_name = "MODEL")]
    pub from: Option<String>,
    /// The peak learning rate [default: by the architecture for AdamW, 0.05 for SGD]
    #[arg(long, value_name = "X")]
    pub lr: Option<f32>,
    /// Train on this many samples in all, in place of --epochs
    #[arg(long, value_name = "N", value_parser = settings::count, conflicts_with = "epochs")]
    pub samples_seen: Option<u64>,
    /// Use only this many of the data's training rows [default: all]
    #[arg(long, value_name = "N", value_parser = settings::count)]
    pub train_rows: Option<u64>,
    /// The rest.
    #[command(flatten)]
    #[serde(flatten)]
    pub recipe: Recipe,
}

impl TrainSettings {
    /// Checks the settings, and returns the network that they describe and the model it starts from.
    pub(crate) fn resolve(&self, rules: Rules) -> Result<(Blueprint, Option<Model>)> {
        within("--epochs", self.recipe.epochs, 1..=10_000)?;
        within("--samples-seen", self.samples_seen.unwrap_or(1), 1..=MAX_SAMPLES)?;
        within("--batch-size", self.recipe.batch_size, 1..=65_536)?;
        if let Some(rate) = self.lr {
            require!(rate.is_finite() && rate > 0.0, "--lr must be a number above 0, not {rate}");
        }
        within("--momentum", self.recipe.momentum, 0.0..=0.9999)?;
        require!(
            self.recipe.optimizer == Optimizer::Sgd
                || self.recipe.momentum == Recipe::default().momentum,
            "--momentum is for SGD; add --optimizer sgd"
        );
        within("--weight-decay", self.recipe.weight_decay, 0.0..=10.0)?;
        within("--clip-norm", self.recipe.clip_norm.unwrap_or(0.0), 0.0..=1e6)?;
        require!(
            self.recipe.memory_limit >= 100_000,
            "--memory-limit is in bytes and must be at least 100k, such as 500M or 2G"
        );
        let from = self.from.as_deref().map(|name| Source::model(name, "--from")).transpose()?;
        let earlier = from.as_ref().map(|model| &model.blueprint);
        let head = self.head.or(earlier.map(|earlier| earlier.head)).unwrap_or(Head::Policy);
        let usual = head == Head::Policy && self.input.is_none_or(|input| input == Input::Columns);
        let given = self.arch.clone().or(earlier.map(|earlier| earlier.arch.clone()));
        let arch = given.map_or(if usual { USUAL_ARCH } else { PLAIN_ARCH }.parse(), Ok)?;
        require!(
            !head.is_quantity(),
            "train makes policy and afterstate heads; a {head} network is trained by `improve`"
        );
        let blueprint =
            Blueprint::new(arch, self.input.or(earlier.map(|earlier| earlier.input)), head, rules)?;
        if let Some(from) = &from {
            from.parameters_for(&blueprint)?;
        }
        Ok((blueprint, from))
    }

    /// Refuses first weights that were asked for and that `blueprint` would not start from.
    pub(crate) fn refuse_idle_init(&self, blueprint: &Blueprint) -> Result<()> {
        if self.recipe.init.is_some() {
            require!(self.from.is_none(), "--init does nothing with --from; drop it");
            require!(
                !blueprint.arch.is_residual(),
                "--init is for mlp and cnn, and does nothing to {}; drop it",
                blueprint.arch
            );
        }
        Ok(())
    }

    /// The peak learning rate. The architecture must be settled first.
    pub(crate) fn rate(&self) -> f32 {
        self.lr.unwrap_or(match self.recipe.optimizer {
            Optimizer::Sgd => 0.05,
            _ => self.arch.as_ref().expect("it is settled").usual_rate(),
        })
    }

    /// What the settings that are left out stood for when the run in `out` was begun, where that is not
    /// what they stand for now.
    pub(crate) fn defaults_in(out: &Destination) -> Self {
        Self::deserialize(&out.earlier_defaults()["train"]).unwrap_or_default()
    }

    /// The same, with what `defaults` has for the settings that it leaves out.
    pub(crate) fn or(self, defaults: &Self) -> Self {
        let arch = self.arch.or(defaults.arch.clone().filter(|_| self.from.is_none()));
        let lr = self.lr.or(defaults.lr);
        Self { arch, lr, recipe: self.recipe.or(&defaults.recipe), ..self }
    }

    /// The same, with the rate, the clipping and the first weights as a run's identity records them.
    pub(super) fn into_recorded(self) -> Self {
        Self { lr: Some(self.rate()), recipe: self.recipe.spelt_out(), ..self }
    }
}
