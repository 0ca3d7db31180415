//! What the cells of a sweep share.

use std::path::Path;

use super::{CompareSettings, sources::Sources};
use crate::{agent::Player, dataset::Corpus, learn::TrainSettings, measured::MeasurementCache};

/// The reranker's name, where it is the data's own heuristic.
pub(super) const TEACHER: &str = "the teacher";

/// What every cell shares.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub root: &'a Path,
    /// The data of the cell in hand, or else the usual.
    pub corpus: &'a Corpus,
    pub sources: &'a Sources<'a>,
    /// Those of the present command.
    pub settings: &'a CompareSettings,
    pub defaults: &'a TrainSettings,
    pub reranker: &'a Player,
    pub cache: MeasurementCache<'a>,
}
