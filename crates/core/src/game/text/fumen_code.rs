//! Fumen codes, in which players share boards.

use fumen::{CellColor, Fumen};
use percent_encoding::percent_decode_str;

use super::rows::{Row, stack};
use crate::{Result, error::usage, game::Board, guard};

/// The first page's field of the code or the link in `text`, or `None` if it holds neither.
pub(super) fn read(text: &str) -> Option<Result<Board>> {
    let text = percent_decode_str(text).decode_utf8_lossy();
    let (_, rest) = text.split_once("115@")?;
    let data = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"+/?".contains(c)).next()?;
    // The decoder can panic on a damaged code.
    let code =
        guard::catch(|| Fumen::decode(&format!("v115@{data}"))).ok().and_then(|code| code.ok());
    let Some(page) = code.and_then(|code| code.pages.into_iter().next()) else {
        return Some(Err(usage!("it is not a whole fumen code; copy it again")));
    };
    Some(stack(page.field.iter().enumerate().rev().map(|(row, cells)| {
        Ok(Row {
            place: format!("row {} from the floor", row + 1),
            cells: cells.iter().map(|&cell| cell != CellColor::Empty).collect(),
        })
    })))
}
