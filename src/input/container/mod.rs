//! Bytes from the outside: archives and compression, each within the limits.

mod archive;
mod content;
mod meter;
mod stream;
mod zstd;

pub(crate) use archive::walk_tar;
pub(crate) use content::{Content, Visit};
pub(crate) use meter::Metered;
pub(crate) use stream::{Sniffed, Wrapping, without_packing};
