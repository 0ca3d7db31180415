//! Boards as text.

use std::{fmt, str::FromStr};

use super::{Board, WIDTH};
use crate::{
    Error, Result,
    error::{require, usage},
};

impl Board {
    /// Row `row` from the floor, as `#` and `.`.
    pub(crate) fn row_text(&self, row: u32) -> String {
        self.columns.iter().map(|column| if column >> row & 1 == 1 { '#' } else { '.' }).collect()
    }
}

/// Top row first, rows split by `/`, with no empty rows on top.
impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = (0..self.height()).rev().map(|row| self.row_text(row)).collect();
        f.pad(&rows.join("/"))
    }
}

impl fmt::Debug for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Board({self})")
    }
}

/// Reads rows from the top down, split by line ends or `/`.
///
/// A filled cell is `#`, `x`, `1` or a piece's letter; an empty one is `.`, `0` or `_`. Walls,
/// separators and brackets are skipped, so CSV and printed NumPy arrays read the same.
impl FromStr for Board {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut columns = [0u32; WIDTH];
        for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
            for (part, row) in (1..).zip(content.split('/')) {
                let place = || match content.contains('/') {
                    true => format!("line {line}, row {part}"),
                    false => format!("line {line}"),
                };
                let cells = read_row(row).map_err(|stranger| {
                    usage!(
                        "{}: {stranger:?} is not a cell; use # for filled and . for empty",
                        place()
                    )
                })?;
                if cells.is_empty() {
                    continue;
                }
                require!(
                    cells.len() == WIDTH,
                    "{} has {} cells; a row needs {WIDTH}",
                    place(),
                    cells.len()
                );
                require!(
                    cells.contains(&false),
                    "{} is full, and full rows vanish; remove it",
                    place()
                );
                for (column, filled) in columns.iter_mut().zip(cells) {
                    *column = *column << 1 | u32::from(filled);
                    require!(
                        *column >> Self::MAX_HEIGHT == 0,
                        "{}: the stack is more than {} rows high",
                        place(),
                        Self::MAX_HEIGHT
                    );
                }
            }
        }
        Self::from_columns(columns)
    }
}

/// The cells of one row, or the first character that is neither a cell nor decoration.
fn read_row(row: &str) -> Result<Vec<bool>, char> {
    let row = row.trim().trim_start_matches("array(");
    let row = row.split("dtype=").next().unwrap_or(row);
    let words: Vec<_> = row
        .split(|c: char| c.is_whitespace() || "|,;[]()\"'".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    // In a row of ten words each is one value, so NumPy's `1.` is one cell and not two.
    let value = |word: &&str| match word.to_ascii_lowercase().as_str() {
        "true" => Some(true),
        "false" => Some(false),
        number => number.parse::<f32>().ok().filter(|&v| v == 0.0 || v == 1.0).map(|v| v == 1.0),
    };
    if words.len() > 1
        && let Some(cells) = words.iter().map(value).collect::<Option<Vec<_>>>()
        && words
            .iter()
            .all(|word| word.len() == 1 || !word.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Ok(cells);
    }
    let cell = |c: char| match c.to_ascii_uppercase() {
        '#' | 'X' | '1' | 'I' | 'O' | 'T' | 'S' | 'Z' | 'J' | 'L' => Ok(true),
        '.' | '0' | '_' => Ok(false),
        _ => Err(c),
    };
    words.concat().chars().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::game::samples;

    #[test]
    fn every_spelling_gives_the_same_board() {
        let board: Board = "#........./##.#######".parse().unwrap();
        assert_eq!(board.columns(), &[3, 1, 0, 1, 1, 1, 1, 1, 1, 1]);
        for text in [
            "\u{feff}..........\r\n#.........\r\n##.#######\r\n",
            "\n  |x_________|\n\n\t|XJ_lloossz|\n",
            "1,0,0,0,0,0,0,0,0,0\n1;1;0;1;1;1;1;1;1;1",
            "[[1 0 0 0 0 0 0 0 0 0]\n [1 1 0 1 1 1 1 1 1 1]]",
            "[[1. 0. 0. 0. 0. 0. 0. 0. 0. 0.]\n [1. 1. 0. 1. 1. 1. 1. 1. 1. 1.]]",
            "array([[1, 0, 0, 0, 0, 0, 0, 0, 0, 0],\n [1, 1, 0, 1, 1, 1, 1, 1, 1, 1]], dtype=uint8)",
            "1000000000\r1101111111",
            "[[True False False False False False False False False False]\n 1 1 0 1 1 1 1 1 1 1]",
        ] {
            assert_eq!(text.parse::<Board>().unwrap(), board, "{text}");
        }
    }

    #[test]
    fn errors_give_the_line() {
        for (text, expected) in [
            ("#.........\n\n###", "line 3 has 3 cells"),
            ("#........./##", "line 1, row 2 has 2 cells"),
            ("#........?", "line 1: '?'"),
            ("##########", "line 1 is full"),
            (&"#.........\n".repeat(25), "line 25: the stack"),
        ] {
            let message = text.parse::<Board>().unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    proptest! {
        #![proptest_config(samples::config(256))]
        #[test]
        fn text_round_trips((_, positions) in samples::positions(1)) {
            let board = positions[0].board;
            prop_assert_eq!(board.to_string().parse::<Board>().unwrap(), board);
        }
    }
}
