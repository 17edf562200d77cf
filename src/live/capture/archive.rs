//! A snapshot as a `.tar.gz`, with no owner and no time but the manifest's.

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::input::tree::{Snapshot, Stored};

/// The second day of 1970. GNU tar warns of a time of zero.
const FIXED_MTIME: u64 = 86_400;

pub(crate) fn encode(snapshot: &Snapshot) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, stored) in &snapshot.entries {
        let mut header = impersonal_header();
        match stored {
            Stored::File(bytes) => {
                header.set_size(bytes.len() as u64);
                archive.append_data(&mut header, path, bytes.as_slice())?;
            }
            Stored::Link(target) => {
                header.set_size(0);
                header.set_entry_type(tar::EntryType::Symlink);
                archive.append_link(&mut header, path, target)?;
            }
        }
    }
    archive.into_inner()?.finish()
}

fn impersonal_header() -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(FIXED_MTIME);
    header
}
