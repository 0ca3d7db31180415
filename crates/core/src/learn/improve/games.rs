//! What self-play carries from one step to the next, and its place in a checkpoint.

use super::Walk;
use crate::{
    Result,
    game::{Board, WIDTH},
    learn::checkpoint::Arrays,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Games {
    pub walkers: Vec<Board>,
    /// The latest backups. Backup n is at n modulo the buffer's size.
    pub buffer: Vec<(Board, f32)>,
    /// The moving average of the weights.
    pub average: Vec<f32>,
}

impl Games {
    pub(super) fn save(&self, arrays: &mut Arrays) {
        let columns = |board: &Board| board.columns().map(|column| column as f32);
        arrays.put("averaged_parameters", self.average.clone());
        arrays.put("walkers", self.walkers.iter().flat_map(columns).collect());
        arrays.put(
            "buffer_boards",
            self.buffer.iter().flat_map(|(board, _)| columns(board)).collect(),
        );
        arrays.put("buffer_targets", self.buffer.iter().map(|&(_, target)| target).collect());
    }

    /// Takes what was saved after `steps` steps of `walk`.
    pub(super) fn restore(
        &mut self,
        walk: &Walk,
        steps: u64,
        arrays: &mut Arrays,
    ) -> Result<(), String> {
        let backups = walk.backups_in_buffer(steps);
        self.average = arrays.take("averaged_parameters", self.average.len())?;
        self.walkers = boards_from(walk, arrays, "walkers", self.walkers.len())?;
        self.buffer = boards_from(walk, arrays, "buffer_boards", backups)?
            .into_iter()
            .zip(arrays.take("buffer_targets", backups)?)
            .collect();
        Ok(())
    }
}

fn boards_from(
    walk: &Walk,
    arrays: &mut Arrays,
    name: &str,
    count: usize,
) -> Result<Vec<Board>, String> {
    let board = |columns: &[f32; WIDTH]| {
        let board = Board::from_columns(columns.map(|column| column as u32))?;
        walk.rules.check(&board).map(|()| board)
    };
    arrays
        .take(name, count * WIDTH)?
        .as_chunks()
        .0
        .iter()
        .map(board)
        .collect::<Result<_>>()
        .map_err(|cause| format!("in its {name}, {cause}"))
}
