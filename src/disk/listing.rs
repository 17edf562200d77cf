//! Visits all that is in a folder. Each name is opened from its own folder and never through a link, so none leads out.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

use super::folder::is_live_sysfs;
use crate::base::limits;
use crate::input::container::{Content, Visit};

fn open(folder: BorrowedFd, name: &CStr, flags: OFlags) -> io::Result<OwnedFd> {
    let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(
        folder,
        name,
        careful | flags,
        Mode::empty(),
    )?)
}

/// NFS and old XFS can list names without their types.
fn kind_of(folder: BorrowedFd, name: &CStr, listed: FileType) -> io::Result<FileType> {
    Ok(match listed {
        FileType::Unknown => FileType::from_raw_mode(
            rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
        ),
        kind => kind,
    })
}

/// Opens a file only if somebody reads it.
struct Unopened<'a> {
    folder: BorrowedFd<'a>,
    name: &'a CStr,
    file: Option<File>,
}

impl Read for Unopened<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(buffer),
            None => self
                .file
                .insert(open(self.folder, self.name, OFlags::RDONLY)?.into())
                .read(buffer),
        }
    }
}

/// Goes in the order of the names, and does not enter a folder that `is_barren`.
pub fn each(folder: impl AsFd, is_barren: fn(&str) -> bool, visit: Visit) -> Result<()> {
    each_below(
        open(folder.as_fd(), c".", OFlags::DIRECTORY)?,
        "",
        0,
        is_barren,
        visit,
    )
}

fn each_below(
    folder: OwnedFd,
    prefix: &str,
    depth: usize,
    is_barren: fn(&str) -> bool,
    visit: Visit,
) -> Result<()> {
    limits::within(depth, limits::DEPTH, "nested folders")?;
    let mut listing = Dir::new(folder)?;
    let is_real = |name: &CStr| name != c"." && name != c"..";
    let entries = listing.by_ref().filter(|entry| {
        entry
            .as_ref()
            .map_or(true, |entry| is_real(entry.file_name()))
    });
    let mut entries = entries
        .take(limits::ENTRIES as usize + 1)
        .collect::<Result<Vec<_>, _>>()?;
    entries.sort_unstable_by(|a, b| a.file_name().cmp(b.file_name()));
    let folder = listing.fd()?;
    for entry in entries {
        let name = entry.file_name();
        let path = [prefix, &name.to_string_lossy()].concat();
        let kind = kind_of(folder, name, entry.file_type()).with_context(|| path.clone())?;
        if kind.is_file() {
            visit(
                &path,
                Content::File(&mut Unopened {
                    folder,
                    name,
                    file: None,
                }),
            )?;
            continue;
        }
        let target = || {
            rustix::fs::readlinkat(folder, name, [])
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        visit(
            &path,
            Content::Link(if kind.is_symlink() {
                &target
            } else {
                &String::new
            }),
        )?;
        if kind.is_dir() && !is_barren(&path) {
            let child = open(folder, name, OFlags::DIRECTORY).with_context(|| path.clone())?;
            ensure!(
                !is_live_sysfs(&child),
                "{path} is a mounted sysfs: name its parent with --sysroot"
            );
            each_below(child, &(path + "/"), depth + 1, is_barren, visit)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_the_listing_lacks_is_asked_for_without_following_links() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::write(scratch.path().join("file"), "").unwrap();
        std::os::unix::fs::symlink("file", scratch.path().join("link")).unwrap();
        let folder = File::open(scratch.path()).unwrap();
        let kinds = [c"file", c"link", c"."]
            .map(|name| kind_of(folder.as_fd(), name, FileType::Unknown).unwrap());
        assert_eq!(
            kinds,
            [
                FileType::RegularFile,
                FileType::Symlink,
                FileType::Directory
            ]
        );
    }
}
