//! Reads inside a folder. No link or `..` leads out of it, and only regular files are opened.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};

use crate::base::limits;

pub struct Folder(Dir);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Whether this is the kernel's own sysfs, in which reading the wrong file can disturb a device.
pub fn is_live_sysfs(folder: impl AsFd) -> bool {
    rustix::fs::fstatfs(folder)
        .is_ok_and(|filesystem| filesystem.f_type as u64 == libc::SYSFS_MAGIC as u64)
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Dir::open_ambient_dir(path, cap_std::ambient_authority()).map(Self)
    }

    pub fn child(&self, path: &str) -> Option<Self> {
        self.0.open_dir(path).ok().map(Self)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.exists(path)
    }

    /// Opens a file of any type.
    pub fn open_without_waiting(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.0.open_with(
            path,
            OpenOptions::new()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY),
        )
    }

    /// The first `limit` bytes of a regular file.
    pub fn read(&self, path: &str, limit: usize) -> Option<Vec<u8>> {
        self.0
            .metadata(path)
            .ok()
            .filter(|metadata| metadata.is_file())?;
        let mut bytes = Vec::with_capacity(limit.min(4096) + 1);
        self.open_without_waiting(path)
            .ok()?
            .take(limit as u64)
            .read_to_end(&mut bytes)
            .ok()?;
        bytes.shrink_to_fit();
        Some(bytes)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        const LONGEST: usize = 256 << 10;
        self.read(path, LONGEST)
            .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    pub fn link(&self, path: &str) -> Option<String> {
        self.0
            .read_link_contents(path)
            .ok()?
            .into_os_string()
            .into_string()
            .ok()
    }

    /// The names in a folder, sorted. Empty if there is none.
    pub fn names(&self, path: &str) -> Vec<String> {
        let entries = self
            .0
            .read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .take(limits::ENTRIES as usize);
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort_unstable();
        names
    }
}
