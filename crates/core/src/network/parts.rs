//! A network's parameters as an optimiser sees them: matrices, and the vectors between them.

use std::ops::Range;

use super::{Blueprint, LayerKind};

/// One of a network's tensors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    /// Where it lies among the parameters.
    pub place: Range<usize>,
    /// Its rows, unless it is a bias, a norm's gains or another vector. A convolution is a matrix of
    /// its outputs against all the rest.
    pub rows: Option<usize>,
}

impl Part {
    /// Its rows and columns, if Muon takes it. One row or one column is left to AdamW.
    pub fn for_muon(&self) -> Option<(usize, usize)> {
        let rows = self.rows?;
        Some((rows, self.place.len() / rows)).filter(|&(rows, columns)| rows.min(columns) > 1)
    }
}

impl Blueprint {
    /// Its tensors, in the order of the parameters.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        if let Some(builder) = self.builder() {
            for (_, shape) in builder.tensors(self.dimensions()).unwrap_or_default() {
                let start = parts.last().map_or(0, |part: &Part| part.place.end);
                let place = start..start + shape.iter().product::<usize>();
                parts.push(Part { place, rows: (shape.len() > 1).then(|| shape[0]) });
            }
        } else {
            for layer in self.program().layers {
                let rows = (layer.kind != LayerKind::Norm).then_some(layer.inputs);
                parts.push(Part { place: layer.weights, rows });
                parts.push(Part { place: layer.bias, rows: None });
            }
        }
        parts.retain(|part| !part.place.is_empty());
        parts
    }
}
