//! Agents: the one trait that they share, the kinds that ship, and the text that names them.

mod adversary;
mod composed;
mod explain;
mod interface;
mod loading;
mod scores;
mod searching;
mod simple;

pub(crate) use adversary::Adversary;
pub(crate) use composed::{
    filtered::{Filtered, Selection, shortlisted},
    on_threads::judge_for,
};
pub(crate) use explain::{Explained, Explanation};
pub(crate) use interface::takes_one_batch;
pub use interface::{Agent, Decision};
pub use loading::{own::OwnAgent, player::Player, snapshot::Snapshot};
pub(crate) use loading::{player::on_cpu, source::Source};
pub use scores::Scores;
pub(crate) use searching::plan::plan;
pub use simple::Fallible;
pub(crate) use simple::network::NetworkAgent;
