//! Reads inside a folder. No link or `..` leads out of it, and only regular files are opened.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};

use super::{Content, Visit};
use crate::base::limits;

pub struct Folder(Dir);

/// Opens a file only if somebody reads it.
struct Unopened<'a> {
    folder: &'a Folder,
    name: &'a Path,
    file: Option<File>,
}

impl Read for Unopened<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(buffer),
            None => self.file.insert(self.folder.open_without_waiting(self.name)?).read(buffer),
        }
    }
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

    /// Whether this is the kernel's own sysfs, in which reading the wrong file can disturb a device.
    pub fn is_live_sysfs(&self) -> bool {
        rustix::fs::fstatfs(&self.0).is_ok_and(|filesystem| filesystem.f_type as u64 == libc::SYSFS_MAGIC as u64)
    }

    /// Opens a file of any type.
    pub fn open_without_waiting(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.0.open_with(path, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY))
    }

    /// The first `limit` bytes of a regular file.
    pub fn read(&self, path: &str, limit: usize) -> Option<Vec<u8>> {
        self.0.metadata(path).ok().filter(|metadata| metadata.is_file())?;
        let mut bytes = Vec::with_capacity(limit.min(4096) + 1);
        self.open_without_waiting(path).ok()?.take(limit as u64).read_to_end(&mut bytes).ok()?;
        bytes.shrink_to_fit();
        Some(bytes)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        const LONGEST: usize = 256 << 10;
        self.read(path, LONGEST).map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    pub fn link(&self, path: &str) -> Option<String> {
        self.0.read_link_contents(path).ok()?.into_os_string().into_string().ok()
    }

    /// The names in a folder, sorted. Empty if there is none.
    pub fn names(&self, path: &str) -> Vec<String> {
        let entries = self.0.read_dir(path).into_iter().flatten().flatten().take(limits::ENTRIES as usize);
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_unstable();
        names
    }

    /// Visits everything below in the order of the names, but does not enter a folder that `is_barren`.
    pub fn each(&self, is_barren: fn(&str) -> bool, visit: Visit) -> Result<()> {
        self.each_below("", 0, is_barren, visit)
    }

    fn each_below(&self, prefix: &str, depth: usize, is_barren: fn(&str) -> bool, visit: Visit) -> Result<()> {
        limits::within(depth, limits::DEPTH, "nested folders")?;
        let entries = self.0.entries()?.take(limits::ENTRIES as usize + 1);
        let entries = entries.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, kind) in entries {
            let path = format!("{prefix}{}", name.to_string_lossy());
            if kind.is_file() {
                visit(&path, Content::File(&mut Unopened { folder: self, name: name.as_ref(), file: None }))?;
                continue;
            }
            let target = || {
                let target = kind.is_symlink().then(|| self.0.read_link_contents(&name).ok()).flatten();
                target.unwrap_or_default().to_string_lossy().into_owned()
            };
            visit(&path, Content::Link(&target))?;
            if kind.is_dir() && !is_barren(&path) {
                let child = Self(self.0.open_dir(&name).with_context(|| path.clone())?);
                anyhow::ensure!(!child.is_live_sysfs(), "{path} is a mounted sysfs: name its parent with --sysroot");
                child.each_below(&format!("{path}/"), depth + 1, is_barren, visit)?;
            }
        }
        Ok(())
    }
}
