//! Safe writes, locks, checksums, run identity and cancellation.

pub(crate) mod cancel;
mod claim;
mod file;
mod first_release;
mod kind;
mod lock;
mod output;
pub(crate) mod pattern;
mod shard;
mod typed;

pub(crate) use claim::{Claim, IDENTITY_FILE};
pub(crate) use file::{
    Format, MAX_JSON_BYTES, check_format, checksum, create_folder, file_checksum, folder_of,
    from_json, is_newer, read, read_json, read_text, remove, remove_if_empty, sweep, text_from,
    to_json, write, write_json,
};
pub(crate) use kind::FileKind;
pub(crate) use lock::Lock;
pub use output::Destination;
pub(crate) use output::{Output, check_identity};
pub use shard::Shard;
pub(crate) use typed::typed_object;

/// The folder of an output folder's locks.
const LOCKS: &str = ".locks";
