//! Reads the files and folders that the user names.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{Folder, is_live_sysfs};
use super::listing;
use crate::base::limits;
use crate::input::{Inputs, Privacy, tree};

impl Inputs {
    /// Reads each file or folder. `-` is standard input. An error names the path.
    pub fn read(paths: &[PathBuf], privacy: Privacy) -> Result<Self> {
        let mut inputs = Self::new(privacy);
        for path in paths {
            if path == Path::new("-") {
                let stdin = std::io::stdin().lock();
                inputs.add("stdin", stdin).context("standard input")?;
            } else {
                add_path(&mut inputs, path).with_context(|| path.display().to_string())?;
            }
        }
        Ok(inputs)
    }
}

fn add_path(inputs: &mut Inputs, path: &Path) -> Result<()> {
    let metadata = path.metadata()?;
    let name = last_name(path);
    if metadata.is_dir() {
        let folder = Folder::open(path)?;
        ensure!(
            !is_live_sysfs(&folder) && !folder.child("sys").is_some_and(is_live_sysfs),
            "this is a running system: give no input, \
             or name the folder that holds sys with --sysroot"
        );
        return inputs.add_folder(&name, |visit| {
            listing::each(&folder, tree::is_barren, visit)
        });
    }
    limits::within(metadata.len(), limits::FILE_BYTES, "bytes in a file")?;
    // A pipe has no length.
    ensure!(
        metadata.len() > 0 || !metadata.is_file(),
        "the file is empty"
    );
    inputs.add(&name, File::open(path)?)
}

/// The last name of a path, even if that is `.`.
fn last_name(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_default();
    let name = path.file_name().or(absolute.file_name());
    name.unwrap_or_default().to_string_lossy().into_owned()
}
