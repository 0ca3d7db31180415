//! Architectures, as users spell them.

use std::{fmt, str::FromStr};

use crate::{
    Error,
    error::{require, usage},
    settings::serde_as_text,
};

const MAX_LAYERS: usize = 64;
const MAX_WIDTH: usize = 16_384;
const MAX_CHANNELS: usize = 512;

/// A network's hidden layers: `mlp:256x3`, `mlp:512,256,128`, `cnn:32x4` or `resnet:32x4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    pub(crate) family: Family,
    /// Each layer's neurons or channels. Never empty.
    pub(crate) widths: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Mlp,
    Cnn,
    /// A CNN whose convolutions after the first add their input to their output.
    Resnet,
}

impl Architecture {
    /// The number of dense layers of an MLP, or of convolutions of a CNN.
    pub fn hidden_layers(&self) -> usize {
        self.widths.len()
    }

    pub(crate) fn is_convolutional(&self) -> bool {
        self.family != Family::Mlp
    }

    pub(crate) fn is_residual(&self) -> bool {
        self.family == Family::Resnet
    }

    /// `mlp`, `cnn` or `resnet`.
    pub(crate) fn family_name(&self) -> &'static str {
        ["mlp", "cnn", "resnet"][self.family as usize]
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
                "{text:?} is not an architecture; use mlp:256x3, mlp:512,256,128, cnn:32x4 or resnet:32x4"
            )
        };
        let lower = text.trim().to_lowercase();
        let (family, sizes) = lower.split_once(':').ok_or_else(unknown)?;
        let (family, most) = match family {
            "mlp" => (Family::Mlp, MAX_WIDTH),
            "cnn" => (Family::Cnn, MAX_CHANNELS),
            "resnet" => (Family::Resnet, MAX_CHANNELS),
            _ => return Err(unknown()),
        };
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
            family == Family::Mlp || arch.is_uniform(),
            "{text}: all convolutions have the same channels, as in cnn:32x4"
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
            "rnn:8",
        ] {
            assert!(text.parse::<Architecture>().is_err(), "{text}");
        }
    }
}
