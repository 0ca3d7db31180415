//! Boards drawn with a character for each cell.

use super::rows::{Row, is_ruler, lines, stack, words};
use crate::{
    Result,
    error::{require, usage},
    game::{Board, WIDTH},
};

pub(super) fn read(text: &str) -> Result<Board> {
    if let Some((place, _)) = lines(text).find(|(_, row)| row.contains('@')) {
        return Err(usage!(
            "{place}: @ marks the piece that `suggest` drew; keep only the board's rows, with . in its place for the board before the move"
        ));
    }
    let text = text.replace("], [", "]/[").replace("],[", "]/[");
    let mut drawn: Vec<_> = lines(&text)
        .map(|(place, row)| (place, words(without_numpy_wrapper(row))))
        .filter(|(_, words)| !is_frame(words) && !is_ruler(words))
        .collect();
    // Where `_` is no row's empty cell, a line of them is the floor or the lid.
    let is_underline = |(_, words): &(String, Vec<&str>)| words.concat().chars().all(|c| c == '_');
    if drawn.iter().all(|line| is_underline(line) || !line.1.concat().contains('_')) {
        drawn.pop_if(|line| is_underline(line));
        drawn.drain(..drawn.iter().take_while(|line| is_underline(line)).count());
    }
    let mut rows = Vec::new();
    for (place, words) in drawn {
        // NumPy's `1.` is one cell and not two.
        let is_decimal = |word: &&str| word.contains('.') && word.parse::<f32>().is_ok();
        require!(
            words.len() == 1 || !words.iter().all(is_decimal),
            "{place} holds numbers, so every row must hold only numbers"
        );
        // A list of strings holds a row in each.
        let is_row = |word: &&str| word.chars().count() == WIDTH;
        let per_row = if words.iter().all(is_row) { 1 } else { words.len() };
        rows.extend(words.chunks(per_row).map(|words| {
            let cells = words.concat().chars().map(|c| cell(c, &place)).collect::<Result<_>>()?;
            Ok(Row { place: place.clone(), cells })
        }));
    }
    stack(rows)
}

fn without_numpy_wrapper(row: &str) -> &str {
    let row = row.trim().trim_start_matches("array(");
    row.split("dtype=").next().unwrap_or(row)
}

fn is_frame(words: &[&str]) -> bool {
    words.concat().chars().all(|c| "+-=".contains(c) || ('─'..='╿').contains(&c))
}

fn cell(character: char, place: &str) -> Result<bool> {
    match character.to_ascii_uppercase() {
        '#' | 'X' | '1' | '█' | '■' | 'G' | 'I' | 'O' | 'T' | 'S' | 'Z' | 'J' | 'L' => Ok(true),
        '.' | '0' | '_' | '·' | '□' => Ok(false),
        _ => Err(usage!("{place}: {character:?} is not a cell; use # for filled and . for empty")),
    }
}
