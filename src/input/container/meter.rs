//! Stops a stream that gives more than it may.

use std::cell::Cell;
use std::io::{self, Read};

use crate::base::limits::{self, Exceeded};

/// Fails once more has been read than an allowance, which several streams can share.
pub(crate) struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
    /// The limit that the allowance stands for, and its unit, for the error.
    limit: u64,
    unit: &'static str,
}

impl<'a, R> Metered<'a, R> {
    pub(crate) fn new(stream: R, allowance: &'a Cell<u64>, limit: u64, unit: &'static str) -> Self {
        Self {
            stream,
            allowance,
            limit,
            unit,
        }
    }

    /// Counts against what one file may expand to.
    pub(crate) fn expansion(stream: R, allowance: &'a Cell<u64>) -> Self {
        Self::new(
            stream,
            allowance,
            limits::EXPANDED_BYTES,
            "bytes after expansion",
        )
    }

    pub(crate) fn into_inner(self) -> R {
        self.stream
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(count as u64) else {
            let limit = format!("{} {}", self.limit, self.unit);
            return Err(io::Error::other(Exceeded(limit)));
        };
        self.allowance.set(left);
        Ok(count)
    }
}

/// All of a stream, for a format that cannot be read in one pass.
pub(super) fn hold(stream: impl Read, unit: &'static str) -> io::Result<Vec<u8>> {
    let allowance = Cell::new(limits::HELD_BYTES);
    let mut bytes = Vec::new();
    Metered::new(stream, &allowance, limits::HELD_BYTES, unit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
