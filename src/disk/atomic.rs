//! Writes a file whole or not at all.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// A destination that was found to be usable, before the work of filling it began.
pub struct Destination {
    path: PathBuf,
    overwrite: bool,
}

impl Destination {
    pub fn new(path: &Path, overwrite: bool) -> Result<Self> {
        let destination = Self {
            path: path.to_owned(),
            overwrite,
        };
        if fs::symlink_metadata(path).is_ok() {
            if !path.is_file() {
                bail!(
                    "{}: not a regular file; use - for standard output",
                    path.display()
                );
            } else if !overwrite {
                bail!(
                    "{}: already exists; add --force to replace it",
                    path.display()
                );
            }
            // Renaming onto a link would replace the link and not the file that it names.
            return Ok(Self {
                path: fs::canonicalize(path)?,
                overwrite,
            });
        } else if !destination.folder().is_dir() {
            bail!(
                "{}: there is no folder {}",
                path.display(),
                destination.folder().display()
            );
        }
        Ok(destination)
    }

    fn folder(&self) -> &Path {
        self.path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let write = || {
            let permissions = fs::metadata(&self.path)
                .map_or(Permissions::from_mode(0o666), |old| old.permissions());
            let mut file = tempfile::Builder::new()
                .prefix(".gputopo")
                .permissions(permissions)
                .tempfile_in(self.folder())?;
            file.as_file_mut().write_all(bytes)?;
            file.as_file().sync_all()?;
            let kept = if self.overwrite {
                file.persist(&self.path)
            } else {
                file.persist_noclobber(&self.path)
            };
            kept.map(drop).map_err(|failure| failure.error)
        };
        write().with_context(|| format!("{}: cannot write", self.path.display()))
    }
}
