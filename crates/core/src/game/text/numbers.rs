//! Boards as lists of numbers, as programs print them.

use super::rows::{Row, is_ruler, lines, stack, words};
use crate::{
    Result,
    error::{require, usage},
    game::{Board, WIDTH},
};

/// The board in `text`, or `None` if it is not made of numbers.
pub(super) fn read(text: &str) -> Option<Result<Board>> {
    let brackets = between_brackets(text);
    let groups: Vec<_> = match brackets {
        Some(inner) => {
            (1..).zip(inner.split(']')).map(|(n, list)| (format!("list {n}"), list)).collect()
        }
        None => lines(text).collect(),
    };
    let mut lists = Vec::new();
    for (place, group) in groups {
        let mut words = words(group);
        // NumPy prints a number in a plain list as `np.int32(7)`.
        words.retain(|word| !word.starts_with("np."));
        if !words.is_empty() && (brackets.is_some() || !lists.is_empty() || !is_ruler(&words)) {
            lists.push((place, words.into_iter().map(number).collect::<Option<Vec<_>>>()?));
        }
    }
    // A drawing in digits has one word on each line.
    let is_nested = brackets.is_some_and(|inner| inner.contains('['));
    (lists.iter().any(|(_, numbers)| numbers.len() > 1))
        .then(|| board(&lists, brackets.is_some(), is_nested))
}

/// What lies inside the outermost brackets, if the rest is only a wrapper such as `array(` before
/// them and `, dtype=uint8)` after.
fn between_brackets(text: &str) -> Option<&str> {
    let (before, rest) = text.split_once('[')?;
    let (inner, after) = rest.rsplit_once(']')?;
    let is_wrapper =
        |part: &str| part.contains('=') || !part.contains(|c: char| c == '#' || c.is_ascii_digit());
    (is_wrapper(before) && is_wrapper(after)).then_some(inner)
}

fn number(word: &str) -> Option<f64> {
    match word.to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        other => other.parse().ok(),
    }
}

fn board(lists: &[(String, Vec<f64>)], has_brackets: bool, is_nested: bool) -> Result<Board> {
    for (place, numbers) in lists {
        if let Some(number) = numbers.iter().find(|number| **number < 0.0 || number.fract() != 0.0)
        {
            return Err(usage!(
                "{place}: {number} is not a cell; use 0 for empty and a whole number above 0 for filled"
            ));
        }
    }
    let row = |place: String, numbers: &[f64]| {
        Ok(Row { place, cells: numbers.iter().map(|&number| number != 0.0).collect() })
    };
    match lists {
        // Ten of 0 and 1 give the same board as columns and as a row.
        [(_, numbers)] if numbers.len() == WIDTH && !is_nested => {
            require!(
                has_brackets || numbers.iter().all(|&number| number <= 1.0),
                "ten numbers may be the columns' bitmasks or one row; put them in [ ] for columns, or in [[ ]] for a row"
            );
            Board::from_columns(std::array::from_fn(|column| numbers[column] as u32))
        }
        [(_, numbers)] if numbers.len() % WIDTH == 0 => stack(
            (1..).zip(numbers.chunks(WIDTH)).map(|(n, numbers)| row(format!("row {n}"), numbers)),
        ),
        _ => stack(lists.iter().map(|(place, numbers)| row(place.clone(), numbers))),
    }
}
