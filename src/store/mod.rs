//! Safe writes, locks, checksums, run identity and cancellation.

pub(crate) mod cancel;
mod file;
mod output;
mod shard;

pub(crate) use file::{
    Format, checksum, create_folder, file_checksum, from_json, is_newer, read, read_json,
    read_text, remove, text_from, to_json, write, write_json,
};
pub use output::Destination;
pub(crate) use output::{Claim, IDENTITY_FILE, Lock, Output, check_identity};
pub use shard::Shard;
