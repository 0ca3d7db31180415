//! The settings of `compare`, and the networks that they list.

use serde::Serialize;

use crate::{
    Result,
    error::{require, usage},
    evaluate::EvalSettings,
    experiment::measured::Cut,
    game::Rules,
    learn::{Recipe, TrainSettings},
    network::{Architecture, Blueprint, Head, Input},
    settings::{self, within},
};

const MAX_CELLS: usize = 10_000;

#[derive(Clone, Debug, Serialize, clap::Args)]
pub(crate) struct CompareSettings {
    /// Sweep MLPs with these numbers of hidden layers [default: 1,2,3,4 unless --arch is given]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = settings::size)]
    pub hidden_layers: Vec<usize>,
    /// Neurons in each of those layers [default: 256]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = settings::size, group = "size")]
    pub width: Vec<usize>,
    /// Instead, share this many neurons among the layers
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = settings::size, group = "size", alias = "neurons")]
    pub total_neurons: Vec<usize>,
    /// Instead, take the width that comes nearest to this many parameters
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = settings::size, group = "size", alias = "parameters")]
    pub total_parameters: Vec<usize>,
    /// Architectures to compare, such as mlp:512,128 cnn:32x2
    #[arg(long, num_args = 1..)]
    pub arch: Vec<String>,
    /// Inputs to try with each MLP; a CNN always takes cells [default: heights-holes]
    #[arg(long, value_enum, ignore_case = true, value_name = "ENC,...", value_delimiter = ',')]
    pub input: Vec<Input>,
    /// Heads to try with each
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_name = "HEAD,...",
        value_delimiter = ',',
        default_value = "policy"
    )]
    pub head: Vec<Head>,
    /// Training seeds for each network, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = settings::size)]
    pub seeds: usize,
    /// Learning rates to try in each cell; the lowest validation loss wins [default: train's]
    #[arg(long, value_name = "X,...", value_delimiter = ',')]
    pub lr: Vec<f32>,
    /// Values of top-p for the hybrid [default: 0.99 unless --min-p is given]
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = settings::fraction)]
    pub top_p: Vec<f32>,
    /// Values of the threshold for the hybrid
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = settings::fraction)]
    pub min_p: Vec<f32>,
    /// The hybrid's reranker [default: the data's teacher if it is a heuristic, or else tuned]
    #[arg(long, value_name = "AGENT")]
    pub rerank: Option<String>,
    #[command(flatten, next_help_heading = "Training")]
    pub train: Recipe,
    #[command(
        flatten,
        next_help_heading = "Measuring (with no limit given: --precision 7% --moves 20M)"
    )]
    pub eval: EvalSettings,
}

impl CompareSettings {
    /// The distinct networks to compare, checked.
    pub(super) fn networks(&self, rules: Rules) -> Result<Vec<Blueprint>> {
        within("--seeds", self.seeds, 1..=1000)?;
        self.top_p.iter().try_for_each(|&p| within("--top-p", p, 1e-6..=1.0))?;
        self.min_p.iter().try_for_each(|&p| within("--min-p", p, 0.0..=1.0))?;
        self.eval.check()?;
        let listed = self.listed()?;
        let sized = !(self.width.is_empty()
            && self.total_neurons.is_empty()
            && self.total_parameters.is_empty());
        let depths = if self.hidden_layers.is_empty() && (listed.is_empty() || sized) {
            &[1, 2, 3, 4]
        } else {
            &self.hidden_layers[..]
        };
        let has_mlp = !depths.is_empty() || listed.iter().any(|arch| !arch.is_convolutional());
        let inputs = if self.input.is_empty() {
            vec![None]
        } else {
            self.input.iter().copied().map(Some).collect()
        };

        let mut networks = Vec::new();
        for (&head, &input) in
            self.head.iter().flat_map(|head| inputs.iter().map(move |input| (head, input)))
        {
            let make = |arch: Architecture| {
                let input = input.filter(|_| !(arch.is_convolutional() && has_mlp));
                Blueprint::new(arch, input, head, rules)
            };
            for network in self
                .swept(depths, &make)?
                .into_iter()
                .map(Ok)
                .chain(listed.iter().cloned().map(make))
            {
                let network = network?;
                self.trainings(&network)
                    .iter()
                    .try_for_each(|training| training.resolve(rules).map(drop))?;
                if !networks.contains(&network) {
                    networks.push(network);
                }
                require!(
                    networks.len() * self.seeds <= MAX_CELLS,
                    "the sweep has more than {MAX_CELLS} cells; split it"
                );
            }
        }
        Ok(networks)
    }

    /// `--arch` values. A comma before a letter starts a new one; before a digit, a new layer.
    fn listed(&self) -> Result<Vec<Architecture>> {
        let mut texts: Vec<String> = Vec::new();
        for part in self
            .arch
            .iter()
            .flat_map(|value| value.split([',', ' ']).filter(|part| !part.is_empty()))
        {
            match texts.last_mut() {
                Some(last) if part.starts_with(|c: char| c.is_ascii_digit()) => {
                    *last += &format!(",{part}")
                }
                _ => texts.push(part.into()),
            }
        }
        texts.iter().map(|text| text.parse()).collect()
    }

    /// The MLPs of each of `depths`, at each size.
    fn swept(
        &self,
        depths: &[usize],
        make: &dyn Fn(Architecture) -> Result<Blueprint>,
    ) -> Result<Vec<Blueprint>> {
        let mlp = |width: usize, depth: usize| make(format!("mlp:{width}x{depth}").parse()?);
        let nearest = |total: usize, depth: usize| {
            let fitting = (1..).map_while(|width| mlp(width, depth).ok());
            let best = fitting.min_by_key(|network| network.parameter_count().abs_diff(total));
            best.filter(|network| network.parameter_count().abs_diff(total) <= total / 4)
                .ok_or_else(|| {
                    usage!("no MLP of {depth} hidden layers has about {total} parameters")
                })
        };
        depths.iter().try_for_each(|&depth| within("--hidden-layers", depth, 1..=64))?;
        let widths = if self.width.is_empty()
            && self.total_neurons.is_empty()
            && self.total_parameters.is_empty()
        {
            &[256]
        } else {
            &self.width[..]
        };
        let by_width =
            widths.iter().flat_map(|&width| depths.iter().map(move |&depth| mlp(width, depth)));
        let by_neurons = self.total_neurons.iter().flat_map(|&total| {
            depths.iter().map(move |&depth| mlp((total + depth / 2) / depth, depth))
        });
        let by_parameters = self
            .total_parameters
            .iter()
            .flat_map(|&total| depths.iter().map(move |&depth| nearest(total, depth)));
        by_width.chain(by_neurons).chain(by_parameters).collect()
    }

    /// What a network has in common with those that differ from it only in depth.
    pub(super) fn family(&self, network: &Blueprint) -> String {
        let arch = &network.arch;
        let nearest = |totals: &[usize], size: usize| {
            totals.iter().copied().min_by_key(|total| total.abs_diff(size))
        };
        let swept = !self.listed().is_ok_and(|listed| listed.contains(arch));
        let neurons = nearest(&self.total_neurons, arch.widths.iter().sum())
            .map(|total| format!("{total} neurons"));
        let parameters = nearest(&self.total_parameters, network.parameter_count())
            .map(|total| format!("{total} parameters"));
        let size = neurons
            .or(parameters)
            .filter(|_| swept)
            .unwrap_or_else(|| format!("{} wide", arch.widths[0]));
        format!("{} {size}", arch.family_name())
    }

    /// A network's training at each learning rate.
    pub(super) fn trainings(&self, network: &Blueprint) -> Vec<TrainSettings> {
        let rates = if self.lr.is_empty() {
            vec![None]
        } else {
            self.lr.iter().copied().map(Some).collect()
        };
        let training = |lr| TrainSettings {
            arch: Some(network.arch.clone()),
            input: Some(network.input),
            head: Some(network.head),
            from: None,
            lr,
            recipe: self.train.clone(),
        };
        rates.into_iter().map(training).collect()
    }

    pub(super) fn cuts(&self) -> Vec<Cut> {
        let cuts: Vec<_> = self
            .top_p
            .iter()
            .copied()
            .map(Cut::TopP)
            .chain(self.min_p.iter().copied().map(Cut::MinP))
            .collect();
        let first = |&(index, cut): &(usize, &Cut)| !cuts[..index].contains(cut);
        let cuts: Vec<_> = cuts.iter().enumerate().filter(first).map(|(_, &cut)| cut).collect();
        if cuts.is_empty() { vec![Cut::TopP(0.99)] } else { cuts }
    }

    /// Budgets count moves and not seconds, so that shards on any machine give the same figures.
    pub(super) fn budget(&self) -> EvalSettings {
        match self.eval.has_limit() {
            true => self.eval.clone(),
            false => self.eval.limited(Some(0.07), Some(20_000_000)),
        }
    }
}
