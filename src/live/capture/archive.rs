//! A snapshot as a `.tar.gz`, with no owner and no time but the manifest's.

use std::io;

use crate::input::tree::{Snapshot, Stored};

pub fn encode(snapshot: &Snapshot) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::default(),
    ));
    for (path, stored) in &snapshot.entries {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        // GNU tar warns of a time of zero.
        header.set_mtime(86_400);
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
