//! Reads the files and folders that the user names.

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::folder::{Folder, is_live_sysfs};
use super::listing;
use crate::base::limits;
use crate::input::{Inputs, tree};

fn file_name(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_default();
    path.file_name()
        .or(absolute.file_name())
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Inputs {
    pub fn read(paths: &[PathBuf], anonymous: bool) -> Result<Self> {
        let mut inputs = Self::new(anonymous);
        for path in paths {
            let name = if path == Path::new("-") {
                "standard input".into()
            } else {
                path.to_string_lossy()
            };
            inputs
                .expecting_something(|inputs| inputs.path(path))
                .with_context(|| name.into_owned())?;
        }
        Ok(inputs)
    }

    fn path(&mut self, path: &Path) -> Result<()> {
        let allowance = Cell::new(limits::EXPANDED_BYTES);
        if path == Path::new("-") {
            return self.stream("stdin", &mut std::io::stdin().lock(), &allowance, 0);
        }
        let (metadata, name) = (path.metadata()?, file_name(path));
        if metadata.is_dir() {
            let folder = Folder::open(path)?;
            ensure!(
                !is_live_sysfs(&folder) && !folder.child("sys").is_some_and(is_live_sysfs),
                "this is a running system: give no input, or name the folder that holds sys with --sysroot"
            );
            return self.members(&name, &allowance, 0, |visit| {
                listing::each(&folder, tree::is_barren, visit)
            });
        }
        limits::within(metadata.len(), limits::FILE_BYTES, "bytes in a file")?;
        ensure!(
            metadata.len() > 0 || !metadata.is_file(),
            "the file is empty"
        );
        self.stream(&name, &mut File::open(path)?, &allowance, 0)
    }
}
