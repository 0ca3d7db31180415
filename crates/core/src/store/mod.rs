//! Safe writes, locks, checksums, run identity and cancellation.

pub(crate) mod behaviour;
pub mod cancel;
mod cell;
mod claim;
mod file;
mod kind;
mod lock;
mod merge;
pub(crate) mod migrations;
mod output;
pub mod pattern;
mod shard;
mod typed;

pub(crate) use cell::training_folder;
pub use cell::{CELL_RESULT, CELL_RESULT_FILE};
pub(crate) use claim::IDENTITY_FILE;
pub use claim::{Claim, contents};
pub use file::{
    Format, checksum, file_checksum, from_json, is_newer, read, read_json, read_text, remove,
    remove_unfinished_files, text_from, to_json, write, write_json,
};
pub(crate) use file::{
    MAX_JSON_BYTES, RELEASE, check_format, create_folder, folder_of, remove_if_empty,
};
pub use kind::FileKind;
pub use lock::Lock;
pub(crate) use merge::merge;
pub(crate) use output::{Destination, Output, check_identity};
pub use shard::Shard;
pub(crate) use typed::typed_object;

/// The folder of an output folder's locks.
const LOCKS: &str = ".locks";
