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
    /// What it heeds beside the board and the piece.
    pub sees: VisiblePieces,
}

/// What an agent heeds beside the board and the piece. Its results say what it could not see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VisiblePieces {
    /// The most pieces of a preview that it uses. It is shown no more.
    pub preview: usize,
    /// Whether it knows what a hold gives.
    pub hold: bool,
    /// False if what is left in the bag could help it, and it is not shown that.
    pub bag: bool,
}

impl VisiblePieces {
    /// It misses nothing.
    pub const ALL: Self = Self { preview: crate::game::MAX_PREVIEW, hold: true, bag: true };
}
