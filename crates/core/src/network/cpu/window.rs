//! The floats that a linear layer or a convolution reads for one row of its outputs.

use super::layout::Layout;
use crate::network::{Layer, LayerKind};

/// Inputs that lie side by side.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Floats from the row's own start.
    pub offset: isize,
    pub length: usize,
}

/// Floats from a row's start to each cell that `layer` reads. A convolution has a row for each
/// cell, and a linear layer one for each board.
pub(super) fn taps(layer: &Layer, layout: &Layout) -> impl Iterator<Item = isize> {
    let (rows, columns) = (layer.reads.rows as isize, layer.reads.columns as isize);
    let centre =
        layout.offset(rows / 2, columns / 2) * isize::from(layer.kind == LayerKind::Convolution);
    (0..rows * columns).map(move |tap| layout.offset(tap / columns, tap % columns) - centre)
}

/// The channels of the cells of `layout` at `taps`, in order, as few runs.
pub(super) fn runs(taps: impl Iterator<Item = isize>, layout: &Layout) -> Vec<Run> {
    let (mut runs, length) = (Vec::<Run>::new(), layout.shape.channels);
    for offset in taps {
        match runs.last_mut() {
            Some(last) if last.offset + last.length as isize == offset => last.length += length,
            _ => runs.push(Run { offset, length }),
        }
    }
    runs
}

/// The start of each row of `layer`, in the layout of its input or its output.
pub(super) fn rows<'a>(layer: &Layer, layout: &'a Layout, boards: usize) -> &'a [usize] {
    if layer.kind == LayerKind::Convolution { layout.cells(boards) } else { layout.boards(boards) }
}
