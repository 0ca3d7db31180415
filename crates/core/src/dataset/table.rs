//! Rows as they are held in memory.

use crate::{
    agent::Scores,
    game::{Board, Piece, Placement},
};

/// A position and the teacher's choice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Row {
    pub board: Board,
    pub piece: Piece,
    pub action: Placement,
}

/// Rows of one file.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Table {
    pub rows: Vec<Row>,
    /// Each row's game. A game's rows are written together and in order.
    pub games: Vec<i64>,
    /// Each row's scores, or nothing if they are not stored.
    pub scores: Vec<Scores>,
}

impl Table {
    pub(super) fn first(&self, rows: usize) -> Self {
        Self {
            rows: self.rows[..rows].into(),
            games: self.games.iter().take(rows).copied().collect(),
            scores: self.scores.iter().take(rows).copied().collect(),
        }
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.rows.extend(&other.rows);
        self.games.extend(&other.games);
        self.scores.extend(&other.scores);
    }
}
