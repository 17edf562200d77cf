//! Reads a tar archive as a stream. Nothing is unpacked, so no name or link can lead anywhere.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};

use super::content::{Content, Visit};
use super::meter::Metered;
use super::stream::BUFFER_BYTES;
use crate::base::limits;

/// The tar crate holds long names and extended headers in memory, whatever size they claim.
const HEADER_BYTES: u64 = 1 << 20;
const DAMAGED: &str = "the archive is damaged or cut short";

/// Visits each entry. Damage is an error, since the rest could pass for a smaller machine.
pub(crate) fn walk_tar(stream: impl Read, visit: Visit) -> Result<()> {
    let stream = Watched {
        stream: BufReader::with_capacity(BUFFER_BYTES, stream),
        has_run_out: false,
    };
    let allowance = Cell::new(HEADER_BYTES);
    let unit = "bytes in an archive entry's header";
    let mut archive = tar::Archive::new(Metered::new(stream, &allowance, HEADER_BYTES, unit));
    for entry in archive.entries()? {
        let entry = entry.context(DAMAGED)?;
        limits::within(
            entry.size(),
            limits::EXPANDED_BYTES,
            "bytes after expansion",
        )?;
        allowance.set(entry.size() + HEADER_BYTES);
        visit_entry(entry, visit)?;
    }

    let mut rest = archive.into_inner().into_inner();
    // A whole archive ends with a block of zeros, and the tar crate stops there.
    ensure!(!rest.has_run_out, DAMAGED);
    // The compression's checksum comes last.
    io::copy(&mut rest, &mut io::sink()).context(DAMAGED)?;
    Ok(())
}

fn visit_entry(mut entry: tar::Entry<impl Read>, visit: Visit) -> Result<()> {
    let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    match entry.header().entry_type() {
        tar::EntryType::Regular => visit(&path, Content::File(&mut entry)),
        tar::EntryType::Symlink => visit(&path, Content::Link(&|| link_target(&entry))),
        _ => visit(&path, Content::Link(&String::new)),
    }
}

fn link_target(entry: &tar::Entry<impl Read>) -> String {
    String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned()
}

/// Notes whether more was asked of a stream than it had.
struct Watched<R> {
    stream: R,
    has_run_out: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.has_run_out |= count == 0 && !buffer.is_empty();
        Ok(count)
    }
}
