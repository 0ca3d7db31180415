//! What a sweep compares: networks, each with the amount of training that it gets.

use std::fmt;

use super::{CompareSettings, Family, distinct::distinct};
use crate::{
    Result,
    error::{require, usage},
    game::Rules,
    learn::TrainSettings,
    network::{Architecture, Blueprint},
    text::{counted, figure},
};

const MAX_CELLS: usize = 10_000;

/// One row of the results. It has a cell for each seed.
#[derive(Clone)]
pub(super) struct Entry {
    pub network: Blueprint,
    pub length: Length,
    /// The training rows that it may use, if not all.
    pub train_rows: Option<u64>,
    /// What it shares with the entries that differ from it only in depth, such as `128 wide`.
    pub size: String,
}

/// How long a network is trained.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    Epochs(u64),
    Samples(u64),
    Seconds(f64),
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Epochs(epochs) => f.write_str(&counted(epochs, "epoch")),
            Self::Samples(samples) => f.write_str(&counted(samples, "sample")),
            Self::Seconds(seconds) => write!(f, "{} s", figure(seconds)),
        }
    }
}

/// Two ways to ask for the same network are one entry.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.length, self.train_rows, &self.network)
            == (other.length, other.train_rows, &other.network)
    }
}

impl Entry {
    /// A sweep has one number of epochs, so that is left out.
    pub fn name(&self) -> String {
        let Blueprint { arch, input, head, .. } = &self.network;
        let length = match self.length {
            Length::Epochs(_) => String::new(),
            Length::Samples(samples) => format!(" {samples} samples"),
            Length::Seconds(seconds) => format!(" {seconds} seconds"),
        };
        let rows = self.train_rows.map(|rows| format!(" {rows} rows")).unwrap_or_default();
        format!("{arch} {input} {head}{length}{rows}")
    }

    /// Its name, fit for a file.
    pub fn stem(&self) -> String {
        self.name().replace([':', ',', ' '], "-")
    }

    /// Its training at the rate `lr`. If it is trained by the clock, the samples are yet to be set.
    pub fn training(
        &self,
        settings: &CompareSettings,
        defaults: &TrainSettings,
        lr: Option<f32>,
    ) -> TrainSettings {
        TrainSettings {
            arch: Some(self.network.arch.clone()),
            input: Some(self.network.input),
            head: Some(self.network.head),
            from: None,
            lr: lr.or(defaults.lr),
            samples_seen: if let Length::Samples(samples) = self.length {
                Some(samples)
            } else {
                None
            },
            train_rows: self.train_rows,
            recipe: settings.train.clone().or(&defaults.recipe).spelt_out(),
        }
    }
}

/// What is held fixed as a family grows deeper.
#[derive(Clone, Copy)]
enum Size {
    Width(usize),
    Neurons(usize),
    Parameters(usize),
}

impl Size {
    /// The network of this size among those that `make` gives for each width.
    fn pick(
        self,
        family: &str,
        depth: usize,
        make: impl Fn(Architecture) -> Result<Blueprint>,
    ) -> Result<Blueprint> {
        let at = |width: usize| make(format!("{family}:{width}x{depth}").parse()?);
        let total = match self {
            Self::Width(width) => return at(width),
            Self::Neurons(total) => return at((total + depth / 2) / depth),
            Self::Parameters(total) => total,
        };
        let (mut width, mut step) = (1, 1 << 14);
        while step > 0 {
            if at(width + step).is_ok_and(|network| network.parameter_count() <= total) {
                width += step;
            }
            step /= 2;
        }
        let miss = |network: &Blueprint| network.parameter_count().abs_diff(total);
        let nearest = [at(width)?].into_iter().chain(at(width + 1)).min_by_key(miss);
        nearest.filter(|network| miss(network) <= total / 4).ok_or_else(|| {
            usage!("no {family} of {depth} hidden layers has about {total} parameters")
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Width(width) => write!(f, "{width} wide"),
            Self::Neurons(total) => write!(f, "{total} neurons"),
            Self::Parameters(total) => write!(f, "{total} parameters"),
        }
    }
}

/// Each of `values`, or else the one default.
fn or_default<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    if values.is_empty() { vec![None] } else { values.iter().copied().map(Some).collect() }
}

impl CompareSettings {
    /// The distinct entries that it asks for, checked.
    pub(super) fn entries(&self, rules: Rules) -> Result<Vec<Entry>> {
        self.check()?;
        let (swept, listed) = (self.swept()?, self.listed()?);
        let lengths: Vec<_> = (self.samples_seen.iter().copied().map(Length::Samples))
            .chain(self.train_seconds.iter().copied().map(Length::Seconds))
            .chain(self.counts_epochs().then_some(Length::Epochs(self.train.epochs)))
            .collect();
        let (inputs, rows) = (or_default(&self.input), or_default(&self.train_rows));
        check_cells(&[
            swept.len() + listed.len(),
            self.head.len(),
            inputs.len(),
            lengths.len(),
            rows.len(),
            self.seeds,
        ])?;

        let families = swept.iter().map(|(family, ..)| &**family);
        let families =
            distinct(families.chain(listed.iter().map(|arch| -> &str { arch.family_name() })));
        let mut entries = Vec::new();
        for (&head, &input) in
            self.head.iter().flat_map(|head| inputs.iter().map(move |input| (head, input)))
        {
            let takes_input = |family: &str| {
                smallest(family).is_ok_and(|arch| Blueprint::new(arch, input, head, rules).is_ok())
            };
            // A family that cannot take the input keeps its own, unless none can: that is a mistake.
            let is_taken = families.iter().copied().any(takes_input);
            let make = |arch: Architecture| {
                let input = input.filter(|_| !is_taken || takes_input(arch.family_name()));
                Blueprint::new(arch, input, head, rules)
            };
            let swept =
                swept.iter().map(|(family, size, depth)| (size.pick(family, *depth, make), *size));
            let listed =
                listed.iter().map(|arch| (make(arch.clone()), Size::Width(arch.widths[0])));
            for (network, size) in swept.chain(listed) {
                let network = network?;
                for (&length, &train_rows) in
                    lengths.iter().flat_map(|length| rows.iter().map(move |rows| (length, rows)))
                {
                    let entry = Entry {
                        network: network.clone(),
                        length,
                        train_rows,
                        size: size.to_string(),
                    };
                    for lr in self.rates() {
                        entry.training(self, &TrainSettings::default(), lr).resolve(rules)?;
                    }
                    entries.push(entry);
                }
            }
        }
        Ok(distinct(entries))
    }

    /// Refuses first weights that were asked for and that no network of the sweep would start from.
    pub(crate) fn refuse_idle_init(&self, rules: Rules) -> Result<()> {
        let is_plain = |entry: &Entry| !entry.network.arch.is_residual();
        require!(
            self.train.init.is_none() || self.entries(rules)?.iter().any(is_plain),
            "--init is for mlp and cnn, and the sweep has neither; drop it"
        );
        Ok(())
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

    /// Each family at each size and depth.
    fn swept(&self) -> Result<Vec<(String, Size, usize)>> {
        let sizes: Vec<_> = (self.width.iter().copied().map(Size::Width))
            .chain(self.total_neurons.iter().copied().map(Size::Neurons))
            .chain(self.total_parameters.iter().copied().map(Size::Parameters))
            .collect();
        let asked = !sizes.is_empty() || !self.family.is_empty() || self.listed()?.is_empty();
        let depths = if self.hidden_layers.is_empty() && asked {
            &[1, 2, 3, 4]
        } else {
            &self.hidden_layers[..]
        };
        let mlp = [Family { name: "mlp".into(), width: None }];
        let families = if self.family.is_empty() { &mlp } else { &self.family[..] };
        require!(
            sizes.is_empty() || families.iter().any(|family| family.width.is_none()),
            "every --family has its own width, so --width, --total-neurons and --total-parameters would do nothing; drop one or the other"
        );
        let mut swept = Vec::new();
        for Family { name, width } in families {
            let usual = if smallest(name)?.is_convolutional() { 32 } else { 256 };
            let own = width.or(sizes.is_empty().then_some(usual)).map(|width| [Size::Width(width)]);
            for &size in own.as_ref().map_or(&sizes[..], |own| own) {
                swept.extend(depths.iter().map(|&depth| (name.clone(), size, depth)));
                check_cells(&[swept.len()])?;
            }
        }
        Ok(swept)
    }
}

fn smallest(family: &str) -> Result<Architecture> {
    format!("{family}:1").parse()
}

/// Refuses a sweep whose axes have these sizes, if it is too large.
pub(super) fn check_cells(axes: &[usize]) -> Result<()> {
    let cells = axes.iter().copied().fold(1, usize::saturating_mul);
    require!(cells <= MAX_CELLS, "the sweep has more than {MAX_CELLS} cells; split it");
    Ok(())
}
