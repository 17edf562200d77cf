//! Reads a tar archive as a stream. Nothing is unpacked, so no name or link in it can lead anywhere.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result};

use super::Content;
use super::stream::{BUFFER_BYTES, Metered};
use crate::base::limits::{self, Exceeded};

/// The tar crate holds long names and extended headers in memory, whatever size they claim.
const HEADER_BYTES: u64 = 1 << 20;

pub fn each(reader: impl Read, mut visit: impl FnMut(&str, Content) -> Result<()>) -> Result<()> {
    let allowance = Cell::new(HEADER_BYTES);
    let reader = BufReader::with_capacity(BUFFER_BYTES, reader);
    let limit = || Exceeded(format!("{HEADER_BYTES} bytes in an archive entry's header"));
    let mut archive = tar::Archive::new(Metered {
        reader,
        allowance: &allowance,
        limit,
    });
    let mut name = String::new();
    for entry in archive.entries()? {
        let mut entry = entry.context("the archive is damaged or cut short")?;
        limits::within(
            entry.size(),
            limits::EXPANDED_BYTES,
            "bytes after expansion",
        )?;
        allowance.set(entry.size() + HEADER_BYTES);
        name.clear();
        let path = entry.path_bytes();
        name.push_str(
            &str::from_utf8(&path).map_or_else(|_| String::from_utf8_lossy(&path), Into::into),
        );
        match entry.header().entry_type() {
            tar::EntryType::Regular => visit(&name, Content::File(&mut entry))?,
            tar::EntryType::Symlink => {
                let target = || {
                    String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default())
                        .into_owned()
                };
                visit(&name, Content::Link(&target))?;
            }
            _ => visit(&name, Content::Link(&String::new))?,
        }
    }
    // The compression's checksum comes last, and damage must not pass for a smaller machine.
    io::copy(&mut archive.into_inner().reader, &mut io::sink())
        .context("the archive is damaged or cut short")?;
    Ok(())
}
