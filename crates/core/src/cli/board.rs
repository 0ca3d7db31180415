//! `--board`.

use std::path::{Path, PathBuf};

use crate::{
    Error, Progress, Result,
    game::{Board, Rules},
    store,
};

const MAX_BYTES: u64 = 1 << 16;

#[derive(clap::Args)]
pub(super) struct BoardFlag {
    /// A file with a drawing (top row first, # for filled and . for empty), a printed array or a
    /// fumen code; - reads standard input [default: the empty board]
    #[arg(long, value_name = "FILE")]
    board: Option<PathBuf>,
}

impl BoardFlag {
    /// The board, which must be one that a game under `rules` can reach.
    pub fn read(&self, rules: Rules, progress: &dyn Progress) -> Result<Board> {
        let (name, text) = match self.board.as_deref() {
            None => return Ok(Board::EMPTY),
            Some(path) if path == Path::new("-") => {
                let name = Path::new("standard input");
                (name, store::text_from(std::io::stdin().lock(), name, MAX_BYTES)?)
            }
            Some(path) => (path, store::read_text(path, MAX_BYTES)?),
        };
        if text.trim().is_empty() {
            progress.note(&format!("{} is empty, so this is the empty board", name.display()));
        }
        let board: Board = text.parse().map_err(|cause| Error::in_file(name, cause))?;
        if let Some(row) = board.covered_empty_row() {
            let fault = format!(
                "row {} from the floor is empty under a filled one, which no game reaches; leave out the falling piece, or if the rows are written floor first, put the top row first",
                row + 1
            );
            return Err(Error::in_file(name, fault));
        }
        rules
            .check(&board)
            .map_err(|cause| Error::in_file(name, format!("{cause}; give a larger --height")))?;
        Ok(board)
    }
}
