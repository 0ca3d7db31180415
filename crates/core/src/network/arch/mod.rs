//! Architectures, as users spell them. Each family is a file that writes its list of operations.

mod cnn;
mod mlp;
mod normed;

use std::{fmt, str::FromStr};

use super::{
    Blueprint, Head, Input, Value,
    program::{Init, Program},
};
use crate::{
    Error,
    error::{require, usage},
    settings::serde_as_text,
};

const MAX_LAYERS: usize = 64;

static FAMILIES: [Family; 6] =
    [mlp::MLP, normed::RESMLP, normed::COLUMNS, cnn::CNN, cnn::RESNET, normed::RESCNN];

/// An output layer starts small, so that the first predictions are nearly even.
const OUTPUT: Init = Init::Gain(0.1);

/// Adds a linear path from the input to a risk head's `output`: a log risk is nearly linear in the
/// heights.
fn linear_path(blueprint: &Blueprint, program: &mut Program, output: Value) {
    if blueprint.head == Head::Risk {
        let skip = program.sparse_linear("skip", 1, Init::Variance(0.0));
        program.drop_bias();
        program.add(output, skip);
    }
}

/// A network's family and hidden layers, such as `columns:64x6` or `mlp:512,256,128`. The families
/// are `mlp`, `resmlp`, `columns`, `cnn`, `resnet` and `rescnn`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    family: &'static Family,
    /// Each layer's neurons or channels. Never empty.
    #[doc(hidden)]
    pub widths: Vec<usize>,
}

#[derive(Debug)]
struct Family {
    name: &'static str,
    /// The most neurons or channels in a layer.
    widest: usize,
    /// Whether all its layers have one width.
    uniform: bool,
    /// A convolutional family makes its grid from this input, and can take no other.
    input: Option<Input>,
    rate: Rate,
    write: fn(&Blueprint, &mut Program),
}

/// AdamW's default rate: `peak` up to two layers of `width`. Beyond that it falls with the square
/// root of the width, and with the depth to the power `damping`.
#[derive(Clone, Copy, Debug)]
struct Rate {
    peak: f32,
    width: usize,
    damping: f32,
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Family {}

impl Blueprint {
    /// Its operations and layers.
    pub fn program(&self) -> Program {
        let mut program = Program::new(self.inputs());
        (self.arch.family.write)(self, &mut program);
        program
    }
}

impl Architecture {
    /// The number of dense layers of an MLP, or of convolutions of a CNN.
    pub fn hidden_layers(&self) -> usize {
        self.widths.len()
    }

    #[doc(hidden)]
    pub fn is_convolutional(&self) -> bool {
        self.family.input.is_some()
    }

    /// Whether its layers add to a residual path. The others have first weights that can be chosen.
    #[doc(hidden)]
    pub fn is_residual(&self) -> bool {
        ![&mlp::MLP, &cnn::CNN].contains(&self.family)
    }

    /// The one input that it takes, if it cannot take them all.
    pub(super) fn only_input(&self) -> Option<Input> {
        self.family.input
    }

    /// The peak learning rate that AdamW takes for it unless given one.
    pub fn usual_rate(&self) -> f32 {
        let Rate { peak, width, damping } = self.family.rate;
        let widest = self.widths.iter().fold(width, |widest, &own| widest.max(own));
        let depth = (self.hidden_layers() as f32 / 2.0).max(1.0);
        let rate = peak * (width as f32 / widest as f32).sqrt() / depth.powf(damping);
        // A run's identity holds it, so it must not depend on how a machine rounds.
        format!("{rate:.1e}").parse().unwrap_or(rate)
    }

    /// Such as `mlp` or `resnet`.
    #[doc(hidden)]
    pub fn family_name(&self) -> &'static str {
        self.family.name
    }

    /// An architecture of each family, with `layers` hidden layers of `width`.
    #[doc(hidden)]
    pub fn of_each_family(width: usize, layers: usize) -> impl Iterator<Item = Self> {
        FAMILIES.iter().map(move |family| Self { family, widths: vec![width; layers] })
    }

    fn is_uniform(&self) -> bool {
        self.widths.iter().all(|&width| width == self.widths[0])
    }
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let unknown = || {
            usage!(
                "{text:?} is not an architecture; give a family, a width and the layers, as in mlp:256x3 or mlp:512,256,128. The families are {}",
                FAMILIES.each_ref().map(|family| family.name).join(", ")
            )
        };
        let lower = text.trim().to_lowercase();
        let (family, sizes) = lower.split_once(':').ok_or_else(unknown)?;
        let family = FAMILIES.iter().find(|known| known.name == family).ok_or_else(unknown)?;
        let most = family.widest;
        let mut widths = Vec::new();
        for part in sizes.split(',') {
            let (width, repeats) = part.split_once(['x', '×']).unwrap_or((part, "1"));
            let number = |text: &str| text.trim().parse::<usize>().map_err(|_| unknown());
            let (width, repeats) = (number(width)?, number(repeats)?);
            require!(
                (1..=most).contains(&width),
                "{text}: a layer's width must be from 1 to {most}"
            );
            require!(
                (1..=MAX_LAYERS - widths.len()).contains(&repeats),
                "{text}: a network has from 1 to {MAX_LAYERS} hidden layers"
            );
            widths.resize(widths.len() + repeats, width);
        }
        let arch = Self { family, widths };
        require!(
            !family.uniform || arch.is_uniform(),
            "{text}: all layers have the same width, as in {}:32x4",
            family.name
        );
        Ok(arch)
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = match self.is_uniform() {
            true => format!("{}x{}", self.widths[0], self.widths.len()),
            false => self.widths.iter().map(usize::to_string).collect::<Vec<_>>().join(","),
        };
        f.pad(&format!("{}:{sizes}", self.family_name()))
    }
}

serde_as_text!(Architecture);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_rate_falls_with_width_and_with_a_plain_networks_depth() {
        let rate = |arch: &str| arch.parse::<Architecture>().unwrap().usual_rate();
        assert_eq!(
            ["mlp:8", "mlp:128x2", "mlp:512,8", "mlp:128x16"].map(rate),
            [0.012, 0.012, 0.006, 0.0025]
        );
        assert_eq!(rate("columns:32x1"), rate("columns:32x16"));
    }

    #[test]
    fn spellings_settle_on_one_form() {
        for (text, settled) in [
            ("MLP:256,256", "mlp:256x2"),
            ("mlp:64x2, 8", "mlp:64,64,8"),
            ("resnet:8×3", "resnet:8x3"),
        ] {
            assert_eq!(text.parse::<Architecture>().unwrap().to_string(), settled);
        }
        for text in [
            "mlp",
            "mlp:",
            "mlp:0",
            "mlp:8x0",
            "mlp:8x64,8",
            "mlp:8x99999999999",
            "cnn:8,4",
            "resmlp:8,4",
            "rnn:8",
        ] {
            assert!(text.parse::<Architecture>().is_err(), "{text}");
        }
    }
}
