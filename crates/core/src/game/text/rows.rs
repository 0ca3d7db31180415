//! The rows of a text, and the board that they make.

use crate::{
    Result,
    error::require,
    game::{Board, WIDTH},
};

/// A row's cells, and where it stands in the text, in words.
pub(super) struct Row {
    pub place: String,
    pub cells: Vec<bool>,
}

/// The board whose rows, from the top down, are `rows`.
pub(super) fn stack(rows: impl IntoIterator<Item = Result<Row>>) -> Result<Board> {
    let mut columns = [0u32; WIDTH];
    for row in rows {
        let Row { place, cells } = row?;
        require!(cells.len() == WIDTH, "{place} has {} cells; a row needs {WIDTH}", cells.len());
        require!(cells.contains(&false), "{place} is full, and full rows vanish; remove it");
        for (column, filled) in columns.iter_mut().zip(cells) {
            *column = *column << 1 | u32::from(filled);
            require!(
                *column >> Board::MAX_HEIGHT == 0,
                "{place}: the stack is more than {} rows high",
                Board::MAX_HEIGHT
            );
        }
    }
    Board::from_columns(columns)
}

/// The parts of `text` between line ends and `/`, each after its place in words.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (String, &str)> {
    (1..).zip(text.lines()).flat_map(|(line, content)| {
        let is_split = content.contains('/');
        (1..).zip(content.split('/')).map(move |(part, row)| match is_split {
            true => (format!("line {line}, row {part}"), row),
            false => (format!("line {line}"), row),
        })
    })
}

/// The words of a row, without walls, separators, brackets and quotes.
pub(super) fn words(row: &str) -> Vec<&str> {
    let parts = row.split(|c: char| c.is_whitespace() || "|│┃║,;[]()\"'".contains(c));
    parts.filter(|word| !word.is_empty()).collect()
}

/// Whether `words` number the columns, as under `suggest`'s drawing and in the header of a CSV file.
pub(super) fn is_ruler(words: &[&str]) -> bool {
    ["0123456789", "1234567890", "12345678910"].contains(&words.concat().as_str())
}
