//! Boards drawn with a character for each cell.

use super::{Board, Row, WIDTH, is_ruler, lines, stack, words};
use crate::{Result, error::usage};

pub(super) fn read(text: &str) -> Result<Board> {
    if let Some((place, _)) = lines(text).find(|(_, row)| row.contains('@')) {
        return Err(usage!(
            "{place}: @ marks the piece that `suggest` drew; keep only the board's rows, with . in its place for the board before the move"
        ));
    }
    let is_frame = |c: char| "+-=".contains(c) || ('─'..='╿').contains(&c);
    // Where `_` is no row's empty cell, a line of them is a floor or a lid.
    let is_underline = |row: &str| words(row).concat().chars().all(|c| c == '_');
    let underlines_frame = lines(text).all(|(_, row)| is_underline(row) || !row.contains('_'));
    let text = text.replace("], [", "]/[").replace("],[", "]/[");
    let mut rows = Vec::new();
    for (place, row) in lines(&text) {
        let words = words(row);
        if words.concat().chars().all(is_frame)
            || (underlines_frame && is_underline(row))
            || is_ruler(&words)
        {
            continue;
        }
        // A list of strings holds a row in each.
        let per_row = match words.iter().all(|word| word.chars().count() == WIDTH) {
            true => 1,
            false => words.len(),
        };
        rows.extend(words.chunks(per_row).map(|words| {
            let cells = words.concat().chars().map(|c| cell(c, &place)).collect::<Result<_>>()?;
            Ok(Row { place: place.clone(), cells })
        }));
    }
    stack(rows)
}

fn cell(character: char, place: &str) -> Result<bool> {
    match character.to_ascii_uppercase() {
        '#' | 'X' | '1' | '█' | '■' | 'G' | 'I' | 'O' | 'T' | 'S' | 'Z' | 'J' | 'L' => Ok(true),
        '.' | '0' | '_' | '·' | '□' => Ok(false),
        _ => Err(usage!("{place}: {character:?} is not a cell; use # for filled and . for empty")),
    }
}
