//! Bytes from the outside: archives and compression, each within the limits.

mod archive;
mod content;
mod meter;
mod stream;
mod zstd;

pub use archive::walk_tar;
pub use content::{Content, Visit};
pub use meter::Metered;
pub use stream::{Sniffed, Wrapping};
