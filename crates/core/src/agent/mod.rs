//! Agents: the one trait that they share, the kinds that ship, and the text that names them.

mod adversary;
mod composed;
mod explain;
mod holding;
mod interface;
mod loading;
mod scores;
mod searching;
mod simple;

pub(crate) use adversary::Adversary;
#[cfg(test)]
pub(crate) use composed::filtered::shortlisted;
pub(crate) use composed::{
    filtered::{Filtered, Selection},
    on_threads::judge_for,
    preview_limit::limit_preview,
};
pub(crate) use explain::{Explained, Explanation};
pub use holding::score_with_hold;
pub(crate) use interface::takes_one_batch;
pub use interface::{Agent, Decision};
pub use loading::{
    choice::AgentChoice,
    own::{OwnAgent, VisiblePieces},
    player::Player,
    snapshot::Snapshot,
    usual,
};
pub(crate) use loading::{player::on_cpu, source::Source};
pub(crate) use scores::PerAction;
pub use scores::Scores;
pub(crate) use searching::plan::plan;
pub use simple::Fallible;
pub(crate) use simple::network::NetworkAgent;
