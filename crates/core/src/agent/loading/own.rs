//! An agent of a program's own, which a name can stand for.

use std::sync::Arc;

use crate::{agent::Agent, game::Rules};

/// An agent of your own, for a [`Snapshot`](crate::agent::Snapshot). Its name then works wherever a
/// model file's does. Its scores are taken as logits in a hybrid, and as values by an autopsy that
/// it judges.
#[derive(Clone)]
pub struct OwnAgent {
    /// What plays.
    pub agent: Arc<dyn Agent>,
    /// Text that changes whenever its play does. Stored results are reused only while it is the same.
    pub fingerprint: String,
    /// Its usual rules, if it cannot play on a higher board.
    pub made_for: Option<Rules>,
    /// Whether it heeds the pieces that a preview shows.
    pub uses_preview: bool,
}
