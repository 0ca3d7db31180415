//! How much a search may spend on one move.

use std::time::{Duration, Instant};

use crate::store::cancel;

/// The most nodes for one move. It bounds a tree's memory, so it also holds under a limit on time.
pub(in crate::agent) const MAX_NODES: u64 = 200_000;
const USUAL_NODES: u64 = 300;

/// A node is one board and piece whose placements are scored.
#[derive(Clone, Copy)]
pub(in crate::agent) struct Budget {
    nodes: u64,
    time: Option<Duration>,
}

/// What is left of a budget.
pub(in crate::agent) struct Purse {
    nodes: u64,
    deadline: Option<Instant>,
}

impl Budget {
    pub fn new(nodes: Option<u64>, milliseconds: Option<u64>) -> Self {
        let usual = if milliseconds.is_some() { MAX_NODES } else { USUAL_NODES };
        Self { nodes: nodes.unwrap_or(usual), time: milliseconds.map(Duration::from_millis) }
    }

    pub fn nodes(self) -> u64 {
        self.nodes
    }

    pub fn open(self) -> Purse {
        Purse { nodes: self.nodes, deadline: self.time.map(|time| Instant::now() + time) }
    }
}

impl Purse {
    pub fn spend(&mut self, nodes: usize) {
        self.nodes = self.nodes.saturating_sub(nodes as u64);
    }

    pub fn is_empty(&self) -> bool {
        self.nodes == 0
            || cancel::requested()
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
