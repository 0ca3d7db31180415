//! Boards as text.

mod drawing;
mod fumen_code;
mod numbers;
mod rows;

use std::{fmt, str::FromStr};

use super::Board;
use crate::{Error, Result};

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

/// Reads a board in any of three forms. Rows go from the top down, and empty ones on top are optional.
///
/// - A drawing, with rows split by line ends or `/`. A filled cell is `#`, `x`, `1` or a piece's
///   letter, and an empty one is `.`, `0` or `_`. Walls and a floor are skipped.
/// - Numbers, as CSV, JSON, NumPy and PyTorch print them, where 0 is empty. A flat list of just ten
///   is the columns' bitmasks.
/// - A fumen code, of which it takes the first page's field.
///
/// ```
/// use minolab_core::game::Board;
///
/// let board: Board = "#........./##.#######".parse()?;
/// assert_eq!(board, "[3, 1, 0, 1, 1, 1, 1, 1, 1, 1]".parse()?);
/// # Ok::<(), minolab_core::Error>(())
/// ```
impl FromStr for Board {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        (fumen_code::read(&text)).unwrap_or_else(|| {
            drawing::read(&text).or_else(|cause| numbers::read(&text).unwrap_or(Err(cause)))
        })
    }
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
            "┌──────────┐\n│█·········│\n│██·███████│\n└──────────┘\n 0123456789",
            "____________\n|G.........|\n|GG.GGGGGGG|\n|__________|",
            r###"["#.........", "##.#######"]"###,
            "[['#','.','.','.','.','.','.','.','.','.'], ['#','#','.','#','#','#','#','#','#','#']]",
            "0,1,2,3,4,5,6,7,8,9\n4,0,0,0,0,0,0,0,0,0\n7,7,0,1,2,3,4,5,6,7",
            "tensor([[[1., 0., 0., 0., 0.,\n 0., 0., 0., 0., 0.],\n [1., 1., 0., 1., 1.,\n 1., 1., 1., 1., 1.]]],\n device='cuda:0')",
            "1.0e+00 0 0 0 0 0 0 0 0 0 255 255 0 255 255 255 255 255 255 255",
            "[np.int32(3), np.int32(1), 0, 1, 1, 1, 1, 1, 1, 1]",
            "{\"board\": [3, 1, 0, 1, 1, 1, 1, 1, 1, 1]}",
            "array([3, 1, 0, 1, 1, 1, 1, 1, 1, 1], dtype=int32)",
            "array(['#.........', '##.#######'], dtype='<U10')",
            "[[1. 0. 0. 0. 0.\n 0. 0. 0. 0. 0.]\n [1. 1. 0. 1. 1.\n 1. 1. 1. 1. 1.]]",
            "v115@RhA8IeB8AeG8JeAgH",
            "https://fumen.zui.jp/?v115@RhA8IeB8?AeG8JeAgH#english.js\n",
            "https://example.org/board?d=v115%40RhA8IeB8%3FAeG8JeAgH&page=1",
            "https%3A%2F%2Ffumen.zui.jp%2F%3Fv115%40RhA8IeB8%3fAeG8JeAgH",
            "[[True False False False False False False False False False]\n 1 1 0 1 1 1 1 1 1 1]",
        ] {
            assert_eq!(text.parse::<Board>().unwrap(), board, "{text}");
        }
    }

    #[test]
    fn a_link_may_escape_any_character_of_a_fumen_code() {
        let boards = samples::seeded(Default::default(), 500, 0);
        let mut escaped = String::new();
        for board in boards.iter().map(|position| position.board) {
            let mut code = fumen::Fumen::default();
            let field = &mut code.add_page().field;
            for (row, column) in (0..20).flat_map(|row| (0..10).map(move |column| (row, column))) {
                if board.columns[column] >> row & 1 == 1 {
                    field[row][column] = fumen::CellColor::Grey;
                }
            }
            let code = code.encode();
            let query =
                percent_encoding::utf8_percent_encode(&code, percent_encoding::NON_ALPHANUMERIC);
            assert_eq!(format!("https://example.org/?d={query}").parse::<Board>().unwrap(), board);
            escaped.extend(query);
        }
        assert!(["%2B", "%2F"].iter().all(|escape| escaped.contains(escape)));
    }

    #[test]
    fn underscores_between_rows_are_an_empty_row() {
        let board: Board = "#........./__________/##.#######".parse().unwrap();
        assert_eq!(board.covered_empty_row(), Some(1));
    }

    #[test]
    fn errors_give_the_line() {
        for (text, expected) in [
            ("#.........\n\n###", "line 3 has 3 cells"),
            ("#........./##", "line 1, row 2 has 2 cells"),
            ("#........?", "line 1: '?'"),
            ("1000000000\n110111111", "line 2 has 9 cells"),
            ("Rules: 10×20\n|.@@@......|", "line 2: @ marks the piece that `suggest` drew"),
            ("3 1 0 1 1 1 1 1 1 1", "the columns' bitmasks or one row"),
            ("[[0, 2, 0], [2, 2, 0]]", "list 1 has 3 cells"),
            ("[0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0]", "0.5 is not a cell"),
            ("[[-1, -1, 0, 0, 0, 0, 0, 0, 0, 0]]", "-1 is not a cell"),
            ("[99999999999, 0, 0, 0, 0, 0, 0, 0, 0, 0]", "the limit is 24"),
            ("v115@Rh", "not a whole fumen code"),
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
