//! Boards as network inputs. Every input is 0 or 1, so an encoding lists the indices that are on.
//! docs/formats.md gives the indices, which stored models depend on.

pub(super) mod changes;
mod columns;
mod context;
mod encoder;
mod input;
pub(crate) mod layout;
mod patterns;
mod rows;
mod shapes;
mod sparse;

pub(crate) use context::Context;
pub use encoder::Encoder;
pub use input::Input;
pub use sparse::Sparse;
pub(crate) use sparse::set_bits;
