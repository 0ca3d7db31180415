//! Parquet columns of lists of ten numbers, encoded a page at a time. The crate's general writer
//! works out each value's nesting, which takes longer than playing the games.

use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    errors::Result,
    file::{
        metadata::ColumnChunkMetaData,
        writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};
use prost::encoding::encode_varint;

use super::table::Row;
use crate::game::WIDTH;

/// Lists in a page.
const PAGE: usize = 8192;

/// What a column holds of each board. Its cells are stored as they are. Its heights and holes are stored
/// as indices into a dictionary of 0 to 255, which makes each one a byte.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    Cells,
    Heights,
    Holes,
}

/// Appends the column that holds `list` of each of `rows`.
pub(super) fn append(
    group: &mut SerializedRowGroupWriter<Vec<u8>>,
    column: ColumnDescPtr,
    list: List,
    rows: &[Row],
) -> Result<()> {
    let in_bytes = list != List::Cells;
    let mut sink = TrackedWrite::new(Vec::new());
    let (mut pages, mut zstd) =
        (SerializedPageWriter::new(&mut sink), zstd::bulk::Compressor::new(1)?);
    let (mut plain_size, mut first_data) = (0, 0);
    let mut write = |body: &[u8], page: &dyn Fn(Bytes) -> Page| {
        let written =
            pages.write_page(CompressedPage::new(page(zstd.compress(body)?.into()), body.len()))?;
        plain_size += written.uncompressed_size;
        Result::<u64>::Ok(written.bytes_written)
    };
    if in_bytes {
        let numbers: Vec<_> = (0..256i32).flat_map(i32::to_le_bytes).collect();
        first_data = write(&numbers, &|buf| Page::DictionaryPage {
            buf,
            num_values: 256,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
    }
    let encoding = if in_bytes { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
    let mut body = Vec::new();
    for rows in rows.chunks(PAGE) {
        body.clear();
        levels(rows.len() * WIDTH, &mut body);
        values(list, rows, &mut body);
        write(&body, &|buf| Page::DataPage {
            buf,
            num_values: (rows.len() * WIDTH) as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
    }
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
        .set_compression(Compression::ZSTD(Default::default()))
        .set_num_values((rows.len() * WIDTH) as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(plain_size as i64)
        .set_dictionary_page_offset(in_bytes.then_some(0))
        .set_data_page_offset(first_data as i64)
        .build()?;
    let close = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows.len() as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&bytes, close)
}

/// The repetition and definition levels of `count` numbers, each run after its length in bytes.
fn levels(count: usize, out: &mut Vec<u8>) {
    // A bit for each number, clear for the first of a list. Four lists fill five bytes.
    const REPEATED: [u8; 5] = [0xfe, 0xfb, 0xef, 0xbf, 0xff];
    let (mut repeated, mut defined) = (Vec::new(), Vec::new());
    encode_varint((count.div_ceil(8) << 1 | 1) as u64, &mut repeated);
    repeated.extend(&REPEATED.repeat(count.div_ceil(40))[..count.div_ceil(8)]);
    encode_varint((count << 1) as u64, &mut defined);
    defined.push(1);
    for run in [repeated, defined] {
        out.extend((run.len() as u32).to_le_bytes());
        out.extend(run);
    }
}

fn values(list: List, rows: &[Row], out: &mut Vec<u8>) {
    let (count, in_bytes) = (rows.len() * WIDTH, list != List::Cells);
    if in_bytes {
        // The bits in an index, and the header of one packed run of whole groups of eight.
        out.push(8);
        encode_varint((count.div_ceil(8) << 1 | 1) as u64, out);
    }
    let start = out.len();
    out.resize(start + if in_bytes { count.next_multiple_of(8) } else { 4 * count }, 0);
    crate::simd::natively(
        #[inline(always)]
        || {
            let out = &mut out[start..];
            if in_bytes {
                for (out, Row { board, .. }) in out.as_chunks_mut::<WIDTH>().0.iter_mut().zip(rows)
                {
                    let numbers =
                        if list == List::Heights { board.heights() } else { board.hole_counts() };
                    out.iter_mut().zip(numbers).for_each(|(out, number)| *out = number as u8);
                }
            } else {
                for (out, row) in out.as_chunks_mut::<{ 4 * WIDTH }>().0.iter_mut().zip(rows) {
                    let words = out.as_chunks_mut().0.iter_mut().zip(row.board.columns());
                    words.for_each(|(out, number)| *out = number.to_le_bytes());
                }
            }
        },
    );
}
