//! Visits all that is in a folder.
//!
//! Each name is opened from its own folder and never through a link, so none leads out.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, Dir, DirEntry, FileType, Mode, OFlags};

use super::folder::is_live_sysfs;
use crate::base::limits;
use crate::input::container::{Content, Visit};

/// Goes in the order of the names, and does not enter a folder whose path `is_barren`.
pub(crate) fn each(folder: impl AsFd, is_barren: fn(&str) -> bool, visit: Visit) -> Result<()> {
    let top = Entry {
        folder: folder.as_fd(),
        name: c".",
    };
    let mut walk = Walk { is_barren, visit };
    walk.folder(top.open(OFlags::DIRECTORY)?, "", 0)
}

struct Walk<'a> {
    is_barren: fn(&str) -> bool,
    visit: Visit<'a>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: OwnedFd, prefix: &str, depth: usize) -> Result<()> {
        limits::within(depth, limits::DEPTH, "nested folders")?;
        let mut listing = Dir::new(folder)?;
        for listed in sorted_entries(&mut listing)? {
            let entry = Entry {
                folder: listing.fd()?,
                name: listed.file_name(),
            };
            let path = [prefix, &entry.name.to_string_lossy()].concat();
            let file_type = entry
                .file_type(listed.file_type())
                .with_context(|| path.clone())?;
            self.show(&path, entry, file_type)?;
            if file_type.is_dir() && !(self.is_barren)(&path) {
                let child = entry
                    .open(OFlags::DIRECTORY)
                    .with_context(|| path.clone())?;
                ensure!(
                    !is_live_sysfs(&child),
                    "{path} is a mounted sysfs: name its parent with --sysroot"
                );
                self.folder(child, &(path + "/"), depth + 1)?;
            }
        }
        Ok(())
    }

    fn show(&mut self, path: &str, entry: Entry, file_type: FileType) -> Result<()> {
        match file_type {
            FileType::RegularFile => (self.visit)(path, Content::File(&mut LazyFile::new(entry))),
            FileType::Symlink => (self.visit)(path, Content::Link(&|| entry.link_target())),
            // Of a folder, a pipe or a device, only the path is of use.
            _ => (self.visit)(path, Content::Link(&String::new)),
        }
    }
}

/// Stops one entry past the limit, which is enough for the visitor to refuse the folder.
fn sorted_entries(listing: &mut Dir) -> rustix::io::Result<Vec<DirEntry>> {
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry?;
        if entry.file_name() != c"." && entry.file_name() != c".." {
            entries.push(entry);
        }
        if entries.len() as u64 > limits::ENTRIES {
            break;
        }
    }
    entries.sort_unstable_by(|a, b| a.file_name().cmp(b.file_name()));
    Ok(entries)
}

/// A name in an open folder.
#[derive(Clone, Copy)]
struct Entry<'a> {
    folder: BorrowedFd<'a>,
    name: &'a CStr,
}

impl Entry<'_> {
    /// Is safe even if the name has become a link, a pipe or a terminal since it was listed.
    fn open(self, flags: OFlags) -> io::Result<OwnedFd> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(self.folder, self.name, flags, Mode::empty())?;
        Ok(opened)
    }

    /// NFS and old XFS can list names without their types.
    fn file_type(self, listed: FileType) -> io::Result<FileType> {
        if listed != FileType::Unknown {
            return Ok(listed);
        }
        let status = rustix::fs::statat(self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileType::from_raw_mode(status.st_mode))
    }

    /// Empty if it cannot be read.
    fn link_target(self) -> String {
        let target = rustix::fs::readlinkat(self.folder, self.name, []).unwrap_or_default();
        target.to_string_lossy().into_owned()
    }
}

/// Opens a file only if somebody reads it. Most files of a system tree are never wanted.
struct LazyFile<'a> {
    entry: Entry<'a>,
    file: Option<File>,
}

impl<'a> LazyFile<'a> {
    fn new(entry: Entry<'a>) -> Self {
        Self { entry, file: None }
    }
}

impl Read for LazyFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.entry.open(OFlags::RDONLY)?.into()),
        };
        file.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_type_that_the_listing_lacks_is_asked_for_without_following_links() {
        let scratch = tempfile::tempdir().unwrap();
        fs::write(scratch.path().join("file"), "").unwrap();
        symlink("file", scratch.path().join("link")).unwrap();
        let folder = File::open(&scratch).unwrap();

        for (name, expected) in [
            (c"file", FileType::RegularFile),
            (c"link", FileType::Symlink),
            (c".", FileType::Directory),
        ] {
            let folder = folder.as_fd();
            let entry = Entry { folder, name };
            assert_eq!(entry.file_type(FileType::Unknown).unwrap(), expected);
        }
    }

    #[test]
    fn the_walk_is_in_order_and_enters_no_link_or_barren_folder() {
        let scratch = tempfile::tempdir().unwrap();
        for path in ["c/2", "c/1", "barren/1"] {
            fs::create_dir_all(scratch.path().join(path)).unwrap();
        }
        symlink("c", scratch.path().join("a")).unwrap();
        let folder = File::open(&scratch).unwrap();

        let mut paths = Vec::new();
        each(folder, |path| path == "barren", &mut |path, _| {
            paths.push(path.to_owned());
            Ok(())
        })
        .unwrap();
        assert_eq!(paths, ["a", "barren", "c", "c/1", "c/2"]);
    }
}
