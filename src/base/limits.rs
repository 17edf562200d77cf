//! The limits on input, set well above real use. docs/inputs.md lists them for users.

use std::fmt::Display;

const MIB: u64 = 1 << 20;

pub const FILE_BYTES: u64 = 2048 * MIB;
/// All that one input expands to, over every compression in it.
pub const EXPANDED_BYTES: u64 = 4096 * MIB;
/// In folders and archives.
pub const ENTRIES: u64 = 1_000_000;
pub const LINE_BYTES: usize = 16 * MIB as usize;
/// An XML or JSON document, which unlike a log is held whole.
pub const DOCUMENT_BYTES: usize = 32 * MIB as usize;
/// What an xz or zstd stream may ask its decoder to allocate.
pub const WINDOW_BYTES: u64 = 128 * MIB;
/// Archives and compression inside each other.
pub const WRAPPINGS: usize = 6;
/// Folders, XML elements and PCI bridges inside each other.
pub const DEPTH: usize = 64;
/// PCI functions.
pub const FUNCTIONS: usize = 65_536;
pub const GPUS: usize = 4096;
pub const MEASUREMENTS: usize = 100_000;
/// NUMA nodes.
pub const NODES: u32 = 1024;
pub const CPUS: u32 = 16_384;
pub const HOSTS_IN_A_TEXT: usize = 256;

/// An input is past a limit. Unlike one unreadable member of an archive, this stops the run.
///
/// It holds the limit with its unit: "4096 GPUs".
#[derive(Debug, thiserror::Error)]
#[error("past the limit of {0}")]
pub struct Exceeded(pub String);

/// The limit itself is allowed.
pub fn within<T: PartialOrd + Display>(value: T, limit: T, unit: &str) -> Result<(), Exceeded> {
    if value > limit {
        return Err(Exceeded(format!("{limit} {unit}")));
    }
    Ok(())
}
