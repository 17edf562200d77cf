//! The limits on input, set well above real use. docs/inputs.md lists them for users.

const MIB: u64 = 1 << 20;

pub const FILE_BYTES: u64 = 2048 * MIB;
pub const EXPANDED_BYTES: u64 = 4096 * MIB;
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
pub const FUNCTIONS: usize = 65_536;
pub const GPUS: usize = 4096;
pub const MEASUREMENTS: usize = 100_000;
pub const NODES: u32 = 1024;
pub const CPUS: u32 = 16_384;
pub const HOSTS_IN_A_TEXT: usize = 256;

/// An input is past a limit. Unlike one unreadable member of an archive, this stops the run.
#[derive(Debug)]
pub struct Exceeded(pub String);

impl std::fmt::Display for Exceeded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "past the limit of {}", self.0)
    }
}

impl std::error::Error for Exceeded {}

pub fn within<T: PartialOrd + std::fmt::Display>(
    value: T,
    limit: T,
    unit: &str,
) -> Result<(), Exceeded> {
    if value > limit {
        Err(Exceeded(format!("{limit} {unit}")))
    } else {
        Ok(())
    }
}
