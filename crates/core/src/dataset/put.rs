//! Writing one column of a Parquet row group.

use parquet::{
    data_type::DataType,
    errors::{ParquetError, Result as ParquetResult},
    file::writer::SerializedRowGroupWriter,
};

/// Writes the next column: plain values if `length` is 1, and otherwise lists of that length.
pub(crate) fn put<T: DataType>(
    group: &mut SerializedRowGroupWriter<Vec<u8>>,
    values: &[T::T],
    length: usize,
) -> ParquetResult<()> {
    const LISTS: usize = 1024;
    let mut column = group
        .next_column()?
        .ok_or(ParquetError::General("more columns than the schema has".into()))?;
    if length == 1 {
        column.typed::<T>().write_batch(values, None, None)?;
    } else {
        let defined = vec![1; LISTS * length];
        let repeated: Vec<_> = (0..LISTS * length).map(|i| i16::from(i % length != 0)).collect();
        for values in values.chunks(LISTS * length) {
            let (defined, repeated) = (&defined[..values.len()], &repeated[..values.len()]);
            column.typed::<T>().write_batch(values, Some(defined), Some(repeated))?;
        }
    }
    column.close()
}
