//! Whole experiments, made of the stages above: `run`, `compare` and `bench`.

pub(crate) mod bench;
pub(crate) mod compare;
pub(crate) mod measured;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod seeds;
