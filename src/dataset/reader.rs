//! Parquet to rows, from our shards or from users' files. Every row is checked.

use std::{fs::File, path::Path};

use parquet::{
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    file::reader::{FileReader, RowGroupReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};

use super::{Row, Table, manifest::MAX_FILE_ROWS};
use crate::{
    Error, Result,
    agent::Scores,
    game::{ACTIONS, Board, Piece, Placement, Rules, WIDTH},
    guard,
    store::cancel,
};

/// Rows decoded at once.
const BATCH: usize = 8192;

/// Reads every row, with its scores if `with_scores`.
pub(super) fn read_table(path: &Path, rules: Rules, with_scores: bool) -> Result<Table> {
    let mut table = Table::default();
    each_group(path, |group, rows| {
        let [mut games, mut boards, mut pieces, mut actions] =
            match [("game", 1), ("board", WIDTH), ("piece", 1), ("action", 1)]
                .map(|(name, length)| Column::open(group, name, length))
            {
                [Ok(a), Ok(b), Ok(c), Ok(d)] => [a, b, c, d],
                columns => {
                    return Err(columns.into_iter().find_map(Result::err).unwrap_or_default());
                }
            };
        let mut scores = with_scores.then(|| Column::open(group, "scores", ACTIONS)).transpose()?;
        for start in (0..rows).step_by(BATCH).take_while(|_| !cancel::requested()) {
            let (count, first) = (BATCH.min(rows - start), table.rows.len());
            table.games.extend(games.integers(count, first)?);
            let (boards, pieces, actions) = (
                boards.integers(count, first)?,
                pieces.integers(count, first)?,
                actions.integers(count, first)?,
            );
            for (i, board) in boards.as_chunks().0.iter().enumerate() {
                let row = check_row(rules, board, pieces[i], actions[i]);
                table.rows.push(row.map_err(|cause| format!("row {}: {cause}", first + i))?);
            }
            if let Some(scores) = &mut scores {
                let placements = || (0..).map_while(Placement::from_action);
                table.scores.extend(
                    scores
                        .floats(count, first)?
                        .chunks(ACTIONS)
                        .map(|row| placements().zip(row.iter().copied()).collect::<Scores>()),
                );
            }
        }
        Ok(())
    })?;
    cancel::check().map(|()| table)
}

/// Reads only each row's game.
pub(super) fn read_games(path: &Path) -> Result<Vec<i64>> {
    let mut games = Vec::new();
    each_group(path, |group, rows| {
        games.extend(Column::open(group, "game", 1)?.integers(rows, games.len())?);
        Ok(())
    })?;
    Ok(games)
}

fn each_group(
    path: &Path,
    mut visit: impl FnMut(&dyn RowGroupReader, usize) -> Result<(), String>,
) -> Result<()> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let read = || {
        let reader = SerializedFileReader::new(file).map_err(damaged)?;
        let mut total = 0u64;
        for index in 0..reader.num_row_groups() {
            let group = reader.get_row_group(index).map_err(damaged)?;
            let rows = group.metadata().num_rows() as u64;
            total = total.saturating_add(rows);
            if total > MAX_FILE_ROWS {
                return Err(format!(
                    "it has more than {MAX_FILE_ROWS} rows, the limit for one file; write several files"
                ));
            }
            visit(&*group, rows as usize)?;
        }
        Ok(())
    };
    guard::catch(read)
        .unwrap_or_else(|cause| Err(damaged(cause)))
        .map_err(|cause| Error::in_file(path, cause))
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("not a whole Parquet file ({cause}); copy or write it again")
}

#[inline]
fn check_row(rules: Rules, board: &[i64; WIDTH], piece: i64, action: i64) -> Result<Row, String> {
    if board.iter().any(|column| column >> Board::MAX_HEIGHT != 0) {
        return Err(format!(
            "the board {board:?} is not ten bitmasks of {} rows",
            Board::MAX_HEIGHT
        ));
    }
    let board = Board::from_columns(board.map(|column| column as u32))
        .map_err(|cause| cause.to_string())?;
    rules.check(&board).map_err(|cause| format!("{cause}; give the right --height"))?;
    let piece = *usize::try_from(piece)
        .ok()
        .and_then(|index| Piece::ALL.get(index))
        .ok_or_else(|| format!("piece is {piece}; it must be from 0 to 6"))?;
    let placement = usize::try_from(action)
        .ok()
        .and_then(Placement::from_action)
        .filter(|&placement| piece.placements().contains(placement));
    let placement =
        placement.ok_or_else(|| format!("action {action} is not a placement of {piece}"))?;
    if board.height() + 4 > rules.height() && rules.land(&board, piece, placement).is_none() {
        return Err(format!("action {action} loses under {rules}; check --height and --overflow"));
    }
    Ok(Row { board, piece, action: placement })
}

/// A column whose rows each hold `length` values, none of them null.
struct Column {
    reader: ColumnReader,
    layout: Layout,
}

struct Layout {
    name: &'static str,
    length: usize,
    /// The definition level of a value that is there.
    present: i16,
}

impl Column {
    fn open(group: &dyn RowGroupReader, name: &'static str, length: usize) -> Result<Self, String> {
        let columns = group.metadata().schema_descr().columns();
        let is_named = |column: &ColumnDescriptor| {
            column.path().parts().first().is_some_and(|root| root == name)
        };
        let index = columns.iter().position(|column| is_named(column));
        let index = index.ok_or_else(|| {
            format!("it has no column {name:?}; a dataset needs game, board, piece and action")
        })?;
        if columns[index].max_rep_level() != i16::from(length > 1) {
            return Err(format!(
                "{name} must be {}",
                if length > 1 {
                    format!("a list of {length} numbers")
                } else {
                    "one number a row".into()
                }
            ));
        }
        let layout = Layout { name, length, present: columns[index].max_def_level() };
        Ok(Self { reader: group.get_column_reader(index).map_err(damaged)?, layout })
    }

    /// The values of the next `count` rows, of which the first is row `first` of the file.
    fn integers(&mut self, count: usize, first: usize) -> Result<Vec<i64>, String> {
        match &mut self.reader {
            ColumnReader::Int32ColumnReader(reader) => {
                Ok(self.layout.read(reader, count, first)?.into_iter().map(i64::from).collect())
            }
            ColumnReader::Int64ColumnReader(reader) => self.layout.read(reader, count, first),
            _ => Err(format!("{} must hold integers; cast it before saving", self.layout.name)),
        }
    }

    fn floats(&mut self, count: usize, first: usize) -> Result<Vec<f32>, String> {
        match &mut self.reader {
            ColumnReader::FloatColumnReader(reader) => self.layout.read(reader, count, first),
            _ => Err(format!("{} must hold 32-bit floats", self.layout.name)),
        }
    }
}

impl Layout {
    fn read<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        count: usize,
        first: usize,
    ) -> Result<Vec<T::T>, String> {
        let Self { name, length, present } = *self;
        let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (rows, ..) = reader
            .read_records(count, Some(&mut defined), Some(&mut repeated), &mut values)
            .map_err(damaged)?;
        let is_list =
            |levels: &[i16]| levels.len() == length && levels[0] == 0 && !levels[1..].contains(&0);
        let ragged = repeated
            .chunks(length)
            .zip(repeated.iter().skip(length).step_by(length).chain([&0]))
            .position(|(levels, &next)| !is_list(levels) || next != 0);
        let null = defined.iter().position(|&level| level != present).map(|index| index / length);
        match (null, ragged) {
            (Some(row), _) if ragged.is_none_or(|ragged| row <= ragged) => Err(format!(
                "row {}: {name} is null, empty or holds a null; drop such rows",
                first + row
            )),
            (_, Some(row)) => {
                Err(format!("row {}: {name} must have {length} numbers", first + row))
            }
            _ if rows != count || values.len() != count * length => {
                Err(damaged(format!("{name} ends early")))
            }
            _ => Ok(values),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{agent::Agent, dataset::writer::to_parquet, game::samples, heuristic::published};

    proptest! {
        #![proptest_config(samples::config(20))]
        #[test]
        fn tables_round_trip((rules, positions) in samples::positions(300), with_scores: bool) {
            let mut table = Table::default();
            for (position, scores) in positions.iter().zip(published("bcts").unwrap().score(rules, &positions)) {
                if let Some(action) = scores.best() {
                    table.games.push(table.rows.len() as i64 / 7);
                    table.rows.push(Row { board: position.board, piece: position.piece, action });
                    table.scores.extend(with_scores.then_some(scores));
                }
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, to_parquet(&table, rules).unwrap()).unwrap();
            prop_assert_eq!(read_table(file.path(), rules, !table.scores.is_empty()).unwrap(), table);
        }
    }
}
